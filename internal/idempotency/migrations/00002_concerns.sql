-- +goose Up
-- The workspaces and events that a reply concerns, so that it can be erased with them. NULL from an earlier release.
ALTER TABLE idempotent_replies ADD concerns text[] COLLATE "C";
CREATE INDEX idempotent_replies_by_concern ON idempotent_replies USING gin (concerns);
CREATE INDEX idempotent_replies_unattributed ON idempotent_replies (scope) WHERE concerns IS NULL AND stored IS NOT NULL;
