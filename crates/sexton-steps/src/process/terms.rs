//! Who a job's commands run as, and what they may reach.
//!
//! A command that is confined, or runs as its project's own user, cannot use the shared `steps/`.
//! It gets a folder for its step's files in its run's *annex*, where its `HOME` and its temporary
//! folder are too.

use std::ffi::OsString;
use std::io;
use std::path::PathBuf;
use std::sync::Arc;

use nix::unistd::{Gid, Uid};
use sexton_core::CommandId;

use super::command_files::CommandFiles;
use super::folders::make_private;
use super::{Processes, environment, not_started};
use crate::Job;
use crate::confine::{self, Bounds, Confinement};
use crate::job::Failure;
use crate::supervisor::protocol::User;

pub struct Terms {
    pub user: Option<User>,
    confinement: Option<Confinement>,
    /// Variables that go before the step's own.
    pub env: Vec<(String, String)>,
    pub bash: PathBuf,
    /// The command's own folder in the annex, if it has one.
    own_folder: Option<PathBuf>,
    /// The folders in the annex that must exist before the command starts.
    needed: Vec<PathBuf>,
}

impl Terms {
    /// Whose permissions hold for what the server reads on the command's behalf. A confined root has
    /// no privileges, unlike the server.
    pub fn reader(&self) -> Option<User> {
        let is_bare_root = self.confinement.is_some() && Uid::effective().is_root();
        let root = || User { name: c"root".into(), uid: 0, gid: Gid::effective().as_raw() };
        self.user.clone().or_else(|| is_bare_root.then(root))
    }

    pub fn bounds(&self, job: &Job) -> Bounds {
        Bounds::of(job, self.confinement.clone())
    }

    /// What a keeper must apply. Where the system cannot confine, only another user will do.
    pub fn enforced(&self, job: &Job) -> Result<Option<Confinement>, Failure> {
        match &self.confinement {
            Some(confinement) if confinement.is_enforced() => Ok(Some(confinement.clone())),
            Some(_) if self.user.is_none() => Err(confine::refusal(job)),
            _ => Ok(None),
        }
    }

    fn set(&mut self, name: &str, value: impl Into<OsString>) {
        self.env.push((name.into(), value.into().to_string_lossy().into()));
    }
}

impl Processes {
    /// Makes nothing yet: [`Self::prepare_annex`] does.
    pub fn terms(&self, job: &Job) -> Result<Terms, Failure> {
        let mut terms = Terms {
            user: self.user.clone(),
            confinement: None,
            env: Vec::new(),
            bash: self.bash.clone(),
            own_folder: None,
            needed: Vec::new(),
        };
        if job.sandbox.run_as.is_none() && !job.is_confined() {
            return Ok(terms);
        }
        let annex = self.folders.annex_of(job.scope.run.id);
        terms.own_folder = job.command.as_ref().map(|it| self.folders.own_folder(it.id));
        terms.needed.extend(terms.own_folder.clone());
        if let Some(name) = &job.sandbox.run_as {
            let (account, user) = environment::look_up(name).map_err(not_started)?;
            user.iter().try_for_each(|user| self.folders.admit(user)).map_err(not_started)?;
            terms.user = user;
            terms.set("USER", &account.name);
            terms.set("LOGNAME", account.name);
            terms.set("HOME", account.dir);
        }
        if job.is_confined() {
            let mut confinement = self.confiner.confinement(&job.sandbox);
            for (variable, folder) in [("HOME", annex.join("home")), ("TMPDIR", annex.join("tmp"))]
            {
                terms.set(variable, &folder);
                terms.needed.push(folder);
            }
            confinement.write.extend(terms.needed.iter().cloned());
            confinement.write.push(self.folders.path_of(job.scope.run.id));
            // The run's folder is a copy of one of these, and kept outputs may name paths in them.
            confinement.read.extend(job.continues.iter().map(|run| self.folders.path_of(*run)));
            let programs = self.confiner.program_folders(&confinement);
            let mut shells = programs.iter().map(|folder| folder.join("bash"));
            terms.bash = shells.find(|bash| bash.is_file()).unwrap_or("/bin/bash".into());
            if let Some(path) = std::env::join_paths(programs).ok().filter(|it| !it.is_empty()) {
                terms.set("PATH", path);
            }
            terms.confinement = Some(confinement);
        }
        Ok(terms)
    }

    /// Where a command that starts now has its files.
    pub(super) fn new_files(&self, id: CommandId, terms: &Terms) -> CommandFiles {
        match &terms.own_folder {
            Some(folder) => CommandFiles::within(folder, terms.user.as_ref().map(User::ids)),
            None => self.folders.shared_files(id),
        }
    }

    /// Makes the folders that a command needs in its run's annex.
    pub(super) fn prepare_annex(&self, job: &Job, terms: &Terms) -> io::Result<()> {
        if terms.needed.is_empty() {
            return Ok(());
        }
        self.folders.make_annex(job.scope.run.id)?;
        terms.needed.iter().try_for_each(|it| make_private(it, terms.user.as_ref()))
    }

    /// A confined command works beside its workflow's file only if it has been given that folder.
    /// Templates get the `env` that commands do.
    pub fn fit_to_terms(&self, job: &mut Job) {
        if job.sandbox.run_as.is_none() && !job.is_confined() {
            return;
        }
        // A step that needs the terms fails on them later.
        let Ok(terms) = self.terms(job) else { return };
        if let Some(folder) = job.folder.take() {
            job.folder = Some(folder).filter(|folder| terms.bounds(job).allow(folder));
        }
        if let Some(env) = &mut job.scope.env {
            let own = terms.env.iter().map(|(name, value)| (name.clone(), value.as_str().into()));
            Arc::make_mut(env).extend(own);
        }
    }
}
