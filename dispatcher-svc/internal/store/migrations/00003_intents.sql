-- Work that was promised, and must outlive a crash.

-- +goose Up
-- Subscriptions that subscriptions-svc is yet to pause.
CREATE TABLE pause_intents (
    subscription_id text COLLATE "C" NOT NULL,
    epoch           bigint NOT NULL,
    reason          text NOT NULL,
    PRIMARY KEY (subscription_id, epoch)
);

-- What is left of recoveries that were too large to finish in their request.
CREATE TABLE recoveries (
    id       bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    progress jsonb NOT NULL
);
