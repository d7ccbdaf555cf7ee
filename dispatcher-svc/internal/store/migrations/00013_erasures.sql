-- +goose Up
-- The latest erasure of each workspace, which keeps out the matches and revisions from before it, however late they come.
CREATE TABLE erased_workspaces (
    workspace_id text COLLATE "C" PRIMARY KEY,
    position     bigint NOT NULL,
    erased_at    timestamptz NOT NULL
);

-- Empty in the rows of earlier releases.
ALTER TABLE addresses ADD workspace_id text COLLATE "C" NOT NULL DEFAULT '';
CREATE INDEX addresses_by_workspace ON addresses (workspace_id, id);

-- Requests to erase an event or a subject. A finished one stays for a day, so that a repeat need not search again.
CREATE TABLE event_erasures (
    id          bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    audience    text COLLATE "C" NOT NULL,
    -- A hash of the id or the subject.
    digest      bytea NOT NULL,
    -- Events from this key up came after the request.
    before_key  bigint NOT NULL,
    -- What is left to do. It holds the subject, and is NULL once the job has finished.
    progress    jsonb,
    erased      bigint NOT NULL DEFAULT 0,
    cancelled   bigint NOT NULL DEFAULT 0,
    -- The next step, or during a step the end of its lease. For a finished job, about when it finished.
    due_at      timestamptz NOT NULL
);
CREATE INDEX event_erasures_by_target ON event_erasures (audience, digest);
CREATE INDEX event_erasures_due ON event_erasures (due_at) WHERE progress IS NOT NULL;

-- An erased event has a row in events, with empty data, which no copy replaces. This
-- table lists them, so that a claim can check without reading that large one.
CREATE TABLE erased_events (
    key        bigint PRIMARY KEY,
    erasure_id bigint NOT NULL,
    erased_at  timestamptz NOT NULL,
    audience   text COLLATE "C" NOT NULL
);
CREATE INDEX erased_events_by_erasure ON erased_events (erasure_id, key);
CREATE INDEX erased_events_by_audience ON erased_events (audience, key);
