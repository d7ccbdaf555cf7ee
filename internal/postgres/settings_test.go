package postgres_test

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/lib/pq"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/postrider-dev/postrider/internal/localstore"
	"github.com/postrider-dev/postrider/internal/postgres"
	"github.com/postrider-dev/postrider/internal/storetest"
)

func tables(t *testing.T, url string) (names []string) {
	t.Helper()
	require.NoError(t, direct(t, url).QueryRow(`
		SELECT ARRAY(SELECT schemaname || '.' || relname FROM pg_stat_user_tables ORDER BY 1)`).Scan(pq.Array(&names)))
	return names
}

func setting(t *testing.T, db *postgres.DB, name string) (value string) {
	t.Helper()
	require.NoError(t, db.Get(t.Context(), &value, `SELECT current_setting($1)`, name))
	return value
}

func TestASessionHasWhatWeRelyOnWhateverTheDefaults(t *testing.T) {
	t.Parallel()
	settings := map[string]struct{ theirs, ours string }{
		"search_path":                         {"public", "a"},
		"default_transaction_isolation":       {"repeatable read", "read committed"},
		"synchronous_commit":                  {"off", "on"},
		"statement_timeout":                   {"10s", "20s"},
		"lock_timeout":                        {"5s", "0"},
		"idle_session_timeout":                {"10s", "0"},
		"idle_in_transaction_session_timeout": {"10s", "20s"},
		"timezone":                            {"Asia/Tokyo", "UTC"},
		"datestyle":                           {"German", "ISO, MDY"},
		"bytea_output":                        {"escape", "hex"},
		"array_nulls":                         {"off", "on"},
		"standard_conforming_strings":         {"off", "on"},
	}
	admin := storetest.PostgresURL(t)
	role, url := newRole(t, admin)
	statements := []string{`CREATE SCHEMA a AUTHORIZATION ` + role, `GRANT CREATE ON SCHEMA public TO ` + role}
	for name, values := range settings {
		statements = append(statements, `ALTER ROLE `+role+` SET `+name+` = '`+values.theirs+`'`)
	}
	administer(t, admin, statements...)
	pooler := started(t)(localstore.StartPgBouncer(t.Context(), t.TempDir(), url))

	for _, url := range []string{pooler.URL, url, url + "&search_path=public", url + "&options=-csearch_path%3Dpublic%20-csynchronous_commit%3Doff"} {
		db := openNotes(t, url, "a")
		for _, pool := range []*postgres.DB{db, openHot(t, db)} {
			for name, values := range settings {
				assert.Equal(t, values.ours, setting(t, pool, name), name)
			}
			assert.Equal(t, "postrider/a", setting(t, pool, "application_name"))
		}
	}
	assert.Equal(t, []string{"a.notes", "a.notes_migrations"}, tables(t, admin))
}

func TestADurableCommitLevelIsKeptAndAChangeIsFollowed(t *testing.T) {
	t.Parallel()
	admin := storetest.PostgresURL(t)
	role, url := newRole(t, admin)
	db := open(t, url, "a")
	hot := openHot(t, db)
	for _, level := range [][2]string{{"local", "local"}, {"remote_write", "remote_write"}, {"off", "on"}, {"remote_apply", "remote_apply"}} {
		administer(t, admin, `ALTER ROLE `+role+` SET synchronous_commit = `+level[0])
		fresh := db.Apart()
		assert.Equal(t, level[1], setting(t, fresh, "synchronous_commit"))
		assert.Equal(t, level[1], setting(t, hot, "synchronous_commit"), "older sessions follow")
		require.NoError(t, fresh.Close())
	}
	var source string
	require.NoError(t, hot.Get(t.Context(), &source, `SELECT source FROM pg_settings WHERE name = 'synchronous_commit'`))
	assert.Equal(t, "session", source, "a reload cannot change it")
}

func TestAServerThatIsMadeReadOnlyIsNotWrittenTo(t *testing.T) {
	t.Parallel()
	ctx := t.Context()
	server := started(t)(localstore.StartPostgres(ctx, t.TempDir()))
	db := openNotes(t, server.URL, "a")
	require.NoError(t, addNote(ctx, db, 1))
	awaitCheck(t, db, "")

	require.NoError(t, server.Configure(ctx, "default_transaction_read_only", "on"))
	requireOutage(t, addNoteInTx(ctx, db, 2))
	awaitCheck(t, db, "the database is read-only or a standby")

	require.NoError(t, server.Configure(ctx, "default_transaction_read_only", "off"))
	require.NoError(t, addNoteInTx(ctx, db, 2))
}

