-- +goose Up
-- A portal link becomes a session when it is used: its row takes a new token.
CREATE TABLE sessions (
    hash          bytea PRIMARY KEY,
    is_link       boolean NOT NULL,
    expires_at    timestamptz NOT NULL,
    actor         text NOT NULL,
    workspace_id  text COLLATE "C" REFERENCES workspaces,
    test_mode     boolean NOT NULL DEFAULT false,
    scopes        text[] NOT NULL DEFAULT '{}',
    -- The key that opened it, if a workspace's key did.
    key_id        text COLLATE "C" REFERENCES api_keys,
    -- Ties an operator's session to the operator key of the time.
    operator_seal bytea,
    CONSTRAINT for_a_workspace_or_the_operator CHECK ((workspace_id IS NULL) <> (operator_seal IS NULL))
);
CREATE INDEX sessions_by_expiry ON sessions (expires_at);
