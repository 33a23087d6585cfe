//! Jobs on Kubernetes. A step's pod starts with only the keeper, and gets its package through `exec`,
//! so no spec holds a secret, and a pod that Kubernetes made again would run nothing.

mod api;
mod config;
mod exec;
mod job;
mod pods;

use std::fs::File;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use async_trait::async_trait;
use reqwest::{Method, StatusCode};
use serde_json::{Value, json};
use tokio::sync::mpsc::Sender;
use tokio::sync::watch::Receiver;
use tokio::time::{Instant, timeout, timeout_at};
use tokio_util::task::AbortOnDropHandle;

use self::api::{Api, Refusal};
use self::pods::{Phase, Pod, Pods};
use super::{Chunk, Place, Runner, Spec, State, Trouble};
use crate::job::Failure;

const CONTAINER: &str = "step";
/// Their values are the step's name there, and the installation's.
const LABEL: &str = "sexton/command";
const OWNER_LABEL: &str = "sexton/installation";
/// What the runner's account must be allowed in its namespace: the verb, the group and the resource.
const RIGHTS: [(&str, &str, &str); 9] = [
    ("create", "batch", "jobs"),
    ("get", "batch", "jobs"),
    ("delete", "batch", "jobs"),
    ("list", "", "pods"),
    ("watch", "", "pods"),
    ("get", "", "pods/log"),
    ("get", "", "pods/exec"),
    ("create", "", "pods/exec"),
    ("list", "", "events"),
];
/// How long an image may fail to be pulled, unless the registry says that it has none.
const PULLING: Duration = Duration::from_mins(2);
const HOPELESS_PULLS: [&str; 6] =
    ["not found", "denied", "unauthorized", "unknown", "policy of Never", "invalid reference"];
/// How long to go on asking for the log of a pod that has ended.
const LOG_PATIENCE: Duration = Duration::from_secs(30);
/// How long the watch may take to tell what has just happened.
const LAG: Duration = Duration::from_secs(5);

pub struct Kubernetes {
    settings: Runner,
    owner: String,
    api: Arc<Api>,
    pods: Arc<Pods>,
    watch: OnceLock<AbortOnDropHandle<()>>,
}

impl Kubernetes {
    pub fn new(settings: &Runner, owner: &str) -> Result<Self, Trouble> {
        let api = Arc::new(Api::new(config::Access::new(settings)?)?);
        let (pods, watch) = Default::default();
        Ok(Self { settings: settings.clone(), owner: owner.into(), api, pods, watch })
    }

    fn subscribe(&self, name: &str) -> Receiver<Option<Pod>> {
        self.watch.get_or_init(|| {
            let watch = self.pods.clone().watch(self.api.clone(), self.owner.clone());
            AbortOnDropHandle::new(tokio::spawn(watch))
        });
        self.pods.subscribe(name)
    }

    /// Asks the API itself whether a step has a pod.
    async fn look(&self, name: &str) -> Result<bool, Trouble> {
        let list =
            self.api.call(Method::GET, &format!("pods?labelSelector={LABEL}%3D{name}")).await?;
        Ok(list["items"].get(0).map(|pod| self.pods.note(pod, false)).is_some())
    }

    /// A step's pod as it is now, and its changes. It has had one.
    async fn pod(&self, name: &str) -> Result<(Option<Pod>, Receiver<Option<Pod>>), Trouble> {
        let changes = self.subscribe(name);
        if changes.borrow().is_none() {
            self.look(name).await?;
        }
        let pod = changes.borrow().clone();
        Ok((pod, changes))
    }

    /// Runs a script in the step's folder, if its pod still runs.
    async fn exec(
        &self,
        name: &str,
        script: &str,
        input: Option<File>,
        output: Option<&Sender<Chunk>>,
    ) -> Result<Option<exec::Exit>, Trouble> {
        let (Some(Pod { name: pod, phase: Phase::Running, .. }), mut changes) =
            self.pod(name).await?
        else {
            return Ok(None);
        };
        let script = format!("cd /sexton || exit; {script}");
        match self.api.exec(&pod, &script, input, output).await {
            Err(_) if timeout(LAG, ending(&mut changes)).await.is_ok() => Ok(None),
            exit => exit.map(Some),
        }
    }

