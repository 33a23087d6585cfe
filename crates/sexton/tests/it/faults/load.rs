//! The workflows of the fault tests, and the files and service in which their steps record each
//! execution.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use jiff::Timestamp;
use serde_json::Value;

use super::node::Node;
use crate::Folder;
use crate::runners::places::Place;
use crate::stand_in::StandIn;

/// What one run of a `paid` workflow spends; its budget is one token more.
pub const PRICE: u64 = 100;

/// An execution, as its step recorded it outside Sexton.
pub struct Mark {
    pub run: i64,
    pub step: String,
    pub item: Option<u32>,
    pub attempt: u64,
    /// When the call arrived, by the test's own clock; `None` for a command.
    pub at: Option<Timestamp>,
}

pub struct Load {
    service: StandIn,
    /// Commands append to `marks` and `overlaps` here.
    files: Folder,
    /// The same for those on Kubernetes.
    files_of_pods: Option<PathBuf>,
    /// The workflows that have commands.
    pub with_commands: Vec<String>,
    began: (Instant, Timestamp),
    /// The workflows that have a slot each second, with the time by which each was deployed.
    pub schedules: BTreeMap<String, Timestamp>,
    /// In tokens.
    pub allowance: u64,
}

impl Load {
    pub fn new(paid_runs: u64) -> Self {
        Self {
            service: StandIn::answering("200 OK"),
            files: Folder::with(&[("marks", ""), ("overlaps", "")]),
            files_of_pods: None,
            with_commands: Vec::new(),
            began: (Instant::now(), Timestamp::now()),
            schedules: BTreeMap::new(),
            allowance: paid_runs * PRICE + PRICE / 2,
        }
    }

    fn call(&self, id: &str) -> String {
        self.request(id, "", "")
    }

    /// A step that records each execution at the service. `more` are further keys.
    fn request(&self, id: &str, item: &str, more: &str) -> String {
        let url =
            format!("{}/{{{{ run.id }}}}/{id}/{{{{ run.attempt }}}}/{item}", self.service.url);
        format!("{{ id: {id}, {more} http: {{ url: '{url}' }} }}")
    }

    fn command(&self, script: &str) -> String {
        Self::command_in(self.files.path(), script)
    }

    fn command_in(folder: &Path, script: &str) -> String {
        let folder = folder.display();
        format!(
            "{{ id: a, working_dir: '{folder}', run: 'echo $SEXTON_RUN_ID/a/$SEXTON_ATTEMPT >> marks; {script}' }}"
        )
    }

    pub fn schedule(&mut self, node: &Node, name: &str, top: &str, policy: &str, steps: &str) {
        let text = format!(
            "{{ {top} on: {{ schedule: {{ cron: '* * * * * *' }} }}, policy: {{ disable_after: 0, {policy} }}, steps: [{steps}] }}"
        );
        node.ok("PUT", &format!("/workflows/{name}?deploy=true"), &text);
        self.schedules.insert(name.into(), Timestamp::now());
        self.with_commands.extend(steps.contains("run: ").then(|| name.into()));
    }

    /// A step that holds a file lock for `seconds`, and records an overlap if the lock was taken.
    fn exclusive(&self, lock: &str, seconds: f64) -> String {
        self.under_lock(lock, &format!("sleep {seconds}"))
    }

    /// Like [`Self::exclusive`], but the first execution holds the lock until it is killed, and
    /// later executions end at once.
    pub fn exclusive_until_killed(&self, lock: &str) -> String {
        self.under_lock(lock, "if mkdir held; then sleep 3600; fi")
    }

    /// Whether a step from [`Self::exclusive_until_killed`] has taken its lock.
    pub fn is_lock_held(&self) -> bool {
        self.files.path().join("held").exists()
    }

    fn under_lock(&self, lock: &str, script: &str) -> String {
        self.command(&format!(
            "exec 9> {lock}.lock; flock -n 9 || echo {lock} $SEXTON_RUN_ID >> overlaps; {script}"
        ))
    }

