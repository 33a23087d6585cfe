//! How each step's pod stands, from one watch for all of them.

use std::sync::Arc;
use std::time::{Duration, Instant};

use foldhash::{HashMap, HashSet};
use parking_lot::Mutex;
use reqwest::Method;
use serde_json::Value;
use tokio::sync::watch;

use super::api::Api;
use super::{CONTAINER, LABEL, OWNER_LABEL};
use crate::job::Failure;
use crate::runners::place::missing_image;
use crate::runners::{State, Trouble};

#[derive(Clone, Debug)]
pub struct Pod {
    pub name: String,
    pub phase: Phase,
    /// When it was first seen in that phase.
    pub seen_at: Instant,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Phase {
    /// With what keeps it from starting, if that is known.
    Pending(Option<Failure>),
    Running,
    Ended(State),
}

impl Pod {
    pub fn read(pod: &Value, is_deleted: bool) -> Self {
        let status = &pod["status"];
        let list = |field: &str| status[field].as_array().into_iter().flatten();
        let condition =
            |kind, value| list("conditions").find(|it| it["type"] == kind && it["status"] == value);
        let message = |of: &Value| of["message"].as_str().unwrap_or_default().trim().to_owned();
        let own = list("containerStatuses").find(|it| it["name"] == CONTAINER);
        let state = &own.unwrap_or(&Value::Null)["state"];
        let ended = &state["terminated"];
        let evicted = Some(status).filter(|it| it["reason"].is_string() && it["phase"] == "Failed");
        let evicted = evicted.or(condition("DisruptionTarget", "True"));
        let phase = if ended["exitCode"] == 0 {
            // With files to give, it would still be running.
            Phase::Ended(State::Succeeded { has_files: false })
        } else if is_deleted || ended.is_object() || status["phase"] == "Failed" {
            Phase::Ended(State::Gone(match (ended["reason"].as_str(), evicted) {
                (Some("OOMKilled"), _) => Some(Failure::out_of_memory()),
                (Some("StartError" | "ContainerCannotRun"), _) => {
                    Some(Failure::cannot_start(&message(ended)))
                }
                (_, why) => why.map(|why| {
                    Failure::new("evicted", format!("its pod was evicted: {}", message(why)))
                }),
            }))
        } else if state["running"].is_object() {
            Phase::Running
        } else if let Some(why) = condition("PodScheduled", "False") {
            let why = format!("its pod cannot be scheduled: {}", message(why));
            Phase::Pending(Some(Failure::new("unschedulable", why)))
        } else {
            let waits = list("initContainerStatuses").chain(own).find_map(|container| {
                let waiting = &container["state"]["waiting"];
                let (reason, why) = (waiting["reason"].as_str()?, waiting["message"].as_str()?);
                Some(match reason.contains("Image") {
                    true => missing_image(container["image"].as_str()?, why),
                    false => Failure::new("not_started", format!("its pod cannot start: {why}")),
                })
            });
            Phase::Pending(waits)
        };
        let name = pod["metadata"]["name"].as_str().unwrap_or_default().into();
        Self { name, phase, seen_at: Instant::now() }
    }
}

/// Each step's pod, or `None` while it has none that is known.
#[derive(Default)]
pub struct Pods(Mutex<HashMap<String, watch::Sender<Option<Pod>>>>);

impl Pods {
    pub fn subscribe(&self, step: &str) -> watch::Receiver<Option<Pod>> {
        self.0.lock().entry(step.into()).or_default().subscribe()
    }

    /// Forgets a step, unless somebody still follows it.
    pub fn forget(&self, step: &str) {
        let mut pods = self.0.lock();
        if pods.get(step).is_some_and(|pod| pod.is_closed()) {
            pods.remove(step);
        }
    }

    /// Takes a pod as the API has it, and returns its step.
    pub fn note<'p>(&self, pod: &'p Value, is_deleted: bool) -> &'p str {
        let step = pod["metadata"]["labels"][LABEL].as_str().unwrap_or_default();
        let new = Pod::read(pod, is_deleted);
        self.0.lock().entry(step.into()).or_default().send_if_modified(|known| {
            // A list may be older than the watch, and no pod goes back.
            let is_news = match known.as_ref().map(|it| &it.phase) {
                Some(Phase::Ended(_)) => false,
                Some(Phase::Running) => matches!(new.phase, Phase::Ended(_)),
                Some(Phase::Pending(_)) if new.phase == Phase::Pending(None) => false,
                pending => pending != Some(&new.phase),
            };
            if is_news {
                *known = Some(new);
            }
            is_news
        });
        if is_deleted {
            self.forget(step);
        }
        step
    }

    /// Keeps them up to date, for as long as it is polled.
    pub async fn watch(self: Arc<Self>, api: Arc<Api>, owner: String) {
        loop {
            if let Err(trouble) = self.watch_once(&api, &owner).await {
                tracing::debug!("the watch of pods was cut: {trouble:?}");
            }
            tokio::time::sleep(Duration::from_secs(1)).await;
        }
    }

    async fn watch_once(&self, api: &Api, owner: &str) -> Result<(), Trouble> {
        let path = format!("pods?labelSelector={OWNER_LABEL}%3D{owner}");
        let had_pods = Vec::from_iter(
            self.0.lock().iter().filter(|(_, pod)| pod.borrow().is_some()).map(|it| it.0.clone()),
        );
        let list = api.call(Method::GET, &path).await?;
        let pods = list["items"].as_array().into_iter().flatten();
        let listed = HashSet::from_iter(pods.map(|pod| self.note(pod, false)));
        for step in had_pods.iter().filter(|step| !listed.contains(step.as_str())) {
            self.note(&serde_json::json!({ "metadata": { "labels": { LABEL: step } } }), true);
        }
        let version = list["metadata"]["resourceVersion"].as_str().unwrap_or_default();
        let url = api.url(&format!("{path}&watch=1&resourceVersion={version}"));
        let (mut response, mut unread) = (api.send(api.calls.get(url)).await??, Vec::new());
        while let Some(bytes) = response.chunk().await.map_err(|error| api.cut(error))? {
            unread.extend(bytes);
            while let Some(end) = unread.iter().position(|byte| *byte == b'\n') {
                let event: Value = serde_json::from_slice(&unread[..end]).unwrap_or_default();
                unread.drain(..=end);
                if event["object"]["kind"] == "Pod" {
                    self.note(&event["object"], event["type"] == "DELETED");
                }
            }
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn an_older_list_does_not_hide_why_a_pod_waits() {
        let (pods, metadata) = (Pods::default(), json!({ "labels": { LABEL: "step" } }));
        let condition = json!({ "type": "PodScheduled", "status": "False", "message": "no room" });
        pods.note(&json!({ "metadata": metadata, "status": { "conditions": [condition] } }), false);
        pods.note(&json!({ "metadata": metadata }), false);
        let why = Failure::new("unschedulable", "its pod cannot be scheduled: no room");
        let phase = pods.subscribe("step").borrow().clone().unwrap().phase;
        assert_eq!(phase, Phase::Pending(Some(why)));
    }
}
