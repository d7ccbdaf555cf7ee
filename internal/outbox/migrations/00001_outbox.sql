-- +goose Up
CREATE TABLE outbox (
    id           bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    topic        text COLLATE "C" NOT NULL,
    -- Empty but for bulk rows, whose lanes take turns.
    lane         text COLLATE "C" NOT NULL DEFAULT '',
    payload      bytea NOT NULL,
    -- The database's clock, since only its age is read, to measure lag.
    written_at   timestamptz NOT NULL DEFAULT clock_timestamp(),
    leased_until timestamptz NOT NULL DEFAULT '-infinity'
) WITH (
    fillfactor = 70,
    autovacuum_vacuum_scale_factor = 0, autovacuum_vacuum_threshold = 2000, vacuum_truncate = false,
    toast.autovacuum_vacuum_scale_factor = 0, toast.autovacuum_vacuum_threshold = 10000, toast.vacuum_truncate = false
);
-- A row lives for milliseconds, so compressing it is wasted work.
ALTER TABLE outbox ALTER payload SET STORAGE EXTERNAL;
CREATE INDEX outbox_next ON outbox (topic, lane, id);