    /// Why a Job has no pod: a quota, a policy or a missing account.
    async fn obstacle(&self, name: &str) -> Result<Option<Failure>, Trouble> {
        if self.look(name).await? {
            return Ok(None);
        }
        if self.api.call(Method::GET, &format!("jobs/{name}")).await?.is_null() {
            return Err(Trouble::refused("its Job was deleted").public());
        }
        let path =
            format!("events?fieldSelector=involvedObject.name%3D{name},reason%3DFailedCreate");
        let events = self.api.call(Method::GET, &path).await?;
        let why = events["items"].as_array().and_then(|it| it.last()?["message"].as_str());
        let Some(why) = why else { return Ok(None) };
        let failure = Failure::new("unschedulable", format!("its pod cannot be made: {why}"));
        if why.contains("exceeded quota") { Ok(Some(failure)) } else { Err(failure.into()) }
    }

    async fn await_pod(&self, spec: &Spec<'_>) -> Result<(), Trouble> {
        let within = self.settings.start_within().map_err(|it| Trouble::refused(it.to_string()))?;
        let (mut changes, began) = (self.subscribe(spec.name), Instant::now());
        let (mut give_up_at, mut pause, mut obstacle) = (began + within, LAG / 2, None::<Failure>);
        loop {
            let phase = changes.borrow_and_update().clone().map(|pod| pod.phase);
            let has_pod = phase.is_some();
            let found = match phase {
                Some(Phase::Running) => return Ok(()),
                Some(Phase::Ended(State::Gone(Some(failure)))) => return Err(failure.into()),
                Some(Phase::Ended(_)) => {
                    return Err(Trouble::refused("its pod ended before it began").public());
                }
                Some(Phase::Pending(why)) => why,
                None if began.elapsed() < LAG / 2 => None,
                None => match self.obstacle(spec.name).await {
                    Err(trouble) if trouble.is_passing => None,
                    found => found?,
                },
            };
            // The first words about an image say more than those about backing off.
            let is_new = |it: &Failure| obstacle.as_ref().is_none_or(|old| old.reason != it.reason);
            if let Some(found) = found.filter(is_new) {
                if found.reason == "missing_image" {
                    let is_hopeless = HOPELESS_PULLS.iter().any(|it| found.message.contains(it));
                    let wait = if is_hopeless { Duration::ZERO } else { PULLING };
                    give_up_at = give_up_at.min(Instant::now() + wait);
                }
                (spec.note)(&format!("waiting, as {}", found.message));
                obstacle = Some(found);
            }
            if Instant::now() >= give_up_at {
                let late = "its pod has not started within the runner's `start_within`";
                return Err(obstacle.unwrap_or(Failure::new("not_started", late)).into());
            }
            let look_at = if has_pod { give_up_at } else { give_up_at.min(Instant::now() + pause) };
            let _ = timeout_at(look_at, changes.changed()).await;
            pause = (pause * 2).min(Duration::from_mins(1));
        }
    }

    async fn send_log(&self, pod: &str, log: &Sender<Chunk>) -> Result<(), Trouble> {
        let (client, _lane) = self.api.stream_client()?;
        let url = self.api.url(&format!("pods/{pod}/log?follow=true&container={CONTAINER}"));
        let mut response = self.api.send(client.get(url)).await??;
        while let Some(bytes) = response.chunk().await.map_err(|error| self.api.cut(error))? {
            let _ = log.send((0, bytes)).await;
        }
        Ok(())
    }
}

async fn ending(changes: &mut Receiver<Option<Pod>>) -> State {
    loop {
        if let Some(Pod { phase: Phase::Ended(state), .. }) = &*changes.borrow_and_update() {
            return state.clone();
        }
        if changes.changed().await.is_err() {
            return State::Alive;
        }
    }
}

