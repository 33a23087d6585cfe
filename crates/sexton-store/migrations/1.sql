-- Written for PostgreSQL; `sql/sqlite.rs` says what is rewritten for SQLite.
-- Instants are microseconds since 1970. A `body` or `state` is JSON, in the serde form of the Rust
-- type that is named; the other columns of its row are what queries need of that value.

CREATE TABLE installation (
    -- Makes idempotency keys and message ids unique across installations.
    id TEXT NOT NULL,
    -- Counts changes to `settings`.
    epoch BIGINT NOT NULL
);

CREATE TABLE settings (
    name TEXT PRIMARY KEY,
    body TEXT NOT NULL
);

CREATE TABLE nodes (
    id BIGSERIAL PRIMARY KEY,
    name TEXT NOT NULL,
    body TEXT NOT NULL, -- NodeInfo
    -- On the database's clock.
    seen_at BIGINT NOT NULL,
    -- The fields of Tenure.
    lease BIGINT NOT NULL,
    seat TEXT,
    key_mark TEXT NOT NULL,
    -- How many seconds its clock is behind the database's.
    clock_lag BIGINT NOT NULL DEFAULT 0,
    -- Its latest transaction, from which it learns the fate of a commit that was not answered.
    pass BIGINT NOT NULL DEFAULT 0,
    -- Counts those that changed something, for the other nodes' event streams.
    changes BIGINT NOT NULL DEFAULT 0
);

-- What workflows are listed and filtered by. It changes seldom.
CREATE TABLE workflows (
    id BIGSERIAL PRIMARY KEY,
    -- Null once it is deleted, until its history has been purged.
    name TEXT COLLATE "C" UNIQUE,
    hold TEXT,
    project TEXT COLLATE "C" NOT NULL DEFAULT '',
    -- What a new run runs.
    revision BIGINT NOT NULL DEFAULT 0,
    -- Each label in brackets.
    runs_on TEXT NOT NULL DEFAULT '',
    -- Likewise the id of each trigger that may have runs, and the kinds of those that it has now.
    triggers TEXT NOT NULL DEFAULT '',
    trigger_kinds TEXT NOT NULL DEFAULT '',
    file TEXT,
    paused BIGINT NOT NULL DEFAULT 0,
    uses_calendars BIGINT NOT NULL DEFAULT 0,
    active_triggers BIGINT NOT NULL DEFAULT 0,
    paused_triggers BIGINT NOT NULL DEFAULT 0,
    stopped_triggers BIGINT NOT NULL DEFAULT 0,
    ended_triggers BIGINT NOT NULL DEFAULT 0
);
-- Whom a change to a calendar or to a project's pause wakes, and what is held or paused.
CREATE INDEX workflows_on_calendars ON workflows (id) WHERE uses_calendars = 1;
CREATE INDEX workflows_by_project ON workflows (project, name);
CREATE INDEX workflows_held ON workflows (id) WHERE hold IS NOT NULL OR paused = 1;
CREATE INDEX workflows_watched ON workflows (file) WHERE file IS NOT NULL;
-- Lists of the rarer kinds and states of trigger.
CREATE INDEX workflows_not_only_scheduled ON workflows (name) WHERE trigger_kinds <> '' AND trigger_kinds <> '[schedule]';
CREATE INDEX workflows_not_all_active ON workflows (name) WHERE paused_triggers + stopped_triggers + ended_triggers > 0;

-- The sums of the four counts above.
CREATE TABLE trigger_counts (
    project TEXT PRIMARY KEY,
    active BIGINT NOT NULL,
    paused BIGINT NOT NULL,
    stopped BIGINT NOT NULL,
    ended BIGINT NOT NULL
);

-- What each decision rewrites, kept apart so that it pays for few indexes. Its row is the lock on
-- the workflow. The spare room lets PostgreSQL rewrite a row without touching an index at all.
CREATE TABLE states (
    id BIGINT PRIMARY KEY,
    -- Counts writes, so that a copy in memory can be trusted without reading the state.
    serial BIGINT NOT NULL DEFAULT 0,
    wake_at BIGINT,
    starved_since BIGINT,
    state TEXT NOT NULL DEFAULT '{}' -- WorkflowState
) WITH (fillfactor = 40);
-- What is due, and who gets the next free worker.
CREATE INDEX states_due ON states (wake_at, id) WHERE wake_at IS NOT NULL;
CREATE INDEX states_starved ON states (starved_since, id) WHERE starved_since IS NOT NULL;

-- Every saved text. One that has been deployed has a version.
CREATE TABLE definitions (
    workflow_id BIGINT NOT NULL,
    revision BIGINT NOT NULL,
    version BIGINT,
    saved_at BIGINT NOT NULL,
    saved_by TEXT NOT NULL,
    deployed_at BIGINT,
    body TEXT NOT NULL, -- Workflow
    source TEXT NOT NULL,
    PRIMARY KEY (workflow_id, revision)
);

