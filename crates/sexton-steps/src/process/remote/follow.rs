//! Follows a command on a runner to its end, through any number of cut connections.

use std::fs::File;
use std::io::Seek;
use std::pin::pin;
use std::sync::OnceLock;
use std::time::Duration;

use tokio::sync::mpsc;
use tokio::time::{Instant, sleep, sleep_until};
use tokio_util::sync::CancellationToken;

use super::super::watch::{TICK, Watch};
use super::calls::{Calls, pause};
use super::marks::Marks;
use crate::job::Failure;
use crate::runners::{Place, State, Trouble};
use crate::supervisor::protocol::Termination;

/// How long a log may be empty before its command is taken not to have been launched.
const SILENCE: Duration = Duration::from_secs(3);
/// How long the rest of standard output may take, once the end is known.
const DRAINING: Duration = Duration::from_secs(10);
/// How long after its grace a keeper may take to report, before everything there is removed.
const LAST_WORD: Duration = Duration::from_secs(10);

pub struct Following<'a> {
    pub calls: &'a Calls<'a>,
    pub grace: Duration,
    /// Why the server wants the command stopped.
    cause: OnceLock<Termination>,
    begun: CancellationToken,
    bad_usage: CancellationToken,
}

pub struct End {
    pub termination: Result<Termination, Failure>,
    /// The keeper has reported it, so nothing of the command's is left running.
    pub is_reported: bool,
    pub has_files: bool,
}

impl End {
    fn unreported(termination: Result<Termination, Failure>) -> Self {
        Self { termination, is_reported: false, has_files: false }
    }
}

impl<'a> Following<'a> {
    pub fn new(calls: &'a Calls, grace: Duration) -> Self {
        let (cause, begun, bad_usage) = Default::default();
        Self { calls, grace, cause, begun, bad_usage }
    }

    /// Launches the command unless it `attaches`, or when it turns out not to have begun. It is
    /// stopped once `interruption` is ready.
    pub async fn to_the_end(
        &self,
        watch: &mut Watch<'_>,
        attaches: bool,
        package: impl Future<Output = Result<File, Failure>>,
        interruption: impl Future<Output = Termination>,
    ) -> End {
        let stopping = async {
            let cause = self.bad_usage.run_until_cancelled(interruption).await;
            let cause = self.cause.get_or_init(|| cause.unwrap_or(Termination::Stopped));
            self.begun.cancelled().await;
            let stop = |place: std::sync::Arc<dyn Place>| async move {
                place.stop(&self.calls.name).await
            };
            let _ = self.calls.make(usize::MAX, stop).await;
            sleep(self.grace + LAST_WORD).await;
            End::unreported(Ok(cause.clone()))
        };
        tokio::select! {
            biased;
            end = self.follow(watch, attaches, package) => end,
            end = stopping => end,
        }
    }

    async fn follow(
        &self,
        watch: &mut Watch<'_>,
        attaches: bool,
        package: impl Future<Output = Result<File, Failure>>,
    ) -> End {
        let (calls, mut marks) = (self.calls, Marks::new(&self.calls.name));
        let (mut package, mut packed) = (pin!(package), None);
        let (mut launches, mut refusal, mut is_cut) = (!attaches, None, false);
        let mut last_state = None;
        for tries in 0.. {
            if !calls.runners.has(calls.runner) {
                watch.note(&format!("the runner `{}` has been deleted", calls.runner));
                break;
            }
            if launches {
                if let Some(ended) = refusal.take().map(Err).or(self.cause.get().cloned().map(Ok)) {
                    return End::unreported(ended);
                }
                let file = match &packed {
                    Some(file) => file,
                    None => match (&mut package).await {
                        Ok(file) => packed.insert(file),
                        Err(failure) => return End::unreported(Err(failure)),
                    },
                };
                // Only the log can tell whether a launch that failed has had no effect.
                let failed = self.launch(file).await.err().filter(|it| !it.is_passing);
                refusal = failed.map(|trouble| calls.failure(trouble));
            }
            let followed = self.read_log(&mut marks, watch, &mut is_cut).await;
            packed.take_if(|_| marks.has_begun);
            launches = !marks.has_begun && followed.is_ok();
            match followed {
                Ok(state) if (marks.end.is_some() && marks.is_drained) || last_state.is_some() => {
                    return self.end(marks, last_state.unwrap_or(state), refusal, watch);
                }
                // A stream may end before the log does, so it is read once more.
                Ok(state) if marks.end.is_some() || state != State::Alive => {
                    (last_state, launches) = (Some(state), false);
                    continue;
                }
                Ok(_) => {}
                Err(_) if is_cut => {}
                Err(trouble) => {
                    is_cut = true;
                    watch.note(&format!("{}; trying again", calls.failure(trouble).message));
                }
            }
            sleep(pause(if is_cut { tries } else { 0 })).await;
        }
        End::unreported(Ok(Termination::Abandoned))
    }

