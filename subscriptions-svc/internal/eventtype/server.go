// Package eventtype owns the catalogue of event types, which all workspaces share.
package eventtype

import (
	"context"
	"fmt"
	"sync"
	"time"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/postrider-dev/postrider/internal/audittrail"
	"github.com/postrider-dev/postrider/internal/auth"
	"github.com/postrider-dev/postrider/internal/eventschema"
	"github.com/postrider-dev/postrider/internal/paging"
	"github.com/postrider-dev/postrider/internal/postgres"
	"github.com/postrider-dev/postrider/internal/profile"
	postriderv1 "github.com/postrider-dev/postrider/proto/postrider/v1"
	"github.com/postrider-dev/postrider/subscriptions-svc/internal/feed"
)

// Server implements postriderv1.EventTypeServiceServer.
type Server struct {
	postriderv1.UnimplementedEventTypeServiceServer

	db       *postgres.DB
	profiles func() ([]*postriderv1.ProfileDescription, error)
	now      func() time.Time
}

// NewServer returns a server for the catalogue in db.
func NewServer(db *postgres.DB, catalog *profile.Catalog, now func() time.Time) *Server {
	profiles := sync.OnceValues(func() ([]*postriderv1.ProfileDescription, error) { return describeProfiles(catalog) })
	return &Server{db: db, profiles: profiles, now: now}
}

type entry struct {
	Name, Description string
	Ordinal           int64
	Schema, Example   []byte
	UpdatedAt         time.Time `db:"updated_at"`
}

const columns = `name, description, ordinal, nullif(schema, '') AS schema, nullif(example, '') AS example, updated_at`

// PutEventType implements postriderv1.EventTypeServiceServer.
func (s *Server) PutEventType(ctx context.Context, req *postriderv1.PutEventTypeRequest) (*postriderv1.EventType, error) {
	if err := eventschema.CheckEntry(req); err != nil {
		return nil, err
	}
	var stored entry
	err := feed.Create(ctx, s.db, 1, func(ctx context.Context, position int64) error {
		err := s.db.Get(ctx, &stored, `
			INSERT INTO event_types (name, ordinal, position, description, schema, example, updated_at)
			VALUES ($1, $2, $2, $3, coalesce($4::bytea, ''), coalesce($5::bytea, ''), $6)
			ON CONFLICT (name) DO UPDATE
			SET position = $2, description = $3, schema = excluded.schema, example = excluded.example, updated_at = $6
			RETURNING `+columns,
			req.GetName(), position, req.GetDescription(), req.GetSchema(), req.GetExample(), s.now())
		if err != nil {
			return err
		}
		return audittrail.WriteOperator(ctx, s.db, auth.CallerOf(ctx), s.now(), "", audittrail.Entry{Action: "event_type.saved", Target: stored.Name})
	})
	if err != nil {
		return nil, fmt.Errorf("store an event type: %w", err)
	}
	return stored.message(), nil
}

// ListEventTypes implements postriderv1.EventTypeServiceServer.
func (s *Server) ListEventTypes(ctx context.Context, req *postriderv1.ListEventTypesRequest) (*postriderv1.ListEventTypesResponse, error) {
	page, err := paging.Parse(req.Limit, req.GetOffset(), paging.DefaultLimit)
	if err != nil {
		return nil, err
	}
	var found []entry
	err = s.db.Select(ctx, &found, `
		SELECT `+columns+` FROM event_types WHERE ordinal < $1 ORDER BY ordinal DESC LIMIT $2`, page.Before, page.Fetch())
	if err != nil {
		return nil, fmt.Errorf("list event types: %w", err)
	}
	found, next := paging.Cut(page, found, func(e entry) int64 { return e.Ordinal })
	reply := &postriderv1.ListEventTypesResponse{NextOffset: next}
	for _, e := range found {
		reply.EventTypes = append(reply.EventTypes, e.message())
	}
	return reply, nil
}

// DescribeEventTypes implements postriderv1.EventTypeServiceServer. Anyone may call it, so
// the answer is bounded: the entries past describedBytes come without their schema and example.
func (s *Server) DescribeEventTypes(ctx context.Context, req *postriderv1.DescribeEventTypesRequest) (*postriderv1.DescribeEventTypesResponse, error) {
	const describedTypes, describedBytes = 2000, 4 << 20
	var found []entry
	err := s.db.Select(ctx, &found, `
		SELECT name, description, updated_at,
			CASE WHEN fits THEN nullif(schema, '') END AS schema, CASE WHEN fits THEN nullif(example, '') END AS example
		FROM (
			SELECT *, sum(octet_length(schema) + octet_length(example)) OVER (ORDER BY name) <= $2 AS fits
			FROM event_types ORDER BY name LIMIT $1
		) measured ORDER BY name`, describedTypes, describedBytes)
	if err != nil {
		return nil, fmt.Errorf("describe event types: %w", err)
	}
	var reply postriderv1.DescribeEventTypesResponse
	for _, e := range found {
		reply.EventTypes = append(reply.EventTypes, e.message())
	}
	if req.GetWithProfiles() {
		if reply.Profiles, err = s.profiles(); err != nil {
			return nil, err
		}
	}
	return &reply, nil
}

// describeProfiles leaves out the profiles that do not fit in describedBytes.
func describeProfiles(catalog *profile.Catalog) (described []*postriderv1.ProfileDescription, err error) {
	const describedBytes = 1 << 20
	total := 0
	for _, name := range catalog.ProfileNames() {
		p, _ := catalog.Profile(name)
		d, err := p.Public(false)
		if err != nil {
			return nil, err
		}
		if size := proto.Size(d); total+size <= describedBytes {
			described, total = append(described, d), total+size
		}
	}
	return described, nil
}

func (e entry) message() *postriderv1.EventType {
	return &postriderv1.EventType{
		Name:        e.Name,
		Description: e.Description,
		Schema:      e.Schema,
		Example:     e.Example,
		UpdatedAt:   timestamppb.New(e.UpdatedAt),
	}
}
