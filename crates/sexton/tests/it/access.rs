//! People, passwords, sessions, tokens and the audit log.

use std::os::unix::fs::PermissionsExt;

use serde_json::{Value, json};
use sexton_store::on_both_databases;
use sexton_store::testing::TestDatabase;

use crate::browser::{Browser, PASSWORD, token_of};
use crate::machine::{is_root, skip};
use crate::server::{Server, eventually};

on_both_databases!(
    the_first_start_prints_a_link_that_sets_up_one_admin,
    the_last_admin_cannot_be_lost,
    a_new_password_ends_the_other_sessions,
    a_token_works_until_it_expires_or_is_revoked,
    the_audit_log_has_changes_and_sign_ins,
);

pub fn token(server: &Server, name: &str, role: &str) -> String {
    server.ok("POST", "/tokens", json!({ "name": name, "role": role }))["secret"]
        .as_str()
        .unwrap()
        .into()
}

pub fn revoke(server: &Server, name: &str) {
    assert_eq!(server.sexton(&["tokens", "revoke", name, "--yes"]).code, 0);
}

fn status_with(server: &Server, token: &str) -> u16 {
    Server::answer(server.anonymous("GET", "/api/v1/me").bearer_auth(token)).0
}

fn people(server: &Server, arguments: &str) -> crate::Done {
    server.sexton(&format!("people {arguments}").split(' ').collect::<Vec<_>>())
}

fn the_first_start_prints_a_link_that_sets_up_one_admin(database: TestDatabase) {
    let mut server = Server::start(database);
    let (log, spare) = (server.log(), people(&server, "link").stdout);
    let mut browser = Browser::at(&server);
    assert_eq!(
        browser.call("GET", "/session/options", json!({})).1,
        json!({ "needs_setup": true, "oidc": null })
    );
    let holder = browser.call("POST", "/session/link/check", json!({ "token": token_of(&log) }));
    assert_eq!(holder, (200, json!({ "name": null, "role": "admin" })));

    let mut set_up = |link: &str, name: &str, password: &str| {
        let body = json!({ "token": token_of(link), "name": name, "password": password });
        let (status, answer) = browser.call("POST", "/session/link", body);
        (status, answer["errors"][0]["path"].as_str().map(String::from))
    };
    assert_eq!(set_up(&log, "Zoé", "too short"), (422, Some("password".into())));
    assert_eq!(set_up(&log, "token:admin", PASSWORD), (422, Some("name".into())));
    assert_eq!(set_up(&log, "Zoé", PASSWORD).0, 200);
    assert_eq!(set_up(&log, "second", PASSWORD).0, 404);
    assert_eq!(set_up(&spare, "second", PASSWORD).0, 404);
    assert_eq!(browser.me().unwrap(), "Zoé admin");
    assert_eq!(people(&server, "link").code, 1);

    server.restart();
    assert!(!server.log().contains("/welcome"), "{}", server.log());
    let mut browser = Browser::at(&server);
    assert_eq!(browser.sign_in(" ZOE\u{301} ", "a passphrase, cafe\u{301}").0, 200);
    let before = browser.clone();
    assert_eq!(browser.call("DELETE", "/session", json!({})).0, 204);
    assert_eq!(before.me(), None);
}

fn the_last_admin_cannot_be_lost(database: TestDatabase) {
    let server = Server::start(database);
    let first = Browser::of(&server, "first", "admin");
    let link = people(&server, "invite second --role admin").stdout;
    for change in ["role first editor", "disable first", "remove first --yes"] {
        let done = people(&server, change);
        assert!(done.code == 1 && done.stderr.contains("first is the last admin"), "{done:?}");
    }
    let mut second = Browser::at(&server);
    assert_eq!(second.use_link(&link, PASSWORD), 200);

    let mut statuses = std::thread::scope(|scope| {
        let demote =
            |id: u8| server.call("PATCH", &format!("/people/{id}"), json!({ "role": "viewer" })).0;
        [1, 2].map(|id| scope.spawn(move || demote(id))).map(|thread| thread.join().unwrap())
    });
    statuses.sort();
    assert_eq!(statuses, [200, 409]);
    let roles = [&first, &second].map(|browser| browser.me().unwrap().ends_with(" admin"));
    assert_ne!(roles[0], roles[1]);
}

