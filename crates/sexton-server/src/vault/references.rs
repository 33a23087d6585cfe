//! The secrets, providers, runners and targets that workflows name.

use std::collections::BTreeSet;

use sexton_core::steps_of;
use sexton_steps::{Job, Runner};
use sexton_store::VaultKind;
use sexton_workflow::{Placement, Policy, Problem, Step, Trigger, TriggerKind, Workflow};

use super::Contents;

impl Contents {
    /// Gives a job every secret that any step of its run reads, so that all are masked: one step
    /// can leave a secret in a file that another prints. Fails if a secret of the job's own step is
    /// missing.
    pub fn give_secrets(&self, job: &mut Job) -> Result<(), String> {
        let steps = steps_of(&job.workflow, job.monitor.as_deref());
        let is_probe = job.monitor.is_some();
        let names = if is_probe { &steps[job.step].secrets } else { job.workflow.step_secrets() };
        if names.is_empty() {
            return Ok(());
        }
        let find = |name: &str| self.secret(&job.workflow.project, name);
        let found = names.iter().filter_map(|name| Some((name.clone(), find(name)?.into())));
        job.scope.secrets = found.collect();
        let step = &steps[job.step];
        let is_skipped = |condition: &String| matches!(job.scope.condition(condition), Ok(false));
        // A list reads no secret, and may turn out to have no item that does.
        if job.attaches() || (step.for_each.is_some() && job.scope.item.is_none()) {
            return Ok(());
        }
        match step.secrets.iter().find(|name| find(name).is_none()) {
            Some(name) if !step.condition.as_ref().is_some_and(is_skipped) => {
                Err(self.missing(VaultKind::Secret, name))
            }
            _ => Ok(()),
        }
    }

    /// Warns of what the workflow names, but that does not exist. It may be added later, so this is
    /// not an error.
    pub fn warnings(&self, workflow: &Workflow) -> Vec<Problem> {
        let mut warnings = self.unknown_targets(&workflow.project, &workflow.policy);
        for (position, step) in workflow.steps.iter().enumerate() {
            let path = match step.finally {
                true => "finally".into(),
                false => format!("steps[{position}]"),
            };
            warnings.extend(self.unknown_secrets(&workflow.project, &path, &step.secrets));
            warnings.extend(self.unknown_providers(&workflow.project, &path, step));
        }
        let placements = workflow.placements();
        warnings.extend(placements.filter_map(|(path, it)| self.unfit_runner(workflow, &path, it)));
        let mut kinds = Vec::new();
        for trigger in &workflow.triggers {
            let kind = <&str>::from(&trigger.kind);
            let position = kinds.iter().filter(|earlier| **earlier == kind).count();
            kinds.push(kind);
            let inside =
                |it: Problem| Problem { path: format!("on.{kind}[{position}].{}", it.path), ..it };
            warnings.extend(self.trigger_warnings(workflow, trigger).into_iter().map(inside));
        }
        let mut seen = BTreeSet::new();
        warnings.retain(|warning| seen.insert(warning.message.clone()));
        warnings
    }

    pub fn trigger_warnings(&self, workflow: &Workflow, trigger: &Trigger) -> Vec<Problem> {
        let (path, secrets) = match &trigger.kind {
            TriggerKind::Webhook(webhook) => ("secret", std::slice::from_ref(&webhook.secret)),
            TriggerKind::Monitor(monitor) => ("probe", &monitor.probe.secrets[..]),
            TriggerKind::Schedule(_) | TriggerKind::After(_) => ("", &[][..]),
        };
        let secrets = self.unknown_secrets(&workflow.project, path, secrets);
        let targets = self.unknown_targets(&workflow.project, &trigger.policy);
        let mut warnings = [secrets, targets].concat();
        if let TriggerKind::Monitor(monitor) = &trigger.kind {
            warnings.extend(self.unknown_providers(&workflow.project, path, &monitor.probe));
        }
        warnings.extend(trigger.placement().and_then(|it| self.unfit_runner(workflow, path, it)));
        warnings
    }

    fn unfit_runner(
        &self,
        workflow: &Workflow,
        path: &str,
        placement: &Placement,
    ) -> Option<Problem> {
        let admitted =
            Runner::admit(self.runners.get(&placement.runner), placement, &workflow.project);
        Some(Problem::new("unfit_runner", path, admitted.err()?))
    }

    fn unknown_providers(&self, project: &str, path: &str, step: &Step) -> Vec<Problem> {
        let problem = |name: &String| self.providers_of(project).problem(name);
        let unusable = step.action().models.iter().filter_map(problem);
        unusable.map(|why| Problem::new("unknown_provider", path, why)).collect()
    }

    fn unknown_secrets(&self, project: &str, path: &str, names: &[String]) -> Vec<Problem> {
        let unknown = names.iter().filter(|name| self.secret(project, name).is_none());
        let warning = |name| self.missing(VaultKind::Secret, name);
        unknown.map(|name| Problem::new("unknown_secret", path, warning(name))).collect()
    }

    fn unknown_targets(&self, project: &str, policy: &Policy) -> Vec<Problem> {
        let notify = policy.deadline.as_ref().map(|deadline| deadline.notify.clone());
        let lists = [
            ("policy.alert", &policy.alert),
            ("policy.dead_letter", &policy.dead_letter),
            ("policy.deadline.notify", &notify),
        ];
        let named = lists
            .into_iter()
            .flat_map(|(path, names)| names.iter().flatten().map(move |name| (path, name)));
        let is_usable =
            |name| self.targets.get(name).is_some_and(|it| it.projects().contains(project));
        let unknown = named.filter(|(_, name)| !is_usable(*name));
        let warning = |name| self.missing(VaultKind::Target, name);
        unknown.map(|(path, name)| Problem::new("unknown_target", path, warning(name))).collect()
    }
}
