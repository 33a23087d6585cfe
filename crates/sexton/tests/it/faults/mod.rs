//! Real servers under load and under faults, judged by `checker`.
//! docs/operations/reliability.md says how to run the long forms. The seed fixes the faults and
//! their lengths, not what they happen to hit.

mod checker;
mod load;
pub mod node;
mod proxy;

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, mpsc};
use std::thread::sleep;
use std::time::{Duration, Instant};

use jiff::Timestamp;
use sexton_store::testing::PostgresServer;

use self::checker::{check, time, watch_children};
use self::load::Load;
use self::node::{Clock, Node};
use self::proxy::Trap;
use crate::databases::psql;
use crate::runners::places::{Kind, Place};
use crate::server::eventually;

/// The shortest lease allowed, so that many faults can outlast it.
const LEASE: Duration = Duration::from_secs(3);
/// About as long as the faults that outlast the lease, so that some commands are lost.
const LOST_AFTER: Duration = Duration::from_secs(6);
const HOUR: i64 = 3600;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Fault {
    Kill,
    Stop,
    Freeze,
    FreezeInTransaction,
    Partition,
    CutBeforeCommit,
    CutAfterCommit,
    ClockForward,
    ClockBack,
    DatabaseCrash,
    DatabaseClock,
}

use Fault::*;

const OF_NODES: [Fault; 9] = [
    Kill,
    Stop,
    Freeze,
    FreezeInTransaction,
    Partition,
    CutBeforeCommit,
    CutAfterCommit,
    ClockForward,
    ClockBack,
];

struct Cluster {
    nodes: Vec<Arc<Node>>,
    postgres: Option<(Mutex<PostgresServer>, Clock)>,
    /// A Kubernetes that some of the steps run on.
    runner: Option<Place>,
    /// The faults that have taken effect.
    done: Mutex<BTreeMap<Fault, usize>>,
}

impl Cluster {
    fn sqlite() -> Self {
        let nodes = vec![Node::start(None, &[])];
        Self { nodes, postgres: None, runner: None, done: Mutex::default() }
    }

    fn postgres(is_hasty: bool) -> Self {
        let server = PostgresServer::start();
        let clock = Clock::in_folder(server.folder.path());
        server.restart(&clock.variables());
        let hasty = [("lease", LEASE), ("lost-after", LOST_AFTER)].into_iter().filter(|_| is_hasty);
        let arguments = Vec::from_iter(hasty.map(|(flag, time)| format!("--{flag}={time:?}")));
        let nodes = (0..3).map(|_| Node::start(Some(server.port), &arguments)).collect();
        Self { nodes, postgres: Some((server.into(), clock)), runner: None, done: Mutex::default() }
    }

    /// Inflicts the faults in rounds. In a round the nodes suffer faults in parallel, and the
    /// database may crash. The database's clock steps only between rounds.
    fn suffer(&self, faults: &[Fault], seed: u64) {
        let mut random = fastrand::Rng::with_seed(seed);
        let plan: Vec<_> = faults.iter().map(|fault| (*fault, random.f64())).collect();
        for round in plan.split_inclusive(|(fault, _)| *fault == DatabaseClock) {
            let (steps, others): (Vec<_>, Vec<_>) =
                round.iter().partition(|it| it.0 == DatabaseClock);
            let next = AtomicUsize::new(0);
            std::thread::scope(|scope| {
                for node in &self.nodes {
                    scope.spawn(|| {
                        while let Some((fault, size)) =
                            others.get(next.fetch_add(1, Ordering::SeqCst))
                        {
                            self.inflict(*fault, node, *size);
                            sleep(Duration::from_millis(600));
                        }
                    });
                }
            });
            steps.iter().for_each(|(fault, size)| self.inflict(*fault, &self.nodes[0], *size));
        }
    }

