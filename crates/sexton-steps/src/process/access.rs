//! What the `run_as` user may read. The server is then root, and must not read more on its behalf.

use std::fs::{self, File, Metadata, OpenOptions};
use std::io::{self, ErrorKind};
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::Path;

use nix::libc::{O_NOFOLLOW, O_NONBLOCK};

use crate::supervisor::protocol::User;

const READ: u32 = 0o4;
const ENTER: u32 = 0o1;

/// Whether the user certainly cannot enter the folder. Groups are not looked up, so a folder that
/// is open to its group counts as open.
pub fn denies_entry(folder: &Path, user: &User) -> bool {
    fs::metadata(folder).is_ok_and(|meta| meta.uid() != user.uid && meta.mode() & 0o011 == 0)
}

/// Opens a plain file, if `user` certainly could. `path` must hold no symbolic link.
pub fn open_as(user: Option<&User>, path: &Path) -> io::Result<(File, Metadata)> {
    let file = OpenOptions::new().read(true).custom_flags(O_NOFOLLOW | O_NONBLOCK).open(path)?;
    let meta = file.metadata()?;
    if !meta.is_file() {
        return Err(io::Error::other("it is not a plain file"));
    }
    let Some(user) = user.filter(|user| user.uid != meta.uid()) else { return Ok((file, meta)) };
    let is_open = |folder: &Path| fs::metadata(folder).is_ok_and(|it| grants(&it, user, ENTER));
    if grants(&meta, user, READ) && path.ancestors().skip(1).all(is_open) {
        return Ok((file, meta));
    }
    let why = format!("`{}`, who runs commands, may not read it", user.name.to_string_lossy());
    Err(io::Error::new(ErrorKind::PermissionDenied, why))
}

/// Of the user's groups, only the primary one counts.
fn grants(meta: &Metadata, user: &User, right: u32) -> bool {
    let shift = if meta.gid() == user.gid { 3 } else { 0 };
    meta.uid() == user.uid || meta.mode() & (right << shift) != 0
}
