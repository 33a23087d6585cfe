//! Questions about scenarios that the simulator has played.

use std::convert::Infallible;
use std::sync::Arc;

use jiff::Timestamp;
use sexton_core::sim::{Scenario, Simulation};
use sexton_core::{Memory, Revision, Rules, Run, Save};
use sexton_time::{Calendars, Zone};
use sexton_workflow::{Context, Workflow};

use super::{Happened, Inquiry, RunHistory, RunSearch};
use crate::Effect;

/// Without the runs before an instant, as if those had been pruned. The last field is the
/// first revision, which may have been replaced before it had a run.
struct Kept<'a>(&'a Memory, Timestamp, &'a Arc<Workflow>);

impl RunHistory for Kept<'_> {
    type Error = Infallible;

    fn runs(&mut self, search: RunSearch) -> Result<Vec<Run>, Infallible> {
        let wanted = |run: &&Run| {
            search.queue.is_none_or(|queue| queue == run.queue)
                && search.scheduled.contains(&run.scheduled_for)
                && run.scheduled_for >= self.1
        };
        let mut runs: Vec<Run> = self.0.runs().filter(wanted).cloned().collect();
        runs.sort_by_key(|run| run.scheduled_for);
        if search.newest_first {
            runs.reverse();
        }
        runs.truncate(search.limit);
        Ok(runs)
    }

    fn definition(&mut self, revision: Revision) -> Result<Arc<Workflow>, Infallible> {
        let run = self.0.runs().find(|run| run.revision == revision);
        let own = run.and_then(|run| Some(self.0.workflow_of(run)?.1));
        Ok(own.or((revision == 1).then_some(self.2)).unwrap().clone())
    }
}

fn workflow(schedule: &str) -> String {
    format!(
        "{{name: w, on: {{schedule: {{id: main, {schedule}}}}}, steps: [{{id: work, run: 'true'}}]}}"
    )
}

/// Plays a script that ends at `now`. Returns a function that answers questions about it.
fn play(
    schedule: &str,
    script: &str,
    now: &str,
    kept_from: &str,
) -> impl Fn(&str) -> Happened + use<> {
    let script = format!("{{until: {now}, {script}}}");
    let now = format!("{now}Z").parse().unwrap();
    let kept_from = format!("{kept_from}T00:00Z").parse().unwrap();
    let context =
        Context { name: "w", calendars: &Calendars::default(), limits: Default::default(), now };
    let document = sexton_workflow::read(&workflow(schedule), &context).unwrap();
    let scenario = Scenario::read(&script, &[&document.workflow], &Zone::utc(), &context).unwrap();
    let first = Arc::new(document.workflow);
    let save = Save::deploying(first.clone(), document.run_window);
    let memory = Simulation::run(vec![save], Rules::default(), &scenario).unwrap().memory;
    move |asked: &str| {
        let state = &memory.first().state;
        let inquiry = Inquiry {
            state,
            current: memory.current(memory.first()).unwrap(),
            calendars: &memory.rules.calendars,
            calendars_changed: None,
            retention: jiff::SignedDuration::from_hours(15 * 24),
            pauses: Vec::new(),
            moment: asked.parse().unwrap(),
            trigger: None,
            now,
        };
        let Ok(answer) = inquiry.answer(&mut Kept(&memory, kept_from, &first));
        answer
    }
}

/// Plays January 2027 from Monday the 4th to noon on the 20th, and checks a part of each summary.
fn check(schedule: &str, script: &str, kept_from: &str, cases: &[(&str, &str)]) {
    let ask = play(schedule, &format!("from: 2027-01-04, {script}"), "2027-01-20T12:00", kept_from);
    for (asked, expected) in cases {
        let summary = ask(asked).summary;
        assert!(summary.contains(expected), "{asked}: {summary}");
    }
}

#[test]
fn a_day_shows_only_the_obstacles_that_met_a_slot_and_its_own_next_slot() {
    let pause = |keys: &str, from: &str, until: &str| {
        format!(
            "{{at: 2027-01-04T{from}, do: pause_trigger, trigger: main, {keys} until: 2027-01-04T{until}}}"
        )
    };
    let one_time = "run_time: '16:00',";
    let moved =
        format!("{{at: 2027-01-04T07:40, do: deploy, workflow: {}}}", workflow("at: '7:35'"));
    // It is deployed and asked about on Monday the 4th.
    for (deployed, event, now, obstacles, next) in [
        ("07:31", String::new(), "07:32", "", "04 08:00"),
        ("07:31", String::new(), "09:00", "", "04 16:00"),
        ("07:31", String::new(), "17:00", "", "05 08:00"),
        ("08:30", String::new(), "09:00", "deploy", "04 16:00"),
        ("16:30", String::new(), "17:00", "deploy", "05 08:00"),
        ("07:31", pause("", "09:00", "10:00"), "12:00", "", "04 16:00"),
        ("07:31", pause("", "07:45", "10:00"), "12:00", "paused", "04 16:00"),
        ("07:31", pause(one_time, "07:45", "10:00"), "12:00", "", "04 16:00"),
        ("07:31", pause(one_time, "07:45", "17:00"), "12:00", "paused", "05 08:00"),
        ("07:31", moved, "07:50", "", "05 07:35"),
    ] {
        let script = format!("from: 2027-01-04T{deployed}, events: [{event}]");
        let now = format!("2027-01-04T{now}");
        let ask = play("at: ['08:00', '16:00'], days: weekdays", &script, &now, "2027-01-01");
        let why = ask("2027-01-04").schedules.remove(0);
        let blocking = why.findings.iter().filter(|it| it.effect == Effect::Blocks);
        let found = blocking.map(|it| it.rule.as_str()).collect::<Vec<_>>().join(" ");
        let found_next = why.next.unwrap().instant().strftime("%d %H:%M").to_string();
        assert_eq!((&*found, &*found_next), (obstacles, next), "{script} at {now}");
    }
}

