package subscription

import (
	"cmp"
	"errors"
	"maps"
	"slices"
	"strings"

	"github.com/postrider-dev/postrider/internal/fault"
	"github.com/postrider-dev/postrider/internal/filter"
	"github.com/postrider-dev/postrider/internal/ident"
	"github.com/postrider-dev/postrider/internal/profile"
	peerv1 "github.com/postrider-dev/postrider/proto/postrider/peer/v1"
	postriderv1 "github.com/postrider-dev/postrider/proto/postrider/v1"
	"github.com/postrider-dev/postrider/subscriptions-svc/internal/area"
	"github.com/postrider-dev/postrider/subscriptions-svc/internal/workspace"
)

const (
	defaultMaxConcurrency = 32
	// These keep the largest answer of the feed's Destinations within one gRPC message.
	maxEventsBytes  = 32 << 10
	maxHeadersBytes = 16 << 10
)

// Draft is a subscription as someone asks for it.
type Draft struct {
	// Exactly one of URL and Destination is given.
	URL         string
	Destination *postriderv1.Destination
	Events      []string
	// Filter is JSON, or empty for none.
	Filter []byte
	// Area takes the place of Filter.
	Area        *area.Area
	Description *string
	Headers     map[string]string
	// RateLimit is nil for no limit.
	RateLimit *int32
	// MaxConcurrency and Signature take their defaults when they are zero.
	MaxConcurrency int32
	Signature      Signature
	// Name makes it a saved search.
	Name string

	// These are nil or empty if they were left out. Body is JSON.
	Auth          *postriderv1.Auth
	TLS           *postriderv1.Tls
	Ordering      *string
	Body          []byte
	KeepResponses *bool

	// certificates is TLS, once the draft has been validated.
	certificates certificates
	// anyDestination admits a type that the profile or the plan does not allow.
	anyDestination bool
}

// urlField, eventsField and filterField are what the draft's route calls those parts.
func (d *Draft) urlField() string {
	if d.Name != "" {
		return "webhook_url"
	}
	return "url"
}

func (d *Draft) eventsField() string {
	if d.Area != nil {
		return "event_types"
	}
	return "events"
}

func (d *Draft) filterField() string {
	if d.Name != "" {
		return "prefilter"
	}
	return "filter"
}

// applyDraft replaces the settings with those of a validated draft. The ones that follow Name
// stay if it leaves them out, so that running an old import again undoes no later change to them.
func (s *Subscription) applyDraft(d *Draft) {
	s.Name, s.Slug = d.Name, slugOf(d.Name)
	s.URL, s.Events, s.Filter = d.URL, d.Events, d.filter()
	s.FilterKind, s.FilterValue = nil, nil
	if d.Area != nil {
		s.Filter, s.FilterKind, s.FilterValue = d.Area.Filter(), new(d.Area.Kind()), new(string(d.Area.Value()))
	}
	s.Description, s.HeaderNames = d.Description, namesOf(d.Headers)
	s.RateLimit, s.MaxConcurrency = d.RateLimit, cmp.Or(d.MaxConcurrency, defaultMaxConcurrency)
	s.Destination = destinationSummary(d.Destination)
	s.Auth, s.TLS = cmp.Or(authSummary(d.Auth), s.Auth), cmp.Or(d.certificates.summary, s.TLS)
	if d.Ordering != nil {
		s.Ordering = d.ordering()
	}
	if d.body() != nil {
		s.Body = d.body()
	}
	if d.KeepResponses != nil {
		s.KeepResponses = *d.KeepResponses
	}
}

// credentials returns those of a validated draft, with a key to sign with.
func (d *Draft) credentials(key *peerv1.SigningKey) *peerv1.Credentials {
	return &peerv1.Credentials{Current: key, Headers: d.Headers, Auth: d.Auth, Tls: d.certificates.pem, Destination: d.sealedDestination()}
}

// validate makes every check that needs no network or clock. It returns the addresses for the guard to check, even beside a refusal.
func (d *Draft) validate(terms workspace.Terms) ([]address, error) {
	contract := terms.Profile
	var nameErr error
	if d.Name != "" && slugOf(d.Name) == "" {
		nameErr = fault.Invalid("name: must have a letter or a digit, from which its slug is made")
	}
	addresses, destinationErr := d.validateDestination(terms)
	more, sendingErr := d.validateSending(contract)
	err := fault.Join(nameErr, destinationErr, validateEvents(d.eventsField(), d.Events), validateFilter(d.filterField(), d.Filter),
		validateHeaders(d.Headers, contract), checkCarried(d.credentials(nil), contract), validateSignature(d.Signature, contract), sendingErr)
	if destinationErr == nil && sendingErr == nil {
		var s Subscription
		s.applyDraft(d)
		err = fault.Join(err, s.checkCombination(contract))
	}
	return append(addresses, more...), err
}

func validateEvents(field string, patterns []string) error {
	if len(patterns) == 0 {
		return fault.Invalid("%s: must have at least 1 item", field)
	}
	const named = 5
	var refusals []error
	size := 0
	for i, pattern := range patterns {
		if len(refusals) < named && !ident.ValidEventPattern(pattern) {
			refusals = append(refusals, fault.Invalid("%s[%d]: %s", field, i, ident.EventPatternRule))
		}
		size += len(pattern)
	}
	if len(refusals) > 0 {
		return fault.Join(refusals...)
	}
	if size > maxEventsBytes {
		return fault.Invalid("%s: together they have %d bytes, and the limit is %d; use families such as order.*", field, size, maxEventsBytes)
	}
	return nil
}

func validateHeaders(headers map[string]string, contract *profile.Profile) error {
	size, spelling := 0, map[string]string{}
	for _, name := range namesOf(headers) {
		if err := contract.CheckCustomHeader(name, headers[name]); err != nil {
			return fault.Invalid("headers: %v", err)
		}
		folded := strings.ToLower(name)
		if other, ok := spelling[folded]; ok {
			return fault.Invalid("headers: %s and %s are the same header, since names ignore case; keep one", other, name)
		}
		spelling[folded] = name
		size += len(name) + len(headers[name])
	}
	if size > maxHeadersBytes {
		return fault.Invalid("headers: together they have %d bytes, and the limit is %d", size, maxHeadersBytes)
	}
	return nil
}

// namesOf returns the names in order. It is never nil, which Postgres would store as NULL.
func namesOf(headers map[string]string) []string {
	names := slices.AppendSeq([]string{}, maps.Keys(headers))
	slices.Sort(names)
	return names
}

// filter returns the draft's filter as it is read back: nil for none.
func (d *Draft) filter() []byte {
	if len(d.Filter) == 0 {
		return nil
	}
	return d.Filter
}

func validateFilter(field string, raw []byte) error {
	if len(raw) == 0 {
		return nil
	}
	_, err := filter.Parse(raw)
	if filterErr, ok := errors.AsType[*filter.Error](err); ok {
		return filterErr.Refusal(field)
	}
	return err
}
