//! Getting to PostgreSQL: the first start, TLS, outages, and the move from SQLite.

use std::os::unix::fs::MetadataExt;
use std::process::Command;

use serde_json::json;
use sexton_store::testing::{PostgresServer, TestDatabase};
use sexton_store::{Location, Store};

use crate::Folder;
use crate::server::{Server, eventually};

fn at(url: &str) -> TestDatabase {
    TestDatabase { location: Location::Postgres(url.into()), ..TestDatabase::sqlite() }
}

fn url_of(database: &TestDatabase) -> &str {
    let Location::Postgres(url) = &database.location else { panic!("not PostgreSQL") };
    url
}

#[test]
fn nodes_that_start_together_migrate_once_and_refuse_a_newer_format() {
    let database = TestDatabase::postgres();
    let nodes = std::thread::scope(|scope| {
        let start = |_| scope.spawn(|| Server::node(database.shared(), &[], &[]));
        [0; 4].map(start).map(|thread| thread.join().unwrap())
    });
    nodes[0].deploy("w", "steps: [{ run: 'true' }]");
    nodes[1].run_when(nodes[3].submit("w"), "succeeded");

    let store = Store::open(database.location.clone(), Default::default()).unwrap();
    store.write(|db| db.execute("INSERT INTO formats VALUES (99)", &[])).unwrap();
    let arguments = ["serve", "--listen=127.0.0.1:0", "--database", url_of(&database)];
    let refused = Folder::with(&[]).sexton(&arguments);
    assert!(refused.code == 1 && refused.stderr.contains("upgrade Sexton"), "{refused:?}");
}

#[test]
fn a_node_waits_for_its_database_at_the_start_and_later() {
    let mut postgres = PostgresServer::start();
    let url = postgres.url("postgres");
    postgres.crash();
    let node = std::thread::scope(|scope| {
        let node = scope.spawn(|| Server::start(at(&url)));
        std::thread::sleep(std::time::Duration::from_secs(1));
        postgres.restart(&[]);
        node.join().unwrap()
    });
    node.deploy("w", "steps: [{ run: 'true' }]");
    postgres.crash();
    assert_eq!(node.call("POST", "/workflows/w/runs", "").0, 503);
    postgres.restart(&[]);
    let run = eventually("a run", || node.call("POST", "/workflows/w/runs", "").1["id"].as_i64());
    node.run_when(run, "succeeded");
}

