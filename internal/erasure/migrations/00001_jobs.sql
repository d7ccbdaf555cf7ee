-- +goose Up
-- How far this service has come with each erasure. A finished row stays, so that a replica
-- which wakes late cannot go on with it after the workspace's id has been used again.
CREATE TABLE erasure_jobs (
    -- The erasure's position in the change feed.
    position bigint PRIMARY KEY,
    -- The name of the step in hand, and its place.
    step     text NOT NULL DEFAULT '',
    cursor   bigint NOT NULL DEFAULT 0,
    removed  bigint NOT NULL DEFAULT 0,
    finished boolean NOT NULL DEFAULT false
);
