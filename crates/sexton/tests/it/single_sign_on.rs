//! OpenID Connect, against the provider in PyPI's `oidc-provider-mock`.

use std::io::{BufRead, BufReader};
use std::process::{Child, Command, Stdio};

use reqwest::blocking::Response;
use serde_json::{Value, json};
use sexton_store::on_both_databases;
use sexton_store::testing::TestDatabase;

use crate::Folder;
use crate::browser::Browser;
use crate::server::Server;

on_both_databases!(the_provider_says_who_somebody_is_and_the_settings_what_they_may_do);

const PUBLIC: &str = "https://sexton.example.com";
const REFUSED: &str = "/sign-in?error=not_allowed";

struct Provider {
    url: String,
    process: Child,
}

fn config(issuer: &str, roles: &str) -> String {
    // The provider takes any secret, and this variable is set for the tests' servers.
    let client = "client_id = 'sexton'\nclient_secret_env = 'SEXTON_ADMIN_TOKEN'";
    format!("public_url = '{PUBLIC}'\n[oidc]\nissuer = '{issuer}'\n{client}\n[oidc.roles]\n{roles}")
}

fn location(response: &Response) -> String {
    response.headers().get("location").expect("a redirect").to_str().unwrap().into()
}

fn visit(browser: &mut Browser, path: &str) -> String {
    location(&browser.send(browser.request("GET", path)))
}

impl Provider {
    fn start() -> Self {
        let mut python = Command::new("python3");
        python.args([
            "-W",
            "ignore",
            concat!(env!("CARGO_MANIFEST_DIR"), "/tests/oidc_provider.py"),
        ]);
        let mut process = python.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let port = BufReader::new(process.stdout.take().unwrap()).lines().next();
        let port =
            port.expect("the tests need oidc-provider-mock; scripts/test installs it").unwrap();
        Self { url: format!("http://127.0.0.1:{port}"), process }
    }

    fn server(&self, database: TestDatabase) -> Server {
        let roles = "admin = ['Root@example.com']\neditor = ['group:ops', 'subject:x|7']\nviewer = ['@example.com']\n\
            [oidc.grants.finance]\noperator = ['group:treasury']";
        Server::with(database, &[("sexton.toml", &config(&self.url, roles))], &[])
    }

    /// Signs in at the provider. Returns the path to which the provider redirects the browser.
    fn authorize(&self, browser: &Browser, url: &str, subject: &str, claims: Value) -> String {
        assert!(url.starts_with(&self.url), "{url}");
        let user = browser.client.put(format!("{}/users/{subject}", self.url));
        user.json(&claims).send().unwrap().error_for_status().unwrap();
        let form =
            browser.client.post(url).header("content-type", "application/x-www-form-urlencoded");
        let back = location(&form.body(format!("sub={subject}")).send().unwrap());
        back.strip_prefix(&format!("{PUBLIC}/api/v1")).unwrap().into()
    }

    /// Goes through a whole sign-in. Returns the browser, and who is signed in or else the page
    /// that it ended on.
    fn sign_in(&self, server: &Server, subject: &str, claims: Value) -> (Browser, String) {
        let mut browser = Browser::at(server);
        let url = visit(&mut browser, "/oidc/start");
        let back = self.authorize(&browser, &url, subject, claims);
        let page = visit(&mut browser, &back);
        let outcome = browser.me().unwrap_or(page);
        (browser, outcome)
    }
}

impl Drop for Provider {
    fn drop(&mut self) {
        self.process.kill().unwrap();
        self.process.wait().unwrap();
    }
}

fn verified(email: &str) -> Value {
    json!({ "email": email, "email_verified": true })
}

fn the_provider_says_who_somebody_is_and_the_settings_what_they_may_do(database: TestDatabase) {
    let provider = Provider::start();
    let server = provider.server(database);
    Browser::of(&server, "local@example.com", "admin");
    let (mut teller, _) = provider.sign_in(
        &server,
        "t",
        json!({ "preferred_username": "teller", "groups": ["treasury"] }),
    );
    let me = teller.call("GET", "/me", json!({})).1;
    assert_eq!((&me["role"], &me["grants"]), (&json!("none"), &json!({ "finance": "operator" })));
    assert_eq!(server.call("PUT", "/projects/hr/grants/teller", json!({ "role": "admin" })).0, 409);
    server.ok("DELETE", "/people/2", "");
    for (subject, claims, expected) in [
        ("1", verified("root@example.com"), "root@example.com admin"),
        ("2", verified("staff@example.com"), "staff@example.com viewer"),
        ("3", json!({ "preferred_username": "oncall", "groups": ["a", "ops"] }), "oncall editor"),
        ("x|7", json!({}), "sso-x7 editor"),
        ("4", json!({ "email": "root@example.com" }), REFUSED),
        ("4", json!({ "email": "root@example.com", "email_verified": false }), REFUSED),
        ("4", json!({ "preferred_username": "root@example.com" }), REFUSED),
        ("4", verified("a@notexample.com"), REFUSED),
        ("4", verified("a@example.com.example.org"), REFUSED),
        // A new identity never gets into an existing account just by having the same name.
        ("5", verified("local@example.com"), "/sign-in?error=name_taken"),
        ("6", verified("staff@example.com"), "/sign-in?error=name_taken"),
        ("2", json!({ "email": "new@example.org", "groups": "ops" }), "staff@example.com editor"),
    ] {
        assert_eq!(provider.sign_in(&server, subject, claims).1, expected, "{}", server.log());
    }

    let (earlier, _) = provider.sign_in(&server, "3", json!({ "groups": ["ops"] }));
    assert_eq!(provider.sign_in(&server, "3", json!({ "groups": [] })).1, REFUSED);
    assert_eq!(earlier.me(), None);
    let people = |arguments: &[&str]| server.sexton(&[&["people"], arguments].concat()).code;
    assert_eq!((people(&["link", "oncall"]), people(&["role", "oncall", "admin"])), (1, 1));
    assert_eq!(people(&["disable", "oncall"]), 0);
    assert_eq!(provider.sign_in(&server, "3", json!({ "groups": ["ops"] })).1, REFUSED);
}

