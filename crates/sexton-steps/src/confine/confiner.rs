//! Decides which of this machine's files confined commands may reach.

use std::ffi::{OsStr, OsString};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use nix::unistd::{AccessFlags, Uid, access};
use parking_lot::Mutex;
use sexton_workflow::Sandbox;
use walkdir::WalkDir;

use super::{Confinement, resolve, system};
use crate::{Settings, offload};

/// The rest of `/proc` is left out, as it shows every process's command line.
const SYSTEM: &[&str] = &[
    "/bin",
    "/etc",
    "/lib",
    "/lib32",
    "/lib64",
    "/nix/store",
    "/sbin",
    "/usr",
    // These may be links into `/run`.
    "/etc/hosts",
    "/etc/resolv.conf",
    "/run/systemd/resolve",
    "/proc/cpuinfo",
    "/proc/filesystems",
    "/proc/loadavg",
    "/proc/meminfo",
    "/proc/stat",
    "/proc/sys",
    "/proc/uptime",
    "/proc/version",
    "/sys/devices/system",
    "/sys/fs/cgroup",
    "/sys/kernel/mm",
];
/// Of these, commands get only what every user may read.
const SETTINGS: [&str; 2] = ["/etc", "/usr/local/etc"];
/// How long a survey of the machine is used.
const FRESH_FOR: Duration = Duration::from_secs(10);

pub struct Confiner {
    data: PathBuf,
    /// The data folder and the homes of the server's user.
    own: Vec<PathBuf>,
    hidden: Arc<dyn Fn() -> Vec<PathBuf> + Send + Sync>,
    /// The `PATH` that commands inherit.
    path: OsString,
    newest_landlock: u8,
    landlock: OnceLock<u8>,
    survey: Mutex<Option<(Instant, Arc<Survey>)>>,
}

/// The machine's paths, with their links followed.
struct Survey {
    /// What the settings said to hide.
    asked: Vec<PathBuf>,
    system: Vec<PathBuf>,
    hidden: Vec<PathBuf>,
    /// Each folder of `PATH`, and where it really is.
    programs: Vec<(PathBuf, PathBuf)>,
}

impl Confiner {
    pub fn new(settings: &Settings, path: &OsStr) -> Self {
        let data = resolve(settings.data_dir.as_ref().unwrap_or(&settings.work_dir));
        let account = nix::unistd::User::from_uid(Uid::effective()).ok().flatten();
        let homes = std::env::home_dir().into_iter().chain(account.map(|account| account.dir));
        Self {
            own: homes.chain([data.clone()]).collect(),
            hidden: settings.hidden.clone(),
            data,
            path: path.into(),
            newest_landlock: settings.newest_landlock,
            landlock: OnceLock::new(),
            survey: Mutex::default(),
        }
    }

    /// The system's files, and those that a project has been given.
    pub fn confinement(&self, sandbox: &Sandbox) -> Confinement {
        let survey = self.survey();
        let given = |paths: &[PathBuf]| {
            Vec::from_iter(paths.iter().filter(|path| !path.starts_with(&self.data)).cloned())
        };
        let landlock = || system::landlock_version().min(self.newest_landlock);
        Confinement {
            system: survey.system.clone(),
            read: given(&sandbox.read),
            write: given(&sandbox.write),
            hidden: survey.hidden.clone(),
            landlock: *self.landlock.get_or_init(landlock),
        }
    }

    /// The folders of `PATH` that a command may read. A shell would find a program in another, and
    /// then fail to start it.
    pub fn program_folders(&self, confinement: &Confinement) -> Vec<PathBuf> {
        let survey = self.survey();
        let readable = survey.programs.iter().filter(|(_, real)| confinement.may_read(real));
        readable.map(|(folder, _)| folder.clone()).collect()
    }

    fn survey(&self) -> Arc<Survey> {
        let asked = (self.hidden)();
        if let Some((at, survey)) = &*self.survey.lock()
            && at.elapsed() < FRESH_FOR
            && survey.asked == asked
        {
            return survey.clone();
        }
        let survey = Arc::new(offload::run(|| self.take_survey(asked)));
        *self.survey.lock() = Some((Instant::now(), survey.clone()));
        survey
    }

    fn take_survey(&self, asked: Vec<PathBuf>) -> Survey {
        let folders = std::env::split_paths(&self.path).filter(|folder| folder.is_absolute());
        let programs = Vec::from_iter(folders.map(|folder| (folder.clone(), resolve(&folder))));
        let named = self.own.iter().chain(&asked).filter_map(|it| std::path::absolute(it).ok());
        let mut hidden = Vec::from_iter(named.map(|path| resolve(&path)));
        // `/opt` also holds applications' data, so only the packages on `PATH` count.
        let packages = programs.iter().filter_map(|(_, real)| {
            real.ancestors().find(|folder| folder.parent() == Some(Path::new("/opt")))
        });
        let packages = packages.filter(|package| !hidden.iter().any(|it| package.starts_with(it)));
        let system = SYSTEM.iter().filter_map(|path| Path::new(path).canonicalize().ok());
        let mut system = Vec::from_iter(system.chain(packages.map(Into::into)));
        system.sort();
        system.dedup_by(|inner, outer| inner.starts_with(outer));
        hidden
            .extend(SETTINGS.iter().flat_map(|folder| private_entries(&resolve(folder.as_ref()))));
        Survey { asked, system, hidden, programs }
    }
}

/// What this process may read in a folder, and other users may not.
fn private_entries(folder: &Path) -> Vec<PathBuf> {
    let (mut private, mut entries) = (Vec::new(), WalkDir::new(folder).into_iter());
    while let Some(entry) = entries.next() {
        let Some(entry) = entry.ok().filter(|entry| !entry.path_is_symlink()) else { continue };
        let is_folder = entry.file_type().is_dir();
        let public = if is_folder { 0o005 } else { 0o004 };
        if entry.metadata().is_ok_and(|meta| meta.mode() & public != public) {
            let right = if is_folder { AccessFlags::X_OK } else { AccessFlags::R_OK };
            private.extend(access(entry.path(), right).ok().map(|()| entry.into_path()));
            if is_folder {
                entries.skip_current_dir();
            }
        }
    }
    private
}

#[cfg(test)]
mod tests {
    use std::fs::{self, Permissions};
    use std::os::unix::fs::PermissionsExt;

    use super::*;

    #[test]
    fn settings_that_not_every_user_may_read_are_private() {
        let folder = tempfile::tempdir().unwrap();
        let at = |name: &str| folder.path().join(name);
        fs::create_dir_all(at("tls/keys")).unwrap();
        for file in ["hosts", "passwords", "tls/keys/key", "tls/roots"] {
            fs::write(at(file), "").unwrap();
        }
        let modes = [("", 0o755), ("hosts", 0o644), ("passwords", 0o640), ("tls", 0o755)];
        for (name, mode) in modes.into_iter().chain([("tls/keys", 0o710), ("tls/roots", 0o644)]) {
            fs::set_permissions(at(name), Permissions::from_mode(mode)).unwrap();
        }
        let mut private = private_entries(folder.path());
        private.sort();
        assert_eq!(private, [at("passwords"), at("tls/keys")]);
    }
}
