//! The settings of a provider, a runner or a target, as arguments.

use anyhow::Result;
use serde_json::Value;
use sexton_workflow::Values;

use crate::exit::WrongUsage;
use crate::secret_input;

#[derive(clap::Args)]
pub struct Fields {
    /// Keys as the configuration file has them. Others stay as they are, and `KEY=` removes one.
    #[arg(value_name = "KEY=VALUE")]
    fields: Vec<String>,
    /// A secret key, whose value is asked for, or read from standard input (a line for each).
    #[arg(long, value_name = "KEY")]
    secret: Vec<String>,
}

impl Fields {
    /// Returns the value that the arguments give for `key`.
    pub fn given(&self, key: &str) -> Option<&str> {
        self.fields.iter().rev().find_map(|field| field.strip_prefix(key)?.strip_prefix('='))
    }

    /// Applies the arguments to existing settings, and reads the `--secret` values. `is_secret` is
    /// called with the `kind` and a key.
    pub fn apply_to(
        self,
        mut settings: Values,
        is_secret: fn(&str, &str) -> bool,
    ) -> Result<Values> {
        let unfit = || WrongUsage("expected KEY=VALUE, as in kind=slack".into());
        let pairs = self.fields.iter().map(|field| field.split_once('=').ok_or_else(unfit));
        let pairs = pairs.collect::<Result<Vec<_>, _>>()?;
        settings.extend(pairs.iter().map(|(key, text)| (key.to_string(), value(key, text))));
        let kind = settings.get("kind").and_then(Value::as_str).unwrap_or_default();
        if let Some((key, _)) = pairs.iter().find(|it| !it.1.is_empty() && is_secret(kind, it.0)) {
            let why =
                format!("`{key}` is secret, and others can see arguments; use `--secret {key}`");
            return Err(WrongUsage(why).into());
        }
        for (key, value) in self.secret.iter().zip(secret_input::read(&self.secret)?) {
            settings.shift_remove(&format!("{key}_env"));
            settings.insert(key.clone(), value.into());
        }
        Ok(settings)
    }
}

fn value(key: &str, text: &str) -> Value {
    match key {
        _ if text.is_empty() => Value::Null,
        "port" | "count_tokens" | "pod" => text.parse().unwrap_or_else(|_| text.into()),
        "to" | "mounts" | "projects" => text.split(',').map(str::trim).collect(),
        _ => text.into(),
    }
}
