package relay_test

import (
	"fmt"
	"net/http"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/postrider-dev/postrider/tools/e2e/rig"
	"github.com/postrider-dev/postrider/tools/internal/relay"
)

func TestARowBecomesASignedWebhookWithItsBytes(t *testing.T) {
	t.Parallel()
	c := newCompany(t)
	rx := c.pr.Receiver()
	hook := c.ws.Subscribe(rx.URL)
	const odd = "{\"z\":1, \"a\":1.0,\n\"z\":7615917337495251231, \"t\":\"a<b & \\u0000 \\ud800 \\\\ é'\"}"
	c.Exec(insertOne, c.ws.ID, odd)
	for _, data := range []string{`'{"a": 1}'`, `'{"a": ' || 2 || '}'`, `json_build_object('a', 3)`, `to_jsonb(row(4))`, `E'\uFEFF{"a":5}\r\n'`} {
		c.Exec(`INSERT INTO postrider_outbox (workspace_id, type, data) VALUES ($1, 'order.paid', `+data+`)`, c.ws.ID)
	}
	c.Exec(relay.Schema)
	c.Relay()

	var arrived []string
	for _, request := range rx.Await(6) {
		assert.NoError(t, request.Verify(hook.Secret))
		arrived = append(arrived, request.Get("data").Raw)
	}
	assert.ElementsMatch(t, []string{odd, `{"a": 1}`, `{"a": 2}`, `{"a" : 3}`, `{"f1": 4}`, `{"a":5}`}, arrived)
	c.AwaitRows(0, 0)
}

func TestEveryColumnReachesTheEvent(t *testing.T) {
	t.Parallel()
	c := newCompanyOn(t, rig.Broadcasting(t), rig.PostgresURL(t))
	// The company's defaults are its own affair.
	c.Exec(fmt.Sprintf(`ALTER DATABASE %[1]s SET timezone = 'Asia/Kathmandu'; ALTER DATABASE %[1]s SET datestyle = 'German';
		ALTER DATABASE %[1]s SET default_transaction_isolation = 'serializable'`, c.text(`SELECT current_database()`)))
	c.Exec(`INSERT INTO postrider_outbox (workspace_id, type, data, id, subject, revision, occurred_at, expires_at, broadcast)
		VALUES ($1, 'order.paid', '{}', 'own-1', 'a "b"', 'r1', '2020-01-02 03:04:05.678901+02', '2999-01-01Z', false)`, c.ws.ID)
	c.Exec(`INSERT INTO postrider_outbox (broadcast, type, data, id, inserted_at) VALUES (true, $1, '{}', NULL, '2021-01-01Z')`, rig.Unique("type"))
	generated := c.text(`SELECT generated_id FROM postrider_outbox WHERE broadcast`)
	c.Relay()
	c.AwaitRows(0, 0)

	rig.Has(t, c.ws.Get("/v1/events/own-1").Expect(http.StatusOK), rig.JSON{"subject": `a "b"`, "occurred_at": "2020-01-02T01:04:05.678901Z"})
	accepted, _, _ := c.seen()
	rig.Has(t, accepted[0], rig.JSON{"revision": "r1", "expires_at": "2999-01-01T00:00:00Z"})
	rig.Has(t, accepted[1], rig.JSON{"broadcast": true, "id": generated, "occurred_at": "2021-01-01T00:00:00Z"})
}

func TestRowsWithOneIDMakeOneEvent(t *testing.T) {
	t.Parallel()
	c := newCompany(t)
	c.ws.Publish(`{"by":"route"}`, rig.JSON{"id": "earlier"})
	c.Exec(`INSERT INTO postrider_outbox (workspace_id, type, id, data) SELECT $1, 'order.paid', * FROM (VALUES
		('earlier', '{"by":"route"}'), ('twice', '{"v":1}'), ('twice', '{"v":1}'), ('twice', '{"v":2}')) AS given`, c.ws.ID)
	c.Relay()
	c.AwaitRows(0, 1)
	assert.Equal(t, []string{`{"v":1}`}, c.published())
	assert.Contains(t, c.text(`SELECT data || error FROM postrider_outbox`), `{"v":2}id: a different event`)
}

