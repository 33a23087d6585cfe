//! Reruns, from a plain repeat to a repair that keeps some steps and changes others.

use std::sync::Arc;

use sexton_workflow::{
    Output, Overlap, PackedJson, Problem, Step, StepKind, Trigger, Values, Workflow,
};

use crate::state::Marked;
use crate::{
    Cause, Change, Decision, QueueId, QueueKind, Reason, Refusal, Repair, Result, RevisionRef, Run,
    RunId, StepState, StepStatus, VersionChoice, conflict,
};

/// How many reruns back a rerun looks for a run's folder.
const MAX_CONTINUED: usize = 20;

fn invalid<T>(field: &str, message: String) -> Result<T> {
    Err(Refusal::Invalid(Problem::new("invalid_value", field, message).into()).into())
}

/// The ended run with its own steps, and the version that the rerun takes.
struct Versions<'a> {
    run: &'a Run,
    old: &'a Workflow,
    new: &'a Workflow,
}

impl Decision<'_> {
    /// A new run for an ended run's time and date.
    pub(crate) fn rerun(&mut self, id: RunId, repair: &Repair) -> Result<RunId> {
        let taken = self.take(id)?;
        let old = (*taken).clone();
        self.loaded.leave(taken);
        if let Some(why) = old.why_no_rerun() {
            return conflict(format!("run {id} {why}"));
        }
        let RevisionRef { revision, version } = self.revision_for(&old, repair.version)?;
        let (own, workflow) = (self.definition(old.revision)?, self.definition(revision)?);
        // Files that a confined command has left must not become a trusted command's.
        if repair.keeps_steps() && workflow.is_trusted(None) && !own.is_trusted(None) {
            return conflict(format!(
                "run {id} is of a version that no admin saved, so a trusted version cannot keep its steps; rerun all of it"
            ));
        }
        let versions = Versions { run: &old, old: &own, new: &workflow };
        let steps = versions.first_states(repair)?;
        self.refuse_repeats(&versions, &steps, repair)?;

        let owner = self.loaded.state.owner(old.queue);
        let state = owner.map(|index| &self.loaded.state.triggers[index]);
        let trigger = state.and_then(|state| state.definition(&workflow)).cloned();
        let queue = owner.map_or(QueueId::SUBMITTED, |_| old.queue.beside(QueueKind::Replay));
        let policy = match revision == old.revision {
            true => old.policy.clone(),
            false => workflow.policy_for(trigger.as_deref()),
        };
        let fresh = self.new_run(queue, None, Cause::Rerun)?;
        let mut run = Box::new(Run {
            date: Some(self.date_of(&old)?),
            trigger: old.trigger.clone(),
            revision,
            version,
            scheduled_for: old.scheduled_for,
            stands_for: old.stands_for.clone(),
            in_turn: owner.is_some() && policy.overlap() != Overlap::Allow,
            policy,
            model: old.model.clone(),
            payload: old.payload.clone(),
            data_apart: old.data_apart,
            event: old.event.clone(),
            inputs: old.inputs.clone(),
            asked_by: Some(repair.by.clone()),
            rerun_of: Some(id),
            origin: Some(old.origin()),
            repeats: repair.repeat.clone(),
            no_after: old.no_after,
            ..*fresh
        });
        self.carry_inputs(&mut run, &old, trigger, &repair.inputs)?;
        if repair.keeps_steps() {
            let kept = steps.iter().enumerate().filter(|(_, state)| state.is_done());
            let kept =
                kept.filter_map(|(to, _)| Some((versions.earlier(&workflow.steps[to])?, to)));
            let change = Change::KeepOutputs { from: id, to: run.id, steps: kept.collect() };
            self.effects.changes.push(change);
            run.continues = [id].into_iter().chain(old.continues).take(MAX_CONTINUED).collect();
            (run.steps, run.folder_node) = (steps.into_iter().collect(), old.folder_node);
        }
        self.admit(run)
    }

    pub(super) fn revision_for(
        &mut self,
        old: &Run,
        choice: Option<VersionChoice>,
    ) -> Result<RevisionRef> {
        let name = &self.loaded.state.name;
        match choice {
            None => Ok(RevisionRef { revision: old.revision, version: old.version }),
            Some(VersionChoice::Main) => match self.loaded.state.main {
                Some(main) => Ok(main),
                None => conflict(format!("`{name}` is not deployed, so it has no main version")),
            },
            Some(VersionChoice::Number(number)) => {
                match self.store.revision_of(self.loaded.id, number)? {
                    Some(revision) => Ok(RevisionRef { revision, version: Some(number) }),
                    None => invalid("version", format!("`{name}` has no version {number}")),
                }
            }
        }
    }

    fn carry_inputs(
        &mut self,
        run: &mut Run,
        old: &Run,
        trigger: Option<Arc<Trigger>>,
        changes: &Values,
    ) -> Result<()> {
        let workflow = self.definition(run.revision)?;
        let refits = !changes.is_empty() || run.revision != old.revision;
        if run.data_apart && (refits || old.reason == Some(Reason::Inputs)) {
            run.restore_data(self.store.data(old.id)?);
        }
        if run.data_apart {
            self.effects.changes.push(Change::KeepData { from: old.id, to: run.id });
            return Ok(());
        }
        // A run that was turned away at gate 1 or 2 never got its inputs.
        if let Some(trigger) =
            trigger.filter(|_| run.inputs.is_none() && !workflow.inputs.is_empty())
        {
            let given = self.give_inputs(run, &trigger)?;
            if changes.is_empty() {
                return Ok(given.map_err(Refusal::Invalid)?);
            }
        }
        if refits || run.inputs.is_none() {
            let mut inputs = run.inputs.as_ref().map(PackedJson::unpack_values).unwrap_or_default();
            inputs.retain(|name, _| workflow.inputs.contains_key(name));
            inputs.extend(changes.clone());
            let inputs = workflow.fit_inputs(&inputs).map_err(Refusal::Invalid)?;
            run.inputs = (!inputs.is_empty()).then(|| inputs.into());
        }
        Ok(())
    }

    /// Refuses a rerun that would execute a `retry: false` step for the second time.
    fn refuse_repeats(
        &mut self,
        versions: &Versions<'_>,
        states: &[StepState],
        repair: &Repair,
    ) -> Result<()> {
        let Versions { run, old, new } = *versions;
        let was_once_only =
            |step| versions.earlier(step).is_some_and(|it| old.steps[it].is_once_only());
        for (step, state) in new.steps.iter().zip(states) {
            let is_over = state.items.as_ref().is_some_and(|items| items.done == items.total);
            if !(step.is_once_only() || was_once_only(step))
                || is_over
                || state.is_done()
                || state.marked.is_some()
                || repair.repeat.contains(&step.id)
            {
                continue;
            }
            let begun = self.store.flow().begun_by(self.loaded.id, run.origin(), &step.id)?;
            // Items that have not begun may go on.
            let goes_on = |by: &RunId| {
                (*by == run.id || run.continues.contains(by))
                    && state.items.as_ref().is_some_and(|items| items.again == 0)
            };
            if let Some(by) = begun.filter(|by| !goes_on(by)) {
                let id = &step.id;
                return conflict(format!(
                    "step {id} has `retry: false`, and run {by} has begun it; see what it did, and \
                     then mark it as done (`--mark-done`), or repeat it (`--repeat`)"
                ));
            }
        }
        Ok(())
    }
}

