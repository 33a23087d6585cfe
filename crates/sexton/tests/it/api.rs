//! The API as a whole: its document, and what holds for every route.

use std::io::{Read, Write};
use std::net::TcpStream;
use std::time::Duration;

use reqwest::blocking::Response;
use serde_json::Value;
use sexton_store::testing::TestDatabase;

use crate::Folder;
use crate::access::token;
use crate::server::{Server, TOKEN};

fn document() -> Value {
    Folder::with(&[]).sexton(&["schema", "--openapi"]).json()
}

#[test]
fn the_committed_document_is_the_one_that_the_code_makes() {
    let committed = include_str!("../../../sexton-server/openapi.json");
    assert!(
        serde_json::from_str::<Value>(committed).ok() == Some(document()),
        "the API has changed; run: cargo run -- schema --openapi > crates/sexton-server/openapi.json"
    );
}

#[test]
fn the_server_and_the_command_line_give_the_document_in_the_same_order() {
    let server = Server::start(TestDatabase::sqlite());
    let [served, printed] = [server.get("/openapi.json"), document()].map(|it| it.to_string());
    assert!(served == printed, "their texts differ");
}

/// Each route is called with no body and with names that do not exist, so nothing is changed.
#[test]
fn every_route_needs_exactly_the_role_that_the_document_states() {
    let server = Server::with(TestDatabase::sqlite(), &[], &["--slots", "0"]);
    let roles = ["viewer", "operator", "editor", "admin"];
    let tokens = roles.map(|role| token(&server, &format!("test-{role}"), role));
    let document = server.get("/openapi.json");
    let mut open = Vec::new();
    for (path, item) in document["paths"].as_object().unwrap() {
        for (method, operation) in item.as_object().unwrap() {
            let (method, least) = (method.to_uppercase(), &operation["x-least-role"]);
            let route = format!("{method} {path}");
            let base =
                operation["servers"][0]["url"].as_str().unwrap_or("/api/v1").trim_end_matches('/');
            let parts =
                path.split('/').map(|part| if part.starts_with('{') { "987654" } else { part });
            let url = base.to_owned() + &parts.collect::<Vec<_>>().join("/");
            let ask = |token: Option<&str>| {
                let request = server.anonymous(&method, &url);
                token
                    .into_iter()
                    .fold(request, |it, token| it.bearer_auth(token))
                    .send()
                    .unwrap()
                    .status()
                    .as_u16()
            };
            assert!(least.is_string(), "{route}: use `api::routing::routes`, not utoipa's own");
            let Some(least) = roles.iter().position(|role| least == role) else {
                assert_eq!(operation["security"].to_string(), "[{}]", "{route} takes no role");
                // A webhook needs its trigger's secret in place of a role.
                let status = ask(None);
                assert_eq!(status == 401, path.starts_with("/hooks/"), "{route}");
                assert!(!matches!(status, 403 | 405 | 500..), "{route}");
                open.push(route);
                continue;
            };
            assert_eq!((ask(None), ask(Some("not-a-token"))), (401, 401), "{route}");
            for (role, token) in tokens.iter().enumerate() {
                let status = ask(Some(token));
                let is_right = if role < least {
                    status == 403
                } else {
                    !matches!(status, 401 | 403 | 405 | 500..)
                };
                assert!(is_right, "{route} answers {status} to the role {}", roles[role]);
            }
        }
    }
    open.retain(|route| {
        !["/session", "/oidc/", "/hooks/"].iter().any(|way_in| route.contains(way_in))
    });
    assert!(open.is_empty(), "anybody may call {open:?}");
}

#[test]
fn every_route_refuses_a_query_parameter_that_it_does_not_have() {
    let server = Server::with(TestDatabase::sqlite(), &[], &["--slots", "0"]);
    let document = document();
    for (path, item) in document["paths"].as_object().unwrap() {
        let url = path.replace(['{', '}'], "") + "?nonsense=";
        for method in item.as_object().unwrap().keys().map(|method| method.to_uppercase()) {
            let base = if path.starts_with("/hooks/") { "" } else { "/api/v1" };
            let request = server.anonymous(&method, &format!("{base}{url}")).bearer_auth(TOKEN);
            let (_, answer) = Server::answer(request);
            let is_open = base.is_empty() || path == "/oidc/callback";
            assert_eq!(answer["errors"][0]["path"] == "nonsense", !is_open, "{method} {path}");
        }
    }
    for (method, path, expected) in [
        ("GET", "/runs?workflw=x", "`workflw`; did you mean `workflow`?"),
        ("GET", "/runs?limit=1&Status=failed", "`Status`; did you mean `status`?"),
        ("DELETE", "/messages?name=ops", "`name`; expected one of target, status"),
        ("GET", "/me?limit=1", "`limit`; this route takes none"),
    ] {
        let (status, answer) = server.call(method, path, "");
        assert!(
            status == 422 && answer["detail"].as_str().unwrap().ends_with(expected),
            "{answer}"
        );
    }
    assert_eq!(server.call("HEAD", "/runs?workflw=x", "").0, 422);
    // The command line and the dashboard send paging parameters to every list, even to those that
    // have only one page.
    for path in ["/runs?", "/runs?work%66low=x&", "/targets?limit=1000&cursor="] {
        server.get(path);
    }
}

