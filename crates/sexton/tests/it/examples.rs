//! Every example can be tried with no server, as its page says.

use std::path::Path;

use crate::{Done, Folder};

#[test]
fn each_example_is_valid_and_can_be_previewed_and_simulated() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("../..");
    let page = std::fs::read_to_string(root.join("examples/README.md")).unwrap();
    let folder = Folder::with(&[]);
    let commands = page.lines().filter_map(|row| row.split_once("| `sexton ")?.1.split('`').next());
    let commands: Vec<Vec<_>> = commands.map(|line| line.split(' ').collect()).collect();
    assert!(commands.len() > 1);
    for command in commands {
        let file = command[1];
        for arguments in
            [&command[..], &["check", "--strict", file], &["next", file], &["simulate", file]]
        {
            let done = Done::of(folder.command(arguments).current_dir(&root));
            assert_eq!(done.code, 0, "{arguments:?}: {done:?}");
        }
    }
}
