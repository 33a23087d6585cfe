//! A step on each kind of runner, beside the tool that people would use by hand. These cases need
//! what the runners' tests need, and `docker`.

use std::process::Command;
use std::time::Duration;

use serde_json::json;
use sexton_store::testing::TestDatabase;

use crate::places::{Kind, Place, succeed};
use crate::server::{Server, eventually};
use crate::{medians, report, size, timed, until_end};

const IMAGE: &str = "localhost/tiny:1";

pub fn docker() {
    let Some(place) = Place::start(Kind::Docker) else { return };
    let host = format!("--host=unix://{}", place.path("socket"));
    let words = [&host, "run", "--rm", "--network=none", IMAGE, "sh", "-c", "true"];
    compare(&place, "docker run --rm", || drop(succeed(Command::new("docker").args(words))));
}

pub fn ssh() {
    let Some(place) = Place::start(Kind::Ssh) else { return };
    let mut ssh = Command::new("ssh");
    ssh.args(["-F", "none", "-i", &place.path("user"), "-p", &place.port.to_string()]);
    ssh.arg(format!("-oUserKnownHostsFile={}", place.path("known")));
    ssh.args(["-oStrictHostKeyChecking=accept-new", "127.0.0.1", "true"]);
    compare(&place, "ssh", || drop(succeed(&mut ssh)));
}

pub fn kubernetes() {
    let Some(place) = Place::start(Kind::Kubernetes) else { return };
    compare(&place, "kubectl create job, and wait", || {
        let name = format!("job{}", fastrand::u32(..));
        place.kubectl(&["create", "job", &name, "--image", IMAGE, "--", "sh", "-c", "true"]);
        place.kubectl(&["wait", &format!("job/{name}"), "--for=condition=Complete"]);
    });
}

/// Steps whose pods no node has room for, as in a cluster that is full.
pub fn waiting_pods() {
    let Some(place) = Place::start(Kind::Kubernetes) else { return };
    let (server, steps) = (serve(&place), size("PODS", 1000));
    let step = json!({ "cpu": 1000, "run": "true" });
    let keys = format!("{}max_concurrent_runs: {steps}", place.keys());
    server.deploy("w", &format!("{keys}\nsteps: [{step}]"));
    let (mut most, mut pods) = (0, 0);
    let ((), took) = timed(|| {
        (0..steps).for_each(|_| _ = server.submit("w"));
        while pods < steps {
            let before = pods;
            pods = eventually("more pods", || {
                std::thread::sleep(Duration::from_secs(2));
                most = most.max(place.connections());
                let count = place.kubectl(&["get", "pods", "--output=name"]).lines().count();
                (count > before).then_some(count)
            });
        }
    });
    report(
        &format!("{steps} steps that wait on Kubernetes"),
        format!("{most} connections at most; all had pods after {took:.0?}"),
    );
}

fn serve(place: &Place) -> Server {
    Server::with(TestDatabase::sqlite(), &[("sexton.toml", &place.config())], &["--slots=2000"])
}

fn compare(place: &Place, tool: &str, mut by_hand: impl FnMut()) {
    let server = serve(place);
    server.deploy("w", &format!("{}steps: [{{ run: 'true' }}]", place.keys()));
    let [own, other] = medians(15, [true, false], |is_own| {
        // What a step leaves is removed after its run has ended.
        std::thread::sleep(Duration::from_millis(500));
        if !is_own {
            return timed(&mut by_hand).1;
        }
        until_end(&server.run_when(server.submit("w"), "succeeded"), "scheduled_for")
    });
    let times = own.div_duration_f64(other);
    report(
        &format!("a run of one step; `{tool}`"),
        format!("{own:.0?}; {other:.0?}; {times:.2} times"),
    );
}
