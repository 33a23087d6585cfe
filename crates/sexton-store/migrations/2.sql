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

-- The date of the deadline that a notification is about, in days since 1970.
ALTER TABLE notifications ADD COLUMN date BIGINT;

-- Each message to a target that people read moves this ahead, which tells a flood from a burst.
ALTER TABLE turns ADD COLUMN busy_until BIGINT NOT NULL DEFAULT 0;

-- The date that a run is for, in days since 1970. Runs of format 1 have none.
ALTER TABLE runs ADD COLUMN date BIGINT;
-- The same again, if it cannot be the local date of `scheduled_for`. The other runs of a date are
-- found by that column, so that most runs pay for no further index.
ALTER TABLE runs ADD COLUMN far_date BIGINT;
CREATE INDEX runs_by_far_date ON runs (far_date, workflow_id) WHERE far_date IS NOT NULL;

-- The run that a `workflow` step started.
ALTER TABLE executions ADD COLUMN child BIGINT;

ALTER TABLE logs ADD COLUMN item BIGINT;
CREATE INDEX logs_of_item ON logs (run_id, step, item, id) WHERE item IS NOT NULL;

-- The list of a step with `for_each`, in pages.
CREATE TABLE item_pages (
    run_id BIGINT NOT NULL,
    step BIGINT NOT NULL,
    first_item BIGINT NOT NULL,
    list TEXT NOT NULL,
    PRIMARY KEY (run_id, step, first_item)
);

-- The items that have begun.
CREATE TABLE items (
    run_id BIGINT NOT NULL,
    step BIGINT NOT NULL,
    item BIGINT NOT NULL,
    phase BIGINT NOT NULL,
    rank BIGINT NOT NULL,
    body TEXT NOT NULL, -- Item
    output TEXT, -- Output
    PRIMARY KEY (run_id, step, item)
);
-- The items that are not done: which have a place, and which get the next.
CREATE INDEX items_open ON items (run_id, step, phase, rank, item) WHERE phase < 3;

-- The executions that wait for a workflow to succeed for a date.
CREATE TABLE requesters (
    workflow_id BIGINT NOT NULL,
    date BIGINT NOT NULL,
    run_id BIGINT NOT NULL,
    body TEXT NOT NULL -- Requester
);
CREATE INDEX requesters_for ON requesters (workflow_id, date);
CREATE INDEX requesters_of_run ON requesters (run_id);

-- The model calls that have been settled.
CREATE TABLE calls (
    id BIGSERIAL PRIMARY KEY,
    run_id BIGINT NOT NULL,
    step BIGINT NOT NULL,
    item BIGINT,
    number BIGINT NOT NULL,
    model TEXT NOT NULL,
    started_at BIGINT NOT NULL,
    ended_at BIGINT NOT NULL,
    input_tokens BIGINT NOT NULL,
    output_tokens BIGINT NOT NULL,
    cost BIGINT NOT NULL,
    is_estimate BIGINT NOT NULL,
    note TEXT
);
CREATE INDEX calls_of_run ON calls (run_id, id);

-- One row: the key with which every node signs the tokens of steps that have `models`.
CREATE TABLE gateway_key (
    id BIGINT PRIMARY KEY,
    secret TEXT NOT NULL
);

-- What steps have saved, and templates read as `state`.
CREATE TABLE saved_state (
    workflow_id BIGINT NOT NULL,
    name TEXT COLLATE "C" NOT NULL,
    value TEXT NOT NULL,
    -- The date of the last run that saved it. No run for an earlier date overwrites it.
    date BIGINT,
    saved_at BIGINT NOT NULL,
    -- The run that saved it, or else the person who set it.
    run_id BIGINT,
    saved_by TEXT,
    PRIMARY KEY (workflow_id, name)
);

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
    -- Its SHA-256 in hex, or a bundle's id. Null while it is being written, or deleted.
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
    -- The run, which for a rerun may be an earlier one, the id of the step, and the item's index.
    made_by BIGINT NOT NULL,
    step TEXT NOT NULL,
    item BIGINT,
    created_at BIGINT NOT NULL,
    PRIMARY KEY (run_id, path)
);
CREATE INDEX artifacts_of_content ON artifacts (content_id);

