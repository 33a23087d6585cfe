//! Facts about all of a workflow's steps, which would otherwise be gathered anew for each of them.

use std::collections::BTreeSet;
use std::sync::OnceLock;

use crate::Workflow;

/// Made when it is first needed. It is no part of the workflow's value, and a copy starts without it.
#[derive(Debug, Default)]
pub struct Outline(OnceLock<Facts>);

#[derive(Debug)]
struct Facts {
    secrets: Box<[String]>,
    unchained: Box<[usize]>,
}

impl Clone for Outline {
    fn clone(&self) -> Self {
        Self::default()
    }
}

impl PartialEq for Outline {
    fn eq(&self, _: &Self) -> bool {
        true
    }
}

impl Workflow {
    /// The names of the secrets that any of its steps reads.
    pub fn step_secrets(&self) -> &[String] {
        &self.facts().secrets
    }

    /// The positions of the steps that may start before the step above them has.
    pub fn unchained_steps(&self) -> &[usize] {
        &self.facts().unchained
    }

    fn facts(&self) -> &Facts {
        self.outline.0.get_or_init(|| {
            let secrets = BTreeSet::from_iter(self.steps.iter().flat_map(|step| &step.secrets));
            let unchained = (1..self.steps.len())
                .filter(|at| self.steps[*at].finally || !self.steps[*at].needs.contains(&(at - 1)));
            Facts {
                secrets: secrets.into_iter().cloned().collect(),
                unchained: unchained.collect(),
            }
        })
    }
}
