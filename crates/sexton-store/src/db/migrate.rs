//! Brings a database up to this release's format, and keeps this release off a newer one.
//!
//! Every transaction that writes reads `formats` first, and a migration locks that table. So a
//! migration waits for the writes in flight, and each later write of an older node fails.

use std::collections::BTreeMap;

use jiff::{SignedDuration, Timestamp};
use serde_json::value::{RawValue, to_raw_value};
use sexton_core::{RunData, RunId};
use sexton_time::{Calendars, Zone};

use crate::db::{Lock, json};
use crate::{Db, Error, Result, params};

/// Format n is what the first n of these make. Once released, one is never edited.
const MIGRATIONS: [fn(&mut Db) -> Result<()>; 2] = [format_1, format_2];

/// An expression for the database's format.
pub(crate) const FORMAT: &str = "(SELECT count(*) FROM formats)";

pub(crate) fn new_id() -> Result<String> {
    let id = getrandom::u64().map_err(|error| Error::Unreadable(error.to_string()))?;
    Ok(format!("{id:016x}"))
}

/// Fails for a format that a later release has made.
pub(crate) fn check_format(found: usize) -> Result<usize> {
    let known = MIGRATIONS.len();
    if found > known { Err(Error::Newer { found, known }) } else { Ok(found) }
}

impl Db {
    /// Returns the database's format, or fails if a later release has made it.
    pub fn check_format(&mut self) -> Result<usize> {
        check_format(self.one(&format!("SELECT {FORMAT}"), &[], |row| row.get(0))?.unwrap_or(0))
    }

    /// Returns the installation's id. Nodes that start together take turns.
    pub(crate) fn migrate(&mut self) -> Result<String> {
        self.lock(Lock::Migration)?;
        self.0.script("CREATE TABLE IF NOT EXISTS formats (number BIGINT PRIMARY KEY)")?;
        let found = self.check_format()?;
        for (number, migration) in (1_usize..).zip(MIGRATIONS).skip(found) {
            self.0.postgres_script("LOCK TABLE formats")?;
            migration(self)?;
            self.execute("INSERT INTO formats VALUES ($1)", &params![number])?;
        }
        if found < MIGRATIONS.len() {
            self.summarise_all()?;
        }
        let id = self.one("SELECT id FROM installation_info", &[], |row| row.get(0))?;
        id.ok_or_else(|| Error::Unreadable("the installation has no id".into()))
    }
}

fn format_1(db: &mut Db) -> Result<()> {
    db.0.script(include_str!("../../migrations/1.sql"))?;
    db.0.script(db.0.run_ids_schema())?;
    db.execute("INSERT INTO installation VALUES ($1, 0)", &params![new_id()?]).map(drop)
}

fn format_2(db: &mut Db) -> Result<()> {
    db.0.script(include_str!("../../migrations/2.sql"))?;
    db.0.postgres_script(include_str!("../../migrations/2-postgres.sql"))?;
    // Ended runs stay as they are, as no decision loads them.
    let sql = "SELECT id FROM runs WHERE phase IS NOT NULL AND octet_length(body) > $1";
    for id in db.all(sql, &params![RunData::MAX_INLINE], |row| row.get(0))? {
        move_data_apart(db, id)?;
    }
    give_calendars_grace(db)?;
    db.total_tallies()?;
    db.find_begun_steps()
}

/// In format 1 a company's own calendar never ran out. None does until 90 days from now, in any zone.
fn give_calendars_grace(db: &mut Db) -> Result<()> {
    let last_day =
        Zone::utc().local(Timestamp::now() + SignedDuration::from_hours(90 * 24 + 14)).date();
    let mut calendars = db.setting::<Calendars>()?;
    calendars.custom.iter_mut().for_each(|calendar| calendar.grace_until = Some(last_day));
    if calendars.custom.is_empty() { Ok(()) } else { db.put_setting(&calendars) }
}

/// Works on the JSON itself, so that it stays right however `Run` changes.
fn move_data_apart(db: &mut Db, id: RunId) -> Result<()> {
    type Body = BTreeMap<String, Box<RawValue>>;
    let sql = "SELECT body FROM runs WHERE id = $1";
    let body = db.one(sql, &params![id], |row| Ok(row.json::<Body>(0).ok()))?;
    let Some(mut body) = body.flatten() else { return Ok(()) };
    let data = ["inputs", "payload"].map(|field| body.remove(field));
    let [inputs, payload] = data.each_ref().map(|field| field.as_deref().map(RawValue::get));
    if inputs.or(payload).is_some() {
        body.insert("data_apart".into(), to_raw_value(&true)?);
        db.execute("INSERT INTO run_data VALUES ($1, $2, $3)", &params![id, inputs, payload])?;
        db.execute("UPDATE runs SET body = $2 WHERE id = $1", &[id.into(), json(&body)?])?;
    }
    Ok(())
}
