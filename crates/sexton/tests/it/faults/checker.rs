//! Reads the run history through the API, and compares it with what the steps really did.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use jiff::{SignedDuration, Timestamp};
use serde_json::Value;

use super::load::{Load, Mark, PRICE};
use super::node::Node;
use crate::runners::places::Place;

/// How long the nodes get to end every run, once the faults are over. A busy machine has a backlog.
const SETTLING: Duration = Duration::from_secs(300);
/// How far a node's clock may lead the database's, with room to spare.
const MAX_EARLY: SignedDuration = SignedDuration::from_millis(500);

#[derive(Default)]
pub struct Findings {
    /// The violations of each invariant.
    pub violations: BTreeMap<&'static str, Vec<String>>,
    pub slots: usize,
    pub joined_dates: usize,
    pub marks: usize,
    /// How many steps have succeeded on Kubernetes.
    pub pods: usize,
    pub outcomes: BTreeMap<String, usize>,
}

pub fn time(value: &Value) -> Timestamp {
    value.as_str().unwrap().parse().unwrap()
}

fn text<'a>(run: &'a Value, key: &str) -> &'a str {
    run[key].as_str().unwrap()
}

/// Until `stop` is set, looks for children that have not ended although their parents have. Returns
/// those, and how many children it has looked at.
pub fn watch_children(nodes: &[Arc<Node>], stop: &AtomicBool) -> (Vec<Value>, usize) {
    let (mut orphans, mut seen) = (Vec::new(), 0);
    for node in nodes.iter().cycle().take_while(|_| !stop.load(Ordering::SeqCst)) {
        let get = |path: &str| {
            let response = node.request("GET", path).timeout(Duration::from_millis(500)).send();
            response.ok()?.error_for_status().ok()?.json::<Value>().ok()
        };
        let children = get("/runs?search=child-of&status=queued,running").unwrap_or_default();
        for child in children["items"].as_array().into_iter().flatten().rev().take(4) {
            // The parent is read first, as the child may end at any moment.
            let Some(parent) = get(&format!("/runs/{}", child["parent"]["run"])) else { break };
            let child = get(&format!("/runs/{}", child["id"])).filter(|_| parent["ended"] == true);
            orphans.extend(child.filter(|child| child["ended"] == false));
            seen += 1;
        }
        std::thread::sleep(Duration::from_millis(200));
    }
    (orphans, seen)
}

/// Checks every run up to now. The schedules keep running meanwhile.
pub fn check(node: &Node, load: &Load, acknowledged: &[i64]) -> Findings {
    let last = Timestamp::now().as_second() + 1;
    let until = Timestamp::from_second(last + 1).unwrap();
    let began = Instant::now();
    let is_settled = || {
        let later = node.runs(&format!("from={until}"));
        let going = BTreeSet::from_iter(later.iter().map(|run| text(run, "workflow")));
        let unended = format!("until={until}&status=queued,running,retrying");
        load.schedules.keys().all(|name| going.contains(name.as_str()))
            && node.runs(&unended).is_empty()
    };
    while !is_settled() && began.elapsed() < SETTLING {
        std::thread::sleep(Duration::from_secs(1));
    }
    let (runs, marks) = (node.runs(&format!("until={until}")), load.marks());
    let later = node.runs(&format!("from={until}"));
    let mut findings = Findings { marks: marks.len(), ..Findings::default() };
    findings.slots(&runs, load, last);
    findings.submissions(&runs, acknowledged);
    findings.joins(node, &runs);
    findings.executions(node, &runs, &later, &marks);
    load.overlaps().into_iter().for_each(|overlap| findings.violate("no overlap", overlap));
    findings.allowance(node, &runs, &marks, load.allowance);
    for run in &runs {
        *findings.outcomes.entry(text(run, "status").into()).or_default() += 1;
        if run["ended_at"].is_null() {
            findings.violate("no run stuck", run);
        }
        if text(run, "workflow").starts_with("pod-") && run["started_at"].is_string() {
            match text(run, "status") {
                "succeeded" => findings.pods += 1,
                _ => findings.violate("no step on Kubernetes disturbed", run),
            }
        }
    }
    findings
}

