//! Fires the `after` triggers that follow the runs which a pass has ended.
//!
//! The follower is not locked, so it gets a signal. That commits with the ending, and a later pass
//! takes it exactly once.

use std::collections::BTreeSet;

use foldhash::HashMap;
use sexton_core::{LoadedWorkflow, Run, Signal, WorkflowId, fires};
use sexton_store::{Db, Follower, Result};

use super::definition_of;

/// Returns each signal with the workflow that it is for.
pub(super) fn signals(
    db: &mut Db,
    ended: &[(&LoadedWorkflow, &Run)],
) -> Result<Vec<(WorkflowId, Signal)>> {
    let mut signals = Vec::new();
    if ended.is_empty() {
        return Ok(signals);
    }
    let mut places = HashMap::<&str, Vec<usize>>::default();
    for (place, (loaded, _)) in ended.iter().enumerate() {
        places.entry(&loaded.state.name).or_default().push(place);
    }
    let names = Vec::from_iter(places.keys().copied());
    for Follower { workflow, trigger, after } in db.followers_of(&names)? {
        let followed = after.upstream().iter().filter_map(|name| places.get(name.as_str()));
        let followed = BTreeSet::from_iter(followed.flatten()).into_iter().map(|it| ended[*it]);
        for (loaded, run) in followed.filter(|(loaded, run)| fires(&after, &loaded.state, run)) {
            let definition = definition_of(db, loaded, run)?;
            let payload = db.payload(&run.view(&definition, &loaded.state), &definition)?;
            signals.push((workflow, Signal::fire(&trigger, &loaded.state.name, run, payload)));
        }
    }
    Ok(signals)
}