func TestOpenTransactionsHoldUpNoOtherRow(t *testing.T) {
	t.Parallel()
	c := newCompany(t)
	late, undone := c.begin(insertOne, c.ws.ID, `{"row":"late"}`), c.begin(insertOne, c.ws.ID, `{"row":"undone"}`)
	c.Exec(insertMany, c.ws.ID, 1, 20)
	locking := c.begin(`SELECT FROM postrider_outbox ORDER BY seq LIMIT 1 FOR UPDATE`)
	c.Relay()
	c.AwaitRows(1, 0)
	c.checkEachOnceAndInOrder(20)

	require.NoError(t, undone.Rollback())
	require.NoError(t, late.Commit())
	c.AwaitRows(1, 0)
	require.NoError(t, locking.Commit())
	c.AwaitRows(0, 0)
	assert.Equal(t, []string{`{"row":"late"}`}, c.published()[20:])
	_, duplicates, _ := c.seen()
	assert.Zero(t, duplicates, "the locked row was sent again")
}

func TestARowInATableThatWasEmptiedMeanwhileIsANewOne(t *testing.T) {
	t.Parallel()
	c := newCompany(t)
	c.Exec(insertOne, c.ws.ID, `{}`)
	replace := sync.OnceFunc(func() {
		_, err := c.DB.Exec(`TRUNCATE postrider_outbox RESTART IDENTITY;
			INSERT INTO postrider_outbox (workspace_id, type, data) VALUES ('` + c.ws.ID + `', 'order.paid', '{}')`)
		assert.NoError(t, err)
	})
	c.interceptWith(func(w http.ResponseWriter, _ []byte, pass func(http.ResponseWriter)) {
		replace()
		pass(w)
	})
	c.Relay()
	c.AwaitRows(0, 0)
	assert.Len(t, c.published(), 2)
}

func TestInvalidRowsAreSetAsideWithTheirReasons(t *testing.T) {
	t.Parallel()
	c := newCompany(t)
	typed := rig.Unique("typed")
	c.pr.Operator.Do(http.MethodPut, "/v1/admin/event-types/"+typed, `{"description": "d", "schema": {"additionalProperties": false}}`).Expect(http.StatusOK)
	nested := func(depth int) string {
		return fmt.Sprintf(`data = '{"a":' || repeat('[', %d) || repeat(']', %[1]d) || '}'`, depth)
	}
	faults := [][2]string{
		{`type = 'no spaces'`, "type: must be"},
		{`type = NULL`, "type: must be"},
		{`data = NULL`, "data: is not valid JSON"},
		{`data = '{"a":'`, "data: is not valid JSON"},
		{`data = '[1]'`, "data: must be a JSON object"},
		{`data = 'null'`, "data: must be a JSON object"},
		{`data = '{},"type":"a","broadcast":true},{"data":{}'`, "data: is not valid JSON"},
		{`data = '{"a":"' || repeat('x', 20 << 20) || '"}'`, "the most is 1 MiB"},
		{nested(100), "data: is nested"},
		{nested(9998), "is nested"},
		{nested(20_000), "data: is not valid JSON"},
		{`workspace_id = 'nobody'`, `there is no workspace "nobody" (404 not_found)`},
		{`workspace_id = ''`, "workspace_id: must be"},
		{`workspace_id = NULL`, "workspace_id: name the workspace"},
		{`broadcast = true`, "cannot go with broadcast"},
		{`id = 'it''s'`, "id: must be"},
		{`subject = repeat('é', 1000000)`, "subject: must be"},
		{`revision = 'r1'`, "revision: needs a subject"},
		{`occurred_at = 'infinity'`, "occurred_at: must be"},
		{`expires_at = '0044-03-15 BC'`, "expires_at: must be"},
		{`type = '` + typed + `', data = '{"\u0000''é\u001b": 1}'`, "(422 schema_violation)"},
	}
	seqs := make([]string, len(faults))
	for i, fault := range faults {
		seqs[i] = c.text(insertOne+` RETURNING seq`, c.ws.ID, `{}`)
		c.Exec(`UPDATE postrider_outbox SET `+fault[0]+` WHERE seq = $1`, seqs[i])
		c.Exec(insertMany, c.ws.ID, i+1, i+1)
	}
	c.Relay()
	c.AwaitRows(0, len(faults))
	c.checkEachOnceAndInOrder(len(faults))
	for i, fault := range faults {
		reason := c.text(`SELECT error FROM postrider_outbox WHERE seq = $1`, seqs[i])
		assert.Contains(t, reason, fault[1], fault[0])
		assert.Regexp(t, `^[ -~]+$`, reason)
	}

	c.Exec(`UPDATE postrider_outbox SET type = 'order.paid', error = NULL WHERE error LIKE 'type:%'`)
	c.AwaitRows(0, len(faults)-2)
	assert.Len(t, c.published(), len(faults)+2)
}

