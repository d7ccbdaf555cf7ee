-- +goose Up
-- Receivers see keys as JSON numbers, which are exact only under 2^53.
CREATE SEQUENCE keys MAXVALUE 9007199254740991;

-- +goose StatementBegin
CREATE FUNCTION reserve_keys(amount bigint, lowest bigint) RETURNS bigint LANGUAGE plpgsql AS $$
DECLARE
    first_key bigint;
BEGIN
    PERFORM pg_advisory_xact_lock(hashtext('matcher'), hashtext('keys'));
    first_key := greatest(nextval('keys'), lowest);
    PERFORM setval('keys', first_key + amount - 1);
    -- Rolling this block back frees the lock long before the caller commits, and a sequence
    -- never rolls back. A session lock would do too, but a cancelled statement would leak it.
    RAISE SQLSTATE 'PR000';
EXCEPTION WHEN SQLSTATE 'PR000' THEN
    RETURN first_key;
END
$$;
-- +goose StatementEnd
