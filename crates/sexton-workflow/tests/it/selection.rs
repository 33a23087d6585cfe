use std::fs;
use std::os::unix::fs::symlink;

use sexton_workflow::{Selection, read};
use tempfile::TempDir;

use crate::context;

/// A folder `in`, with a file and a folder beside it that links lead to.
fn tree() -> TempDir {
    let top = TempDir::new().unwrap();
    let files = "secret other/secret in/a.txt in/.env in/[1].txt in/out/b.txt in/out/.htaccess \
        in/out/deep/c.txt in/out/deep/d.csv in/out/.git/HEAD in/odd/e.txt";
    for file in files.split(' ').map(|name| top.path().join(name)) {
        fs::create_dir_all(file.parent().unwrap()).unwrap();
        fs::write(file, "").unwrap();
    }
    for (link, to) in [
        ("latest", "out/deep"),
        ("broken", "nowhere"),
        ("odd/file", "../../secret"),
        ("odd/folder", "../../other"),
        ("odd/self", "."),
    ] {
        symlink(to, top.path().join("in").join(link)).unwrap();
    }
    top
}

#[test]
fn an_entry_selects_a_file_a_folder_or_what_a_shell_would() {
    let top = tree();
    for (entry, expected) in [
        ("a.txt", "a.txt"),
        (".env", ".env"),
        ("[1].txt", "[1].txt"),
        ("?.txt", "a.txt"),
        ("*.txt", "[1].txt a.txt"),
        ("out", "out/.htaccess out/b.txt out/deep/c.txt out/deep/d.csv"),
        ("out/*", "out/b.txt out/deep/c.txt out/deep/d.csv"),
        ("**/[b-e].txt", "odd/e.txt out/b.txt out/deep/c.txt"),
        ("**/**/**/[b-e].txt", "odd/e.txt out/b.txt out/deep/c.txt"),
        ("latest/*.csv", "latest/d.csv"),
        ("broken", ""),
        ("a.txt/b", ""),
        ("none/*", ""),
    ] {
        let found = Selection::of(&top.path().join("in"), entry, 100);
        let names = Vec::from_iter(found.files.into_keys()).join(" ");
        assert_eq!((names.as_str(), found.problem), (expected, None), "{entry}");
    }
    let limited = |most| Selection::of(&top.path().join("in"), "out", most).has_more;
    assert_eq!((limited(3), limited(4)), (true, false));
}

#[test]
fn a_link_out_of_the_folder_is_a_problem_and_the_rest_is_still_selected() {
    let top = tree();
    for (entry, files) in [
        ("odd/file", 0),
        ("odd/folder", 0),
        ("odd/folder/secret", 0),
        ("odd/folder/*", 0),
        ("odd/[ef]*", 1),
    ] {
        let found = Selection::of(&top.path().join("in"), entry, 100);
        assert!(found.problem.unwrap().contains("leaves its folder through a link"), "{entry}");
        assert_eq!(found.files.len(), files, "{entry}");
    }
    let found = Selection::of(&top.path().join("in"), "odd", 100);
    assert!(found.problem.is_some());
    assert_eq!(Vec::from_iter(found.files.into_keys()), ["odd/e.txt"]);
}

#[test]
fn artifacts_that_cannot_work_are_errors_in_the_file() {
    for (step, code) in [
        ("run: a, artifacts: [../x]", "invalid_path"),
        ("run: a, artifacts: /etc/passwd", "invalid_path"),
        ("run: a, artifacts: ['~/x']", "invalid_path"),
        ("run: a, artifacts: ['$SEXTON_RUN_DIR/../1/x']", "invalid_path"),
        ("run: a, artifacts: ['']", "invalid_path"),
        ("run: a, artifacts: ['{{ inputs.x }}']", "unknown_input"),
        ("http: { url: 'http://a' }, artifacts: [x]", "conflicting_keys"),
    ] {
        let problems = read(&format!("steps: [{{ {step} }}]"), &context()).unwrap_err();
        assert_eq!(problems[0].code, code, "{step}");
    }
}
