//! Polls for the files of a `wait`.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use glob::{MatchOptions, Pattern};
use sexton_core::Poll;
use sexton_workflow::Output;

use crate::confine::Bounds;
use crate::job::Failure;

/// As in a shell, `*` leaves out hidden files, which is what uploads are called until they are whole.
const OPTIONS: MatchOptions = MatchOptions {
    case_sensitive: true,
    require_literal_separator: true,
    require_literal_leading_dot: true,
};
const MAX_FILES: usize = 10_000;

/// Looks once for the files that match a pattern, which starts from `folder` if it is relative.
/// It blocks.
pub fn poll(folder: &Path, pattern: &str, bounds: &Bounds) -> Result<Poll, Failure> {
    let is_name = |part: &&std::ffi::OsStr| !part.to_string_lossy().contains(['*', '?', '[']);
    let start = folder.join(PathBuf::from_iter(Path::new(pattern).iter().take_while(is_name)));
    bounds.require(&start).map_err(|why| Failure::new("confined", why))?;
    // A match names every folder that the search went through.
    let is_visible = |path: &Path| {
        let searched = path.iter().count().saturating_sub(start.iter().count());
        path.ancestors().take(searched.max(1)).all(|path| bounds.allow(path))
    };
    let whole = Path::new(&Pattern::escape(&folder.to_string_lossy())).join(pattern);
    let matches = glob::glob_with(&whole.to_string_lossy(), OPTIONS).map_err(|error| {
        Failure::new("pattern", format!("`{pattern}` is no valid pattern: {}", error.msg))
    })?;
    let (mut paths, mut hasher, mut unreadable) = (Vec::new(), DefaultHasher::new(), None);
    for found in matches {
        let path = match found {
            Ok(path) if is_visible(&path) => path,
            Ok(_) => continue,
            Err(error) if !is_visible(error.path()) => continue,
            Err(error) => {
                unreadable = Some(format!(
                    " ({} cannot be read: {})",
                    error.path().display(),
                    error.error()
                ));
                continue;
            }
        };
        // It may have been renamed since it was listed.
        let Ok(file) = path.metadata() else { continue };
        (&path, file.len(), file.mtime(), file.mtime_nsec(), file.ino()).hash(&mut hasher);
        paths.push(path.to_string_lossy().into_owned());
        if paths.len() > MAX_FILES {
            return Err(Failure::new(
                "too_large",
                format!("more than {MAX_FILES} files match `{pattern}`"),
            ));
        }
    }
    let Some(first) = paths.first() else {
        let note = format!("no file matches {pattern}{}", unreadable.unwrap_or_default());
        return Ok(Poll::NotYet { note, at_least: None });
    };
    let note = format!("{first} is there, but may still be changing");
    Ok(Poll::Files {
        fingerprint: hasher.finish(),
        paths: Output::Value(paths.into()).into(),
        note,
    })
}
