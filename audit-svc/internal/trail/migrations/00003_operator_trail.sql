-- +goose Up
-- The operator's trail is that of the empty workspace_id. About is the workspace that one of its entries concerns.
ALTER TABLE entries ADD via_name text, ADD about text COLLATE "C";
CREATE INDEX operator_entries_by_workspace ON entries (about, created_at, seq) WHERE about IS NOT NULL;
