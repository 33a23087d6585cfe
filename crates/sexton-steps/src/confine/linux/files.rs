//! Turns a confinement's paths into Landlock's rules.
//!
//! Landlock can only allow, so a folder that holds something hidden gets a rule for each of its other
//! entries. For `/etc` those are hundreds. They go into a ruleset of their own, the *screen*, which a
//! keeper uses for many steps; a command may do only what both rulesets allow.

use std::io;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use landlock::{
    ABI, Access, AccessFs, BitFlags, PathBeneath, Ruleset, RulesetAttr, RulesetCreated,
    RulesetCreatedAttr, RulesetStatus, Scope,
};
use nix::errno::Errno;
use nix::fcntl::{AT_FDCWD, OFlag, OpenHow, ResolveFlag, openat2};
use parking_lot::Mutex;

use super::Confinement;

/// The newest version whose rights have been thought through here.
const NEWEST: u8 = 9;
const DEVICES: [&str; 5] = ["/dev/full", "/dev/null", "/dev/random", "/dev/urandom", "/dev/zero"];
/// A new mount changes no folder's time, so a screen also expires.
const SCREEN_LASTS: Duration = Duration::from_secs(1);

static LAST_SCREEN: Mutex<Option<Screen>> = Mutex::new(None);

/// Also returns files that must stay open while the command runs, as `/proc` otherwise forgets
/// their rules.
pub fn rulesets(confinement: &Confinement) -> io::Result<(Vec<RulesetCreated>, Vec<OwnedFd>)> {
    let Confinement { system, read, write, landlock, .. } = confinement;
    let abi = ABI::from(i32::from(NEWEST.min(*landlock)));
    let (reading, all) = (AccessFs::from_read(abi), AccessFs::from_all(abi));
    let mut rules = Rules::new(abi, Scope::from_all(abi))?;
    for root in system {
        rules.allow(root, reading, &[])?;
    }
    for device in DEVICES {
        rules.allow(device.as_ref(), all, &[])?;
    }
    for (roots, rights) in [(read, reading), (write, all)] {
        for root in roots {
            rules.allow(root, rights, &Vec::from_iter(confinement.hidden_in(root)))?;
        }
    }
    let screen = screen(confinement, abi)?;
    Ok((screen.into_iter().chain([rules.ruleset]).collect(), rules.pinned))
}

/// Confines this thread and all that it starts.
pub fn enforce(ruleset: RulesetCreated) -> nix::Result<()> {
    match ruleset.restrict_self() {
        Ok(status) if status.ruleset != RulesetStatus::NotEnforced => Ok(()),
        _ => Err(Errno::EPERM),
    }
}

/// Allows everything but what is hidden among the system's files.
struct Screen {
    /// The version, the hidden paths, and those within them that are given.
    made_for: (ABI, Vec<PathBuf>, Vec<PathBuf>),
    made_at: Instant,
    rules: Rules,
}

fn screen(confinement: &Confinement, abi: ABI) -> io::Result<Option<RulesetCreated>> {
    let hidden = confinement.system.iter().flat_map(|root| confinement.hidden_in(root));
    let hidden = Vec::from_iter(hidden.cloned());
    if hidden.is_empty() {
        return Ok(None);
    }
    let given = confinement.read.iter().chain(&confinement.write);
    let given =
        given.filter(|path| hidden.iter().any(|it| path.starts_with(it))).cloned().collect();
    let (made_for, mut last) = ((abi, hidden, given), LAST_SCREEN.lock());
    let is_current = |it: &Screen| {
        it.made_for == made_for
            && it.made_at.elapsed() < SCREEN_LASTS
            && it.rules.seen.iter().all(|(path, then)| stamp(path) == *then)
    };
    let screen = match last.take().filter(is_current) {
        Some(screen) => screen,
        None => {
            let (mut rules, all) = (Rules::new(abi, BitFlags::EMPTY)?, AccessFs::from_all(abi));
            let (_, hidden, given) = &made_for;
            rules.allow("/".as_ref(), all, &Vec::from_iter(hidden))?;
            for path in given {
                rules.seen.push((path.clone(), stamp(path)));
                rules.allow(path, all, &Vec::from_iter(confinement.hidden_in(path)))?;
            }
            Screen { made_for, made_at: Instant::now(), rules }
        }
    };
    last.insert(screen).rules.ruleset.try_clone().map(Some)
}

/// It differs once a path is another file, or a folder's entries have changed.
type Stamp = Option<(u64, i64, i64)>;

fn stamp(path: &Path) -> Stamp {
    path.metadata().ok().map(|meta| (meta.ino(), meta.ctime(), meta.ctime_nsec()))
}

