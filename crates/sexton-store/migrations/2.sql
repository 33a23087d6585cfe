-- Renamed so that a node of format 1, which reads it in every transaction, stops: see `2-postgres.sql`.
ALTER TABLE installation RENAME TO installation_info;

-- The inputs and payloads that are too large for a run's own row.
CREATE TABLE run_data (
    run_id BIGINT PRIMARY KEY,
    inputs TEXT,
    payload TEXT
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

-- The plain settings that templates read as `vars.NAME`.
CREATE TABLE variables (
    -- Empty for the whole installation.
    project TEXT COLLATE "C" NOT NULL,
    name TEXT COLLATE "C" NOT NULL,
    value TEXT NOT NULL,
    updated_at BIGINT NOT NULL,
    updated_by TEXT NOT NULL,
    PRIMARY KEY (name, project)
);

-- The bytes of a stored file. `content/mod.rs` says how one comes and goes.
CREATE TABLE contents (
    id BIGSERIAL PRIMARY KEY,
    -- Its SHA-256 in hex. Null while it is being written, or deleted.
    digest TEXT,
    size BIGINT NOT NULL DEFAULT 0,
    parts BIGINT NOT NULL DEFAULT 0,
    -- Set if its parts are in the bucket, as KEY/0, KEY/1 and so on.
    object_key TEXT,
    -- When to delete it, unless something refers to it by then.
    check_at BIGINT,
    unwanted BIGINT NOT NULL DEFAULT 0
);
CREATE INDEX contents_by_digest ON contents (digest) WHERE digest IS NOT NULL;
CREATE INDEX contents_due ON contents (check_at) WHERE check_at IS NOT NULL;

CREATE TABLE content_parts (
    content_id BIGINT NOT NULL,
    number BIGINT NOT NULL,
    bytes BYTEA NOT NULL,
    PRIMARY KEY (content_id, number)
);

CREATE TABLE artifacts (
    run_id BIGINT NOT NULL,
    path TEXT COLLATE "C" NOT NULL,
    content_id BIGINT NOT NULL,
    executable BIGINT NOT NULL,
    -- The run, which for a rerun may be an earlier one, and the id of the step.
    made_by BIGINT NOT NULL,
    step TEXT NOT NULL,
    created_at BIGINT NOT NULL,
    PRIMARY KEY (run_id, path)
);
CREATE INDEX artifacts_of_content ON artifacts (content_id);
