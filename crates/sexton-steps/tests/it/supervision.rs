//! No process outlives its step. Only Linux can keep that promise for processes that try to escape.
#![cfg(target_os = "linux")]

use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Command, Stdio};
use std::sync::Arc;
use std::time::Duration;

use jiff::SignedDuration;
use nix::sys::signal::{Signal, kill, killpg};
use nix::unistd::Pid;
use sexton_core::Outcome;
use sexton_steps::{Executor, Stream};
use tokio_util::sync::CancellationToken;

use crate::harness::*;

/// Leaves processes that hold the pipes, ignore TERM and hide, and prints their ids and its own.
const ESCAPE: &str = r#"
    sleep 300 & a=$!
    setsid sh -c 'trap "" TERM; echo $$ > b; exec sleep 300' &
    (env -i setsid sh -c 'sleep 300 & echo $! > c' &)
    until [ -s b ] && [ -s c ]; do sleep 0.01; done
    echo $$ $a $(cat b c) | tee ids; mv ids pids
"#;

fn all_gone(pids: &[i32]) -> bool {
    assert_eq!(pids.len(), 4);
    pids.iter().all(|pid| !Path::new(&format!("/proc/{pid}")).exists())
}

fn parent(pid: i32) -> i32 {
    let status = std::fs::read_to_string(format!("/proc/{pid}/status")).unwrap();
    status.lines().find_map(|line| line.strip_prefix("PPid:")).unwrap().trim().parse().unwrap()
}

fn lasting() -> sexton_steps::Job {
    script(&format!("{ESCAPE} sleep 300"))
}

#[tokio::test]
async fn a_finished_step_leaves_nothing_running() {
    let printed = output(Rig::new().execute(script(ESCAPE)).await);
    assert!(all_gone(&pids(printed.as_str().unwrap())));
}

#[tokio::test]
async fn a_step_that_a_nameless_signal_kills_ends_like_any_other() {
    let rig = Rig::new();
    let report = rig.execute(script(&format!("{ESCAPE} kill -40 $$"))).await;
    assert_failed(&report, "signal", "killed by signal 40");
    assert!(all_gone(&rig.link.pids().await));
}

#[tokio::test]
async fn a_stopped_step_gets_term_and_then_kill() {
    let rig = Rig::with(|settings| settings.stop_grace = Duration::from_secs(2));
    let job = script(&format!("trap 'echo tidied >&2; exit 0' TERM; {ESCAPE} wait"));
    let (report, pids) = tokio::join!(rig.execute(job), async {
        let pids = rig.link.pids().await;
        rig.stop.cancel();
        pids
    });
    assert_eq!(report.outcome, Outcome::Stopped);
    assert!(rig.link.text(Stream::Stderr).contains("tidied"));
    assert!(all_gone(&pids));
}

#[tokio::test]
async fn a_step_past_its_limit_has_failed() {
    let rig = Rig::new();
    let mut job = lasting();
    job.time_limit = Some(SignedDuration::from_secs(3));
    assert_failed(&rig.execute(job).await, "step_timeout", "time limit of 3s");
    assert!(all_gone(&rig.link.pids().await));
}

#[tokio::test]
async fn a_dropped_executor_kills_its_commands() {
    let rig = Rig::new();
    let pids = tokio::select! {
        report = rig.execute(lasting()) => panic!("{report:?}"),
        pids = rig.link.pids() => pids,
    };
    drop(rig.executor);
    until(|| all_gone(&pids)).await;
}

#[tokio::test]
async fn a_killed_keeper_or_supervisor_takes_its_steps_along_and_is_replaced() {
    for levels_up in [1, 2] {
        let rig = Rig::new();
        let (report, pids) = tokio::join!(rig.execute(lasting()), async {
            let pids = rig.link.pids().await;
            let victim = (0..levels_up).fold(pids[0], |pid, _| parent(pid));
            kill(Pid::from_raw(victim), Signal::SIGKILL).unwrap();
            pids
        });
        assert_eq!(report.outcome, Outcome::Stopped);
        until(|| all_gone(&pids)).await;
        assert_eq!(output(rig.execute(script("echo again")).await), "again");
    }
}