    /// Returns when the fault is over. `size` is between 0 and 1.
    fn inflict(&self, fault: Fault, node: &Arc<Node>, size: f64) {
        let past_the_lease = LEASE.mul_f64(1.7 + size / 3.0);
        let wait_for_trap = |trap| node.proxy.as_ref().unwrap().wait_for_trap(trap, LEASE * 4);
        match fault {
            Kill | Stop => {
                node.end(if fault == Kill { "KILL" } else { "TERM" });
                // Half the time the node stays down until the others rescue its runs. Otherwise it
                // rescues them itself.
                if size > 0.5 && self.postgres.is_some() {
                    sleep(past_the_lease);
                }
                node.revive();
                sleep(Duration::from_secs_f64(size / 2.0));
            }
            Freeze => {
                node.signal("STOP");
                sleep(past_the_lease);
                node.signal("CONT");
            }
            FreezeInTransaction => {
                let (node, (thawed, wait)) = (node.clone(), mpsc::channel());
                let hold = move || {
                    node.signal("STOP");
                    sleep(past_the_lease);
                    node.signal("CONT");
                    thawed.send(()).unwrap();
                };
                if !wait_for_trap(Trap::Hold(Box::new(hold))) {
                    return;
                }
                wait.recv().unwrap();
            }
            Partition => node.proxy.as_ref().unwrap().partition(past_the_lease.mul_f64(size + 0.1)),
            CutBeforeCommit if !wait_for_trap(Trap::CutBefore) => return,
            CutAfterCommit if !wait_for_trap(Trap::CutAfter) => return,
            CutBeforeCommit | CutAfterCommit => {}
            ClockForward | ClockBack => {
                let step = if size < 0.5 { 2 } else { HOUR };
                node.clock.set(if fault == ClockBack { -step } else { step });
                sleep(LEASE);
                node.clock.set(0);
            }
            DatabaseCrash => {
                let (server, clock) = self.postgres.as_ref().unwrap();
                let server = server.lock().unwrap();
                server.crash();
                sleep(past_the_lease.mul_f64(size));
                server.restart(&clock.variables());
            }
            DatabaseClock => {
                let (_, clock) = self.postgres.as_ref().unwrap();
                // Begin with the right time, so that the nodes notice that their own clocks are
                // right again before the database's clock jumps.
                for (step, length) in
                    [(0, LEASE / 2), (HOUR, LEASE), (-2, LEASE / 2), (0, LEASE / 2)]
                {
                    clock.set(step);
                    sleep(length);
                }
            }
        }
        *self.done.lock().unwrap().entry(fault).or_default() += 1;
    }

    /// Runs the load through the faults, prints the figures, and fails if an invariant is violated.
    fn prove(&self, faults: &[Fault], seed: u64, schedules: usize, least_slots: usize) {
        let mut load = Load::new(faults.len() as u64);
        load.deploy(&self.nodes[0], schedules, LEASE);
        self.runner.iter().for_each(|runner| load.deploy_pods(&self.nodes[0], runner, LEASE));
        let (began, stop) = (Instant::now(), AtomicBool::new(false));
        let (acknowledged, (orphans, children)) = std::thread::scope(|scope| {
            let watcher = scope.spawn(|| watch_children(&self.nodes, &stop));
            let client = scope.spawn(|| load::submit(&self.nodes, &stop));
            let suffered = scope.spawn(|| self.suffer(faults, seed)).join();
            sleep(
                Duration::from_secs((least_slots / schedules) as u64)
                    .saturating_sub(began.elapsed()),
            );
            stop.store(true, Ordering::SeqCst);
            (suffered.and(client.join()).unwrap(), watcher.join().unwrap())
        });
        let length = began.elapsed().as_secs();
        let mut findings = check(&self.nodes[0], &load, &acknowledged);
        orphans.iter().for_each(|child| findings.violate("no child outlives its parent", child));
        findings.leftovers(&self.nodes, &load, self.runner.as_ref());
        let done = self.done.lock().unwrap().clone();
        let logs: String = self.nodes.iter().map(|node| node.folder.read("log")).collect();
        println!(
            "seed {seed}, {length} s: {} faults {done:?}\n{} slots, {} joined dates, {} steps on Kubernetes, {} submissions, {} executions seen, {} leases lost\n{:?}",
            done.values().sum::<usize>(),
            findings.slots,
            findings.joined_dates,
            findings.pods,
            acknowledged.len(),
            findings.marks,
            logs.matches("has joined again").count(),
            findings.outcomes,
        );
        for (invariant, cases) in &findings.violations {
            println!(
                "{invariant}: {} violations, such as {:#?}",
                cases.len(),
                &cases[..cases.len().min(3)]
            );
        }
        assert!(findings.violations.is_empty(), "an invariant was violated");
        assert!(!logs.contains("panicked") && !logs.contains("set aside"));
        // The test proves nothing unless these outcomes occurred. A short test's faults may all
        // miss the running steps.
        assert!(faults.len() < 100 || findings.outcomes.contains_key("interrupted"));
        assert!(children > 0, "no child was seen");
        assert!(self.runner.is_none() || findings.pods > 0, "no step ran on Kubernetes");
        assert!(findings.joined_dates > 0, "no date was joined");
        for status in ["succeeded", "skipped", "refused", "timed_out", "canceled"] {
            assert!(findings.outcomes.contains_key(status), "no run ended {status}");
        }
    }
}

fn seed() -> u64 {
    std::env::var("FAULTS_SEED").map_or(1, |seed| seed.parse().expect("a number in FAULTS_SEED"))
}

fn shuffled(kinds: &[(&[Fault], usize)]) -> Vec<Fault> {
    let mut faults: Vec<_> = kinds.iter().flat_map(|(kinds, times)| kinds.repeat(*times)).collect();
    fastrand::Rng::with_seed(seed()).shuffle(&mut faults);
    faults
}

