package signingkey

import (
	"encoding/hex"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"
	"google.golang.org/protobuf/encoding/prototext"

	"github.com/postrider-dev/postrider/internal/keyring"
	"github.com/postrider-dev/postrider/internal/outbox"
	"github.com/postrider-dev/postrider/internal/postgres"
	"github.com/postrider-dev/postrider/internal/profile"
	"github.com/postrider-dev/postrider/internal/storetest"
	postriderv1 "github.com/postrider-dev/postrider/proto/postrider/v1"
	"github.com/postrider-dev/postrider/subscriptions-svc/internal/schema"
)

// The Ed25519 key of RFC 8037, appendix A.
const (
	seedHex        = "9d61b19deffd5a60ba844af492ec2cc44449c5697b326919703bac031cae7f60"
	seedJWK        = `{"kty":"OKP","crv":"Ed25519","d":"nWGxne_9WmC6hEr0kuwsxERJxWl7MmkZcDusAxyuf2A","x":"11qYAYKxCrfVS_7TyWQHOg7hcvPapiMlrwIaaPcHURo"`
	seedThumbprint = "kPrK_qmxVWaYVA9wwBF6Iuo3vVzz7TxHCTwXBygrS4k"
)

func TestMain(m *testing.M) { storetest.Main(m) }

type fixture struct {
	*Store
	t     *testing.T
	clock *storetest.Clock
}

func open(t *testing.T, needed ...profile.KeyKind) fixture {
	t.Helper()
	db, err := postgres.Open(storetest.PostgresURL(t), schema.Name)
	require.NoError(t, err)
	t.Cleanup(func() { db.Close() })
	require.NoError(t, db.Migrate(t.Context(), schema.Migrations(), outbox.Migrations()))
	clock := new(storetest.Clock)
	store := &Store{db: db, now: clock.Now, needed: needed}
	require.NoError(t, store.ring.UnmarshalText([]byte(keyring.NewKey())))
	return fixture{store, t, clock}
}

func request(t *testing.T, fields string) *postriderv1.CreateSigningKeyRequest {
	t.Helper()
	var req postriderv1.CreateSigningKeyRequest
	require.NoError(t, prototext.Unmarshal([]byte(fields), &req))
	return &req
}

func (f fixture) create(fields string) error {
	_, err := NewServer(f.Store).CreateSigningKey(f.t.Context(), request(f.t, fields))
	return err
}

// has checks the keys, each as "kid state".
func (f fixture) has(want ...string) {
	f.t.Helper()
	all, err := f.list(f.t.Context(), f.now())
	require.NoError(f.t, err)
	var got []string
	for _, k := range all {
		got = append(got, k.Kid+" "+k.State)
	}
	require.Equal(f.t, want, got)
}

func (f fixture) rows() (rows []string) {
	require.NoError(f.t, f.db.Select(f.t.Context(), &rows, `SELECT k::text FROM signing_keys k`))
	return rows
}

func TestReplicasThatStartAtOnceMakeOneKeyOfEachNeededKind(t *testing.T) {
	t.Parallel()
	for _, needed := range [][]profile.KeyKind{nil, {profile.ECDSA}, {profile.ECDSA, profile.Ed25519}} {
		f := open(t, needed...)
		var replicas errgroup.Group
		for range 4 {
			replicas.Go(func() error { return f.MakeFirstKeys(t.Context()) })
		}
		require.NoError(t, replicas.Wait())
		assert.Len(t, f.rows(), len(needed))
	}
}

func TestAKeyIsPublishedThenSignsThenOverlapsThenGoes(t *testing.T) {
	t.Parallel()
	f := open(t, profile.ECDSA)
	require.NoError(t, f.create(`kid: "a" delay: {seconds: 3600}`))
	require.NoError(t, f.create(`kid: "other" kind: "ed25519"`))
	require.NoError(t, f.create(`kid: "b" delay: {seconds: 3600}`))
	f.has("b pending", "other current", "a current")
	require.ErrorContains(t, f.create(`kid: "c"`), "yet to start")

	f.clock.Advance(time.Hour)
	f.has("b current", "other current", "a previous")
	require.ErrorContains(t, f.create(`kid: "a"`), "exists already")
	require.NoError(t, f.create(`kid: "c" overlap: {seconds: 172800}`))
	f.clock.Advance(23 * time.Hour)
	f.has("c current", "b previous", "other current", "a retired")
	f.clock.Advance(time.Hour)
	f.has("c current", "b previous", "other current")
	require.NoError(t, f.Prune(t.Context()))
	assert.Len(t, f.rows(), 3)

	require.NoError(t, f.create(`kid: "d" kind: "ed25519" overlap: {}`))
	f.has("d current", "c current", "b previous")
	assert.Len(t, f.rows(), 3)
}

