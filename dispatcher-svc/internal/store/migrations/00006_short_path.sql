-- +goose Up
-- NULL while the matcher's copy is enough: every delivery of the event has succeeded, or is on its first attempt.
ALTER TABLE events ALTER data DROP NOT NULL;

-- Statements now keep the queue and the counts themselves. The triggers remain for replicas of the
-- first release during an upgrade, and for changes made by hand: those sessions lack the setting.
CREATE OR REPLACE TRIGGER books_on_insert AFTER INSERT ON deliveries
REFERENCING NEW TABLE AS after FOR EACH STATEMENT
WHEN (current_setting('postrider.own_bookkeeping', true) IS DISTINCT FROM 'on') EXECUTE FUNCTION keep_books();
CREATE OR REPLACE TRIGGER books_on_update AFTER UPDATE ON deliveries
REFERENCING OLD TABLE AS before NEW TABLE AS after FOR EACH STATEMENT
WHEN (current_setting('postrider.own_bookkeeping', true) IS DISTINCT FROM 'on') EXECUTE FUNCTION keep_books();
CREATE OR REPLACE TRIGGER books_on_delete AFTER DELETE ON deliveries
REFERENCING OLD TABLE AS before FOR EACH STATEMENT
WHEN (current_setting('postrider.own_bookkeeping', true) IS DISTINCT FROM 'on') EXECUTE FUNCTION keep_books();

-- No plan depends on these columns, and they are most of what analysing the tables costs.
ALTER TABLE deliveries
    ALTER generation SET STATISTICS 0, ALTER due_at SET STATISTICS 0, ALTER claim SET STATISTICS 0,
    ALTER started_at SET STATISTICS 0, ALTER finished_at SET STATISTICS 0, ALTER attempts SET STATISTICS 0,
    ALTER earlier_attempts SET STATISTICS 0, ALTER replays SET STATISTICS 0, ALTER http_status SET STATISTICS 0,
    ALTER latency_ms SET STATISTICS 0, ALTER weight SET STATISTICS 0, ALTER error_code SET STATISTICS 0, ALTER history SET STATISTICS 0;
ALTER TABLE events ALTER occurred_at SET STATISTICS 0, ALTER trace_parent SET STATISTICS 0, ALTER data SET STATISTICS 0;
