package subscription

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/postrider-dev/postrider/internal/fault"
	"github.com/postrider-dev/postrider/internal/profile"
	peerv1 "github.com/postrider-dev/postrider/proto/postrider/peer/v1"
	postriderv1 "github.com/postrider-dev/postrider/proto/postrider/v1"
	"github.com/postrider-dev/postrider/subscriptions-svc/internal/workspace"
)

// destinationType is how one type of destination other than a URL differs from the rest.
type destinationType struct {
	// required and optional name its members.
	required, optional []string
	// validate checks the members' values, and returns what the guard must check. No error repeats a credential.
	// It is nil for a type without members, which has nothing to seal either.
	validate func(*postriderv1.Destination) ([]address, error)
	// show returns the members that are no credentials, so that one added later is hidden until it is named there.
	show func(*postriderv1.Destination) *postriderv1.Destination
	// usesTLS is given what show returned.
	usesTLS func(*postriderv1.Destination) bool
	// checkHeaders, if set, refuses custom headers that the system could never carry.
	checkHeaders func(map[string]string, *profile.Profile) error
	// unused names the settings that mean nothing to it.
	unused []string
}

var destinationTypes = map[string]destinationType{
	profile.DestinationPull:     pullType,
	profile.DestinationSQS:      sqsType,
	profile.DestinationKafka:    kafkaType,
	profile.DestinationRabbitMQ: rabbitMQType,
	profile.DestinationS3:       s3Type,
}

var httpOnly = []string{"auth", "keep_responses"}

var pullType = destinationType{
	show:   func(*postriderv1.Destination) *postriderv1.Destination { return &postriderv1.Destination{} },
	unused: []string{"auth", "tls", "rate_limit", "max_concurrency", "keep_responses"},
}

func destinationSummary(d *postriderv1.Destination) Summary[*postriderv1.Destination] {
	known, ok := destinationTypes[d.GetType()]
	if !ok {
		return ""
	}
	shown := known.show(d)
	shown.Type = d.GetType()
	return summaryOf(shown)
}

func (s *Subscription) hasSealedDestination() bool {
	return destinationTypes[s.Destination.Message().GetType()].validate != nil
}

// sealedDestination is the whole destination, as the credentials hold it, or nil if it has no members.
func (d *Draft) sealedDestination() *postriderv1.Destination {
	if destinationTypes[d.Destination.GetType()].validate == nil {
		return nil
	}
	return d.Destination
}

// validateDestination checks the draft's URL or destination, and returns what the guard must check.
func (d *Draft) validateDestination(terms workspace.Terms) ([]address, error) {
	name := d.Destination.GetType()
	kind, known := destinationTypes[name]
	switch {
	case d.Destination == nil && d.URL == "" && d.Name != "":
		return nil, fault.Invalid("%s: is required", d.urlField())
	case d.Destination == nil && d.URL == "":
		return nil, errNoDestination
	case d.Destination == nil:
		if err := d.checkAllowed(d.urlField(), profile.DestinationHTTP, terms); err != nil {
			return nil, err
		}
		return parseAddress(d.urlField(), d.URL)
	case d.URL != "":
		return nil, fault.Invalid("destination: it takes the place of url; give one of them")
	case !known:
		return nil, fault.Invalid("destination.type: must be one of %s; for HTTP, give a url and no destination",
			strings.Join(slices.Sorted(maps.Keys(destinationTypes)), ", "))
	}
	if err := d.checkAllowed("destination.type", name, terms); err != nil {
		return nil, err
	}
	d.Destination = proto.CloneOf(d.Destination) // the checks tidy it
	err := kind.checkMembers(d.Destination)
	if kind.validate == nil {
		return nil, err
	}
	addresses, valuesErr := kind.validate(d.Destination)
	return addresses, fault.Join(err, valuesErr)
}

