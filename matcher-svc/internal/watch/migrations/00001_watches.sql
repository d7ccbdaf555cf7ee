-- +goose Up
-- Each product's current snapshot. Whoever applies a snapshot, or changes a watch, locks this row first.
CREATE TABLE products (
    id              text COLLATE "C" PRIMARY KEY,
    price           numeric NOT NULL CHECK (price >= 0),
    currency        text,
    revision        text NOT NULL,
    revision_number bigint NOT NULL CHECK (revision_number > 0),
    observed_at     timestamptz NOT NULL,
    expires_at      timestamptz,
    data            bytea NOT NULL
);

CREATE TABLE watches (
    seq               bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    id                text COLLATE "C" NOT NULL UNIQUE,
    workspace_id      text COLLATE "C" NOT NULL,
    test_mode         boolean NOT NULL,
    product_id        text COLLATE "C" NOT NULL REFERENCES products,
    target_price      numeric NOT NULL CHECK (target_price >= 0),
    -- Null on the webhook channel.
    email             text,
    every_revision    boolean NOT NULL,
    active            boolean NOT NULL DEFAULT true,
    -- The revision number at which it last fired, or zero while it is armed.
    fired_revision    bigint NOT NULL DEFAULT 0,
    last_triggered_at timestamptz,
    created_at        timestamptz NOT NULL
);
CREATE INDEX watches_of_workspace ON watches (workspace_id, test_mode, seq);
-- With these two, a snapshot reads only the watches that it changes.
CREATE INDEX watches_to_fire ON watches (product_id, target_price, seq)
    WHERE active AND NOT test_mode AND (fired_revision = 0 OR every_revision);
CREATE INDEX watches_to_arm ON watches (product_id, target_price) WHERE fired_revision <> 0 AND NOT every_revision;
