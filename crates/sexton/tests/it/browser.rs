//! A client that keeps cookies as a browser does, and follows no redirect.

use std::collections::BTreeMap;

use reqwest::blocking::{Client, RequestBuilder, Response};
use reqwest::redirect::Policy;
use serde_json::{Value, json};

use crate::server::{Server, http_client};

pub const PASSWORD: &str = "a passphrase, café";

#[derive(Clone)]
pub struct Browser {
    pub client: Client,
    url: String,
    /// Each whole `Set-Cookie` line, by the cookie's name.
    pub cookies: BTreeMap<String, String>,
}

/// The secret of a one-time link, which follows its `#`.
pub fn token_of(link: &str) -> &str {
    link.split_once("/welcome#").expect("a link").1.split_whitespace().next().unwrap()
}

impl Browser {
    pub fn at(server: &Server) -> Self {
        let client = http_client().redirect(Policy::none());
        Self { client: client.build().unwrap(), url: server.url.clone(), cookies: BTreeMap::new() }
    }

    /// Invites a person, sets their password to [`PASSWORD`], and returns their signed-in browser.
    pub fn of(server: &Server, name: &str, role: &str) -> Self {
        let invitation = server.ok("POST", "/people", json!({ "name": name, "role": role }));
        let mut browser = Self::at(server);
        assert_eq!(browser.use_link(invitation["link"]["url"].as_str().unwrap(), PASSWORD), 200);
        browser
    }

    pub fn request(&self, method: &str, path: &str) -> RequestBuilder {
        let pairs: Vec<_> =
            self.cookies.values().filter_map(|line| line.split(';').next()).collect();
        let url = format!("{}/api/v1{path}", self.url);
        self.client.request(method.parse().unwrap(), url).header("cookie", pairs.join("; "))
    }

    pub fn send(&mut self, request: RequestBuilder) -> Response {
        let response = request.send().unwrap();
        for line in response.headers().get_all("set-cookie") {
            let line = line.to_str().unwrap();
            self.cookies.insert(line.split('=').next().unwrap().into(), line.into());
        }
        response
    }

    pub fn call(&mut self, method: &str, path: &str, body: Value) -> (u16, Value) {
        let request = self.request(method, path).header("sec-fetch-site", "same-origin");
        let response = self.send(request.json(&body));
        (response.status().as_u16(), response.json().unwrap_or_default())
    }

    pub fn sign_in(&mut self, name: &str, password: &str) -> (u16, Value) {
        self.call("POST", "/session", json!({ "name": name, "password": password }))
    }

    pub fn use_link(&mut self, link: &str, password: &str) -> u16 {
        self.call("POST", "/session/link", json!({ "token": token_of(link), "password": password }))
            .0
    }

    /// The name and role of the person who is signed in, if any.
    pub fn me(&self) -> Option<String> {
        let (_, me) = Server::answer(self.request("GET", "/me"));
        Some(format!("{} {}", me["name"].as_str()?, me["role"].as_str()?))
    }
}