// checkMembers makes the checks that all types share. It clears empty members, which count as left out.
func (t destinationType) checkMembers(d *postriderv1.Destination) error {
	message := d.ProtoReflect()
	members := message.Descriptor().Fields()
	var refusals []error
	for i := range members.Len() {
		member := members.Get(i)
		name, value := string(member.Name()), message.Get(member)
		if !member.IsList() && member.Message() == nil && value.Equal(member.Default()) {
			message.Clear(member)
		}
		switch required := slices.Contains(t.required, name); {
		case name == "type":
		case required && !message.Has(member):
			refusals = append(refusals, fault.Invalid("destination.%s: is required for the type %s", name, d.GetType()))
		case message.Has(member) && !required && !slices.Contains(t.optional, name):
			refusals = append(refusals, fault.Invalid("destination.%s: the type %s has no such member; leave it out", name, d.GetType()))
		case member.Kind() == protoreflect.StringKind && !member.IsList():
			refusals = append(refusals, checkText("destination."+name, value.String(), maxAuthSecretBytes))
		}
	}
	return fault.Join(refusals...)
}

// checkCarried refuses stored or new headers that the stored or new destination could never carry.
func checkCarried(c *peerv1.Credentials, contract *profile.Profile) error {
	if check := destinationTypes[c.GetDestination().GetType()].checkHeaders; check != nil {
		return check(c.GetHeaders(), contract)
	}
	return nil
}

var errNoDestination = fault.Invalid("url: is required, unless there is a destination")

func (d *Draft) checkAllowed(field, name string, terms workspace.Terms) error {
	const refusal = "%s: the %s %s does not allow %s destinations; this workspace may use %s"
	allowed := cmp.Or(strings.Join(terms.Destinations(), ", "), "none")
	switch {
	case d.anyDestination:
	case !terms.Profile.Destinations.Allows(name):
		return fault.Invalid(refusal, field, "profile", terms.Profile.Name, name, allowed)
	case !terms.Plan.Destinations.Allows(name):
		return fault.Invalid(refusal, field, "plan", terms.Plan.Name, name, allowed)
	}
	return nil
}

// checkCombination refuses settings that are each valid, and do not go together. It
// drops none of them unasked, since their owner may have no other copy of a credential.
func (s *Subscription) checkCombination(contract *profile.Profile) error {
	switch {
	case s.Destination != "":
		return s.checkUnused()
	case s.URL == "":
		return errNoDestination
	case s.Auth != "" && contract.SetsHeader("Authorization"):
		return fault.Invalid("auth: it becomes the Authorization header, which the profile %s sets; leave it out", contract.Name)
	case s.Auth != "" && slices.ContainsFunc(s.HeaderNames, isAuthorization):
		return fault.Invalid("auth: it becomes the Authorization header, which headers has too; remove one of them")
	case s.TLS != "" && !isHTTPS(s.URL) && !isHTTPS(s.Auth.Message().GetTokenUrl()):
		return fault.Invalid("tls: it needs a url or an auth.token_url that starts with https://; change that, or remove tls")
	}
	return nil
}

func isHTTPS(raw string) bool { return strings.HasPrefix(strings.ToLower(raw), "https:") }

func isAuthorization(header string) bool { return strings.EqualFold(header, "Authorization") }

func (s *Subscription) checkUnused() error {
	shown := s.Destination.Message()
	name := shown.GetType()
	isSet := map[string]bool{
		"auth": s.Auth != "", "tls": s.TLS != "", "keep_responses": s.KeepResponses,
		"rate_limit": s.RateLimit != nil, "max_concurrency": s.MaxConcurrency != defaultMaxConcurrency,
	}
	unused := slices.DeleteFunc(slices.Clone(destinationTypes[name].unused), func(field string) bool { return !isSet[field] })
	if len(unused) > 0 {
		message := "cannot go with a " + name + " destination; leave it out, or remove it in the same change if it is stored"
		refusal := fault.Invalid("%s: %s", strings.Join(unused, ", "), message)
		for _, field := range unused {
			refusal.Fields = append(refusal.Fields, fault.FieldError{Field: field, Message: message})
		}
		return refusal
	}
	if usesTLS := destinationTypes[name].usesTLS; s.TLS != "" && usesTLS != nil && !usesTLS(shown) {
		return fault.Invalid("tls: it needs a destination that uses TLS, by https://, amqps:// or destination.tls; change that, or remove tls")
	}
	return nil
}
