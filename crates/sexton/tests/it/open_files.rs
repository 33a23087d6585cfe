//! No run fails because the limit on open files is low.

use std::fs::File;
use std::io::{BufRead, BufReader, Write};
use std::net::{TcpListener, TcpStream};
use std::process::{Child, Command};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use crate::server::{TOKEN, eventually};
use crate::{Done, Folder};

const STEPS: usize = 80;

/// Its steps would hold more descriptors than there are, if all ran at once.
fn wide_workflow() -> Folder {
    let step = "  - {needs: [], shell: sh, run: 'sleep 0.3; echo 1 > $SEXTON_OUTPUT'}\n";
    Folder::with(&[("wide.yaml", &format!("steps:\n{}", step.repeat(STEPS)))])
}

fn limited(folder: &Folder, open_files: u32, arguments: &[&str]) -> Command {
    let mut command = folder.program("sh".as_ref());
    let script = format!(r#"ulimit -n {open_files} && exec "$@""#);
    command.args(["-c", &script, "sh", env!("CARGO_BIN_EXE_sexton")]);
    command.args(arguments);
    command
}

#[test]
fn steps_wait_for_descriptors() {
    let folder = wide_workflow();
    let done = Done::of(&mut limited(&folder, 160, &["run", "wide.yaml"]));
    assert_eq!(done.code, 0, "{done:?}");
}

/// Starts a server that counts its requests and keeps its one connection open. Returns the port.
fn keep_alive_server(requests: Arc<AtomicUsize>) -> u16 {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = listener.local_addr().unwrap().port();
    std::thread::spawn(move || {
        let (stream, _) = listener.accept().unwrap();
        drop(listener);
        for line in BufReader::new(&stream).lines().map_while(Result::ok) {
            if line.is_empty() {
                requests.fetch_add(1, SeqCst);
                (&stream).write_all(b"HTTP/1.1 204 No Content\r\n\r\n").unwrap();
            }
        }
    });
    port
}

#[test]
fn requests_wait_for_the_descriptors_of_idle_connections() {
    // With a name, it is the lookup that finds no descriptor.
    for host in ["127.0.0.1", "localhost"] {
        let requests = Arc::new(AtomicUsize::new(0));
        let ports = (0..STEPS).map(|_| keep_alive_server(requests.clone()));
        let step = |port| format!("  - {{needs: [], http: {{url: 'http://{host}:{port}/'}}}}\n");
        let steps: String = ports.map(step).collect();
        let folder = Folder::with(&[("wide.yaml", &format!("steps:\n{steps}"))]);
        let done = Done::of(&mut limited(&folder, 48, &["run", "wide.yaml"]));
        assert_eq!((done.code, requests.load(SeqCst)), (0, STEPS), "{host}: {done:?}");
    }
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
    let mut serve = limited(&folder, 160, &["serve", "--listen", "127.0.0.1:0"]);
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
