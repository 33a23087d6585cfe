//! The demo's workflows, and the script of each one's month.

use std::ops::Range;

use jiff::{SignedDuration, Timestamp};
use sexton_core::sim::{Event, EventKind, Scenario, ScriptedExecution, ScriptedResult};
use sexton_core::{ApprovalAnswer, Input, Pause, Save, fingerprint};
use sexton_preview::{Preview, Query};
use sexton_time::Calendars;
use sexton_workflow::{Cost, Usage, Workflow};

use super::BY;

/// More executions than any step has in the month.
const TAKES: usize = 400;

pub struct Plot {
    pub source: &'static str,
    /// How long a step usually takes, in seconds.
    seconds: f64,
    /// The step that sometimes fails, and a function that says whether its nth execution does,
    /// given a random number from 0 to 1.
    fails: (&'static str, fn(usize, f64) -> bool),
    /// The step that has failed today, and on no other day.
    pub broken: &'static str,
    pub error: &'static str,
    /// The step that calls a model, and what that usually costs.
    spends: (&'static str, f64),
    twist: Twist,
}

enum Twist {
    None,
    /// Every request for approval but the latest is answered, and one is rejected.
    Approvals,
    /// This trigger was paused some days ago, for this reason.
    Paused(&'static str, &'static str),
    /// This trigger was run by hand once.
    RunNow(&'static str),
}

const fn plot(source: &'static str, seconds: f64) -> Plot {
    Plot {
        source,
        seconds,
        fails: ("", |_, _| false),
        broken: "",
        error: "",
        spends: ("", 0.0),
        twist: Twist::None,
    }
}

pub const PLOTS: &[Plot] = &[
    Plot {
        twist: Twist::RunNow("morning"),
        ..plot(include_str!("workflows/cash-position.yaml"), 40.0)
    },
    plot(include_str!("workflows/payroll-export.yaml"), 300.0),
    Plot {
        twist: Twist::Approvals,
        ..plot(include_str!("workflows/supplier-payments.yaml"), 70.0)
    },
    Plot {
        spends: ("summarise", 0.31),
        ..plot(include_str!("workflows/market-close-report.yaml"), 35.0)
    },
    Plot {
        fails: ("check", |_, luck| luck < 0.03),
        error: "The position feed is 14 minutes old; refusing to check stale data",
        ..plot(include_str!("workflows/exposure-check.yaml"), 12.0)
    },
    Plot {
        fails: ("events", |_, luck| luck < 0.4),
        error: "connection reset by peer while reading page 212 of the event export",
        ..plot(include_str!("workflows/warehouse-load.yaml"), 420.0)
    },
    Plot {
        fails: ("pull", |nth, _| nth >= 22),
        error: "401 Unauthorized: the CRM's API key has expired",
        ..plot(include_str!("workflows/crm-sync.yaml"), 90.0)
    },
    Plot {
        twist: Twist::Paused("nightly", "The search cluster is being resized."),
        ..plot(include_str!("workflows/search-reindex.yaml"), 1100.0)
    },
    plot(include_str!("workflows/database-vacuum.yaml"), 1500.0),
    Plot {
        fails: ("upload", |nth, _| nth == 57),
        error: "upload failed: the bucket answered 503 Slow Down",
        ..plot(include_str!("workflows/database-backup.yaml"), 200.0)
    },
    plot(include_str!("workflows/certificate-check.yaml"), 8.0),
    Plot { spends: ("triage", 0.034), ..plot(include_str!("workflows/ticket-triage.yaml"), 25.0) },
    // A chain, whose deadline today's failure puts at risk. Its zone has its afternoon, so the
    // morning's slots have passed and the deadline has not.
    plot(include_str!("workflows/fx-rates.yaml"), 2100.0),
    Plot {
        broken: "reconcile",
        error: "3 positions are missing from the custodian's statement",
        ..plot(include_str!("workflows/positions.yaml"), 1800.0)
    },
    plot(include_str!("workflows/risk-model.yaml"), 5400.0),
    plot(include_str!("workflows/regulatory-report.yaml"), 2400.0),
];

/// The month of all the workflows, which are in the order of [`PLOTS`].
pub fn scenario(deploys: &[Save], month: Range<Timestamp>, calendars: &Calendars) -> Scenario {
    let mut scenario = Scenario { until: month.end, ..Scenario::starting(month.start) };
    let event = |workflow, (at, kind)| Event { at, workflow, kind, label: String::new() };
    // The server was down for seven hours, so that some slots were missed.
    let down = outage(month.end);
    let outage = [(down.start, EventKind::Down), (down.end, EventKind::Up)];
    scenario.events.extend(outage.map(|it| event(None, it)));
    for (plot, Save { workflow, .. }) in PLOTS.iter().zip(deploys) {
        for step in &workflow.steps {
            let takes = (0..TAKES).map(|nth| plot.take(&step.id, nth)).collect();
            scenario.steps.insert(format!("{}/{}", workflow.name, step.id), takes);
        }
        let events = plot.events(workflow, &month, calendars).into_iter();
        scenario.events.extend(events.map(|it| event(Some(workflow.name.clone()), it)));
    }
    scenario.events.sort_by_key(|event| event.at);
    scenario
}

fn outage(now: Timestamp) -> Range<Timestamp> {
    let end = now - SignedDuration::from_hours(19 * 24);
    end - SignedDuration::from_hours(7)..end
}

impl Plot {
    fn events(
        &self,
        workflow: &Workflow,
        month: &Range<Timestamp>,
        calendars: &Calendars,
    ) -> Vec<(Timestamp, EventKind)> {
        let ago = |hours: i64| month.end - SignedDuration::from_hours(hours);
        let (down, mut events) = (outage(month.end), Vec::new());
        match self.twist {
            Twist::None => {}
            Twist::Approvals => {
                let query = Query { from: month.start, until: Some(month.end), limit: TAKES };
                let slots = Preview::of(workflow, None, calendars).upcoming(query);
                events.extend(slots.iter().rev().enumerate().skip(1).map(|(nth, slot)| {
                    let at = slot.at.instant() + SignedDuration::from_mins(20 + 7 * nth as i64);
                    // Nobody can answer while the server is down.
                    let at = if down.contains(&at) {
                        down.end + SignedDuration::from_hours(1)
                    } else {
                        at
                    };
                    let answer = ApprovalAnswer {
                        approved: nth != 3,
                        by: BY.into(),
                        is_scripted: true,
                        ..Default::default()
                    };
                    (at, EventKind::Answer(Box::new(answer)))
                }));
            }
            Twist::Paused(trigger, why) => {
                let since = ago(100);
                let pause =
                    Some(Pause { by: BY.into(), why: Some(why.into()), since, until: None });
                events.push((
                    since,
                    EventKind::Command(Input::PauseTrigger {
                        trigger: trigger.into(),
                        run_time: None,
                        pause,
                    }),
                ));
            }
            Twist::RunNow(trigger) => {
                events.push((
                    ago(50),
                    EventKind::Command(Input::RunNow { trigger: trigger.into(), by: BY.into() }),
                ));
            }
        }
        events
    }

    fn take(&self, step: &str, nth: usize) -> ScriptedExecution {
        let luck = |of: &str| {
            (fingerprint(format!("{step} {nth} {of}").as_bytes()) % 1000) as f64 / 1000.0
        };
        let fails = step == self.fails.0 && self.fails.1(nth, luck("failing"));
        // Now and then a day's input is far larger, and the run goes over its budget.
        let size = if nth % 17 == 11 { 1.9 } else { 0.7 + 0.6 * luck("size") };
        let dollars = if step == self.spends.0 { self.spends.1 * size } else { 0.0 };
        ScriptedExecution {
            takes: SignedDuration::from_millis(
                (self.seconds * (600.0 + 800.0 * luck("time"))) as i64,
            ),
            result: if fails { ScriptedResult::Fail } else { ScriptedResult::Succeed },
            usage: Usage {
                input_tokens: (dollars * 480_000.0) as u64,
                output_tokens: (dollars * 40_000.0) as u64,
                cost: Cost::from_dollars((dollars * 1e4).round() / 1e4).unwrap_or_default(),
            },
            ..ScriptedExecution::default()
        }
    }
}
