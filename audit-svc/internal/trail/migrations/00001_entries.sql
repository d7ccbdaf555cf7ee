-- +goose Up
CREATE TABLE entries (
    -- Orders entries of the same instant, and is the cursor.
    seq          bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    id           text COLLATE "C" NOT NULL,
    workspace_id text COLLATE "C" NOT NULL,
    test_mode    boolean NOT NULL,
    action       text NOT NULL,
    actor        text NOT NULL,
    target       text COLLATE "C" NOT NULL,
    created_at   timestamptz NOT NULL
);
CREATE INDEX entries_by_workspace ON entries (workspace_id, test_mode, created_at, seq);
CREATE INDEX entries_by_age ON entries (created_at);
