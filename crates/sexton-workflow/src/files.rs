//! Which files in a folder are workflows.

use std::ffi::OsStr;
use std::io;
use std::path::{Path, PathBuf};

/// The workflow files under a folder, in order of their paths. A folder inside it that cannot be
/// listed is given as if it were a file, so that it is reported alone when it is read.
pub fn workflow_files(folder: &Path) -> io::Result<Vec<PathBuf>> {
    let walk = walkdir::WalkDir::new(folder).sort_by_file_name().into_iter();
    let mut files = Vec::new();
    for entry in walk.filter_entry(|entry| entry.depth() == 0 || !is_ignored(entry.file_name())) {
        match entry {
            Ok(entry) => files.extend(
                Some(entry.into_path()).filter(|path| is_workflow_file(path) && path.is_file()),
            ),
            Err(error) if error.depth() == 0 => return Err(error.into()),
            Err(error) => files.extend(error.path().map(Path::to_owned)),
        }
    }
    Ok(files)
}

/// Whether a file or a folder is passed over, with all that it holds: its name starts with `.`
/// or `_`. That is the place for data, scenarios and editors' own files.
fn is_ignored(name: &OsStr) -> bool {
    matches!(name.as_encoded_bytes().first(), Some(b'.' | b'_'))
}

/// Whether the name ends as a workflow file's does.
pub fn is_workflow_file(path: &Path) -> bool {
    let extension = path.extension().unwrap_or_default();
    ["yaml", "yml", "json"].iter().any(|known| extension.eq_ignore_ascii_case(known))
}
