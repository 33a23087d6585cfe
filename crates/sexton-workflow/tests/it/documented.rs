//! Every workflow in the manual, the README and `examples/` is valid, and has no warning.

use std::path::Path;

use sexton_workflow::{is_workflow_file, json_schema, read, validate, yaml};

use crate::context;

/// Finds the fenced `yaml` blocks that have a top-level `steps:` and are not scenarios.
fn workflows_in(page: &str) -> impl Iterator<Item = &str> {
    let blocks = page.split("\n```yaml\n").skip(1).filter_map(|rest| rest.split("\n```").next());
    let has = |block: &str, key| block.lines().any(|line| line.starts_with(key));
    blocks.filter(move |block| has(block, "steps:") && !has(block, "until:"))
}

fn faults(text: &str) -> Option<String> {
    match read(text, &context()) {
        Err(problems) => Some(problems.to_string()),
        Ok(document) if !document.warnings.is_empty() => Some(format!("{:?}", document.warnings)),
        Ok(_) => {
            let (json, _) = yaml::read(text, |root| Some(root.json())).unwrap();
            validate(json_schema(), &json).err().map(|problems| format!("schema: {problems}"))
        }
    }
}

#[test]
fn documented_workflows_are_valid() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("../..");
    let walks =
        ["README.md", "docs", "examples"].map(|name| walkdir::WalkDir::new(root.join(name)));
    let (mut checked, mut wrong) = (0, Vec::new());
    for path in walks.into_iter().flatten().flatten().map(walkdir::DirEntry::into_path) {
        let Ok(text) = std::fs::read_to_string(&path) else { continue };
        let workflows = match path.extension() {
            Some(extension) if extension == "md" => workflows_in(&text).collect(),
            _ if is_workflow_file(&path) && !path.starts_with(root.join("examples/_data")) => {
                vec![&*text]
            }
            _ => Vec::new(),
        };
        checked += workflows.len();
        let found = workflows.into_iter().filter_map(faults);
        wrong.extend(found.map(|faults| format!("{}: {faults}", path.display())));
    }
    assert!(checked > 0);
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}