fn a_new_password_ends_the_other_sessions(database: TestDatabase) {
    let server = Server::start(database);
    let (mut here, mut there) = (Browser::of(&server, "ops", "viewer"), Browser::at(&server));
    assert_eq!(there.sign_in("ops", PASSWORD).0, 200);
    let change =
        |from: &str| json!({ "current_password": from, "new_password": "the second password" });
    assert_eq!(here.call("POST", "/me/password", change("a guess")).0, 422);
    assert_eq!(here.call("POST", "/me/password", change(PASSWORD)).0, 204);
    assert_eq!((here.me().is_some(), there.me()), (true, None));
    assert_eq!(there.sign_in("ops", PASSWORD).0, 401);

    let (replaced, link) = (people(&server, "link OPS").stdout, people(&server, "link ops").stdout);
    assert!(here.me().is_some());
    assert_eq!(there.use_link(&replaced, PASSWORD), 404);
    assert_eq!((there.use_link(&link, PASSWORD), here.me()), (200, None));

    let link = people(&server, "link ops --reset").stdout;
    assert_eq!((there.me(), there.sign_in("ops", PASSWORD).0), (None, 401));
    assert_eq!(there.use_link(&link, PASSWORD), 200);

    assert_eq!(people(&server, "disable ops").code, 0);
    assert_eq!((there.me(), here.sign_in("ops", PASSWORD).0), (None, 401));
    assert_eq!(people(&server, "enable ops").code, 0);
    assert_eq!((there.me(), here.sign_in("ops", PASSWORD).0), (None, 200));
    assert_eq!(people(&server, "remove ops --yes").code, 0);
    assert_eq!((here.me(), people(&server, "--json").json()), (None, json!([])));
}

fn a_token_works_until_it_expires_or_is_revoked(database: TestDatabase) {
    let server = Server::start(database);
    let other = server.database.server.is_some().then(|| Server::start(server.database.shared()));
    let node = other.as_ref().unwrap_or(&server);
    let made = server.sexton(&["tokens", "create", "ci", "--role", "editor"]);
    let secret = made.stdout.trim();
    assert_eq!(server.sexton(&["whoami", "--json", "--token", secret]).json()["name"], "token:ci");
    assert_eq!(server.sexton(&["tokens", "create", "ci"]).code, 1);
    eventually("its last use", || {
        server.get("/tokens")["items"][0]["last_used_at"].as_str().map(drop)
    });

    assert_eq!(status_with(node, secret), 200);
    revoke(&server, "ci");
    assert_eq!(status_with(node, secret), 401);

    let brief = server.ok(
        "POST",
        "/tokens",
        json!({ "name": "brief", "role": "viewer", "expires_in": "1s" }),
    );
    eventually("it to expire", || {
        (status_with(node, brief["secret"].as_str()?) == 401).then_some(())
    });
    assert!(
        brief["expires_at"].as_str().unwrap().parse::<jiff::Timestamp>().unwrap()
            <= jiff::Timestamp::now()
    );
    assert!(server.sexton(&["tokens"]).stdout.contains("expired"));
    revoke(&server, "brief");
}

fn the_audit_log_has_changes_and_sign_ins(database: TestDatabase) {
    let server = Server::start(database);
    let mut browser = Browser::of(&server, "ops", "editor");
    let workflow = json!({ "steps": [{ "id": "a", "run": "true" }] });
    assert!(browser.call("PUT", "/workflows/100%25", workflow.clone()).0 >= 400);
    assert!(browser.call("PUT", "/workflows/pay_roll", workflow).0 < 300);
    browser.sign_in("ops", "a guess");
    browser.sign_in(PASSWORD, "typed in the wrong field");
    let audit = |arguments: &[&str]| -> Vec<String> {
        let entries = server.sexton(&[&["audit", "--json"], arguments].concat()).json();
        let line = |it: &Value| {
            ["actor", "action", "subject"].map(|key| it[key].as_str().unwrap()).join(" | ")
        };
        entries.as_array().unwrap().iter().map(line).collect()
    };
    let all = [
        "(unknown) | sign-in refused | with a password, from 127.0.0.1",
        "ops | sign-in refused | with a password, from 127.0.0.1",
        "ops | PUT /workflows/{name} | /workflows/pay_roll",
        "ops | sign-in | with a one-time link, from 127.0.0.1",
        "token:admin | POST /people | ops, as editor",
    ];
    assert_eq!(audit(&["--from", "1h"]), all);
    assert_eq!(audit(&["--actor", "OPS", "--action", "sign"]), [all[1], all[3]]);
    assert_eq!(audit(&["--subject", "_"]), [all[2]]);
    assert!(audit(&["--until", "1h"]).is_empty());
    let cursor = server.get("/audit?limit=4")["next"].as_str().unwrap().to_owned();
    assert_eq!(server.get(&format!("/audit?cursor={cursor}"))["items"][0]["actor"], "token:admin");
}

