//! The few lines that a server prints when it is ready.

use std::fmt::Write;

use jiff::{SignedDuration, Timestamp};
use sexton_store::Location;
use sexton_workflow::Projects;

use crate::access::OneTimeLink;
use crate::api::PREFIX;
use crate::app::App;
use crate::config::NodeRole;
use crate::error::Error;

const NEXT_RUNS: usize = 3;

/// Where it listens, how to sign in, and what runs next.
pub async fn greeting(app: &App, url: &str, sign_in: &str) -> Result<String, Error> {
    let data = match app.store.location() {
        Location::Sqlite(path) => path.display().to_string(),
        Location::Postgres(_) => "PostgreSQL".into(),
    };
    let mut text = format!(
        "Sexton {} is listening on {url}\n  Data       {data}\n",
        env!("CARGO_PKG_VERSION")
    );
    if let Some(folder) = &app.config.workflows {
        let _ = writeln!(text, "  Watching   {}", folder.display());
    }
    if app.config.role == NodeRole::Worker {
        return Ok(text + "  Role       worker: it serves only /healthz and /metrics\n");
    }
    let site = &app.public_url;
    let _ = writeln!(text, "  Sign in    {}", sign_in_link(app, site.clone()).await?);
    let _ = writeln!(text, "  API        {site}{PREFIX}/docs/, {sign_in}");
    let settings = app.settings().await?;
    let next = app
        .read(move |db| {
            Ok(db.next_triggers(&settings.rules.calendars, &Projects::ALL, NEXT_RUNS)?)
        })
        .await?;
    if next.is_empty() {
        text += "  Next       nothing is scheduled\n";
    }
    for (position, trigger) in next.iter().enumerate() {
        let wait =
            trigger.next_run.unwrap_or_default().duration_since(Timestamp::now()).as_secs().max(0);
        let wait = SignedDuration::from_secs(if wait < 600 { wait } else { wait - wait % 60 });
        let label = if position == 0 { "Next" } else { "" };
        let _ = writeln!(
            text,
            "  {label:<10} {} in {}: {}",
            trigger.workflow,
            sexton_time::format_duration(wait),
            trigger.description
        );
    }
    Ok(text)
}

async fn sign_in_link(app: &App, site: String) -> Result<String, Error> {
    let noted = |link: &str, note: &str| format!("{link}\n{:13}({note})", "");
    if let Some(key) = &app.config.demo_key {
        let note = "a demo: its history is made up, and its data is removed when it stops";
        return Ok(noted(&format!("{site}{PREFIX}/session/demo?key={key}"), note));
    }
    let at = site.clone();
    let link = app.write_access(move |db| OneTimeLink::for_first_admin(db, "", &at)).await?;
    Ok(link.map_or(site, |link| noted(&link.url, "it sets up the first admin, and works once")))
}
