//! The ids of triggers that state none.

use sexton_core::{Input, Node, Save};

use crate::case::{Case, case, deploying, time};
use crate::triggers::{attach, hours, save};

/// A list of triggers, with one word for each. Its digit is the hour of a schedule, or tells the
/// secret, upstream or probe apart. After `/` come inputs, and after `=` an id.
fn on(kind: &str, words: &str) -> String {
    let trigger = |word: &str| {
        let (word, id) = word
            .split_once('=')
            .map_or((word, String::new()), |(word, id)| (word, format!(", id: {id}")));
        let (word, inputs) = word
            .split_once('/')
            .map_or((word, String::new()), |(word, x)| (word, format!(", inputs: {{x: {x}}}")));
        let own = match kind {
            "schedule" => format!("at: '0{word}:00'"),
            "webhook" => format!("secret: S{word}"),
            "after" => format!("workflow: w{word}"),
            _ => format!("every: 1h, match: output, probe: {{run: look {word}}}"),
        };
        format!("{{{own}{inputs}{id}}}")
    };
    let triggers = Vec::from_iter(words.split_whitespace().map(trigger)).join(", ");
    format!("inputs: {{x: {{type: string, default: x}}}}, on: {{{kind}: [{triggers}]}}")
}

/// The numbers in main's ids after some steps: lists to deploy or to `save`, `undeploy`, `deploy`,
/// or `v1` to roll back.
fn numbers(kind: &str, steps: &str) -> String {
    let mut steps = steps.split(", ");
    let first = case(on(kind, steps.next().unwrap()));
    let step = |case: Case, (minute, step): (usize, &str)| {
        let input = match (step, step.strip_prefix("save "), step.strip_prefix('v')) {
            ("undeploy", ..) => Input::Undeploy { by: "ana".into() },
            ("deploy", ..) => Input::Deploy { version: None, by: "ann".into() },
            (_, Some(list), _) => save(Save { deploy: false, ..deploying(&on(kind, list)) }),
            (.., Some(version)) => {
                Input::Deploy { version: version.parse().ok(), by: "ann".into() }
            }
            _ => save(deploying(&on(kind, step))),
        };
        case.input(&format!("00:1{minute}"), input)
    };
    let memory = steps.enumerate().fold(first, step).until("00:30").refused(&[]).simulation.memory;
    let main = memory.current(memory.first()).unwrap();
    let ids = main.triggers.iter().map(|it| it.id.replace(&format!("{kind}-"), ""));
    Vec::from_iter(ids).join(" ")
}

#[test]
fn a_trigger_of_any_kind_keeps_its_id_and_no_other_takes_it() {
    for (what, steps, expected) in [
        ("first numbered by position", "1 2=own 3", "1 own 3"),
        ("swapped", "1 2, 2 1", "2 1"),
        ("inserted", "1 2, 3 1 2", "3 1 2"),
        ("appended", "1, 1 2", "1 2"),
        ("removed", "1 2 3, 2 3", "2 3"),
        ("edited", "1 2 3, 1 7 3", "1 2 3"),
        ("all edited", "1 2, 7 8", "1 2"),
        ("edited behind a new one", "1 2, 3 1 7", "3 1 2"),
        ("edited while others move", "1 2 3, 3 7 1", "3 2 1"),
        ("edited and moved, same inputs", "1/a 2/b, 8/b 7/a", "2 1"),
        ("edited and moved, other inputs", "1/a 2/b, 2/c 1/d", "2 1"),
        ("each edited to what the next had", "1/a 2/b, 2/a 3/b", "1 2"),
        ("one removed and another added", "1 2, 2 3", "2 3"),
        ("the same, with a shared setting", "1/a 1/b, 1/b 1/c", "2 3"),
        ("added after a removal", "1 2, 1, 1 3", "1 3"),
        ("removed and brought back", "1 2, 2, 2 1", "2 1"),
        ("one of two alike edited", "1 1, 7 1", "1 2"),
        ("rolled back", "1 2, 2 1, 3 2 1, v1", "1 2"),
        ("rolled back over an edit and a move", "1 2, 7 2, 2 7, v1", "1 2"),
        ("rolled back to an id that has changed hands", "1, 2, 2 1, v1", "2"),
        ("and forward again", "1, 2, 2 1, v1, v3", "1 2"),
        ("undeployed in between", "1 2, undeploy, 3 1 7", "3 1 2"),
        ("as a draft", "1 2, save 2 1, save 3 2 1, deploy", "3 2 1"),
        ("a draft from before a roll back", "1, 2, 2 1, save 1 2, v1, deploy", "2 1"),
        ("given an id, beside a new one", "1, 3 1=own", "2 own"),
        ("a stated id goes first", "1 2, 2=KIND-1 1=KIND-2", "1 2"),
        ("its id is written down", "1 2, 2=KIND-2 1", "2 1"),
    ] {
        for kind in ["schedule", "webhook", "after", "monitor"] {
            assert_eq!(numbers(kind, &steps.replace("KIND", kind)), expected, "{kind}: {what}");
        }
    }
}

#[test]
fn a_pause_stays_with_its_schedule() {
    let paused = || case(on("schedule", "1 2")).at("00:10", "pause_trigger, trigger: schedule-1");
    let swapped = || paused().deploy("00:20", &on("schedule", "2 1"));
    assert_eq!(hours(&swapped().until("09:00").state("schedule-1", "paused")), [2]);
    assert_eq!(
        hours(
            &swapped()
                .input("00:30", Input::Deploy { version: Some(1), by: "ann".into() })
                .until("09:00")
        ),
        [2]
    );
    let beside_attached = paused().input("00:15", attach("", "{id: schedule-3, at: '05:00'}"));
    beside_attached.deploy("00:20", &on("schedule", "1 2 3")).until("04:00").refused(&[]).expect(
        &[
            "02:00 schedule-2 succeeded 02:00..02:00:01",
            "03:00 schedule-4 succeeded 03:00..03:00:01",
        ],
    );
}

#[test]
fn a_trigger_that_format_1_dropped_comes_back_under_its_position() {
    let dropped = case(on("webhook", "1 2")).deploy("00:10", &on("webhook", "1")).until("00:20");
    let mut memory = dropped.simulation.memory;
    let mut stored = serde_json::to_value(&memory.first().state).unwrap();
    stored["triggers"][1].as_object_mut().unwrap().remove("dropped").unwrap();
    memory.workflows[0].state = serde_json::from_value(stored).unwrap();
    let again = Some(save(deploying(&on("webhook", "1 2"))));
    memory.decide(Node::UNLIMITED, Vec::new(), again, time("00:30")).unwrap();
    assert!(memory.first().state.trigger("webhook-2").is_some());
}
