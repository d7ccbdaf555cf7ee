-- +goose Up
-- No plan depends on these columns, and they are most of what analysing the table costs.
ALTER TABLE events
    ALTER occurred_at SET STATISTICS 0, ALTER feed_position SET STATISTICS 0, ALTER fingerprint SET STATISTICS 0, ALTER data SET STATISTICS 0;
