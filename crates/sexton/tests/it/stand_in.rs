//! An outside service on loopback, which records its requests.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Mutex};
use std::time::Instant;

use serde_json::Value;

use crate::server::eventually;

#[derive(Clone, Debug)]
pub struct Sent {
    pub path: String,
    headers: Vec<String>,
    pub body: Value,
    pub at: Instant,
}

impl Sent {
    pub fn header(&self, name: &str) -> &str {
        let value = self.headers.iter().find_map(|line| line.strip_prefix(name)?.strip_prefix(':'));
        value.unwrap_or_default().trim()
    }

    fn read(stream: &TcpStream) -> Option<Self> {
        let mut reader = BufReader::new(stream);
        let lines = (&mut reader).lines().map_while(Result::ok);
        let headers: Vec<_> = lines.take_while(|line| !line.is_empty()).collect();
        let path = headers.first()?.split(' ').nth(1)?.to_owned();
        let sent = Self { path, headers, body: Value::Null, at: Instant::now() };
        let mut body = vec![0; sent.header("content-length").parse().unwrap_or(0)];
        reader.read_exact(&mut body).ok()?;
        Some(Self { body: serde_json::from_slice(&body).unwrap_or_default(), ..sent })
    }
}

/// A reply: its status (with any header lines after it) and its body. With `None`, the service
/// never answers.
pub type Answer = Option<(&'static str, String)>;
type Behaviour = Arc<dyn Fn(&Sent) -> Answer + Send + Sync>;

pub struct StandIn {
    pub url: String,
    state: Arc<Mutex<(Behaviour, Vec<Sent>)>>,
}

impl StandIn {
    pub fn answering(status: &'static str) -> Self {
        Self::with(move |_| Some((status, "ok".into())))
    }

    pub fn with(behaviour: impl Fn(&Sent) -> Answer + Send + Sync + 'static) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let state = Arc::new(Mutex::new((Arc::new(behaviour) as Behaviour, Vec::new())));
        let shared = state.clone();
        std::thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                let state = shared.clone();
                std::thread::spawn(move || serve(stream, &state));
            }
        });
        Self { url, state }
    }

    pub fn answer(&self, status: &'static str) {
        self.behave(move |_| Some((status, "ok".into())));
    }

    pub fn behave(&self, behaviour: impl Fn(&Sent) -> Answer + Send + Sync + 'static) {
        self.state.lock().unwrap().0 = Arc::new(behaviour);
    }

    pub fn sent(&self) -> Vec<Sent> {
        self.state.lock().unwrap().1.clone()
    }

    /// Waits for at least `count` requests, and returns all that have arrived.
    #[track_caller]
    pub fn wait_for(&self, count: usize) -> Vec<Sent> {
        eventually(&format!("{count} requests"), || {
            Some(self.sent()).filter(|it| it.len() >= count)
        })
    }
}

fn serve(mut stream: TcpStream, state: &Mutex<(Behaviour, Vec<Sent>)>) -> Option<()> {
    let sent = Sent::read(&stream)?;
    let behaviour = {
        let mut state = state.lock().unwrap();
        state.1.push(sent.clone());
        state.0.clone()
    };
    let Some((head, body)) = behaviour(&sent) else {
        return stream.read_to_end(&mut Vec::new()).map(drop).ok();
    };
    let length = body.len();
    write!(stream, "HTTP/1.1 {head}\r\ncontent-length: {length}\r\nconnection: close\r\n\r\n{body}")
        .ok()
}
