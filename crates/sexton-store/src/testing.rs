//! Throwaway databases for tests.

use std::net::TcpListener;
use std::os::unix::fs::MetadataExt;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, Weak};
use std::time::Duration;

use tempfile::TempDir;

use crate::Location;

/// A PostgreSQL server on loopback. It stops when it is dropped, or when this process dies.
pub struct PostgresServer {
    pub port: u16,
    pub folder: TempDir,
    /// A shell that stops the server once its input closes.
    keeper: Mutex<Child>,
    databases: AtomicUsize,
}

/// An empty database that lasts as long as this value.
pub struct TestDatabase {
    pub location: Location,
    pub folder: TempDir,
    pub server: Option<Arc<PostgresServer>>,
}

impl TestDatabase {
    pub fn sqlite() -> Self {
        let folder = TempDir::new().expect("a temporary folder");
        Self { location: Location::Sqlite(folder.path().join("sexton.db")), folder, server: None }
    }

    /// On a server that the tests running at the same time share.
    pub fn postgres() -> Self {
        static SHARED: Mutex<Weak<PostgresServer>> = Mutex::new(Weak::new());
        let mut shared = SHARED.lock().unwrap_or_else(|poisoned| poisoned.into_inner());
        let server = shared.upgrade().unwrap_or_else(|| Arc::new(PostgresServer::start()));
        *shared = Arc::downgrade(&server);
        drop(shared);
        Self::on(server)
    }

    /// The same database, for another node.
    pub fn shared(&self) -> Self {
        Self { location: self.location.clone(), server: self.server.clone(), ..Self::sqlite() }
    }

    pub fn on(server: Arc<PostgresServer>) -> Self {
        let name = format!("test{}", server.databases.fetch_add(1, Ordering::Relaxed));
        server.connect().batch_execute(&format!("CREATE DATABASE {name}")).expect("a new database");
        Self {
            location: Location::Postgres(server.url(&name)),
            server: Some(server),
            ..Self::sqlite()
        }
    }
}

/// Declares two tests, `NAME::sqlite` and `NAME::postgres`, that call `NAME` with a database.
#[macro_export]
macro_rules! on_both_databases {
    ($($name:ident),* $(,)?) => {$(
        mod $name {
            #[test]
            fn sqlite() {
                super::$name($crate::testing::TestDatabase::sqlite());
            }

            #[test]
            fn postgres() {
                super::$name($crate::testing::TestDatabase::postgres());
            }
        }
    )*};
}

impl PostgresServer {
    pub fn start() -> Self {
        let folder = TempDir::new().expect("a temporary folder");
        if let Some((user, group)) = unprivileged(folder.path()) {
            std::os::unix::fs::chown(folder.path(), Some(user), Some(group))
                .expect("a folder for PostgreSQL");
        }
        let mut initdb = command(&programs().join("initdb"), folder.path());
        initdb.args([
            "-D",
            "data",
            "-U",
            "sexton",
            "-A",
            "trust",
            "-E",
            "UTF8",
            "--no-locale",
            "--no-sync",
        ]);
        let made = initdb.output().expect("PostgreSQL's initdb; scripts/test installs it");
        assert!(made.status.success(), "initdb: {}", String::from_utf8_lossy(&made.stderr));
        let port = free_port();
        let keeper = Self::launch(folder.path(), port, &[]);
        let server = Self { port, keeper: keeper.into(), folder, databases: AtomicUsize::new(0) };
        server.connect();
        server
    }

    fn launch(folder: &Path, port: u16, variables: &[(String, String)]) -> Child {
        let script = r#"port=$1; shift; env "$@" "$0/postgres" -D data -h 127.0.0.1 -p "$port" -k "$PWD" -N 300 >>log 2>&1 & read -r _; "$0/pg_ctl" -D data -m immediate -s stop; wait"#;
        let mut keeper = command(Path::new("sh"), folder);
        keeper.args(["-c", script]).arg(programs()).arg(port.to_string()).stdin(Stdio::piped());
        keeper.args(variables.iter().map(|(name, value)| format!("{name}={value}")));
        keeper.spawn().expect("PostgreSQL")
    }

