package postgres

import (
	"context"
	"database/sql/driver"
	"fmt"
	"time"
)

// planLife is how long a prepared statement is used. A plan made while a table
// was nearly empty can be a poor one once it has grown, and queues grow in seconds.
const planLife = 3 * time.Second

// preparingConnector makes connections that prepare each statement once, which saves parsing
// and planning it, and brings bytea results in binary. The set of statements must be small.
type preparingConnector struct{ driver.Connector }

// pqConn is what database/sql uses of a lib/pq connection.
type pqConn interface {
	driver.Conn
	driver.ConnBeginTx
	driver.ConnPrepareContext
	driver.NamedValueChecker
	driver.Pinger
	driver.SessionResetter
	driver.Validator
}

func (c preparingConnector) Connect(ctx context.Context) (driver.Conn, error) {
	conn, err := c.Connector.Connect(ctx)
	if err != nil {
		return nil, err
	}
	return &preparingConn{pqConn: conn.(pqConn), statements: map[string]prepared{}}, nil
}

type pqStatement interface {
	driver.Stmt
	driver.StmtExecContext
	driver.StmtQueryContext
}

type prepared struct {
	pqStatement
	at time.Time
}

type preparingConn struct {
	pqConn
	statements map[string]prepared
}

func (c *preparingConn) ExecContext(ctx context.Context, query string, args []driver.NamedValue) (driver.Result, error) {
	statement, err := c.statement(ctx, query)
	if err != nil {
		return nil, err
	}
	return statement.ExecContext(ctx, args)
}

func (c *preparingConn) QueryContext(ctx context.Context, query string, args []driver.NamedValue) (driver.Rows, error) {
	statement, err := c.statement(ctx, query)
	if err != nil {
		return nil, err
	}
	return statement.QueryContext(ctx, args)
}

func (c *preparingConn) statement(ctx context.Context, query string) (pqStatement, error) {
	if known, ok := c.statements[query]; ok {
		if time.Since(known.at) < planLife {
			return known, nil
		}
		delete(c.statements, query)
		if err := known.Close(); err != nil {
			// The server has gone, however pq words it. Nothing has run yet, so another connection may try.
			return nil, fmt.Errorf("drop an old plan: %w: %w", err, driver.ErrBadConn)
		}
	}
	statement, err := c.PrepareContext(ctx, query)
	if err != nil {
		return nil, err
	}
	c.statements[query] = prepared{pqStatement: statement.(pqStatement), at: time.Now()}
	return c.statements[query], nil
}
