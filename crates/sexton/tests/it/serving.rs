//! The server end to end: schedules fire, steps run, history is kept.

use serde_json::json;
use sexton_store::on_both_databases;
use sexton_store::testing::TestDatabase;

use crate::server::{Server, eventually};

on_both_databases!(a_schedule_fires_and_its_steps_pass_outputs_on);

fn a_schedule_fires_and_its_steps_pass_outputs_on(database: TestDatabase) {
    let workflow = r#"
on: { schedule: { id: tick, every: 1s } }
steps:
  - { id: a, run: "printf 'one\\0two'" }
  - { id: b, run: 'echo "got $A"', env: { A: "{{ steps.a.output | length }}" } }
"#;
    let mut server = Server::with(database, &[("workflows/pair.yaml", workflow)], &[]);
    assert!(server.log().contains("Next       pair in "), "{}", server.log());
    let id = eventually("a run", || server.runs("status=succeeded").first()?["id"].as_i64());

    server.restart();
    let run = server.get(&format!("/runs/{id}"));
    assert_eq!(
        (&run["workflow"], &run["trigger"], &run["version"]),
        (&json!("pair"), &json!("tick"), &json!(1))
    );
    assert_eq!(run["executions"][1]["output"], "got 7");
    let logs = server.get(&format!("/runs/{id}/logs"));
    assert_eq!((&logs["items"][1]["text"], &logs["next"]), (&json!("got 7\n"), &json!(null)));
}

#[test]
fn a_workflow_that_cannot_be_read_is_set_aside_and_the_others_go_on() {
    let each_second = "on: { schedule: { every: 1s } }\nsteps: [{ run: 'true' }]";
    let files = [("workflows/broken.yaml", each_second), ("workflows/sound.yaml", each_second)];
    let mut server = Server::with(TestDatabase::sqlite(), &files, &[]);
    server.kill();
    let damage = "UPDATE states SET state = 'not JSON' WHERE id IN (SELECT id FROM workflows WHERE name = 'broken')";
    server.store().write(|db| db.execute(damage, &[])).unwrap();

    server.restart();
    eventually("the notification", || {
        server.log().contains("broken has been set aside").then_some(())
    });
    let so_far = server.runs("workflow=sound&status=succeeded").len();
    eventually("more runs", || {
        (server.runs("workflow=sound&status=succeeded").len() > so_far + 1).then_some(())
    });
}
