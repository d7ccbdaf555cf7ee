// Package storetest gives tests a real Postgres, a real Redis and a clock that
// they can move. A missing server fails the test; nothing is skipped.
package storetest

import (
	"fmt"
	"os"
	"testing"

	"go.uber.org/goleak"
)

// Main is the body of TestMain for a package that uses PostgresURL. It runs the
// tests, removes their Postgres, checks for leaked goroutines and exits.
func Main(m *testing.M, leakOptions ...goleak.Option) {
	shared.managed = true
	code := m.Run()
	err := shared.remove()
	if err == nil && code == 0 {
		err = goleak.Find(leakOptions...)
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "storetest:", err)
		code = 1
	}
	os.Exit(code)
}
