//! Lists show a workflow whose stored data cannot be read, and all the others too.

use serde_json::Value;
use sexton_store::on_both_databases;
use sexton_store::testing::TestDatabase;

use crate::server::Server;

on_both_databases!(every_list_has_the_healthy_workflows_and_marks_the_broken_one);

const YEARLY: &str = "on: { schedule: { id: s, cron: '0 0 29 2 *' } }\nsteps: [{ run: 'true' }]";

fn every_list_has_the_healthy_workflows_and_marks_the_broken_one(database: TestDatabase) {
    let server = Server::start(database);
    let broken = ["bad-state", "bad-version", "no-version"];
    for name in broken.into_iter().chain(["old-version", "whole"]) {
        server.deploy(name, YEARLY);
        server.run_when(server.submit(name), "succeeded");
    }
    server.deploy("old-version", &format!("description: mended\n{YEARLY}"));
    for (name, damage) in [
        ("bad-state", "UPDATE states SET state = '{' WHERE id"),
        ("bad-version", "UPDATE definitions SET body = '7' WHERE workflow_id"),
        ("no-version", "DELETE FROM definitions WHERE workflow_id"),
        ("old-version", "UPDATE definitions SET body = '7' WHERE revision = 1 AND workflow_id"),
    ] {
        let sql = format!("{damage} = (SELECT id FROM workflows WHERE name = '{name}')");
        server.store().write(|db| db.execute(&sql, &[])).unwrap();
    }

    let marked = |path: &str, name: &str, message: &str| {
        let items = server.items(path);
        assert_eq!(items.len(), 5, "{path}");
        let text = |item: &Value, at| item.pointer(at).unwrap().as_str().unwrap_or("").to_owned();
        let marked = items.iter().filter(|item| text(item, message).contains("cannot be read"));
        let mut names: Vec<_> = marked.map(|item| text(item, name)).collect();
        names.sort();
        names
    };
    assert_eq!(marked("/workflows", "/name", "/unreadable"), broken);
    assert_eq!(marked("/triggers", "/workflow", "/message"), broken);
    assert_eq!(marked("/timeline", "/trigger/workflow", "/trigger/message"), broken);
    assert_eq!(marked("/runs", "/workflow", "/message"), [&broken[..], &["old-version"]].concat());
    // A page may end on a broken workflow, and a filter may name one.
    let next = server.get("/triggers?limit=1")["next"].as_str().unwrap().to_owned();
    assert_eq!(server.items(&format!("/triggers?cursor={next}")).len(), 4);
    assert_eq!(server.items("/triggers?workflow=bad-state")[0]["state"], "needs_attention");
    assert_eq!(server.get("/overview")["runs"], 5);
    assert_eq!(server.get("/timeline/load")["schedules"], 5);

    for (command, part) in [
        ("workflows", "unreadable"),
        ("triggers", "needs_attention"),
        ("runs", "bad-state"),
        ("projects", "default"),
    ] {
        let done = server.sexton(&[command]);
        assert!(done.code == 0 && done.stdout.contains(part), "{done:?}");
    }
}
