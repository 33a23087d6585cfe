//! Serving under a path. The dashboard's own tests try it in a browser, behind a proxy.

use serde_json::json;
use sexton_store::testing::TestDatabase;

use crate::Done;
use crate::browser::Browser;
use crate::server::{Server, TOKEN};
use crate::stand_in::StandIn;

const PUBLIC: &str = "https://example.com/tools/sexton";

#[test]
fn every_route_answers_with_and_without_the_path_and_every_link_has_it() {
    let slack = StandIn::answering("200 OK");
    let target = format!("notify = ['ops']\n[targets.ops]\nkind = 'slack'\nurl = '{}'", slack.url);
    let config = format!("public_url = '{PUBLIC}/'\n{target}");
    let server = Server::with(TestDatabase::sqlite(), &[("sexton.toml", &config)], &[]);
    assert!(server.log().contains(&format!("{PUBLIC}/welcome#")), "{}", server.log());
    let get = |path: &str| Server::answer(server.anonymous("GET", path).bearer_auth(TOKEN));
    for base in ["", "/tools/sexton"] {
        assert_eq!(get(&format!("{base}/healthz")).0, 200);
        assert_eq!(get(&format!("{base}/api/v1/runs?limit=1")).1["items"], json!([]));
        assert_eq!(get(&format!("{base}/api/v1/runs?limt=1")).0, 422);
        let document = get(&format!("{base}/api/v1/openapi.json")).1;
        assert_eq!(document["servers"][0]["url"], "/tools/sexton/api/v1");
    }
    assert_eq!(get("/tools/sextonian/api/v1/runs").0, 404);

    server.deploy("loud", "steps: [{ run: 'exit 1' }]");
    let mut submit = server.command(&["submit", "loud", "--json"]);
    submit.env("SEXTON_URL", format!("{}/tools/sexton/", server.url)).env("SEXTON_TOKEN", TOKEN);
    let run = Done::of(&mut submit).json()["id"].clone();
    let message = slack.wait_for(1)[0].body.to_string();
    assert!(message.contains(&format!("{PUBLIC}/runs/{run}")), "{message}");
    let audit = server.get("/audit?limit=1");
    assert_eq!(audit["items"][0]["subject"], "/workflows/loud/runs");

    let browser = Browser::of(&server, "ada", "editor");
    let cookie = &browser.cookies["__Secure-sexton_session"];
    assert!(cookie.contains("; Path=/tools/sexton;") && cookie.ends_with("; Secure"), "{cookie}");
    for (origin, status) in [("https://example.com", 202), ("https://other.example.com", 403)] {
        let request = browser.request("POST", "/workflows/loud/runs").header("origin", origin);
        assert_eq!(Server::answer(request).0, status, "{origin}");
    }
}