#[test]
fn the_tokens_of_zitadel_and_entra_are_understood() {
    let provider = Provider::start();
    let server = provider.server(TestDatabase::sqlite());
    let (failed, too_many) = ("/sign-in?error=provider", "/sign-in?error=too_many_groups");
    let left_out = json!({ "groups": "src1" });
    for (subject, claims, expected) in [
        ("x|7", json!({ "aud": ["sexton", "project"], "azp": "sexton" }), "sso-x7 editor"),
        ("x|7", json!({ "aud": ["sexton", "other"], "azp": "other" }), failed),
        ("x|7", json!({ "aud": ["sexton", "other"] }), failed),
        ("x|7", json!({ "aud": ["other"], "azp": "sexton" }), failed),
        ("1", json!({ "groups": { "ops": { "201": "example.com" } } }), "sso-1 editor"),
        ("2", json!({ "groups": { "ops": false } }), REFUSED),
        ("2", json!({ "_claim_names": left_out }), too_many),
        ("2", json!({ "hasgroups": true }), too_many),
        ("x|7", json!({ "_claim_names": left_out }), "sso-x7 editor"),
    ] {
        assert_eq!(provider.sign_in(&server, subject, claims).1, expected, "{}", server.log());
    }
    assert!(server.log().contains("left out the groups of sso-2"), "{}", server.log());
}

#[test]
fn a_domain_admits_no_account_that_another_organisation_manages() {
    let provider = Provider::start();
    let server = provider.server(TestDatabase::sqlite());
    for (hd, expected) in [("example.org", REFUSED), ("Example.com", "staff@example.com viewer")] {
        let claims = json!({ "email": "staff@example.com", "email_verified": true, "hd": hd });
        assert_eq!(provider.sign_in(&server, "1", claims).1, expected, "{}", server.log());
    }
}

#[test]
fn an_answer_counts_only_once_and_in_the_browser_that_asked() {
    let provider = Provider::start();
    let server = provider.server(TestDatabase::sqlite());
    let begin = |next: &str, change: fn(String) -> String| {
        let mut browser = Browser::at(&server);
        let url = change(visit(&mut browser, &format!("/oidc/start?next={next}")));
        let back = provider.authorize(&browser, &url, "1", verified("root@example.com"));
        (browser, back)
    };
    let (mut asker, back) = begin("/runs%3Fstatus=failed", |url| url);
    for mut other in [Browser::at(&server), begin("/", |url| url).0] {
        assert_eq!(
            (visit(&mut other, &back).as_str(), other.me()),
            ("/sign-in?error=expired", None)
        );
    }
    let mut copy = asker.clone();
    assert_eq!(visit(&mut asker, &back), "/runs?status=failed");
    assert_eq!(visit(&mut copy, &back), "/sign-in?error=provider");

    for change in [
        |url: String| url.replace("nonce=", "nonce=x"),
        |url: String| url.replace("code_challenge=", "code_challenge=x"),
    ] {
        let (mut browser, back) = begin("/", change);
        assert_eq!(
            (visit(&mut browser, &back).as_str(), browser.me()),
            ("/sign-in?error=provider", None)
        );
    }
    for elsewhere in ["//example.org", "/%5Cexample.org", "https://example.org", "/%09/example.org"]
    {
        let (mut browser, back) = begin(elsewhere, |url| url);
        assert_eq!(visit(&mut browser, &back), "/");
    }
}

#[test]
fn unsafe_settings_keep_the_server_from_starting() {
    let issuer = "https://id.example.com";
    for (text, said) in [
        (config(issuer, ""), "`roles` lists nobody"),
        (config(issuer, "admin = ['*']"), "expected an email address"),
        (config("http://id.example.com", "admin = ['group:a']"), "must start with https://"),
        (config(issuer, "admin = ['group:a']"), "`client_secret_env` names is not set"),
        (config(issuer, "admin = ['group:a']").replace("public_url", "#"), "needs `public_url`"),
    ] {
        let done =
            Folder::with(&[("sexton.toml", &text)]).sexton(&["serve", "--listen", "127.0.0.1:0"]);
        assert!(done.code == 2 && done.stderr.contains(said), "{done:?}");
    }
}
