//! What a deploy checks in its own transaction, and what it costs with a long queue.

use sexton_core::{Input, Save};
use sexton_scheduler::PassScope;
use sexton_store::on_both_databases;
use sexton_store::testing::TestDatabase;

use crate::rig::{Rig, deploying, to};

on_both_databases!(
    a_long_queue_is_canceled_a_thousand_runs_at_a_time,
    a_draft_that_is_saved_and_deployed_in_one_pass_cannot_close_a_loop,
);

const HOOK: &str =
    "on: {webhook: {id: h, secret: S}}, policy: {max_queued: 2500, start_within: 1h}";

fn save(name: &str, keys: &str) -> Save {
    let Input::Save(save) = deploying(name, keys) else { unreachable!() };
    *save
}

fn a_long_queue_is_canceled_a_thousand_runs_at_a_time(database: TestDatabase) {
    let mut rig = Rig::new(&database);
    let fire = || Input::Fire {
        trigger: "h".into(),
        payload: serde_json::Value::Null.into(),
        event: None,
    };
    let attach = Input::Attach(save("any", HOOK).workflow.triggers[0].clone());
    let plain = "policy: {max_queued: 2500, start_within: 1h}";
    for (name, add, remove, kept) in [
        ("dropped", deploying("dropped", HOOK), deploying("dropped", plain), 2500),
        ("undeployed", deploying("undeployed", HOOK), Input::Undeploy { by: "ana".into() }, 2500),
        ("deleted", attach, Input::Detach { trigger: "h".into() }, 0),
    ] {
        rig.deploy(name, plain);
        rig.command(name, add.clone()).unwrap();
        rig.workers = 0;
        rig.settle(&vec![to(name, fire()); 2500]);
        rig.forget();

        let pass = rig.pass(&[to(name, remove)], PassScope::Requests);
        assert_eq!(pass.runs.len(), 1000, "{name}");
        // It goes on from what is stored, and spares the trigger that takes the old one's place.
        rig = Rig { now: rig.now, ..Rig::new(&database) };
        while rig.write(|db| db.purge()) {}
        let pass = rig.pass(&[to(name, add), to(name, fire())], PassScope::Requests);
        assert!(pass.runs.len() <= 1001 && rig.running.is_empty(), "{name}");
        let newcomer = pass.answers[1].as_ref().unwrap().run.as_ref().unwrap().id;
        rig.settle(&[]);
        assert_eq!(Vec::from_iter(rig.running.iter().map(|it| it.1.execution.run)), [newcomer]);
        rig.finish_all();

        while rig.write(|db| db.purge()) {}
        let statuses = rig.statuses(name);
        assert_eq!(statuses.matches("canceled").count(), kept, "{name}");
        assert_eq!(statuses.replace("canceled ", ""), "succeeded", "{name}");
        let state = rig.read(|db| db.workflow(name)).unwrap().state;
        assert!(!state.is_canceling() && state.submitted.outcomes.is_empty(), "{name}");
    }
}

fn a_draft_that_is_saved_and_deployed_in_one_pass_cannot_close_a_loop(database: TestDatabase) {
    let mut rig = Rig::new(&database);
    rig.deploy("a", "on: {after: {workflow: b}}");
    rig.deploy("b", "");
    let draft = Save { deploy: false, ..save("b", "on: {after: {workflow: a}}") };
    let answers = rig.settle(&[
        to("b", Input::Save(draft.into())),
        to("b", Input::Deploy { version: None, by: "ann".into() }),
    ]);
    assert!(answers[0].is_ok());
    assert!(answers[1].as_ref().unwrap_err().to_string().contains("for ever"));
}