impl Findings {
    pub fn violate(&mut self, invariant: &'static str, how: impl ToString) {
        self.violations.entry(invariant).or_default().push(how.to_string());
    }

    /// Pauses the workflows that have commands, and waits for all traces of those to go.
    pub fn leftovers(&mut self, nodes: &[Arc<Node>], load: &Load, runner: Option<&Place>) {
        for name in &load.with_commands {
            nodes[0].ok("POST", &format!("/workflows/{name}/pause"), "");
        }
        let find = || {
            let files = nodes.iter().flat_map(|node| crate::runners::command_files(&node.folder));
            Vec::from_iter(files.chain(runner.map(Place::contents)).filter(|it| !it.is_empty()))
        };
        let began = Instant::now();
        while !find().is_empty() && began.elapsed() < SETTLING {
            std::thread::sleep(Duration::from_secs(1));
        }
        find().into_iter().for_each(|left| self.violate("nothing left behind", left));
    }

    fn slots(&mut self, runs: &[Value], load: &Load, last: i64) {
        let mut counts: BTreeMap<(&str, i64), usize> = BTreeMap::new();
        for run in runs.iter().filter(|run| run["cause"] == "schedule") {
            let slot = time(&run["scheduled_for"]).as_second();
            *counts.entry((text(run, "workflow"), slot)).or_default() += 1;
        }
        self.slots = counts.len();
        for (workflow, deployed) in &load.schedules {
            (deployed.as_second() + 1..=last)
                .for_each(|slot| _ = counts.entry((workflow, slot)).or_default());
        }
        for ((workflow, slot), count) in counts.into_iter().filter(|(_, count)| *count != 1) {
            self.violate("one run for each slot", format!("{workflow} has {count} for {slot}"));
        }
    }

    /// Each date for which both sides have succeeded has one joined run, and no other date has any.
    fn joins(&mut self, node: &Node, settled: &[Value]) {
        let complete = |runs: &[Value]| {
            let dates = |side: &str| {
                let own =
                    runs.iter().filter(|it| it["workflow"] == side && it["status"] == "succeeded");
                BTreeSet::from_iter(own.map(|run| text(run, "date").to_owned()))
            };
            &dates("left") & &dates("right")
        };
        let (began, needed) = (Instant::now(), complete(settled));
        let mut counts = BTreeMap::<String, usize>::new();
        while !needed.iter().all(|date| counts.contains_key(date)) && began.elapsed() < SETTLING {
            counts.clear();
            for run in node.runs("workflow=joined") {
                *counts.entry(text(&run, "date").into()).or_default() += 1;
            }
        }
        self.joined_dates = needed.len();
        let allowed = complete(&[node.runs("workflow=left"), node.runs("workflow=right")].concat());
        needed.into_iter().for_each(|date| _ = counts.entry(date).or_default());
        for (date, count) in counts {
            if count != usize::from(allowed.contains(&date)) {
                self.violate("one joined run for each date", format!("{date} has {count}"));
            }
        }
    }

    fn submissions(&mut self, runs: &[Value], acknowledged: &[i64]) {
        let asked = runs.iter().filter(|run| run["workflow"] == "asked");
        let stored = BTreeSet::from_iter(asked.map(|run| run["id"].as_i64().unwrap()));
        let distinct = BTreeSet::from_iter(acknowledged.iter().copied());
        for id in stored.symmetric_difference(&distinct) {
            let how = if stored.contains(id) { "is a second one for its key" } else { "is lost" };
            self.violate("every submission kept", format!("run {id} {how}"));
        }
        if distinct.len() < acknowledged.len() {
            self.violate("every submission kept", "two keys were answered with one run");
        }
    }

