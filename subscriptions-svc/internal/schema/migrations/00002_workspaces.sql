-- +goose Up
CREATE TABLE workspaces (
    id                 text COLLATE "C" PRIMARY KEY,
    -- The feed positions of the creation, which orders lists, and of the latest change.
    ordinal            bigint NOT NULL UNIQUE,
    position           bigint NOT NULL UNIQUE,
    name               text NOT NULL,
    profile            text NOT NULL,
    plan               text NOT NULL,
    -- NULL leaves the limit to the plan.
    max_endpoints      bigint CHECK (max_endpoints >= 0),
    max_events_per_day bigint CHECK (max_events_per_day >= 0),
    contact_email      text,
    lapsed             boolean NOT NULL DEFAULT false,
    -- When recent lapses began and ended, by turns, in Unix microseconds.
    lapses             bigint[] NOT NULL DEFAULT '{}',
    created_at         timestamptz NOT NULL
);
