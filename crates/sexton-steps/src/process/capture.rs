//! Captures a command's standard output or standard error, in bounded memory.
//!
//! - The first 1 MiB is logged as it arrives, and the last 128 KiB when the step ends. The middle
//!   is dropped, and the log says how many bytes that was.
//! - No chunk of the log splits a character or reveals a part of a secret. Bytes that could begin a
//!   secret are held back until more arrive, and some context is kept on both sides of the gap.
//! - A server that attaches is given the stream from its start, and logs what is not stored yet.

use sexton_net::Mask;
use sexton_workflow::Output;

use crate::{Link, Stream, output};

/// How much of a stream is logged as it arrives. It is also the largest output.
const HEAD: usize = Output::MAX_BYTES;
/// How much of a stream's end is logged when the step has ended.
const TAIL: usize = 128 << 10;
/// The most that one call of [`Link::log`] is given, before masking.
const CHUNK: usize = 64 << 10;

pub struct Capture<'a> {
    stream: Stream,
    mask: &'a Mask,
    /// The head and the tail, each with a margin, to recognise a secret that the gap would split.
    bytes: Vec<u8>,
    /// How many bytes were dropped between the head and the tail.
    dropped: u64,
    logged: usize,
    announced_gap: bool,
    /// How much of the stream an earlier server has logged.
    stored: u64,
    /// A part of unknown length is missing.
    is_incomplete: bool,
}

impl<'a> Capture<'a> {
    pub fn new(stream: Stream, mask: &'a Mask, stored: u64) -> Self {
        let (bytes, dropped, logged, is_incomplete) = Default::default();
        let announced_gap = stored >= HEAD as u64;
        Self { stream, mask, bytes, dropped, logged, announced_gap, stored, is_incomplete }
    }

    /// How much of the stream's start it needs, and how much of its end.
    pub fn recorded(&self) -> (usize, usize) {
        let margin = self.mask.longest_match() + 4;
        (HEAD + margin, TAIL + margin)
    }

    pub fn push(&mut self, bytes: &[u8]) {
        self.bytes.extend_from_slice(bytes);
        let (head, tail) = self.recorded();
        if self.bytes.len() > head + 4 * tail {
            self.dropped += self.bytes.drain(head..self.bytes.len() - tail).len() as u64;
        }
    }

    /// Counts bytes that were dropped after the head, before they got here.
    pub fn gap(&mut self, length: u64) {
        self.dropped += length;
    }

    /// Notes that some of the stream is lost, so that it cannot pass for a whole output.
    pub fn lose(&mut self) {
        (self.is_incomplete, self.stored) = (true, 0);
    }

    /// Logs what has arrived, except for an ending that may be half a secret or half a character.
    pub fn flush(&mut self, link: &dyn Link) {
        if self.logged < self.bytes.len() && !self.announced_gap {
            let decided = self.bytes.len() - self.mask.held_back(&self.bytes);
            self.log_until(self.boundary(decided.min(HEAD)), 0, link);
            if decided > HEAD {
                self.announced_gap = true;
                let note = format!(
                    "{} has passed 1 MiB; its end follows when the step ends\n",
                    self.stream
                );
                link.log(Stream::System, note);
            }
        }
    }

    /// Logs the rest, once the stream has ended.
    pub fn finish(&mut self, link: &dyn Link) {
        if self.bytes.len() > HEAD + TAIL {
            self.log_until(self.boundary(HEAD), 0, link);
            let tail = self.boundary(self.bytes.len() - TAIL).max(self.logged);
            let left_out = self.dropped + (tail - self.logged) as u64;
            if self.stored <= self.logged as u64 {
                let note = format!("{left_out} bytes of {} were left out\n", self.stream);
                link.log(Stream::System, note);
            }
            self.logged = tail;
        }
        self.log_until(self.bytes.len(), self.dropped, link);
    }

    /// How many bytes of the stream are kept.
    pub fn size(&self) -> usize {
        self.bytes.len()
    }

    /// What is kept of the stream, not masked.
    pub fn raw(&self) -> &[u8] {
        &self.bytes
    }

    /// The stream as a step's output.
    pub fn output(&self) -> Output {
        let make = if self.is_incomplete { output::cut } else { output::text };
        make(&self.bytes, self.dropped + self.bytes.len() as u64, self.mask)
    }

    /// The last line that is not blank, masked.
    pub fn last_line(&self) -> Option<String> {
        let end = self.bytes.trim_ascii_end().len();
        let start = end.saturating_sub(4096).max(self.bytes.len().saturating_sub(TAIL)).min(end);
        let text = self.mask.excerpt(&self.bytes, self.boundary(start)..end);
        text.rsplit(['\n', '\r']).map(str::trim).find(|line| !line.is_empty()).map(str::to_owned)
    }

    /// `skipped` is how much of the stream before `end` is not in the buffer.
    fn log_until(&mut self, end: usize, skipped: u64, link: &dyn Link) {
        self.logged = self.logged.max(self.stored.saturating_sub(skipped).min(end as u64) as usize);
        while self.logged < end {
            let full = self.logged + CHUNK;
            let next = if full < end { self.boundary(full) } else { end };
            let text = self.mask.excerpt(&self.bytes, self.logged..next);
            self.logged = next;
            if !text.is_empty() {
                link.log_output(self.stream, text, skipped + next as u64);
            }
        }
    }

    /// Moves `at` back to the start of a character, if it is inside one.
    fn boundary(&self, at: usize) -> usize {
        let splits = |start: &usize| {
            str::from_utf8(&self.bytes[*start..at])
                .is_err_and(|error| error.valid_up_to() == 0 && error.error_len().is_none())
        };
        (at.saturating_sub(3)..at).find(splits).unwrap_or(at)
    }
}
