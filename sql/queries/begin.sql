-- The advisory locks rely on each statement seeing what was committed before it.
BEGIN ISOLATION LEVEL READ COMMITTED;
-- A process that freezes in a transaction must not hold its locks indefinitely.
SET LOCAL idle_in_transaction_session_timeout = '20s';
-- The caller has its own timeout; the server's defaults would end a long command.
SET LOCAL statement_timeout = 0;
SET LOCAL lock_timeout = 0;
SELECT set_config('transaction_timeout', '0', true)
WHERE current_setting('transaction_timeout', true) <> '0';
