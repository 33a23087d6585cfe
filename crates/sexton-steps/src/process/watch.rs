//! What a running command tells: its two streams and its usage.

use std::time::Duration;

use sexton_net::Mask;
use sexton_workflow::Usage;

use super::capture::Capture;
use super::usage::Meter;
use crate::{CommandHandle, Job, Link, Stream};

/// How often logs and usage are passed on.
pub const TICK: Duration = Duration::from_millis(100);

pub struct Watch<'a> {
    pub link: &'a dyn Link,
    pub mask: &'a Mask,
    /// Standard output and standard error.
    pub streams: [Capture<'a>; 2],
    pub meter: Meter,
}

impl<'a> Watch<'a> {
    pub fn new(job: &Job, command: &CommandHandle, link: &'a dyn Link, mask: &'a Mask) -> Self {
        let streams = [(Stream::Stdout, command.logged[0]), (Stream::Stderr, command.logged[1])];
        let streams = streams.map(|(stream, stored)| Capture::new(stream, mask, stored));
        Self { link, mask, streams, meter: Meter::new(job, command.state.used) }
    }

    /// Logs a line of Sexton's own.
    pub fn note(&self, line: &str) {
        self.link.log(Stream::System, self.mask.text(line.trim_end()) + "\n");
    }

    /// Passes on what has arrived.
    pub fn flush(&mut self) {
        self.streams.iter_mut().for_each(|stream| stream.flush(self.link));
        let used = self.meter.unreported();
        if used != Usage::default() {
            self.link.usage(used);
        }
    }

    /// Logs the rest, once the command has ended.
    pub fn finish(&mut self) {
        self.streams.iter_mut().for_each(|stream| stream.finish(self.link));
    }
}
