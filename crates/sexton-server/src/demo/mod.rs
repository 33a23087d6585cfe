//! `sexton serve --demo`: a throwaway installation with a month of history.
//!
//! The history is played by the simulator through the real store, so every run in it is one that
//! the scheduler would have made. Once live, the steps only print and sleep.

mod backend;
mod plots;

use anyhow::{Context as _, Result};
use jiff::{SignedDuration, Timestamp, ToSpan};
use sexton_core::sim::Backend;
use sexton_core::{Allowance, Period, Save};
use sexton_scheduler::{Decider, StoreBackend};
use sexton_store::{Location, NodeInfo, Store};
use sexton_time::{Blackout, BlackoutRule, Calendars, Zone};
use sexton_workflow::{Context, Cost};
use tempfile::TempDir;

use self::plots::PLOTS;
use crate::config::{Config, Retention};
use crate::data::{DataFolder, random_hex};

/// The name under which the demo's deploys, pauses and approvals appear.
pub(crate) const BY: &str = "demo";
const HISTORY: SignedDuration = SignedDuration::from_hours(32 * 24);

/// Creates the demo's installation. Only the addresses are taken from `wanted`, so that a demo
/// touches no real database, folder or target. The data is removed when the folder is dropped.
pub fn prepare(wanted: Config) -> Result<(Config, TempDir)> {
    let folder = TempDir::with_prefix("sexton-demo-").context("cannot make a temporary folder")?;
    let config = Config {
        listen: wanted.listen,
        public_url: wanted.public_url,
        json_log: wanted.json_log,
        data: folder.path().into(),
        grace: Some(SignedDuration::ZERO),
        outlive: Some(false),
        retention: Retention { runs: HISTORY * 2, ..Retention::default() },
        demo_key: Some(random_hex()?),
        ..Config::default()
    };
    let database = DataFolder::open(&config.data)?.database()?;
    let store = Store::open(Location::Sqlite(database), config.limits())?;
    store.give_up_durability()?;
    play(store, Timestamp::now()).context("cannot make the demo's history")?;
    Ok((config, folder))
}

fn play(store: Store, now: Timestamp) -> Result<()> {
    let (store, from) = (std::sync::Arc::new(store), now - HISTORY);
    let mut decider = Decider::join(store.clone(), NodeInfo::default(), from)?;
    let calendars = Calendars { blackouts: blackouts(now)?, ..Calendars::default() };
    StoreBackend::new(&store, &mut decider).set_calendars(calendars.clone(), from)?;
    // The allowance's period began three weeks ago, so that much of it is spent.
    let period = Period::Month { day: Zone::utc().local(now - (21 * 24).hours()).day() };
    let allowance =
        Allowance { cost: Cost::from_dollars(10.0).unwrap_or_default(), tokens: 0, period };
    store.write(|db| db.set_allowance(Some("trading"), allowance, from))?;
    let mut deploys = Vec::new();
    for plot in PLOTS {
        let source = plot.source.replace("Europe/London", afternoon(now)?.name());
        let context = Context { name: "", calendars: &calendars, limits: Default::default(), now };
        let document = sexton_workflow::read(&source, &context)?;
        deploys.push(Save {
            source: source.into(),
            by: BY.into(),
            ..Save::deploying(document.workflow.into(), document.run_window)
        });
    }
    let scenario = plots::scenario(&deploys, from..now, &calendars);
    backend::play(StoreBackend::new(&store, &mut decider), deploys, &calendars, &scenario)?;
    // The server's first look then records the deadlines since, as it does after downtime.
    store.write(|db| db.store_look((None, Some(now - (6 * 24).hours())), &[], None))?;
    Ok(decider.leave()?)
}

fn blackouts(now: Timestamp) -> Result<Vec<Blackout>> {
    let today = Zone::utc().local(now).date();
    // The blackout falls on a Wednesday and a Thursday, so that it shifts some runs.
    let midweek = |weeks: i32| -> Result<BlackoutRule> {
        let from = today.nth_weekday(weeks, jiff::civil::Weekday::Wednesday)?;
        Ok(BlackoutRule::Dates { from, to: from + 1.day() })
    };
    let year_end = BlackoutRule::Yearly { from: "12-20".parse()?, to: "01-06".parse()? };
    Ok(vec![
        Blackout::new("ERP upgrade", true, midweek(-2)?)?,
        Blackout::new("Data centre move", true, midweek(2)?)?,
        Blackout::new("Year-end freeze", false, year_end)?,
    ])
}

/// A zone in which it is between noon and 22:00, so that a night's run window is holding a run
/// and the chain is between its slots and its deadline.
fn afternoon(now: Timestamp) -> Result<Zone> {
    let zones = ["Europe/London", "America/Los_Angeles", "Asia/Singapore"].into_iter();
    let mut zones = zones.filter_map(|name| sexton_time::zone(name).ok());
    zones
        .find(|zone| (12..22).contains(&zone.local(now).hour()))
        .context("no zone has its afternoon")
}
