//! The server's end: a thread that starts the supervisor when needed and hands it orders.

use std::ffi::OsString;
use std::io::{self, IoSlice};
use std::os::fd::{AsRawFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};
use std::sync::mpsc;
use std::time::Duration;

use nix::errno::Errno;
use nix::sys::socket::{ControlMessage, MsgFlags, sendmsg};

use super::protocol::{Ending, Lease, Pipes};

enum Order {
    Renew(Lease),
    Start(Pipes),
}

/// Dropping it ends the supervisor, and so every step.
pub struct Client(mpsc::Sender<Order>);

impl Client {
    /// `env` is all that the supervisor, and through it every step, inherits.
    pub fn new(command: Vec<OsString>, env: Vec<(OsString, OsString)>) -> io::Result<Self> {
        let (sender, orders) = mpsc::channel();
        let mut connection = Connection { command, env, lease: Lease::NONE, running: None };
        std::thread::Builder::new().name("supervisor".into()).spawn(move || {
            orders.iter().for_each(|order| connection.carry_out(order));
            connection.close();
        })?;
        Ok(Self(sender))
    }

    pub fn renew_lease(&self, duration: Duration) {
        let _ = self.0.send(Order::Renew(Lease::lasting(duration)));
    }

    /// Any failure comes as an answer.
    pub fn start(&self, pipes: Pipes) {
        let _ = self.0.send(Order::Start(pipes));
    }
}

struct Connection {
    command: Vec<OsString>,
    env: Vec<(OsString, OsString)>,
    lease: Lease,
    running: Option<(Child, UnixStream)>,
}

impl Connection {
    fn carry_out(&mut self, order: Order) {
        match order {
            Order::Renew(lease) => {
                self.lease = lease;
                // With no supervisor there is no step to keep alive.
                let _ = self.send(&[]);
            }
            Order::Start(pipes) => {
                let descriptors = pipes.descriptors().map(|descriptor| descriptor.as_raw_fd());
                let passed = [ControlMessage::ScmRights(&descriptors)];
                let sent = match self.send(&passed) {
                    Err(Errno::EPIPE | Errno::ECONNRESET | Errno::ENOTCONN) => {
                        self.restart().and_then(|()| Ok(self.send(&passed)?))
                    }
                    sent => sent.map_err(io::Error::from),
                };
                if let Err(error) = sent {
                    let why = format!("cannot reach the process supervisor: {error}");
                    Ending::NotStarted(why).send(&pipes.answer);
                }
            }
        }
    }

    fn send(&self, passed: &[ControlMessage]) -> nix::Result<()> {
        let (_, orders) = self.running.as_ref().ok_or(Errno::ENOTCONN)?;
        let lease = self.lease.to_bytes();
        let bytes = [IoSlice::new(&lease)];
        loop {
            match sendmsg::<()>(orders.as_raw_fd(), &bytes, passed, MsgFlags::empty(), None) {
                Err(Errno::EINTR) => {}
                sent => return sent.map(drop),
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
