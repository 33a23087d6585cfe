//! Every workflow in the manual, the README and `examples/` is valid and has no warning, and every
//! relative link in the project's Markdown leads somewhere.

use std::path::{Path, PathBuf};

use sexton_workflow::{is_workflow_file, json_schema, read, validate, yaml};

use crate::context;

fn root() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../..").canonicalize().unwrap()
}

/// The fenced `yaml` blocks that have a top-level `steps:` and are no scenario.
fn workflows_in(page: &str) -> impl Iterator<Item = &str> {
    let blocks = page.split("\n```yaml").skip(1);
    let blocks = blocks.filter_map(|rest| rest.split_once('\n')?.1.split("\n```").next());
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
    let root = root();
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

/// The Markdown files under a folder, apart from those that builds and tools put there.
fn pages_in(folder: &Path) -> Vec<PathBuf> {
    let is_ours = |entry: &walkdir::DirEntry| {
        let name = entry.file_name().to_string_lossy();
        let is_generated = ["target", "node_modules", "test-results"].contains(&&*name);
        entry.depth() == 0 || !(name.starts_with('.') || is_generated)
    };
    let entries = walkdir::WalkDir::new(folder).into_iter().filter_entry(is_ours).flatten();
    let paths = entries.map(walkdir::DirEntry::into_path);
    paths.filter(|path| path.extension().is_some_and(|extension| extension == "md")).collect()
}

/// A page's text without its fenced blocks.
fn prose(page: &Path) -> String {
    let text = format!("\n{}", std::fs::read_to_string(page).unwrap());
    text.split("\n```").step_by(2).collect()
}

/// The targets of inline links and images, apart from those on other sites.
fn relative_links(page: &Path) -> Vec<String> {
    let outside_code: String = prose(page).split('`').step_by(2).collect();
    let targets = outside_code.split("](").skip(1).filter_map(|rest| rest.split(')').next());
    targets.filter(|target| !target.contains("://")).map(str::to_owned).collect()
}

/// The anchors that GitHub gives to a page's headings.
fn anchors(page: &Path) -> Vec<String> {
    let anchor = |heading: &str| {
        let title = heading.trim_start_matches('#').trim().to_lowercase().replace(' ', "-");
        title.chars().filter(|c| c.is_alphanumeric() || "-_".contains(*c)).collect()
    };
    prose(page).lines().filter(|line| line.starts_with('#')).map(anchor).collect()
}

/// The file that a link leads to, if both it and the link's anchor exist.
fn follow(page: &Path, link: &str) -> Option<PathBuf> {
    let (path, anchor) = link.split_once('#').unwrap_or((link, ""));
    let file = if path.is_empty() { page.to_owned() } else { page.with_file_name(path) };
    let file = file.canonicalize().ok()?;
    (anchor.is_empty() || anchors(&file).iter().any(|known| known == anchor)).then_some(file)
}

#[test]
fn every_relative_link_and_anchor_leads_somewhere() {
    let index = root().join("docs/README.md");
    assert!(follow(&index, "../README.md#manual").is_some());
    assert!(follow(&index, "../README.md#no-such-heading").is_none());

    let mut broken = Vec::new();
    for page in pages_in(&root()) {
        let links = relative_links(&page).into_iter().filter(|link| follow(&page, link).is_none());
        broken.extend(links.map(|link| format!("{}: {link}", page.display())));
    }
    assert!(broken.is_empty(), "broken links:\n{}", broken.join("\n"));
}

#[test]
fn the_index_links_to_every_page_of_the_manual() {
    let index = root().join("docs/README.md");
    let listed: Vec<_> =
        relative_links(&index).iter().filter_map(|link| follow(&index, link)).collect();
    let mut unlisted = pages_in(&root().join("docs"));
    unlisted.retain(|page| *page != index && !listed.contains(page));
    assert!(unlisted.is_empty(), "not in docs/README.md: {unlisted:?}");
}
