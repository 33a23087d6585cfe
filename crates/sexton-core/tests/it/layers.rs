//! No layer of the core uses a layer above it. The layers are described in `src/lib.rs`.
//!
//! Several layers add methods to `Decision`, and Rust cannot show a method to the layers above
//! while hiding it from those below. So this test reads the source.

use std::fs;
use std::path::{Path, PathBuf};

/// From the bottom up.
const LAYERS: [&[&str]; 8] = [
    &[
        "state",
        "input",
        "permit",
        "effects",
        "notice",
        "error",
        "report",
        "call",
        "signal",
        "flow_store",
        "control",
        "rules",
        "clock",
        "loaded",
        "view",
    ],
    &["gates"],
    &["decision"],
    &["lifecycle"],
    &["admission"],
    &["commands"],
    &["decide"],
    &["memory", "preview", "forecast", "sim"],
];

fn entries(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path())
}

/// Each file at or below `path`, with its code less comments.
fn sources(path: PathBuf) -> Vec<(PathBuf, String)> {
    if path.is_dir() {
        return entries(&path).flat_map(sources).collect();
    }
    let text = fs::read_to_string(&path).unwrap();
    let code: Vec<_> = text.lines().filter(|line| !line.trim().starts_with("//")).collect();
    vec![(path, code.join("\n"))]
}

fn is_in_name(c: char) -> bool {
    c.is_alphanumeric() || c == '_'
}

fn names_after<'a>(code: &'a str, prefix: &'a str) -> impl Iterator<Item = &'a str> {
    code.split(prefix).skip(1).filter_map(|rest| rest.split(|c| !is_in_name(c)).next())
}

/// What `lower` uses of `higher`, which is a file of `module`.
fn uses<'a>(lower: &str, module: &'a str, higher: &'a str) -> Vec<&'a str> {
    let has_word = |name: &&str| lower.split(|c| !is_in_name(c)).any(|word| word == *name);
    let mut used: Vec<_> = names_after(higher, "pub struct ").filter(has_word).collect();
    used.extend(lower.contains(&format!("{module}::")).then_some(module));
    if has_word(&"Decision") {
        let lower: String = lower.split_whitespace().collect();
        let receivers = ["self.", "this.", "Self::"];
        let called: Vec<_> = receivers.iter().flat_map(|it| names_after(&lower, it)).collect();
        let blocks =
            higher.split("\nimpl").filter(|it| it.lines().next().unwrap().contains(" Decision<"));
        used.extend(blocks.flat_map(|it| names_after(it, "fn ")).filter(|it| called.contains(it)));
    }
    used
}

#[test]
fn no_layer_uses_a_higher_one() {
    let mut files = Vec::new();
    for path in entries(&Path::new(env!("CARGO_MANIFEST_DIR")).join("src")) {
        let module = path.file_stem().unwrap().to_str().unwrap().to_owned();
        match LAYERS.iter().position(|layer| layer.contains(&&*module)) {
            Some(layer) => {
                files.extend(sources(path).into_iter().map(|file| (layer, module.clone(), file)))
            }
            None => assert_eq!(module, "lib", "give this module a layer"),
        }
    }
    for (layer, own_module, (path, code)) in &files {
        assert!(own_module != "gates" || !code.contains("&mut "), "{path:?} must only judge");
        for (_, module, (above, higher)) in files.iter().filter(|(other, ..)| other > layer) {
            let used = uses(code, module, higher);
            assert!(used.is_empty(), "{path:?} uses {used:?} of {above:?}");
        }
    }
}

#[test]
fn a_call_a_path_and_a_type_each_count_as_a_use() {
    let higher = "pub struct Memory;\nimpl Decision<'_> {\n    pub(crate) fn put(&mut self) {}\n}";
    for (lower, expected) in [
        ("impl Decision { fn end() { self\n    .put(run) } }", &["put"][..]),
        ("impl Decision { fn end() { self.loaded.put(run) } }", &[]),
        ("use crate::admission::help;", &["admission"]),
        ("use crate::Memory;", &["Memory"]),
    ] {
        assert_eq!(uses(lower, "admission", higher), expected, "{lower}");
    }
}
