//! A long queue is ended over several decisions, so that it holds up no other workflow.

use sexton_core::{Effects, Input, Memory, Node, Phase, Rules};
use sexton_workflow::Status;

use crate::case::{deploying, time};

const BACKLOG: usize = 3500;

fn deploy(overlap: &str) -> Input {
    let policy = format!("policy: {{overlap: {overlap}, max_queued: {BACKLOG}}}");
    Input::Save(Box::new(deploying(&format!("on: {{webhook: {{id: h, secret: S}}}}, {policy}"))))
}

fn delivery() -> Input {
    Input::Fire { trigger: "h".into(), payload: serde_json::Value::Null.into(), event: None }
}

fn replaced(memory: &Memory) -> usize {
    memory.runs().filter(|run| run.status == Status::Replaced).count()
}

fn decide(memory: &mut Memory, node: Node<'_>, inputs: Vec<Input>) -> Effects {
    let before = replaced(memory);
    let (effects, _) = memory.decide(node, inputs, None, time("09:00")).unwrap();
    let ended = replaced(memory) - before;
    assert!(ended <= 1000, "one decision replaced {ended} runs");
    effects
}

#[test]
fn a_run_that_replaces_a_long_queue_ends_it_in_batches_and_none_of_it_starts() {
    // What arrives while the queue is being ended, and how many of the two new runs survive.
    for (overlap, meanwhile, survivors) in [
        ("keep_latest", vec![], 1),
        ("replace", vec![], 1),
        ("keep_latest", vec![delivery()], 1),
        ("replace", vec![delivery()], 1),
        ("keep_latest", vec![deploy("queue"), delivery()], 2),
    ] {
        let case = format!("{overlap}, then {} inputs", meanwhile.len());
        let mut memory = Memory::new("flow", Rules::default(), Vec::new());
        let backlog = [deploy("queue")].into_iter().chain((0..BACKLOG).map(|_| delivery()));
        decide(&mut memory, Node::PASSIVE, backlog.collect());
        assert_eq!(memory.first().state.count(&[Phase::Queued]) as usize, BACKLOG, "{case}");

        let mut actions =
            decide(&mut memory, Node::UNLIMITED, vec![deploy(overlap), delivery()]).actions;
        actions.extend(decide(&mut memory, Node::UNLIMITED, meanwhile).actions);
        assert!(actions.is_empty() && memory.first().state.is_canceling(), "{case}");
        for _ in 0..2 {
            assert_eq!(memory.wake_at(), Some(time("09:00")), "{case}");
            actions.extend(decide(&mut memory, Node::UNLIMITED, Vec::new()).actions);
        }

        let mut ids: Vec<_> = memory.runs().map(|run| run.id).collect();
        ids.sort_unstable();
        let left: Vec<_> = memory.first().runs().map(|run| run.id).collect();
        assert_eq!(left, ids[ids.len() - survivors..], "{case}");
        assert_eq!(replaced(&memory), ids.len() - survivors, "{case}");
        assert_eq!(
            (actions.len(), memory.run(left[0]).unwrap().status),
            (1, Status::Running),
            "{case}"
        );
        assert!(!memory.first().state.is_canceling(), "{case}");
    }
}
