//! The API as a whole: its document, and what holds for every route.

use serde_json::Value;

use crate::Folder;

fn document() -> Value {
    Folder::with(&[]).sexton(&["schema", "--openapi"]).json()
}

#[test]
fn the_committed_document_is_the_one_that_the_code_makes() {
    let committed = include_str!("../../../sexton-server/openapi.json");
    assert!(
        serde_json::from_str::<Value>(committed).ok() == Some(document()),
        "the API has changed; run: cargo run -- schema --openapi > crates/sexton-server/openapi.json"
    );
}
