//! Brings deadlines up to date, and says what people must hear of them.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use jiff::tz::TimeZone;
use jiff::{SignedDuration, Timestamp};
use sexton_workflow::{Due, TriggerKind};

use super::DeadlineState::{AtRisk, Met, Missed, OnTrack};
use super::expected::{Expected, HORIZON};
use super::explain::Outlook;
use super::present::{Forecast, Question, forecast};
use super::workers::OVERRUN;
use super::{DeadlineRecord, Forecaster, MAX_EXECUTIONS, Member, WorkflowSnapshot};
use crate::{Notice, NoticeKind, Rules, Unavailable, after};

/// How many of a trigger's deadlines are watched before their slots.
const MAX_AHEAD: usize = 10;
/// How long a missed deadline waits for the success that resolves it. Also how far back a server
/// that has been down records the deadlines that it has missed.
const LONGEST_OPEN: SignedDuration = SignedDuration::from_hours(7 * 24);
/// The last look before a deadline, and the first after it, are this far from it.
const BRINK: SignedDuration = SignedDuration::from_secs(1);

impl Forecaster {
    /// Makes one look at a set of workflows, and changes their `deadlines`. Returns the notices,
    /// each with the name of its workflow.
    pub fn review(
        &mut self,
        workflows: &mut [WorkflowSnapshot],
        rules: &Rules,
        last_look: Timestamp,
        now: Timestamp,
    ) -> Result<Vec<(String, Notice)>, Unavailable> {
        let last_look = last_look.clamp(after(now, -LONGEST_OPEN), now);
        for deadline in workflows.iter_mut().flat_map(|it| &mut it.deadlines) {
            deadline.is_resolved |= after(deadline.due, LONGEST_OPEN) < now;
        }
        let warned: Vec<_> = workflows.iter().map(open_incidents).collect();
        let expected = self.expected(workflows, rules, last_look, now)?;
        let within = expected.partition_point(|it| it.slot <= after(now, HORIZON));
        follow(workflows, &expected[..within], rules, (last_look, now), MAX_AHEAD);

        let mut notices = Vec::new();
        if let Some(forecast) = forecast_for_deadlines(workflows, rules, now, None)? {
            let before: Vec<_> = workflows.iter().map(|it| it.deadlines.clone()).collect();
            let judged = judge(&Outlook::new(workflows, &forecast, now), &before);
            for ((snapshot, before), judged) in workflows.iter_mut().zip(before).zip(judged) {
                snapshot.deadlines.clear();
                for (old, new) in before.into_iter().zip(judged) {
                    let Some(mut new) = new else { continue };
                    notices.extend(warn(&snapshot.member, &old, &mut new, now));
                    snapshot.deadlines.push(new);
                }
            }
        }
        for (snapshot, warned) in workflows.iter_mut().zip(warned) {
            resolve(snapshot);
            for trigger in warned.difference(&open_incidents(snapshot)) {
                let what = "no longer has a late run";
                notices.push(notice(
                    &snapshot.member,
                    NoticeKind::DeadlineResolved,
                    trigger,
                    what,
                    String::new(),
                ));
            }
        }
        Ok(notices)
    }
}

/// The triggers that have a deadline which has been warned of, and is not resolved.
fn open_incidents(snapshot: &WorkflowSnapshot) -> BTreeSet<Option<String>> {
    let warned = snapshot.deadlines.iter().filter(|it| it.warned_at.is_some() && !it.is_resolved);
    warned.map(|it| it.trigger.clone()).collect()
}

