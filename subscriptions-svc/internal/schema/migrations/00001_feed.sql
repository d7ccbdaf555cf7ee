-- +goose Up
-- The newest position in the change feed. Writers hold this row until they commit.
CREATE TABLE feed_head (
    only_row boolean PRIMARY KEY DEFAULT true CHECK (only_row),
    position bigint NOT NULL
);
INSERT INTO feed_head (position) VALUES (0);
