-- +goose Up
-- The highest revision heard of each source.
CREATE TABLE sources (
    source     text COLLATE "C" PRIMARY KEY,
    revision   bigint NOT NULL,
    revised_at timestamptz NOT NULL
);
CREATE INDEX sources_by_age ON sources (revised_at);

-- Events that can cease to be current, until they have and their pending deliveries are cancelled.
CREATE TABLE perishables (
    event_key   bigint PRIMARY KEY REFERENCES events ON DELETE CASCADE,
    revision    bigint NOT NULL,
    perishes_at timestamptz,
    source      text COLLATE "C" NOT NULL
);
CREATE INDEX perishables_by_source ON perishables (source, revision) WHERE revision <> 0;
CREATE INDEX perishables_by_time ON perishables (perishes_at) WHERE perishes_at IS NOT NULL;
