//! A command's spool: the file in which its keeper records its output and its end.
//!
//! - The keeper holds a lock on it. A spool that has no lock and no end has lost its keeper.
//! - It is a row of frames: a byte for the kind, four for the length, and the content. A later
//!   release reads the spools of an earlier one, so a reader skips what it does not know.
//! - A file beside it asks the keeper to stop the command.

use std::fs::{File, OpenOptions};
use std::io::{self, Read, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::protocol::Termination;
use super::tree::Leader;

const STDOUT: u8 = 1;
const STDERR: u8 = 2;
const MEMO: u8 = 3;
const EVENT: u8 = 4;

pub enum Frame<'a> {
    /// Bytes of standard output (0) or standard error (1).
    Output(usize, &'a [u8]),
    /// The secrets that the command was given, encrypted. It is the first frame, if there is one.
    Memo(&'a [u8]),
    Event(Event),
}

#[derive(Serialize, Deserialize)]
pub enum Event {
    Started(Leader),
    /// This many bytes of a stream are left out here.
    Gap(usize, u64),
    /// All of its processes are gone.
    Ended(Termination),
}

impl Frame<'_> {
    pub fn append_to(&self, bytes: &mut Vec<u8>) {
        let (kind, content) = match self {
            Self::Output(stream, content) => ([STDOUT, STDERR][*stream], *content),
            Self::Memo(content) => (MEMO, *content),
            Self::Event(event) => (EVENT, &serde_json::to_vec(event).unwrap_or_default()[..]),
        };
        bytes.push(kind);
        bytes.extend((content.len() as u32).to_le_bytes());
        bytes.extend(content);
    }
}

pub fn stop_file(spool: &Path) -> PathBuf {
    spool.with_extension("stop")
}

/// Makes a spool, and returns the locked file for its keeper.
pub fn create(path: &Path, memo: Option<&[u8]>) -> io::Result<File> {
    let mut file = OpenOptions::new().append(true).create(true).mode(0o600).open(path)?;
    file.try_lock()?;
    let mut bytes = Vec::new();
    memo.into_iter().for_each(|memo| Frame::Memo(memo).append_to(&mut bytes));
    file.write_all(&bytes)?;
    Ok(file)
}

pub struct Reader {
    file: File,
    /// The start of a frame whose end has not been written yet.
    unread: Vec<u8>,
}

impl Reader {
    pub fn open(path: &Path) -> io::Result<Self> {
        Ok(Self { file: File::open(path)?, unread: Vec::new() })
    }

    pub fn has_keeper(&self) -> bool {
        self.file.try_lock_shared().is_err()
    }

    /// Passes on the frames that have been added, and then those in `rest`.
    pub fn read(&mut self, rest: &[u8], mut each: impl FnMut(Frame)) -> io::Result<()> {
        // `take` spares two system calls that ask for the file's size.
        (&self.file).take(u64::MAX).read_to_end(&mut self.unread)?;
        self.unread.extend(rest);
        let mut left = &self.unread[..];
        while let Some(([kind, length @ ..], after)) = left.split_first_chunk::<5>()
            && let Some((content, after)) =
                after.split_at_checked(u32::from_le_bytes(*length) as usize)
        {
            let frame = match *kind {
                STDOUT => Some(Frame::Output(0, content)),
                STDERR => Some(Frame::Output(1, content)),
                MEMO => Some(Frame::Memo(content)),
                EVENT => serde_json::from_slice(content).ok().map(Frame::Event),
                _ => None,
            };
            frame.into_iter().for_each(&mut each);
            left = after;
        }
        self.unread = left.to_vec();
        Ok(())
    }
}
