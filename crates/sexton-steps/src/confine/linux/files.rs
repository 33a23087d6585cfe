//! Turns a confinement's paths into Landlock's rules.

use std::io;
use std::os::fd::OwnedFd;
use std::path::{Path, PathBuf};

use landlock::{
    ABI, Access, AccessFs, BitFlags, PathBeneath, Ruleset, RulesetAttr, RulesetCreated,
    RulesetCreatedAttr, RulesetStatus, Scope,
};
use nix::errno::Errno;
use nix::fcntl::{AT_FDCWD, OFlag, OpenHow, ResolveFlag, openat2};

use super::Confinement;

/// The newest version whose rights have been thought through here.
const NEWEST: u8 = 9;
const DEVICES: [&str; 5] = ["/dev/full", "/dev/null", "/dev/random", "/dev/urandom", "/dev/zero"];

/// Also returns files that must stay open while the command runs, as `/proc` otherwise forgets
/// their rules.
pub fn ruleset(confinement: &Confinement) -> io::Result<(RulesetCreated, Vec<OwnedFd>)> {
    let abi = ABI::from(i32::from(confinement.landlock.min(NEWEST)));
    let (read, write) = (AccessFs::from_read(abi), AccessFs::from_all(abi));
    let mut handled = Ruleset::default().handle_access(write);
    if !Scope::from_all(abi).is_empty() {
        handled = handled.and_then(|ruleset| ruleset.scope(Scope::from_all(abi)));
    }
    let ruleset = handled.and_then(Ruleset::create).map_err(io::Error::other)?;
    let (mut rules, devices) = (Rules { ruleset, pinned: Vec::new() }, DEVICES.map(PathBuf::from));
    for (roots, rights) in
        [(&confinement.read[..], read), (&confinement.write, write), (&devices, write)]
    {
        for root in roots {
            if let Some(file) = open(AT_FDCWD, root) {
                rules.allow(root, file, rights, &Vec::from_iter(confinement.hidden_in(root)))?;
            }
        }
    }
    Ok((rules.ruleset, rules.pinned))
}

/// Confines this thread and all that it starts.
pub fn enforce(ruleset: RulesetCreated) -> nix::Result<()> {
    match ruleset.restrict_self() {
        Ok(status) if status.ruleset != RulesetStatus::NotEnforced => Ok(()),
        _ => Err(Errno::EPERM),
    }
}

/// It follows no link, since a command may have put one in the place of a folder that is allowed.
fn open(folder: impl std::os::fd::AsFd, path: &Path) -> Option<OwnedFd> {
    let how = OpenHow::new().flags(OFlag::O_PATH | OFlag::O_CLOEXEC);
    openat2(folder, path, how.resolve(ResolveFlag::RESOLVE_NO_SYMLINKS)).ok()
}

struct Rules {
    ruleset: RulesetCreated,
    pinned: Vec<OwnedFd>,
}

impl Rules {
    /// Landlock can only allow, so a folder that holds something hidden gets a rule for each of its
    /// other entries.
    fn allow(
        &mut self,
        path: &Path,
        file: OwnedFd,
        rights: BitFlags<AccessFs>,
        hidden: &[&PathBuf],
    ) -> io::Result<()> {
        if hidden.is_empty() {
            self.add(&file, rights)?;
            self.pinned.extend(path.starts_with("/proc").then_some(file));
            return Ok(());
        }
        // For each hidden path, the entry that it is or lies in.
        let names = hidden.iter().map(|it| it.strip_prefix(path).ok()?.iter().next());
        let names = Vec::from_iter(names.map(Option::unwrap_or_default));
        for entry in path.read_dir().into_iter().flatten().flatten() {
            let name = entry.file_name();
            let Some(inner) = open(&file, name.as_ref()) else { continue };
            let within = hidden.iter().zip(&names).filter(|(_, first)| **first == name);
            let (path, within) = (entry.path(), Vec::from_iter(within.map(|(it, _)| *it)));
            if !within.contains(&&path) {
                self.allow(&path, inner, rights, &within)?;
            }
        }
        Ok(())
    }

    fn add(&mut self, file: &OwnedFd, rights: BitFlags<AccessFs>) -> io::Result<()> {
        (&mut self.ruleset)
            .add_rule(PathBeneath::new(file, rights))
            .map(drop)
            .map_err(io::Error::other)
    }
}