#[test]
fn a_slot_finds_the_run_that_it_was_shifted_into_or_missed_with() {
    let shifts = |way: &str| {
        format!("at: '08:00', calendar: {{skip_on: fi_public_holidays, shift: {way}_business_day}}")
    };
    let down = "events: [{at: 2027-01-11, do: down}, {at: 2027-01-14T09:00, do: up}]";
    check(
        &shifts("next"),
        down,
        "2027-01-01",
        &[
            ("2027-01-05 08:00", "The run of Tue 5 Jan 2027 at 08:00 UTC succeeded."),
            (
                "2027-01-06 08:00",
                "shifted into the run of Thu 7 Jan 2027 at 08:00 UTC, which succeeded.",
            ),
            ("2027-01-12 08:00", "missed, in a stretch that began on Mon 11 Jan"),
            ("2027-01-13", "missed, in a stretch that began on Mon 11 Jan"),
            ("2027-01-12 09:00", "It did not run on"),
            ("2027-01-03 08:00", "first deployed on Mon 4 Jan"),
            ("2027-01-21", "It will run on Thu 21 Jan 2027 at 08:00 UTC."),
        ],
    );
    check(
        &shifts("previous"),
        "",
        "2027-01-01",
        &[("2027-01-06", "shifted into the run of Tue 5 Jan")],
    );
}

#[test]
fn a_slot_with_no_run_gets_the_reason_on_record_or_none() {
    let events = format!(
        "events: [{{at: 2027-01-08, do: pause_trigger, trigger: main, until: 2027-01-10}},
          {{at: 2027-01-11, do: pause_trigger, trigger: main, run_time: '09:00', until: 2027-01-12}},
          {{at: 2027-01-13, do: undeploy}}, {{at: 2027-01-15, do: deploy, workflow: {}}},
          {{at: 2027-01-19, do: pause_trigger, trigger: main, until: 2027-01-23}}]",
        workflow("at: '10:00'")
    );
    check(
        "at: ['08:00', '09:00'], calendar: {skip_on: fi_public_holidays}",
        &events,
        "2027-01-05",
        &[
            (
                "2027-01-04 08:00",
                "no run is on record; the workflow's history begins on Tue 5 Jan 2027 at 08:00 UTC; runs are kept for 15d",
            ),
            ("2027-01-06 08:00", "Epiphany"),
            (
                "2027-01-09 08:00",
                "was paused by the scenario from Fri 8 Jan 2027 at 00:00 UTC until Sun 10 Jan",
            ),
            ("2027-01-10", "2 runs for Sun 10 Jan 2027: 2 succeeded."),
            ("2027-01-11 09:00", "The run time 09:00 was paused"),
            ("2027-01-14", "was undeployed from Wed 13 Jan"),
            ("2027-01-22", "It will not run on Fri 22 Jan 2027. The schedule is paused"),
            ("2027-01-23", "It will run on Sat 23 Jan 2027 at 10:00"),
        ],
    );
    let failing = "steps: {work: {result: fail}}";
    check(
        "at: '08:00', policy: {disable_after: 2}",
        failing,
        "2027-01-01",
        &[("2027-01-06", "disabled for failing")],
    );
}

#[test]
fn a_pause_that_has_left_the_record_is_not_guessed_at() {
    let pause = |day| {
        format!(
            "{{at: 2027-01-{day:02}, do: pause_trigger, trigger: main, until: 2027-01-{day:02}T09:00}}"
        )
    };
    let events = format!("events: [{}]", (5..15).map(pause).collect::<Vec<_>>().join(", "));
    check(
        "at: '08:00'",
        &events,
        "2027-01-01",
        &[
            (
                "2027-01-05 08:00",
                "No run is on record for Tue 5 Jan 2027 at 08:00 UTC. Its pauses and edits before",
            ),
            ("2027-01-14 08:00", "was paused"),
        ],
    );
}

#[test]
fn a_stored_shifted_slot_is_still_to_come_after_its_blackout_is_gone() {
    let events = "events: [{at: 2027-01-04, do: set_blackouts, blackouts: [{name: erp, from: 2027-01-18, to: 2027-01-21}]},
        {at: 2027-01-19, do: set_blackouts}]";
    let weekly =
        "at: '08:00', days: mon, calendar: {skip_on: tenant_blackouts, shift: next_business_day}";
    check(
        weekly,
        events,
        "2027-01-01",
        &[
            ("2027-01-22", "It will run on Fri 22 Jan 2027 at 08:00 UTC."),
            ("2027-01-18 08:00", "It was shifted, and is due on Fri 22 Jan 2027 at 08:00 UTC"),
        ],
    );
}
