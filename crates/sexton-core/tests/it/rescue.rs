//! What becomes of a run whose node is dead.

use sexton_core::{Action, Input, Machine, Memory, Node, Rescue, Rules};
use sexton_workflow::Status;

use crate::case::{deploying, time};

fn tell(memory: &mut Memory, input: Input) -> Vec<String> {
    let (effects, _) = memory.decide(Node::UNLIMITED, vec![input], None, time("00:00")).unwrap();
    let word = |action: &Action| match action {
        Action::Start(start) if start.attaches => Some(format!("attach {}", start.execution.run)),
        Action::Start(start) => Some(format!("start {}", start.execution.run)),
        Action::Stop { execution, .. } => Some(format!("stop {}", execution.run)),
        _ => None,
    };
    effects.actions.iter().filter_map(word).collect()
}

/// Run 1 executes this step, and run 2 waits for its place.
fn two_runs(step: &str) -> Memory {
    let mut memory = Memory::new("flow", Rules::default(), Vec::new());
    let keys = format!("max_concurrent_runs: 1, steps: [{{ {step} }}]");
    tell(&mut memory, Input::Save(Box::new(deploying(&keys))));
    for _ in 0..2 {
        tell(
            &mut memory,
            Input::Submit { inputs: Default::default(), date: None, by: "ana".into() },
        );
    }
    memory
}

fn lose(memory: &mut Memory, machine: Machine, has_workers: bool) -> (String, Status) {
    let rescue = Rescue { machine, roaming: vec!["cluster".into()], has_workers };
    let actions = tell(memory, Input::Lost { run: 1, node: Node::UNLIMITED.id, rescue });
    (actions.join(", "), memory.runs().find(|run| run.id == 1).unwrap().status)
}

#[test]
fn a_run_keeps_its_place_while_its_command_may_be_alive() {
    let (attached, kept) = (("attach 1", Status::Running), ("", Status::Running));
    let interrupted = ("start 2", Status::Interrupted);
    let machines = [Machine::Here, Machine::Elsewhere, Machine::Gone];
    for (step, expected) in [
        ("run: a", [attached, kept, interrupted]),
        ("run: a, image: b", [attached, kept, interrupted]),
        ("run: a, image: b, runner: cluster", [attached; 3]),
        ("http: { url: 'http://a.example' }", [interrupted; 3]),
    ] {
        for (machine, (actions, status)) in machines.into_iter().zip(expected) {
            let found = lose(&mut two_runs(step), machine, true);
            assert_eq!(found, (actions.into(), status), "{step} on {machine:?}");
        }
    }
}

#[test]
fn only_a_node_with_workers_attaches() {
    let mut memory = two_runs("run: a, runner: cluster");
    assert_eq!(lose(&mut memory, Machine::Gone, false), (String::new(), Status::Running));
    assert_eq!(lose(&mut memory, Machine::Gone, true), ("attach 1".into(), Status::Running));
}
