-- +goose Up
-- The outbox rows that have been applied.
CREATE TABLE receipts (
    -- A service and a topic, such as dispatcher/counts.
    source     text COLLATE "C" NOT NULL,
    row_id     bigint NOT NULL,
    applied_at timestamptz NOT NULL,
    PRIMARY KEY (source, row_id)
);
CREATE INDEX receipts_by_age ON receipts (source, applied_at);
