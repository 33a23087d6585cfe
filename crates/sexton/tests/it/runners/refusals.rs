//! Steps that cannot run where they ask to, and settings that cannot work.

use std::io::{Read, Write};
use std::net::TcpListener;

use serde_json::json;
use sexton_store::testing::TestDatabase;

use super::places::{Kind, Place};
use crate::Folder;
use crate::projects::Holder;
use crate::server::{Server, eventually};

in_places!([docker Docker, kubernetes Kubernetes, ssh Ssh]: a_runner_out_of_reach_fails_clearly);
in_places!([docker Docker, kubernetes Kubernetes]: a_missing_image_and_a_kill_for_memory_say_so);
in_places!([kubernetes Kubernetes]: a_pod_that_cannot_start_or_is_evicted_says_so, pods_that_wait_hold_up_no_other);
in_places!([ssh Ssh]: a_host_must_be_known_and_must_know_the_key, many_steps_share_a_few_connections);

impl Server {
    /// What `check --server` says of a workflow that it refuses.
    #[track_caller]
    fn refusal(&self, text: &str) -> String {
        self.folder.write("checked.yaml", text);
        let checked = self.sexton(&["check", "checked.yaml", "--server"]);
        assert_eq!(checked.code, 1, "{checked:?}");
        checked.stderr
    }
}

#[test]
fn a_step_is_refused_by_a_runner_that_is_not_for_it() {
    let config = "[runners.db1]\nkind = 'ssh'\nhost = 'db1.invalid'\nprojects = ['finance']\n";
    let server = Server::with(TestDatabase::sqlite(), &[("sexton.toml", config)], &[]);
    for (top, keys, words) in [
        ("", "runner: db2", "there is no runner `db2`"),
        ("", "runner: db1", "no runner `db1` that the project `default` may use"),
        ("project: finance", "runner: db1, memory: 1Gi", "`memory` do not apply"),
        ("", "runner: docker", "needs an `image`"),
    ] {
        let text = format!("{top}\nsteps: [{{ {keys}, run: 'true' }}]");
        assert!(server.refusal(&text).contains(words), "{keys}");
        let name = format!("w{}", fastrand::u32(..));
        assert!(server.deploy(&name, &text)["warnings"].to_string().contains(words), "{keys}");
        server.fails(server.submit(&name), "runner", words);
    }
}

#[test]
fn settings_are_checked_and_a_key_is_never_shown() {
    let server = Server::start(TestDatabase::sqlite());
    for (fields, words) in [
        ("kind=ssh", "`host`: it is needed"),
        ("kind=ssh host=backup@db1", "there are `user` and `port` too"),
        ("kind=ssh host=-oProxyCommand", "only a name or an address"),
        ("kind=ssh host=db1 mounts=/a:/b", "no such setting"),
        ("kind=ssh host=db1 host_key=yes", "expected a public key"),
        ("kind=ssh host=db1 folder=~deploy/jobs", "the whole path"),
        ("kind=ssh host=db1 key=text", "use `--secret key`"),
        ("kind=docker host=/run/docker.sock", "unix:///PATH"),
        ("kind=docker mounts=/srv", "SOURCE:/TARGET"),
        ("kind=kubernetes start_within=soon", "start_within"),
        ("kind=nomad", "nomad"),
    ] {
        let set = server
            .sexton(&[&["runners", "set", "r"], &Vec::from_iter(fields.split(' '))[..]].concat());
        let said = set.stderr.replace("host: ", "`host`: ");
        assert!(set.code != 0 && said.contains(words), "{fields}: {set:?}");
    }
    let key = "-----BEGIN OPENSSH PRIVATE KEY-----\nhunter2\n";
    server.ok("PUT", "/runners/r", json!({ "kind": "ssh", "host": "db1", "key": key }));
    assert_eq!(server.sexton(&["runners", "set", "r", "user=backup"]).code, 0);
    assert!(server.sexton(&["runners", "set", "r", "host=db2"]).stderr.contains("give it again"));
    let listed = server.items("/runners");
    assert_eq!((&listed[0]["source"], &listed[1]["hidden"]), (&json!("built_in"), &json!(["key"])));
    assert!(!json!([listed, server.items("/audit")]).to_string().contains("hunter2"));
}

