-- +goose Up
-- How many events each workspace has been counted for, on the latest UTC day that it had any.
CREATE TABLE usage (
    workspace_id text COLLATE "C" PRIMARY KEY,
    day          date NOT NULL,
    events       bigint NOT NULL
) WITH (fillfactor = 50);
