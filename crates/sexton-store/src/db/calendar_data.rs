//! Calendar data from outside: an installed [`DataUpdate`], and the calendars that are followed.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use jiff::civil::Date;
use serde::{Deserialize, Serialize};
use sexton_time::DataUpdate;

use crate::{Concerned, Db, Error, Result, Setting};

/// The file's text. It is large, so it is read only when [`UpdateChecksum`] has changed.
#[derive(Default, Serialize, Deserialize)]
struct UpdateText(String);

#[derive(Default, Serialize, Deserialize)]
struct UpdateChecksum(Option<u32>);

/// The company's calendars that follow a URL, by name. The URLs are in the vault.
#[derive(Default, Serialize, Deserialize)]
pub struct Feeds(pub BTreeMap<String, Feed>);

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Feed {
    /// The part of the URL that is safe to show.
    pub host: String,
    pub zone: Option<String>,
    pub division: Option<String>,
    /// The days that people have added and removed. They outlast each fetch.
    pub added: BTreeMap<Date, String>,
    pub removed: BTreeSet<Date>,
    /// When the last good fetch began.
    pub fetched_at: Timestamp,
    pub next_fetch: Timestamp,
    /// Why the latest fetch failed.
    pub problem: Option<String>,
}

impl Setting for UpdateText {
    const NAME: &'static str = "data_update";
}

impl Setting for UpdateChecksum {
    const NAME: &'static str = "data_update_checksum";
}

impl Setting for Feeds {
    const NAME: &'static str = "calendar_feeds";
}

impl Db {
    /// The installation's update, if it has one.
    pub fn data_update(&mut self) -> Result<Option<&'static DataUpdate>> {
        let Some(checksum) = self.setting::<UpdateChecksum>()?.0 else { return Ok(None) };
        if let Some(known) = DataUpdate::in_use().filter(|it| it.checksum() == checksum) {
            return Ok(Some(known));
        }
        let read = DataUpdate::read(&self.setting::<UpdateText>()?.0);
        read.map(Some).map_err(|error| Error::Unreadable(format!("the calendar data: {error}")))
    }

    /// Makes this process use the installation's update.
    pub(crate) fn follow_data_update(&mut self) -> Result<()> {
        self.data_update().map(|update| update.into_iter().for_each(DataUpdate::install))
    }

    /// Stores an update, which each node installs before its next pass. The caller has advanced
    /// the epoch, and then checked that the update is not older.
    pub fn put_data_update(&mut self, update: &DataUpdate, now: Timestamp) -> Result<()> {
        self.put_setting(&UpdateText(update.text().into()))?;
        self.put_setting(&UpdateChecksum(Some(update.checksum())))?;
        self.wake_workflows(Concerned::All, now)
    }
}
