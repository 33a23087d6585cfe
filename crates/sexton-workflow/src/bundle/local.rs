//! Reads a bundle from the folder of a workflow's file.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, Read};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use super::warnings::warn_of_files;
use super::{Bundle, BundleFile, Sha256, check_size, too_many};
use crate::problem::quote;
use crate::read::paths;
use crate::yaml::{self, Node};
use crate::{Problem, Problems, Selection};

/// A bundle whose files are on this machine.
#[derive(Clone, Debug, Default)]
pub struct LocalBundle {
    pub bundle: Bundle,
    /// Where each of its files really is, in the same order.
    pub sources: Vec<PathBuf>,
}

/// The code and message of what is wrong with an entry of `files`.
type EntryProblem = (&'static str, String);

/// Finds the files that the entries of `files` name beside the workflow's file at `path`. Returns
/// them by their paths within its folder, and each entry's problem.
pub fn select_files(
    path: &Path,
    entries: &[String],
) -> (BTreeMap<String, PathBuf>, Vec<Option<EntryProblem>>) {
    let folder = path.parent().filter(|it| *it != Path::new("")).unwrap_or(Path::new("."));
    let mut files = BTreeMap::new();
    let mut select = |entry: &String| {
        let found = Selection::of(folder, entry, Bundle::MAX_FILES);
        let is_empty = found.files.is_empty();
        files.extend(found.files);
        match found.problem {
            Some(why) => Some(("invalid_path", why)),
            None if found.has_more => Some(("too_large", too_many())),
            None if is_empty => {
                let why = format!("no file beside the workflow's matches {}", quote(entry));
                Some(("missing_file", why))
            }
            None => None,
        }
    };
    let problems = entries.iter().map(&mut select).collect();
    (files, problems)
}

impl LocalBundle {
    /// Reads the files that the workflow at `path` lists in its `text`; `None` if it lists none.
    /// It blocks.
    pub fn read(path: &Path, text: &str) -> Result<Option<Self>, Problems> {
        yaml::read(text, |root| Self::listed_in(root, path)).map(|(local, _)| local)
    }

    /// As [`Self::read`], and gives the text's [`file_warnings`](crate::file_warnings) too.
    pub fn read_and_check(
        path: &Path,
        text: &str,
    ) -> Result<(Option<Self>, Vec<Problem>), Problems> {
        yaml::read(text, |root| {
            let local = Self::listed_in(root, path)?;
            warn_of_files(root, local.as_ref().map(|it| &it.bundle));
            Some(local)
        })
    }

    fn listed_in(root: Node, path: &Path) -> Option<Option<Self>> {
        let Some(list) = root.child("files").filter(|it| !it.items().is_empty()) else {
            return Some(None);
        };
        let (files, problems) = select_files(path, &paths::files(list)?);
        for (node, problem) in list.items().into_iter().zip(problems) {
            problem.into_iter().for_each(|(code, why)| node.error(code, why));
        }
        // Before any is read, as a mistaken entry may name gigabytes.
        let size = |real: &PathBuf| real.metadata().map_or(0, |meta| meta.len());
        let sizes = Vec::from_iter(files.iter().map(|(name, real)| (&**name, size(real))));
        if let Err(why) = check_size(sizes.into_iter()) {
            return list.fail("too_large", why);
        }
        let mut local = Self::default();
        for (name, real) in files {
            match describe(&name, &real) {
                Ok(file) => local.bundle.files.push(file),
                Err(error) => {
                    let why = format!("{} cannot be read: {error}", quote(&name));
                    return list.fail("invalid_path", why);
                }
            }
            local.sources.push(real);
        }
        Some(Some(local))
    }
}

fn describe(name: &str, real: &Path) -> io::Result<BundleFile> {
    let (file, mut hash) = (File::open(real)?, Sha256::default());
    let executable = file.metadata()?.permissions().mode() & 0o100 != 0;
    let size = io::copy(&mut file.take(Bundle::MAX_BYTES + 1), &mut hash)?;
    Ok(BundleFile { path: name.into(), size, sha256: hash.hex(), executable })
}