-- The `after` triggers.
CREATE TABLE followers (
    workflow_id BIGINT NOT NULL,
    trigger_id TEXT NOT NULL,
    upstream TEXT NOT NULL,
    body TEXT NOT NULL, -- After
    PRIMARY KEY (workflow_id, trigger_id)
);
CREATE INDEX followers_of ON followers (upstream);

CREATE TABLE runs (
    id BIGINT PRIMARY KEY,
    workflow_id BIGINT NOT NULL,
    line BIGINT NOT NULL,
    trigger_id TEXT,
    scheduled_for BIGINT NOT NULL,
    -- The unshifted time of the slot that it accounts for.
    slot BIGINT,
    status TEXT NOT NULL,
    -- Null once it has ended.
    phase BIGINT,
    node_id BIGINT,
    wake_at BIGINT,
    listed BIGINT NOT NULL,
    body TEXT NOT NULL -- Run
);
-- A workflow's history, and the backstop against a second run for one slot.
CREATE UNIQUE INDEX runs_of_workflow ON runs (workflow_id, scheduled_for, line, slot);
-- All history, and pruning.
CREATE INDEX runs_by_time ON runs (scheduled_for, id);
-- Lists by status. The two commonest are left out, as the index above and the one below serve them.
CREATE INDEX runs_by_status ON runs (status, scheduled_for, id)
    WHERE status <> 'succeeded' AND status <> 'running';
CREATE INDEX runs_of_workflow_by_status ON runs (workflow_id, status, scheduled_for, id)
    WHERE status <> 'succeeded' AND status <> 'running';
-- The head of a line, and the runs that a dead node left.
CREATE INDEX runs_in_line ON runs (phase, workflow_id, line, id) WHERE phase IS NOT NULL;
CREATE INDEX runs_due ON runs (wake_at) WHERE wake_at IS NOT NULL;

-- The executions that have ended. Number 0 holds an output that a rerun has kept.
CREATE TABLE executions (
    run_id BIGINT NOT NULL,
    step BIGINT NOT NULL,
    number BIGINT NOT NULL,
    attempt BIGINT NOT NULL,
    status TEXT NOT NULL,
    started_at BIGINT NOT NULL,
    ended_at BIGINT NOT NULL,
    reason TEXT,
    message TEXT,
    output TEXT, -- Output
    PRIMARY KEY (run_id, step, number)
);

CREATE TABLE logs (
    id BIGSERIAL PRIMARY KEY,
    run_id BIGINT NOT NULL,
    step BIGINT NOT NULL,
    number BIGINT NOT NULL,
    at BIGINT NOT NULL,
    stream TEXT NOT NULL,
    text TEXT NOT NULL
);
CREATE INDEX logs_of_run ON logs (run_id, id);

-- Idempotency keys of submissions and webhook deliveries.
CREATE TABLE run_keys (
    workflow_id BIGINT NOT NULL,
    key TEXT NOT NULL,
    fingerprint BIGINT NOT NULL,
    run_id BIGINT NOT NULL,
    PRIMARY KEY (workflow_id, key)
);
CREATE INDEX run_keys_of_run ON run_keys (run_id);

-- History that is still to be deleted: of a trigger's lines, or with none of a whole workflow.
CREATE TABLE purges (
    id BIGSERIAL PRIMARY KEY,
    workflow_id BIGINT NOT NULL,
    trigger_id TEXT,
    through_run_id BIGINT NOT NULL
);

-- What one transaction owes a workflow that it has not locked, or another node.
CREATE TABLE signals (
    id BIGSERIAL PRIMARY KEY,
    workflow_id BIGINT NOT NULL,
    node_id BIGINT,
    wake_at BIGINT NOT NULL,
    body TEXT NOT NULL -- Signal
);
CREATE INDEX signals_due ON signals (wake_at, id);

CREATE TABLE concurrency_groups (
    name TEXT PRIMARY KEY,
    body TEXT NOT NULL -- Group
);

-- Secrets, and the providers and targets that were made through the API.
CREATE TABLE vault (
    kind TEXT NOT NULL,
    -- Empty for the whole installation.
    project TEXT NOT NULL,
    name TEXT NOT NULL,
    -- Encrypted, and bound to the three columns above.
    sealed BYTEA NOT NULL,
    updated_at BIGINT NOT NULL,
    updated_by TEXT NOT NULL,
    PRIMARY KEY (kind, project, name)
);

CREATE TABLE accounts (
    id BIGSERIAL PRIMARY KEY,
    -- Empty for the whole installation.
    project TEXT NOT NULL UNIQUE,
    body TEXT NOT NULL -- Account
);

