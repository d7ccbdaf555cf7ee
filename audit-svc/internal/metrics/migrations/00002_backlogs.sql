-- +goose Up
CREATE INDEX counts_waiting ON counts (workspace_id) WHERE subscription_id = '' AND status IN ('pending', 'held');
