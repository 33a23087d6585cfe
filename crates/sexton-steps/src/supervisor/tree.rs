//! Finds and signals the processes below this one, and those that have lost their keeper.

use serde::{Deserialize, Serialize};

#[cfg(target_os = "linux")]
pub use linux::{adopt_orphans, any_left, kill_orphans, kill_strays, signal, ticks};
#[cfg(not(target_os = "linux"))]
pub use process_groups::{adopt_orphans, any_left, kill_orphans, kill_strays, signal, ticks};

/// A step's own process. Its id alone could be another's by the time that it is looked for.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Leader {
    pub pid: i32,
    /// The [`ticks`] just before and after it started. Asking `/proc` would cost a short command
    /// a fiftieth of its time.
    pub started: (u64, u64),
}

#[cfg(target_os = "linux")]
mod linux {
    use std::collections::{HashMap, HashSet};
    use std::ffi::CStr;
    use std::fs;
    use std::io::Read;
    use std::time::Duration;

    use nix::sys::prctl;
    use nix::sys::signal::{Signal, kill, killpg};
    use nix::time::ClockId;
    use nix::unistd::{Pid, SysconfVar, sysconf};

    use super::Leader;

    struct Process {
        pid: Pid,
        parent: Pid,
        group: Pid,
        started: u64,
        is_zombie: bool,
    }

    /// Makes this process the parent of every orphan below it, and shows it as `name` in process
    /// lists.
    pub fn adopt_orphans(name: &CStr) -> nix::Result<()> {
        prctl::set_name(name)?;
        prctl::set_child_subreaper(true)
    }

    /// Whether any of the step's processes is left. Orphans are adopted, so having no child means
    /// none is.
    pub fn any_left(_group: Pid, has_children: bool) -> bool {
        has_children
    }

    /// Signals each descendant once. The step's process group is signalled as a whole, so that a
    /// process which forks meanwhile is not missed.
    pub fn signal(group: Pid, signal: Signal) {
        let (members, strays): (Vec<_>, Vec<_>) =
            descendants(&HashSet::new()).into_iter().partition(|process| process.group == group);
        if !members.is_empty() {
            let _ = killpg(group, signal);
        }
        for stray in strays {
            let _ = kill(stray.pid, signal);
        }
    }

    /// Kills every descendant that is not one of `keepers` or below one.
    pub fn kill_orphans(keepers: &HashSet<Pid>) {
        for orphan in descendants(keepers) {
            let _ = kill(orphan.pid, Signal::SIGKILL);
        }
    }

    /// The time since the machine started, as `/proc` gives a process's start.
    pub fn ticks() -> u64 {
        let per_second = sysconf(SysconfVar::CLK_TCK).ok().flatten().unwrap_or(100);
        let now = ClockId::CLOCK_BOOTTIME.now().map(Duration::from).unwrap_or_default();
        (now * per_second as u32).as_secs()
    }

    /// Kills what is left of a step that has no keeper: its own process, those that have its
    /// `variable`, the rest of their group, and all below them. Returns whether there were any.
    pub fn kill_strays(leader: Option<Leader>, variable: &[u8]) -> bool {
        let (mut strays, mut others): (Vec<_>, Vec<_>) = all().partition(|process| {
            let variables = fs::read(format!("/proc/{}/environ", process.pid)).unwrap_or_default();
            let is_it = |Leader { pid, started: (from, to) }| {
                pid == process.pid.as_raw() && (from..=to).contains(&process.started)
            };
            leader.is_some_and(is_it) || variables.split(|byte| *byte == 0).any(|it| it == variable)
        });
        let group = leader.map(|it| Pid::from_raw(it.pid));
        let group = group.filter(|group| strays.iter().any(|it| it.group == *group));
        strays.extend(others.extract_if(.., |process| Some(process.group) == group));
        let below = below(strays.iter().map(|it| it.pid).collect(), others.into_iter());
        let alive = strays.into_iter().chain(below).filter(|process| !process.is_zombie);
        alive.filter(|process| kill(process.pid, Signal::SIGKILL).is_ok()).count() > 0
    }

    fn descendants(spared: &HashSet<Pid>) -> Vec<Process> {
        below(vec![Pid::this()], all().filter(|process| !spared.contains(&process.pid)))
    }

    fn below(mut parents: Vec<Pid>, among: impl Iterator<Item = Process>) -> Vec<Process> {
        let mut children = HashMap::<Pid, Vec<Process>>::new();
        among.for_each(|process| children.entry(process.parent).or_default().push(process));
        let mut found = Vec::new();
        while let Some(parent) = parents.pop() {
            let more = children.remove(&parent).unwrap_or_default();
            parents.extend(more.iter().map(|process| process.pid));
            found.extend(more);
        }
        found
    }

    fn all() -> impl Iterator<Item = Process> {
        let entries = fs::read_dir("/proc").into_iter().flatten().flatten();
        let pids = entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok());
        pids.map(Pid::from_raw).filter_map(read)
    }

    fn read(pid: Pid) -> Option<Process> {
        let mut stat = [0; 1024];
        let length = fs::File::open(format!("/proc/{pid}/stat")).ok()?.read(&mut stat).ok()?;
        // "PID (NAME) STATE PARENT GROUP ...", where the name can hold any bytes.
        let after_name = stat[..length].rsplit(|&byte| byte == b')').next()?;
        let mut fields = str::from_utf8(after_name).ok()?.split_ascii_whitespace();
        let is_zombie = fields.next()? == "Z";
        let mut id = || fields.next()?.parse().ok().map(Pid::from_raw);
        let (parent, group) = (id()?, id()?);
        Some(Process { pid, parent, group, started: fields.nth(16)?.parse().ok()?, is_zombie })
    }
}

/// Without subreapers, a process that leaves the step's group is out of reach.
#[cfg_attr(target_os = "linux", allow(dead_code, reason = "compiled so that it cannot rot"))]
mod process_groups {
    use std::collections::HashSet;
    use std::ffi::CStr;

    use nix::sys::signal::{Signal, killpg};
    use nix::unistd::Pid;

    use super::Leader;

    pub fn adopt_orphans(_name: &CStr) -> nix::Result<()> {
        Ok(())
    }

    pub fn any_left(group: Pid, has_children: bool) -> bool {
        has_children || killpg(group, None).is_ok()
    }

    pub fn signal(group: Pid, signal: Signal) {
        let _ = killpg(group, signal);
    }

    pub fn kill_orphans(_keepers: &HashSet<Pid>) {}

    pub fn ticks() -> u64 {
        0
    }

    /// A group's id may be another program's by now.
    pub fn kill_strays(_leader: Option<Leader>, _variable: &[u8]) -> bool {
        false
    }
}
