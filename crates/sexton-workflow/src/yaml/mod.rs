//! YAML or JSON as a tree that knows where each value stands.
//!
//! An accessor that cannot give its value records an error in the tree and answers `None`, so a
//! reader goes on and [`read`] reports every error together:
//!
//! ```
//! let size = sexton_workflow::yaml::read("size: 3", |root| {
//!     root.fields(&["size"])?.require("size")?.integer(1..=9_u32)
//! });
//! assert_eq!(size.unwrap().0, 3);
//! ```

mod edit;
mod fields;
mod node;
mod parse;
mod scalars;
mod syntax;

use std::cell::RefCell;
use std::ops::Range;

pub use edit::{set_top_level, to_yaml};
pub use fields::Fields;
pub use node::Node;

use crate::{Problem, Problems};

/// The largest document, in bytes.
pub const MAX_BYTES: usize = 1 << 20;
/// How deep lists and maps may be nested.
pub const MAX_DEPTH: usize = 64;
/// How many values a document's aliases may stand for, all together.
pub const MAX_ALIASED_VALUES: usize = 100_000;

/// Reads a document with `reader`, and gives its result and the warnings, or all errors.
pub fn read<T>(
    text: &str,
    reader: impl FnOnce(Node) -> Option<T>,
) -> Result<(T, Vec<Problem>), Problems> {
    let tree = Tree::parse(text)?;
    let result = reader(tree.root());
    let (mut errors, mut warnings) = (tree.errors.into_inner(), tree.warnings.into_inner());
    for problems in [&mut errors, &mut warnings] {
        problems.sort_by_key(|problem| (problem.line, problem.column));
        problems.dedup();
    }
    match result {
        Some(result) if errors.is_empty() => Ok((result, warnings)),
        None if errors.is_empty() => {
            Err(Problem::new("invalid_value", "", "the document is not valid").at(1, 1).into())
        }
        _ => Err(Problems(errors)),
    }
}

/// Reads a document, but no more of it than [`decode`] needs to refuse one that is too large.
pub fn read_bytes(from: impl std::io::Read) -> std::io::Result<Vec<u8>> {
    read_bytes_up_to(from, MAX_BYTES)
}

/// As [`read_bytes`], for [`decode_up_to`].
pub fn read_bytes_up_to(from: impl std::io::Read, most: usize) -> std::io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    std::io::Read::read_to_end(&mut from.take(most as u64 + 1), &mut bytes)?;
    Ok(bytes)
}

/// Turns a file's bytes into text: UTF-8, or UTF-16 with its byte order mark.
pub fn decode(bytes: &[u8]) -> Result<String, Problems> {
    decode_up_to(bytes, MAX_BYTES)
}

/// As [`decode`], for a kind of file that has a limit of its own.
pub fn decode_up_to(bytes: &[u8], most: usize) -> Result<String, Problems> {
    check_size_up_to(bytes.len(), most)?;
    let (text, _, malformed) = encoding_rs::UTF_8.decode(bytes);
    match text.find(char::REPLACEMENT_CHARACTER).filter(|_| malformed) {
        None => Ok(text.into_owned()),
        Some(offset) => {
            let (line, column) = position(&text, offset);
            let message = "this is not UTF-8 text; save the file with the encoding UTF-8";
            Err(Problem::new("encoding", "", message).at(line, column).into())
        }
    }
}

pub(crate) fn check_size(bytes: usize) -> Result<(), Problem> {
    check_size_up_to(bytes, MAX_BYTES)
}

fn check_size_up_to(bytes: usize, most: usize) -> Result<(), Problem> {
    if bytes <= most {
        return Ok(());
    }
    let message = format!("the file is larger than the limit of {} MiB", most >> 20);
    Err(Problem::new("too_large", "", message).at(1, 1))
}

/// The line and column of a byte offset.
fn position(text: &str, offset: usize) -> (u32, u32) {
    let before = &text[..offset];
    let line_start = before.rfind('\n').map_or(0, |newline| newline + 1);
    (before.matches('\n').count() as u32 + 1, before[line_start..].chars().count() as u32 + 1)
}

/// The values of one document, with aliases and merge keys resolved. The first is its root.
struct Tree<'s> {
    source: &'s str,
    items: Vec<Item>,
    errors: RefCell<Vec<Problem>>,
    warnings: RefCell<Vec<Problem>>,
}

impl Tree<'_> {
    fn root(&self) -> Node<'_> {
        Node { tree: self, index: 0 }
    }
}

#[derive(Clone)]
struct Item {
    data: Data,
    place: Place,
    line: u32,
    column: u32,
    /// Its bytes in the source.
    span: Range<usize>,
}

#[derive(Clone)]
enum Data {
    /// Only an unquoted scalar can be null, a boolean or a number.
    Scalar {
        text: String,
        quoted: bool,
    },
    List(Vec<usize>),
    Map(Vec<(usize, usize)>),
}

#[derive(Clone, Copy)]
enum Place {
    Root,
    InList {
        list: usize,
        position: usize,
    },
    /// Both a key and its value.
    InMap {
        map: usize,
        key: usize,
    },
}
