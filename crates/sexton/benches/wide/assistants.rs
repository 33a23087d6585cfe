//! What an assistant waits for, through `/mcp`.

use serde_json::{Value, json};
use sexton_store::testing::TestDatabase;

use crate::requests::client;
use crate::server::{Server, TOKEN};
use crate::{report, size, spread};

pub fn tools() {
    let server = Server::start(TestDatabase::sqlite());
    let text = |at: &str| {
        let calendar = "calendar: { skip_on: [fi_public_holidays], shift: next_business_day }";
        format!(
            "on: {{ schedule: {{ at: '{at}', days: weekdays, {calendar} }} }}\nsteps: [{{ run: 'true' }}]"
        )
    };
    (0..size("WORKFLOWS", 1000))
        .for_each(|it| drop(server.deploy(&format!("w{it}"), &text("03:00"))));
    server.deploy("loud", "steps: [{ run: seq 2000000 }]");
    let run = server.run_when(server.submit("loud"), "succeeded")["id"].clone();
    let (client, url) = (client(), format!("{}/mcp", server.url));
    for (tool, arguments) in [
        ("find_workflows", json!({})),
        ("read_workflow", json!({ "workflow": "w0" })),
        ("check_workflow", json!({ "workflow": "w0", "text": text("08:00") })),
        ("explain_time", json!({ "workflow": "w0", "at": "2030-01-01" })),
        ("simulate", json!({ "workflows": ["w0"] })),
        ("read_logs", json!({ "run": run })),
        ("read_plan", json!({})),
    ] {
        let params = json!({ "name": tool, "arguments": arguments });
        let call = json!({ "jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params });
        let mut bytes = 0;
        let took = spread(50, || {
            let request = client.post(&url).bearer_auth(TOKEN).json(&call);
            let request = request.header("accept", "application/json, text/event-stream");
            let reply: Value = request.send().unwrap().json().unwrap();
            assert_eq!(reply["result"]["isError"], false, "{reply}");
            bytes = reply["result"]["content"][0]["text"].as_str().unwrap().len();
        });
        report(&format!("MCP: {tool}"), format!("{took}; {bytes} bytes"));
    }
}
