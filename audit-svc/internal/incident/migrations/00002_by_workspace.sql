-- +goose Up
CREATE INDEX incidents_of_workspace ON incidents (workspace_id, opened_at, seq);
