//! The flags that say how steps behave, without a scenario file.

use anyhow::Result;
use jiff::SignedDuration;
use sexton_core::sim::{Scenario, ScriptedExecution};
use sexton_time::parse_duration;
use sexton_workflow::{Cost, Step, Workflow};

use crate::exit::WrongUsage;

#[derive(clap::Args)]
pub struct ScriptArgs {
    /// How long a run takes, or with `STEP=` or `WORKFLOW/STEP=` one of its steps.
    #[arg(long, value_name = "[STEP=]DURATION", value_parser = |text: &str| for_step(text, duration))]
    takes: Vec<(Option<String>, SignedDuration)>,
    /// What a run costs in US dollars, or with `STEP=` one of its steps.
    #[arg(long, value_name = "[STEP=]USD", value_parser = |text: &str| for_step(text, dollars))]
    cost: Vec<(Option<String>, Cost)>,
}

impl ScriptArgs {
    pub fn apply(&self, workflows: &[&Workflow], scenario: &mut Scenario) -> Result<()> {
        for (key, takes) in &self.takes {
            set(workflows, scenario, key.as_deref(), *takes, |it| &mut it.takes)?;
        }
        for (key, cost) in &self.cost {
            set(workflows, scenario, key.as_deref(), *cost, |it| &mut it.usage.cost)?;
        }
        Ok(())
    }
}

/// Sets a field of the steps that `key` names. With no key, one step of each workflow gets the
/// value, and the others get zero.
fn set<T: Copy + Default>(
    workflows: &[&Workflow],
    scenario: &mut Scenario,
    key: Option<&str>,
    value: T,
    field: fn(&mut ScriptedExecution) -> &mut T,
) -> Result<()> {
    let (mut names, mut is_found) = (Vec::new(), key.is_none());
    for workflow in workflows {
        let carrier = carrier(workflow);
        for Step { id, .. } in &workflow.steps {
            let name = format!("{}/{id}", workflow.name);
            let value = match key {
                None if carrier == Some(id) => value,
                None => T::default(),
                Some(key) if key == id || key == name => value,
                Some(_) => {
                    names.push(if workflows.len() > 1 { name } else { id.clone() });
                    continue;
                }
            };
            scenario.change_step(&workflow.name, id, |execution| *field(execution) = value);
            is_found = true;
        }
    }
    if is_found {
        return Ok(());
    }
    let (key, names) = (key.unwrap_or_default(), names.join(", "));
    Err(WrongUsage(format!("there is no step `{key}`; the steps are {names}")).into())
}

/// The step that is least likely to be skipped, repeated or timed out.
fn carrier(workflow: &Workflow) -> Option<&String> {
    let rank = |step: &&Step| {
        let limit = step.time_limit(&workflow.policy).unwrap_or(SignedDuration::MAX);
        (step.is_action(), step.for_each.is_none(), step.condition.is_none(), limit)
    };
    workflow.steps.iter().max_by_key(rank).map(|step| &step.id)
}

fn for_step<T>(
    text: &str,
    parse: fn(&str) -> Result<T, String>,
) -> Result<(Option<String>, T), String> {
    match text.split_once('=') {
        Some((step, value)) => Ok((Some(step.into()), parse(value)?)),
        None => Ok((None, parse(text)?)),
    }
}

fn duration(text: &str) -> Result<SignedDuration, String> {
    parse_duration(text).map_err(|error| error.message)
}

fn dollars(text: &str) -> Result<Cost, String> {
    let cost = text.trim().trim_matches('$').parse().ok().and_then(Cost::from_dollars);
    cost.ok_or_else(|| "expected US dollars, such as 0.12".into())
}
