// Package idempotency makes a POST with an Idempotency-Key take effect once.
// The handler runs inside the transaction that stores its reply, so the effect
// and the reply commit together, and a concurrent duplicate waits for the first.
package idempotency

import (
	"bytes"
	"context"
	"crypto/sha256"
	"embed"
	"encoding/hex"
	"fmt"
	"time"

	"go.uber.org/zap"
	"google.golang.org/genproto/googleapis/api/annotations"
	"google.golang.org/grpc"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"

	"github.com/postrider-dev/postrider/internal/auth"
	"github.com/postrider-dev/postrider/internal/fault"
	"github.com/postrider-dev/postrider/internal/keyring"
	"github.com/postrider-dev/postrider/internal/loop"
	"github.com/postrider-dev/postrider/internal/postgres"
	postriderv1 "github.com/postrider-dev/postrider/proto/postrider/v1"
)

const lifetime = 24 * time.Hour

//go:embed migrations
var migrations embed.FS

// Migrations creates the table of replies in a service's schema.
func Migrations() postgres.Migrations {
	return postgres.Migrations{Owner: "idempotency", Files: migrations}
}

// Replies remembers successful replies for a day.
type Replies struct {
	db   *postgres.DB
	ring *keyring.Ring
	now  func() time.Time
	log  *zap.Logger
}

// New returns the replies in db, which must be the DB that the handlers write
// to. A service whose requests or replies hold secrets gives a ring to seal them.
func New(db *postgres.DB, ring *keyring.Ring, now func() time.Time, log *zap.Logger) *Replies {
	return &Replies{db: db, ring: ring, now: now, log: log}
}

// Intercept is a grpc.UnaryServerInterceptor for calls that are already authorised.
func (r *Replies) Intercept(ctx context.Context, req any, info *grpc.UnaryServerInfo, handler grpc.UnaryHandler) (any, error) {
	key := auth.Header(ctx, auth.IdempotencyKeyHeader)
	if key == "" {
		return handler(ctx, req)
	}
	method, caller := auth.Method(info.FullMethod), auth.CallerOf(ctx)
	if !covers(method, caller) {
		return handler(ctx, req)
	}
	encoded, err := proto.MarshalOptions{Deterministic: true}.Marshal(req.(proto.Message))
	if err != nil {
		return nil, fmt.Errorf("encode the request: %w", err)
	}
	if auth.AccessOf(method).GetRole() == postriderv1.Role_ROLE_OPERATOR && caller.Actor != auth.ActorOperator {
		key = caller.Actor + "\n" + key // or one operator could be answered with another's link or key
	}
	scope, request := sha256.Sum256(fmt.Appendf(nil, "%s %t %s %s", caller.WorkspaceID, caller.TestMode, info.FullMethod, key)), sha256.Sum256(encoded)

	var reply any
	err = r.db.InTx(ctx, func(ctx context.Context) error {
		earlier, err := r.reserve(ctx, scope[:])
		if err != nil {
			return err
		}
		if earlier != nil {
			reply, err = r.replay(earlier, scope[:], request[:], method.Output())
			return err
		}
		about := concerns{caller.WorkspaceID: true}
		about.addNamed(req.(proto.Message).ProtoReflect())
		if reply, err = handler(context.WithValue(ctx, concernsKey{}, about), req); err != nil {
			return err
		}
		return r.storeReply(ctx, scope[:], request[:], reply.(proto.Message), about)
	})
	return reply, err
}

// covers is true of every POST but those that opt out, and publishing, where the key becomes the event's id instead.
// For a session it is true of a DELETE too, so that a second tap on a dashboard's button is not answered with "not found".
func covers(method protoreflect.MethodDescriptor, caller auth.Caller) bool {
	if method == nil || proto.GetExtension(method.Options(), postriderv1.E_IgnoresIdempotencyKey).(bool) {
		return false
	}
	route := proto.GetExtension(method.Options(), annotations.E_Http).(*annotations.HttpRule)
	return (route.GetPost() != "" || caller.Session && route.GetDelete() != "") && auth.AccessOf(method).GetRole() != postriderv1.Role_ROLE_PUBLISHER
}

// reserve locks the key's row, and returns what an earlier request stored there, or nil.
func (r *Replies) reserve(ctx context.Context, scope []byte) (stored []byte, err error) {
	now := r.now()
	err = r.db.Get(ctx, &stored, `
		INSERT INTO idempotent_replies AS r (scope, created_at) VALUES ($1, $2)
		ON CONFLICT (scope) DO UPDATE SET
			created_at = CASE WHEN r.created_at > $3 THEN r.created_at ELSE $2 END,
			stored = CASE WHEN r.created_at > $3 THEN r.stored END
		RETURNING stored`, scope, now, now.Add(-lifetime))
	if err != nil {
		return nil, fmt.Errorf("reserve an idempotency key: %w", err)
	}
	return stored, nil
}

func (r *Replies) storeReply(ctx context.Context, scope, request []byte, reply proto.Message, about concerns) error {
	stored, err := proto.MarshalOptions{}.MarshalAppend(bytes.Clone(request), reply)
	if err != nil {
		return fmt.Errorf("encode the reply: %w", err)
	}
	if _, err := r.db.Exec(ctx, `UPDATE idempotent_replies SET stored = $2, concerns = $3 WHERE scope = $1`, scope, r.seal(stored, scope), about.array()); err != nil {
		return fmt.Errorf("store the reply: %w", err)
	}
	return nil
}

func (r *Replies) seal(stored, scope []byte) []byte {
	if r.ring == nil {
		return stored
	}
	return r.ring.Seal(stored, hex.EncodeToString(scope))
}

func (r *Replies) replay(stored, scope, request []byte, output protoreflect.MessageDescriptor) (_ proto.Message, err error) {
	if r.ring != nil {
		if stored, err = r.ring.Open(stored, hex.EncodeToString(scope)); err != nil {
			return nil, fmt.Errorf("open a stored reply: %w", err)
		}
	}
	if string(stored) == erasedReply {
		return nil, fault.New(fault.IdempotencyConflict, "Idempotency-Key: a request with this key succeeded, and its answer has been erased since; send a new key for a new request")
	}
	encoded, same := bytes.CutPrefix(stored, request)
	if !same {
		return nil, fault.New(fault.IdempotencyConflict, "Idempotency-Key: this key was used for a different request; send a new key")
	}
	kind, err := protoregistry.GlobalTypes.FindMessageByName(output.FullName())
	if err != nil {
		return nil, err
	}
	reply := kind.New().Interface()
	return reply, proto.Unmarshal(encoded, reply)
}

// Run deletes expired replies until ctx ends.
func (r *Replies) Run(ctx context.Context) error {
	return loop.Every(time.Minute, r.log, "prune idempotent replies", func(ctx context.Context) error {
		return r.db.DeleteInSteps(ctx, `
			DELETE FROM idempotent_replies WHERE scope = ANY(ARRAY(
				SELECT scope FROM idempotent_replies WHERE created_at <= $1 LIMIT $2 FOR UPDATE SKIP LOCKED))`, r.now().Add(-lifetime))
	})(ctx)
}

// SealedColumn says where a service with a key ring keeps its replies.
func SealedColumn() keyring.Column {
	return keyring.Column{Table: "idempotent_replies", Key: "scope", KeyType: "bytea", Sealed: "stored", Owner: "encode(scope, 'hex')"}
}
