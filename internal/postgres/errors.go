package postgres

import (
	"database/sql"
	"database/sql/driver"
	"errors"
	"fmt"
	"io"
	"net"

	"github.com/lib/pq"
)

// IsOutage reports whether err came from Postgres being down, full or
// overloaded, so that the same work may succeed later.
func IsOutage(err error) bool {
	if refusal := pq.As(err); refusal != nil {
		return transient(refusal)
	}
	_, network := errors.AsType[net.Error](err)
	return network || unwritten(err) || errors.Is(err, driver.ErrBadConn) || errors.Is(err, sql.ErrConnDone) ||
		errors.Is(err, sql.ErrTxDone) || errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF)
}

// unwritten finds a write that failed while connecting. lib/pq hides its cause in a private type with no Unwrap.
func unwritten(err error) bool {
	return err != nil && (fmt.Sprintf("%T", err) == "*pq.safeRetryError" || unwritten(errors.Unwrap(err)))
}

func transient(refusal *pq.Error) bool {
	switch refusal.Code {
	case "25006", "25P03", "25P04": // a read-only server, or a transaction that timed out
		return true
	case "XX000": // "internal error", which is also how Postgres reports a write that the disk refuses in a way it does not know
		return true
	case "08P01": // unless it ends the session, a protocol violation is our own mistake, such as a missing argument
		return refusal.Fatal()
	}
	switch refusal.Code.Class() {
	case "08", "40", "53", "55", "57", "58": // connection, deadlock, resources, lock, shutdown or timeout, I/O
		return true
	}
	return false
}

// Violates reports whether err is a violation of the named constraint.
func Violates(err error, constraint string) bool {
	refusal := pq.As(err)
	return refusal != nil && refusal.Constraint == constraint
}
