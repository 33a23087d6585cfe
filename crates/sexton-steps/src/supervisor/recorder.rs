//! A keeper's side of a spool: copies the command's pipes into it, in bounded space.

use std::fs::File;
use std::io::{self, ErrorKind, PipeReader, PipeWriter, Read, Write};
use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::fs::fchown;
use std::os::unix::net::UnixStream;

use nix::fcntl::{FcntlArg, OFlag, fcntl};

use super::protocol::{Launch, Termination};
use super::spool::{Event, Frame};

/// The most reads from a pipe after the command has ended. They take more than a pipe holds, so
/// only a writer that escaped the keeper can use them up.
const LAST_READS: usize = 32;

pub struct Recorder {
    spool: File,
    /// Frames for which the disk has had no room.
    unwritten: Vec<u8>,
    streams: Vec<Tap>,
    buffer: Vec<u8>,
}

/// One of the command's streams. Its head is recorded as it arrives, and its tail at the end.
struct Tap {
    pipe: Option<PipeReader>,
    head_left: usize,
    tail: Vec<u8>,
    tail_length: usize,
    dropped: u64,
}

impl Recorder {
    pub fn new(spool: File) -> Self {
        Self { spool, unwritten: Vec::new(), streams: Vec::new(), buffer: Vec::new() }
    }

    /// Makes the pipe for standard output, and at the second call for standard error.
    pub fn tap(&mut self, launch: &Launch) -> io::Result<PipeWriter> {
        let (reader, writer) = io::pipe()?;
        fcntl(&reader, FcntlArg::F_SETFL(OFlag::O_NONBLOCK))?;
        // Linux checks a pipe's owner when a script opens `/dev/stdout`.
        if let Some(user) = launch.user.as_ref().filter(|_| cfg!(target_os = "linux")) {
            fchown(&writer, Some(user.uid), Some(user.gid))?;
        }
        let (pipe, (head_left, tail_length)) = (Some(reader), launch.recorded);
        self.streams.push(Tap { pipe, head_left, tail: Vec::new(), tail_length, dropped: 0 });
        Ok(writer)
    }

    /// The pipes that are still open.
    pub fn pipes(&self) -> [Option<BorrowedFd<'_>>; 2] {
        [0, 1].map(|stream| Some(self.streams.get(stream)?.pipe.as_ref()?.as_fd()))
    }

    /// Reads a stream once. Returns whether there may be more.
    pub fn read(&mut self, stream: usize) -> bool {
        let tap = &mut self.streams[stream];
        let Some(pipe) = &mut tap.pipe else { return false };
        self.buffer.resize(64 << 10, 0);
        let length = match pipe.read(&mut self.buffer) {
            Err(error) if error.kind() == ErrorKind::WouldBlock => return false,
            Ok(length @ 1..) => length,
            _ => {
                tap.pipe = None;
                return false;
            }
        };
        let (head, rest) = self.buffer[..length].split_at(length.min(tap.head_left));
        tap.head_left -= head.len();
        tap.tail.extend(rest);
        if tap.tail.len() > 4 * tap.tail_length {
            tap.dropped += tap.tail.drain(..tap.tail.len() - tap.tail_length).len() as u64;
        }
        if !head.is_empty() {
            Frame::Output(stream, head).append_to(&mut self.unwritten);
        }
        true
    }

    pub fn note(&mut self, event: Event) {
        Frame::Event(event).append_to(&mut self.unwritten);
    }

    pub fn flush(&mut self) {
        while !self.unwritten.is_empty()
            && let Ok(length @ 1..) = self.spool.write(&self.unwritten)
        {
            self.unwritten.drain(..length);
        }
    }

    /// Records the rest and the end. What the disk has no room for goes straight to the server.
    pub fn finish(mut self, termination: Termination, mut control: &UnixStream) {
        for stream in 0..self.streams.len() {
            let _ = (0..LAST_READS).all(|_| self.read(stream));
            let Tap { tail, dropped, .. } = &self.streams[stream];
            if *dropped > 0 {
                Frame::Event(Event::Gap(stream, *dropped)).append_to(&mut self.unwritten);
            }
            if !tail.is_empty() {
                Frame::Output(stream, tail).append_to(&mut self.unwritten);
            }
        }
        self.note(Event::Ended(termination));
        self.flush();
        let _ = control.write_all(&self.unwritten);
    }
}
