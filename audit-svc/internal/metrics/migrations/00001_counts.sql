-- +goose Up
CREATE TABLE counts (
    workspace_id    text COLLATE "C" NOT NULL,
    test_mode       boolean NOT NULL,
    -- Empty in the rows that sum up the whole workspace.
    subscription_id text COLLATE "C" NOT NULL,
    -- Hours since the Unix epoch.
    hour            integer NOT NULL,
    status          text COLLATE "C" NOT NULL,
    error_code      text COLLATE "C" NOT NULL,
    latency_ms      integer NOT NULL,
    -- Negative while a decrease has overtaken its increase. A row at zero is deleted.
    deliveries      bigint NOT NULL,
    PRIMARY KEY (workspace_id, test_mode, subscription_id, hour, status, error_code, latency_ms)
) WITH (fillfactor = 80);