fn a_runner_out_of_reach_fails_clearly(mut place: Place) {
    let server = place.server(TestDatabase::sqlite(), &[]);
    assert_eq!(server.sexton(&["runners", "test", "there"]).stdout, "It is ready.\n");
    place.cut();
    let (text, words) = ("steps: [{ run: 'true' }]", "cannot reach the runner `there`");
    assert!(server.refusal(&place.workflow(text)).contains(words));
    server.fails(place.submit(&server, text), "runner", words);
}

fn a_missing_image_and_a_kill_for_memory_say_so(place: Place) {
    let registry = TcpListener::bind("127.0.0.1:0").unwrap();
    let image = format!("{}/none:1", registry.local_addr().unwrap());
    std::thread::spawn(move || {
        for mut client in registry.incoming().flatten() {
            let _ = client.read(&mut [0; 8192]);
            let _ = client.write_all(b"HTTP/1.1 404 Not Found\r\nConnection: close\r\n\r\n");
        }
    });
    let server = place.server(TestDatabase::sqlite(), &[]);
    let missing = place.submit(&server, &format!("steps: [{{ image: '{image}', run: 'true' }}]"));
    let greedy = place.submit(
        &server,
        "steps: [{ memory: 32Mi, cpu: 0.5, run: 'head -c 500m /dev/zero | sort' }]",
    );
    server.fails(missing, "missing_image", &format!("the image `{image}` cannot be had"));
    server.fails(greedy, "out_of_memory", "ran out of memory");
    place.until_clean(&server);
}

/// A few large pods stand in for the hundreds whose answers fill a connection's window.
fn pods_that_wait_hold_up_no_other(place: Place) {
    let server = place.server(TestDatabase::sqlite(), &[]);
    let mut settings: serde_json::Value = toml::from_str(&place.settings).unwrap();
    settings["pod"]["containers"][0]["env"] =
        json!([{ "name": "A", "value": "a".repeat(100_000) }]);
    server.ok("PUT", "/runners/large", settings);
    let submit = |cpu| {
        place.submit(&server, &format!("steps: [{{ runner: large, cpu: {cpu}, run: 'true' }}]"))
    };
    let waiting = [999.0; 60].map(submit).len();
    let pods = || place.kubectl(&["get", "pods", "--output=name"]).lines().count();
    eventually("all their pods", || (pods() == waiting).then_some(()));
    server.run_when(submit(0.1), "succeeded");
}

fn a_pod_that_cannot_start_or_is_evicted_says_so(place: Place) {
    let server = place.server(TestDatabase::sqlite(), &[]);
    let with = |name: &str, path: &str, value: &str| {
        let mut settings: serde_json::Value = toml::from_str(&place.settings).unwrap();
        *path.split('.').fold(&mut settings, |within, key| &mut within[key]) = value.into();
        server.ok("PUT", &format!("/runners/{name}"), settings);
    };
    with("hasty", "start_within", "8s");
    with("nobody", "pod.serviceAccountName", "nobody");
    with("typo", "pod.nodeSelectr", "a");
    let submit = |keys: &str| {
        place.submit(
            &server,
            &format!("steps: [{{ {keys}, run: 'touch $SHARED/began; sleep 600' }}]"),
        )
    };
    let [large, nobody, typo] =
        ["runner: hasty, cpu: 999", "runner: nobody", "runner: typo"].map(submit);
    server.fails(large, "unschedulable", "Insufficient cpu");
    assert!(server.stream(large, "system").starts_with("waiting, as its pod cannot be scheduled"));
    server.fails(nobody, "unschedulable", "\"nobody\" not found");
    server.fails(typo, "runner", "nodeSelectr");
    place.until_clean(&server);

    let evicted = submit("id: evicted");
    place.until_touched("began");
    let pod = place.kubectl(&["get", "pods", "--output=jsonpath={.items[0].metadata.name}"]);
    let eviction =
        json!({ "apiVersion": "policy/v1", "kind": "Eviction", "metadata": { "name": pod } });
    place.own.write("eviction.json", &eviction.to_string());
    let path = format!("/api/v1/namespaces/{}/pods/{pod}/eviction", place.namespace);
    place.kubectl(&["create", "--raw", &path, "--filename", &place.path("eviction.json")]);
    server.fails(evicted, "evicted", "its pod was evicted");
    place.until_clean(&server);

    with("elsewhere", "namespace", "default");
    assert!(
        server
            .sexton(&["runners", "test", "elsewhere"])
            .stderr
            .contains("may not create jobs, get jobs")
    );
}

