//! Getting to PostgreSQL: the first start, its settings, TLS, poolers, outages, and the move from SQLite.

use std::io::{BufRead, BufReader};
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::process::{Command, Stdio};

use serde_json::json;
use sexton_store::testing::{PostgresServer, TestDatabase};
use sexton_store::{Location, Store};

use crate::Folder;
use crate::server::{Server, eventually};

fn at(url: &str) -> TestDatabase {
    TestDatabase { location: Location::Postgres(url.into()), ..TestDatabase::sqlite() }
}

pub fn url_of(database: &TestDatabase) -> &str {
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
    let postgres = PostgresServer::start();
    let url = postgres.url("postgres");
    postgres.crash();
    let folder = Folder::with(&[]);
    let log = folder.path().join("log");
    let node = std::thread::scope(|scope| {
        let node = scope.spawn(|| Server::in_folder(at(&url), folder, &[]));
        eventually("the node to find the database down", || {
            std::fs::read_to_string(&log).ok()?.find("waiting for the database")
        });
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

/// The value that `sql` selects, or why the database could not be opened.
fn select(url: &str, sql: &str) -> String {
    match Store::open(Location::Postgres(url.into()), Default::default()) {
        Ok(store) => store.read(|db| db.one(sql, &[], |row| row.get(0))).unwrap().unwrap(),
        Err(error) if error.is_unreachable() => panic!("a node would wait for ever: {error}"),
        Err(error) => error.to_string(),
    }
}

/// Runs psql, and returns what it prints.
pub fn psql(url: &str, statements: &[&str]) -> String {
    let mut psql = Command::new("psql");
    psql.args(["-XAtq", "-v", "ON_ERROR_STOP=1", url]);
    psql.args(statements.iter().flat_map(|sql| ["-c", sql]));
    let done = psql.output().unwrap();
    assert!(done.status.success(), "{done:?}");
    String::from_utf8(done.stdout).unwrap().trim().into()
}

/// Runs a script in the server's data folder, and restarts the server. In the script, `new NAME`
/// makes a certificate, and `old NAME COMMON_NAME DAYS` one of version 1 that `root` signs.
fn reconfigure(postgres: &mut PostgresServer, script: &str) {
    let script = format!(
        r#"
        key="-nodes -newkey ec -pkeyopt ec_paramgen_curve:P-256"
        new() {{ name=$1; shift
            openssl req -x509 $key -subj "/CN=$name" -keyout "$name.key" -out "$name.crt" "$@"; }}
        old() {{ openssl req -new $key -subj "/CN=$2" -keyout "$1.key" |
            openssl x509 -req -days "$3" -CA root.crt -CAkey root.key -out "$1.crt"; }}
        signed="-CA root.crt -CAkey root.key -addext basicConstraints=CA:FALSE"
        {script}
        find . -maxdepth 1 -name '*.key' -exec chmod 600 {{}} +; chown "$0" *"#
    );
    let data = postgres.folder.path().join("data");
    let owner = data.metadata().unwrap().uid().to_string();
    let made =
        Command::new("sh").args(["-ec", &script, &owner]).current_dir(&data).output().unwrap();
    assert!(made.status.success(), "{made:?}");
    postgres.restart(&[]);
}

/// Each case is a host, a query in which `./` is the data folder, and `plain`, `encrypted` or a part
/// of the error.
#[track_caller]
fn expect_tls(postgres: &PostgresServer, cases: &[(&str, &str, &str)]) {
    let sql = "SELECT CASE WHEN ssl THEN 'encrypted' ELSE 'plain' END FROM pg_stat_ssl
        WHERE pid = pg_backend_pid()";
    for (host, query, outcome) in cases {
        let query = query.replace("=./", &format!("={}/data/", postgres.folder.path().display()));
        let base = postgres.url("postgres").replace("127.0.0.1", host);
        let found = select(&format!("{base}?{query}"), sql);
        let is_error = !matches!(*outcome, "plain" | "encrypted");
        assert!(found == *outcome || (is_error && found.contains(outcome)), "{query}: {found}");
    }
}

#[test]
fn sslmode_means_what_it_does_to_libpq() {
    let mut postgres = PostgresServer::start();
    let ip = "127.0.0.1";
    expect_tls(&postgres, &[(ip, "", "plain"), (ip, "sslmode=require", "does not support TLS")]);

    let script = r#"
        new root; new other; new certified $signed; old elder elder 1
        new server $signed -addext subjectAltName=DNS:localhost
        printf "ssl = on\nssl_ca_file = 'root.crt'\n" >> postgresql.conf
        printf '%s\n' 'hostssl all certified,elder all cert' 'hostnossl all bare all trust' \
            'host all sexton all trust' 'local all sexton trust' > pg_hba.conf"#;
    reconfigure(&mut postgres, script);
    psql(&postgres.url("postgres"), &["CREATE USER bare SUPERUSER", "CREATE USER elder SUPERUSER"]);
    let socket = format!("host={}&sslmode=require", postgres.folder.path().display());
    expect_tls(
        &postgres,
        &[
            (ip, "", "encrypted"),
            (ip, "sslmode=disable", "plain"),
            (ip, "sslmode=allow", "plain"),
            (ip, "user=bare", "plain"),
            (ip, &socket, "plain"),
            ("", "hostaddr=127.0.0.1", "encrypted"),
            (ip, "sslmode=prefer&sslrootcert=./other.crt", "encrypted"),
            (ip, "application_name=a&sslmode=require&connect_timeout=9", "encrypted"),
            (ip, "sslmode=require&sslrootcert=./other.crt", "UnknownIssuer"),
            (ip, "sslmode=verify-ca&sslrootcert=./root.crt", "encrypted"),
            (ip, "sslmode=verify-ca&sslrootcert=./other.crt", "UnknownIssuer"),
            (ip, "sslmode=verify-full&sslrootcert=./root.crt", "not valid for name"),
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
            (ip, "user=elder&sslcert=./elder.crt&sslkey=./elder.key", "encrypted"),
            (ip, "sslmode=allow&user=elder&sslcert=./elder.crt&sslkey=./elder.key", "encrypted"),
            (ip, "sslcert=./certified.crt&sslkey=./other.key", "does not belong to"),
        ],
    );
}

#[test]
fn a_certificate_that_psql_takes_is_no_reason_to_connect_in_plaintext() {
    let mut postgres = PostgresServer::start();
    let (ip, full) = ("127.0.0.1", "sslmode=verify-full&sslrootcert=./root.crt");
    // `twin` has the root's name, but another key.
    let script = "new root; mv root.crt twin.crt; new root; echo 'ssl = on' >> postgresql.conf
        key='-nodes -newkey rsa:2048'; old server localhost 1";
    reconfigure(&mut postgres, script);
    expect_tls(
        &postgres,
        &[
            (ip, "", "encrypted"),
            (ip, "sslmode=require", "encrypted"),
            (ip, "sslmode=verify-ca&sslrootcert=./root.crt", "encrypted"),
            (ip, "sslmode=verify-ca&sslrootcert=./twin.crt", "UnknownIssuer"),
            (ip, full, "NotValidForName"),
            ("localhost", full, "encrypted"),
            ("localhost", &format!("{full}&ssl_max_protocol_version=TLSv1.2"), "encrypted"),
        ],
    );
    for (script, query, outcome) in [
        ("old server localhost 0; sleep 2", full, "Expired"),
        (
            "new localhost $signed; mv localhost.crt server.crt; mv localhost.key server.key",
            full,
            "encrypted",
        ),
        ("new server $signed -subj /CN=localhost -addext subjectAltName=DNS:db", full, "not valid"),
        ("key='-nodes -newkey ec -pkeyopt ec_paramgen_curve:P-521'; new server", "", "encrypted"),
        ("echo \"ssl_ecdh_curve = 'secp521r1'\" >> postgresql.conf", "", "set sslmode=disable"),
    ] {
        reconfigure(&mut postgres, script);
        expect_tls(&postgres, &[("localhost", query, outcome)]);
    }
}

#[test]
fn a_url_is_read_as_psql_reads_it() {
    let database = TestDatabase::postgres();
    let (server, name) = url_of(&database).split_once('@').unwrap().1.split_once('/').unwrap();
    let port = server.split_once(':').unwrap().1;
    let sql = "SELECT current_user || ' ' || current_setting('application_name')";
    for (rest, expected) in [
        ("SERVER/NAME?user=sexton&application_name=me@home", "sexton me@home"),
        ("sexton:a/b?c@d@SERVER/NAME?application_name=it's%20%5C", r"sexton it's \"),
        ("?host=127.0.0.1&port=PORT&dbname=NAME&user=sexton", "sexton sexton"),
        ("nobody@SERVER/none?user=sexton&dbname=NAME&fallback_application_name=f", "sexton f"),
        ("sexton@SERVER,SERVER/NAME?target_session_attrs=primary", "sexton sexton"),
        ("sexton@SERVER/NAME?client_encoding=LATIN1&gssencmode=disable", "sexton sexton"),
        ("sexton@SERVER/NAME?keepalives_count=3&options=-c%20work_mem%3D5MB", "sexton sexton"),
        ("sexton@SERVER/NAME?target_session_attrs=main", "must be one of any, read-write"),
        ("sexton@SERVER/NAME?sslmod=require", "`sslmod` is not a PostgreSQL parameter"),
        ("sexton@SERVER/NAME?sslcrl=revoked.pem", "does not support `sslcrl`"),
        ("sexton@SERVER/NAME?port=1,2", "differ in length"),
        ("127.0.0.1:hunter2/NAME", "port is not a number"),
    ] {
        let rest = rest.replace("SERVER", server).replace("NAME", name).replace("PORT", port);
        let found = select(&format!("postgresql://{rest}"), sql);
        assert!(found.contains(expected) && !found.contains("hunter2"), "{rest}: {found}");
    }
}

/// A server's log, up to when it has started or has given up.
fn start_with(folder: &Folder, variables: &[(&str, &str)]) -> String {
    let mut command = folder.command(&["serve", "--listen", "127.0.0.1:0"]);
    command.env("SEXTON_SECRET_KEY", "7".repeat(64));
    let mut process =
        command.envs(variables.iter().copied()).stderr(Stdio::piped()).spawn().unwrap();
    let mut said = String::new();
    for line in BufReader::new(process.stderr.take().unwrap()).lines().map_while(Result::ok) {
        said += &line;
        if line.contains("is listening") || line.contains("waiting for the database") {
            break;
        }
    }
    process.kill().unwrap();
    process.wait().unwrap();
    said
}

#[test]
fn psqls_variables_and_files_fill_in_a_url_but_never_choose_postgresql() {
    let mut postgres = PostgresServer::start();
    let (url, port) = (postgres.url("postgres"), postgres.port.to_string());
    psql(&url, &[r"CREATE USER app PASSWORD 'a:b\c'", "CREATE DATABASE app OWNER app"]);
    let rules =
        "printf 'host all app all scram-sha-256\\nhost all sexton all trust\\n' > pg_hba.conf";
    reconfigure(&mut postgres, rules);
    let passwords = format!("# a comment\r\n127.0.0.1:1:*:*:no\r\n*:{port}:app:app:a\\:b\\\\c\r\n");
    let service = format!("[other]\nuser=no\n[jobs]\nhost=127.0.0.1\nport={port}\nuser=app\n");
    let folder = Folder::with(&[(".pgpass", &passwords), (".pg_service.conf", &service)]);
    let psqls = [("PGHOST", "127.0.0.1"), ("PGPORT", &*port), ("PGUSER", "app")];
    let expect = |url: &str, more: &[(&str, &str)], expected: &str| {
        let said = start_with(&folder, &[&psqls[..], &[("SEXTON_DATABASE", url)], more].concat());
        assert!(said.contains(expected), "{url} {more:?}: {said}");
    };
    let allow = |mode| {
        std::fs::set_permissions(folder.path().join(".pgpass"), PermissionsExt::from_mode(mode))
    };
    allow(0o644).unwrap();
    expect("postgres://", &[], "`chmod 600` it");
    expect("postgres://", &[("PGPASSWORD", r"a:b\c")], "is listening");
    allow(0o600).unwrap();
    expect("postgres://", &[], "is listening");
    expect("postgres://", &[("PGDATABASE", "postgres")], "has no line for 127.0.0.1:");
    expect("postgres://app:wrong@/app", &[], "password authentication failed");
    expect("postgres://?service=jobs", &[("PGUSER", "no")], "is listening");
    assert!(!folder.path().join(".sexton/sexton.db").exists());

    assert!(start_with(&folder, &psqls).contains("is listening"));
    assert!(folder.path().join(".sexton/sexton.db").exists());
}

#[test]
fn a_database_that_cannot_hold_all_text_is_refused() {
    let postgres = PostgresServer::start();
    for (encoding, expected) in [
        ("LATIN1", "encoding is LATIN1, which cannot hold all text"),
        ("WIN1252", "encoding is WIN1252"),
        ("SQL_ASCII", "€ 東京"),
    ] {
        let create =
            format!("CREATE DATABASE \"{encoding}\" ENCODING {encoding} TEMPLATE template0");
        psql(&postgres.url("postgres"), &[&create]);
        let found = select(&postgres.url(encoding), "SELECT '€ 東京'");
        assert!(found.contains(expected), "{found}");
    }
}

#[test]
fn only_a_pooler_in_session_mode_is_accepted_and_the_others_are_left_as_they_were() {
    let postgres = PostgresServer::start();
    for settings in [
        "pool_mode = transaction",
        "pool_mode = transaction\ndefault_pool_size = 1",
        "pool_mode = transaction\nserver_round_robin = 1",
        "pool_mode = statement",
    ] {
        let pooler = postgres.pooler(settings);
        // Other clients have opened several sessions.
        std::thread::scope(|scope| {
            (0..2).for_each(|_| drop(scope.spawn(|| psql(&pooler.url, &["SELECT pg_sleep(0.3)"]))));
        });
        let refusal = select(&pooler.url, "SELECT 'accepted'");
        assert!(refusal.contains("through a pooler in session mode"), "{settings}: {refusal}");
        assert_eq!(psql(&pooler.url, &["SHOW enable_seqscan"; 3]), "on\non\non", "{settings}");
    }
    let pooler = postgres.pooler("pool_mode = session");
    let node = Server::start(at(&pooler.url));
    node.deploy("w", "steps: [{ run: 'true' }]");
    node.run_when(node.submit("w"), "succeeded");
}

#[test]
fn a_pooler_that_comes_back_in_transaction_mode_is_refused_until_it_is_put_right() {
    let postgres = PostgresServer::start();
    let pooler = postgres.pooler("pool_mode = session");
    let node = Server::start(at(&pooler.url));
    node.deploy("w", "steps: [{ run: 'true' }]");

    let pooler = postgres.replace_pooler(pooler, "pool_mode = transaction");
    for method in ["GET", "POST"] {
        let path = if method == "GET" { "/workflows" } else { "/workflows/w/runs" };
        eventually("the pooler to be refused", || {
            let (status, answer) = node.call(method, path, "");
            assert_eq!(status, 503, "{answer}");
            answer.to_string().find("through a pooler in session mode")
        });
    }
    assert_eq!(psql(&pooler.url, &["SHOW enable_seqscan"; 3]), "on\non\non");

    let _pooler = postgres.replace_pooler(pooler, "pool_mode = session");
    let run = eventually("a run to be taken", || {
        node.call("POST", "/workflows/w/runs", "").1["id"].as_i64()
    });
    node.run_when(run, "succeeded");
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
