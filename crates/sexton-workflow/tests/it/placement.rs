use sexton_workflow::{Placement, read};

use crate::{context, valid};

fn placement(top: &str, keys: &str) -> Option<Placement> {
    let document = valid(&format!("{top}\nsteps: [{{ run: a, {keys} }}]"));
    document.workflow.steps[0].placement.as_deref().cloned()
}

#[test]
fn a_step_overrides_the_runner_and_the_image_of_its_workflow() {
    for (top, keys, expected) in [
        ("", "", None),
        ("", "image: 'python:3.13'", Some(("docker", Some("python:3.13")))),
        ("runner: db1", "", Some(("db1", None))),
        ("runner: cluster\nimage: a", "image: b", Some(("cluster", Some("b")))),
        ("runner: cluster\nimage: a", "runner: local", None),
    ] {
        let found = placement(top, keys);
        let found = found.as_ref().map(|it| (it.runner.as_str(), it.image.as_deref()));
        assert_eq!(found, expected, "{top} {keys}");
    }
}

#[test]
fn limits_are_read_in_the_usual_units() {
    for (text, thousandths) in [("2", 2000), ("0.5", 500), ("250m", 250)] {
        assert_eq!(placement("image: a", &format!("cpu: {text}")).unwrap().cpu, Some(thousandths));
    }
    let sizes = [("4Gi", 4 << 30), ("4g", 4 << 30), ("1.5 GiB", 3 << 29), ("500M", 500_000_000)];
    for (text, bytes) in sizes {
        assert_eq!(placement("image: a", &format!("memory: {text}")).unwrap().memory, Some(bytes));
    }
}

#[test]
fn a_placement_that_cannot_be_meant_is_refused() {
    for (keys, words) in [
        ("image: a, memory: 512", "with its unit"),
        ("image: a, cpu: 0", "a number of cores"),
        ("image: 'python 3'", "an image's name"),
        ("image: '{{ secrets.A }}'", "secret"),
        ("memory: 1Gi", "only in a container"),
        ("runner: local, image: a", "only in a container"),
    ] {
        let problems = read(&format!("steps: [{{ run: a, {keys} }}]"), &context()).expect_err(keys);
        assert!(problems.to_string().contains(words), "{keys}: {problems}");
    }
}
