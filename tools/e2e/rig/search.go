package rig

import (
	"context"
	"database/sql"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/lib/pq"
	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/require"

	"github.com/postrider-dev/postrider/tools/internal/stack"
)

// TablesHolding returns the tables in which a row has one of the texts, as text or inside a bytea.
// It takes the tables from the catalogue, so it also searches one that is added later.
func TablesHolding(t *testing.T, db *sql.DB, texts ...string) (tables []string) {
	t.Helper()
	var all pq.StringArray
	require.NoError(t, db.QueryRowContext(t.Context(), `
		SELECT ARRAY(SELECT format('%I.%I', schemaname, tablename) FROM pg_tables WHERE schemaname NOT IN ('pg_catalog', 'information_schema') ORDER BY 1)`).Scan(&all))
	for _, table := range all {
		var holds bool
		require.NoError(t, db.QueryRowContext(t.Context(), `
			SELECT EXISTS (
				SELECT FROM (SELECT whole::text AS line FROM `+table+` AS whole OFFSET 0) AS lines, unnest($1::text[]) AS wanted
				WHERE strpos(line, wanted) > 0 OR strpos(line, encode(convert_to(wanted, 'UTF8'), 'hex')) > 0)`, pq.StringArray(texts)).Scan(&holds))
		if holds {
			tables = append(tables, table)
		}
	}
	return tables
}

const readKey = `
local read = { zset = { 'ZRANGE', 0, -1 }, hash = { 'HGETALL' }, string = { 'GET' }, set = { 'SMEMBERS' }, list = { 'LRANGE', 0, -1 } }
local how = read[redis.call('TYPE', KEYS[1]).ok]
return how and redis.call(how[1], KEYS[1], unpack(how, 2)) or ''`

// KeysHolding returns the keys of a Redis server that have one of the texts in their name or their value.
func KeysHolding(ctx context.Context, server redis.Cmdable, texts ...string) (holding []string, err error) {
	keys, err := server.Keys(ctx, "*").Result()
	if err != nil {
		return nil, err
	}
	for _, key := range keys {
		value, err := server.Eval(ctx, readKey, []string{key}).Result()
		if err != nil {
			return nil, err
		}
		whole := fmt.Sprintln(key, value)
		if slices.ContainsFunc(texts, func(text string) bool { return strings.Contains(whole, text) }) {
			holding = append(holding, key)
		}
	}
	return holding, nil
}

// Holding returns, in order, every table and every key in Redis that has one of the texts.
func (r *PrivateRig) Holding(texts ...string) (places []string) {
	r.t.Helper()
	urls := map[string]bool{}
	for _, service := range []string{stack.Subscriptions, stack.Matcher, stack.Dispatcher, stack.Audit} {
		urls[r.PostgresURL(service)] = true
	}
	for url := range urls {
		db, err := sql.Open("postgres", url)
		require.NoError(r.t, err)
		places = append(places, TablesHolding(r.t, db, texts...)...)
		require.NoError(r.t, db.Close())
	}
	var adding sync.Mutex
	r.EachRedis(func(ctx context.Context, master *redis.Client) error {
		keys, err := KeysHolding(ctx, master, texts...)
		adding.Lock()
		defer adding.Unlock()
		places = append(places, keys...)
		return err
	})
	slices.Sort(places)
	return slices.Compact(places)
}

// Exec runs SQL in the database of a service.
func (r *PrivateRig) Exec(service, statement string, args ...any) {
	r.t.Helper()
	db, err := sql.Open("postgres", r.PostgresURL(service))
	require.NoError(r.t, err)
	defer db.Close()
	db.SetMaxOpenConns(1)
	_, err = db.ExecContext(r.t.Context(), `SET search_path = `+service) // for the triggers
	require.NoError(r.t, err)
	_, err = db.ExecContext(r.t.Context(), statement, args...)
	require.NoError(r.t, err)
}
