//! Workflow files: the model, its validation and its templates.

mod bundle;
pub mod crontab;
mod deadline;
mod files;
mod flow;
mod graph;
mod inputs;
mod live_window;
mod model;
mod names;
mod outline;
mod output;
mod packed;
mod placement;
mod policy;
mod problem;
mod read;
mod rights;
mod sandbox;
mod schema;
mod selection;
mod status;
mod template;
mod usage;
mod write;
pub mod yaml;

pub use bundle::{
    Bundle, BundleFile, FileChange, LocalBundle, Sha256, file_warnings, folder_warnings,
    select_files,
};
pub use deadline::{Deadline, Due};
pub use files::{Listing, is_meant_as_workflow, is_workflow_file};
pub use flow::{
    Approval, Approvers, Child, DatedTime, ForEach, MAX_CALL_DEPTH, MAX_ITEMS, OUTPUTS_STEP, Wait,
};
pub use graph::{find_loop, in_waves};
pub use inputs::{fit, parse_inputs, validate};
pub use live_window::with_window;
pub use model::{
    After, Body, Fire, Http, Llm, Monitor, Step, StepKind, Trigger, TriggerKind, Values, Verify,
    Webhook, Workflow, is_numbered,
};
pub use names::{Named, stored_name};
pub use outline::Outline;
pub use output::{Output, OutputList, PackedOutput};
pub use packed::PackedJson;
pub use placement::Placement;
pub use policy::{Backoff, Budget, Limits, Missed, Overlap, Policy, Uncertain};
pub use problem::{Problem, Problems};
pub use read::{
    CalendarOptions, Context, Document, MAX_CALENDAR_BYTES, MAX_STEPS, WindowEdit, blackouts_from,
    decode_calendar, read, read_blackout, read_blackouts, read_calendar, read_trigger, read_window,
    window_from, workflow_from,
};
pub use rights::{Grants, Projects, Rights, Role};
pub use sandbox::Sandbox;
pub use schema::json_schema;
pub use selection::{Selection, inner_path, is_inner_path, is_under};
pub use status::Status;
pub use template::{
    Admission, Converted, ItemScope, Judgement, RunScope, Scope, TemplateError, TriggerScope,
    Variables, is_template, render_json,
};
pub use usage::{Cost, Usage};
pub use write::{write_blackout, write_policy, write_trigger, write_window};

/// For `skip_serializing_if`: stored forms leave out whatever has its default value.
pub fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}
