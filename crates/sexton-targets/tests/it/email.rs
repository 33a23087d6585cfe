//! Against aiosmtpd, which `scripts/test` installs.

use std::io::{BufRead, BufReader, Lines};
use std::process::{Child, ChildStdout, Command, Stdio};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};

use axum::http::StatusCode;
use serde_json::{Value, json};
use sexton_targets::{Delivery, Message, Receipts, TargetClient};

use crate::{assert_undelivered, deliver, message, target};

struct Server {
    process: Child,
    lines: Lines<BufReader<ChildStdout>>,
    target: Value,
}

impl Server {
    fn start(encryption: &str) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let request = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=test \
            -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:FALSE \
            -keyout key.pem -out certificate.pem";
        let made = Command::new("openssl").args(request.split(' ')).current_dir(&folder).output();
        assert!(made.expect("the tests need openssl").status.success());
        let mut process = Command::new("python3")
            .args([concat!(env!("CARGO_MANIFEST_DIR"), "/tests/smtp_server.py"), encryption])
            .arg(folder.path())
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .unwrap();
        let mut lines = BufReader::new(process.stdout.take().unwrap()).lines();
        let port: u16 = lines.next().expect("the tests need aiosmtpd").unwrap().parse().unwrap();
        let mut target = json!({
            "kind": "email", "host": "127.0.0.1", "port": port,
            "from": "Sexton <sexton@example.com>", "to": "ops@example.com",
        });
        if encryption != "none" {
            let certificate =
                std::fs::read_to_string(folder.path().join("certificate.pem")).unwrap();
            (target["encryption"], target["ca_certificate"]) =
                (encryption.into(), certificate.into());
            (target["username"], target["password"]) = ("sexton".into(), "hush-hush".into());
        }
        Self { process, lines, target }
    }

    async fn deliver_with(&self, key: &str, value: Value) -> Delivery {
        let mut target = self.target.clone();
        target[key] = value;
        deliver(&target, &message()).await
    }

    /// Ends the server, and returns all that it has accepted.
    fn received(mut self) -> Vec<Value> {
        self.process.wait().unwrap();
        self.lines.map(|line| line.unwrap().parse().unwrap()).collect()
    }
}

#[tokio::test]
async fn any_text_arrives_as_text_and_adds_no_header() {
    let server = Server::start("none");
    let title = "Löhne failed\r\nBcc: thief@example.com".into();
    let body = format!("one\r\n.\r\nMAIL FROM:<x@example.com>\n.two\0 {}", "ä".repeat(2000));
    let id = "x>\r\nBcc: thief@example.com".into();
    assert_eq!(
        deliver(&server.target, &Message { id, title, body, ..message() }).await,
        Delivery::Delivered
    );
    let [mail] = &server.received()[..] else { panic!("expected one message") };
    let subject = "Löhne failed Bcc: thief@example.com";
    assert_eq!(
        (&mail["to"], &mail["headers"]["subject"]),
        (&json!(["ops@example.com"]), &json!(subject))
    );
    assert_eq!(mail["headers"].get("bcc"), None);
    let text = mail["text"].as_str().unwrap().replace("\r\n", "\n");
    let body = format!("one\n.\nMAIL FROM:<x@example.com>\n.two {}", "ä".repeat(2000));
    assert_eq!(text.trim_end(), format!("{subject}\n\n{body}\n\nhttp://127.0.0.1:7370/runs/7"));
}

#[tokio::test]
async fn an_address_that_is_turned_away_keeps_the_message_from_nobody_else() {
    let server = Server::start("none");
    let gone = server.deliver_with("to", json!(["gone@example.com", "ops@example.com"])).await;
    assert_undelivered(&gone, false, "for gone@example.com, permanent error (550)");
    let full = server.deliver_with("to", json!(["full@example.com", "ops@example.com"])).await;
    assert_undelivered(&full, true, "Mailbox full");
    assert_undelivered(
        &server.deliver_with("encryption", json!("starttls")).await,
        true,
        "STARTTLS",
    );
    let received = server.received();
    assert_eq!(received.len(), 2);
    assert!(received.iter().all(|mail| mail["headers"]["message-id"] == "<msg_1@example.com>"));
}

#[derive(Default)]
struct Reached(Mutex<Vec<String>>);

impl Receipts for Reached {
    fn has(&self, address: &str) -> bool {
        self.0.lock().unwrap().iter().any(|reached| reached == address)
    }

    async fn add(&self, address: &str) {
        self.0.lock().unwrap().push(address.into());
    }
}

