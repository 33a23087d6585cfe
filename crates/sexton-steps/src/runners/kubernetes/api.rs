//! Calls to Kubernetes' API, over a few shared connections.

use std::time::Duration;

use parking_lot::Mutex;
use reqwest::{Client, ClientBuilder, Method, RequestBuilder, Response, StatusCode};
use serde_json::Value;
use tokio::sync::Semaphore;

use super::config::Access;
use crate::runners::Trouble;
use crate::runners::lanes::{Lane, Lanes};

/// The API server allows 100 streams on a connection.
const STREAMS: usize = 95;
/// How many calls may wait for their answer at once. It also keeps a burst from opening a
/// connection for each call, before the first is known to carry them all.
const CALLS: usize = 16;
const PATIENCE: Duration = Duration::from_secs(60);

pub struct Api {
    pub access: Access,
    /// For short calls and the watch.
    pub calls: Client,
    /// For `exec`, which needs a connection of its own.
    pub upgrades: Client,
    logs: Mutex<Vec<Client>>,
    lanes: Lanes,
    turns: Semaphore,
}

/// The API's refusal.
pub struct Refusal {
    pub status: StatusCode,
    pub message: String,
}

impl From<Refusal> for Trouble {
    fn from(Refusal { status, message }: Refusal) -> Self {
        match status.as_u16() {
            409 | 429 | 500.. => Self::passing(message),
            // These say what is wrong with the Job.
            400 | 422 => Self::refused(message).public(),
            _ => Self::refused(message),
        }
    }
}

fn client(access: &Access, adjust: fn(ClientBuilder) -> ClientBuilder) -> Result<Client, Trouble> {
    sexton_net::install_tls();
    let builder = Client::builder()
        .user_agent(concat!("sexton/", env!("CARGO_PKG_VERSION")))
        .connect_timeout(Duration::from_secs(10))
        .http2_keep_alive_interval(Duration::from_secs(10))
        .http2_keep_alive_timeout(Duration::from_secs(10));
    let built = access.secure(adjust(builder))?.build();
    built.map_err(|error| Trouble::unreachable(&access.server, &error))
}

impl Api {
    pub fn new(access: Access) -> Result<Self, Trouble> {
        let (calls, upgrades) =
            (client(&access, |it| it)?, client(&access, ClientBuilder::http1_only)?);
        let (logs, lanes, turns) = (Mutex::default(), Lanes::new(STREAMS), Semaphore::new(CALLS));
        Ok(Self { access, calls, upgrades, logs, lanes, turns })
    }

    /// The address of something in the namespace, such as `pods/NAME/log`.
    pub fn url(&self, path: &str) -> String {
        let group = if path.starts_with("jobs") { "apis/batch" } else { "api" };
        format!("{}/{group}/v1/namespaces/{}/{path}", self.access.server, self.access.namespace)
    }

    /// A client for a long stream, which it may be used for until the lane is dropped.
    pub fn stream_client(&self) -> Result<(Client, Lane), Trouble> {
        let (lane, mut logs) = (self.lanes.take(), self.logs.lock());
        while logs.len() <= lane.number {
            logs.push(client(&self.access, |it| it)?);
        }
        Ok((logs[lane.number].clone(), lane))
    }

    pub fn cut(&self, error: impl std::error::Error) -> Trouble {
        Trouble::unreachable(&self.access.server, &error)
    }

    pub async fn send(
        &self,
        mut request: RequestBuilder,
    ) -> Result<Result<Response, Refusal>, Trouble> {
        let _turn = self.turns.acquire().await;
        if let Some(token) = self.access.token().await? {
            request = request.bearer_auth(token);
        }
        let response = tokio::time::timeout(PATIENCE, request.send()).await;
        let response = response.map_err(|it| self.cut(it))?.map_err(|it| self.cut(it))?;
        let status = response.status();
        if status.as_u16() < 400 {
            return Ok(Ok(response));
        }
        let said = response.json::<Value>().await.unwrap_or_default();
        let message = said["message"].as_str().map_or_else(|| status.to_string(), Into::into);
        Ok(Err(Refusal { status, message }))
    }

    /// Makes a short call. What does not exist is null.
    pub async fn call(&self, method: Method, path: &str) -> Result<Value, Trouble> {
        match self.send(self.calls.request(method, self.url(path)).timeout(PATIENCE)).await? {
            Ok(response) => response.json().await.map_err(|error| self.cut(error)),
            Err(Refusal { status: StatusCode::NOT_FOUND, .. }) => Ok(Value::Null),
            Err(refusal) => Err(refusal.into()),
        }
    }
}
