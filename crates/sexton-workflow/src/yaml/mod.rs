//! Parses YAML or JSON into a tree whose values know their line, column and path.
//!
//! A [`Node`] is one value in the tree. A *reader* is a function that turns nodes into a typed
//! result.
//!
//! - Scalars keep their text as typed, and the reader decides their type, so `1.10` can stay text.
//! - Aliases and `<<` merge keys are expanded while parsing. Readers never see them.
//! - A syntax error, a second document, an unknown tag, or passing a limit on size, depth or
//!   aliases stops parsing with a single error.
//! - Any recorded error fails the read, even if the reader returns a value. At most
//!   [`Problems::MAX`] errors are kept.
//!
//! An accessor that cannot return its value records an error in the tree and returns `None`, so the
//! reader can continue and [`read`] reports all the errors together:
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
/// The limit on the total number of values that a document's aliases expand to.
const MAX_ALIASED_VALUES: usize = 100_000;

/// Parses a document and runs `reader` on its root. Returns the result with the warnings, or all
/// the errors.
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

/// The values of one document, with aliases and merge keys expanded. `items[0]` is the root, and
/// items refer to each other by index.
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
    /// The value's byte range in the source.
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

/// Where a value is within its parent, for building its path.
#[derive(Clone, Copy)]
enum Place {
    Root,
    InList {
        list: usize,
        position: usize,
    },
    /// Used for both a key and its value.
    InMap {
        map: usize,
        key: usize,
    },
}
