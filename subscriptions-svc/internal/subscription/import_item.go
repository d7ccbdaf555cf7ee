package subscription

import (
	"cmp"
	"encoding/base64"
	"maps"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/postrider-dev/postrider/internal/cause"
	"github.com/postrider-dev/postrider/internal/egress"
	"github.com/postrider-dev/postrider/internal/fault"
	"github.com/postrider-dev/postrider/internal/ident"
	"github.com/postrider-dev/postrider/internal/profile"
	peerv1 "github.com/postrider-dev/postrider/proto/postrider/peer/v1"
	postriderv1 "github.com/postrider-dev/postrider/proto/postrider/v1"
	"github.com/postrider-dev/postrider/subscriptions-svc/internal/workspace"
)

const maxReasonLength = 200

// Item is a subscription that comes from another sender.
type Item struct {
	Draft

	WorkspaceID string
	// ID is nil to have one made.
	ID *string
	// Exactly one of these three is given, unless the profile's subscriptions have no key.
	Secret, PrivateKey *string
	Unsigned           bool
	// Previous is a key that also signs for a while.
	Previous *postriderv1.PreviousKey
	// Restored is set if its workspace is imported too. It then keeps no setting that it leaves out,
	// and is admitted whatever the quota and the allowed destinations, which may have been narrowed since it was made.
	Restored bool
	// Without Enabled and DisabledReason, a subscription that exists stays as it is.
	Enabled        *bool
	DisabledReason string
	CreatedAt      *time.Time
	// Err is why the route could not make a Draft of it. It is reported with those of the other items.
	Err error
}

// validateItem makes every check that needs neither the network nor other subscriptions, and returns the item's key.
func (it *Item) validateItem(terms workspace.Terms, guard *egress.Guard) (signing, error) {
	contract := terms.Profile
	switch {
	case it.ID != nil && !ident.Valid(*it.ID):
		return signing{}, fault.Invalid("id: %s", ident.Rule)
	case it.DisabledReason != "" && it.Enabled != nil && *it.Enabled:
		return signing{}, fault.Invalid("disabled_reason: an enabled subscription has none; leave it out, or set enabled to false")
	case utf8.RuneCountInString(it.DisabledReason) > maxReasonLength:
		return signing{}, fault.Invalid("disabled_reason: must have at most %d characters", maxReasonLength)
	}
	key, err := it.signing(contract)
	if err != nil {
		return key, err
	}
	if it.Signature != "" && it.Signature != key.signature {
		return key, fault.Invalid("signature: the key given, or the lack of one, makes it %s; leave it out", key.signature)
	}
	it.Signature = "" // an import may be unsigned where a new subscription may not
	if err := it.moveCredentials(); err != nil {
		return key, err
	}
	it.anyDestination = it.Restored
	addresses, err := it.validate(terms)
	if err != nil {
		return key, err
	}
	for _, a := range addresses {
		if err := a.check(guard.CheckOffline, contract); err != nil {
			return key, err
		}
	}
	return key, nil
}

func (it *Item) signing(contract *profile.Profile) (signing, error) {
	hasSecret, hasKey, keyless := it.Secret != nil, it.PrivateKey != nil, contract.KeyKind() == ""
	switch {
	case !hasSecret && !hasKey && (it.Unsigned || keyless):
		return keylessSigning(contract), nil
	case keyless && hasSecret:
		return signing{}, fault.Invalid("secret: %s; leave it out", howItSigns(contract))
	case keyless:
		return signing{}, fault.Invalid("private_key: %s; leave it out", howItSigns(contract))
	case it.Unsigned || hasSecret == hasKey:
		return signing{}, fault.Invalid("secret: give exactly one of secret, private_key and unsigned: true")
	case hasSecret:
		return importSecret(*it.Secret, contract)
	default:
		return importPrivateKey(*it.PrivateKey, contract)
	}
}

