//! The supervisor's pool of keepers. Reusing a keeper saves a fork for each step.

use std::collections::HashMap;
use std::io::{self, PipeReader, PipeWriter, Read};
use std::os::unix::net::UnixStream;

use nix::unistd::{ForkResult, Pid, fork};

use super::lease::LeaseFile;
use super::protocol::Order;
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
    pub fn assign(&mut self, order: Order, lease: &LeaseFile) {
        while let Some(pid) = self.idle.pop() {
            if let Some(Some(lifeline)) = self.lifelines.get(&pid)
                && order.send(lifeline).is_ok()
            {
                return;
            }
        }
        let forked = UnixStream::pair().and_then(|ends| {
            order.send(&ends.0)?;
            // SAFETY: this process has a single thread, so the child inherits no held lock.
            Ok((ends, unsafe { fork() }?))
        });
        match forked {
            Ok(((ours, theirs), ForkResult::Child)) => {
                // Close our copies of the supervisor's ends, or no keeper would notice its death.
                self.lifelines.clear();
                drop((ours, order));
                keeper::main(theirs, &self.announce, lease)
            }
            Ok(((ours, _), ForkResult::Parent { child })) => {
                self.lifelines.insert(child, Some(ours));
            }
            Err(error) => order.refuse(format!("cannot fork: {error}")),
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
