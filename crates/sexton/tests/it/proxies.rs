//! Requests over TLS and through proxies, which the process's environment sets up.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::process::Command;
use std::sync::{Arc, mpsc};

use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::{ServerConfig, ServerConnection, StreamOwned};

use crate::stand_in::StandIn;
use crate::{Done, Folder};

/// Sends one request, trusting the authority in `roots`.
fn fetch(folder: &Folder, url: &str, roots: &str, variables: &[(&str, &str)]) -> Done {
    folder.write("flow.yaml", &format!("steps: [{{ id: get, http: {{ url: '{url}' }} }}]"));
    let mut command = folder.command(&["run", "flow.yaml", "--json"]);
    command.env("SSL_CERT_FILE", roots).envs(variables.iter().copied());
    Done::of(&mut command)
}

fn head(stream: impl Read) -> String {
    let lines = BufReader::with_capacity(1, stream).lines().map_while(Result::ok);
    lines.take_while(|line| !line.is_empty()).collect::<Vec<_>>().join("\n").to_lowercase()
}

/// An HTTPS service for `localhost`, which also plays a proxy that has tunnelled to it. Returns its
/// port, and the head of each request.
fn secure_service(folder: &Folder) -> (u16, mpsc::Receiver<String>) {
    let script = r#"
        new() { name=$1; shift; openssl req -x509 -nodes -newkey ec -pkeyopt ec_paramgen_curve:P-256 \
            -days 1 -subj "/CN=$name" -keyout "$name.key" -out "$name.crt" "$@"; }
        new root; new other
        new service -CA root.crt -CAkey root.key -addext basicConstraints=CA:FALSE \
            -addext subjectAltName=DNS:localhost"#;
    let made =
        Command::new("sh").args(["-ec", script]).current_dir(folder.path()).output().unwrap();
    assert!(made.status.success(), "{made:?}");
    let certificate = CertificateDer::from_pem_file(folder.path().join("service.crt")).unwrap();
    let key = PrivateKeyDer::from_pem_file(folder.path().join("service.key")).unwrap();
    let config = ServerConfig::builder_with_provider(Arc::new(sexton_net::crypto()));
    let config = config.with_safe_default_protocol_versions().unwrap().with_no_client_auth();
    let config = Arc::new(config.with_single_cert(vec![certificate], key).unwrap());

    let (listener, (heard, heads)) = (TcpListener::bind("127.0.0.1:0").unwrap(), mpsc::channel());
    let port = listener.local_addr().unwrap().port();
    let serve = move |mut stream: TcpStream| {
        let mut first = [0];
        if stream.peek(&mut first).is_ok() && first == *b"C" {
            heard.send(head(&stream)).ok()?;
            stream.write_all(b"HTTP/1.1 200 OK\r\n\r\n").ok()?;
        }
        let mut stream = StreamOwned::new(ServerConnection::new(config.clone()).ok()?, stream);
        heard.send(Some(head(&mut stream)).filter(|head| !head.is_empty())?).ok()?;
        stream.write_all(b"HTTP/1.1 200 OK\r\ncontent-length: 4\r\n\r\nsafe").ok()
    };
    std::thread::spawn(move || listener.incoming().flatten().for_each(|stream| _ = serve(stream)));
    (port, heads)
}

#[test]
#[cfg_attr(not(target_os = "linux"), ignore = "SSL_CERT_FILE is read only on Linux")]
fn a_certificate_is_checked_with_and_without_a_proxy() {
    let folder = Folder::with(&[]);
    let (port, heads) = secure_service(&folder);
    let (url, proxy) =
        (format!("https://localhost:{port}/a?b"), format!("http://me:pw@127.0.0.1:{port}"));
    for variables in [&[][..], &[("HTTPS_PROXY", &*proxy)]] {
        let done = fetch(&folder, &url, "root.crt", variables);
        assert_eq!(done.json()["outputs"]["get"]["body"], "safe", "{done:?}");
        let heard: Vec<_> = heads.try_iter().collect();
        let (request, tunnel) = heard.split_last().unwrap();
        assert!(
            request.starts_with("get /a?b http/1.1") && !request.contains("proxy"),
            "{request}"
        );
        assert_eq!(tunnel.len(), variables.len());
        for tunnel in tunnel {
            assert!(tunnel.starts_with(&format!("connect localhost:{port} ")), "{tunnel}");
            assert!(tunnel.contains("proxy-authorization: basic bwu6chc="), "{tunnel}");
        }

        for (url, roots) in
            [(&*url, "other.crt"), (&url.replace("localhost", "127.0.0.1"), "root.crt")]
        {
            let done = fetch(&folder, url, roots, variables);
            assert!(done.code == 1 && done.stdout.contains("invalid peer certificate"), "{done:?}");
        }
        assert!(heads.try_iter().all(|head| head.starts_with("connect")));
    }
}

#[test]
#[cfg_attr(not(target_os = "linux"), ignore = "SSL_CERT_FILE is read only on Linux")]
fn a_plain_request_can_go_through_a_proxy_that_speaks_tls() {
    let (folder, service) = (Folder::with(&[]), StandIn::answering("200 OK"));
    let (port, _heads) = secure_service(&folder);
    let proxy = format!("https://localhost:{port}");
    let done = fetch(&folder, &service.url, "root.crt", &[("HTTP_PROXY", &proxy)]);
    assert_eq!(done.json()["outputs"]["get"]["body"], "safe", "{done:?}");
}

#[test]
fn a_plain_request_goes_through_the_proxy_unless_its_host_is_excepted() {
    let (folder, service, proxy) =
        (Folder::with(&[]), StandIn::answering("200 OK"), StandIn::answering("200 OK"));
    let (url, through) = (format!("{}/a?b", service.url), proxy.url.replace("//", "//me:pw@"));
    assert_eq!(fetch(&folder, &url, "none", &[("HTTP_PROXY", &through)]).code, 0);
    let sent = proxy.wait_for(1).remove(0);
    assert_eq!((&*sent.path, sent.header("proxy-authorization")), (&*url, "Basic bWU6cHc="));
    assert_eq!(format!("http://{}", sent.header("host")), service.url);

    let excepted = [("HTTP_PROXY", &*through), ("NO_PROXY", "127.0.0.1")];
    assert_eq!(fetch(&folder, &url, "none", &excepted).code, 0);
    let sent = service.wait_for(1).remove(0);
    assert_eq!(
        (&*sent.path, sent.header("proxy-authorization"), proxy.sent().len()),
        ("/a?b", "", 1)
    );
}