    fn executions(&mut self, node: &Node, runs: &[Value], later: &[Value], marks: &[Mark]) {
        let mut by_run: BTreeMap<i64, Vec<&Mark>> = BTreeMap::new();
        marks.iter().for_each(|mark| by_run.entry(mark.run).or_default().push(mark));
        for run in runs {
            let marks = by_run.remove(&run["id"].as_i64().unwrap()).unwrap_or_default();
            // An unended run is reported as stuck, and its marks may be newer than its record, so
            // skip it.
            if run["ended_at"].is_null() {
                continue;
            }
            let allowed = 1 + u64::from(text(run, "workflow").starts_with("retried"));
            for step in run["steps"].as_array().unwrap() {
                let own = marks.iter().filter(|mark| step["id"] == mark.step);
                if step["id"] == "each" {
                    self.items(node, run, &own.copied().collect::<Vec<_>>());
                    continue;
                }
                let attempts: Vec<_> = own.map(|mark| mark.attempt).collect();
                let recorded = step["executions"].as_u64().unwrap();
                let once_each = BTreeSet::from_iter(&attempts).len() == attempts.len();
                if !once_each || attempts.len() as u64 > recorded || recorded > allowed {
                    self.violate("no step twice", format!("in attempts {attempts:?} of {run}"));
                }
                if step["id"] == "tidy" && recorded != u64::from(run["started_at"].is_string()) {
                    self.violate("finally once", run);
                }
                if step["status"] == "succeeded" && attempts.is_empty() && step["id"] != "control" {
                    self.violate("no false success", run);
                }
            }
            let slot = time(&run["scheduled_for"]);
            let seen_early = marks.iter().flat_map(|mark| mark.at).any(|at| at + MAX_EARLY < slot);
            let started_early = run["started_at"].is_string() && time(&run["started_at"]) < slot;
            if run["cause"] == "schedule" && (seen_early || started_early) {
                self.violate("nothing early", run);
            }
        }
        later.iter().for_each(|run| drop(by_run.remove(&run["id"].as_i64().unwrap())));
        for run in by_run.keys() {
            self.violate("no step twice", format!("run {run} was executed, and has no record"));
        }
    }

    /// Each execution of an item has a try on record, and none follows a success.
    fn items(&mut self, node: &Node, run: &Value, marks: &[&Mark]) {
        let items = node.ok("GET", &format!("/runs/{}/steps/each/items", run["id"]), "");
        for index in 0..3 {
            let own = marks.iter().filter(|mark| mark.item == Some(index as u32));
            let attempts: Vec<_> = own.map(|mark| mark.attempt).collect();
            let item = &items["items"][index];
            let tries = item["tries"].as_array().map_or(&[][..], Vec::as_slice);
            let once_each = BTreeSet::from_iter(&attempts).len() == attempts.len();
            let follows_success = tries.iter().rev().skip(1).any(|it| it["status"] == "succeeded");
            if !once_each || attempts.len() > tries.len() || follows_success {
                self.violate("no item twice", format!("in attempts {attempts:?}: {item} of {run}"));
            }
            if item["status"] == "succeeded" && attempts.is_empty() {
                self.violate("no false success", format!("{item} of {run}"));
            }
        }
    }

    /// An interrupted command may have spent tokens without reporting them.
    fn allowance(&mut self, node: &Node, runs: &[Value], marks: &[Mark], allowance: u64) {
        let paid = runs.iter().filter(|run| run["project"] == "paid");
        let reported = paid.filter(|run| run["status"] != "interrupted");
        let reported = BTreeSet::from_iter(reported.map(|run| run["id"].as_i64().unwrap()));
        let seen = marks.iter().filter(|mark| reported.contains(&mark.run)).count() as u64 * PRICE;
        let accounts = node.ok("GET", "/allowances", "");
        let counted = accounts["items"][0]["spent"]["input_tokens"].as_u64().unwrap_or(0);
        if seen > counted || counted > allowance {
            let how = format!("{seen} seen, {counted} counted, {allowance} allowed");
            self.violate("no allowance passed", how);
        }
    }
}