-- The files that travel with a workflow. A bundle is a content that has these rows in place of parts.
CREATE TABLE bundle_files (
    bundle_id BIGINT NOT NULL,
    path TEXT COLLATE "C" NOT NULL,
    content_id BIGINT NOT NULL,
    executable BIGINT NOT NULL,
    PRIMARY KEY (bundle_id, path)
);
CREATE INDEX bundle_files_of_content ON bundle_files (content_id);

-- The digest of a content.
ALTER TABLE definitions ADD COLUMN bundle TEXT;
CREATE INDEX definitions_of_bundle ON definitions (bundle) WHERE bundle IS NOT NULL;

-- The groups that an approval's `by` can name, as a JSON list.
ALTER TABLE people ADD COLUMN group_names TEXT NOT NULL DEFAULT '[]';

-- A join follows several workflows, so a trigger may now have several rows.
CREATE TABLE followers_2 (
    workflow_id BIGINT NOT NULL,
    trigger_id TEXT NOT NULL,
    upstream TEXT NOT NULL,
    body TEXT NOT NULL, -- After
    PRIMARY KEY (workflow_id, trigger_id, upstream)
);
INSERT INTO followers_2 SELECT workflow_id, trigger_id, upstream, body FROM followers;
DROP TABLE followers;
ALTER TABLE followers_2 RENAME TO followers;
CREATE INDEX followers_of ON followers (upstream);

-- The dates for which each join has had its run. This and the next table outlast the runs.
CREATE TABLE joined_dates (
    workflow_id BIGINT NOT NULL,
    trigger_key BIGINT NOT NULL,
    date BIGINT NOT NULL,
    PRIMARY KEY (workflow_id, trigger_key, date)
);

-- The `retry: false` steps that have begun, by what their runs were for.
CREATE TABLE begun_steps (
    workflow_id BIGINT NOT NULL,
    origin BIGINT NOT NULL,
    step TEXT NOT NULL,
    run_id BIGINT NOT NULL,
    trigger_id TEXT,
    scheduled_for BIGINT NOT NULL,
    PRIMARY KEY (workflow_id, origin, step)
);
-- What a backfill would repeat.
CREATE INDEX begun_steps_by_slot ON begun_steps (workflow_id, trigger_id, step, scheduled_for);

-- Where forecasts begin, and the links that lead to a workflow from others. Each is in brackets.
ALTER TABLE workflows ADD COLUMN has_deadline BIGINT NOT NULL DEFAULT 0;
ALTER TABLE workflows ADD COLUMN links TEXT NOT NULL DEFAULT '';
CREATE INDEX workflows_with_deadline ON workflows (id) WHERE has_deadline = 1;
CREATE INDEX workflows_linked ON workflows (id) WHERE links <> '';

CREATE TABLE deadlines (
    workflow_id BIGINT NOT NULL,
    -- Empty for none.
    trigger_id TEXT NOT NULL,
    date BIGINT NOT NULL,
    -- Zero for one that is for its whole date.
    own_slot BIGINT NOT NULL,
    slot BIGINT NOT NULL,
    due BIGINT NOT NULL,
    -- At risk, or missed.
    is_late BIGINT NOT NULL,
    is_resolved BIGINT NOT NULL,
    body TEXT NOT NULL, -- DeadlineRecord
    PRIMARY KEY (workflow_id, date, trigger_id, own_slot)
);
-- The two kinds that a look reads. The second also serves pruning.
CREATE INDEX deadlines_open ON deadlines (workflow_id) WHERE is_resolved = 0;
CREATE INDEX deadlines_by_slot ON deadlines (slot);

-- When the deadlines were last looked at. It has a row only while there are any.
CREATE TABLE last_look (
    id BIGINT PRIMARY KEY,
    at BIGINT NOT NULL
);

-- Where a chunk of a command's output ends in its stream, so that a later server goes on from there.
ALTER TABLE logs ADD COLUMN position BIGINT;

