use std::process::ExitCode;

use anyhow::Result;
use serde_json::{Map, Value};

use crate::output;

/// Print the JSON Schema of workflow files, for an editor's completion.
#[derive(clap::Args)]
#[command(after_help = "Example:\n  sexton schema > .sexton-schema.json\n\n\
    Then start each workflow file with this line:\n  \
    # yaml-language-server: $schema=.sexton-schema.json")]
pub struct Args {
    /// Print the API's OpenAPI document instead.
    #[arg(long)]
    openapi: bool,
}

pub fn run(args: Args) -> Result<ExitCode> {
    if args.openapi {
        output::json(&openapi()?)?;
    } else {
        output::json(sexton_workflow::json_schema())?;
    }
    Ok(ExitCode::SUCCESS)
}

/// The API's document, with each operation's `x-` keys last and sorted. utoipa keeps them in a hash
/// map, whose order would change the text every time.
fn openapi() -> Result<Value> {
    let mut document = serde_json::to_value(sexton_server::api::describe())?;
    let paths = document["paths"].as_object_mut().into_iter().flat_map(Map::values_mut);
    let operations = paths.filter_map(Value::as_object_mut).flat_map(Map::values_mut);
    for operation in operations.filter_map(Value::as_object_mut) {
        let mut fields = Vec::from_iter(std::mem::take(operation));
        fields.sort_by_key(|(key, _)| key.starts_with("x-").then(|| key.clone()));
        *operation = Map::from_iter(fields);
    }
    Ok(document)
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_openapi_document_has_the_same_text_every_time() {
        let texts = [(); 2].map(|()| super::openapi().unwrap().to_string());
        assert!(texts[0] == texts[1]);
    }
}
