-- +goose Up
-- A keyed row names stored data by key, and is expanded when it is read. Servers of the first
-- release cannot expand one, so its leased_until stays at infinity, and its lease is in keyed_lease.
ALTER TABLE outbox
    ADD first_key     bigint,
    ADD expanded_size integer,
    ADD keyed_lease   timestamptz;
