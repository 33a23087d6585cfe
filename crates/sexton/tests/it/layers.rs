//! The server's modules keep to the layers that its `lib.rs` states.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;

const SOURCES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../sexton-server/src");
const HTTP_MODULES: [&str; 3] = ["api", "http", "serve"];
const HTTP_CRATES: [&str; 5] = ["axum", "utoipa_axum", "hyper", "hyper_util", "tower_http"];

struct Module {
    layer: usize,
    /// The other top-level modules, and the HTTP crates, that this module imports.
    imports: BTreeSet<String>,
}

fn modules() -> BTreeMap<String, Module> {
    let (mut modules, mut layer) = (BTreeMap::new(), 0);
    for line in fs::read_to_string(Path::new(SOURCES).join("lib.rs")).unwrap().lines() {
        layer += usize::from(line.starts_with("// Layer"));
        if let Some(name) = line.trim_start_matches("pub ").strip_prefix("mod ") {
            let name = name.trim_end_matches(';');
            let path = Path::new(SOURCES).join(name);
            let mut imports = imports_in(&source(&path.with_extension("rs")));
            imports.extend(imports_in(&source(&path)));
            imports.retain(|other| other != name);
            modules.insert(name.to_owned(), Module { layer, imports });
        }
    }
    assert!(modules["api"].imports.contains("axum") && modules["app"].imports.contains("vault"));
    modules
}

/// The text of a Rust file, or of all the Rust files under a folder. Empty if there are none.
fn source(path: &Path) -> String {
    match fs::read_dir(path) {
        Ok(entries) => entries.map(|entry| source(&entry.unwrap().path())).collect(),
        Err(_) if path.extension().is_some_and(|extension| extension == "rs") => {
            fs::read_to_string(path).unwrap_or_default()
        }
        Err(_) => String::new(),
    }
}

fn imports_in(source: &str) -> BTreeSet<String> {
    let code = source.lines().filter(|line| !line.trim_start().starts_with("//"));
    let code = Vec::from_iter(code).join("\n");
    let is_outside_name = |letter: char| !letter.is_alphanumeric() && letter != '_';
    let first_name = |path: &str| path.trim().split(is_outside_name).next().map(str::to_owned);
    let crates = code.split(is_outside_name).filter(|word| HTTP_CRATES.contains(word));
    let mut imports = BTreeSet::from_iter(crates.map(str::to_owned));
    for path in code.split("crate::").skip(1) {
        match path.strip_prefix('{').and_then(|list| list.split_once(';')) {
            Some((list, _)) => imports.extend(list.split(',').filter_map(first_name)),
            None => imports.extend(first_name(path)),
        }
    }
    imports
}

#[test]
fn imports_are_found_in_lists_and_in_expressions_but_not_in_comments() {
    let source = "use crate::{api::List, http};\n// crate::app\nf(crate::data::X, axum::Json(1));";
    assert_eq!(Vec::from_iter(imports_in(source)), ["api", "axum", "data", "http"]);
}

#[test]
fn nothing_below_the_http_layer_knows_of_http() {
    for (name, module) in modules().iter().filter(|(name, _)| !HTTP_MODULES.contains(&&***name)) {
        for http in HTTP_MODULES.iter().chain(&HTTP_CRATES) {
            assert!(!module.imports.contains(*http), "`{name}` imports `{http}`");
        }
    }
}

#[test]
fn no_module_imports_a_higher_layer_or_is_in_a_circle() {
    let mut modules = modules();
    for (name, module) in &modules {
        for other in &module.imports {
            let is_higher = modules.get(other).is_some_and(|other| other.layer > module.layer);
            assert!(!is_higher, "`{name}` imports `{other}`, which is in a higher layer");
        }
    }
    // Removes the modules that import none of the remaining modules, until none is left.
    while !modules.is_empty() {
        let left = BTreeSet::from_iter(modules.keys().cloned());
        modules.retain(|_, module| !module.imports.is_disjoint(&left));
        assert!(modules.len() < left.len(), "there is a circle among {left:?}");
    }
}
