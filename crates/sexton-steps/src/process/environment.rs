//! Who commands run as, and what they inherit from the server.

use std::collections::BTreeMap;
use std::ffi::{CString, OsStr, OsString};
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;

use nix::unistd::{self, Uid};
use sexton_workflow::Variables;

use super::access::denies_entry;
use crate::Settings;
use crate::supervisor::protocol::User;

const INHERITED: [&str; 7] = ["HOME", "LANG", "LANGUAGE", "LOGNAME", "PATH", "TZ", "USER"];

pub struct Environment {
    pub variables: Vec<(OsString, OsString)>,
    /// The user to run commands as; `None` for the server's own user.
    pub user: Option<User>,
}

impl Environment {
    pub fn new(settings: &Settings) -> io::Result<Self> {
        if let Some(name) = settings.pass_env.iter().find(|name| name.starts_with("SEXTON_")) {
            let why =
                format!("`pass_env` lists {name}, but no SEXTON_ variable is passed to commands");
            return Err(io::Error::other(why));
        }
        let passes = |name: &str| {
            INHERITED.contains(&name)
                || name.starts_with("LC_")
                || settings.pass_env.iter().any(|listed| listed == name)
        };
        let mut variables: Vec<_> =
            std::env::vars_os().filter(|(name, _)| name.to_str().is_some_and(passes)).collect();
        if std::env::var_os("PATH").is_none() {
            variables.push(("PATH".into(), "/usr/local/bin:/usr/bin:/bin".into()));
        }
        // Python buffers what it prints to a pipe, and loses that when the step is stopped.
        variables.insert(0, ("PYTHONUNBUFFERED".into(), "1".into()));
        let Some(name) = &settings.run_as else {
            // A container's user may have no account. The server's own USER and LOGNAME then apply.
            if let Ok(Some(account)) = unistd::User::from_uid(Uid::effective()) {
                variables.extend(names(&account));
            }
            return Ok(Self { variables, user: None });
        };

        let (account, user) = look_up(name)?;
        variables.extend(names(&account));
        variables.push(("HOME".into(), account.dir.into()));
        Ok(Self { variables, user })
    }

    pub fn get(&self, wanted: &str) -> Option<&OsStr> {
        self.variables.iter().rfind(|(name, _)| name == wanted).map(|(_, value)| &**value)
    }

    /// The variables as templates read them, which leaves out those that are not text.
    pub fn for_templates(&self) -> Variables {
        let text = |(name, value): &(OsString, OsString)| {
            Some((name.to_str()?.to_owned(), value.to_str()?.into()))
        };
        let mut variables = BTreeMap::new();
        // Of two with one name, the later counts.
        variables.extend(self.variables.iter().filter_map(text));
        variables.into()
    }

    /// Finds bash on the server's `PATH`, as a step may set a `PATH` without it.
    pub fn bash(&self) -> PathBuf {
        let runs = |file: &PathBuf| {
            let is_closed = |user| file.ancestors().any(|folder| denies_entry(folder, user));
            file.is_absolute()
                && file.metadata().is_ok_and(|meta| meta.is_file() && meta.mode() & 0o001 != 0)
                && !self.user.as_ref().is_some_and(is_closed)
        };
        let folders = std::env::split_paths(self.get("PATH").unwrap_or_default());
        folders.map(|folder| folder.join("bash")).find(runs).unwrap_or("bash".into())
    }
}

/// Finds the account that `run_as` names, and the user to change to unless it is the server's own.
pub fn look_up(name: &str) -> io::Result<(unistd::User, Option<User>)> {
    let account = match name.parse() {
        Ok(number) => unistd::User::from_uid(Uid::from_raw(number))?,
        Err(_) => unistd::User::from_name(name)?,
    };
    let unusable = |why| io::Error::other(format!("`run_as` names `{name}`, but {why}"));
    let account = account.ok_or_else(|| unusable("there is no such user"))?;
    if account.uid == Uid::effective() {
        return Ok((account, None));
    }
    if !Uid::effective().is_root() {
        return Err(unusable("only a server that runs as root can change user"));
    }
    let (uid, gid) = (account.uid.as_raw(), account.gid.as_raw());
    let user = User { name: CString::new(account.name.as_str())?, uid, gid };
    Ok((account, Some(user)))
}

fn names(account: &unistd::User) -> [(OsString, OsString); 2] {
    ["USER", "LOGNAME"].map(|variable| (variable.into(), account.name.as_str().into()))
}