fn a_host_must_be_known_and_must_know_the_key(place: Place) {
    assert_eq!(place.kind, Kind::Ssh);
    let server = Server::start(TestDatabase::sqlite());
    let problem = |changes: serde_json::Value| {
        let mut settings: serde_json::Value = toml::from_str(&place.settings).unwrap();
        settings.as_object_mut().unwrap().extend(changes.as_object().unwrap().clone());
        server.ok("PUT", "/runners/there", settings);
        server.get("/runners/there/status")["problem"].to_string()
    };
    assert!(problem(json!({ "host_key": null })).contains("host key is unknown"));
    assert!(problem(json!({ "host_key": place.own.read("user.pub") })).contains("or has changed"));
    assert!(problem(json!({ "key_file": place.path("host") })).contains("Permission denied"));
    assert!(problem(json!({ "key_file": place.path("none") })).contains("cannot read"));
    let saved_on_windows = place.own.read("user").trim().replace('\n', "\r\n");
    assert_eq!(problem(json!({ "key_file": null, "key": saved_on_windows })), "null");
}

fn many_steps_share_a_few_connections(place: Place) {
    let server = place.server(TestDatabase::sqlite(), &[]);
    let wait = "echo begun; until [ -e $SHARED/go ]; do sleep 1; done";
    let list = Vec::from_iter(0..30);
    let run = place.submit(
        &server,
        &format!("steps: [{{ for_each: {list:?}, max_parallel: 30, run: '{wait}' }}]"),
    );
    eventually("all to begin", || {
        (server.stream(run, "stdout").lines().count() == 30).then_some(())
    });
    assert!(place.connections() <= 8, "{}", place.connections());
    place.shared.write("go", "");
    server.run_when(run, "succeeded");
    place.until_clean(&server);
}

#[test]
fn only_admins_and_the_servers_log_learn_where_a_runner_is() {
    let folder = Folder::with(&[]);
    let socket = format!("{}/no-engine", folder.path().display());
    folder.write(
        "sexton.toml",
        &format!("[runners.docker]\nkind = 'docker'\nhost = 'unix://{socket}'"),
    );
    let text = "steps: [{ image: report, run: 'true' }]";
    folder.write("report.yaml", text);
    let server = Server::in_folder(TestDatabase::sqlite(), folder, &[]);
    let verdict = "cannot reach the runner `docker`";

    server.deploy("report", text);
    let id = server.submit("report");
    let run = server.fails(id, "runner", verdict);
    let viewer = Holder::with(&server, "default", "viewer");
    let status = viewer.call("GET", "/runners/docker/status", "").1;
    assert!(status["problem"].as_str().unwrap().starts_with(verdict), "{status}");
    let seen = json!([run, server.stream(id, "system"), status]).to_string();
    assert!(!seen.contains(&socket), "{seen}");

    assert!(server.get("/runners/docker/status").to_string().contains(&socket));
    assert!(server.log().contains(&format!("run {id}: {verdict}: unix://{socket}")));
    let by_hand = server.sexton(&["run", "report.yaml"]);
    assert!(format!("{}{}", by_hand.stdout, by_hand.stderr).contains(&socket), "{by_hand:?}");
}
