//! The server's side: a thread that starts the supervisor when needed, and sends it orders.

use std::ffi::OsString;
use std::io::{self, Write};
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};
use std::sync::{Arc, mpsc};
use std::time::Duration;

use nix::errno::Errno;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use super::lease::{Deadline, LeaseFile};
use super::protocol::{self, Order, Terms};
use crate::descriptors;

enum Request {
    Renew(Deadline),
    Start(Order, OwnedSemaphorePermit),
    Wake,
}

/// The server's handle on the supervisor, which takes its dropping for the server's end.
pub struct Client {
    requests: mpsc::Sender<Request>,
    start_permits: Arc<Semaphore>,
}

impl Client {
    /// `env` is all that the supervisor, and through it every step, inherits.
    pub fn new(
        command: Vec<OsString>,
        env: Vec<(OsString, OsString)>,
        terms: Terms,
    ) -> io::Result<Self> {
        let (sender, requests) = mpsc::channel();
        let renew = LeaseFile::of(&terms.spools).open()?;
        let mut connection = Connection { command, env, terms, running: None };
        std::thread::Builder::new().name("supervisor".into()).spawn(move || {
            for request in requests {
                let done = match request {
                    Request::Renew(until) => renew(until),
                    Request::Start(order, _permit) => connection.start(order),
                    Request::Wake => connection.wake(),
                };
                done.unwrap_or_else(|error| tracing::warn!("cannot supervise commands: {error}"));
            }
            connection.close();
        })?;
        Ok(Self {
            requests: sender,
            start_permits: Arc::new(Semaphore::new(descriptors::most_starting())),
        })
    }

    pub fn renew_lease(&self, duration: Duration) {
        let _ = self.requests.send(Request::Renew(Deadline::after(duration)));
    }

    /// Makes sure that there is a supervisor, to watch over a guard.
    pub fn wake(&self) {
        let _ = self.requests.send(Request::Wake);
    }

    /// Waits for room in the queue of orders. The queue is bounded, as each order holds descriptors
    /// until it is sent.
    pub async fn start_permit(&self) -> OwnedSemaphorePermit {
        self.start_permits.clone().acquire_owned().await.expect("it is never closed")
    }

    /// Queues a command to be started. A failure is recorded in its spool.
    pub fn start(&self, order: Order, permit: OwnedSemaphorePermit) {
        let _ = self.requests.send(Request::Start(order, permit));
    }
}

struct Connection {
    command: Vec<OsString>,
    env: Vec<(OsString, OsString)>,
    terms: Terms,
    running: Option<(Child, UnixStream)>,
}

impl Connection {
    fn start(&mut self, order: Order) -> io::Result<()> {
        let sent = match self.send(&order) {
            Err(Errno::EPIPE | Errno::ECONNRESET | Errno::ENOTCONN) => {
                self.restart_with_retries().and_then(|()| Ok(self.send(&order)?))
            }
            sent => sent.map_err(io::Error::from),
        };
        sent.inspect_err(|error| {
            order.refuse(format!("cannot reach the process supervisor: {error}"))
        })
    }

    fn wake(&mut self) -> io::Result<()> {
        match self.running.as_mut().map(|(child, _)| child.try_wait()) {
            Some(Ok(None)) => Ok(()),
            _ => self.restart_with_retries(),
        }
    }

    fn send(&self, order: &Order) -> nix::Result<()> {
        order.send(&self.running.as_ref().ok_or(Errno::ENOTCONN)?.1)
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
        let (mut orders, theirs) = UnixStream::pair()?;
        orders.write_all(&protocol::encode(&self.terms)?)?;
        let child = Command::new(program)
            .arg0("sexton")
            .args(arguments)
            .env_clear()
            .envs(self.env.iter().cloned())
            .stdin(OwnedFd::from(theirs))
            .stdout(Stdio::null())
            // Whoever reads the server's log must see it end with the server.
            .stderr(if self.terms.outlives { Stdio::null() } else { Stdio::inherit() })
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
