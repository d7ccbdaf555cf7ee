// Package trail owns the audit trail: who changed what in a workspace. Each mode
// has a trail of its own, so that work in test mode cannot push out live entries.
package trail

import (
	"embed"
	"time"

	"github.com/postrider-dev/postrider/internal/postgres"
	postriderv1 "github.com/postrider-dev/postrider/proto/postrider/v1"
)

//go:embed migrations
var migrations embed.FS

// Migrations creates the package's table.
func Migrations() postgres.Migrations { return postgres.Migrations{Owner: "trail", Files: migrations} }

// Limits bound one trail.
type Limits struct {
	Entries   int
	Retention time.Duration
}

// Trail stores entries and serves AuditService.
type Trail struct {
	postriderv1.UnimplementedAuditServiceServer

	db     *postgres.DB
	now    func() time.Time
	limits Limits
}

// New returns the trail kept in db.
func New(db *postgres.DB, now func() time.Time, limits Limits) *Trail {
	return &Trail{db: db, now: now, limits: limits}
}

// horizon is the time at and before which entries have expired.
func (t *Trail) horizon() time.Time { return t.now().Add(-t.limits.Retention) }