    async fn launch(&self, mut package: &File) -> Result<(), Trouble> {
        package.rewind()?;
        self.calls.place()?.launch(&self.calls.name, package.try_clone()?).await
    }

    /// Reads the log over one connection, until it has said all that is needed.
    async fn read_log(
        &self,
        marks: &mut Marks,
        watch: &mut Watch<'_>,
        is_cut: &mut bool,
    ) -> Result<State, Trouble> {
        marks.restart(watch);
        let (place, (log, mut chunks)) = (self.calls.place()?, mpsc::channel(4));
        let mut followed = place.follow(&self.calls.name, &log);
        let (mut flush_at, mut give_up_at) = (None, Instant::now() + SILENCE);
        let mut has_end = false;
        loop {
            tokio::select! {
                biased;
                () = sleep_until(flush_at.unwrap_or(give_up_at)), if flush_at.is_some() => {
                    flush_at = None;
                    watch.flush();
                    if watch.meter.problem.is_some() {
                        self.bad_usage.cancel();
                    }
                }
                Some((channel, bytes)) = chunks.recv() => {
                    marks.take(channel, &bytes, watch);
                    flush_at.get_or_insert_with(|| Instant::now() + TICK);
                    *is_cut = false;
                }
                state = &mut followed => {
                    while let Ok((channel, bytes)) = chunks.try_recv() {
                        marks.take(channel, &bytes, watch);
                    }
                    watch.flush();
                    return state;
                }
                () = sleep_until(give_up_at), if has_end || !marks.has_begun => return Ok(State::Alive),
            }
            if marks.has_begun {
                self.begun.cancel();
            }
            // Only the place knows who else has stopped it.
            if marks.end.as_ref().is_some_and(|(how, _)| how != "terminated") {
                if marks.is_drained {
                    return Ok(State::Alive);
                }
                (has_end, give_up_at) = (true, Instant::now() + DRAINING);
            }
        }
    }

    fn end(
        &self,
        mut marks: Marks,
        state: State,
        refusal: Option<Failure>,
        watch: &mut Watch<'_>,
    ) -> End {
        let outside = match &state {
            State::Gone(Some(failure)) => Err(failure.clone()),
            _ => Ok(Termination::Abandoned),
        };
        let (how, has_files) = match (marks.end.take(), state) {
            (Some(end), _) => end,
            (None, State::Succeeded { has_files }) => ("0".into(), has_files),
            (None, _) => {
                return End::unreported(refusal.filter(|_| !marks.has_begun).map_or(outside, Err));
            }
        };
        if !marks.is_drained {
            marks.lose(watch);
        }
        let termination = match (marks.refusal, how.as_str()) {
            (Some(why), _) => Ok(Termination::NotStarted(why)),
            (_, "stopped") => Ok(self.cause.get().cloned().unwrap_or(Termination::Stopped)),
            (_, "late") => Ok(Termination::TimedOut),
            (_, "memory") => Err(Failure::out_of_memory()),
            (_, code) => code.parse().map(Termination::Exited).or(outside),
        };
        End { termination, is_reported: true, has_files }
    }
}
