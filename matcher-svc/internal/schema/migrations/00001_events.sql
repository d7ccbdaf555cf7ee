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
    -- Where the matcher stood in the change feed when it matched the event.
    feed_position bigint NOT NULL,
    -- The revision as sent, and the source and number that the dispatcher knows it by.
    revision        text COLLATE "C",
    source          text COLLATE "C",
    revision_number bigint,
    -- In Unix microseconds.
    expires_at  bigint,
    -- A hash of the fields as sent, which tells a duplicate from a conflict.
    fingerprint bytea NOT NULL,
    data        bytea NOT NULL,
    CONSTRAINT events_id UNIQUE (audience, id)
) WITH (toast_tuple_target = 4000);
-- Not every Postgres has lz4, and the built-in compression costs more than the rest of the insert.
ALTER TABLE events ALTER data SET STORAGE EXTERNAL;
CREATE INDEX events_by_audience ON events (audience, key);

-- The current revision of each source.
CREATE TABLE sources (
    source   text COLLATE "C" PRIMARY KEY,
    revision text COLLATE "C" NOT NULL DEFAULT '',
    number   bigint NOT NULL DEFAULT 0,
    seen_at  timestamptz NOT NULL
);
CREATE INDEX sources_by_age ON sources (seen_at);