/// It follows no link, since a command may have put one in the place of a folder that is allowed.
fn open(folder: impl AsFd, path: &Path) -> io::Result<Option<OwnedFd>> {
    let how = OpenHow::new().flags(OFlag::O_PATH | OFlag::O_CLOEXEC);
    match openat2(folder, path, how.resolve(ResolveFlag::RESOLVE_NO_SYMLINKS)) {
        Err(error @ (Errno::ENOSYS | Errno::EMFILE | Errno::ENFILE | Errno::ENOMEM)) => {
            Err(io::Error::other(format!("cannot confine it, as `openat2` fails: {error}")))
        }
        // The path is missing, a link, or out of reach.
        opened => Ok(opened.ok()),
    }
}

struct Rules {
    ruleset: RulesetCreated,
    pinned: Vec<OwnedFd>,
    /// The paths that the rules depend on, as they were.
    seen: Vec<(PathBuf, Stamp)>,
}

impl Rules {
    fn new(abi: ABI, scopes: BitFlags<Scope>) -> io::Result<Self> {
        let mut handled = Ruleset::default().handle_access(AccessFs::from_all(abi));
        if !scopes.is_empty() {
            handled = handled.and_then(|ruleset| ruleset.scope(scopes));
        }
        let ruleset = handled.and_then(Ruleset::create).map_err(io::Error::other)?;
        Ok(Self { ruleset, pinned: Vec::new(), seen: Vec::new() })
    }

    /// Allows a path, if it exists, except for the `hidden` paths below it.
    fn allow(
        &mut self,
        path: &Path,
        rights: BitFlags<AccessFs>,
        hidden: &[&PathBuf],
    ) -> io::Result<()> {
        let Some(file) = open(AT_FDCWD, path)? else { return Ok(()) };
        if hidden.is_empty() {
            self.add(&file, rights)?;
            self.pinned.extend(path.starts_with("/proc").then_some(file));
            return Ok(());
        }
        self.seen.push((path.into(), stamp(path)));
        // For each hidden path, the entry that it is or lies in.
        let names = hidden.iter().map(|it| it.strip_prefix(path).ok()?.iter().next());
        let names = Vec::from_iter(names.map(Option::unwrap_or_default));
        for name in path.read_dir().into_iter().flatten().flatten().map(|it| it.file_name()) {
            let within = hidden.iter().zip(&names).filter(|(_, first)| **first == name);
            let within = Vec::from_iter(within.map(|(it, _)| *it));
            if within.is_empty() {
                open(&file, name.as_ref())?.map_or(Ok(()), |entry| self.add(&entry, rights))?;
            } else if !within.contains(&&path.join(&name)) {
                self.allow(&path.join(name), rights, &within)?;
            }
        }
        Ok(())
    }

    fn add(&mut self, file: &OwnedFd, rights: BitFlags<AccessFs>) -> io::Result<()> {
        let added = (&mut self.ruleset).add_rule(PathBeneath::new(file, rights));
        added.map(drop).map_err(io::Error::other)
    }
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;

    #[test]
    fn what_is_hidden_among_the_systems_files_is_read_only_if_it_is_given() {
        let folder = tempfile::tempdir().unwrap();
        let at = |name: &str| folder.path().canonicalize().unwrap().join(name);
        fs::create_dir_all(at("etc/app")).unwrap();
        let files = ["etc/hosts", "etc/keys", "etc/app/rates", "etc/app/key", "other"];
        files.iter().for_each(|name| fs::write(at(name), "").unwrap());
        let readable = |given: &[&str]| {
            let confinement = Confinement {
                system: vec![at("etc")],
                read: given.iter().map(|name| at(name)).collect(),
                write: Vec::new(),
                hidden: ["etc/keys", "etc/app", "etc/app/key"].map(at).into(),
                landlock: super::super::landlock_version(),
            };
            let (rulesets, paths) = (rulesets(&confinement).unwrap().0, files.map(at));
            let expected = paths.each_ref().map(|path| confinement.may_read(path));
            let read = std::thread::spawn(move || {
                rulesets.into_iter().try_for_each(enforce).unwrap();
                paths.map(|path| fs::read(path).is_ok())
            });
            assert_eq!(read.join().unwrap(), expected);
            expected
        };
        assert_eq!(readable(&["etc/app", "etc/keys"]), [true, true, true, false, false]);
        assert_eq!(readable(&[]), [true, false, false, false, false]);

        // The next command can read a file that has been replaced.
        std::thread::sleep(Duration::from_millis(20));
        fs::write(at("new"), "").and_then(|()| fs::rename(at("new"), at("etc/hosts"))).unwrap();
        assert_eq!(readable(&[]), [true, false, false, false, false]);
    }
}