func TestDeletingUndoesARotationAndLeavesANeededKindAKey(t *testing.T) {
	t.Parallel()
	f := open(t, profile.ECDSA)
	for _, fields := range []string{`kid: "a"`, `kid: "b"`, `kid: "c"`, `kid: "d" delay: {seconds: 3600}`, `kid: "unneeded" kind: "ed25519"`} {
		require.NoError(t, f.create(fields))
	}
	for _, kid := range []string{"unneeded", "b", "c"} {
		require.NoError(t, f.remove(t.Context(), kid))
	}
	f.has("d pending", "a current")
	require.ErrorContains(t, f.remove(t.Context(), "a"), "no other ecdsa key")
	require.NoError(t, f.remove(t.Context(), "d"))
	f.clock.Advance(100 * time.Hour)
	f.has("a current")
	require.ErrorContains(t, f.remove(t.Context(), "a"), "no other ecdsa key")
	require.ErrorContains(t, f.remove(t.Context(), "b"), "there is no signing key")
}

func TestKeysAreBoundedInNumberAndSealed(t *testing.T) {
	t.Parallel()
	f := open(t, profile.Ed25519)
	require.NoError(t, f.create(`private_key: "`+seedHex+`"`))
	for _, plain := range []string{seedHex, hex.EncodeToString([]byte(seedHex))} {
		assert.NotContains(t, f.rows()[0], plain)
	}
	for range maxKeysOfAKind - 1 {
		require.NoError(t, f.create(""))
	}
	require.ErrorContains(t, f.create(""), "delete an old one")
}

func TestARequestSettlesTheKindAndTheKid(t *testing.T) {
	t.Parallel()
	bare := `private_key: " ` + seedHex + `\n" `
	for _, c := range []struct {
		fields       string
		needed       []profile.KeyKind
		kind         profile.KeyKind
		kid, refusal string
	}{
		{fields: bare + `kind: "ed25519"`, kind: profile.Ed25519, kid: seedThumbprint},
		{fields: bare + `kid: "mine"`, needed: []profile.KeyKind{profile.ECDSA}, kind: profile.ECDSA, kid: "mine"},
		{fields: `private_key: '` + seedJWK + `,"kid":"its-own"}'`, needed: []profile.KeyKind{profile.ECDSA}, kind: profile.Ed25519, kid: "its-own"},
		{fields: bare, refusal: "kind: give"},
		{needed: []profile.KeyKind{profile.ECDSA, profile.Ed25519}, refusal: "kind: give"},
		{fields: `kind: "hmac"`, refusal: "kind: must be"},
		{fields: `kind: "ecdsa" private_key: '` + seedJWK + `}'`, refusal: "private_key: the key is ed25519"},
		{fields: `kind: "ecdsa" private_key: ""`, refusal: "private_key: "},
		{fields: `private_key: "` + seedHex + `00"`, refusal: "private_key: "},
		{fields: `private_key: '` + seedJWK + `,"kid":"a b"}'`, refusal: "kid: "},
		{fields: `kind: "ecdsa" kid: ".."`, refusal: "kid: "},
		{fields: `kind: "ecdsa" kid: "` + strings.Repeat("k", 129) + `"`, refusal: "kid: "},
		{fields: `overlap: {seconds: -1}`, refusal: "overlap: "},
		{fields: `delay: {seconds: 99999999999}`, refusal: "delay: "},
	} {
		d, err := newDraft(request(t, c.fields), c.needed)
		if c.refusal != "" {
			require.ErrorContains(t, err, c.refusal, c.fields)
			assert.NotContains(t, err.Error(), seedHex)
			continue
		}
		require.NoError(t, err, c.fields)
		assert.Equal(t, c.kind, d.key.Kind(), c.fields)
		assert.Equal(t, c.kid, d.key.ID, c.fields)
	}
}
