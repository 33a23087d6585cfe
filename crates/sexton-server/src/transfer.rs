//! Moves an installation from SQLite to PostgreSQL.

use std::collections::BTreeMap;

use anyhow::{Context, Result, ensure};
use sexton_store::{Location, Store};

use crate::config::Config;
use crate::data::{DATABASE, DataFolder};

/// Copies the SQLite database of a stopped server. Returns the number of rows in each table.
pub fn copy_to_postgres(config: &Config, url: &str) -> Result<BTreeMap<String, u64>> {
    ensure!(
        config.data.join(DATABASE).exists(),
        "there is no database in {}; --data or --config names another folder",
        config.data.display()
    );
    // The data folder's lock keeps a server from starting during the copy.
    let data = DataFolder::open(&config.data).context("the server must be stopped first")?;
    let store = Store::open(Location::Sqlite(data.database()?), config.limits())?;
    store.copy_to(url).context("the copy was not made")
}
