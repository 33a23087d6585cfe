//! How early, and how truly, forecasts warn in a batch whose durations vary.
//! The benchmark `warnings` plays a year of it.

use std::collections::{BTreeMap, BTreeSet};

use fastrand::Rng;
use jiff::SignedDuration;
use sexton_core::forecast::DeadlineState;
use sexton_core::sim::{Scenario, ScriptedExecution, ScriptedResult, Simulation};
use sexton_core::{Rules, Save};
use sexton_workflow::{Context, Status};

const LAYERS: usize = 5;
/// Durations vary evenly by this share, either way.
pub const VARIATION: f64 = 0.2;

pub struct Figures {
    pub missed: usize,
    /// From the warning to the deadline, for the missed ones that had one in time, in order.
    pub lead_times: Vec<SignedDuration>,
    pub calm_days: usize,
    pub calm_days_with_alarm: usize,
}

/// One execution of a workflow that usually takes `minutes`. One in `odds` is 30 minutes to 4
/// hours slower, and one in four times as many fails.
fn execution(random: &mut Rng, minutes: u32, odds: u32) -> ScriptedExecution {
    let varied = f64::from(minutes) * (1.0 + VARIATION * (2.0 * random.f64() - 1.0));
    let delay = if random.u32(..odds) == 0 { random.u32(30..=240) } else { 0 };
    let fails = random.u32(..odds * 4) == 0;
    ScriptedExecution {
        takes: SignedDuration::from_secs(((varied + f64::from(delay)) * 60.0) as i64),
        result: if fails { ScriptedResult::Fail } else { ScriptedResult::Succeed },
        ..ScriptedExecution::default()
    }
}

/// Each layer has `width` workflows. The first starts at 18:00, and each later workflow joins two of the layer before. Those
/// of the last layer are due when their usual path has taken `slack` longer.
pub fn play(width: usize, days: i64, odds: u32, slack: f64) -> Figures {
    let (now, calendars) = ("2027-01-04T12:00Z".parse().unwrap(), Default::default());
    let (mut random, mut scenario) = (Rng::with_seed(1), Scenario::starting(now));
    scenario.until = scenario.from + SignedDuration::from_hours(24 * days);
    let (mut saves, mut usual, mut ends) = (Vec::new(), BTreeMap::new(), Vec::<u32>::new());
    for number in 0..LAYERS * width {
        let (layer, minutes) = (number / width, random.u32(20..=90));
        let (on, start) = match layer.checked_sub(1).map(|before| before * width) {
            None => ("schedule: {at: '18:00'}".to_owned(), 0),
            Some(first) => {
                let (a, b) = (number - width, first + (number + random.usize(1..width)) % width);
                (format!("after: {{all: [w{a}, w{b}]}}"), ends[a].max(ends[b]))
            }
        };
        ends.push(start + minutes);
        let due = 18 * 60 + (f64::from(start + minutes) * (1.0 + slack)).ceil() as u32;
        let (day, hour, minute) = (due / 1440, due / 60 % 24, due % 60);
        let policy = match layer + 1 {
            LAYERS => format!("deadline: {{at: '{hour:02}:{minute:02}', days: {day}}},"),
            _ => String::new(),
        };
        let text = format!(
            "{{on: {{{on}}}, policy: {{{policy} disable_after: 0}}, steps: [{{id: work, run: x}}]}}"
        );
        let name = &format!("w{number}");
        let context = Context { name, calendars: &calendars, limits: Default::default(), now };
        let document = sexton_workflow::read(&text, &context).unwrap();
        saves.push(Save::deploying(document.workflow.into(), document.run_window));
        let script = (0..days).map(|_| execution(&mut random, minutes, odds));
        scenario.steps.insert(format!("w{number}/work"), script.collect());
        usual.insert(format!("w{number}"), f64::from(minutes) * 60.0);
    }

    let simulation = Simulation::run(saves, Rules::default(), &scenario).unwrap();
    assert_eq!(simulation.deadlines.len(), days as usize * width);
    let disturbed = simulation.runs().filter(|run| {
        let took = run.ended_at.unwrap().duration_since(run.started_at.unwrap()).as_secs_f64();
        run.status != Status::Succeeded || took > usual[&run.workflow] * (1.0 + VARIATION)
    });
    let disturbed: BTreeSet<_> = disturbed.map(|run| run.date).collect();
    let deadlines = || simulation.deadlines.iter().map(|(_, deadline)| deadline);
    let missed: Vec<_> = deadlines().filter(|it| it.state == DeadlineState::Missed).collect();
    let leads = missed.iter().filter_map(|it| Some(it.due.duration_since(it.warned_at?)));
    let mut lead_times: Vec<_> = leads.filter(SignedDuration::is_positive).collect();
    lead_times.sort();
    let alarms = deadlines().filter(|it| it.warned_at.is_some() && !disturbed.contains(&it.date));
    Figures {
        missed: missed.len(),
        lead_times,
        calm_days: days as usize - disturbed.len(),
        calm_days_with_alarm: alarms.map(|it| it.date).collect::<BTreeSet<_>>().len(),
    }
}

#[test]
fn every_miss_is_warned_of_and_calm_days_raise_no_alarm() {
    let figures = play(2, 6, 15, VARIATION);
    assert!(!figures.lead_times.is_empty() && figures.calm_days > 0, "the batch shows nothing");
    assert_eq!((figures.lead_times.len(), figures.calm_days_with_alarm), (figures.missed, 0));
}
