//! Commands in containers and pods call models through the gateway.

use sexton_store::testing::TestDatabase;

use super::places::Place;
use crate::gateway::Provider;

in_places!([docker Docker, kubernetes Kubernetes]: a_command_calls_models_until_its_cap);

const CALLS_WITHOUT_END: &str = r#"
policy: { budget: { cost: 0.05 } }
steps:
  - models: [gpt]
    run: |
      env
      while true; do
        wget -qO- --header "Authorization: Bearer $OPENAI_API_KEY" "$OPENAI_BASE_URL/chat/completions" \
          --post-data '{"model": "full", "messages": [], "max_tokens": 100}'
      done
"#;

fn a_command_calls_models_until_its_cap(place: Place) {
    let provider = Provider::start();
    let server = provider.server(TestDatabase::sqlite());
    let mut settings = place.settings_that_reach(&server.url);
    server.ok("PUT", "/runners/there", &settings);
    let id = place.submit(&server, CALLS_WITHOUT_END);
    let run = server.run_when(id, "over_budget");
    assert!((0.0475..=0.05).contains(&run["cost"].as_f64().unwrap()), "{run}");
    provider.assert_saw(&run);
    assert!(server.stream(id, "stdout").contains("OPENAI_API_KEY=***"));
    place.until_clean(&server);

    settings["server_url"].take();
    server.ok("PUT", "/runners/there", &settings);
    server.fails(place.submit(&server, CALLS_WITHOUT_END), "runner", "`server_url`");
}
