-- +goose Up

-- Arrays of times arrive as integers, which are cheaper to write and to parse. Zero is NULL.
CREATE FUNCTION from_micros(micros bigint) RETURNS timestamptz LANGUAGE sql STABLE
RETURN timestamptz 'epoch' + nullif(micros, 0) * interval '1 microsecond';

-- Reads NULL as Go's zero time.
CREATE FUNCTION or_zero(at timestamptz) RETURNS timestamptz LANGUAGE sql IMMUTABLE
RETURN coalesce(at, timestamptz '0001-01-01 00:00:00+00');

-- Each matched event, once, however many deliveries carry it.
CREATE TABLE events (
    key         bigint PRIMARY KEY,
    occurred_at timestamptz NOT NULL,
    expires_at  timestamptz,
    -- Zero, with an empty source, unless a later revision can supersede it.
    revision    bigint NOT NULL,
    source      text COLLATE "C" NOT NULL,
    id          text COLLATE "C" NOT NULL,
    type        text COLLATE "C" NOT NULL,
    audience    text COLLATE "C" NOT NULL,
    subject     text COLLATE "C" NOT NULL,
    trace_parent text COLLATE "C" NOT NULL DEFAULT '',
    data        bytea NOT NULL
);
CREATE INDEX events_by_id ON events (id);
CREATE INDEX events_by_subject ON events (subject, key) WHERE subject <> '';

CREATE TYPE attempt AS (
    started_at      timestamptz,
    finished_at     timestamptz,
    next_attempt_at timestamptz,
    attempt         integer,
    http_status     integer,
    error_code      text
);

-- No index covers a column that a successful delivery changes, and half of each
-- page is left free, so its two updates touch no index.
CREATE TABLE deliveries (
    key             bigint NOT NULL,
    event_key       bigint NOT NULL,
    generation      bigint NOT NULL,
    created_at      timestamptz NOT NULL,
    due_at          timestamptz,
    -- The claim under which it is being sent, or was when its lease ran out.
    claim           bigint,
    started_at      timestamptz,
    finished_at     timestamptz,
    attempts        integer NOT NULL DEFAULT 0,
    -- The attempts made before the latest replay.
    earlier_attempts integer NOT NULL DEFAULT 0,
    replays         integer NOT NULL DEFAULT 0,
    http_status     integer NOT NULL DEFAULT 0,
    latency_ms      integer NOT NULL DEFAULT 0,
    weight          smallint NOT NULL,
    test_mode       boolean NOT NULL DEFAULT false,
    -- The daily quota refused it, and it has not been retried since.
    over_quota      boolean NOT NULL DEFAULT false,
    -- The daily quota let it through. One that was cancelled before it began is neither.
    admitted        boolean NOT NULL DEFAULT false,
    troubled        boolean GENERATED ALWAYS AS (status IN ('held', 'failed', 'cancelled')) STORED,
    workspace_id    text COLLATE "C" NOT NULL,
    subscription_id text COLLATE "C" NOT NULL,
    status          text COLLATE "C" NOT NULL,
    error_code      text COLLATE "C" NOT NULL DEFAULT '',
    history         attempt[] NOT NULL DEFAULT '{}',

    PRIMARY KEY (workspace_id, key),
    CONSTRAINT one_delivery_per_match UNIQUE (event_key, workspace_id, subscription_id),
    CONSTRAINT status_has_its_fields CHECK (CASE status
        WHEN 'pending' THEN due_at IS NOT NULL
        WHEN 'sending' THEN claim IS NOT NULL
        WHEN 'held' THEN true
        ELSE status IN ('delivered', 'failed', 'cancelled') AND finished_at IS NOT NULL END)
) WITH (fillfactor = 45);
CREATE INDEX deliveries_by_subscription ON deliveries (subscription_id, key);
CREATE INDEX deliveries_troubled ON deliveries (workspace_id, key) WHERE troubled;

-- Exactly the pending deliveries, so that history never slows the schedule.
CREATE TABLE queue (
    key             bigint NOT NULL,
    event_key       bigint NOT NULL,
    generation      bigint NOT NULL,
    due_at          timestamptz NOT NULL,
    weight          smallint NOT NULL,
    workspace_id    text COLLATE "C" NOT NULL,
    subscription_id text COLLATE "C" NOT NULL,
    PRIMARY KEY (workspace_id, key)
) WITH (autovacuum_vacuum_scale_factor = 0.01, autovacuum_vacuum_threshold = 5000, vacuum_truncate = false);
CREATE INDEX queue_by_due_time ON queue (subscription_id, due_at, key);

-- The deliveries that were claimed together, until all their results are recorded.
CREATE TABLE claims (
    id            bigint NOT NULL,
    expires_at    timestamptz NOT NULL,
    workspace_ids text[] COLLATE "C" NOT NULL,
    keys          bigint[] NOT NULL,
    PRIMARY KEY (id, expires_at)
) WITH (autovacuum_vacuum_scale_factor = 0, autovacuum_vacuum_threshold = 2000, vacuum_truncate = false);
ALTER TABLE claims ALTER workspace_ids SET STORAGE EXTERNAL, ALTER keys SET STORAGE EXTERNAL;

CREATE TABLE health (
    subscription_id      text COLLATE "C" PRIMARY KEY,
    epoch                bigint NOT NULL DEFAULT 0,
    consecutive_failures integer NOT NULL DEFAULT 0,
    failing_since        timestamptz,
    cooldown_until       timestamptz,
    probe_until          timestamptz,
    last_attempt_at      timestamptz,
    last_success_at      timestamptz,
    attempts             bigint NOT NULL DEFAULT 0,
    successes            bigint NOT NULL DEFAULT 0,
    incident_id          text NOT NULL DEFAULT '',
    last_test_at         timestamptz
) WITH (fillfactor = 50);

-- How far the change feed has been applied to queued deliveries.
CREATE TABLE feed_position (
    only_row boolean PRIMARY KEY DEFAULT true CHECK (only_row),
    position bigint NOT NULL
);
INSERT INTO feed_position (position) VALUES (0);