#[test]
fn sslmode_means_what_it_does_to_libpq() {
    let mut postgres = PostgresServer::start();
    let (base, data) = (postgres.url("postgres"), postgres.folder.path().join("data"));
    let open = |host: &str, query: &str| {
        let query = query.replace("=./", &format!("={}/", data.display()));
        let url = format!("{}?{query}", base.replace("127.0.0.1", host));
        let store = Store::open(Location::Postgres(url), Default::default()).map_err(|error| {
            assert!(!error.is_unreachable(), "a node would wait for ever: {error}");
            error.to_string()
        })?;
        let sql = "SELECT ssl FROM pg_stat_ssl WHERE pid = pg_backend_pid()";
        let tls = store.read(|db| db.one(sql, &[], |row| row.get(0))).unwrap().unwrap();
        Ok::<_, String>(if tls { "encrypted" } else { "plain" })
    };
    let expect = |host: &str, query: &str, outcome: &str| {
        let found = open(host, query).map_or_else(|error| error, str::to_owned);
        assert!(found.contains(outcome), "{host} {query}: {found}");
    };
    expect("127.0.0.1", "", "plain");
    expect("127.0.0.1", "sslmode=require", "does not support TLS");

    let script = r#"
        new() { name=$1; shift; openssl req -x509 -nodes -newkey ec -pkeyopt ec_paramgen_curve:P-256 \
            -subj "/CN=$name" -keyout "$name.key" -out "$name.crt" "$@"; }
        signed="-CA root.crt -CAkey root.key -addext basicConstraints=CA:FALSE"
        new root; new other; new certified $signed
        new server $signed -addext subjectAltName=DNS:localhost
        printf "ssl = on\nssl_ca_file = 'root.crt'\n" >> postgresql.conf
        printf 'hostssl all certified all cert\nhost all sexton all trust\n' > pg_hba.conf
        chmod 600 *.key; chown "$0" *"#;
    let owner = data.metadata().unwrap().uid().to_string();
    let made =
        Command::new("sh").args(["-ec", script, &owner]).current_dir(&data).output().unwrap();
    assert!(made.status.success(), "{made:?}");
    postgres.restart(&[]);
    for (host, query, outcome) in [
        ("127.0.0.1", "", "encrypted"),
        ("127.0.0.1", "sslmode=disable", "plain"),
        ("127.0.0.1", "sslmode=allow", "plain"),
        ("127.0.0.1", "sslmode=prefer&sslrootcert=./other.crt", "plain"),
        ("127.0.0.1", "application_name=a&sslmode=require&connect_timeout=9", "encrypted"),
        ("127.0.0.1", "sslmode=require&sslrootcert=./other.crt", "UnknownIssuer"),
        ("127.0.0.1", "sslmode=verify-ca&sslrootcert=./root.crt", "encrypted"),
        ("127.0.0.1", "sslmode=verify-ca&sslrootcert=./other.crt", "UnknownIssuer"),
        ("127.0.0.1", "sslmode=verify-full&sslrootcert=./root.crt", "not valid for name"),
        ("localhost", "sslmode=verify-full&sslrootcert=./root.crt", "encrypted"),
        ("localhost", "sslmode=verify-full&sslrootcert=./server.crt", "encrypted"),
        ("localhost", "sslrootcert=system", "UnknownIssuer"),
        ("localhost", "sslmode=verify-full&sslrootcert=./none.crt", "cannot read"),
        ("localhost", "sslmode=verify", "must be disable"),
        ("localhost", "user=certified", "requires a valid client certificate"),
        (
            "localhost",
            "user=certified&sslcert=./certified.crt&sslkey=./certified.key",
            "role \"certified\" does not exist",
        ),
    ] {
        expect(host, query, outcome);
    }
}

#[test]
fn an_installation_is_copied_whole_and_goes_on_where_it_was() {
    let mut old = Server::node(TestDatabase::sqlite(), &[], &[]);
    old.set_secret("WORD", "open sesame");
    let steps = "steps: [{ run: 'echo ${#W}', env: { W: '{{ secrets.WORD }}' } }]";
    old.deploy("w", steps);
    old.deploy("asks", &format!("policy: {{ confirm: true }}\n{steps}"));
    let (ended, waiting) = (old.submit("w"), old.submit("asks"));
    old.run_when(ended, "succeeded");
    let token = old.ok("POST", "/tokens", json!({ "name": "ci", "role": "viewer" }));
    let (detail, logs) = (format!("/runs/{ended}"), format!("/runs/{ended}/logs"));
    let paths = ["/workflows", "/runs", &detail, &logs, "/notifications", "/audit", "/tokens"];
    let before = paths.map(|path| old.get(path));

    let target = TestDatabase::postgres();
    let copy = |old: &Server| old.sexton(&["copy", "--to", url_of(&target)]);
    assert!(copy(&old).stderr.contains("must be stopped first"));
    old.kill();
    let done = copy(&old);
    assert!(done.code == 0 && done.stderr.contains("secret-key"), "{done:?}");
    assert!(copy(&old).stderr.contains("is not empty"));

    let new = Server::node(target, &[], &[]);
    assert_eq!(paths.map(|path| new.get(path)), before);
    let as_ci = new.anonymous("GET", "/api/v1/me").bearer_auth(token["secret"].as_str().unwrap());
    assert_eq!(Server::answer(as_ci).1["name"], "token:ci");
    new.ok("POST", &format!("/runs/{waiting}/approve"), "");
    assert_eq!(new.run_when(waiting, "succeeded")["executions"][0]["output"], "11");
    new.deploy("another", steps);
    assert!(new.submit("another") > waiting);
}
