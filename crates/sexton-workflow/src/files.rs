//! Which files in a folder are workflows.

use std::ffi::OsStr;
use std::path::Path;

/// Whether a file or a folder is passed over, with all that it holds: its name starts with `.`
/// or `_`. That is the place for data, scenarios and editors' own files.
pub fn is_ignored(name: &OsStr) -> bool {
    matches!(name.as_encoded_bytes().first(), Some(b'.' | b'_'))
}

/// Whether the name ends as a workflow file's does.
pub fn is_workflow_file(path: &Path) -> bool {
    let extension = path.extension().unwrap_or_default();
    ["yaml", "yml", "json"].iter().any(|known| extension.eq_ignore_ascii_case(known))
}
