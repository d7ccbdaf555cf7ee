-- +goose Up
-- Every row meets the constraints, so NOT VALID only spares a scan under the table's lock.
ALTER TABLE api_keys
    -- NULL for a workspace's key, and for a publisher key.
    ADD COLUMN role         text,
    ADD COLUMN expires_at   timestamptz,
    ADD COLUMN last_used_at timestamptz,
    ADD CONSTRAINT api_keys_role_check
        CHECK (role IS NULL OR role IN ('viewer', 'support', 'admin') AND workspace_id IS NULL) NOT VALID;

ALTER TABLE sessions
    -- The named key that made a portal link. NULL if the operator key did.
    ADD COLUMN made_by text COLLATE "C" REFERENCES api_keys,
    DROP CONSTRAINT for_a_workspace_or_the_operator,
    ADD CONSTRAINT for_a_workspace_or_an_operator
        CHECK ((operator_seal IS NULL) = (workspace_id IS NOT NULL OR key_id IS NOT NULL)) NOT VALID;
CREATE INDEX sessions_by_maker ON sessions (made_by) WHERE made_by IS NOT NULL;
