//! Keys and passwords in the settings, given directly or through an environment variable.

use std::fmt;

use serde::{Deserialize, Serialize};

/// Prefixes of the variables that hold the server's own keys. A setting may not name them, or the
/// keys could be sent to another service.
const OWN: [&str; 4] =
    ["SEXTON_ADMIN_TOKEN", "SEXTON_DATABASE", "SEXTON_SECRET_KEY", "SEXTON_TOKEN"];

/// Text that `Debug` does not show. It serializes in the clear, to be stored encrypted.
#[derive(Clone, PartialEq, Eq, Serialize, Deserialize, utoipa::ToSchema)]
#[serde(transparent)]
pub struct Credential(pub String);

impl fmt::Debug for Credential {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("***")
    }
}

/// A setting that cannot work. The message never holds a credential.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("`{field}`: {message}")]
pub struct InvalidSetting {
    pub field: String,
    pub message: String,
}

impl InvalidSetting {
    pub fn new(field: impl Into<String>, message: impl Into<String>) -> Self {
        Self { field: field.into(), message: message.into() }
    }
}

impl Credential {
    /// Returns the value of `field`, or of the variable that `{field}_env` names. Returns `None` if
    /// neither is given.
    pub fn resolve(
        field: &str,
        direct: Option<&Self>,
        variable: Option<&str>,
    ) -> Result<Option<Self>, InvalidSetting> {
        let invalid = |message: String| InvalidSetting::new(format!("{field}_env"), message);
        let value = match (direct, variable) {
            (None, None) => return Ok(None),
            (Some(_), Some(_)) => return Err(invalid(format!("give it or `{field}`, not both"))),
            (Some(direct), None) => direct.0.clone(),
            (None, Some(name)) if OWN.iter().any(|own| name.starts_with(own)) => {
                return Err(invalid(format!("{name} is the server's own, and is sent nowhere")));
            }
            // This is probably the credential itself in the wrong field, so do not repeat it.
            (None, Some(name)) if !name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_') => {
                return Err(invalid(format!(
                    "expected a variable's name; a value goes in `{field}`"
                )));
            }
            (None, Some(name)) => std::env::var(name)
                .ok()
                .filter(|value| !value.trim().is_empty())
                .ok_or_else(|| invalid(format!("the server's environment has no {name}")))?,
        };
        match value.trim() {
            "" => Err(InvalidSetting::new(field, "it is empty")),
            value => Ok(Some(Self(value.into()))),
        }
    }
}
