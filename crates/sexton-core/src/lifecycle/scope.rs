//! What a run's templates see, and the date that it is for.

use jiff::civil::Date;
use sexton_workflow::{RunScope, Scope, Status, TriggerScope, Workflow};

use crate::{Decision, Result, Run};

impl Decision<'_> {
    /// What a run's templates see, except outputs, saved state and secrets.
    pub(crate) fn scope(&self, run: &Run, workflow: &Workflow) -> Scope {
        let trigger = run.trigger_in(workflow, &self.loaded.state);
        let ends = run.finally.as_ref().map(|it| it.ending.as_ref());
        Scope {
            inputs: run.inputs.clone(),
            trigger: TriggerScope {
                id: run.trigger.clone(),
                kind: trigger.map_or("manual", |trigger| (&trigger.kind).into()),
                scheduled_for: run.scheduled_for,
                shifted_from: run.stands_for.first().copied(),
                stands_for: run.stands_for.clone(),
                payload: run.payload.clone(),
                event: run.event.clone(),
            },
            run: RunScope {
                id: run.id,
                attempt: run.attempts,
                date: run.date_in(workflow, &self.loaded.state),
                status: ends.map(|ending| ending.map_or(Status::Succeeded, |it| it.status)),
            },
            zone: run.zone_in(workflow, &self.loaded.state),
            calendars: self.rules.calendars.clone(),
            ..Scope::default()
        }
    }

    pub(crate) fn date_of(&mut self, run: &Run) -> Result<Date> {
        Ok(run.date_in(&*self.definition(run.revision)?, &self.loaded.state))
    }
}