fn one_of_each_kind() -> Vec<Fault> {
    [shuffled(&[(&OF_NODES, 1), (&[DatabaseCrash], 1)]), vec![DatabaseClock]].concat()
}

#[test]
fn three_nodes_keep_every_promise_through_one_fault_of_each_kind() {
    Cluster::postgres(true).prove(&one_of_each_kind(), seed(), 8, 0);
}

#[test]
fn steps_on_kubernetes_go_on_through_every_fault() {
    let runner @ Some(_) = Place::start(Kind::Kubernetes) else { return };
    let faults = [shuffled(&[(&[Kill, Freeze], 3)]), one_of_each_kind()].concat();
    Cluster { runner, ..Cluster::postgres(true) }.prove(&faults, seed(), 8, 0);
}

#[test]
#[ignore = "takes six minutes"]
fn long_on_postgres() {
    let extra = [Kill, CutAfterCommit];
    let faults =
        shuffled(&[(&OF_NODES, 20), (&extra, 10), (&[DatabaseCrash], 8), (&[DatabaseClock], 3)]);
    let runner = Place::start(Kind::Kubernetes);
    Cluster { runner, ..Cluster::postgres(true) }.prove(&faults, seed(), 350, 100_000);
}

#[test]
#[ignore = "takes five minutes"]
fn long_on_sqlite() {
    Cluster::sqlite().prove(&shuffled(&[(&[Kill], 200), (&[Freeze], 8)]), seed(), 400, 100_000);
}

/// Breaks fencing on purpose: a node is declared dead while its lease, and its step, still run.
#[test]
fn the_checker_notices_broken_fencing() {
    let (postgres, mut load) = (PostgresServer::start(), Load::new(0));
    // The longest lease, so that the step is not stopped however slow the machine is.
    let frozen = Node::start(Some(postgres.port), &["--lease=10m".into()]);
    load.schedule(&frozen, "long", "", "", &load.exclusive_until_killed("long"));
    eventually("the step to take its lock", || load.is_lock_held().then_some(()));
    frozen.signal("STOP");
    // The node may have been frozen inside a transaction, whose locks would block its successor.
    let disconnect = "SELECT pg_terminate_backend(pid) FROM pg_stat_activity \
                      WHERE backend_type = 'client backend' AND pid <> pg_backend_pid()";
    psql(&postgres.url("postgres"), &[disconnect, "DELETE FROM nodes"]);

    let successor = Node::start(Some(postgres.port), &[]);
    eventually("the next step to find the lock taken", || load.overlaps().pop());
    let violations = check(&successor, &load, &[]).violations;
    assert_eq!(Vec::from_iter(violations.keys().copied()), ["no overlap"], "{violations:?}");
}

/// At default settings, kills one of three nodes at five moments between two renewals.
#[test]
#[ignore = "measures"]
fn rescue_time() {
    let (cluster, mut load) = (Cluster::postgres(false), Load::new(0));
    let api = &cluster.nodes[0];
    load.deploy(api, 50, Duration::ZERO);
    // It never answers. A command would keep its run until `lost_after`.
    let silent = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let address = silent.local_addr().unwrap();
    let held = format!("steps: [{{ timeout: 10m, http: {{ url: 'http://{address}' }} }}]");
    api.ok("PUT", "/workflows/held?deploy=true", &held);
    let lateness = |from: Timestamp, until: Timestamp| {
        let runs = api.runs(&format!("search=plain&status=succeeded&from={from}&until={until}"));
        let late = |run: &serde_json::Value| {
            time(&run["started_at"]).duration_since(time(&run["scheduled_for"]))
        };
        let mut late: Vec<_> = runs.iter().map(|run| late(run).as_millis()).collect();
        late.sort_unstable();
        format!(
            "{} slots started {} ms late at the median, {} at most",
            late.len(),
            late[late.len() / 2],
            late[late.len() - 1]
        )
    };
    let calm = Timestamp::now();
    sleep(Duration::from_secs(10));
    println!("no fault: {}", lateness(calm, Timestamp::now()));
    for round in 0..5 {
        let victim = &cluster.nodes[1 + round % 2];
        // A run starts on the node that it is submitted to, if that node has a free worker.
        let path = format!("/runs/{}", victim.ok("POST", "/workflows/held/runs", "")["id"]);
        eventually("the run to start", || {
            api.ok("GET", &path, "")["started_at"].as_str().map(drop)
        });
        sleep(Duration::from_millis(430) * round as u32);
        let killed = Timestamp::now();
        victim.end("KILL");
        let run = eventually("the rescue", || {
            sleep(Duration::from_millis(200));
            Some(api.ok("GET", &path, "")).filter(|run| run["status"] == "interrupted")
        });
        let rescued = time(&run["ended_at"]);
        let after = rescued.duration_since(killed).as_secs_f64();
        println!("rescued after {after:.1} s; meanwhile {}", lateness(killed, rescued));
        victim.revive();
    }
}
