-- +goose Up
CREATE TABLE event_types (
    name        text COLLATE "C" PRIMARY KEY,
    -- The feed positions of the creation, which orders lists, and of the latest change.
    ordinal     bigint NOT NULL UNIQUE,
    position    bigint NOT NULL UNIQUE,
    description text NOT NULL,
    -- JSON, kept as the operator wrote it. Each is empty if there is none.
    schema      bytea NOT NULL,
    example     bytea NOT NULL,
    updated_at  timestamptz NOT NULL
);
