//! Gate 7: a place under `max_concurrent_runs`, and a free worker.

use sexton_time::format_duration;
use sexton_workflow::{Missed, Status, Workflow};

use super::{Facts, Freed, GateNotice, Verdict, Wait};
use crate::{
    Cause, Gate, Group, NoticeKind, Phase, QueueId, QueueKind, Reason, Resource, Run, after,
};

/// `current` is the workflow's current definition, and `group` the concurrency group that it names.
pub(crate) fn place(
    facts: Facts<'_>,
    run: &Run,
    current: &Workflow,
    group: Option<&Group>,
    freed: Freed,
) -> Verdict {
    let Some(most) = current.max_concurrent_runs.or(group.map(|_| 1)) else {
        return Verdict::Pass;
    };
    let is_full = |started: u32| started.saturating_sub(freed.places) >= most;
    let queues = facts.state.queues.iter().filter(|(id, _)| id.kind() != QueueKind::Probe);
    let own = queues.map(|(_, queue)| queue.count(&Phase::STARTED)).sum();
    let wait = |whose: &str| {
        let message = format!("It waits for a place: {whose} may have {most} started at once.");
        Wait::new(Reason::MaxConcurrentRuns, message)
    };
    let Some((name, group)) =
        current.concurrency_group.as_ref().zip(group).filter(|_| run.queue != QueueId::LENT)
    else {
        return if is_full(own) { Verdict::Wait(wait("the workflow")) } else { Verdict::Pass };
    };
    // A free place goes to the workflow that has waited longest, unless this run is what frees it.
    let has_claim = freed.places > 0 || facts.state.queue(run.queue).replacing;
    let ahead = group.waiting.front().filter(|first| **first != facts.workflow && !has_claim);
    let full = is_full(group.started.max(own));
    if !full && ahead.is_none() {
        return Verdict::Pass;
    }
    Verdict::Wait(Wait {
        resource: Some(Resource::Group(name.clone())),
        wake: ahead.filter(|_| !full).copied(),
        ..wait(&format!("the group {name}"))
    })
}

/// `has_worker` says whether the deciding node has a worker for a new run of this workflow.
pub(crate) fn worker(facts: Facts<'_>, run: &Run, has_worker: bool, freed: Freed) -> Verdict {
    let Facts { now, state, .. } = facts;
    // The run was made by a node whose clock is ahead, or this node's clock has stepped back.
    if run.cause == Cause::Schedule && run.scheduled_for > now {
        return Verdict::Hold { until: Some(run.scheduled_for) };
    }
    let queue = state.queue(run.queue);
    let since = queue.starved_since.unwrap_or(now);
    let approval = run.gates.iter().rfind(|note| note.gate == Gate::Approval);
    let joined = approval.map_or(run.created_at, |note| note.at);
    let late_at = after(since.max(joined), run.policy.late_after());
    let is_late = since < now && late_at <= now;
    if is_late && run.cause == Cause::Schedule && run.policy.missed() == Missed::Skip {
        let waited = format_duration(run.policy.late_after());
        let message = format!("It waited {waited} for a worker, and `missed` is `skip`.");
        return Verdict::end(Status::Missed, Reason::NoWorker, message);
    }
    if has_worker || freed.worker {
        return Verdict::Pass;
    }
    let message = match state.runs_on.as_slice() {
        [] => "It waits for a free worker.".into(),
        labels => format!("It waits for a free worker on a node labelled {}.", labels.join(", ")),
    };
    // A stranded workflow has been notified already, with the cause.
    let is_news = is_late && !queue.starvation_notified && !state.stranded;
    Verdict::Wait(Wait {
        until: (late_at > now).then_some(late_at),
        notify: is_news.then(|| starvation(run)),
        ..Wait::new(Reason::NoWorker, message)
    })
}

fn starvation(run: &Run) -> GateNotice {
    let body = format!(
        "Run {}, for {:.0}, has waited {} for a free worker. Raise `slots`, add a node, or give busy workflows a `max_concurrent_runs`.",
        run.id,
        run.scheduled_for,
        format_duration(run.policy.late_after())
    );
    GateNotice { kind: NoticeKind::NoWorker, run: run.id, what: "waits for a worker", body }
}
