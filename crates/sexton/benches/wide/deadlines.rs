//! Times the plan and the forecasts of many deadlines, and counts how well forecasts warn.

use std::time::Duration;

use jiff::{SignedDuration, Timestamp};

use crate::bursts::{each_second, lateness};
use crate::requests::{client, send};
use crate::seed::Seeder;
use crate::server::{Server, eventually};
use crate::warnings::{self, Figures, VARIATION};
use crate::{DATABASES, report, size, spread};

const CHAIN: usize = 10;
const DAYS_OF_HISTORY: i64 = 15;

fn workflow(number: usize, slot: Timestamp) -> String {
    let on = match number % CHAIN {
        0 => format!("schedule: {{ at: '{}' }}", slot.strftime("%R")),
        _ => format!("after: {{ workflow: w{} }}", number - 1),
    };
    let steps = "[{ run: 'true' }, { run: 'true' }, { run: 'true' }]";
    format!(
        "on: {{ {on} }}\npolicy: {{ deadline: {{ within: 6h }}, disable_after: 0 }}\nsteps: {steps}"
    )
}

pub fn chains() {
    let (count, day) = (size("DEADLINES", 1000), SignedDuration::from_hours(24));
    let slot = Timestamp::now() + SignedDuration::from_hours(2);
    for (name, database) in DATABASES {
        let mut server = Server::start(database());
        Seeder::fill(&mut server, |seeder| {
            let first = slot - day * DAYS_OF_HISTORY as i32;
            seeder.deploy("w", count, first - day / 2, |number| workflow(number, slot));
            (0..DAYS_OF_HISTORY as i32).for_each(|days| seeder.play(first + day * days));
        });
        server.restart();
        // The seeder plays only the schedules. The server itself executes the runs that follow them.
        let mut quiet_seconds = 0;
        while quiet_seconds < 3 {
            std::thread::sleep(Duration::from_secs(1));
            let active = server.get("/runs?status=queued,running&limit=1");
            quiet_seconds = if active["items"][0].is_null() { quiet_seconds + 1 } else { 0 };
        }
        let path = format!("/plan?date={}", slot.strftime("%F"));
        eventually("the plan", || {
            (server.get(&path)["deadlines"].as_array()?.len() == count).then_some(())
        });
        let what = format!("{count} deadlines, on {name}");
        let (client, url) = (client(), format!("{}/api/v1{path}", server.url));
        report(&format!("{what}: GET /plan"), spread(20, || send(client.get(&url))));
        let share = server.cpu_percent(60);
        report(&format!("{what}: the idle server"), format!("{share:.1}% of a core"));
        report(&format!("{what}: a schedule's lateness"), lateness(&each_second(&server), 10));
    }
}

pub fn a_year_of_warnings() {
    let slack = size("SLACK", (VARIATION * 100.0) as usize);
    let Figures { missed, lead_times, calm_days, calm_days_with_alarm } =
        warnings::play(10, 365, 250, slack as f64 / 100.0);
    let [least, median] = [0, lead_times.len() / 2].map(|index| lead_times[index]);
    let what = format!("a year with {slack}% of slack");
    report(
        &format!("{what}: missed deadlines"),
        format!("{missed}; {} warned of", lead_times.len()),
    );
    report(&format!("{what}: lead time"), format!("median {median:#}, least {least:#}"));
    report(
        &format!("{what}: calm days"),
        format!("{calm_days}; {calm_days_with_alarm} with an alarm"),
    );
}
