package area

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/lib/pq"

	"github.com/postrider-dev/postrider/internal/audittrail"
	"github.com/postrider-dev/postrider/internal/auth"
	"github.com/postrider-dev/postrider/internal/fault"
	"github.com/postrider-dev/postrider/internal/parcel"
	"github.com/postrider-dev/postrider/internal/postgres"
	postriderv1 "github.com/postrider-dev/postrider/proto/postrider/v1"
)

// Directory holds the parcels that the operator has listed. It implements postriderv1.ParcelServiceServer.
type Directory struct {
	postriderv1.UnimplementedParcelServiceServer

	db  *postgres.DB
	now func() time.Time
}

// NewDirectory returns the directory in db.
func NewDirectory(db *postgres.DB, now func() time.Time) *Directory {
	return &Directory{db: db, now: now}
}

// AddParcels implements postriderv1.ParcelServiceServer.
func (d *Directory) AddParcels(ctx context.Context, req *postriderv1.AddParcelsRequest) (*postriderv1.AddParcelsResponse, error) {
	var numbers, states, counties []string
	for i, text := range req.GetCanonicalIds() {
		id, err := readParcel(text)
		if err != nil {
			return nil, fault.Invalid("canonical_ids[%d]: %v", i, err)
		}
		if bare(id) {
			return nil, fault.Invalid(`canonical_ids[%d]: %q is not state_fips:county_fips:parcel_id, as in "06:037:5021-017-009"`, i, text)
		}
		numbers, states, counties = append(numbers, id.Number), append(states, id.State), append(counties, id.County)
	}
	var reply postriderv1.AddParcelsResponse
	err := d.db.InTx(ctx, func(ctx context.Context) error {
		// Inserting in order keeps overlapping calls from deadlocking.
		err := d.db.Get(ctx, &reply.Added, `
			WITH added AS (
				INSERT INTO parcels (number, state, county) SELECT * FROM unnest($1::text[], $2::text[], $3::text[]) ORDER BY 1, 2, 3
				ON CONFLICT DO NOTHING RETURNING 1
			)
			SELECT count(*) FROM added`,
			pq.Array(numbers), pq.Array(states), pq.Array(counties))
		if err != nil || reply.GetAdded() == 0 {
			return err
		}
		entry := audittrail.Entry{Action: "parcels.added", Target: "parcels", Changes: audittrail.Changed("added", nil, reply.GetAdded())}
		return audittrail.WriteOperator(ctx, d.db, auth.CallerOf(ctx), d.now(), "", entry)
	})
	if err != nil {
		return nil, fmt.Errorf("add parcels: %w", err)
	}
	return &reply, nil
}

// Lookup finds the parcels that have these numbers, in one statement.
func (d *Directory) Lookup(ctx context.Context, numbers []string) (Known, error) {
	known := Known{}
	if len(numbers) == 0 {
		return known, nil
	}
	var found []parcel.ID
	err := d.db.Select(ctx, &found, `
		SELECT holder.* FROM (SELECT DISTINCT unnest($1::text[]) AS number) asked,
			LATERAL (SELECT state, county, number FROM parcels WHERE number = asked.number ORDER BY state, county LIMIT 2) holder`,
		pq.Array(numbers))
	if err != nil {
		return nil, fmt.Errorf("look up parcel numbers: %w", err)
	}
	for _, id := range found {
		known[id.Number] = append(known[id.Number], id)
	}
	return known, nil
}

// Known holds the parcels that have each number: all of them, or enough to show that there are several.
type Known map[string][]parcel.ID

func bare(id parcel.ID) bool { return id.State == "" }

// BareNumbers returns the numbers that Resolve needs to know about.
func (a *Area) BareNumbers() []string {
	var numbers []string
	for _, id := range a.parcels {
		if bare(id) {
			numbers = append(numbers, id.Number)
		}
	}
	return numbers
}

// Resolve replaces each bare number with the one parcel that has it, and drops repeats.
func (a *Area) Resolve(known Known) error {
	var (
		resolved []parcel.ID
		problems []string
	)
	seen := map[parcel.ID]bool{}
	for _, id := range a.parcels {
		switch holders := known[id.Number]; {
		case !bare(id):
		case len(holders) == 1:
			id = holders[0]
		case len(holders) == 0:
			problems = append(problems, fmt.Sprintf("%q names no known parcel", id.Number))
		default:
			problems = append(problems, fmt.Sprintf("%q names several parcels, among them %q and %q", id.Number, holders[0], holders[1]))
		}
		if !seen[id] {
			seen[id], resolved = true, append(resolved, id)
		}
	}
	if len(problems) > 0 {
		return unresolved(problems)
	}
	a.parcels = resolved
	return nil
}

func unresolved(problems []string) error {
	const shown = 10
	if more := len(problems) - shown; more > 0 {
		problems = append(problems[:shown], fmt.Sprintf("and %d more", more))
	}
	return fault.New(fault.ParcelIdentityUnresolved,
		"filter_value.parcel_ids: %s; write each as state_fips:county_fips:parcel_id", strings.Join(problems, "; "))
}