#[test]
fn guessing_is_throttled_alike_for_any_name_and_keeps_no_known_browser_out() {
    let server = Server::start(TestDatabase::sqlite());
    let mut usual = Browser::of(&server, "ops", "admin");
    Browser::of(&server, "other", "viewer");
    let mut stranger = Browser::at(&server);
    let [real, made_up] =
        ["ops", "nobody"].map(|name| [(); 6].map(|()| stranger.sign_in(name, "a guess")));
    assert_eq!(real.each_ref().map(|answer| answer.0), [401, 401, 401, 401, 401, 429]);
    assert_eq!((&real[..5], made_up[5].0), (&made_up[..5], 429));
    assert_eq!(stranger.sign_in("OPS", PASSWORD).0, 429);

    assert_eq!(usual.sign_in("ops", PASSWORD).0, 200);
    assert_eq!(stranger.sign_in("other", PASSWORD).0, 200);
    assert_eq!(stranger.sign_in("ops", PASSWORD).0, 429, "another's mark does not count");
}

#[test]
fn a_cookie_is_guarded_and_works_for_no_other_site() {
    let public = "https://sexton.example.com";
    let server = Server::with(TestDatabase::sqlite(), &[], &["--public-url", public]);
    assert!(server.log().contains(&format!("{public}/welcome#")));
    let browser = Browser::of(&server, "ops", "editor");
    assert!(
        browser.cookies["__Host-sexton_session"]
            .ends_with("; Path=/; Max-Age=1209600; HttpOnly; SameSite=Lax; Secure")
    );

    for (header, value, refused) in [
        ("sec-fetch-site", "same-origin", false),
        ("sec-fetch-site", "same-site", true),
        ("sec-fetch-site", "cross-site", true),
        ("origin", public, false),
        ("origin", "http://sexton.example.com", true),
        ("origin", "https://other.example.com", true),
        ("origin", "null", true),
    ] {
        let status = |request: reqwest::blocking::RequestBuilder| {
            Server::answer(request.header(header, value)).0
        };
        let sign_in = json!({ "name": "ops", "password": PASSWORD });
        let statuses = [
            status(browser.request("POST", "/workflows/none/pause")),
            status(browser.request("POST", "/session").json(&sign_in)),
            status(browser.request("GET", "/me")),
            status(server.request("POST", "/workflows/none/pause")),
        ];
        assert_eq!(
            statuses,
            if refused { [403, 403, 200, 404] } else { [404, 200, 200, 404] },
            "{value}"
        );
    }
}

#[test]
fn no_secret_is_stored_or_stands_for_another_kind() {
    let server = Server::start(TestDatabase::sqlite());
    let browser = Browser::of(&server, "ops", "viewer");
    let link = people(&server, "link ops").stdout;
    let cookies = browser.cookies.values().map(|line| line.split(['=', ';']).nth(1).unwrap());
    let secrets: Vec<&str> = cookies.chain([token_of(&link), PASSWORD]).collect();
    assert!(secrets[..3].iter().all(|secret| status_with(&server, secret) == 401));

    let token = token(&server, "ci", "viewer");
    let read = |name| std::fs::read(server.folder.path().join(".sexton").join(name)).unwrap();
    let stored =
        String::from_utf8_lossy(&["sexton.db", "sexton.db-wal"].map(read).concat()).into_owned();
    assert!(stored.contains("$argon2id$"));
    assert!(!secrets.iter().chain([&token.as_str()]).any(|secret| stored.contains(secret)));
}

#[test]
fn under_run_as_a_command_cannot_reach_what_the_server_keeps() {
    if !is_root() {
        return skip("only root can run commands as another user");
    }
    let workflow = "steps:\n  - id: a\n    env: { DATA: '{{ inputs.data }}', SERVER: '{{ inputs.server }}' }\n    run: |\n      id -un\n      \
        for file in \"$DATA\"/* \"$DATA\"/sexton.db \"$DATA\"/sexton.db-wal \"$SERVER\"; do cat \"$file\" >/dev/null 2>&1 && echo \"read $file\"; done\n      \
        env | grep -c ADMIN_TOKEN || true; touch own && echo wrote\ninputs: { data: { type: string }, server: { type: string } }\n";
    let mut server = Server::start(TestDatabase::sqlite());
    std::fs::set_permissions(server.folder.path(), PermissionsExt::from_mode(0o755)).unwrap();
    server.deploy("look", workflow);
    let look = |server: &Server| {
        let path = |name| server.folder.path().join(name);
        let inputs =
            json!({ "data": path(".sexton"), "server": path(".local/state/sexton/server.json") });
        let run = server.ok("POST", "/workflows/look/runs", json!({ "inputs": inputs }));
        server.run_when(run["id"].as_i64().unwrap(), "succeeded")["executions"][0]["output"]
            .to_string()
    };
    assert!(look(&server).contains("sexton.db"), "without it, a command reads the database");
    server.arguments = vec!["--run-as".into(), "nobody".into()];
    server.restart();
    assert_eq!(look(&server), r#""nobody\n0\nwrote""#);
}