    /// Ends it with no checkpoint, so that its next start is a recovery.
    pub fn crash(&self) {
        // Waiting closes its input first.
        let _ = self.keeper.lock().map(|mut keeper| keeper.wait());
    }

    pub fn restart(&self, variables: &[(String, String)]) {
        self.crash();
        *self.keeper.lock().expect("no panic") =
            Self::launch(self.folder.path(), self.port, variables);
        self.connect();
    }

    pub fn url(&self, database: &str) -> String {
        format!("postgres://sexton@127.0.0.1:{}/{database}", self.port)
    }

    /// Waits until the server accepts a connection.
    fn connect(&self) -> postgres::Client {
        wait_for(&self.url("postgres")).expect("PostgreSQL to start")
    }
}

impl Drop for PostgresServer {
    fn drop(&mut self) {
        self.crash();
    }
}

/// A PgBouncer on loopback. It stops when it is dropped, or when this process dies.
pub struct Pooler {
    pub url: String,
    port: u16,
    /// A shell that stops it once its input closes.
    keeper: Child,
}

impl PostgresServer {
    /// A pooler for the database `postgres`, with further lines for its `[pgbouncer]` section.
    pub fn pooler(&self, settings: &str) -> Pooler {
        self.pooler_at(free_port(), settings)
    }

    /// Stops a pooler, and starts one with other settings at its address.
    pub fn replace_pooler(&self, old: Pooler, settings: &str) -> Pooler {
        let port = old.port;
        drop(old);
        self.pooler_at(port, settings)
    }

    fn pooler_at(&self, port: u16, settings: &str) -> Pooler {
        let settings = format!(
            "[databases]\npostgres = host=127.0.0.1 port={} user=sexton\n[pgbouncer]\n\
             listen_addr = 127.0.0.1\nlisten_port = {port}\nunix_socket_dir =\nauth_type = any\n\
             {settings}\n",
            self.port
        );
        let script = r#"echo "$1" >"$0.ini"; PATH=$PATH:/usr/sbin pgbouncer "$0.ini" >>log 2>&1 & read -r _; kill -KILL $!; wait"#;
        let mut keeper = command(Path::new("sh"), self.folder.path());
        keeper.args(["-c", script, &port.to_string(), &settings]).stdin(Stdio::piped());
        let keeper = keeper.spawn().expect("a shell");
        let url = format!("postgres://sexton@127.0.0.1:{port}/postgres");
        wait_for(&url).expect("PgBouncer to start; scripts/test installs it");
        Pooler { url, port, keeper }
    }
}

impl Drop for Pooler {
    fn drop(&mut self) {
        let _ = self.keeper.wait();
    }
}

fn free_port() -> u16 {
    let address = TcpListener::bind("127.0.0.1:0").and_then(|socket| socket.local_addr());
    address.expect("a free port").port()
}

/// Tries for a minute to connect.
fn wait_for(url: &str) -> Option<postgres::Client> {
    let attempt = |_| {
        let client = postgres::Client::connect(url, postgres::NoTls);
        client.inspect_err(|_| std::thread::sleep(Duration::from_millis(50))).ok()
    };
    (0..1200).find_map(attempt)
}

/// PostgreSQL refuses to run as root, so root runs it as `nobody`.
fn unprivileged(made_by_us: &Path) -> Option<(u32, u32)> {
    const NOBODY: u32 = 65534;
    let owner = made_by_us.metadata().expect("a temporary folder").uid();
    matches!(owner, 0 | NOBODY).then_some((NOBODY, NOBODY))
}

fn command(program: &Path, folder: &Path) -> Command {
    let mut command = Command::new(program);
    command.current_dir(folder).process_group(0);
    if let Some((user, group)) = unprivileged(folder) {
        command.uid(user).gid(group);
    }
    command
}

fn programs() -> PathBuf {
    let answer = Command::new("pg_config")
        .arg("--bindir")
        .output()
        .expect("pg_config; scripts/test installs it");
    String::from_utf8_lossy(&answer.stdout).trim().into()
}
