//! Calls to the place of one command, which are made again while it is out of reach.

use std::sync::Arc;
use std::time::Duration;

use sexton_core::RunId;

use crate::Runners;
use crate::job::Failure;
use crate::runners::{Place, Trouble};

const FIRST_PAUSE: Duration = Duration::from_millis(200);
const LONGEST_PAUSE: Duration = Duration::from_secs(5);

/// How long to wait after this many tries that led nowhere.
pub fn pause(tries: usize) -> Duration {
    (FIRST_PAUSE * (1 << tries.min(8))).min(LONGEST_PAUSE)
}

pub struct Calls<'a> {
    pub runners: &'a Runners,
    pub runner: &'a str,
    pub run: RunId,
    /// The command's name there.
    pub name: String,
}

impl Calls<'_> {
    /// The place as its settings are now, since a key may be changed while a command runs.
    pub fn place(&self) -> Result<Arc<dyn Place>, Trouble> {
        self.runners.place(self.runner)
    }

    /// What the run shows of some trouble. A private cause goes to the server's log instead.
    pub fn failure(&self, trouble: Trouble) -> Failure {
        if !trouble.is_private || self.runners.shows_causes {
            return trouble.at(self.runner);
        }
        let problem = trouble.problem(self.runner);
        tracing::warn!("run {}: {problem}", self.run);
        Failure::new(Trouble::REASON, format!("{} (the server's log says why)", problem.verdict))
    }

    /// Makes a call, and up to `retries` more while its trouble may pass. With no limit, all trouble
    /// may, until the runner is deleted.
    pub async fn make<T, F>(
        &self,
        retries: usize,
        call: impl Fn(Arc<dyn Place>) -> F,
    ) -> Result<T, Trouble>
    where
        F: Future<Output = Result<T, Trouble>>,
    {
        let mut tries = 0;
        loop {
            let trouble = match self.place().map(&call) {
                Ok(answer) => match answer.await {
                    Ok(answer) => return Ok(answer),
                    Err(trouble) => trouble,
                },
                Err(trouble) => trouble,
            };
            let may_pass =
                trouble.is_passing || (retries == usize::MAX && self.runners.has(self.runner));
            if !may_pass || tries == retries {
                return Err(trouble);
            }
            tokio::time::sleep(pause(tries)).await;
            tries += 1;
        }
    }

    pub async fn remove(&self, retries: usize) -> Result<(), Trouble> {
        self.make(retries, |place| async move { place.remove(&self.name).await }).await
    }
}