#[tokio::test]
async fn a_step_that_a_shutdown_of_the_machine_ends_has_not_failed() {
    let rig = Rig::new();
    let report = rig.execute(script("kill $PPID; sleep 0.2; kill $$; sleep 5")).await;
    assert_eq!(report.outcome, Outcome::Stopped);
    assert_failed(&rig.execute(script("kill $$; sleep 5")).await, "signal", "SIGTERM");
}

#[tokio::test]
async fn an_idle_keeper_leaves_and_one_that_died_is_not_missed() {
    let rig = Rig::new();
    let keeper =
        async || pids(output(rig.execute(script("echo $PPID")).await).as_str().unwrap())[0];
    let gone = async |pid: i32| until(|| !Path::new(&format!("/proc/{pid}")).exists()).await;
    let first = keeper().await;
    let _ = kill(Pid::from_raw(first), Signal::SIGKILL);
    gone(first).await;
    gone(keeper().await).await;
}

#[tokio::test]
async fn commands_run_only_under_a_lease() {
    let rig = Rig::new();
    rig.executor.renew_lease(Duration::from_secs(60));
    let (report, pids) = tokio::join!(rig.execute(lasting()), async {
        let pids = rig.link.pids().await;
        rig.executor.renew_lease(Duration::from_millis(100));
        pids
    });
    assert_eq!(report.outcome, Outcome::Stopped);
    assert!(all_gone(&pids));
    assert_eq!(rig.execute(script("touch ran")).await.outcome, Outcome::Stopped);
    rig.executor.renew_lease(Duration::from_secs(60));
    assert_eq!(output(rig.execute(script("test ! -e ran; echo again")).await), "again");
}

#[tokio::test]
async fn a_server_that_is_killed_or_frozen_leaves_nothing_running() {
    for signal in [Signal::SIGKILL, Signal::SIGTERM, Signal::SIGSTOP] {
        let folder = tempfile::tempdir().unwrap();
        let mut server =
            helper("supervision::server", folder.path()).process_group(0).spawn().unwrap();
        let file = folder.path().join("runs/7/pids");
        until(|| file.exists()).await;
        let pids = pids(&std::fs::read_to_string(file).unwrap());
        killpg(Pid::from_raw(server.id() as i32), signal).unwrap();
        until(|| all_gone(&pids)).await;
        server.kill().unwrap();
        server.wait().unwrap();
    }
}

#[test]
fn hundreds_of_steps_run_at_once_under_a_low_limit_on_open_files() {
    let folder = tempfile::tempdir().unwrap();
    assert!(helper("supervision::crowd", folder.path()).status().unwrap().success());
}

/// This program, running one of the ignored tests below.
fn helper(test: &str, folder: &Path) -> Command {
    let mut command = Command::new(std::env::current_exe().unwrap());
    command.args(["--ignored", "--exact", test]).env("HELPER_FOLDER", folder).stdout(Stdio::null());
    command
}

fn helper_executor() -> Option<Executor> {
    Some(Executor::new(settings(Path::new(&std::env::var_os("HELPER_FOLDER")?))).unwrap())
}

#[tokio::test]
#[ignore = "the server that another test starts and kills"]
async fn server() {
    let Some(executor) = helper_executor() else { return };
    let link = Recorder::default();
    tokio::join!(executor.execute(lasting(), &link, CancellationToken::new()), async {
        for _ in 0..600 {
            executor.renew_lease(Duration::from_secs(2));
            tokio::time::sleep(Duration::from_millis(100)).await;
        }
    });
}

#[tokio::test]
#[ignore = "changes the limits of its process, so another test starts it"]
async fn crowd() {
    use nix::sys::resource::{Resource::RLIMIT_NOFILE, getrlimit, setrlimit};
    setrlimit(RLIMIT_NOFILE, 200, getrlimit(RLIMIT_NOFILE).unwrap().1).unwrap();
    let Some(executor) = helper_executor().map(Arc::new) else { return };
    let (link, stop) = (Arc::new(Recorder::default()), CancellationToken::new());
    let mut steps = tokio::task::JoinSet::new();
    for _ in 0..256 {
        let (executor, link, stop) = (executor.clone(), link.clone(), stop.clone());
        steps.spawn(async move {
            executor.execute(script("ulimit -n; exec sleep 300"), &*link, stop).await
        });
    }
    until(|| link.text(Stream::Stdout) == "200\n".repeat(256)).await;
    stop.cancel();
    assert!(steps.join_all().await.iter().all(|report| report.outcome == Outcome::Stopped));
}
