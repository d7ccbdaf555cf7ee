-- +goose Up
-- Mail that the server has not taken yet.
CREATE TABLE messages (
    seq        bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    id         text COLLATE "C" NOT NULL UNIQUE,
    thread     text COLLATE "C" NOT NULL,
    recipient  text NOT NULL,
    subject    text NOT NULL,
    body       text NOT NULL,
    created_at timestamptz NOT NULL,
    -- Null for never.
    expires_at timestamptz,
    tries      integer NOT NULL DEFAULT 0,
    -- The next try, or during a try the end of its lease.
    due_at     timestamptz NOT NULL
);
CREATE INDEX messages_due ON messages (due_at, seq);
CREATE INDEX messages_in_thread ON messages (thread, seq);