func TestBytesThatAreNotUTF8BlockNothing(t *testing.T) {
	t.Parallel()
	other := newCompany(t)
	name := other.text(`SELECT current_database()`)
	other.Exec(`CREATE DATABASE ` + name + `_ascii ENCODING 'SQL_ASCII' LOCALE 'C' TEMPLATE template0`)
	c := newCompanyOn(t, other.pr, strings.Replace(other.URL, name, name+"_ascii", 1))
	c.Exec(`INSERT INTO postrider_outbox (workspace_id, type, subject, data) VALUES
		($1, 'order.paid', NULL, '{"a":"' || chr(233) || '"}'), ($1, 'order.paid', chr(233), '{}'), ($1, 'order.paid', NULL, '{"a":"é"}')`, c.ws.ID)
	c.Relay()
	c.AwaitRows(0, 2)
	assert.Equal(t, []string{`{"a":"é"}`}, c.published())
	assert.Equal(t, "2", c.text(`SELECT count(*) FROM postrider_outbox WHERE error LIKE '%must be valid UTF-8%'`))
}

func TestAByteThatIsNoCharacterBlocksNothing(t *testing.T) {
	t.Parallel()
	other := newCompany(t)
	name := other.text(`SELECT current_database()`)
	other.Exec(`CREATE DATABASE ` + name + `_windows ENCODING 'WIN1252' LOCALE 'C' TEMPLATE template0`)
	c := newCompanyOn(t, other.pr, strings.Replace(other.URL, name, name+"_windows", 1))
	c.Exec(`INSERT INTO postrider_outbox (workspace_id, type, data) SELECT $1, 'order.paid', '{"a":"' || chr(code) || '"}' FROM unnest('{129,233}'::int[]) AS code`, c.ws.ID)
	relay := c.Relay()
	c.AwaitRows(0, 1)
	assert.Equal(t, []string{`{"a":"é"}`}, c.published())
	assert.Contains(t, c.text(`SELECT error FROM postrider_outbox`), "0x81")
	assert.Regexp(t, "a row is set aside.*0x81", relay.Output())
}

func TestRowsThatAreRefusedOneByOneLetOtherWorkspacesGoFirst(t *testing.T) {
	t.Parallel()
	c := newCompany(t)
	c.Exec(`INSERT INTO postrider_outbox (workspace_id, type, subject, data, id) SELECT $1, 'order.paid', 's', '{}', 'bad ' || generate_series(1, 250)`, c.ws.ID)
	c.Exec(`INSERT INTO postrider_outbox (workspace_id, type, subject, data) SELECT $1, 'order.paid', 's', json_build_object('n', generate_series(1, 1800))`, c.ws.ID)
	c.Exec(insertOne, c.pr.Workspace().ID, `{"calm":1}`)
	c.Relay()
	c.AwaitRows(0, 250)
	assert.Equal(t, `{"calm":1}`, c.published()[0])
	c.checkEachOnceAndInOrder(1800)
}

func TestThousandsOfInvalidRowsBlockNothing(t *testing.T) {
	t.Parallel()
	c := newCompany(t)
	c.Exec(insertMany, "nobody", 1, 4500)
	c.Exec(`INSERT INTO postrider_outbox (workspace_id, type, data, id) SELECT $1, 'order.paid', '{}', 'bad ' || generate_series(1, 100)`, c.ws.ID)
	c.Exec(insertMany, c.ws.ID, 1, 10)
	c.Relay()
	c.AwaitRows(0, 4600)
	c.checkEachOnceAndInOrder(10)
	_, _, requests := c.seen()
	assert.Less(t, requests, 200)
}

func TestBatchesShrinkToWhatAProxyTakes(t *testing.T) {
	t.Parallel()
	c := newCompany(t)
	c.interceptWith(func(w http.ResponseWriter, body []byte, pass func(http.ResponseWriter)) {
		assert.Less(t, len(body), 6<<20)
		if len(body) > 1<<20 {
			w.WriteHeader(http.StatusRequestEntityTooLarge)
		} else {
			pass(w)
		}
	})
	padded := func(size int) string { return `{"a":"` + strings.Repeat("x", size-len(`{"a":""}`)) + `"}` }
	for range 9 {
		c.Exec(insertOne, c.ws.ID, padded(1<<20))
	}
	for range 3 {
		c.Exec(insertOne, c.ws.ID, padded(400<<10))
	}
	c.Relay()
	c.AwaitRows(0, 9)
	assert.Equal(t, 3, len(c.published()))
	assert.Contains(t, c.text(`SELECT error FROM postrider_outbox LIMIT 1`), "413")
}
