//! Watches the deadlines of a simulation, as a server does.
//!
//! A server looks twice a minute. Here that would be nearly all of the work, so looks are left out
//! for as long as they could find nothing: see [`quiet_for`].

use std::sync::Arc;

use jiff::Timestamp;
use sexton_time::Calendars;
use sexton_workflow::Status;

use super::{Backend, Remark, Simulation};
use crate::forecast::{
    DeadlineRecord, Forecaster, History, Links, Member, WorkflowSnapshot, gather, history_since,
    next_moment, quiet_for,
};
use crate::{
    Action, Effects, Input, Memory, Node, Notice, Refusal, RunId, Start, Unavailable, after,
    earlier, just_before,
};

#[derive(Default)]
struct Past {
    history: Arc<History>,
    open: Vec<DeadlineRecord>,
}

pub(super) struct DeadlineWatch<'a> {
    memory: Memory,
    forecaster: Forecaster,
    /// By the position of the workflow.
    past: Vec<Past>,
    /// Whether any workflow has a deadline at any time in the scenario.
    is_watching: bool,
    last_look: Option<Timestamp>,
    next_look: Option<Timestamp>,
    closed: Vec<(String, DeadlineRecord)>,
    warnings: Vec<(Timestamp, Notice)>,
    executions: usize,
    is_too_much: &'a dyn Fn(usize) -> bool,
}

impl<'a> DeadlineWatch<'a> {
    pub fn new(memory: Memory, is_watching: bool, is_too_much: &'a dyn Fn(usize) -> bool) -> Self {
        let (forecaster, past, last_look, next_look, closed, warnings) = Default::default();
        Self {
            memory,
            forecaster,
            past,
            is_watching,
            last_look,
            next_look,
            closed,
            warnings,
            executions: 0,
            is_too_much,
        }
    }

    pub fn finish(
        mut self,
        until: Timestamp,
        remarks: Vec<Remark>,
    ) -> Result<Simulation, Unavailable> {
        self.look(until)?;
        let Self { memory, past, closed: mut deadlines, warnings, .. } = self;
        for (loaded, past) in memory.workflows.iter().zip(past) {
            deadlines.extend(past.open.into_iter().map(|it| (loaded.state.name.clone(), it)));
        }
        deadlines.retain(|(_, deadline)| deadline.due < until);
        deadlines.sort_by_cached_key(|(name, it)| (it.due, name.clone(), it.slot));
        Ok(Simulation { memory, remarks, deadlines, warnings })
    }

    fn members(&self) -> impl Iterator<Item = Member> {
        self.memory.workflows.iter().filter_map(|loaded| {
            let current = self.memory.current(loaded)?.clone();
            Some(Member { id: loaded.id, state: loaded.state.clone(), current })
        })
    }

    /// Learns from a decision. Returns whether anything in it went otherwise than usual.
    fn learn(&mut self, effects: &Effects) -> bool {
        let (memory, mut is_news) = (&self.memory, !effects.notices.is_empty());
        self.past.resize_with(memory.workflows.len(), Past::default);
        for it in &effects.executions {
            let Some((loaded, workflow)) =
                memory.run(it.id.run).and_then(|run| memory.workflow_of(run))
            else {
                continue;
            };
            let (Some(step), length) =
                (workflow.steps.get(it.id.step), it.ended_at.duration_since(it.started_at))
            else {
                continue;
            };
            let history = Arc::make_mut(&mut self.past[loaded.id as usize - 1].history);
            let before = history.usual_time(step, it.id.item.is_some());
            history.add_execution(step, it.id.item.is_some(), it.status, length);
            let now = history.usual_time(step, it.id.item.is_some());
            is_news |= !it.status.is_done() || now > before.map(|before| before + before / 4);
        }
        for run in
            effects.ended.iter().filter_map(|id| memory.run(*id)).filter(|run| run.is_listed())
        {
            let Some((loaded, workflow)) = memory.workflow_of(run) else { continue };
            let past = &mut self.past[loaded.id as usize - 1];
            Arc::make_mut(&mut past.history).add_run(run, workflow, &loaded.state);
            let may_resolve = past.open.iter().any(|it| it.warned_at.is_some());
            is_news |= run.status != Status::Succeeded || may_resolve;
        }
        let is_unforeseen = |action: &Action| matches!(action, Action::Start(it) if it.execution.item.map_or(it.step().condition.is_some(), |item| item == 0));
        is_news || effects.actions.iter().any(is_unforeseen)
    }

