//! Where on this machine a step works.

use std::path::PathBuf;

use sexton_workflow::Step;

use super::{Processes, invocation, not_started};
use crate::job::Failure;
use crate::{Job, Link};

impl Processes {
    /// Where a `wait` looks for a relative pattern.
    pub async fn folder_to_poll(
        &self,
        job: &Job,
        step: &Step,
        link: &dyn Link,
    ) -> Result<PathBuf, Failure> {
        if job.folder.is_none() {
            let user = self.terms(job)?.user;
            Box::pin(self.prepare_folder(job, user.as_ref(), link)).await.map_err(not_started)?;
        }
        self.directory(job, step, &[])
    }

    pub(super) fn directory(
        &self,
        job: &Job,
        step: &Step,
        env: &[(String, String)],
    ) -> Result<PathBuf, Failure> {
        let mut wanted = PathBuf::from(invocation::working_dir(job, step)?);
        if let Ok(within) = wanted.strip_prefix("~") {
            let own = invocation::last(env, "HOME").map(Into::into);
            let home = own.or_else(|| self.home.clone()).ok_or_else(|| {
                Failure::new("not_started", "`working_dir` starts with `~`, but HOME is not set")
            })?;
            wanted = home.join(within);
        }
        // A workflow's `files` are its version's only in the run's folder. A file that is waited
        // for comes from outside, and so never arrives there.
        let is_beside_file = job.workflow.files.is_empty() || !step.is_process();
        let base = match job.folder.as_ref().filter(|_| is_beside_file) {
            _ if wanted.is_absolute() => return Ok(wanted),
            Some(folder) if folder.is_dir() => folder.clone(),
            Some(folder) => {
                let why = format!(
                    "this node has no folder {}, where the workflow's file is; give every node that folder, or set `runs_on` or an absolute `working_dir`",
                    folder.display()
                );
                return Err(Failure::new("not_started", why));
            }
            None => self.folders.path_of(job.scope.run.id),
        };
        Ok(std::path::absolute(base.join(wanted)).map_err(not_started)?.components().collect())
    }
}
