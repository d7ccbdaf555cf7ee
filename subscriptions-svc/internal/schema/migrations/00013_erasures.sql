-- +goose Up
-- The latest erasure of each id. It stays for good, since it is how the feed's readers learn that the workspace is gone.
CREATE TABLE erasures (
    workspace_id text COLLATE "C" PRIMARY KEY,
    position     bigint NOT NULL UNIQUE,
    requested_at timestamptz NOT NULL,
    -- How many services have finished, and how many rows each has removed, in the order in which they erase.
    stage        integer NOT NULL DEFAULT 0,
    removed      bigint[] NOT NULL DEFAULT '{0,0,0,0}',
    finished_at  timestamptz
);
CREATE INDEX erasures_unfinished ON erasures (position) WHERE finished_at IS NULL;

-- A workspace's row goes at once, and its subscriptions in steps. Whatever creates one reads that row under the feed's lock.
ALTER TABLE subscriptions DROP CONSTRAINT subscriptions_workspace_id_fkey;
CREATE INDEX tombstones_by_workspace ON subscriptions (workspace_id, ordinal) WHERE removed_at IS NOT NULL;
CREATE INDEX api_keys_of_workspace ON api_keys (workspace_id);
CREATE INDEX sessions_by_workspace ON sessions (workspace_id);

-- A trigger, so that no release can give the id to a workspace that the job would then erase.
-- +goose StatementBegin
CREATE FUNCTION refuse_id_in_erasure() RETURNS trigger LANGUAGE plpgsql SET search_path FROM CURRENT AS $$
BEGIN
    IF EXISTS (SELECT FROM erasures WHERE workspace_id = NEW.id AND finished_at IS NULL) THEN
        RAISE check_violation USING MESSAGE = 'the workspace is being erased', CONSTRAINT = 'workspaces_not_in_erasure';
    END IF;
    RETURN NEW;
END
$$;
-- +goose StatementEnd
CREATE TRIGGER refuse_id_in_erasure BEFORE INSERT ON workspaces FOR EACH ROW EXECUTE FUNCTION refuse_id_in_erasure();
