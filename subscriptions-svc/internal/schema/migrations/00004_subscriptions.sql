-- +goose Up
-- A generated column needs an immutable function, which array_to_string is only for text.
CREATE FUNCTION total_bytes(items text[]) RETURNS integer LANGUAGE sql IMMUTABLE
    AS $$ SELECT octet_length(array_to_string(items, ',')) $$;

CREATE TABLE subscriptions (
    id                 text COLLATE "C" PRIMARY KEY,
    workspace_id       text COLLATE "C" NOT NULL REFERENCES workspaces,
    test_mode          boolean NOT NULL,
    -- Feed positions: of the creation, which orders lists; of the latest change;
    -- of the latest that cancelled what was queued; and of the latest that ended a cooldown.
    ordinal            bigint NOT NULL,
    position           bigint NOT NULL UNIQUE,
    generation         bigint NOT NULL,
    epoch              bigint NOT NULL,
    url                text NOT NULL,
    events             text[] NOT NULL,
    -- JSON, as the customer wrote it, or compiled from the next two.
    filter             bytea,
    filter_kind        text CHECK (filter_kind IN ('parcel_ids', 'state_fips', 'county_fips')),
    filter_value       text CHECK ((filter_value IS NULL) = (filter_kind IS NULL)),
    -- Only a saved search has these two.
    name               text,
    slug               text COLLATE "C" CHECK ((slug IS NULL) = (name IS NULL)),
    -- The position and time of the change that asked for a back-fill with the present events and filter.
    backfill_position  bigint,
    backfill_at        timestamptz CHECK ((backfill_at IS NULL) = (backfill_position IS NULL)),
    description        text,
    rate_limit         integer CHECK (rate_limit > 0),
    max_concurrency    integer NOT NULL CHECK (max_concurrency > 0),
    signature          text NOT NULL CHECK (signature IN ('hmac', 'ed25519', 'none')),
    -- The signing key and the headers' values, sealed under the id.
    sealed_credentials bytea NOT NULL,
    -- The parts of the credentials that may be shown.
    header_names       text[] NOT NULL,
    public_key         text CHECK ((public_key IS NOT NULL) = (signature = 'ed25519')),
    enabled            boolean NOT NULL DEFAULT true,
    disabled_reason    text CHECK (disabled_reason IS NULL OR NOT enabled),
    disabled_at        timestamptz CHECK (disabled_at IS NULL OR NOT enabled),
    -- Disabled for good, by the soft delete.
    retired            boolean NOT NULL DEFAULT false CHECK (NOT (retired AND enabled)),
    -- When recent pauses began and ended, by turns, in Unix microseconds.
    pauses             bigint[] NOT NULL DEFAULT '{}',
    created_at         timestamptz NOT NULL,
    -- A removed subscription stays as a tombstone, which tells the feed's readers.
    removed_at         timestamptz,
    -- The size of what the feed carries without a small bound, so that a page is cut without reading it.
    feed_bytes         integer NOT NULL GENERATED ALWAYS AS (
        total_bytes(events) + coalesce(octet_length(filter), 0) + 12 * cardinality(pauses)) STORED
);
CREATE INDEX subscriptions_by_workspace ON subscriptions (workspace_id, test_mode, ordinal) WHERE removed_at IS NULL;
CREATE INDEX tombstones_by_age ON subscriptions (removed_at) WHERE removed_at IS NOT NULL;
CREATE UNIQUE INDEX searches_by_slug ON subscriptions (workspace_id, test_mode, slug) WHERE removed_at IS NULL AND slug IS NOT NULL;

-- A prepared key is kept apart from the credentials, so that the dispatcher never sees it.
CREATE TABLE prepared_rotations (
    subscription_id text COLLATE "C" PRIMARY KEY REFERENCES subscriptions,
    id              text COLLATE "C" NOT NULL,
    -- Sealed under the rotation's id.
    sealed_key      bytea NOT NULL,
    public_key      text,
    expires_at      timestamptz NOT NULL
);