#[test]
fn the_reference_page_has_all_that_it_loads() {
    let server = Server::start(TestDatabase::sqlite());
    let get = |name: &str| server.anonymous("GET", &format!("/api/v1/docs{name}")).send().unwrap();
    let page = get("");
    assert!(
        page.headers()["content-security-policy"]
            .to_str()
            .unwrap()
            .starts_with("default-src 'self';")
    );
    let page = page.text().unwrap().replace("href=", "src=");
    let names: Vec<_> =
        page.split("src=\"").skip(1).filter_map(|rest| rest.split('"').next()).collect();
    assert!(names.len() > 3, "{page}");
    for name in names {
        assert_eq!(get(&format!("/{name}")).status(), 200, "{name}");
    }
    assert_eq!(get("/..%2FREADME.md").status(), 404);
}

#[test]
fn only_large_json_is_compressed_and_only_for_those_who_ask() {
    let server = Server::start(TestDatabase::sqlite());
    let get = |path: &str, accepted: &str| {
        server.request("GET", path).header("accept-encoding", accepted).send().unwrap()
    };
    let is_gzip =
        |reply: &Response| reply.headers().get("content-encoding").is_some_and(|it| it == "gzip");
    let (plain, packed) = (get("/calendars", "identity"), get("/calendars", "gzip, br"));
    assert!(!is_gzip(&plain) && is_gzip(&packed));
    let (plain, packed) = (plain.bytes().unwrap(), packed.bytes().unwrap());
    // A gzip stream ends with its uncompressed length.
    assert!(
        packed.ends_with(&(plain.len() as u32).to_le_bytes()) && packed.len() < plain.len() / 2
    );
    assert!(!is_gzip(&get("/installation", "gzip")) && !is_gzip(&get("/events", "gzip")));

    // A link includes the request's `Host`, so a long host makes the reply large.
    let request = server.request("POST", "/people/setup-link").header("host", "a".repeat(10_000));
    let link = request.header("accept-encoding", "gzip").send().unwrap();
    assert!(!is_gzip(&link) && link.bytes().unwrap().len() > 10_000);
}

#[test]
fn idle_and_slow_clients_are_cut_off() {
    let server =
        Server::with(TestDatabase::sqlite(), &[("sexton.toml", "client_timeout = '1s'")], &[]);
    let cases = [
        ("", ""),
        ("GET /healthz HTTP/1.1\r\nHost:", ""),
        ("GET /api/v1/me HTTP/1.1\r\nHost: a\r\n\r\n", "HTTP/1.1 401"),
        ("POST /api/v1/session HTTP/1.1\r\nHost: a\r\nContent-Length: 9\r\n\r\n{", "HTTP/1.1 408"),
    ];
    let connect = |(sent, _): (&str, &str)| {
        let mut connection = TcpStream::connect(server.url.trim_start_matches("http://")).unwrap();
        connection.set_read_timeout(Some(Duration::from_secs(60))).unwrap();
        connection.write_all(sent.as_bytes()).map(|()| connection).unwrap()
    };
    for (mut connection, (sent, expected)) in cases.map(connect).into_iter().zip(cases) {
        let mut answer = String::new();
        connection.read_to_string(&mut answer).expect(sent);
        assert_eq!(answer.get(..12).unwrap_or_default(), expected, "{sent}");
    }
}

/// Other systems have a lower limit of their own.
#[cfg(target_os = "linux")]
#[test]
fn a_burst_of_connections_waits_for_a_busy_server() {
    let server = Server::start(TestDatabase::sqlite());
    assert_eq!(server.anonymous("GET", "/healthz").send().unwrap().status(), 200);
    let address = server.url.trim_start_matches("http://").parse().unwrap();
    server.signal("STOP");
    let connect = |_| {
        let mut connection = TcpStream::connect_timeout(&address, Duration::from_secs(10)).unwrap();
        connection.write_all(b"GET /healthz HTTP/1.0\r\n\r\n").map(|()| connection).unwrap()
    };
    let connections = Vec::from_iter((0..300).map(connect));
    server.signal("CONT");
    for connection in connections {
        assert!(std::io::read_to_string(connection).unwrap().ends_with("\r\nok\n"));
    }
}

#[test]
fn the_api_gives_the_policys_defaults_and_says_which_runs_have_ended() {
    let files = [("sexton.toml", "limits = { max_per_hour = 50 }")];
    let server = Server::with(TestDatabase::sqlite(), &files, &[]);
    for (kind, overlap) in
        [("schedule", "skip"), ("monitor", "skip"), ("webhook", "queue"), ("after", "queue")]
    {
        let defaults = &server.get(&format!("/trigger-options?kind={kind}"))["policy_defaults"];
        assert_eq!(defaults["overlap"], overlap, "{kind}");
        assert_eq!(defaults["retry_delay"], "30s");
        assert_eq!(defaults["max_per_hour"], 50);
        assert!(defaults.get("timeout").is_none());
        // The defaults are valid as the policy of a workflow.
        server.deploy("w", &format!("policy: {defaults}\nsteps: [{{ run: 'true' }}]"));
    }
    let options = server.get("/trigger-options");
    assert_eq!(options["policy_defaults"]["missed"], "once");
    assert_eq!(options["market_policy_defaults"]["missed"], "skip");
    assert_eq!(server.call("GET", "/trigger-options?kind=cron", "").0, 422);

    let ended = &options["ended_statuses"];
    server.deploy("w", "policy: { confirm: true }\nsteps: [{ run: 'true' }]");
    let run = server.submit("w");
    assert_eq!(server.run_when(run, "awaiting_approval")["ended"], false);
    assert_eq!(server.ok("POST", &format!("/runs/{run}/reject"), "")["ended"], true);
    let lists = |status: &str| ended.as_array().unwrap().contains(&status.into());
    assert!(lists("rejected") && !lists("awaiting_approval"));
}
