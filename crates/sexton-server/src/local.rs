//! How the command line finds a server of the same user with no set-up.

use std::io;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

/// The address and token of the server that started last, kept in its user's home.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct LocalServer {
    pub url: String,
    pub token: String,
}

impl LocalServer {
    pub(crate) fn path() -> Option<PathBuf> {
        let state =
            std::env::var_os("XDG_STATE_HOME").map(PathBuf::from).filter(|path| path.is_absolute());
        Some(
            state
                .or_else(|| Some(std::env::home_dir()?.join(".local/state")))?
                .join("sexton/server.json"),
        )
    }

    pub fn find() -> Option<Self> {
        serde_json::from_slice(&std::fs::read(Self::path()?).ok()?).ok()
    }

    pub(crate) fn announce(&self) -> io::Result<()> {
        let path = Self::path().ok_or(io::ErrorKind::NotFound)?;
        path.parent().map_or(Ok(()), std::fs::create_dir_all)?;
        crate::data::write_private(&path, &serde_json::to_vec(self)?)
    }

    /// Removes the file, unless a later server has replaced it.
    pub(crate) fn withdraw(&self) {
        if let Some(path) = Self::path().filter(|_| Self::find().as_ref() == Some(self)) {
            // If the file stays, the command line only reports that the server does not answer.
            let _ = std::fs::remove_file(path);
        }
    }
}
