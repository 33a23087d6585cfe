//! The tools' only way to the server.

use async_trait::async_trait;
use serde::Serialize;
use serde_json::Value;
use sexton_net::Method;

/// Sends requests to the REST API as one caller.
#[async_trait]
pub trait Api: Send + Sync {
    /// Returns the JSON of the reply.
    async fn send(&self, call: Call) -> Result<Value, Failure>;
}

pub struct Failure {
    /// Set if the API refused the request.
    pub status: Option<u16>,
    pub detail: String,
}

impl From<String> for Failure {
    fn from(detail: String) -> Self {
        Self { status: None, detail }
    }
}

/// A request to the REST API.
#[must_use]
pub struct Call {
    pub method: Method,
    /// The segments after `/api/v1`, unescaped.
    pub path: Vec<String>,
    pub query: Vec<(String, String)>,
    pub header: Option<(&'static str, String)>,
    pub body: String,
}

impl Call {
    pub(crate) fn new(method: Method, path: &[&str]) -> Self {
        let path = path.iter().map(ToString::to_string).collect();
        Self { method, path, query: Vec::new(), header: None, body: String::new() }
    }

    pub(crate) fn get(path: &[&str]) -> Self {
        Self::new(Method::GET, path)
    }

    pub(crate) fn post(path: &[&str]) -> Self {
        Self::new(Method::POST, path)
    }

    /// Adds each field of a struct or a map that is not null.
    pub(crate) fn query(mut self, fields: impl Serialize) -> Self {
        let text = |value: Value| value.as_str().map_or_else(|| value.to_string(), str::to_owned);
        self.query.extend(given(fields).map(|(name, value)| (name, text(value))));
        self
    }

    /// Sets the body to the fields that are not null.
    pub(crate) fn json(self, fields: impl Serialize) -> Self {
        self.text(Value::from_iter(given(fields)).to_string())
    }

    pub(crate) fn text(self, body: impl Into<String>) -> Self {
        Self { body: body.into(), ..self }
    }
}

fn given(fields: impl Serialize) -> impl Iterator<Item = (String, Value)> {
    let fields =
        serde_json::to_value(fields).and_then(serde_json::from_value::<serde_json::Map<_, _>>);
    fields.into_iter().flatten().filter(|(_, value)| !value.is_null())
}
