//! The order in which runs get what an allowance has left.

use sexton_core::Allowance;
use sexton_store::on_both_databases;
use sexton_store::testing::TestDatabase;

use crate::rig::{Rig, success};

on_both_databases!(
    a_later_run_that_fits_is_woken_while_the_first_goes_on_waiting,
    a_stream_of_small_runs_does_not_starve_a_large_one,
    a_large_run_keeps_its_position_while_it_waits_for_a_worker,
);

/// An allowance of 100 tokens, and workflows with these budgets. Their steps spend nothing.
fn with_budgets(database: &TestDatabase, budgets: &[(&str, u8)]) -> Rig {
    let mut rig = Rig::new(database);
    rig.allow("", Allowance { tokens: 100, ..Allowance::default() });
    for (name, tokens) in budgets {
        rig.deploy(name, &format!("policy: {{budget: {{output_tokens: {tokens}}}}}"));
    }
    rig
}

fn running(rig: &Rig) -> String {
    rig.running.iter().map(|(_, start)| start.workflow.name.as_str()).collect()
}

fn a_later_run_that_fits_is_woken_while_the_first_goes_on_waiting(database: TestDatabase) {
    let budgets = [("a", 40), ("b", 55), ("c", 60), ("d", 20), ("e", 20), ("f", 20)];
    let mut rig = with_budgets(&database, &budgets);
    budgets.iter().for_each(|(name, _)| drop(rig.submit(name)));
    assert_eq!(running(&rig), "ab");
    rig.finish(success());
    assert_eq!(running(&rig), "bde");
    rig.finish(success());
    assert_eq!(running(&rig), "dec");
    assert_eq!(rig.finish_all(), "decf");
}

fn a_stream_of_small_runs_does_not_starve_a_large_one(database: TestDatabase) {
    let mut rig = with_budgets(&database, &[("s", 30), ("l", 90), ("n", 0)]);
    for name in ["s", "s", "l", "s", "s", "s", "n"] {
        rig.submit(name);
    }
    // A run with no budget reserves nothing, and so delays nobody.
    assert_eq!(running(&rig), "ssn");
    let message = rig.runs("s").remove(2).message.unwrap();
    assert!(message.contains("an earlier run needs what is left"), "{message}");
    assert_eq!(rig.finish_all(), "ssnlsss");
}

fn a_large_run_keeps_its_position_while_it_waits_for_a_worker(database: TestDatabase) {
    let mut rig = with_budgets(&database, &[("s", 30), ("l", 90), ("n", 0)]);
    rig.workers = 3;
    for name in ["s", "s", "l", "n", "s", "s", "s"] {
        rig.submit(name);
    }
    // The large run is judged again, and now meets the lack of a worker first.
    rig.wait(60);
    assert_eq!(rig.finish_all(), "ssnlsss");
}
