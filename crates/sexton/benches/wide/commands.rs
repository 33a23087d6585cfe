//! The commands that need no server, each as a whole process.

use std::process::Stdio;

use crate::{Folder, report, spread};

pub fn all() {
    let schedule =
        |keys: &str| format!("on: {{ schedule: {{ {keys} }} }}\nsteps: [{{ run: 'true' }}]");
    let shifted = schedule(
        "at: '08:00', days: weekdays, timezone: Europe/Helsinki, calendar: { skip_on: [fi_public_holidays], shift: next_business_day }",
    );
    let (market, plain) = (schedule("every: 5m, market: { when: hours }"), schedule("every: 5m"));
    let fiscal = schedule(
        "at: '18:00', business_days: -1, period: { weeks: [4, 4, 5], year_ends: sat, nearest: '01-31' }, calendar: { skip_on: [target2_holidays] }",
    );
    let graph = crate::requests::graph("run: 'true'");
    let folder = Folder::with(&[
        ("shifted.yaml", &shifted),
        ("fiscal.yaml", &fiscal),
        ("market.yaml", &market),
        ("plain.yaml", &plain),
        ("graph.yaml", &graph),
    ]);
    for (what, times, command) in [
        ("next, on a shifted holiday schedule", 100, "next shifted.yaml"),
        ("next, on a fiscal schedule", 100, "next fiscal.yaml"),
        (
            "next, a year of five-minute market hours",
            10,
            "next market.yaml --from 2027-01-01 --until 2028-01-01 --json",
        ),
        (
            "simulate, a year of a five-minute schedule",
            3,
            "simulate plain.yaml --from 2027-01-01 --until 2028-01-01",
        ),
        (
            "the same, with every run as JSON",
            3,
            "simulate plain.yaml --from 2027-01-01 --until 2028-01-01 --json",
        ),
        ("check, 1,000 steps", 10, "check graph.yaml"),
    ] {
        let mut command = folder.command(&Vec::from_iter(command.split(' ')));
        command.stdout(Stdio::null()).stderr(Stdio::null());
        report(what, spread(times, || assert!(command.status().unwrap().success())));
    }
}
