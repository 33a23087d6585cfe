//! A workflow whose watched file is missing.

use sexton_core::{Absence, Input, Save, fingerprint};

use crate::case::{Case, case, deploying};
use crate::triggers::{attach, save};

const KEYS: &str = "on: {schedule: {id: s, at: '01:00'}, webhook: {id: h, secret: S}, after: {id: a, workflow: up}}";

fn file(keys: &str) -> Input {
    save(Save { file: Some("/flows/flow.yaml".into()), ..deploying(keys) })
}

fn gone(absence: Absence) -> Input {
    Input::FileGone { fingerprint: fingerprint(KEYS.as_bytes()), absence }
}

fn watched() -> Case {
    case("").input("00:01", file(KEYS)).work("{takes: 1m}")
}

/// With an attached trigger, and a delivery that is held when the file goes at 00:10.
fn waiting(absence: Absence) -> Case {
    let held = watched().input("00:02", attach("", "{id: extra, at: '23:00'}"));
    let held = held.at("00:03", "pause_workflow").at("00:04", "fire, trigger: h");
    held.input("00:10", gone(absence)).at("00:11", "resume_workflow")
}

#[test]
#[rustfmt::skip]
fn nothing_is_canceled_or_paused_unless_the_file_stays_away_for_ten_minutes() {
    let removed = || waiting(Absence::Removed);
    let back = Input::FileBack { fingerprint: fingerprint(KEYS.as_bytes()) };
    for returned in [file(KEYS), file(&format!("{KEYS}, description: new")), back] {
        removed().input("00:19:59", returned).until("00:50").expect(&["00:04 h succeeded 00:19:59..00:20:59"]).state("extra", "active").notified(&[]);
    }
    removed().until("00:19:59").expect(&["00:04 h queued (undeployed)"]);
    for lost in [removed(), waiting(Absence::Renamed), removed().down("00:12", "00:15").input("00:16", gone(Absence::Removed))] {
        lost.until("02:00").expect(&["00:04 h canceled (undeployed)"]).state("extra", "paused").notified(&["00:20 workflow"]);
    }
    // A server that starts reads its folder before it decides anything.
    removed().down("00:12", "00:40").input("00:40", file(KEYS)).until("00:50").expect(&["00:04 h succeeded 00:40..00:41"]);
}

#[test]
#[rustfmt::skip]
fn an_empty_folder_cancels_nothing_however_long_it_lasts() {
    for emptied in [waiting(Absence::WithFolder), waiting(Absence::Removed).input("00:19", gone(Absence::WithFolder))] {
        emptied.input("00:50", file(KEYS)).until("00:55").expect(&["00:04 h succeeded 00:50..00:51"]).state("extra", "active");
    }
    waiting(Absence::WithFolder).input("00:40", gone(Absence::Removed)).until("00:55").notified(&["00:50 workflow"]);
}

#[test]
#[rustfmt::skip]
fn a_missing_file_makes_no_runs_and_its_return_loses_none() {
    let removed = || watched().input("00:58", gone(Absence::Removed));
    removed().until("02:00").expect(&[]).notified(&[]);
    removed().input("01:02", file(KEYS)).until("02:00").expect(&["01:00 succeeded 01:02..01:03"]);
    removed().input("01:30", file(KEYS)).until("02:00").expect(&[]).state("s", "active");
    removed().at("00:58:01", "fire, trigger: h").at("00:58:02", "fire, trigger: h").at("00:58:03", "fire, trigger: a").input("00:58:30", file(KEYS)).until("00:59:59")
        .refused(&["file is missing"]).expect(&["00:58:01 h succeeded 00:58:30..00:59:30", "00:58:03 a succeeded 00:58:30..00:59:30"]);
}

#[test]
#[rustfmt::skip]
fn a_file_that_goes_never_takes_a_later_deploy_with_it() {
    let later = || format!("{KEYS}, description: later");
    let ran = ["01:00 succeeded 01:00..01:01"];
    watched().input("00:09", file(&later())).input("00:10", gone(Absence::Removed)).until("02:00").refused(&["no longer comes from"]).expect(&ran);
    for at in ["00:09:30", "00:15"] {
        let played = watched().deploy(at, &later()).input("00:10", gone(Absence::Removed)).until("02:00").expect(&ran);
        assert_eq!(played.simulation.memory.first().state.file, None);
    }
    watched().deploy("00:05", &later()).input("00:10", gone(Absence::Removed)).until("02:00").expect(&[]);
}

#[test]
#[rustfmt::skip]
fn a_roll_back_outlasts_a_file_that_comes_back_and_an_undeploy_does_not_wait() {
    let main = |case: Case| case.until("00:12").simulation.memory.first().state.current().version;
    assert_eq!(main(watched().input("00:05", Input::Deploy { version: Some(1), by: "ann".into() }).input("00:10", gone(Absence::Removed)).input("00:11", file(KEYS))), Some(1));
    assert_eq!(main(watched().input("00:10", gone(Absence::Removed)).at("00:11", "undeploy")), None);
    assert_eq!(main(watched().input("00:10", gone(Absence::Renamed))), None);
}
