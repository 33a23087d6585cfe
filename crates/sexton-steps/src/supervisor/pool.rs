//! The supervisor's pool of keepers. Reusing a keeper saves a fork for each step.

use std::collections::HashMap;
use std::io::{self, PipeReader, PipeWriter, Read};
use std::os::unix::net::UnixStream;

use nix::unistd::{ForkResult, Pid, fork};

use super::protocol::{Lease, Order, Pipes};
use super::{ended_child, keeper, tree};

pub struct KeeperPool {
    /// Each keeper's lifeline, which also carries its orders. `None` once it has been dismissed.
    lifelines: HashMap<Pid, Option<UnixStream>>,
    idle: Vec<Pid>,
    /// Keepers write their id here when they are ready for another step.
    pub ready: PipeReader,
    announce: PipeWriter,
}

impl KeeperPool {
    pub fn new() -> io::Result<Self> {
        let (ready, announce) = io::pipe()?;
        Ok(Self { lifelines: HashMap::new(), idle: Vec::new(), ready, announce })
    }

    pub fn is_empty(&self) -> bool {
        self.lifelines.is_empty()
    }

    pub fn any_idle(&self) -> bool {
        !self.idle.is_empty()
    }

    /// Whether any keeper, idle or busy, has not been dismissed.
    pub fn any_live(&self) -> bool {
        self.lifelines.values().any(Option::is_some)
    }

    /// Marks as idle the keepers that have written to `ready`. Call it only when that can be read.
    pub fn note_ready(&mut self) -> io::Result<()> {
        let mut ids = [0; 1024];
        let length = self.ready.read(&mut ids)?;
        let (ids, _) = ids[..length].as_chunks();
        let pids = ids.iter().map(|id| Pid::from_raw(i32::from_le_bytes(*id)));
        self.idle.extend(pids.filter(|pid| self.lifelines.contains_key(pid)));
        Ok(())
    }

    /// Hands a step to an idle keeper, or to a new one.
    pub fn assign(&mut self, pipes: Pipes) -> Result<(), (Pipes, io::Error)> {
        while let Some(pid) = self.idle.pop() {
            if let Some(Some(lifeline)) = self.lifelines.get(&pid)
                && Order::send(lifeline, Lease::NONE, Some(&pipes)).is_ok()
            {
                return Ok(());
            }
        }
        let forked = UnixStream::pair().and_then(|ends| {
            Order::send(&ends.0, Lease::NONE, Some(&pipes))?;
            // SAFETY: this process has a single thread, so the child inherits no held lock.
            Ok((ends, unsafe { fork() }?))
        });
        match forked {
            Ok(((ours, theirs), ForkResult::Child)) => {
                // Close our copies of the supervisor's ends, or no keeper would notice its death.
                self.lifelines.clear();
                drop((ours, pipes));
                keeper::main(theirs, &self.announce)
            }
            Ok(((ours, _), ForkResult::Parent { child })) => {
                self.lifelines.insert(child, Some(ours));
                Ok(())
            }
            Err(error) => Err((pipes, error)),
        }
    }

    pub fn dismiss_idle(&mut self) {
        for pid in self.idle.drain(..) {
            self.lifelines.entry(pid).and_modify(|lifeline| *lifeline = None);
        }
    }

    /// Closes every lifeline, so that each keeper kills its step and exits.
    pub fn dismiss_all(&mut self) {
        self.lifelines.values_mut().for_each(|lifeline| *lifeline = None);
    }

    /// Collects the keepers that have ended, and kills any processes that they left behind.
    pub fn reap(&mut self) {
        let mut orphans = false;
        while let Ok(Some((pid, status))) = ended_child() {
            self.idle.retain(|idle| *idle != pid);
            orphans |= self.lifelines.remove(&pid).is_none() || !status.success();
        }
        if orphans {
            tree::kill_orphans(&self.lifelines.keys().copied().collect());
        }
    }
}
