//! What boundaries cost: lists for a caller with grants, and a confined command.

use serde_json::{Value, json};
use sexton_store::testing::TestDatabase;

use crate::requests::client;
use crate::seed::{HOUR, Seeder, past_hours};
use crate::server::{Server, TOKEN};
use crate::{medians, report, size, timed, until_end};

const PROJECTS: usize = 500;
const GRANTS: usize = 20;

fn token(server: &Server, rights: Value) -> String {
    server.ok("POST", "/tokens", rights)["secret"].as_str().unwrap().into()
}

pub fn lists() {
    let (workflows, hours) = (size("WORKFLOWS", 10_000), size("HOURS", 24));
    let mut server = Server::start(TestDatabase::sqlite());
    let slots = past_hours(hours);
    Seeder::fill(&mut server, |seeder| {
        let rest = "on: { schedule: { cron: '@hourly' } }\nsteps: [{ run: 'true' }]";
        let text = |number| format!("project: p{}\n{rest}", number % PROJECTS);
        seeder.deploy("w", workflows, slots[0] - HOUR / 2, text);
        slots.iter().for_each(|slot| seeder.play(*slot));
    });
    server.restart();
    let granted = (0..PROJECTS).step_by(PROJECTS / GRANTS).map(|it| (format!("p{it}"), "viewer"));
    let grants = token(&server, json!({ "name": "grants", "grants": Value::from_iter(granted) }));
    let (admin, client) = (token(&server, json!({ "name": "admin2", "role": "admin" })), client());
    report(
        &format!("{workflows} workflows in {PROJECTS} projects"),
        format!("admin; {GRANTS} grants"),
    );
    for path in [
        "/workflows",
        "/triggers",
        "/runs",
        "/runs?status=failed",
        "/notifications",
        "/audit",
        "/projects",
        "/overview",
        "/timeline",
        "/usage",
    ] {
        let [all, some] = medians(size("CALLS", 100), [&admin, &grants], |token| {
            let request = client.get(format!("{}/api/v1{path}", server.url)).bearer_auth(token);
            timed(|| request.send().unwrap().error_for_status().unwrap().bytes().unwrap()).1
        });
        report(path, format!("{all:.1?}; {some:.1?}; {:.2} times", some.div_duration_f64(all)));
    }
}

/// The same chain of commands, saved by an admin and by an editor.
pub fn confinement() {
    const STEPS: u32 = 100;
    let server = Server::start(TestDatabase::sqlite());
    let editor = token(&server, json!({ "name": "editor", "role": "editor" }));
    let text = json!({ "steps": vec![json!({ "run": "true" }); STEPS as usize] }).to_string();
    for (name, token) in [("trusted", TOKEN), ("confined", &editor)] {
        let save = server.anonymous("PUT", &format!("/api/v1/workflows/{name}?deploy=true"));
        assert_eq!(Server::answer(save.bearer_auth(token).body(text.clone())).0, 200);
    }
    let [trusted, confined] = medians(11, ["trusted", "confined"], |name| {
        until_end(&server.run_when(server.submit(name), "succeeded"), "started_at") / STEPS
    });
    let added = confined.saturating_sub(trusted);
    report(
        "a command: trusted; confined; added",
        format!("{trusted:.2?}; {confined:.2?}; {added:.2?}"),
    );
}
