//! A *bundle* is the set of files that a workflow's `files` name: their paths, and what they hold.

mod local;
mod warnings;

use std::collections::BTreeMap;
use std::io;

use ring::digest::{Context, SHA256};
use serde::{Deserialize, Serialize};

pub use self::local::{LocalBundle, select_files};
pub use self::warnings::{file_warnings, folder_warnings};
use crate::is_inner_path;
use crate::problem::quote;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, utoipa::ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Bundle {
    pub files: Vec<BundleFile>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, utoipa::ToSchema)]
#[serde(deny_unknown_fields)]
pub struct BundleFile {
    /// Relative to the folder of the workflow's file.
    pub path: String,
    /// In bytes.
    pub size: u64,
    /// In lower-case hex.
    pub sha256: String,
    #[serde(default)]
    pub executable: bool,
}

#[derive(Debug, Serialize, utoipa::ToSchema)]
pub struct FileChange {
    pub path: String,
    /// `new`, `changed` or `removed`.
    pub action: &'static str,
}

impl FileChange {
    /// How one bundle's files differ from another's.
    pub fn between(before: Option<&Bundle>, after: Option<&Bundle>) -> Vec<Self> {
        let before = before.iter().flat_map(|bundle| &bundle.files);
        let mut before = BTreeMap::from_iter(before.map(|file| (&file.path, file)));
        let mut changes = Vec::new();
        for file in after.iter().flat_map(|bundle| &bundle.files) {
            let action = match before.remove(&file.path) {
                Some(old) if old == file => continue,
                Some(_) => "changed",
                None => "new",
            };
            changes.push(Self { path: file.path.clone(), action });
        }
        changes
            .extend(before.into_keys().map(|path| Self { path: path.clone(), action: "removed" }));
        changes
    }
}

impl Bundle {
    pub const MAX_BYTES: u64 = 50 << 20;
    pub const MAX_FILES: usize = 10_000;

    /// Names these files, whatever their order. It is stored, so it must stay the same in every
    /// release. Its prefix keeps it apart from the SHA-256 of any file.
    pub fn id(&self) -> String {
        let mut hash = Sha256::default();
        for BundleFile { path, sha256, executable, .. } in self.sorted() {
            hash.add(format!("{sha256} {executable} {path}\n").as_bytes());
        }
        format!("bundle-{}", hash.hex())
    }

    /// Says why a bundle that a client has sent is not allowed.
    pub fn check(&self) -> Result<(), String> {
        if self.files.is_empty() {
            return Err("a bundle needs at least one file".into());
        }
        check_size(self.files.iter().map(|file| (file.path.as_str(), file.size)))?;
        let is_hex = |letter: u8| matches!(letter, b'0'..=b'9' | b'a'..=b'f');
        for BundleFile { path, sha256, .. } in &self.files {
            if !is_inner_path(path) {
                return Err(format!("{} is not a plain, relative path", quote(path)));
            } else if sha256.len() != 64 || !sha256.bytes().all(is_hex) {
                return Err(format!("{} is not a SHA-256 in lower-case hex", quote(sha256)));
            }
        }
        match self.sorted().windows(2).find(|pair| pair[0].path == pair[1].path) {
            Some(pair) => Err(format!("{} is listed twice", quote(&pair[0].path))),
            None => Ok(()),
        }
    }

    fn sorted(&self) -> Vec<&BundleFile> {
        let mut files = Vec::from_iter(&self.files);
        files.sort_by_key(|file| &file.path);
        files
    }
}

/// Takes each file's path and size.
fn check_size<'a>(files: impl Iterator<Item = (&'a str, u64)> + Clone) -> Result<(), String> {
    let bytes = files.clone().fold(0, |sum: u64, (_, size)| sum.saturating_add(size));
    let in_mib = |bytes: u64| (bytes as f64 / f64::from(1 << 20) * 10.0).ceil() / 10.0;
    match files.clone().max_by_key(|(_, size)| *size) {
        _ if files.count() > Bundle::MAX_FILES => Err(too_many()),
        Some((largest, size)) if bytes > Bundle::MAX_BYTES => Err(format!(
            "the files have {} MiB, and the limit is {} MiB; the largest is {}, with {} MiB",
            in_mib(bytes),
            Bundle::MAX_BYTES >> 20,
            quote(largest),
            in_mib(size)
        )),
        _ => Ok(()),
    }
}

fn too_many() -> String {
    format!("there are more files than the limit of {}; list fewer", Bundle::MAX_FILES)
}

/// A SHA-256 in the making.
#[derive(Clone)]
pub struct Sha256(Context);

impl Default for Sha256 {
    fn default() -> Self {
        Self(Context::new(&SHA256))
    }
}

impl Sha256 {
    pub fn add(&mut self, bytes: &[u8]) {
        self.0.update(bytes);
    }

    pub fn hex(&self) -> String {
        hex::encode(self.0.clone().finish())
    }
}

impl io::Write for Sha256 {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.add(bytes);
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
