//! The command line's client for a server's API.

use std::fmt::Display;
use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use reqwest::blocking::{RequestBuilder, Response};
use reqwest::{Method, StatusCode, Url};
use serde::Serialize;
use serde::de::DeserializeOwned;
use sexton_server::api::{List, PREFIX, ProblemDetails};
use sexton_server::local::LocalServer;

use crate::exit::WrongUsage;

const LARGEST_PAGE: usize = 1000;
const BAD_TOKEN: &str = "the server does not accept this token; check SEXTON_TOKEN";

/// Which server to ask. Flatten it into a command's `Args`; its subcommands take the flags too.
#[derive(clap::Args)]
pub struct ServerArgs {
    /// The server [default: the one that you started on this machine].
    #[arg(value_name = "URL", env = "SEXTON_URL", global = true, help_heading = "Server")]
    #[arg(id = "server_url", long = "url", hide_env_values = true)]
    url: Option<String>,
    /// An API token. Prefer the variable: other users can see flags.
    #[arg(value_name = "TOKEN", env = "SEXTON_TOKEN", global = true, help_heading = "Server")]
    #[arg(id = "server_token", long = "token", hide_env_values = true)]
    token: Option<String>,
}

impl ServerArgs {
    pub fn connect(&self) -> Result<Client> {
        let given = |text: &Option<String>| {
            text.as_deref().map(str::trim).filter(|text| !text.is_empty()).map(str::to_owned)
        };
        let local = LocalServer::find();
        let url = given(&self.url).or(local.as_ref().map(|local| local.url.clone())).context(
            "no server of yours is running on this machine; start one with `sexton serve`, \
             or name one with SEXTON_URL and SEXTON_TOKEN",
        )?;
        let base = base_url(&url)?;
        // The local server's token goes to that server alone.
        let local = local.filter(|local| base_url(&local.url).is_ok_and(|url| url == base));
        let token = given(&self.token).or(local.map(|local| local.token)).ok_or_else(|| {
            WrongUsage(format!("{base} needs a token; set SEXTON_TOKEN, or pass --token"))
        })?;
        if !token.bytes().all(|byte| byte.is_ascii_graphic() || byte == b' ') {
            return Err(WrongUsage("the token holds a character that no token has".into()).into());
        }
        Client::new(base, token)
    }
}

fn base_url(text: &str) -> Result<Url> {
    let trimmed = text.trim_end_matches('/').trim_end_matches(PREFIX);
    let url = Url::parse(trimmed).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
    let expected = "the server's URL must look like https://sexton.example.com or http://host:7370";
    let url = url.filter(|url| url.username().is_empty() && url.password().is_none());
    Ok(url.ok_or_else(|| WrongUsage(expected.into()))?)
}

/// A connection to one server. It can be shared between threads.
pub struct Client {
    http: reqwest::blocking::Client,
    base: Url,
    token: String,
}

/// An error response from the server. Find it in an `anyhow` error with [`Refused::of`].
#[derive(Debug, thiserror::Error)]
#[error("{}", if .0.status == 401 { BAD_TOKEN } else { .0.detail.as_str() })]
pub struct Refused(pub ProblemDetails);

impl Refused {
    pub fn of(error: &anyhow::Error) -> Option<&ProblemDetails> {
        error.downcast_ref::<Self>().map(|refused| &refused.0)
    }

    /// Moves a 404, 409 or 422 into the inner result. These concern one item, so a batch can go on.
    pub fn catch<T>(result: Result<T>) -> Result<Result<T, ProblemDetails>> {
        result.map(Ok).or_else(|error| match Self::of(&error) {
            Some(problem) if matches!(problem.status, 404 | 409 | 422) => Ok(Err(problem.clone())),
            _ => Err(error),
        })
    }
}

/// The server did not answer, or a proxy answered that it could not reach the server.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
struct NoAnswer(String);

/// Whether the same request may work later.
pub fn is_transient(error: &anyhow::Error) -> bool {
    error.is::<NoAnswer>() || Refused::of(error).is_some_and(|problem| problem.status == 503)
}

impl Client {
    fn new(base: Url, token: String) -> Result<Self> {
        sexton_net::install_tls();
        let mut http = reqwest::blocking::Client::builder()
            .user_agent(concat!("sexton/", env!("CARGO_PKG_VERSION")))
            // A redirect would turn a POST into a GET.
            .redirect(reqwest::redirect::Policy::none())
            .connect_timeout(Duration::from_secs(10))
            .timeout(Duration::from_secs(300));
        if base.host_str().is_some_and(sexton_net::is_loopback) {
            http = http.no_proxy();
        }
        if base.scheme() == "http" {
            http = http.tls_certs_only([]);
        }
        Ok(Self { http: http.build()?, base, token })
    }

    /// The server's address, with no `/` at its end.
    pub fn url(&self) -> &str {
        self.base.as_str().trim_end_matches('/')
    }

