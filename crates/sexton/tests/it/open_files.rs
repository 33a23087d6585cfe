//! No run fails because the limit on open files is low.

use std::fs::File;
use std::net::TcpStream;
use std::process::{Child, Command};

use crate::server::{TOKEN, eventually};
use crate::{Done, Folder};

const STEPS: usize = 80;

/// Its steps would hold more descriptors than there are, if all ran at once.
fn wide_workflow() -> Folder {
    let step = "  - {needs: [], shell: sh, run: 'sleep 0.3; echo 1 > $SEXTON_OUTPUT'}\n";
    Folder::with(&[("wide.yaml", &format!("steps:\n{}", step.repeat(STEPS)))])
}

fn limited(folder: &Folder, arguments: &[&str]) -> Command {
    let mut command = folder.program("sh".as_ref());
    command.args(["-c", r#"ulimit -n 160 && exec "$@""#, "sh", env!("CARGO_BIN_EXE_sexton")]);
    command.args(arguments);
    command
}

#[test]
fn steps_wait_for_descriptors() {
    let folder = wide_workflow();
    let done = Done::of(&mut limited(&folder, &["run", "wide.yaml"]));
    assert_eq!(done.code, 0, "{done:?}");
}

#[test]
fn a_server_lowers_its_slots_and_shares_the_rest_with_its_clients() {
    struct Killed(Child);
    impl Drop for Killed {
        fn drop(&mut self) {
            let _ = self.0.kill().and_then(|()| self.0.wait());
        }
    }
    let folder = wide_workflow();
    let mut serve = limited(&folder, &["serve", "--listen", "127.0.0.1:0"]);
    serve.env("SEXTON_ADMIN_TOKEN", TOKEN).stderr(File::create(folder.path().join("log")).unwrap());
    let _server = Killed(serve.spawn().unwrap());
    let url = eventually("the server to listen", || {
        let log = folder.read("log");
        Some(log.split_once("is listening on ")?.1.split_once(['\n', '\\'])?.0.to_owned())
    });
    let address = url.trim_start_matches("http://");
    let _idle: Vec<_> = (0..50).map(|_| TcpStream::connect(address).unwrap()).collect();
    for arguments in [&["deploy", "wide.yaml"][..], &["submit", "wide", "--wait"]] {
        let done = folder.sexton(arguments);
        assert_eq!(done.code, 0, "{done:?}\n{}", folder.read("log"));
    }
    assert_eq!(folder.read("log").matches("the limit of 160 open files").count(), 1);
}
