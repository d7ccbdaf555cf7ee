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

// planner counts the statements that it prepares. Closing one fails with closeErr.
type planner struct {
	pqConn
	plans    int
	closeErr error
}

type plan struct {
	pqStatement
	planner *planner
}

func (p *planner) PrepareContext(context.Context, string) (driver.Stmt, error) {
	p.plans++
	return plan{planner: p}, nil
}

func (p plan) Close() error { return p.planner.closeErr }

func TestAnOldPlanIsMadeAgainOrElseItsConnectionIsGivenUp(t *testing.T) {
	t.Parallel()
	server := &planner{}
	conn := &preparingConn{pqConn: server, statements: map[string]prepared{}}
	useAfter := func(age time.Duration) error {
		if known, ok := conn.statements["q"]; ok {
			conn.statements["q"] = prepared{known.pqStatement, time.Now().Add(-age)}
		}
		_, err := conn.statement(t.Context(), "q")
		return err
	}
	require.NoError(t, errors.Join(useAfter(0), useAfter(-time.Hour)))
	assert.Equal(t, 1, server.plans)
	require.NoError(t, useAfter(planLife))
	assert.Equal(t, 2, server.plans)

	server.closeErr = errors.New("pq: unexpected close response")
	require.ErrorIs(t, useAfter(planLife), driver.ErrBadConn)
}
