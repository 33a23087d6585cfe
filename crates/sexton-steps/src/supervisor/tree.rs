//! Finds and signals the processes below this one.

#[cfg(target_os = "linux")]
pub use linux::{adopt_orphans, any_left, kill_orphans, signal};
#[cfg(not(target_os = "linux"))]
pub use process_groups::{adopt_orphans, any_left, kill_orphans, signal};

#[cfg(target_os = "linux")]
mod linux {
    use std::collections::{HashMap, HashSet};
    use std::ffi::CStr;
    use std::fs;

    use nix::sys::prctl;
    use nix::sys::signal::{Signal, kill, killpg};
    use nix::unistd::Pid;

    struct Process {
        pid: Pid,
        parent: Pid,
        group: Pid,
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

    fn descendants(spared: &HashSet<Pid>) -> Vec<Process> {
        let mut children = HashMap::<Pid, Vec<Process>>::new();
        let entries = fs::read_dir("/proc").into_iter().flatten().flatten();
        let pids = entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok());
        for process in pids.map(Pid::from_raw).filter(|pid| !spared.contains(pid)).filter_map(read)
        {
            children.entry(process.parent).or_default().push(process);
        }
        let mut found = children.remove(&Pid::this()).unwrap_or_default();
        let mut next = 0;
        while let Some(process) = found.get(next) {
            found.extend(children.remove(&process.pid).unwrap_or_default());
            next += 1;
        }
        found
    }

    fn read(pid: Pid) -> Option<Process> {
        let stat = fs::read(format!("/proc/{pid}/stat")).ok()?;
        // "PID (NAME) STATE PARENT GROUP ...", where the name can hold any bytes.
        let after_name = stat.rsplit(|&byte| byte == b')').next()?;
        let fields = str::from_utf8(after_name).ok()?.split_ascii_whitespace().skip(1);
        let mut ids = fields.map(|field| field.parse().ok().map(Pid::from_raw));
        Some(Process { pid, parent: ids.next()??, group: ids.next()?? })
    }
}

/// Without subreapers, a process that leaves the step's group is out of reach.
#[cfg_attr(target_os = "linux", allow(dead_code, reason = "compiled so that it cannot rot"))]
mod process_groups {
    use std::collections::HashSet;
    use std::ffi::CStr;

    use nix::sys::signal::{Signal, killpg};
    use nix::unistd::Pid;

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
}