/// Adds the deadlines of expected runs, moves those whose slot or policy has changed, and removes
/// those that no longer apply. Then marks those that have been met.
pub(super) fn follow(
    workflows: &mut [WorkflowSnapshot],
    expected: &[Expected],
    rules: &Rules,
    (last_look, now): (Timestamp, Timestamp),
    most_ahead: usize,
) {
    // A slot before the last change of a trigger may never have been one.
    let triggers = workflows.iter().flat_map(|it| &it.member.state.triggers);
    let changes = triggers.flat_map(|it| it.periods()).map(|it| it.from).filter(|at| *at <= now);
    let last_change = changes.max().unwrap_or(Timestamp::MIN);
    let mut fresh = vec![Vec::new(); workflows.len()];
    let (mut dates, mut ahead) = (HashSet::new(), BTreeMap::new());
    for it in expected {
        let Some(deadline) = deadline_of(&workflows[it.workflow].member, it) else { continue };
        let is_repeat = deadline.is_for_date && !dates.insert((it.workflow, &it.trigger, it.date));
        // At the very first look, a slot of that instant counts too.
        if !is_repeat && (it.slot > last_look || (it.slot == now && last_look == now)) {
            let count: &mut usize = ahead.entry((it.workflow, &it.trigger)).or_default();
            *count += usize::from(it.slot > now);
            fresh[it.workflow].extend((*count <= most_ahead).then_some(deadline));
        }
    }
    for (WorkflowSnapshot { member, deadlines, history, .. }, fresh) in
        workflows.iter_mut().zip(fresh)
    {
        let mut fresh: BTreeMap<_, _> = fresh.iter().map(|it| (it.key(), it)).collect();
        deadlines.retain_mut(|old| match fresh.remove(&old.key()) {
            Some(new) => {
                old.slot = if old.slot > last_look { new.slot } else { old.slot };
                true
            }
            None => old.slot <= last_look,
        });
        deadlines.extend(fresh.into_values().filter(|it| it.slot >= last_change).cloned());
        deadlines.retain_mut(|it| {
            let (id, is_undecided) = (it.trigger.as_deref(), it.is_undecided());
            let Some(policy) = member.deadline(id) else { return !is_undecided };
            if is_undecided {
                let zone = member.current.zone_for(member.trigger(id).map(|it| &**it));
                it.due = policy.due.on((it.slot, it.date), &zone, &rules.calendars);
            }
            if is_undecided && it.success(history.runs.iter()).is_some_and(|at| at <= it.due) {
                (it.state, it.is_resolved) = (Met, true);
            }
            let trigger = id.and_then(|id| member.state.trigger(id));
            !(it.is_undecided() && trigger.is_some_and(|own| own.is_paused_for(it.slot, None)))
        });
    }
}

/// Its `due` is still to be worked out.
fn deadline_of(member: &Member, run: &Expected) -> Option<DeadlineRecord> {
    let id = run.trigger.as_deref();
    let due = &member.deadline(id)?.due;
    let trigger = id.and_then(|id| member.state.trigger(id));
    let is_paused = |time: &_| trigger.is_some_and(|it| it.is_paused_for(run.slot, Some(*time)));
    let is_for_date = match member.trigger(id).map(|it| &it.kind) {
        Some(TriggerKind::Schedule(_)) => false,
        Some(TriggerKind::After(after)) if after.is_join() => true,
        _ => matches!(due, Due::At(_)),
    };
    (run.run_times.is_empty() || !run.run_times.iter().all(is_paused)).then(|| DeadlineRecord {
        trigger: run.trigger.clone(),
        date: run.date,
        slot: run.slot,
        is_for_date,
        due: Timestamp::MAX,
        state: OnTrack,
        warned_at: None,
        message: None,
        is_resolved: false,
    })
}

fn undecided(workflows: &[WorkflowSnapshot]) -> impl Iterator<Item = &DeadlineRecord> {
    workflows.iter().flat_map(|it| &it.deadlines).filter(|it| it.is_undecided())
}

fn forecast_for_deadlines(
    workflows: &[WorkflowSnapshot],
    rules: &Rules,
    now: Timestamp,
    stalled_until: Option<Timestamp>,
) -> Result<Option<Forecast>, Unavailable> {
    let Some(until) = undecided(workflows).map(|it| it.due).max() else { return Ok(None) };
    // Only a warning needs to know how late a run will be.
    let dates =
        undecided(workflows).filter(|_| stalled_until.is_none()).map(|it| it.date).collect();
    let question = Question {
        until,
        dates: &dates,
        stalled_until,
        late: &[],
        most_executions: MAX_EXECUTIONS,
    };
    forecast(workflows, rules, now, &question).map(Some)
}

/// Each deadline in its new state; `None` if a `stop` step has done away with it.
fn judge(
    outlook: &Outlook<'_>,
    deadlines: &[Vec<DeadlineRecord>],
) -> Vec<Vec<Option<DeadlineRecord>>> {
    let judge_one = |workflow: usize, old: &DeadlineRecord| {
        let state = outlook.state_of(workflow, old);
        if !old.is_undecided() || state == OnTrack {
            return Some(DeadlineRecord { state, ..old.clone() });
        }
        let explained = outlook.explain(workflow, old);
        let message =
            if state == old.state { old.message.clone() } else { Some(explained.message) };
        (!explained.is_stopped).then(|| DeadlineRecord { state, message, ..old.clone() })
    };
    let all = deadlines.iter().enumerate();
    all.map(|(workflow, own)| own.iter().map(|it| judge_one(workflow, it)).collect()).collect()
}