func TestARoleThatCannotUseItsSchemaIsToldWhatToRun(t *testing.T) {
	t.Parallel()
	admin := storetest.PostgresURL(t)
	_, url := newRole(t, admin)
	administer(t, admin, `CREATE SCHEMA foreign_owned`, `GRANT CREATE ON SCHEMA public TO PUBLIC`)
	for schema, advice := range map[string]string{"missing": "CREATE SCHEMA missing AUTHORIZATION", "foreign_owned": "ALTER SCHEMA foreign_owned OWNER TO"} {
		err := open(t, url, schema).Migrate(t.Context(), migrations("notes", createNotes))
		require.ErrorContains(t, err, advice)
		assert.False(t, postgres.IsOutage(err))
	}
	assert.Empty(t, tables(t, admin))
}

func TestPgBouncerPassesOnNotificationsAndCancelRequests(t *testing.T) {
	t.Parallel()
	url := started(t)(localstore.StartPostgres(t.Context(), t.TempDir())).URL // it asks for SCRAM, as most do
	admin := direct(t, url)
	db := openNotes(t, started(t)(localstore.StartPgBouncer(t.Context(), t.TempDir(), url)).URL, "a")
	awaitNotified, _ := listen(t, db)
	awaitNotified()

	statements := 0
	cancelSleep := func(pool *postgres.DB) (time.Duration, error) {
		statements++
		name := fmt.Sprint("sleep_", statements)
		ctx, cancel := context.WithCancel(t.Context())
		result := make(chan error)
		go func() {
			_, err := pool.Exec(ctx, `SELECT pg_sleep($1) AS `+name, 600)
			result <- err
		}()
		awaitTrue(t, admin, `SELECT EXISTS (
			SELECT FROM pg_stat_activity WHERE datname = current_database() AND wait_event = 'PgSleep' AND query LIKE '%`+name+`')`)
		began := time.Now()
		cancel()
		err := <-result
		require.Error(t, err)
		return time.Since(began), err
	}
	// A session hangs up if its cancel request has had no effect after hangUpAfter, which says nothing of the pooler.
	const cancelled, hangUpAfter = "canceling statement due to user request", 250 * time.Millisecond
	for i, pool := range []*postgres.DB{db, openHot(t, db)} {
		took, err := cancelSleep(pool)
		for limit := statements + 10; statements < limit && took >= hangUpAfter && !strings.Contains(err.Error(), cancelled); {
			took, err = cancelSleep(pool)
		}
		require.ErrorContains(t, err, cancelled)
		require.NoError(t, addNote(t.Context(), pool, i))
	}
}

func TestAPasswordThatPgBouncerRefusesIsNotWaitedFor(t *testing.T) {
	t.Parallel()
	_, url := newRole(t, storetest.PostgresURL(t))
	pooler := started(t)(localstore.StartPgBouncer(t.Context(), t.TempDir(), url))
	db := open(t, strings.Replace(pooler.URL, ":secret@", ":wrong@", 1), "a")
	err := db.Migrate(t.Context())
	require.ErrorContains(t, err, "authentication failed")
	assert.False(t, postgres.IsOutage(err))
	assert.EqualError(t, db.Check(t.Context()), "the database denies access")
}

func TestAPoolerAtItsLimitIsNamedAsTheCause(t *testing.T) {
	t.Parallel()
	pooler := started(t)(localstore.StartPgBouncer(t.Context(), t.TempDir(), storetest.PostgresURL(t), "max_client_conn = 1"))
	awaitTrue(t, direct(t, pooler.URL), `SELECT true`)
	assert.EqualError(t, open(t, pooler.URL, "a").Check(t.Context()), "the database has too many connections")
}

func TestAPoolerThatSharesSessionsIsRefusedBeforeAnyTableIsMade(t *testing.T) {
	t.Parallel()
	url := storetest.PostgresURL(t)
	for _, settings := range [][]string{{"pool_mode = transaction"}, {"pool_mode = transaction", "server_reset_query_always = 1"}, {"pool_mode = statement"}} {
		pooler := started(t)(localstore.StartPgBouncer(t.Context(), t.TempDir(), url, settings...))
		err := open(t, pooler.URL, "a").Migrate(t.Context(), migrations("notes", createNotes))
		require.ErrorContains(t, err, "session mode", settings)
		assert.False(t, postgres.IsOutage(err))
	}
	assert.Empty(t, tables(t, url))
}
