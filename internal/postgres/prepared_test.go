package postgres

import (
	"context"
	"database/sql/driver"
	"errors"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// planner counts the statements that it prepares, and the times that it drops their plans, which fails with dropErr.
type planner struct {
	pqConn
	prepared, dropped int
	dropErr           error
}

type plan struct{ pqStatement }

func (p *planner) PrepareContext(context.Context, string) (driver.Stmt, error) {
	p.prepared++
	return plan{}, nil
}

func (p *planner) ExecContext(context.Context, string, []driver.NamedValue) (driver.Result, error) {
	p.dropped++
	return nil, p.dropErr
}

func TestAnOldPlanIsMadeAgainOrElseItsConnectionIsGivenUp(t *testing.T) {
	t.Parallel()
	server := &planner{}
	conn := &preparingConn{pqConn: server, statements: map[string]pqStatement{}}
	useAfter := func(age time.Duration) error {
		conn.plannedSince, conn.uses = time.Now().Add(-age), planUses
		_, err := conn.statement(t.Context(), "q")
		return err
	}
	require.NoError(t, errors.Join(useAfter(-time.Hour), useAfter(-time.Hour)))
	assert.Zero(t, server.dropped)
	require.NoError(t, useAfter(planLife))
	assert.Equal(t, 1, server.dropped)
	assert.Equal(t, 1, server.prepared)

	server.dropErr = errors.New("pq: unexpected response")
	require.ErrorIs(t, useAfter(planLife), driver.ErrBadConn)
}
