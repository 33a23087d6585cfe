//! A local HTTP server that notes when each request arrives.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpStream;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use jiff::Timestamp;

pub struct Sink {
    pub url: String,
    arrivals: Arc<Mutex<Vec<Timestamp>>>,
}

/// Listens on loopback. The standard library's backlog would drop some of a burst's connections.
pub fn listen() -> std::net::TcpListener {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_io().build().unwrap();
    let _runtime = runtime.enter();
    let socket = tokio::net::TcpSocket::new_v4().unwrap();
    socket.bind(([127, 0, 0, 1], 0).into()).unwrap();
    let listener = socket.listen(4096).unwrap().into_std().unwrap();
    listener.set_nonblocking(false).unwrap();
    listener
}

impl Sink {
    pub fn start() -> Self {
        let listener = listen();
        let sink = Self {
            url: format!("http://{}", listener.local_addr().unwrap()),
            arrivals: Arc::default(),
        };
        let arrivals = sink.arrivals.clone();
        std::thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                let arrivals = arrivals.clone();
                std::thread::spawn(move || answer(&stream, &arrivals));
            }
        });
        sink
    }

    /// Waits for this many requests, and returns their times of arrival.
    pub fn take(&self, count: usize) -> Vec<Timestamp> {
        for _ in 0..3000 {
            std::thread::sleep(Duration::from_millis(100));
            let mut arrivals = self.arrivals.lock().unwrap();
            if arrivals.len() >= count {
                return std::mem::take(&mut arrivals);
            }
        }
        panic!("only {} of {count} requests came", self.arrivals.lock().unwrap().len());
    }
}

/// Requests have no body, so each ends with an empty line.
fn answer(mut stream: &TcpStream, arrivals: &Mutex<Vec<Timestamp>>) -> std::io::Result<()> {
    stream.set_nodelay(true)?;
    let (mut reader, mut line) = (BufReader::new(stream), Vec::new());
    while reader.read_until(b'\n', &mut line)? > 0 {
        if line == b"\r\n" {
            arrivals.lock().unwrap().push(Timestamp::now());
            stream.write_all(b"HTTP/1.1 200 OK\r\nContent-Length: 0\r\n\r\n")?;
        }
        line.clear();
    }
    Ok(())
}