    /// Deploys the test's workflows. Those whose name starts with `retried` have one retry.
    pub fn deploy(&mut self, node: &Node, plain: usize, lease: Duration) {
        let (one, two) = (self.call("a"), format!("{}, {}", self.call("a"), self.call("b")));
        node.ok("PUT", "/workflows/asked?deploy=true", &format!("steps: [{one}]"));
        node.ok("PUT", "/allowances?project=paid", &format!(r#"{{"tokens": {}}}"#, self.allowance));
        let retry = "retries: 1, retry_delay: 0s";
        for number in 0..plain {
            let steps = if number % 4 < 2 { &one } else { &two };
            let (kind, policy) = if number % 2 == 0 { ("plain", "") } else { ("retried", retry) };
            self.schedule(
                node,
                &format!("{kind}{number}"),
                "",
                &format!("overlap: allow, {policy}"),
                steps,
            );
        }
        self.deploy_batches(node, retry);
        self.deploy_join(node);
        let long = lease.as_secs_f64() * 3.0;
        for (name, policy, seconds) in
            [("short", "", 1.2), ("long", "", long), ("retried-long", retry, long)]
        {
            self.schedule(node, name, "", policy, &self.exclusive(name, seconds));
        }
        let spend =
            self.command(&format!(r#"echo {{\"input_tokens\": {PRICE}}} >> $SEXTON_USAGE"#));
        let budget = format!("overlap: allow, budget: {{ input_tokens: {} }}", PRICE + 1);
        for number in 0..3 {
            let grouped = self.exclusive("group", 0.6);
            self.schedule(node, &format!("grouped{number}"), "concurrency_group: g,", "", &grouped);
            self.schedule(node, &format!("paid{number}"), "project: paid,", &budget, &spend);
        }
    }

    /// Deploys `pod-short` and `pod-long`. Nothing may interrupt them, so a folder will do as a lock.
    pub fn deploy_pods(&mut self, node: &Node, runner: &Place, lease: Duration) {
        let settings: Value = toml::from_str(&runner.settings).unwrap();
        node.ok("PUT", "/runners/there", &settings.to_string());
        let top = runner.keys().replace('\n', ",");
        for (name, seconds) in [("pod-short", 1), ("pod-long", lease.as_secs() * 4)] {
            let script = format!(
                "mkdir {name} || echo {name} $SEXTON_RUN_ID >> overlaps; sleep {seconds}; rmdir {name}"
            );
            self.schedule(node, name, &top, "", &Self::command_in(runner.shared.path(), &script));
        }
        self.files_of_pods = Some(runner.shared.path().into());
    }

    /// Deploys two workflows with items, a child and `finally`. One times out while its child waits.
    fn deploy_batches(&mut self, node: &Node, retry: &str) {
        let finally = format!("finally: [{}],", self.call("tidy"));
        let items = self.request("each", "{{ index }}", "for_each: [a, b, c], max_parallel: 2,");
        for (name, policy, wait) in [("retried-batch", retry, "1s"), ("cut", "timeout: 2s", "1h")] {
            let child = format!("{{ {finally} steps: [{{ id: control, wait: {wait} }}] }}");
            node.ok("PUT", &format!("/workflows/child-of-{name}?deploy=true"), &child);
            let steps = format!("{items}, {{ id: control, workflow: child-of-{name} }}");
            self.schedule(node, name, &finally, &format!("overlap: allow, {policy}"), &steps);
        }
    }

    /// Deploys `joined`, which joins `left` and `right`. Each date has two slots of both.
    fn deploy_join(&mut self, node: &Node) {
        let step = self.call("a");
        let sides = ["left", "right"];
        for name in sides {
            node.ok("PUT", &format!("/workflows/{name}?deploy=true"), &format!("steps: [{step}]"));
        }
        let join = format!(
            "{{ on: {{ after: {{ all: [left, right] }} }}, policy: {{ overlap: allow, disable_after: 0 }}, steps: [{step}] }}"
        );
        node.ok("PUT", "/workflows/joined?deploy=true", &join);
        let date =
            r#"date: "{{ 2100 + (trigger.scheduled_for | date('%M%S') | int) // 2 }}-01-01","#;
        sides.into_iter().for_each(|name| self.schedule(node, name, date, "overlap: allow", &step));
    }

    pub fn marks(&self) -> Vec<Mark> {
        let mark = |text: &str, at| {
            let parts: Vec<_> = text.trim_start_matches('/').split('/').collect();
            let (run, attempt) = (parts[0].parse().unwrap(), parts[2].parse().unwrap());
            let item = parts.get(3).and_then(|index| index.parse().ok());
            Mark { run, step: parts[1].into(), item, attempt, at }
        };
        let (instant, time) = self.began;
        let calls = self.service.sent().into_iter();
        let calls = calls.map(|sent| mark(&sent.path, Some(time + (sent.at - instant))));
        calls.chain(self.lines("marks").iter().map(|line| mark(line, None))).collect()
    }

    pub fn overlaps(&self) -> Vec<String> {
        self.lines("overlaps")
    }

    fn lines(&self, file: &str) -> Vec<String> {
        let of_pods =
            self.files_of_pods.iter().flat_map(|it| std::fs::read_to_string(it.join(file)));
        let text = self.files.read(file) + &String::from_iter(of_pods);
        text.lines().map(str::to_owned).collect()
    }
}

/// Submits runs until `stop` is set. Each submission goes to the nodes in turn, with one
/// idempotency key, until a node accepts it. Returns the acknowledged ids.
pub fn submit(nodes: &[Arc<Node>], stop: &AtomicBool) -> Vec<i64> {
    let (mut ids, mut nodes) = (Vec::new(), nodes.iter().cycle());
    while !stop.load(Ordering::SeqCst) {
        ids.push(crate::server::eventually("a submission to be taken", || {
            let request = nodes.next()?.request("POST", "/workflows/asked/runs");
            let request = request.header("Idempotency-Key", ids.len());
            let response = request.timeout(Duration::from_millis(500)).send().ok()?;
            response.error_for_status().ok()?.json::<Value>().ok()?["id"].as_i64()
        }));
        std::thread::sleep(Duration::from_millis(40));
    }
    ids
}
