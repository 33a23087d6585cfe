//! Finds the files that an entry of `artifacts` or `files` names, and never one outside its folder.
//!
//! An entry is a file, a folder with all that is in it, or a pattern as in a shell. A link is
//! followed if it ends inside the folder, and is a problem if it does not.

use std::collections::{BTreeMap, HashSet};
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use glob::{MatchOptions, Pattern};
use walkdir::{DirEntry, WalkDir};

use crate::problem::quote;

const LONGEST_PATH: usize = 1000;
/// Left out of a folder's contents. `.sexton` holds a server's keys, and the rest change by themselves.
const LEFT_OUT: [&str; 4] = [".git", ".sexton", "__pycache__", ".DS_Store"];
const AS_IN_A_SHELL: MatchOptions = MatchOptions {
    case_sensitive: true,
    require_literal_separator: true,
    require_literal_leading_dot: true,
};

/// Returns a relative path without its `.` parts and extra slashes, or says why it is not allowed.
/// The folder itself is the empty path.
pub fn inner_path(text: &str) -> Result<String, String> {
    let parts = Vec::from_iter(text.split('/').filter(|part| !matches!(*part, "" | ".")));
    let why = if text.trim().is_empty() {
        return Err("the path is empty".into());
    } else if text.starts_with('/') || text.starts_with("~/") || parts.contains(&"..") {
        "leaves its folder; write a relative path with no `..`".to_owned()
    } else if text.contains(char::is_control) {
        "holds a control character".to_owned()
    } else if text.len() > LONGEST_PATH {
        format!("is longer than the limit of {LONGEST_PATH} bytes")
    } else {
        return Ok(parts.join("/"));
    };
    Err(format!("{} {why}", quote(text)))
}

/// Whether a path is one that [`inner_path`] returns for a file.
pub fn is_inner_path(path: &str) -> bool {
    inner_path(path).is_ok_and(|inner| inner == path)
}

/// Whether `path` is `entry` or lies under it. Both must have passed [`inner_path`].
pub fn is_under(path: &str, entry: &str) -> bool {
    Path::new(path).starts_with(entry)
}

/// The files that one entry names.
#[derive(Debug, Default)]
pub struct Selection {
    /// Where each file really is, by its path within the folder.
    pub files: BTreeMap<String, PathBuf>,
    /// The first thing that went wrong. The other files are still selected.
    pub problem: Option<String>,
    /// There are more files than were asked for.
    pub has_more: bool,
}

impl Selection {
    /// Selects up to `most` files. `entry` must have passed [`inner_path`].
    pub fn of(folder: &Path, entry: &str, most: usize) -> Self {
        let mut search = Search { most, ..Search::default() };
        let parts = Vec::from_iter(entry.split('/').filter(|part| !part.is_empty()));
        let searched = folder.canonicalize().and_then(|root| {
            search.root = root.clone();
            search.visit(&root, &parts)
        });
        search.note(folder, searched);
        search.found
    }
}

#[derive(Default)]
struct Search {
    root: PathBuf,
    most: usize,
    /// Each folder, with how many parts were left at a `**`. Several of those reach it in many ways.
    walked: HashSet<(PathBuf, usize)>,
    found: Selection,
}

impl Search {
    /// Matches the remaining parts of the entry below `at`.
    fn visit(&mut self, at: &Path, parts: &[&str]) -> io::Result<()> {
        let (part, rest) = match parts {
            _ if self.found.has_more => return Ok(()),
            [] | ["**"] => return self.take_all(at),
            [part, rest @ ..] => (*part, rest),
        };
        // A name that exists stands for itself, even if it has brackets or a star.
        let is_name = !part.contains(['*', '?', '[']) || at.join(part).exists();
        if is_name {
            self.descend(&at.join(part), rest);
            return Ok(());
        }
        let Ok(pattern) = Pattern::new(&part.replace("**", "*")) else { return Ok(()) };
        if !at.is_dir() || (part == "**" && !self.walked.insert((at.to_owned(), parts.len()))) {
            return Ok(());
        }
        let real = self.resolve(at)?;
        if part == "**" {
            self.descend(at, rest);
        }
        for entry in at.read_dir()? {
            let entry = entry?;
            if !pattern.matches_with(&entry.file_name().to_string_lossy(), AS_IN_A_SHELL) {
                continue;
            }
            if rest.is_empty() && entry.file_type()?.is_file() {
                // The usual case needs no further system call.
                let added = self.add(&entry.path(), real.join(entry.file_name()));
                self.note(&entry.path(), added);
            } else if part != "**" {
                self.descend(&entry.path(), rest);
            } else if entry.file_type()?.is_dir() {
                self.descend(&entry.path(), parts);
            }
        }
        Ok(())
    }

    fn descend(&mut self, at: &Path, parts: &[&str]) {
        let visited = self.visit(at, parts);
        self.note(at, visited);
    }

    /// Selects a file, or the files under a folder.
    fn take_all(&mut self, at: &Path) -> io::Result<()> {
        self.resolve(at)?;
        let is_wanted =
            |it: &DirEntry| it.depth() == 0 || LEFT_OUT.iter().all(|name| it.file_name() != *name);
        let mut entries = WalkDir::new(at).follow_links(true).into_iter().filter_entry(is_wanted);
        while let Some(entry) = entries.next().filter(|_| !self.found.has_more) {
            match entry {
                Ok(entry) => {
                    let taken = self.take(&entry);
                    if taken.is_err() && entry.file_type().is_dir() {
                        entries.skip_current_dir();
                    }
                    self.note(entry.path(), taken);
                }
                Err(error) => {
                    let path = error.path().unwrap_or(at).to_owned();
                    let circle = || io::Error::other("is a link to a folder above itself");
                    self.note(&path, Err(error.into_io_error().unwrap_or_else(circle)));
                }
            }
        }
        Ok(())
    }

    fn take(&mut self, entry: &DirEntry) -> io::Result<()> {
        let real = self.resolve(entry.path())?;
        if entry.file_type().is_file() { self.add(entry.path(), real) } else { Ok(()) }
    }

    fn add(&mut self, path: &Path, real: PathBuf) -> io::Result<()> {
        let name = self.within(path).to_str().filter(|name| is_inner_path(name));
        let why = || format!("has a name that is not plain text of up to {LONGEST_PATH} bytes");
        let name = name.ok_or_else(|| io::Error::other(why()))?.to_owned();
        if self.found.files.len() < self.most {
            self.found.files.insert(name, real);
        } else {
            self.found.has_more = true;
        }
        Ok(())
    }

    /// Follows a path's links, which must end inside the folder.
    fn resolve(&self, path: &Path) -> io::Result<PathBuf> {
        let real = path.canonicalize()?;
        match real.starts_with(&self.root) {
            true => Ok(real),
            false => Err(io::Error::other("leaves its folder through a link")),
        }
    }

    fn within<'p>(&self, path: &'p Path) -> &'p Path {
        path.strip_prefix(&self.root).unwrap_or(path)
    }

    /// Records an error as the problem, unless it only says that nothing is there.
    fn note(&mut self, path: &Path, result: io::Result<()>) {
        let Err(error) = result else { return };
        let why = match error.kind() {
            ErrorKind::NotFound | ErrorKind::NotADirectory => return,
            ErrorKind::Other => error.to_string(),
            _ => format!("cannot be read: {error}"),
        };
        let path = quote(&self.within(path).to_string_lossy());
        self.found.problem.get_or_insert(format!("{path} {why}"));
    }
}
