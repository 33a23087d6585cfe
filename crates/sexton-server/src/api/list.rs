//! Lists, a page at a time.

use serde::{Deserialize, Serialize};
use sexton_store::Page;

use crate::error::Error;

#[derive(Clone, Debug, Serialize, Deserialize, utoipa::ToSchema)]
pub struct List<T> {
    pub items: Vec<T>,
    /// The `cursor` of the next page; null on the last.
    pub next: Option<String>,
}

impl<T> List<T> {
    /// A complete list, with no further pages.
    pub fn whole(items: Vec<T>) -> Self {
        Self { items, next: None }
    }

    /// A page whose items are shown as they are.
    pub fn page<C: Serialize>(page: Page<T, C>) -> Self {
        Self::of(page, |item| item)
    }

    pub fn of<S, C: Serialize>(page: Page<S, C>, view: impl FnMut(S) -> T) -> Self {
        let next = page.next.and_then(|cursor| serde_json::to_vec(&cursor).ok()).map(hex::encode);
        Self { items: page.items.into_iter().map(view).collect(), next }
    }
}

#[derive(Debug, Default, Deserialize, utoipa::IntoParams)]
#[into_params(parameter_in = Query)]
pub struct Paging {
    /// The most items to return; 100 by default, unless the route says otherwise.
    #[param(minimum = 1, maximum = 1000)]
    limit: Option<usize>,
    /// The `next` value of the previous page.
    cursor: Option<String>,
}

impl Paging {
    /// Returns the page's cursor and size.
    pub fn read<C: serde::de::DeserializeOwned>(&self) -> Result<(Option<C>, usize), Error> {
        self.read_up_to(100, 1000)
    }

    /// Like [`read`](Self::read), for a list with its own default and largest size.
    pub fn read_up_to<C: serde::de::DeserializeOwned>(
        &self,
        usual: usize,
        most: usize,
    ) -> Result<(Option<C>, usize), Error> {
        let limit = limit(self.limit, usual, most)?;
        let read = |text: &String| {
            let cursor =
                hex::decode(text).ok().and_then(|bytes| serde_json::from_slice(&bytes).ok());
            cursor.ok_or_else(|| Error::invalid("cursor", "expected the `next` of an earlier page"))
        };
        Ok((self.cursor.as_ref().map(read).transpose()?, limit))
    }
}

/// Validates a count in a query, which must be from 1 to `most`.
pub fn limit(asked: Option<usize>, usual: usize, most: usize) -> Result<usize, Error> {
    match asked.unwrap_or(usual) {
        limit if (1..=most).contains(&limit) => Ok(limit),
        limit => Err(Error::invalid("limit", format!("expected 1 to {most}, not {limit}"))),
    }
}
