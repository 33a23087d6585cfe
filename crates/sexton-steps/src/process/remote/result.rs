//! Unpacks what a command has left on a runner. The command may have written anything there, so only
//! plain files come out, and none outside the folder.

use std::fs::File;
use std::io::{self, Read, Seek};
use std::os::unix::fs::FileExt;
use std::path::{Component, Path, PathBuf};

use tar::{Archive, Entry};

use super::super::folders::remove;
use super::super::staging::Staging;

/// For all that one command leaves.
pub const MAX_BYTES: u64 = 16 << 30;
const MAX_FILES: usize = 100_000;

/// A tar has an entry, and ends with two empty blocks. A reader does not miss them.
pub fn is_whole(tar: &File) -> bool {
    let mut end = [1; 1024];
    let length = tar.metadata().map_or(0, |meta| meta.len());
    length > 1024 && tar.read_exact_at(&mut end, length - 1024).is_ok() && end == [0; 1024]
}

/// Makes `to` a folder with `output`, `usage`, and a folder for each entry of `artifacts`, named by
/// its position.
pub fn unpack(mut tar: File, to: &Path) -> io::Result<()> {
    let staging = Staging::new(to.parent().unwrap_or(to), None)?;
    let mut room = MAX_FILES;
    tar.rewind()?;
    for entry in Archive::new(tar).entries()? {
        let entry = entry?;
        let path = plain(&entry.path()?);
        match path.strip_prefix("result").ok().and_then(Path::to_str).unwrap_or_default() {
            name @ ("output" | "usage") if entry.header().entry_type().is_file() => {
                write(&staging, name.as_ref(), entry)?;
            }
            name @ ("output" | "usage") => {
                return Err(io::Error::other(format!("its {name} is not a plain file")));
            }
            name => {
                if let Some(number) =
                    name.strip_suffix(".tar").filter(|it| it.parse::<u32>().is_ok())
                {
                    unpack_files(&staging, number.as_ref(), entry, &mut room)?;
                }
            }
        }
    }
    remove(to);
    staging.finish(to)
}

fn unpack_files(
    staging: &Staging,
    folder: &Path,
    tar: impl Read,
    room: &mut usize,
) -> io::Result<()> {
    for entry in Archive::new(tar).entries()? {
        let entry = entry?;
        let (path, kind) = (folder.join(plain(&entry.path()?)), entry.header().entry_type());
        let too_many = || io::Error::other(format!("there are more than {MAX_FILES} files"));
        *room = room.checked_sub(1).ok_or_else(too_many)?;
        if kind.is_file() {
            write(staging, &path, entry)?;
        } else if let Some(first) = entry.link_name()?.filter(|_| kind.is_hard_link()) {
            staging.link_file(&folder.join(plain(&first)), &path)?;
        }
    }
    Ok(())
}

fn write(staging: &Staging, path: &Path, mut entry: Entry<impl Read>) -> io::Result<()> {
    let mode = if entry.header().mode()? & 0o100 == 0 { 0o644 } else { 0o755 };
    let Some(mut file) = staging.create_file(path, mode)? else { return Ok(()) };
    match io::copy(&mut entry, &mut file)? == entry.size() {
        true => Ok(()),
        false => Err(io::Error::other("a file is cut short; the runner's disk may be full")),
    }
}

fn plain(path: &Path) -> PathBuf {
    path.components().filter(|part| matches!(part, Component::Normal(_))).collect()
}
