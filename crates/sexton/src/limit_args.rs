//! The flag that says how much of a list to show.

use std::num::NonZeroUsize;

use anyhow::Result;
use serde::de::DeserializeOwned;

use crate::client::Call;
use crate::output;

#[derive(clap::Args)]
pub struct LimitArgs {
    /// How many to show at most.
    #[arg(short = 'n', long, value_name = "N", default_value = "50", global = true)]
    limit: NonZeroUsize,
}

impl LimitArgs {
    /// Fetches up to the limit of a list's items, and prints a note if there are more.
    pub fn fetch<T: DeserializeOwned>(&self, call: Call<'_>) -> Result<Vec<T>> {
        let list = call.first(self.limit.get())?;
        if list.next.is_some() {
            output::note(&format!("These are the newest {}; -n shows more.", list.items.len()));
        }
        Ok(list.items)
    }
}
