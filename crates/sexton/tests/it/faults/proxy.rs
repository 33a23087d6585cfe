//! Stands between a node and PostgreSQL, to break their connections at chosen moments.

use std::io::{Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

pub enum Trap {
    /// The database never gets the next COMMIT.
    CutBefore,
    /// The database commits, and the node never hears of it.
    CutAfter,
    /// Holds back the node's next COMMIT while this function runs.
    Hold(Box<dyn FnOnce() + Send>),
}

#[derive(Default)]
struct State {
    trap: Mutex<Option<Trap>>,
    silent: AtomicBool,
    streams: Mutex<Vec<TcpStream>>,
}

pub struct Proxy {
    pub port: u16,
    state: Arc<State>,
}

impl Proxy {
    pub fn to(database: u16) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let proxy = Self { port: listener.local_addr().unwrap().port(), state: Arc::default() };
        let state = proxy.state.clone();
        std::thread::spawn(move || {
            for node in listener.incoming().flatten() {
                let Ok(database) = TcpStream::connect(("127.0.0.1", database)) else { continue };
                let doomed = Arc::new(AtomicBool::new(false));
                for (from, to, upward) in [(&node, &database, true), (&database, &node, false)] {
                    let (from, to) = (from.try_clone().unwrap(), to.try_clone().unwrap());
                    let (state, doomed) = (state.clone(), doomed.clone());
                    std::thread::spawn(move || {
                        state.relay(&from, &to, upward, &doomed);
                        [from, to].iter().for_each(|end| drop(end.shutdown(Shutdown::Both)));
                    });
                }
                let mut streams = state.streams.lock().unwrap();
                streams.retain(|stream| stream.peer_addr().is_ok());
                streams.push(node);
            }
        });
        proxy
    }

    /// Arms a fault for the next COMMIT. Returns whether it was triggered within `timeout`.
    pub fn wait_for_trap(&self, trap: Trap, timeout: Duration) -> bool {
        *self.state.trap.lock().unwrap() = Some(trap);
        let began = std::time::Instant::now();
        while self.state.trap.lock().unwrap().is_some() && began.elapsed() < timeout {
            std::thread::sleep(Duration::from_millis(10));
        }
        self.state.trap.lock().unwrap().take().is_none()
    }

    /// Silently blocks all traffic for `length`, and then closes every connection.
    pub fn partition(&self, length: Duration) {
        self.state.silent.store(true, Ordering::SeqCst);
        std::thread::sleep(length);
        let streams = std::mem::take(&mut *self.state.streams.lock().unwrap());
        streams.iter().for_each(|stream| drop(stream.shutdown(Shutdown::Both)));
        self.state.silent.store(false, Ordering::SeqCst);
    }
}

impl State {
    fn relay(&self, mut from: &TcpStream, mut to: &TcpStream, upward: bool, doomed: &AtomicBool) {
        let (mut buffer, _) = (vec![0; 64 << 10], to.set_nodelay(true));
        while let Ok(length @ 1..) = from.read(&mut buffer) {
            while self.silent.load(Ordering::SeqCst) {
                std::thread::sleep(Duration::from_millis(10));
            }
            let commits = upward && buffer[..length].ends_with(b"COMMIT\0");
            let trap = self.trap.lock().unwrap().take_if(|_| commits);
            match trap {
                Some(Trap::CutBefore) => return,
                Some(Trap::CutAfter) => doomed.store(true, Ordering::SeqCst),
                Some(Trap::Hold(wait)) => wait(),
                None if !upward && doomed.load(Ordering::SeqCst) => return,
                None => {}
            }
            if to.write_all(&buffer[..length]).is_err() {
                return;
            }
        }
    }
}
