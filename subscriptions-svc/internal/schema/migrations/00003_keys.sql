-- +goose Up
CREATE TABLE api_keys (
    id           text COLLATE "C" PRIMARY KEY,
    ordinal      bigint GENERATED ALWAYS AS IDENTITY UNIQUE,
    hash         bytea NOT NULL CONSTRAINT api_keys_hash_unique UNIQUE,
    -- NULL for a publisher key.
    workspace_id text COLLATE "C" CONSTRAINT api_keys_workspace_exists REFERENCES workspaces,
    test_mode    boolean NOT NULL,
    scopes       text[] NOT NULL,
    name         text,
    created_at   timestamptz NOT NULL,
    -- A revoked key keeps its row, so that it cannot be adopted again.
    revoked_at   timestamptz
);
CREATE INDEX api_keys_by_workspace ON api_keys (workspace_id, ordinal) WHERE revoked_at IS NULL;
