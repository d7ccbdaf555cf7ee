-- +goose Up
CREATE TABLE incidents (
    id              text COLLATE "C" PRIMARY KEY,
    seq             bigint GENERATED ALWAYS AS IDENTITY UNIQUE,
    workspace_id    text COLLATE "C" NOT NULL,
    subscription_id text COLLATE "C" NOT NULL,
    cause           text NOT NULL DEFAULT '',
    error_code      text,
    http_status     integer,
    -- Null while only the resolution has arrived. Nobody sees the incident until then.
    opened_at       timestamptz,
    acknowledged_at timestamptz,
    resolved_at     timestamptz,
    -- When it was resolved, or its subscription was found to be removed.
    ended_at        timestamptz,
    -- The next daily look at an incident that has not ended.
    review_at       timestamptz
);
CREATE INDEX incidents_of_subscription ON incidents (subscription_id, opened_at, seq);
CREATE INDEX incidents_to_review ON incidents (review_at) WHERE ended_at IS NULL;
CREATE INDEX incidents_ended ON incidents (ended_at) WHERE ended_at IS NOT NULL;

-- What is still to be told. Each channel has rows of its own, so neither waits for the other.
CREATE TABLE notices (
    seq         bigint GENERATED ALWAYS AS IDENTITY,
    channel     text NOT NULL CHECK (channel IN ('event', 'mail')),
    incident_id text COLLATE "C" NOT NULL REFERENCES incidents,
    kind        text NOT NULL CHECK (kind IN ('opened', 'reminder', 'resolved')),
    at          timestamptz NOT NULL,
    PRIMARY KEY (channel, seq)
);
CREATE INDEX notices_of_incident ON notices (incident_id);
