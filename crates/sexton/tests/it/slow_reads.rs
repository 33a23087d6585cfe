//! Slow lists and previews hold up nothing else, and stop when their clients leave.

use std::io::Write;
use std::net::TcpStream;

use sexton_store::testing::TestDatabase;

use crate::access::token;
use crate::server::{Server, TOKEN, eventually};

impl Server {
    /// Sends a request without reading the answer. Drop the connection to play a client that
    /// leaves.
    fn begin_get(&self, path: &str) -> TcpStream {
        let mut client = TcpStream::connect(self.url.trim_start_matches("http://")).unwrap();
        let headers = format!("Host: a\r\nAuthorization: Bearer {TOKEN}");
        write!(client, "GET /api/v1{path} HTTP/1.1\r\n{headers}\r\n\r\n").unwrap();
        client
    }

    fn deploy_hook(&self) {
        self.set_secret("HOOK", "hush");
        let hook = "on: { webhook: { id: in, secret: HOOK, verify: bearer } }";
        self.deploy("hook", &format!("{hook}\nsteps: [{{ run: 'true' }}]"));
    }

    fn deliver_hook(&self) -> i64 {
        let request = self.anonymous("POST", "/hooks/hook/in").bearer_auth("hush");
        Server::answer(request).1["id"].as_i64().unwrap()
    }
}

fn is_unanswered(client: &TcpStream) -> bool {
    client.set_nonblocking(true).unwrap();
    client.peek(&mut [0]).is_err()
}

#[test]
fn lists_that_are_stuck_leave_connections_for_webhooks_commands_and_steps() {
    let server = Server::start(TestDatabase::postgres());
    server.deploy_hook();
    let (editor, store) = (token(&server, "ci", "editor"), server.store());
    let count = |sql: &str| store.read(|db| db.one(sql, &[], |row| row.get::<u64>(0))).unwrap();
    let stuck = || {
        count(
            "SELECT count(*) FROM pg_stat_activity WHERE datname = current_database() AND wait_event = 'relation'",
        )
    };
    let while_the_inbox_is_locked = store.write(|db| {
        db.execute("SET LOCAL idle_in_transaction_session_timeout = 0", &[])?;
        db.execute("LOCK TABLE notifications", &[])?;
        let clients: Vec<_> = (0..100).map(|_| server.begin_get("/notifications")).collect();
        eventually("four stuck lists", || stuck().filter(|stuck| *stuck == 4));

        server.deliver_hook();
        let ask = |method, path: &str| {
            Server::answer(server.anonymous(method, &format!("/api/v1{path}")).bearer_auth(&editor))
        };
        assert_eq!(ask("POST", "/workflows/hook/runs").0, 202);
        assert_eq!((ask("GET", "/me").0, server.health()), (200, 200));
        let succeeded = || count("SELECT count(*) FROM runs WHERE status = 'succeeded'");
        eventually("both runs", || succeeded().filter(|runs| *runs == 2));
        assert!(stuck() <= Some(4) && clients.iter().any(is_unanswered));
        Ok::<_, sexton_store::Error>(())
    });
    while_the_inbox_is_locked.unwrap();
    assert_eq!(server.runs("").len(), 2);
}

#[cfg(target_os = "linux")]
#[test]
fn explanations_hold_no_connection_and_end_with_their_clients() {
    let server = Server::start(TestDatabase::sqlite());
    server.deploy_hook();
    // It has a slot each minute from tomorrow on, so `why` has much to look through.
    let tomorrow = (jiff::Timestamp::now() + jiff::SignedDuration::from_hours(25)).strftime("%F");
    let schedule = |id| format!("  - {{ id: t{id}, cron: '* * * * *', start: {tomorrow} }}\n");
    let schedules: String = (0..100).map(schedule).collect();
    server.deploy("slow", &format!("steps: [{{ run: 'true' }}]\non:\n schedule:\n{schedules}"));
    let why = format!("/workflows/slow/why?at={}", jiff::Timestamp::now().strftime("%F"));

    let process = std::path::Path::new("/proc").join(server.id().to_string());
    let previews = || {
        let threads = std::fs::read_dir(process.join("task")).unwrap().flatten();
        let names = threads.filter_map(|it| std::fs::read_to_string(it.path().join("comm")).ok());
        names.filter(|name| name.trim() == "preview").count()
    };
    let work_done = || {
        let stat = std::fs::read_to_string(process.join("stat")).unwrap();
        stat.split(' ').nth(13).unwrap().parse::<u64>().unwrap()
    };
    let before = work_done();
    server.get(&why);
    let one_answer = work_done() - before;

    // More requests than the server has database connections.
    let clients: Vec<_> = (0..24).map(|_| server.begin_get(&why)).collect();
    eventually("all to be under way", || (previews() == clients.len()).then_some(()));
    server.run_when(server.deliver_hook(), "succeeded");
    assert!(clients.iter().all(is_unanswered));

    let before = work_done();
    drop(clients);
    eventually("all to end", || (previews() == 0).then_some(()));
    let wasted = work_done() - before;
    assert!(wasted < 4 * one_answer, "{wasted} ticks, where one answer takes {one_answer}");
}
