-- Every statement that changes deliveries also brings the queue into line and
-- gives audit-svc one row of signed counts. Triggers do both, once per statement,
-- so that no operation can forget either.

-- +goose Up
CREATE TYPE delivery_count AS (
    workspace_id    text,
    test_mode       boolean,
    subscription_id text,
    hour            integer,
    status          text,
    error_code      text,
    latency_ms      integer,
    delta           bigint
);

CREATE FUNCTION hour_of(at timestamptz) RETURNS integer LANGUAGE sql STABLE
RETURN floor(date_part('epoch', at) / 3600)::integer;

-- A function keeps its plans, and one made while the queue was empty would go on
-- scanning it after it has grown; hence the settings.
-- +goose StatementBegin
CREATE FUNCTION keep_books() RETURNS trigger LANGUAGE plpgsql
SET enable_seqscan = off SET enable_hashjoin = off SET enable_mergejoin = off SET enable_material = off AS $$
DECLARE
    counts delivery_count[] := '{}';
BEGIN
    IF TG_OP <> 'INSERT' THEN
        DELETE FROM queue WHERE ctid = ANY (ARRAY(
            SELECT (SELECT q.ctid FROM queue q WHERE q.workspace_id = b.workspace_id AND q.key = b.key)
            FROM before b WHERE b.status = 'pending'));
        counts := ARRAY(
            SELECT (workspace_id, test_mode, subscription_id, hour_of(created_at), status, error_code, latency_ms, -count(*))::delivery_count
            FROM before GROUP BY workspace_id, test_mode, subscription_id, hour_of(created_at), status, error_code, latency_ms);
    END IF;
    IF TG_OP <> 'DELETE' THEN
        INSERT INTO queue (key, event_key, generation, due_at, weight, workspace_id, subscription_id)
        SELECT key, event_key, generation, due_at, weight, workspace_id, subscription_id FROM after WHERE status = 'pending';
        counts := counts || ARRAY(
            SELECT (workspace_id, test_mode, subscription_id, hour_of(created_at), status, error_code, latency_ms, count(*))::delivery_count
            FROM after GROUP BY workspace_id, test_mode, subscription_id, hour_of(created_at), status, error_code, latency_ms);
    END IF;
    IF cardinality(counts) > 0 THEN
        INSERT INTO outbox (topic, payload) VALUES ('counts', convert_to('{"counts":' || array_to_json(counts) || '}', 'UTF8'));
    END IF;
    RETURN NULL;
END $$;
-- +goose StatementEnd

CREATE TRIGGER books_on_insert AFTER INSERT ON deliveries
REFERENCING NEW TABLE AS after FOR EACH STATEMENT EXECUTE FUNCTION keep_books();
CREATE TRIGGER books_on_update AFTER UPDATE ON deliveries
REFERENCING OLD TABLE AS before NEW TABLE AS after FOR EACH STATEMENT EXECUTE FUNCTION keep_books();
CREATE TRIGGER books_on_delete AFTER DELETE ON deliveries
REFERENCING OLD TABLE AS before FOR EACH STATEMENT EXECUTE FUNCTION keep_books();
