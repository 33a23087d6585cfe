//! Captures a command's standard output or standard error, in bounded memory.
//!
//! - The first 1 MiB is logged as it arrives, and the last 128 KiB when the step ends. The middle
//!   is dropped, and the log says how many bytes that was.
//! - No chunk of the log splits a character or reveals a part of a secret. Bytes that could begin a
//!   secret are held back until more arrive, and some context is kept on both sides of the gap.
//! - If the server dies, the tail and the bytes held back are lost.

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
}

impl<'a> Capture<'a> {
    pub fn new(stream: Stream, mask: &'a Mask) -> Self {
        Self { stream, mask, bytes: Vec::new(), dropped: 0, logged: 0, announced_gap: false }
    }

    /// Returns the buffer to append one read to, after dropping its middle if it has grown too
    /// large.
    pub fn buffer(&mut self) -> &mut Vec<u8> {
        let margin = self.mask.longest_match() + 4;
        if self.bytes.len() > HEAD + 4 * TAIL + 2 * margin {
            let gap = HEAD + margin..self.bytes.len() - TAIL - margin;
            self.dropped += gap.len() as u64;
            self.bytes.drain(gap);
        }
        self.bytes.reserve(self.bytes.len().clamp(1024, CHUNK));
        &mut self.bytes
    }

    /// Logs what has arrived, except for an ending that may be half a secret or half a character.
    pub fn flush(&mut self, link: &impl Link) {
        if self.logged < self.bytes.len() && !self.announced_gap {
            let decided = self.bytes.len() - self.mask.held_back(&self.bytes);
            self.log_until(self.boundary(decided.min(HEAD)), link);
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
    pub fn finish(&mut self, link: &impl Link) {
        if self.bytes.len() > HEAD + TAIL {
            self.log_until(self.boundary(HEAD), link);
            let tail = self.boundary(self.bytes.len() - TAIL).max(self.logged);
            let left_out = self.dropped + (tail - self.logged) as u64;
            link.log(
                Stream::System,
                format!("{left_out} bytes of {} were left out\n", self.stream),
            );
            self.logged = tail;
        }
        self.log_until(self.bytes.len(), link);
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
        output::text(&self.bytes, self.dropped + self.bytes.len() as u64, self.mask)
    }

    /// The last line that is not blank, masked.
    pub fn last_line(&self) -> Option<String> {
        let end = self.bytes.trim_ascii_end().len();
        let start = end.saturating_sub(4096).max(self.bytes.len().saturating_sub(TAIL)).min(end);
        let text = self.mask.excerpt(&self.bytes, self.boundary(start)..end);
        text.rsplit(['\n', '\r']).map(str::trim).find(|line| !line.is_empty()).map(str::to_owned)
    }

    fn log_until(&mut self, end: usize, link: &impl Link) {
        while self.logged < end {
            let full = self.logged + CHUNK;
            let next = if full < end { self.boundary(full) } else { end };
            let text = self.mask.excerpt(&self.bytes, self.logged..next);
            self.logged = next;
            if !text.is_empty() {
                link.log(self.stream, text);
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