-- The fields of LeaseTerms.
ALTER TABLE nodes ADD COLUMN folder TEXT NOT NULL DEFAULT '';
ALTER TABLE nodes ADD COLUMN lost_after BIGINT NOT NULL DEFAULT 0;

-- The nodes that have stopped, and whose commands may not have.
CREATE TABLE absent_nodes (
    id BIGINT PRIMARY KEY,
    body TEXT NOT NULL, -- NodeInfo
    folder TEXT NOT NULL,
    -- When a node last had that data folder, and for how long after that commands may go on.
    seen_at BIGINT NOT NULL,
    lost_after BIGINT NOT NULL
);

-- The containers, Jobs and remote folders that may exist.
CREATE TABLE launches (
    command TEXT PRIMARY KEY, -- CommandId
    runner TEXT NOT NULL,
    -- The data folder of the only node that can reach it. Null if any can.
    folder TEXT,
    created_at BIGINT NOT NULL,
    -- Set just before the command is let go: the secrets that it was given, encrypted.
    memo BYTEA
);

-- A role in each of some projects, as a JSON object.
ALTER TABLE people ADD COLUMN grants TEXT NOT NULL DEFAULT '{}';
ALTER TABLE credentials ADD COLUMN grants TEXT NOT NULL DEFAULT '{}';

-- The project that a row was about when it was made; empty for the installation itself.
ALTER TABLE audit ADD COLUMN project TEXT NOT NULL DEFAULT '';
ALTER TABLE notifications ADD COLUMN project TEXT NOT NULL DEFAULT '';
CREATE INDEX notifications_of_project ON notifications (project, at, id);
-- With the workflow in these, a list for some projects skips the others' runs without reading them.
-- The date does the same for a list by date.
DROP INDEX runs_by_time;
CREATE INDEX runs_by_time ON runs (scheduled_for, id, workflow_id, date);
DROP INDEX runs_by_status;
CREATE INDEX runs_by_status ON runs (status, scheduled_for, id, workflow_id)
    WHERE status <> 'succeeded' AND status <> 'running';
ALTER TABLE outbox ADD COLUMN project TEXT NOT NULL DEFAULT '';
UPDATE notifications SET project = coalesce((SELECT w.project FROM workflows w WHERE w.name = notifications.workflow), '');
UPDATE outbox SET project = coalesce((SELECT w.project FROM workflows w WHERE w.name = outbox.workflow), '');

-- The contents that callers with only grants have lately sent, and so may name by their digest.
CREATE TABLE uploads (
    sender TEXT NOT NULL,
    digest TEXT NOT NULL,
    expires_at BIGINT NOT NULL,
    PRIMARY KEY (sender, digest)
);
CREATE INDEX uploads_by_age ON uploads (expires_at);

-- What the overview and a search of triggers would otherwise read every workflow for.
ALTER TABLE workflows ADD COLUMN trigger_names TEXT NOT NULL DEFAULT '';
ALTER TABLE workflows ADD COLUMN active_schedules BIGINT NOT NULL DEFAULT 0;
ALTER TABLE workflows ADD COLUMN paused_schedules BIGINT NOT NULL DEFAULT 0;
ALTER TABLE workflows ADD COLUMN stopped_schedules BIGINT NOT NULL DEFAULT 0;
ALTER TABLE workflows ADD COLUMN ended_schedules BIGINT NOT NULL DEFAULT 0;
ALTER TABLE trigger_counts ADD COLUMN active_schedules BIGINT NOT NULL DEFAULT 0;
ALTER TABLE trigger_counts ADD COLUMN paused_schedules BIGINT NOT NULL DEFAULT 0;
ALTER TABLE trigger_counts ADD COLUMN stopped_schedules BIGINT NOT NULL DEFAULT 0;
ALTER TABLE trigger_counts ADD COLUMN ended_schedules BIGINT NOT NULL DEFAULT 0;

-- The rows with an empty project now sum up all the others.
CREATE INDEX tallies_of_project ON tallies (project, at, status);