impl Versions<'_> {
    /// The position in the ended run of the step with the same id.
    fn earlier(&self, step: &Step) -> Option<usize> {
        self.old
            .steps
            .iter()
            .position(|it| it.id == step.id)
            .filter(|it| *it < self.run.steps.len())
    }

    /// The position of a step that the request names in `field`.
    fn named(&self, field: &str, id: &str) -> Result<usize> {
        let is_plain = |step: &&Step| !step.finally && !matches!(step.kind, StepKind::Outputs(_));
        let steps = || self.new.steps.iter().take_while(is_plain);
        steps().position(|step| step.id == id).map_or_else(
            || {
                let ids = steps().map(|step| step.id.as_str()).collect::<Vec<_>>().join(", ");
                invalid(field, format!("the rerun's version has no step `{id}`; it has {ids}"))
            },
            Ok,
        )
    }

    /// The state in which each of the rerun's steps begins.
    fn first_states(&self, repair: &Repair) -> Result<Vec<StepState>> {
        let mut states = vec![StepState::default(); self.new.steps.len()];
        self.check_match(repair)?;
        if !repair.keeps_steps() {
            return Ok(states);
        }
        let mut again = vec![false; states.len()];
        if let Some(id) = &repair.from_step {
            let first = self.named("from_step", id)?;
            again = self.new.steps_after(first);
            again[first] = true;
        }
        for (position, step) in self.new.steps.iter().enumerate() {
            // A step that is named in `repeat` is executed again even if it has succeeded.
            let is_repeated = |it: &StepState| it.is_done() && repair.repeat.contains(&step.id);
            let earlier = self
                .earlier(step)
                .filter(|it| !again[position] && !is_repeated(&self.run.steps[*it]));
            if let Some(earlier) = earlier {
                states[position] = self.kept(earlier, step)?;
            }
        }
        for (id, output) in &repair.mark_done {
            let Some(why) = repair.why.as_deref().map(str::trim).filter(|why| !why.is_empty())
            else {
                return invalid("why", format!("say why `{id}` is to count as done"));
            };
            let message = format!("Marked as done by {}: {why}", repair.by);
            let marked = Marked { output: Output::Value(output.clone()).into(), message };
            states[self.named("mark_done", id)?] =
                StepState { marked: Some(Box::new(marked)), ..StepState::default() };
        }
        let was_whole =
            !self.run.steps.is_empty() && self.run.steps.iter().all(|it| it.status.is_done());
        let is_plain =
            repair.from_step.is_none() && repair.mark_done.is_empty() && repair.repeat.is_empty();
        if was_whole && is_plain && self.new.steps.iter().all(|step| self.earlier(step).is_some()) {
            let id = self.run.id;
            return conflict(format!(
                "every step of run {id} succeeded, so there is nothing failed to rerun"
            ));
        }
        Ok(states)
    }

    /// What the rerun keeps of the ended run's step at `position`.
    fn kept(&self, position: usize, step: &Step) -> Result<StepState> {
        let (old, run) = (&self.run.steps[position], self.run.id);
        let has_stopped =
            matches!(step.kind, StepKind::Stop(_)) && old.status == StepStatus::Succeeded;
        let is_rendered = matches!(step.kind, StepKind::Outputs(_));
        Ok(match &old.items {
            _ if step.finally || has_stopped || is_rendered => StepState::default(),
            Some(_) if step.for_each.is_none() => {
                return conflict(format!(
                    "step {0} had items in run {run}, and has none in that version; \
                     rerun from it with `--from-step {0}`",
                    step.id
                ));
            }
            // Even if all have succeeded, as the items have the step's output.
            Some(items) => StepState {
                items: Some(items.for_rerun((run, position)).into()),
                ..StepState::default()
            },
            None if old.status.is_done() => {
                StepState { status: old.status, ..StepState::default() }
            }
            None => StepState { marked: old.marked.clone(), ..StepState::default() },
        })
    }

    /// Steps are matched by id, so a renamed step would be executed again although it has done its
    /// work. Unless the request says what to do with the new steps, that is refused.
    fn check_match(&self, repair: &Repair) -> Result<()> {
        let has =
            |workflow: &Workflow, id: &String| workflow.steps.iter().any(|step| step.id == *id);
        let has_children = self.new.steps.iter().any(|it| matches!(it.kind, StepKind::Workflow(_)));
        for id in repair.repeat.iter().filter(|_| !has_children) {
            self.named("repeat", id)?;
        }
        let matters = |(step, state): &(&Step, &StepState)| match repair.keeps_steps() {
            true if state.status == StepStatus::Succeeded => step.is_action() && !step.finally,
            _ => {
                step.is_once_only()
                    && (state.has_executed() || state.status == StepStatus::Succeeded)
            }
        };
        let mut old = self.old.steps.iter().zip(self.run.steps.iter()).filter(matters);
        let Some((gone, _)) = old.find(|(step, _)| !has(self.new, &step.id)) else { return Ok(()) };
        let added: Vec<_> =
            self.new.steps.iter().map(|step| &step.id).filter(|id| !has(self.old, id)).collect();
        let is_named = |id: &&String| {
            repair.from_step.as_ref() == Some(id)
                || repair.mark_done.contains_key(*id)
                || repair.repeat.contains(id)
        };
        if added.is_empty() || added.iter().any(is_named) {
            return Ok(());
        }
        let added = added.into_iter().cloned().collect::<Vec<_>>().join(", ");
        conflict(format!(
            "the steps no longer match: run {} has executed {}, which that version lacks, and that \
             version adds {added}; name the new step in `--mark-done` or `--from-step`",
            self.run.id, gone.id
        ))
    }
}