    fn snapshot(&mut self, member: Member) -> WorkflowSnapshot {
        let (memory, past) = (&self.memory, &mut self.past[member.id as usize - 1]);
        let loaded = &memory.workflows[member.id as usize - 1];
        WorkflowSnapshot {
            definitions: memory
                .definitions(member.id)
                .map(|(revision, it)| (revision, it.clone()))
                .collect(),
            active: loaded.runs().cloned().collect(),
            signals: memory.signals_for(&member.state.name).cloned().collect(),
            history: past.history.clone(),
            deadlines: std::mem::take(&mut past.open),
            has_node: true,
            member,
        }
    }

    fn look(&mut self, now: Timestamp) -> Result<(), Unavailable> {
        if !self.is_watching {
            return Ok(());
        }
        let last_look = self.last_look.replace(now).unwrap_or(now);
        let all: Vec<_> = self.members().collect();
        let is_seed = |it: &&Member| {
            Links::of(it).has_deadline || !self.past[it.id as usize - 1].open.is_empty()
        };
        let seeds = all.iter().filter(is_seed).cloned().collect();
        let tagged: Vec<_> =
            all.iter().map(|it| (it.state.name.clone(), Links::of(it).tags())).collect();
        let load = |names: &[&str]| {
            Ok::<_, Unavailable>(
                all.iter().filter(|it| names.contains(&&*it.state.name)).cloned().collect(),
            )
        };
        self.next_look = None;
        for members in gather(seeds, &tagged, load)? {
            let mut workflows: Vec<_> = members.into_iter().map(|it| self.snapshot(it)).collect();
            let rules = &self.memory.rules;
            let notices = self.forecaster.review(&mut workflows, rules, last_look, now)?;
            self.warnings.extend(notices.into_iter().map(|(_, notice)| (now, notice)));
            let quiet_until = after(now, quiet_for(&workflows, rules, now)?);
            self.next_look =
                earlier(self.next_look, earlier(Some(quiet_until), next_moment(&workflows, now)));
            let since = history_since(&workflows, now);
            for WorkflowSnapshot { member, deadlines, history, .. } in workflows {
                drop(history);
                let past = &mut self.past[member.id as usize - 1];
                let (open, closed): (Vec<_>, Vec<_>) =
                    deadlines.into_iter().partition(|it| !it.is_resolved || it.slot > now);
                self.closed.extend(closed.into_iter().map(|it| (member.state.name.clone(), it)));
                past.open = open;
                Arc::make_mut(&mut past.history).forget_before(since);
            }
        }
        Ok(())
    }

    /// Looks before a change, so that it cannot alter the slots that have passed, and again after it.
    fn look_around_change(&mut self, now: Timestamp) -> Result<(), Unavailable> {
        let before = just_before(now);
        if self.last_look.is_some_and(|at| at < before)
            && self.next_look.is_some_and(|at| at > before)
        {
            self.look(before)?;
        }
        self.next_look = Some(now);
        Ok(())
    }
}

impl Backend for DeadlineWatch<'_> {
    fn decide(
        &mut self,
        node: Node<'_>,
        reports: Vec<Input>,
        command: Option<(&str, Input)>,
        now: Timestamp,
    ) -> Result<(Vec<Action>, Option<Refusal>), Unavailable> {
        if (self.is_too_much)(self.memory.runs_made() + self.executions) {
            return Err(Unavailable("the simulation is too large".into()));
        }
        if command.is_some() {
            self.look_around_change(now)?;
        }
        let (effects, refusal) = self.memory.decide_all(node, reports, command, now)?;
        self.executions += effects.actions.len();
        if self.is_watching && self.learn(&effects) {
            self.next_look = Some(now);
        }
        if !node.passive && self.next_look.is_some_and(|at| at <= now) {
            self.next_look = None;
            self.look(now)?;
        }
        Ok((effects.actions, refusal))
    }

    fn wake_at(&mut self) -> Result<Option<Timestamp>, Unavailable> {
        Ok(earlier(self.memory.wake_at(), self.next_look.filter(|_| self.is_watching)))
    }

    fn set_calendars(&mut self, calendars: Calendars, now: Timestamp) -> Result<(), Unavailable> {
        self.look_around_change(now)?;
        self.memory.set_calendars(calendars, now)
    }

    fn oldest(
        &mut self,
        workflow: &str,
        statuses: &[Status],
    ) -> Result<Option<RunId>, Unavailable> {
        self.memory.oldest(workflow, statuses)
    }

    fn supply(&mut self, start: &mut Start) -> Result<(), Unavailable> {
        Backend::supply(&mut self.memory, start)
    }
}