#[tokio::test]
async fn a_later_try_leaves_out_the_addresses_that_have_the_message() {
    let (server, reached) = (Server::start("none"), Reached::default());
    let send = async |other: &str| {
        let mut settings = server.target.clone();
        settings["to"] = json!(["ops@example.com", format!("{other}@example.com")]);
        TargetClient::default().deliver_with(&target(settings), &message(), &reached).await
    };
    assert_undelivered(&send("full").await, true, "Mailbox full");
    assert_undelivered(&send("gone").await, false, "No such user");
    assert_eq!(send("mended").await, Delivery::Delivered);
    let received: Vec<_> = server.received().iter().map(|mail| mail["to"][0].clone()).collect();
    assert_eq!(received, ["ops@example.com", "mended@example.com"]);
}

#[tokio::test]
async fn a_password_is_tried_once_for_all_addresses() {
    let mut server = Server::start("starttls");
    server.target["to"] = json!(["a@example.com", "b@example.com", "c@example.com"]);
    assert_undelivered(&server.deliver_with("password", json!("wrong")).await, false, "535");
    assert_eq!(deliver(&server.target, &message()).await, Delivery::Delivered);
    let logins: Vec<_> = server.received().iter().map(|mail| mail["logins"].clone()).collect();
    assert_eq!(logins, [2, 2, 2]);
}

#[tokio::test]
async fn a_password_goes_only_to_a_trusted_server() {
    for encryption in ["starttls", "tls"] {
        let server = Server::start(encryption);
        assert_eq!(deliver(&server.target, &message()).await, Delivery::Delivered);
        assert_undelivered(&server.deliver_with("password", json!("wrong")).await, false, "535");
        assert_undelivered(
            &server.deliver_with("ca_certificate", Value::Null).await,
            true,
            "certificate",
        );
        assert_eq!(server.received().len(), 1);
    }
}

/// Stands in for Microsoft's token endpoint. The client id is how its tokens begin. Returns its
/// address, and the count of the tokens that it has issued.
async fn issuer() -> (String, Arc<AtomicUsize>) {
    let issued = Arc::new(AtomicUsize::new(0));
    let count = issued.clone();
    let issue = async move |body: String| {
        let form: Value = form_urlencoded::parse(body.as_bytes()).collect();
        assert_eq!(form["grant_type"], "client_credentials");
        assert_eq!(form["scope"], "https://outlook.office365.com/.default");
        let (status, reply) = match form["client_secret"].as_str().unwrap() {
            "hush~+&hush" => {
                let (id, number) = (&form["client_id"], count.fetch_add(1, Ordering::Relaxed));
                let token = format!("{}{number}", id.as_str().unwrap());
                (200, json!({ "token_type": "Bearer", "expires_in": 3599, "access_token": token }))
            }
            "hush-busy" => (503, json!({ "error": "temporarily_unavailable" })),
            wrong => (401, json!({ "error": "invalid_client", "error_description": wrong })),
        };
        (StatusCode::from_u16(status).unwrap(), axum::Json(reply))
    };
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}/token", listener.local_addr().unwrap());
    let router = axum::Router::new().route("/token", axum::routing::post(issue));
    tokio::spawn(axum::serve(listener, router).into_future());
    (url, issued)
}

#[tokio::test]
async fn an_oauth_token_is_kept_until_the_server_turns_it_away() {
    let (mut server, (url, issued)) = (Server::start("starttls"), issuer().await);
    let settings = &mut server.target;
    (settings["username"], settings["password"]) = (Value::Null, Value::Null);
    (settings["token_url"], settings["client_id"]) = (url.into(), "good".into());
    settings["client_secret"] = "hush~+&hush".into();
    let (client, mail) = (TargetClient::default(), target(settings.clone()));
    let send = async || (client.deliver(&mail, &message()).await, issued.load(Ordering::Relaxed));
    assert_eq!(send().await, (Delivery::Delivered, 1));
    assert_eq!(send().await, (Delivery::Delivered, 1));
    assert_undelivered(&send().await.0, true, "535");
    assert_eq!(send().await, (Delivery::Delivered, 2));

    assert_undelivered(&server.deliver_with("client_id", json!("bad")).await, false, "535");
    assert_undelivered(
        &server.deliver_with("client_secret", json!("hush-busy")).await,
        true,
        "503",
    );
    let wrong = server.deliver_with("client_secret", json!("hush-wrong")).await;
    assert_undelivered(&wrong, false, "invalid_client");
    assert!(!format!("{wrong:?}").contains("hush"));
    assert_eq!(server.received().len(), 3);
}
