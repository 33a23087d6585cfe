//! Triggers as the API shows them, with whatever keeps them from running.

use std::sync::Arc;

use jiff::Timestamp;
use sexton_core::{Obstacle, ObstacleKind, PauseScope, TriggerState, TriggerView};
use sexton_store::{Settings, StoredWorkflow, VaultKind};
use sexton_workflow::{Problems, Scope, Trigger, TriggerKind, TriggerScope};

use crate::app::App;
use crate::error::Error;
use crate::vault::Contents;

/// Builds trigger views from one snapshot of the settings and secrets.
pub(crate) struct TriggerViews {
    pub settings: Arc<Settings>,
    pub vault: Arc<Contents>,
    now: Timestamp,
}

impl TriggerViews {
    pub async fn load(app: &App) -> Result<Self, Error> {
        let settings = app.settings().await?;
        Ok(Self { settings, vault: app.known_vault().await?, now: Timestamp::now() })
    }

    pub fn all(&self, stored: &StoredWorkflow) -> Vec<TriggerView> {
        stored.state.triggers.iter().filter_map(|trigger| self.one(stored, trigger)).collect()
    }

    /// `None` for a trigger that has been removed.
    pub fn one(&self, stored: &StoredWorkflow, state: &TriggerState) -> Option<TriggerView> {
        let view = stored.trigger_view(state, &self.settings.rules.calendars)?;
        let Some(trigger) = state.definition(&stored.current) else { return Some(view) };
        let unfit = stored.current.check_inputs_of(trigger).err().map(describe_unfit);
        Some(TriggerView {
            why_not_runnable: unfit.clone().or_else(|| self.needs_payload(stored, trigger)),
            obstacle: self.obstacle(stored, trigger, unfit),
            ..view
        })
    }

    /// Finds what keeps a trigger from starting runs. A fault is reported before a pause, because
    /// resuming would not fix it.
    fn obstacle(
        &self,
        StoredWorkflow { state, current, .. }: &StoredWorkflow,
        trigger: &Trigger,
        unfit: Option<String>,
    ) -> Option<Obstacle> {
        use ObstacleKind::*;
        let file = state.missing_file().map(|_| "the workflow's watched file is missing".into());
        let secrets = match &trigger.kind {
            TriggerKind::Webhook(webhook) => std::slice::from_ref(&webhook.secret),
            TriggerKind::Monitor(monitor) => &monitor.probe.secrets,
            TriggerKind::Schedule(_) | TriggerKind::After(_) => &[],
        };
        let secret = secrets.iter().find(|it| self.vault.secret(&current.project, it).is_none());
        let paused = |scope: PauseScope| {
            let mut pauses = self.settings.rules.pauses(state);
            let by = &pauses.find(|it| it.scope == scope && it.holds_at(self.now))?.pause.by;
            let effect = match trigger.kind {
                TriggerKind::Monitor(_) => "it does not probe",
                _ => "its runs wait",
            };
            Some(format!("the {scope} was paused by {by}, so {effect}"))
        };
        [
            (FileMissing, file),
            (InputsUnfit, unfit),
            (SecretMissing, secret.map(|name| self.vault.missing(VaultKind::Secret, name))),
            (WorkflowPaused, paused(PauseScope::Workflow)),
            (ProjectPaused, paused(PauseScope::Project)),
            (InstallationPaused, paused(PauseScope::Installation)),
        ]
        .into_iter()
        .find_map(|(kind, message)| Some(Obstacle { kind, message: message? }))
    }

    /// Renders the trigger's inputs with no payload, as "Run now" would, and says why that fails.
    fn needs_payload(&self, stored: &StoredWorkflow, trigger: &Trigger) -> Option<String> {
        if trigger.inputs.is_empty() || matches!(trigger.kind, TriggerKind::Schedule(_)) {
            return None;
        }
        let scope = Scope {
            trigger: TriggerScope {
                id: Some(trigger.id.clone()),
                kind: (&trigger.kind).into(),
                scheduled_for: self.now,
                ..TriggerScope::default()
            },
            calendars: self.settings.rules.calendars.clone(),
            ..Scope::default()
        };
        let rendered = scope.values(&trigger.inputs);
        let fits = rendered.is_ok_and(|inputs| stored.current.fit_inputs(&inputs).is_ok());
        (!fits).then(|| "its inputs come from a payload, which a run by hand does not have".into())
    }
}

fn describe_unfit(Problems(problems): Problems) -> String {
    let each = problems.into_iter().map(|problem| match problem.path.strip_prefix("inputs.") {
        // Other errors already name their input.
        Some(name) if problem.code == "invalid_input" => {
            format!("for `{name}`, {}", problem.message)
        }
        _ => problem.message,
    });
    format!("its inputs do not fit the workflow ({})", each.collect::<Vec<_>>().join("; "))
}