fn warn(
    member: &Member,
    old: &DeadlineRecord,
    new: &mut DeadlineRecord,
    now: Timestamp,
) -> Option<(String, Notice)> {
    let (kind, what) = match new.state {
        AtRisk if old.warned_at.is_none() => (NoticeKind::AtRisk, "may miss"),
        Missed if old.state != Missed => (NoticeKind::DeadlineMissed, "has missed"),
        _ => return None,
    };
    new.warned_at.get_or_insert(now);
    let what = format!("{what} its deadline for {}", new.date);
    let (name, notice) =
        notice(member, kind, &new.trigger, &what, new.message.clone().unwrap_or_default());
    Some((name, Notice { date: Some(new.date), ..notice }))
}

fn notice(
    member: &Member,
    kind: NoticeKind,
    trigger: &Option<String>,
    what: &str,
    body: String,
) -> (String, Notice) {
    let name = member.state.name.clone();
    let targets =
        member.deadline(trigger.as_deref()).map(|it| it.notify.clone()).unwrap_or_default();
    let (title, trigger) = (format!("{name} {what}"), trigger.clone());
    (name, Notice { trigger, targets, ..Notice::new(kind, title, body) })
}

/// A missed deadline is resolved by its run's success, or by that for a later slot.
fn resolve(WorkflowSnapshot { deadlines, history, .. }: &mut WorkflowSnapshot) {
    let mut latest = BTreeMap::new();
    for it in
        deadlines.iter().filter(|it| it.state == Met || it.success(history.runs.iter()).is_some())
    {
        let slot = latest.entry(it.trigger.clone()).or_insert(it.slot);
        *slot = it.slot.max(*slot);
    }
    for it in deadlines.iter_mut().filter(|it| it.state == Missed) {
        it.is_resolved |= latest.get(&it.trigger).is_some_and(|slot| *slot >= it.slot);
    }
}

/// The next instant at which a look must be made, whatever the usual interval is.
pub fn next_moment(workflows: &[WorkflowSnapshot], now: Timestamp) -> Option<Timestamp> {
    let moments = undecided(workflows).flat_map(|it| [after(it.due, -BRINK), after(it.due, BRINK)]);
    moments.filter(|at| *at > now).min()
}

/// A [`History`](super::History) needs every run that was scheduled for this time or later.
pub fn history_since(workflows: &[WorkflowSnapshot], last_look: Timestamp) -> Timestamp {
    let first = |it: &DeadlineRecord| {
        // The earliest zone is 14 hours ahead of UTC.
        let midnight = TimeZone::UTC.to_timestamp(it.date.at(0, 0, 0, 0)).unwrap_or(it.slot);
        if it.is_for_date {
            it.slot.min(after(midnight, SignedDuration::from_hours(-14)))
        } else {
            it.slot
        }
    };
    undecided(workflows).map(first).fold(last_look, Timestamp::min)
}

/// How long no look can find a deadline newly at risk, unless something fails or is changed. That
/// is as long as every step could stand still, and each deadline still be met.
pub fn quiet_for(
    workflows: &[WorkflowSnapshot],
    rules: &Rules,
    now: Timestamp,
) -> Result<SignedDuration, Unavailable> {
    for stall in [60, 8].map(SignedDuration::from_mins) {
        let stalled_until = Some(after(now, stall + OVERRUN.1));
        let Some(forecast) = forecast_for_deadlines(workflows, rules, now, stalled_until)? else {
            return Ok(stall);
        };
        let outlook = Outlook::new(workflows, &forecast, now);
        let stays_quiet = |(position, workflow): (usize, &WorkflowSnapshot)| {
            let mut unwarned = workflow
                .deadlines
                .iter()
                .filter(|it| it.state == OnTrack && it.warned_at.is_none());
            unwarned.all(|it| outlook.state_of(position, it) == OnTrack)
        };
        if workflows.iter().enumerate().all(stays_quiet) {
            return Ok(stall);
        }
    }
    Ok(SignedDuration::from_secs(30))
}
