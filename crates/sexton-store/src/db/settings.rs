//! Small documents that hold for the whole installation and change seldom.
//!
//! Every change that decisions depend on advances the installation's *epoch*, a counter that each
//! pass reads. A node reads the settings again when the epoch has moved.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::sync::atomic::Ordering;

use jiff::Timestamp;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use sexton_core::{Pause, Rewind, Rules, SharedPauses};
use sexton_time::{Blackout, CalendarName, Calendars};

use crate::db::{Lock, json};
use crate::{Concerned, Db, Error, Result, Store, params};

/// A document in the `settings` table.
pub trait Setting: Default + Serialize + DeserializeOwned {
    const NAME: &'static str;
}

/// The blackout windows, by id.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Blackouts {
    pub last_id: i64,
    pub windows: BTreeMap<i64, Blackout>,
}

/// When the blackouts, the company's calendars or the closures were last changed.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct CalendarsChanged(pub Option<Timestamp>);

impl Setting for CalendarsChanged {
    const NAME: &'static str = "calendars_changed";
}

/// How often each of the company's calendars has been put to use. Deleting one compares the count
/// before and after its search for users, so the search needs no lock.
#[derive(Default, Serialize, Deserialize)]
struct CalendarUses(BTreeMap<String, u64>);

impl Setting for CalendarUses {
    const NAME: &'static str = "calendar_uses";
}

/// The projects that are paused by hand.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct ProjectPauses(pub BTreeMap<String, Pause>);

/// The targets that get every notification.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct DefaultTargets {
    /// From the configuration file of the node that started last.
    pub configured: BTreeSet<String>,
    /// Through the API.
    pub chosen: BTreeSet<String>,
}

/// The zone rules and built-in calendars under which wake-ups were last worked out.
#[derive(Default, Serialize, Deserialize)]
struct RulesVersion(String);

impl Setting for Blackouts {
    const NAME: &'static str = "blackouts";
}

/// The company's calendars and closures. Its blackouts are kept apart, in [`Blackouts`].
impl Setting for Calendars {
    const NAME: &'static str = "calendars";
}

impl Setting for Option<Rewind> {
    const NAME: &'static str = "rewind";
}

impl Setting for ProjectPauses {
    const NAME: &'static str = "project_pauses";
}

impl Setting for SharedPauses {
    const NAME: &'static str = "shared_pauses";
}

impl Setting for DefaultTargets {
    const NAME: &'static str = "default_targets";
}

impl Setting for RulesVersion {
    const NAME: &'static str = "rules_version";
}

/// The settings that decisions need, as of one epoch.
#[derive(Debug)]
pub struct Settings {
    pub rules: Rules,
    pub default_targets: BTreeSet<String>,
    /// The projects that have an allowance; the empty name is the whole installation.
    pub(crate) allowances: BTreeSet<String>,
}

impl Store {
    pub fn settings(&self, db: &mut Db) -> Result<Arc<Settings>> {
        let epoch = db.epoch()?;
        self.settings_at(db, epoch)
    }

    /// A counter that moves whenever this node has seen a new epoch, which every pass checks. It
    /// does not read the database.
    pub fn generation(&self) -> u64 {
        self.generation.load(Ordering::SeqCst)
    }

    /// The settings of `epoch`, which the caller has just read.
    pub fn settings_at(&self, db: &mut Db, epoch: i64) -> Result<Arc<Settings>> {
        if let Some(settings) =
            self.settings.lock().as_ref().filter(|kept| kept.rules.epoch == epoch)
        {
            return Ok(settings.clone());
        }
        self.generation.fetch_add(1, Ordering::SeqCst);
        db.follow_data_update()?;
        let blackouts = db.setting::<Blackouts>()?.windows.into_values().collect();
        let calendars = Arc::new(Calendars { blackouts, ..db.setting()? });
        let project_pauses = db.setting::<ProjectPauses>()?.0;
        let DefaultTargets { configured, chosen } = db.setting()?;
        let settings = Arc::new(Settings {
            rules: Rules {
                forecast_from: None,
                epoch,
                limits: self.limits,
                calendars,
                project_pauses,
                shared_pauses: db.setting()?,
                rewind: db.setting()?,
            },
            default_targets: &configured | &chosen,
            allowances: db
                .all("SELECT project FROM accounts", &[], |row| row.get(0))?
                .into_iter()
                .collect(),
        });
        *self.settings.lock() = Some(settings.clone());
        Ok(settings)
    }
}

