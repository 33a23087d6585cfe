//! No run fails because the limit on open files is low.

use std::fs::File;
use std::io::{BufRead, BufReader, Write};
use std::net::{TcpListener, TcpStream};
use std::process::{Child, Command};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use crate::server::{TOKEN, eventually, listening_url};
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

#[derive(Default)]
struct Traffic {
    requests: AtomicUsize,
    open: AtomicUsize,
    most_open: AtomicUsize,
}

/// Starts a server that takes one connection, and leaves it to the client to close. Returns the
/// port.
fn keep_alive_server(traffic: Arc<Traffic>) -> u16 {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = listener.local_addr().unwrap().port();
    std::thread::spawn(move || {
        let (stream, _) = listener.accept().unwrap();
        drop(listener);
        traffic.most_open.fetch_max(traffic.open.fetch_add(1, SeqCst) + 1, SeqCst);
        for line in BufReader::new(&stream).lines().map_while(Result::ok) {
            if line.is_empty() {
                traffic.requests.fetch_add(1, SeqCst);
                (&stream).write_all(b"HTTP/1.1 204 No Content\r\n\r\n").unwrap();
            }
        }
        traffic.open.fetch_sub(1, SeqCst);
    });
    port
}

#[test]
fn idle_connections_leave_the_descriptors_that_are_set_aside() {
    // A name needs descriptors for its lookup too.
    for (host, limit) in [("127.0.0.1", 48), ("localhost", 48), ("127.0.0.1", 120)] {
        let traffic = Arc::new(Traffic::default());
        let ports = (0..STEPS).map(|_| keep_alive_server(traffic.clone()));
        let step = |port| format!("  - {{needs: [], http: {{url: 'http://{host}:{port}/'}}}}\n");
        let steps: String = ports.map(step).collect();
        let folder = Folder::with(&[("wide.yaml", &format!("steps:\n{steps}"))]);
        let done = Done::of(&mut limited(&folder, limit, &["run", "wide.yaml"]));
        assert_eq!((done.code, traffic.requests.load(SeqCst)), (0, STEPS), "{host}: {done:?}");
        let most_open = traffic.most_open.load(SeqCst);
        assert!(most_open <= limit as usize / 2, "{most_open} connections of {limit}");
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
    let url = eventually("the server to listen", || listening_url(&folder.read("log")));
    let address = url.trim_start_matches("http://");
    let _idle: Vec<_> = (0..50).map(|_| TcpStream::connect(address).unwrap()).collect();
    for arguments in [&["deploy", "wide.yaml"][..], &["submit", "wide", "--wait"]] {
        let done = folder.sexton(arguments);
        assert_eq!(done.code, 0, "{done:?}\n{}", folder.read("log"));
    }
    assert_eq!(folder.read("log").matches("the limit of 160 open files").count(), 1);
}
