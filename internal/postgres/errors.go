package postgres

import (
	"database/sql"
	"database/sql/driver"
	"errors"
	"io"
	"net"

	"github.com/lib/pq"
)

// IsOutage reports whether err came from Postgres being down, full or
// overloaded, so that the same work may succeed later.
func IsOutage(err error) bool {
	if refusal := pq.As(err); refusal != nil {
		return passes(refusal)
	}
	_, network := errors.AsType[net.Error](err)
	return network || errors.Is(err, driver.ErrBadConn) || errors.Is(err, sql.ErrConnDone) ||
		errors.Is(err, sql.ErrTxDone) || errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF)
}

func passes(refusal *pq.Error) bool {
	switch refusal.Code.Class() {
	case "40", "53", "55", "57", "58": // deadlock, resources, lock, shutdown or timeout, I/O
		return true
	case "08", "25": // connection, transaction state
		// Short of ending the session, these are our own mistakes, such as a missing argument.
		const readOnlyServer = "25006"
		return refusal.Fatal() || refusal.Code == readOnlyServer
	}
	return false
}

// Violates reports whether err is a violation of the named constraint.
func Violates(err error, constraint string) bool {
	refusal := pq.As(err)
	return refusal != nil && refusal.Constraint == constraint
}
