-- +goose Up
CREATE TABLE events (
    key         bigint PRIMARY KEY,
    -- A workspace id, or '' for a broadcast.
    audience    text COLLATE "C" NOT NULL,
    id          text COLLATE "C" NOT NULL,
    type        text COLLATE "C" NOT NULL,
    subject     text COLLATE "C",
    occurred_at timestamptz NOT NULL,
    accepted_at timestamptz NOT NULL,
    -- A hash of the fields as sent, which tells a duplicate from a conflict.
    fingerprint bytea NOT NULL,
    data        bytea NOT NULL,
    CONSTRAINT events_id UNIQUE (audience, id)
) WITH (toast_tuple_target = 4000);
-- Not every Postgres has lz4, and the built-in compression costs more than the rest of the insert.
ALTER TABLE events ALTER data SET STORAGE EXTERNAL;
CREATE INDEX events_by_audience ON events (audience, key);
