-- The table that `postrider relay` publishes from. It needs Postgres 13 or later, and may be applied again.
-- An event's fields have no constraints, so that a bad event is set aside and does not fail your transaction.
CREATE TABLE IF NOT EXISTS postrider_outbox (
    workspace_id text,
    type         text,
    data         text, -- a JSON object; jsonb would change its bytes, and json would refuse a text parameter
    broadcast    boolean,
    id           text,
    subject      text,
    revision     text,
    occurred_at  timestamptz,
    expires_at   timestamptz,

    -- Why the row was set aside. Set it to NULL to have the row tried again.
    error        text,

    seq          bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    inserted_at  timestamptz NOT NULL DEFAULT clock_timestamp(),
    -- The event's id if id is NULL. It is fixed here, so that a row that is published twice makes one event.
    generated_id text NOT NULL
        DEFAULT 'evt_' || to_hex(date_part('epoch', now())::bigint) || replace(gen_random_uuid()::text, '-', '')
) WITH (
    -- Every row is soon dead. Shrinking the file would lock out your inserts.
    autovacuum_vacuum_scale_factor = 0, autovacuum_vacuum_threshold = 5000, vacuum_truncate = false
);

CREATE INDEX IF NOT EXISTS postrider_outbox_waiting ON postrider_outbox (seq) WHERE error IS NULL;
CREATE INDEX IF NOT EXISTS postrider_outbox_set_aside ON postrider_outbox (seq) WHERE error IS NOT NULL;
