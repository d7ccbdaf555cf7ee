// These tests use Postrider as its operator does: they watch it, secure it, scale it and keep it within bounds.
package operations_test

import (
	"database/sql"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/postrider-dev/postrider/tools/e2e/rig"
)

func TestMain(m *testing.M) { rig.Main(m) }

func openDatabase(t *testing.T, pr *rig.PrivateRig, service string) *sql.DB {
	t.Helper()
	db, err := sql.Open("postgres", pr.PostgresURL(service))
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, db.Close()) })
	return db
}
