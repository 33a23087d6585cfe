//! A run's time zone, and the date that it is for.

use std::sync::Arc;

use jiff::civil::Date;
use jiff::tz::TimeZone;
use sexton_workflow::{Trigger, Workflow};

use crate::{Run, WorkflowState};

/// In each method, `workflow` is the run's own definition, and `state` that of its workflow now.
impl Run {
    pub(crate) fn trigger_in<'a>(
        &self,
        workflow: &'a Workflow,
        state: &'a WorkflowState,
    ) -> Option<&'a Arc<Trigger>> {
        let attached =
            state.owner(self.queue).and_then(|index| state.triggers[index].attached.as_ref());
        attached
            .or_else(|| workflow.triggers.iter().find(|it| Some(&it.id) == self.trigger.as_ref()))
    }

    pub(crate) fn zone_in(&self, workflow: &Workflow, state: &WorkflowState) -> TimeZone {
        let zone = match self.trigger_in(workflow, state).and_then(|trigger| trigger.schedule()) {
            Some(schedule) => Some(schedule.zone().clone()),
            None => workflow.timezone.as_deref().and_then(|name| sexton_time::zone(name).ok()),
        };
        zone.map_or(TimeZone::UTC, |zone| zone.time_zone().clone())
    }

    /// The date that the run was given, or else the local date of `scheduled_for`.
    pub fn date_in(&self, workflow: &Workflow, state: &WorkflowState) -> Date {
        let local = || self.zone_in(workflow, state).to_datetime(self.scheduled_for).date();
        self.date.unwrap_or_else(local)
    }
}
