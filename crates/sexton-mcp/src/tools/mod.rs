//! The tools. Each is a struct of its arguments, whose doc comments are what an assistant reads.

mod editing;
mod logs;
mod runs;
mod times;
mod workflows;

use std::marker::PhantomData;
use std::sync::LazyLock;

use async_trait::async_trait;
use rmcp::model::{self, ToolAnnotations};
use schemars::generate::SchemaSettings;
use schemars::transform::RecursiveTransform;
use schemars::{JsonSchema, Schema};
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::{Api, Call, Failure};

type Reply = Result<Value, Failure>;
/// A map of the user's own, such as a run's inputs.
type Values = serde_json::Map<String, Value>;

trait Task: DeserializeOwned + JsonSchema + Send + 'static {
    fn run(self, api: &dyn Api) -> impl Future<Output = Reply> + Send;
}

pub struct Tool {
    pub listing: model::Tool,
    pub handler: Box<dyn Handler>,
}

/// Reads the arguments of a [`Task`], and runs it.
#[async_trait]
pub trait Handler: Send + Sync {
    async fn call(&self, api: &dyn Api, arguments: Value) -> Reply;
}

struct HandlerOf<T>(PhantomData<fn() -> T>);

#[async_trait]
impl<T: Task> Handler for HandlerOf<T> {
    async fn call(&self, api: &dyn Api, arguments: Value) -> Reply {
        let task: T = serde_path_to_error::deserialize(arguments).map_err(|it| it.to_string())?;
        task.run(api).await
    }
}

#[derive(PartialEq)]
enum Effect {
    ReadOnly,
    Destructive,
}

pub static TOOLS: LazyLock<[Tool; 15]> = LazyLock::new(|| {
    use Effect::*;
    [
        tool::<workflows::FindWorkflows>("find_workflows", ReadOnly),
        tool::<times::FindCalendars>("find_calendars", ReadOnly),
        tool::<workflows::ReadWorkflow>("read_workflow", ReadOnly),
        tool::<editing::CheckWorkflow>("check_workflow", ReadOnly),
        tool::<times::ExplainTime>("explain_time", ReadOnly),
        tool::<times::Simulate>("simulate", ReadOnly),
        tool::<editing::SaveDraft>("save_draft", Destructive),
        tool::<editing::Deploy>("deploy", Destructive),
        tool::<runs::ListRuns>("list_runs", ReadOnly),
        tool::<runs::ReadRun>("read_run", ReadOnly),
        tool::<logs::ReadLogs>("read_logs", ReadOnly),
        tool::<times::ReadPlan>("read_plan", ReadOnly),
        tool::<runs::StartRun>("start_run", Destructive),
        tool::<workflows::Pause>("pause", Destructive),
        tool::<runs::RepairRun>("repair_run", Destructive),
    ]
});

/// Sends a call, and gives null for a 404.
async fn find(api: &dyn Api, call: Call) -> Reply {
    match api.send(call).await {
        Err(failure) if failure.status == Some(404) => Ok(Value::Null),
        found => found,
    }
}

fn tool<T: Task>(name: &'static str, effect: Effect) -> Tool {
    let settings = SchemaSettings::draft2020_12().with_transform(RecursiveTransform(plain));
    let mut schema = settings.into_generator().into_root_schema_for::<T>();
    let [description, ..] = ["description", "title", "$schema"].map(|key| schema.remove(key));
    let description = description.as_ref().and_then(Value::as_str).unwrap_or_default().to_owned();
    let reads = effect == Effect::ReadOnly;
    let marks = ToolAnnotations::new().read_only(reads).destructive(!reads).open_world(!reads);
    let listing = model::Tool::new(name, description, std::mem::take(schema.ensure_object()));
    Tool { listing: listing.annotate(marks), handler: Box::new(HandlerOf::<T>(PhantomData)) }
}

/// Leaves out what only takes room, and what some models' providers refuse: lists of types, and
/// Rust's formats of numbers.
fn plain(schema: &mut Schema) {
    for key in ["format", "minimum", "default"] {
        schema.remove(key);
    }
    if let Some(kind) = schema.get("type").and_then(|kinds| kinds.get(0)).cloned() {
        schema.insert("type".into(), kind);
    }
    if let Some(Value::String(description)) = schema.get_mut("description") {
        *description = description.replace('\n', " ");
    }
}
