//! Where a command runs, if not on the server's own machine.

use serde::{Deserialize, Serialize};

use crate::{Trigger, TriggerKind, Workflow, is_default};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Placement {
    pub runner: String,
    /// A template.
    #[serde(skip_serializing_if = "is_default")]
    pub image: Option<String>,
    /// In thousandths of a core.
    #[serde(skip_serializing_if = "is_default")]
    pub cpu: Option<u64>,
    /// In bytes.
    #[serde(skip_serializing_if = "is_default")]
    pub memory: Option<u64>,
    /// The step itself names an image or a limit, so a runner that has neither must refuse it.
    #[serde(skip_serializing_if = "is_default")]
    pub needs_container: bool,
}

impl Placement {
    /// The runner of a step that names only an image.
    pub const DOCKER: &str = "docker";
    /// The server's own machine, for a step that is to ignore the workflow's runner.
    pub const LOCAL: &str = "local";

    /// Whether this could be the name of an image, with its registry, tag or digest.
    pub fn is_image(name: &str) -> bool {
        let is_allowed = |it: char| it.is_ascii_alphanumeric() || "._-/:@".contains(it);
        name.starts_with(|it: char| it.is_ascii_alphanumeric()) && name.chars().all(is_allowed)
    }
}

impl Workflow {
    /// Every placement of a step or a monitor's probe, with the path of where it stands.
    pub fn placements(&self) -> impl Iterator<Item = (String, &Placement)> {
        let steps = self.steps.iter().enumerate().filter_map(|(position, step)| {
            let path =
                if step.finally { "finally".into() } else { format!("steps[{position}].runner") };
            Some((path, step.action().placement.as_deref()?))
        });
        let probes = self.triggers.iter().filter_map(|trigger| trigger.placement());
        steps.chain(probes.map(|placement| ("on.monitor".into(), placement)))
    }
}

impl Trigger {
    pub fn placement(&self) -> Option<&Placement> {
        let TriggerKind::Monitor(monitor) = &self.kind else { return None };
        monitor.probe.placement.as_deref()
    }
}