impl Db {
    pub fn epoch(&mut self) -> Result<i64> {
        Ok(self.one("SELECT epoch FROM installation_info", &[], |row| row.get(0))?.unwrap_or(0))
    }

    /// Makes every node read the settings again. Other changes of settings wait until this commits.
    pub fn advance_epoch(&mut self) -> Result<()> {
        self.execute("UPDATE installation_info SET epoch = epoch + 1", &[])?;
        self.0.notify()
    }

    pub fn setting<S: Setting>(&mut self) -> Result<S> {
        let sql = "SELECT body FROM settings WHERE name = $1";
        Ok(self.one(sql, &params![S::NAME], |row| row.json(0))?.unwrap_or_default())
    }

    pub fn change_setting<S: Setting, T, E: From<Error>>(
        &mut self,
        change: impl FnOnce(&mut S) -> Result<T, E>,
    ) -> Result<T, E> {
        self.advance_epoch()?;
        let mut setting = self.setting::<S>()?;
        let result = change(&mut setting)?;
        self.put_setting(&setting)?;
        Ok(result)
    }

    /// Stores a setting without advancing the epoch.
    pub(crate) fn put_setting<S: Setting>(&mut self, setting: &S) -> Result<()> {
        let sql = "INSERT INTO settings VALUES ($1, $2) ON CONFLICT (name) DO UPDATE SET body = excluded.body";
        self.execute(sql, &[S::NAME.into(), json(setting)?]).map(drop)
    }

    /// A number that changes whenever a command lists this calendar.
    pub fn calendar_uses(&mut self, name: &CalendarName) -> Result<u64> {
        Ok(self.setting::<CalendarUses>()?.0.get(name.as_str()).copied().unwrap_or(0))
    }

    /// The caller holds [`Lock::Shared`].
    pub fn count_calendar_uses(&mut self, names: &[&CalendarName]) -> Result<()> {
        let mut uses = self.setting::<CalendarUses>()?;
        names.iter().for_each(|name| *uses.0.entry(name.as_str().into()).or_default() += 1);
        self.put_setting(&uses)
    }

    /// Changes [`Blackouts`] or [`Calendars`], so that live schedules and windows follow at once.
    ///
    /// A pass that puts calendars to use holds [`Lock::Shared`]. When this returns, each such pass
    /// has either committed, or will find that the epoch has moved and begin again.
    pub fn change_calendars<S: Setting, T, E: From<Error>>(
        &mut self,
        now: Timestamp,
        change: impl FnOnce(&mut S) -> Result<T, E>,
    ) -> Result<T, E> {
        let result = self.change_setting(change)?;
        self.change_setting(|changed: &mut CalendarsChanged| {
            Ok::<_, Error>(changed.0.replace(now))
        })?;
        self.wake_workflows(Concerned::OnCalendars, now)?;
        self.lock(Lock::Shared)?;
        // For those that such a pass has just added. Waiting for a workflow now could deadlock.
        let sql = "UPDATE states SET wake_at = $1 WHERE id IN (SELECT id FROM states
            WHERE id IN (SELECT id FROM workflows WHERE uses_calendars = 1)
            AND (wake_at IS NULL OR wake_at > $1) FOR UPDATE SKIP LOCKED)";
        self.execute(sql, &params![now])?;
        Ok(result)
    }

    /// Makes every workflow due, to work out its wake-ups again, if this node has other zone rules
    /// or built-in calendars than the last one had.
    pub fn follow_rules_version(&mut self, now: Timestamp) -> Result<()> {
        self.follow_data_update()?;
        let version = sexton_time::rules_version();
        if self.setting::<RulesVersion>()?.0 != version {
            self.change_setting(|stored: &mut RulesVersion| {
                stored.0 = version;
                Ok::<_, Error>(())
            })?;
            self.wake_workflows(Concerned::All, now)?;
        }
        Ok(())
    }
}