#[async_trait]
impl Place for Kubernetes {
    async fn check(&self) -> Result<(), Trouble> {
        let (api, namespace) = (&self.api, &self.api.access.namespace);
        let url =
            format!("{}/apis/authorization.k8s.io/v1/selfsubjectaccessreviews", api.access.server);
        let mut missing = Vec::new();
        for (verb, group, path) in RIGHTS {
            let (resource, subresource) = path.split_once('/').unwrap_or((path, ""));
            let right = json!({
                "namespace": namespace, "verb": verb, "group": group,
                "resource": resource, "subresource": subresource,
            });
            let review = json!({ "spec": { "resourceAttributes": right } });
            let answer = api.send(api.calls.post(&url).json(&review)).await??.json::<Value>().await;
            if answer.map_err(|error| api.cut(error))?["status"]["allowed"] != true {
                missing.push(format!("{verb} {path}"));
            }
        }
        match missing.join(", ") {
            none if none.is_empty() => Ok(()),
            missing => {
                Err(Trouble::refused(format!("in `{namespace}`, its account may not {missing}")))
            }
        }
    }

    async fn create(&self, spec: &Spec<'_>) -> Result<(), Trouble> {
        let _changes = self.subscribe(spec.name);
        let job = job::job(spec, &self.owner, self.settings.pod.as_ref());
        // A misspelt field in `pod` would otherwise be dropped in silence.
        let request = self.api.calls.post(self.api.url("jobs?fieldValidation=Strict")).json(&job);
        match self.api.send(request).await? {
            // Answers that lie unread fill HTTP/2's window, and then the whole connection stalls.
            Ok(response) => drop(response.bytes().await),
            Err(Refusal { status: StatusCode::CONFLICT, .. }) => {}
            Err(refusal) => return Err(refusal.into()),
        }
        self.await_pod(spec).await
    }

    async fn launch(&self, name: &str, package: File) -> Result<(), Trouble> {
        let script =
            "[ -e begun ] || tar -xf - || exit; read -r pid <pid && kill -s HUP $pid; exit 0";
        match self.exec(name, script, Some(package), None).await? {
            // A command that ends at once takes the script along.
            None | Some(exec::Exit { code: 0 | 128.., .. }) => Ok(()),
            Some(exit) => {
                let why =
                    format!("its files cannot be unpacked (an image needs `tar`): {}", exit.said);
                Err(Failure::new("not_started", why).into())
            }
        }
    }

    async fn follow(&self, name: &str, log: &Sender<Chunk>) -> Result<State, Trouble> {
        let (Some(pod), mut changes) = self.pod(name).await? else {
            let job = self.api.call(Method::GET, &format!("jobs/{name}")).await?;
            return Ok(if job["status"]["succeeded"] == 1 {
                State::Succeeded { has_files: false }
            } else {
                State::Gone(None)
            });
        };
        let sent = self.send_log(&pod.name, log).await;
        let Ok(state) = timeout(LAG, ending(&mut changes)).await else {
            return sent.map(|()| State::Alive);
        };
        match sent {
            Err(trouble) if trouble.is_passing && pod.seen_at.elapsed() < LOG_PATIENCE => {
                Err(trouble)
            }
            _ => Ok(state),
        }
    }

    async fn stop(&self, name: &str) -> Result<(), Trouble> {
        self.exec(name, "read -r pid <pid && kill -s USR1 $pid", None, None).await.map(drop)
    }

    async fn fetch(&self, name: &str, tar: &Sender<Chunk>) -> Result<(), Trouble> {
        match self.exec(name, "tar -cf - result", None, Some(tar)).await? {
            Some(exec::Exit { code: 0, .. }) => Ok(()),
            Some(exit) => Err(Trouble::refused(exit.said).public()),
            None => Err(Trouble::refused("its pod is gone").public()),
        }
    }

    async fn remove(&self, name: &str) -> Result<(), Trouble> {
        let mut changes = self.subscribe(name);
        self.api.call(Method::DELETE, &format!("jobs/{name}?propagationPolicy=Background")).await?;
        let has_ended = matches!(&*changes.borrow(), Some(Pod { phase: Phase::Ended(_), .. }));
        if !has_ended && self.look(name).await? {
            let ended = timeout(Duration::from_mins(1), ending(&mut changes)).await;
            ended.map_err(|_| Trouble::passing("its pod is deleted, but has not ended"))?;
        }
        drop(changes);
        self.pods.forget(name);
        Ok(())
    }
}