// previousKey returns the key of Previous, or nil if there is none.
func (it *Item) previousKey(current signing, contract *profile.Profile) (*peerv1.SigningKey, error) {
	var (
		previous signing
		err      error
	)
	switch given := it.Previous; {
	case given == nil:
	case current.key == nil:
		err = fault.Invalid("signs_until: only a subscription with a key of its own has a previous one; leave it out")
	case given.GetSignsUntil() == nil:
		err = fault.Invalid("signs_until: is required")
	case (given.Secret == nil) == (given.PrivateKey == nil):
		err = fault.Invalid("secret: give exactly one of secret and private_key")
	case given.Secret != nil:
		previous, err = importSecret(given.GetSecret(), contract)
	default:
		previous, err = importPrivateKey(given.GetPrivateKey(), contract)
	}
	if refusal, ok := fault.From(err); ok {
		err = fault.Invalid("previous_key.%s", refusal.Detail)
	}
	return previous.key, err
}

func importSecret(secret string, contract *profile.Profile) (signing, error) {
	switch {
	case isPadded(secret):
		return signing{}, fault.Invalid("secret: %s", paddedKey)
	case !HMAC.admittedBy(contract):
		return signing{}, fault.Invalid("secret: %s; give a private_key", howItSigns(contract))
	}
	if _, err := contract.ParseSecret(secret); err != nil {
		return signing{}, fault.Invalid("secret: %v", err)
	}
	return secretSigning(secret), nil
}

func importPrivateKey(text string, contract *profile.Profile) (signing, error) {
	kind := contract.KeyKind()
	if kind == profile.HMAC {
		kind = profile.Ed25519
	}
	switch isOneLine := !strings.Contains(strings.TrimSpace(text), "\n"); {
	case isOneLine && isPadded(text):
		return signing{}, fault.Invalid("private_key: %s", paddedKey)
	case !contract.Admits(kind):
		return signing{}, fault.Invalid("private_key: %s; give a secret", howItSigns(contract))
	}
	key, err := profile.ParsePrivateKey(kind, text)
	if err != nil {
		return signing{}, fault.Invalid("private_key: %v", err)
	}
	return pairSigning(key, contract)
}

const paddedKey = "starts or ends with white space, such as a line break from a file; remove it"

func isPadded(key string) bool { return key != strings.TrimSpace(key) }

// moveCredentials turns a user name and password in the URL into the header that an HTTP client sends for them.
func (d *Draft) moveCredentials() error {
	// validate tells what is wrong with a URL that cannot be read.
	destination, _ := egress.ParseURL(d.URL)
	if destination == nil || destination.User == nil {
		return nil
	}
	if d.Auth != nil {
		return fault.Invalid("auth: %s holds credentials too; keep one of them", d.urlField())
	}
	for name := range d.Headers {
		if isAuthorization(name) {
			return fault.Invalid("%s: it holds credentials, and headers has %s too; keep one of them", d.urlField(), name)
		}
	}
	password, _ := destination.User.Password()
	headers := map[string]string{
		"Authorization": "Basic " + base64.StdEncoding.EncodeToString([]byte(destination.User.Username()+":"+password)),
	}
	maps.Copy(headers, d.Headers)
	destination.User = nil
	egress.EscapeTarget(destination) // or String would drop the escapes of a path such as /a%2Fb/Köln
	d.URL, d.Headers = destination.String(), headers
	return nil
}

// applyState gives s the item's state and age. Unlike in a Change, enabling
// what is enabled ends no cooldown, so that an import can be run again.
func (it *Item) applyState(s *record, position int64, now time.Time) {
	switch {
	case it.DisabledReason != "", it.Enabled != nil && !*it.Enabled && s.Enabled:
		s.pause(cmp.Or(it.DisabledReason, cause.User), now)
	case it.Enabled != nil && *it.Enabled && !s.Enabled:
		s.resume(position, now)
	}
	if it.CreatedAt == nil {
		return
	}
	if at := it.CreatedAt.Truncate(time.Microsecond); !at.Equal(s.CreatedAt) {
		s.CreatedAt = at
	}
}
