//! A real server whose clock jumps a year ahead, and is set right.

use jiff::Timestamp;

use crate::faults::node::Node;
use crate::server::eventually;

const YEAR: i64 = 365 * 24 * 3600;

#[test]
fn a_start_under_a_wrong_clock_deletes_nothing_and_schedules_go_on_once_it_is_right() {
    let node = Node::start(None, &[]);
    let deploy = |name: &str, keys: &str| {
        let text = format!("{keys}\nsteps: [{{ run: 'true' }}]");
        node.ok("PUT", &format!("/workflows/{name}?deploy=true"), &text);
    };
    deploy("fresh", "");
    deploy("tick", "on: { schedule: { every: 1s } }");
    (0..40).for_each(|_| drop(node.ok("POST", "/workflows/fresh/runs", "")));
    let kept = || node.runs("workflow=fresh&status=succeeded").len();
    eventually("the runs to end", || (kept() == 40).then_some(()));
    let ticks = |from: Timestamp, until: Timestamp| {
        node.runs(&format!("workflow=tick&status=succeeded&from={from}&until={until}")).len()
    };
    let days = |days: i64| Timestamp::now() + jiff::SignedDuration::from_hours(24 * days);

    node.end("TERM");
    node.clock.set(YEAR);
    node.revive();
    eventually("slots a year ahead", || (ticks(days(300), days(400)) >= 2).then_some(()));
    assert_eq!(kept(), 40);

    node.clock.set(0);
    let corrected = Timestamp::now();
    eventually("the schedule to go on", || (ticks(corrected, days(1)) >= 2).then_some(()));
    let inbox = node.ok("GET", "/notifications", "");
    assert!(inbox.to_string().contains("The clock had jumped ahead, and is back"), "{inbox}");
    assert_eq!((kept(), node.runs("status=missed").len()), (40, 0));
}