    /// `path` is the segments after `/api/v1`, unescaped: `&["workflows", name]`.
    pub fn get(&self, path: &[&str]) -> Call<'_> {
        self.call(Method::GET, path)
    }

    pub fn post(&self, path: &[&str]) -> Call<'_> {
        self.call(Method::POST, path)
    }

    pub fn put(&self, path: &[&str]) -> Call<'_> {
        self.call(Method::PUT, path)
    }

    pub fn patch(&self, path: &[&str]) -> Call<'_> {
        self.call(Method::PATCH, path)
    }

    pub fn delete(&self, path: &[&str]) -> Call<'_> {
        self.call(Method::DELETE, path)
    }

    pub fn call(&self, method: Method, path: &[&str]) -> Call<'_> {
        let mut url = self.base.clone();
        if let Ok(mut segments) = url.path_segments_mut() {
            segments.pop_if_empty().extend(PREFIX.split('/').skip(1)).extend(path);
        }
        // URL parsing drops such segments or characters, which would send the request to another
        // route.
        let lost =
            |name: &&&str| matches!(**name, "" | "." | "..") || name.contains(char::is_control);
        let bad_name = path.iter().find(lost).map(|name| format!("`{name}` is not a name"));
        Call {
            client: self,
            request: self.http.request(method, url).bearer_auth(&self.token),
            bad_name,
        }
    }

    fn no_answer(&self, error: reqwest::Error) -> anyhow::Error {
        let advice = if error.is_connect() {
            "is it running, and is SEXTON_URL right?"
        } else {
            "it may still have done what was asked"
        };
        let error = anyhow::Error::new(error);
        let (url, cause) = (self.url(), error.root_cause());
        anyhow!(NoAnswer(format!("the server at {url} does not answer ({cause}); {advice}")))
    }

    fn refusal(&self, response: Response) -> anyhow::Error {
        let status = response.status();
        let moved = response.headers().get(reqwest::header::LOCATION).cloned();
        match (response.json(), moved.as_ref().and_then(|to| to.to_str().ok())) {
            (Ok(problem), _) => Refused(problem).into(),
            (_, Some(to)) => anyhow!("{} redirects to {to}; correct SEXTON_URL", self.url()),
            _ if status.is_server_error() => {
                anyhow!(NoAnswer(format!("the proxy at {} answered {status}", self.url())))
            }
            _ => anyhow!("{} answered {status}, and not as a Sexton server does", self.url()),
        }
    }
}

/// A request that is not sent yet.
#[must_use]
pub struct Call<'a> {
    client: &'a Client,
    request: RequestBuilder,
    bad_name: Option<String>,
}

impl Call<'_> {
    fn with(self, change: impl FnOnce(RequestBuilder) -> RequestBuilder) -> Self {
        Self { request: change(self.request), ..self }
    }

    /// Adds a parameter, unless its value is `None`.
    pub fn query(self, name: &str, value: impl Serialize) -> Self {
        self.with(|request| request.query(&[(name, value)]))
    }

    pub fn header(self, name: &'static str, value: Option<impl Display>) -> Self {
        match value {
            Some(value) => self.with(|request| request.header(name, value.to_string())),
            None => self,
        }
    }

    pub fn json(self, body: &impl Serialize) -> Self {
        self.with(|request| request.json(body))
    }

    /// Sets the body to text as it was written, such as a YAML file.
    pub fn text(self, body: impl Into<String>) -> Self {
        self.with(|request| request.body(body.into()))
    }

    pub fn file(self, file: std::fs::File) -> Self {
        self.with(|request| request.header("content-type", "application/octet-stream").body(file))
    }

    /// Sends the request, and returns the response if its status is a success.
    pub fn response(self) -> Result<Response> {
        if let Some(why) = self.bad_name {
            return Err(WrongUsage(why).into());
        }
        let response = self.request.send().map_err(|error| match error.is_builder() {
            true => WrongUsage(format!("{:#}", anyhow::Error::new(error))).into(),
            false => self.client.no_answer(error),
        })?;
        if response.status().is_success() {
            Ok(response)
        } else {
            Err(self.client.refusal(response))
        }
    }

    /// Sends the request, and parses the response as JSON.
    pub fn send<T: DeserializeOwned>(self) -> Result<T> {
        let client = self.client;
        let body = self.response()?.bytes().map_err(|error| client.no_answer(error))?;
        serde_json::from_slice(if body.is_empty() { b"null" } else { &body }).with_context(|| {
            format!("cannot read the answer of {}; is it Sexton, in this version?", client.url())
        })
    }

    /// Sends the request, and ignores the response's body.
    pub fn done(self) -> Result<()> {
        self.send::<serde::de::IgnoredAny>().map(drop)
    }

    /// As [`Self::send`], but returns `None` for a 404.
    pub fn find<T: DeserializeOwned>(self) -> Result<Option<T>> {
        let missing = |it: &ProblemDetails| it.status == StatusCode::NOT_FOUND;
        match self.send() {
            Err(error) if Refused::of(&error).is_some_and(missing) => Ok(None),
            answer => answer.map(Some),
        }
    }

    /// Fetches every item of a list.
    pub fn all<T: DeserializeOwned>(self) -> Result<Vec<T>> {
        Ok(self.first(usize::MAX)?.items)
    }

    /// Fetches up to `most` items of a list, over as many pages as needed. `next` is set if there
    /// are more.
    pub fn first<T: DeserializeOwned>(self, most: usize) -> Result<List<T>> {
        let mut list = List::whole(Vec::new());
        loop {
            let request = self.request.try_clone().context("the request is not well formed")?;
            let page: List<T> = Call { request, bad_name: self.bad_name.clone(), ..self }
                .query("limit", (most - list.items.len()).clamp(1, LARGEST_PAGE))
                .query("cursor", &list.next)
                .send()?;
            list.items.extend(page.items);
            list.next = page.next;
            if list.next.is_none() || list.items.len() >= most {
                return Ok(list);
            }
        }
    }
}
