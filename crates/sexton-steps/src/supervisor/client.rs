//! The server's end: a thread that starts the supervisor when needed and hands it orders.

use std::ffi::OsString;
use std::io;
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};
use std::sync::{Arc, mpsc};
use std::time::Duration;

use nix::errno::Errno;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use super::protocol::{Ending, Lease, Order, Pipes};
use crate::descriptors;

enum Request {
    Renew(Lease),
    Start(Pipes, OwnedSemaphorePermit),
}

/// Dropping it ends the supervisor, and so every step.
pub struct Client {
    requests: mpsc::Sender<Request>,
    places: Arc<Semaphore>,
}

impl Client {
    /// `env` is all that the supervisor, and through it every step, inherits.
    pub fn new(command: Vec<OsString>, env: Vec<(OsString, OsString)>) -> io::Result<Self> {
        let (sender, requests) = mpsc::channel();
        let mut connection = Connection { command, env, lease: Lease::NONE, running: None };
        std::thread::Builder::new().name("supervisor".into()).spawn(move || {
            requests.iter().for_each(|request| connection.carry_out(request));
            connection.close();
        })?;
        Ok(Self {
            requests: sender,
            places: Arc::new(Semaphore::new(descriptors::most_starting())),
        })
    }

    pub fn renew_lease(&self, duration: Duration) {
        let _ = self.requests.send(Request::Renew(Lease::lasting(duration)));
    }

    /// Waits for a place in the queue of orders, each of which holds descriptors until it is sent.
    pub async fn place(&self) -> OwnedSemaphorePermit {
        self.places.clone().acquire_owned().await.expect("it is never closed")
    }

    /// Any failure comes as an answer.
    pub fn start(&self, pipes: Pipes, place: OwnedSemaphorePermit) {
        let _ = self.requests.send(Request::Start(pipes, place));
    }
}

struct Connection {
    command: Vec<OsString>,
    env: Vec<(OsString, OsString)>,
    lease: Lease,
    running: Option<(Child, UnixStream)>,
}

impl Connection {
    fn carry_out(&mut self, request: Request) {
        match request {
            Request::Renew(lease) => {
                self.lease = lease;
                // With no supervisor there is no step to keep alive.
                let _ = self.send(None);
            }
            Request::Start(pipes, _place) => {
                let sent = match self.send(Some(&pipes)) {
                    Err(Errno::EPIPE | Errno::ECONNRESET | Errno::ENOTCONN) => {
                        self.restart_patiently().and_then(|()| Ok(self.send(Some(&pipes))?))
                    }
                    sent => sent.map_err(io::Error::from),
                };
                if let Err(error) = sent {
                    let why = format!("cannot reach the process supervisor: {error}");
                    Ending::NotStarted(why).send(&pipes.control);
                }
            }
        }
    }

    fn send(&self, step: Option<&Pipes>) -> nix::Result<()> {
        let (_, orders) = self.running.as_ref().ok_or(Errno::ENOTCONN)?;
        Order::send(orders, self.lease, step)
    }

    fn restart_patiently(&mut self) -> io::Result<()> {
        loop {
            match self.restart() {
                Err(error) if descriptors::ran_out(&error) => {
                    std::thread::sleep(descriptors::RETRY)
                }
                started => return started,
            }
        }
    }

    fn restart(&mut self) -> io::Result<()> {
        if self.running.is_some() {
            tracing::warn!("the process supervisor has died; starting another");
        }
        self.close();
        let (program, arguments) = self.command.split_first().ok_or(io::ErrorKind::InvalidInput)?;
        let (orders, theirs) = UnixStream::pair()?;
        let child = Command::new(program)
            .arg0("sexton")
            .args(arguments)
            .env_clear()
            .envs(self.env.iter().cloned())
            .stdin(OwnedFd::from(theirs))
            .stdout(Stdio::null())
            .spawn()?;
        self.running = Some((child, orders));
        Ok(())
    }

    fn close(&mut self) {
        if let Some((mut child, orders)) = self.running.take() {
            drop(orders);
            let _ = child.wait();
        }
    }
}
