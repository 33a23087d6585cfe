//! The keys of each map in a workflow file, and the words of each option.

use crate::{Backoff, Fire, Missed, Overlap, Uncertain, Verify};

type Keys = &'static [&'static str];
pub type Options<T> = &'static [(&'static str, T)];

pub const WORKFLOW: Keys = &[
    "steps",
    "on",
    "name",
    "project",
    "description",
    "timezone",
    "model",
    "inputs",
    "policy",
    "run_window",
    "runs_on",
    "date",
    "files",
    "outputs",
    "finally",
    "$schema",
];
/// At the top level, or in the workflow's policy.
pub const CONCURRENCY: Keys = &["max_concurrent_runs", "concurrency_group"];
/// On a step, or at the top level as the default of every step.
pub const PROCESS: Keys = &["env", "shell", "working_dir"];
/// As [`PROCESS`]. All but the first describe a container.
pub const PLACEMENT: Keys = &["runner", "image", "cpu", "memory"];

pub const ACTIONS: Keys = &["run", "command", "http", "llm"];
pub const STEP: Keys = &["id", "timeout", "attempts", "with", "expects", "models"];
/// Keys that a step may have, but a monitor's probe may not.
pub const FLOW: Keys = &[
    "needs",
    "if",
    "retry",
    "for_each",
    "max_parallel",
    "attempt_delay",
    "allow_failure",
    "save",
    "artifacts",
    "give_up_at",
];
/// The kinds of step that steer a run. A probe cannot be one.
pub const CONTROLS: Keys = &["stop", "wait", "approval", "workflow"];
pub const WAIT: Keys = &["for", "until", "file", "stable", "probe", "match", "every", "workflows"];
pub const APPROVAL: Keys = &["message", "by", "self", "inputs"];
/// Inside `wait` and `approval`.
pub const PATIENCE: Keys = &["timeout", "give_up_at"];
pub const APPROVERS: Keys = &["by", "self"];
pub const CHILD: Keys = &["name", "inputs"];
pub const DATED_TIME: Keys = &["at", "days", "business_days", "skip_on", "weekend"];
/// Beside those of a TIME.
pub const DEADLINE: Keys = &["within", "notify"];
pub const HTTP: Keys = &["url", "method", "query", "headers", "json", "body"];
pub const LLM: Keys = &["prompt", "system", "model", "max_output_tokens", "schema"];

pub const ON: Keys = crate::TriggerKind::NAMES;
pub const TRIGGER: Keys = &["id", "name", "inputs", "model", "policy", "date"];
pub const WEBHOOK: Keys = &["secret", "verify"];
pub const MONITOR: Keys = &["probe", "match", "uncertain", "fire"];
pub const AFTER: Keys = &["workflow", "all", "status"];

pub const TIMINGS: Keys = &["cron", "every", "at", "hourly", "rrule", "once"];
pub const DAYS: Keys = &["days", "month_days", "business_days"];
pub const SCHEDULE: Keys = &["between", "period", "market", "timezone", "calendar", "start", "end"];
pub const FISCAL_YEAR: Keys = &["weeks", "year_ends", "nearest", "last_in"];
pub const HOURLY: Keys = &["minute"];
pub const MARKET: Keys = &["when", "exchange", "offset"];
pub const CALENDAR: Keys = &["skip_on", "only_on", "shift", "weekend"];

pub const POLICY: Keys = &[
    "retries",
    "overlap",
    "timeout",
    "missed",
    "late_after",
    "start_within",
    "jitter",
    "max_queued",
    "confirm",
    "confirm_within",
    "uncertain",
    "cooldown",
    "max_per_hour",
    "max_per_day",
    "max_parallel_steps",
    "budget",
    "schema_gating",
    "step_attempts",
    "retry_delay",
    "backoff",
    "max_retry_delay",
    "step_timeout",
    "disable_after",
    "alert",
    "dead_letter",
    "deadline",
];

pub const WINDOW: Keys = &["time_zone", "regular_hours", "special_hours", "closed_on"];
pub const REGULAR_HOURS: Keys =
    &["active_start_day", "active_start_time", "active_end_day", "active_end_time"];
pub const SPECIAL_HOURS: Keys = &[
    "start_date",
    "end_date",
    "active",
    "active_start_time",
    "active_end_time",
    "recurrence",
    "recurrence_start",
    "label",
];
pub const TIME: Keys = &["hours", "minutes"];
pub const DATE: Keys = &["year", "month", "day"];

pub const MISSED: Options<Missed> =
    &[("skip", Missed::Skip), ("once", Missed::Once), ("all", Missed::All)];
pub const OVERLAP: Options<Overlap> = &[
    ("skip", Overlap::Skip),
    ("forbid", Overlap::Skip),
    ("allow", Overlap::Allow),
    ("replace", Overlap::Replace),
    ("queue", Overlap::Queue),
    ("keep_latest", Overlap::KeepLatest),
];
pub const UNCERTAIN: Options<Uncertain> =
    &[("skip", Uncertain::Skip), ("review", Uncertain::Review)];
pub const BACKOFF: Options<Backoff> = &[
    ("fixed", Backoff::Fixed),
    ("linear", Backoff::Linear),
    ("exponential", Backoff::Exponential),
];
pub const VERIFY: Options<Verify> =
    &[("standard", Verify::Standard), ("github", Verify::Github), ("bearer", Verify::Bearer)];
pub const FIRE: Options<Fire> = &[("change", Fire::Change), ("always", Fire::Always)];