-- All spending, by UTC day. It names workflows, as it outlives them. Cost is in billionths of a dollar.
CREATE TABLE ledger (
    day TEXT NOT NULL,
    project TEXT NOT NULL,
    workflow TEXT NOT NULL,
    -- Empty for usage that a command reported.
    model TEXT NOT NULL,
    input_tokens BIGINT NOT NULL,
    output_tokens BIGINT NOT NULL,
    cost BIGINT NOT NULL,
    PRIMARY KEY (day, project, workflow, model)
);

-- Runs by the quarter of an hour in which they ended, which adds up to days in every zone.
CREATE TABLE tallies (
    at BIGINT NOT NULL,
    project TEXT NOT NULL,
    status TEXT NOT NULL,
    runs BIGINT NOT NULL,
    cost BIGINT NOT NULL,
    PRIMARY KEY (at, project, status)
);

-- The inbox. Repeats of an unread notification are counted on it.
CREATE TABLE notifications (
    id BIGSERIAL PRIMARY KEY,
    workflow TEXT NOT NULL,
    -- Empty for none.
    trigger_id TEXT NOT NULL,
    kind TEXT NOT NULL,
    run_id BIGINT,
    title TEXT NOT NULL,
    body TEXT NOT NULL,
    count BIGINT NOT NULL,
    first_at BIGINT NOT NULL,
    at BIGINT NOT NULL,
    read_at BIGINT
);
CREATE UNIQUE INDEX notifications_unread ON notifications (workflow, trigger_id, kind) WHERE read_at IS NULL;
CREATE INDEX notifications_by_time ON notifications (at, id);

-- Messages for targets, stored with the change that caused them.
CREATE TABLE outbox (
    id BIGSERIAL PRIMARY KEY,
    target TEXT NOT NULL,
    workflow TEXT NOT NULL,
    trigger_id TEXT NOT NULL,
    kind TEXT NOT NULL,
    run_id BIGINT,
    title TEXT NOT NULL,
    body TEXT NOT NULL,
    at BIGINT NOT NULL,
    -- How many messages it stands for.
    count BIGINT NOT NULL DEFAULT 1,
    tries BIGINT NOT NULL DEFAULT 0,
    first_try_at BIGINT,
    -- Why it has not arrived.
    problem TEXT,
    -- Null once it has arrived, or with a problem once it has been refused.
    wake_at BIGINT
);
CREATE INDEX outbox_due ON outbox (target, wake_at, id) WHERE wake_at IS NOT NULL;
CREATE INDEX outbox_threads ON outbox (target, workflow, trigger_id, id);
CREATE INDEX outbox_undelivered ON outbox (id) WHERE problem IS NOT NULL;
CREATE INDEX outbox_delivered ON outbox (first_try_at) WHERE wake_at IS NULL AND problem IS NULL;

-- One node at a time delivers to a target.
CREATE TABLE turns (
    target TEXT PRIMARY KEY,
    -- Counts turns, so that one whose lease has lapsed cannot end the next.
    number BIGINT NOT NULL DEFAULT 0,
    leased_until BIGINT NOT NULL DEFAULT 0,
    -- Its service wants nothing before this.
    rests_until BIGINT NOT NULL DEFAULT 0
);

CREATE TABLE people (
    id BIGSERIAL PRIMARY KEY,
    name TEXT NOT NULL,
    -- In lower case.
    folded_name TEXT COLLATE "C" NOT NULL UNIQUE,
    role TEXT NOT NULL,
    disabled BIGINT NOT NULL DEFAULT 0,
    password_hash TEXT,
    -- Who they are to an OpenID provider.
    issuer TEXT,
    subject TEXT,
    created_at BIGINT NOT NULL,
    last_seen_at BIGINT,
    UNIQUE (issuer, subject)
);

-- API tokens, sessions, one-time links and the marks of known browsers.
CREATE TABLE credentials (
    id BIGSERIAL PRIMARY KEY,
    -- The SHA-256 of its secret.
    digest BYTEA NOT NULL UNIQUE,
    kind TEXT NOT NULL,
    person_id BIGINT,
    -- Its own, if it is no person's.
    name TEXT,
    role TEXT,
    created_at BIGINT NOT NULL,
    created_by TEXT NOT NULL,
    expires_at BIGINT,
    used_at BIGINT
);
CREATE INDEX credentials_of_person ON credentials (person_id, kind);

-- Who changed what, stored with the change.
CREATE TABLE audit (
    id BIGSERIAL PRIMARY KEY,
    at BIGINT NOT NULL,
    actor TEXT NOT NULL,
    action TEXT NOT NULL,
    subject TEXT NOT NULL
);
