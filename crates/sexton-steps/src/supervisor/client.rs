//! The server's side: a thread that starts the supervisor when needed, and sends it orders.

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

use super::protocol::{Lease, Order, Pipes, Termination};
use crate::descriptors;

enum Request {
    Renew(Lease),
    Start(Pipes, OwnedSemaphorePermit),
}

/// The server's handle on the supervisor. Dropping it ends the supervisor, and so every step.
pub struct Client {
    requests: mpsc::Sender<Request>,
    start_permits: Arc<Semaphore>,
}

impl Client {
    /// `env` is all that the supervisor, and through it every step, inherits.
    pub fn new(command: Vec<OsString>, env: Vec<(OsString, OsString)>) -> io::Result<Self> {
        let (sender, requests) = mpsc::channel();
        let mut connection = Connection { command, env, lease: Lease::NONE, running: None };
        std::thread::Builder::new().name("supervisor".into()).spawn(move || {
            requests.iter().for_each(|request| connection.handle(request));
            connection.close();
        })?;
        Ok(Self {
            requests: sender,
            start_permits: Arc::new(Semaphore::new(descriptors::most_starting())),
        })
    }

    pub fn renew_lease(&self, duration: Duration) {
        let _ = self.requests.send(Request::Renew(Lease::lasting(duration)));
    }

    /// Waits for room in the queue of orders. The queue is bounded, as each order holds descriptors
    /// until it is sent.
    pub async fn start_permit(&self) -> OwnedSemaphorePermit {
        self.start_permits.clone().acquire_owned().await.expect("it is never closed")
    }

    /// Queues a step to be started. A failure arrives as a [`Termination`] on its control socket.
    pub fn start(&self, pipes: Pipes, permit: OwnedSemaphorePermit) {
        let _ = self.requests.send(Request::Start(pipes, permit));
    }
}

struct Connection {
    command: Vec<OsString>,
    env: Vec<(OsString, OsString)>,
    lease: Lease,
    running: Option<(Child, UnixStream)>,
}

impl Connection {
    fn handle(&mut self, request: Request) {
        match request {
            Request::Renew(lease) => {
                self.lease = lease;
                // With no supervisor there is no step to keep alive.
                let _ = self.send(None);
            }
            Request::Start(pipes, _permit) => {
                let sent = match self.send(Some(&pipes)) {
                    Err(Errno::EPIPE | Errno::ECONNRESET | Errno::ENOTCONN) => {
                        self.restart_with_retries().and_then(|()| Ok(self.send(Some(&pipes))?))
                    }
                    sent => sent.map_err(io::Error::from),
                };
                if let Err(error) = sent {
                    let why = format!("cannot reach the process supervisor: {error}");
                    Termination::NotStarted(why).send(&pipes.control);
                }
            }
        }
    }

    fn send(&self, step: Option<&Pipes>) -> nix::Result<()> {
        let (_, orders) = self.running.as_ref().ok_or(Errno::ENOTCONN)?;
        Order::send(orders, self.lease, step)
    }

    fn restart_with_retries(&mut self) -> io::Result<()> {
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
