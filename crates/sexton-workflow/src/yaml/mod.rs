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
mod text;

use std::cell::RefCell;
use std::ops::Range;

pub(crate) use edit::set_within;
pub use edit::{set_top_level, to_yaml};
pub use fields::Fields;
pub use node::Node;
pub(crate) use text::check_size;
pub use text::{decode, decode_exactly, decode_up_to, read_bytes, read_bytes_up_to};

use crate::{Problem, Problems};

/// The largest document, in bytes.
pub const MAX_BYTES: usize = 1 << 20;
/// How deep lists and maps may be nested.
const MAX_DEPTH: usize = 64;
/// How many values a document's aliases may stand for, all together.
const MAX_ALIASED_VALUES: usize = 100_000;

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
