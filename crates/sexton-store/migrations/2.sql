-- Renamed so that a node of format 1, which reads it in every transaction, stops: see `2-postgres.sql`.
ALTER TABLE installation RENAME TO installation_info;

-- The inputs and payloads that are too large for a run's own row.
CREATE TABLE run_data (
    run_id BIGINT PRIMARY KEY,
    inputs TEXT,
    payload TEXT
);

-- The replies to requests that had an idempotency key. The key and the fingerprint are hashes.
CREATE TABLE replies (
    key TEXT PRIMARY KEY,
    fingerprint TEXT NOT NULL,
    at BIGINT NOT NULL,
    -- These three are null until the request has been answered.
    status BIGINT,
    headers TEXT,
    body BYTEA
);

-- One row, once a server has run. It is apart from `settings` because it changes every few minutes.
CREATE TABLE clock (
    id BIGINT PRIMARY KEY,
    body TEXT NOT NULL -- ClockHistory
);

-- In SQLite, a sum that overflowed has become a floating-point number, which cannot be read back.
UPDATE tallies SET cost = 9223372036854775807 WHERE cost > 9223372036854775807;
UPDATE ledger SET cost = 9223372036854775807 WHERE cost > 9223372036854775807;
UPDATE ledger SET input_tokens = 9223372036854775807 WHERE input_tokens > 9223372036854775807;
UPDATE ledger SET output_tokens = 9223372036854775807 WHERE output_tokens > 9223372036854775807;

-- The email addresses that have a message already, each followed by a line break.
ALTER TABLE outbox ADD COLUMN reached TEXT NOT NULL DEFAULT '';
DROP INDEX outbox_undelivered;
CREATE INDEX outbox_undelivered ON outbox (id) WHERE problem IS NOT NULL OR wake_at IS NOT NULL;

-- Each message to a target that people read moves this ahead, which tells a flood from a burst.
ALTER TABLE turns ADD COLUMN busy_until BIGINT NOT NULL DEFAULT 0;

-- Who deployed a version, and the last time that it was made main again.
ALTER TABLE definitions ADD COLUMN deployed_by TEXT;
ALTER TABLE definitions ADD COLUMN restored_at BIGINT;
ALTER TABLE definitions ADD COLUMN restored_by TEXT;
ALTER TABLE definitions ADD COLUMN restored_from BIGINT;

-- The deliveries that each webhook has refused, counted by reason.
CREATE TABLE refused_deliveries (
    workflow_id BIGINT NOT NULL,
    trigger_key BIGINT NOT NULL,
    reason TEXT NOT NULL,
    deliveries BIGINT NOT NULL,
    last_at BIGINT NOT NULL,
    PRIMARY KEY (workflow_id, trigger_key, reason)
);
