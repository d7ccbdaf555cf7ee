-- +goose Up
-- How far the change feed has been searched for back-fills.
CREATE TABLE backfill_feed (
    only_row boolean PRIMARY KEY DEFAULT true CHECK (only_row),
    position bigint NOT NULL
);
INSERT INTO backfill_feed (position) VALUES (0);

-- The latest back-fill of each saved search. It stays when finished, because
-- every later change of the subscription brings the same request again.
CREATE TABLE backfills (
    subscription_id text COLLATE "C" PRIMARY KEY,
    -- The position in the feed of the change that asked.
    position        bigint NOT NULL,
    -- The scan goes on below this event key.
    before_key      bigint NOT NULL,
    -- The keys of the matching events so far, newest first.
    found           bigint[] NOT NULL DEFAULT '{}',
    -- The job with the lowest turn goes next. It is null once the job is finished.
    turn            bigint DEFAULT 0,
    -- The job's workspace, for as long as the job waits for a pause or a lapse to end.
    parked_in       text COLLATE "C"
);
CREATE INDEX backfills_by_turn ON backfills (turn) WHERE turn IS NOT NULL AND parked_in IS NULL;
CREATE INDEX backfills_parked ON backfills (parked_in) WHERE parked_in IS NOT NULL;
CREATE SEQUENCE backfill_turns;
