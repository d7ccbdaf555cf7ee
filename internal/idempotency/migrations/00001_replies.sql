-- +goose Up
CREATE TABLE idempotent_replies (
    -- A hash of the workspace, the mode, the method and the Idempotency-Key.
    scope      bytea PRIMARY KEY,
    created_at timestamptz NOT NULL,
    -- The request's hash and then the reply, sealed where either may hold a secret.
    -- It is NULL only inside the transaction of the first request.
    stored     bytea
);
CREATE INDEX idempotent_replies_by_age ON idempotent_replies (created_at);
