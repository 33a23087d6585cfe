//! Detects files that are only half written. Half a workflow file is often a valid workflow.

use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::time::Duration;

use super::events::{Inode, inode};

/// How long a changed file must stay as it is, in case its writer opens it again for each part.
const QUIET: Duration = Duration::from_secs(1);
/// The wait for a file that has no final line break, as some editors leave it.
const QUIET_MID_LINE: Duration = Duration::from_secs(3);
/// The wait for a file that has lost its final line break, which suggests a write in progress.
const QUIET_NEWLY_MID_LINE: Duration = Duration::from_secs(10);

/// Lists the followed files that a process has open for writing. Unlike events, this finds writers
/// that began before the watch, but only on Linux and among the processes that this user can see.
pub fn open_for_writing(is_followed: impl Fn(&Path) -> bool) -> Vec<Inode> {
    let entries = |path| std::fs::read_dir(path).into_iter().flatten().flatten();
    let processes =
        entries("/proc".into()).filter(|it| it.file_name().as_encoded_bytes()[0].is_ascii_digit());
    let descriptors = processes.flat_map(|process| entries(process.path().join("fd")));
    let is_written = |descriptor: &std::fs::DirEntry| {
        descriptor.path().read_link().is_ok_and(|file| is_followed(&file))
            // The link's own permissions say how the file was opened.
            && descriptor.metadata().is_ok_and(|link| link.permissions().mode() & 0o200 != 0)
    };
    descriptors.filter(is_written).filter_map(|descriptor| inode(&descriptor.path())).collect()
}

/// Whether a text ends with a line break, or with a bracket that closes its last value.
pub fn ends_whole(text: &str) -> bool {
    let line = text.rsplit('\n').next().unwrap_or_default();
    let value = line.split_once(": ").map_or("", |(_, value)| value);
    let opens = |part: &str| part.trim_start_matches([' ', '-']).starts_with(['[', '{', ']', '}']);
    text.ends_with('\n') || (line.ends_with([']', '}']) && (opens(line) || opens(value)))
}

/// How long to wait before trusting a text, given whether it and the previous text end properly.
pub fn quiet(is_whole: bool, was_whole: bool, is_starting: bool) -> Duration {
    match (is_whole, was_whole) {
        (true, _) if is_starting => Duration::ZERO,
        (true, _) => QUIET,
        (false, false) => QUIET_MID_LINE,
        (false, true) => QUIET_NEWLY_MID_LINE,
    }
}

/// Whether a text stops part of the way through a line of the text that it replaces, as when its
/// writer was killed.
pub fn is_cut_off(new: &str, old: &str) -> bool {
    let last = new.rsplit('\n').next().unwrap_or_default().trim_end();
    let mut lines = old.lines().map(str::trim_end);
    !ends_whole(new)
        && old.ends_with('\n')
        && !last.is_empty()
        && lines.clone().any(|line| line.starts_with(last))
        && lines.all(|line| line != last)
}
