//! Reads a command's log on a runner: its own two streams, and the marks that `keeper.sh` puts among
//! them.
//!
//! A mark is `\x1e`, the command's name, a colon and the rest of the line. It may stand within a line
//! of the command's. Each connection sends the log from its start, so what is known is skipped.

use super::super::watch::Watch;
use crate::Stream;

/// More than the keeper puts in a mark.
const LONGEST: usize = 16 << 10;

#[derive(Default)]
pub struct Marks {
    prefix: Vec<u8>,
    /// For each channel, what could be the start of a mark.
    unread: [Vec<u8>; 2],
    /// How much of each stream the watch has, and how much this connection has sent.
    known: [u64; 2],
    sent: [u64; 2],
    /// Whether this connection has sent anything yet.
    has_head: bool,
    pub has_begun: bool,
    pub refusal: Option<String>,
    /// The exit code or the cause of the end, and whether there are files to fetch.
    pub end: Option<(String, bool)>,
    /// All of standard output has arrived.
    pub is_drained: bool,
}

impl Marks {
    pub fn new(name: &str) -> Self {
        Self { prefix: format!("\x1e{name}:").into(), ..Self::default() }
    }

    /// Gets ready for another connection.
    pub fn restart(&mut self, watch: &mut Watch) {
        (self.unread, self.sent, self.has_head) = Default::default();
        watch.meter.restart();
    }

    pub fn take(&mut self, channel: usize, bytes: &[u8], watch: &mut Watch) {
        let mut unread = std::mem::take(&mut self.unread[channel]);
        unread.extend(bytes);
        let (mut rest, mut from) = (&unread[..], 0);
        while let Some(at) = rest[from..].iter().position(|byte| *byte == self.prefix[0]) {
            let (before, mark) = rest.split_at(from + at);
            let length = mark.len().min(self.prefix.len());
            let is_mark = mark[..length] == self.prefix[..length];
            let end = is_mark.then(|| mark.iter().take(LONGEST).position(|byte| *byte == b'\n'));
            match end {
                Some(Some(end)) => {
                    self.pass(channel, before, watch);
                    self.obey(&mark[length..end], watch);
                    (rest, from) = (&mark[end + 1..], 0);
                }
                Some(None) if mark.len() < LONGEST => {
                    self.unread[channel] = mark.to_vec();
                    rest = before;
                    break;
                }
                _ => from += at + 1,
            }
        }
        self.pass(channel, rest, watch);
    }

    fn pass(&mut self, stream: usize, bytes: &[u8], watch: &mut Watch) {
        if bytes.is_empty() {
            return;
        }
        self.check_head(watch);
        let skipped = self.known[stream].saturating_sub(self.sent[stream]).min(bytes.len() as u64);
        self.sent[stream] += bytes.len() as u64;
        self.known[stream] = self.known[stream].max(self.sent[stream]);
        watch.streams[stream].push(&bytes[skipped as usize..]);
    }

    /// A log that does not start with the keeper's first mark has been rotated.
    fn check_head(&mut self, watch: &mut Watch) {
        if !std::mem::replace(&mut self.has_head, true) {
            self.lose(watch);
        }
    }

    pub fn lose(&mut self, watch: &mut Watch) {
        self.known = [0; 2];
        watch.streams.iter_mut().for_each(|stream| stream.lose());
        let note = "the runner no longer has the whole log, so lines may be missing or repeated\n";
        watch.link.log(Stream::System, note.into());
    }

    fn obey(&mut self, mark: &[u8], watch: &mut Watch) {
        let word = mark.iter().take_while(|byte| byte.is_ascii_lowercase()).count();
        let (word, rest) = mark.split_at(word);
        // A quoted line is whole after a `.`, and goes on after a `+`.
        let text = match rest {
            [b'.', line @ ..] => [line, b"\n"].concat(),
            [_, text @ ..] => text.to_vec(),
            [] => Vec::new(),
        };
        self.has_head |= word == b"begin";
        self.check_head(watch);
        self.has_begun = true;
        let words = String::from_utf8_lossy(&text);
        match word {
            b"err" => self.pass(1, &text, watch),
            b"usage" => watch.meter.push(&text, false),
            b"note" => watch.note(&words),
            b"refused" => self.refusal = Some(words.into()),
            b"drained" => self.is_drained = true,
            b"end" => {
                let (how, more) = words.split_once(' ').unwrap_or((&words, ""));
                self.end = Some((how.into(), more == "fetch"));
            }
            _ => {}
        }
    }
}
