//! Turns the routes and paths in the audit log into readable names.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use sexton_store::{AuditEntry, Blackouts};
use sexton_workflow::stored_name;

use crate::api::description::summaries;
use crate::app::AppState;

static SUMMARIES: LazyLock<BTreeMap<String, String>> = LazyLock::new(summaries);

/// An action in words: the route's summary if the action is a route, else the action itself.
pub fn describe_action(action: &str) -> String {
    SUMMARIES.get(action).map_or(action, String::as_str).to_owned()
}

/// The routes whose summaries hold this text.
pub fn actions_described_as(text: &str) -> Vec<String> {
    let text = text.to_lowercase();
    let found = SUMMARIES.iter().filter(|(_, summary)| summary.to_lowercase().contains(&text));
    found.map(|(action, _)| action.clone()).collect()
}

/// Adds a name to a path that has only an id: `/blackout-windows/2 (Fridays)`. The entry then keeps
/// the name after the thing is deleted.
pub async fn with_name(app: &AppState, path: String) -> String {
    let name = match path.split('/').collect::<Vec<_>>()[..] {
        ["", "blackout-windows", id] => {
            let stored = app.read_at_once(|db| Ok(db.setting::<Blackouts>()?)).await.ok();
            stored
                .zip(id.parse().ok())
                .and_then(|(mut all, id)| Some(all.windows.remove(&id)?.name))
        }
        ["", "workflows", workflow, "triggers", id, ..] => {
            let [workflow, id] = [workflow, id].map(stored_name);
            let stored = app.read_at_once(move |db| Ok(db.workflow(&workflow)?)).await;
            stored
                .ok()
                .flatten()
                .and_then(|it| it.state.trigger(&id)?.attached.as_ref()?.name.clone())
        }
        _ => None,
    };
    name.map(|name| format!("{path} ({name})")).unwrap_or(path)
}

/// An entry's subject in words. It is empty for a route that names nothing.
pub fn describe_subject(AuditEntry { action, subject, .. }: &AuditEntry) -> String {
    let route = action.split_once(' ').map(|(_, route)| route).filter(|it| it.starts_with('/'));
    let Some((route, path)) = route.zip(subject.strip_prefix('/')) else { return subject.clone() };
    let named = path.strip_suffix(')').and_then(|path| path.split_once(" ("));
    let (path, name) = named.map_or((path, None), |(path, name)| (path, Some(name)));
    let (path, project) =
        path.split_once("?project=").map_or((path, None), |it| (it.0, Some(it.1)));
    let thing = match path.split('/').collect::<Vec<_>>()[..] {
        ["allowances"] => return project.unwrap_or("The whole installation").into(),
        ["workflows", workflow, "triggers", id, ..] => {
            format!("{workflow}: {}", name.unwrap_or(id))
        }
        _ if name.is_some() => name.unwrap_or_default().into(),
        _ if route[1..] == *path => String::new(),
        ["runs", id, ..] => format!("Run {id}"),
        ["messages", id, ..] => format!("Message {id}"),
        ["notifications", id, ..] => format!("Notification {id}"),
        ["blackout-windows", id] => format!("Blackout window {id}"),
        ["closures", exchange, date] => format!("{exchange} on {date}"),
        [_, key, ..] => key.into(),
        _ => subject.clone(),
    };
    project.map(|project| format!("{thing}, of the project {project}")).unwrap_or(thing)
}
