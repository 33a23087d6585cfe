//! The files that a command and the server exchange.

use std::fs::{File, OpenOptions};
use std::io::{self, ErrorKind, Write};
use std::os::unix::fs::{MetadataExt, OpenOptionsExt, fchown};
use std::path::{Path, PathBuf};

use nix::libc::{O_NOFOLLOW, O_NONBLOCK};

pub struct CommandFiles {
    pub stem: PathBuf,
    pub owner: Option<(u32, u32)>,
}

impl CommandFiles {
    pub fn within(folder: &Path, owner: Option<(u32, u32)>) -> Self {
        Self { stem: folder.join("step"), owner }
    }

    /// Names a file, without making it: most commands never write theirs.
    pub fn get(&self, kind: CommandFile) -> StepFile {
        StepFile { path: self.stem.with_added_extension(kind.to_string()), owner: self.owner }
    }
}

#[derive(Clone, Copy, strum::Display)]
#[strum(serialize_all = "snake_case")]
pub enum CommandFile {
    Output,
    Usage,
    Script,
}

pub struct StepFile {
    pub path: PathBuf,
    pub owner: Option<(u32, u32)>,
}

impl StepFile {
    pub fn write(&self, text: &str) -> io::Result<()> {
        let mut file =
            OpenOptions::new().write(true).create_new(true).mode(0o600).open(&self.path)?;
        if let Some((uid, gid)) = self.owner {
            fchown(&file, Some(uid), Some(gid))?;
        }
        file.write_all(text.as_bytes())
    }

    /// Opens the file, if the step has made it, and returns its size too. The server may have more
    /// rights than the step, so this follows no symbolic link and reads no other user's file.
    pub fn open(&self) -> io::Result<Option<(File, u64)>> {
        let opened =
            OpenOptions::new().read(true).custom_flags(O_NOFOLLOW | O_NONBLOCK).open(&self.path);
        let file = match opened {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
            opened => opened?,
        };
        let meta = file.metadata()?;
        if !meta.is_file() || self.owner.is_some_and(|(uid, _)| meta.uid() != uid) {
            return Err(io::Error::other("it is not a plain file of the step's own"));
        }
        Ok(Some((file, meta.len())))
    }
}
