//! Nights of a paged source: counts, page faults, locks, limits and signals.

use bydawn_testkit::sap::Fault;

use crate::shop::{NIGHT_1, NIGHT_2, Shop, Target, catalogue, on_targets};
use crate::site::{Running, night};

on_targets!(three_nights_create_update_deactivate_and_bring_back);
fn three_nights_create_update_deactivate_and_bring_back(target: fn() -> Target) {
    let shop = Shop::before_night_2(target());
    shop.is_as_after(&[1]);
    shop.night(2, "").exits(0).counts(NIGHT_2);
    shop.is_as_after(&[1, 2]);
    shop.night(2, "").exits(0).counts("unchanged 59, invalid 2");
    shop.publish(&catalogue(3));
    shop.night(3, "").exits(0).counts("updated 21, unchanged 37, invalid 2, deactivated 4");
    shop.is_as_after(&[1, 2, 3]);
    assert_eq!(
        shop.errors("", &["key", "position", "field", "first_seen", "last_seen", "nights", "escalated"]),
        [
            "M-25|page 2, record 5|price|2027-01-01|2027-01-03|3|true",
            "M-45|page 3, record 5|price|2027-01-01|2027-01-03|3|true"
        ]
    );
}

#[test]
fn the_summary_and_the_history_have_the_promised_fields() {
    let shop = Shop::before_night_2(Target::Sqlite);
    let summary = shop.night(2, "").exits(0).alerts(&[]).json();
    assert_eq!(["run", "job", "as_of", "status"].map(|name| &summary[name]), ["2", "job", "2027-01-02", "complete"]);
    let parts = summary["parts"].as_array().unwrap();
    assert_eq!(parts.iter().map(|part| &part["records"]).collect::<Vec<_>>(), [20, 20, 20, 1]);
    assert!(parts.iter().all(|part| part["started"].is_string() && part["status"] == "committed"), "{parts:?}");
    assert_eq!(summary["source_calls"], 4);
    assert!(summary["stages"][0]["seconds"].is_number(), "{summary}");
    let runs = shop.runs();
    assert_eq!((runs.len(), &runs[0]), (2, &summary));
}

#[test]
fn a_person_is_told_the_outcome_and_what_to_do_next() {
    let shop = Shop::new(Target::Sqlite);
    shop.bydawn("runs job.toml").exits(0).says("has not run yet");
    shop.bydawn("run job.toml").exits(0).says("58 created").says("bydawn errors job.toml");
    shop.bydawn("errors job.toml").exits(0).says("2 open errors").says("M-25 (page 2, record 5)").says("on request");
    shop.bydawn("runs job.toml").exits(0).says("58 created");
}

#[test]
fn a_wrong_job_file_names_every_mistake_and_touches_nothing() {
    let shop = Shop::new(Target::Sqlite);
    shop.replace("job.toml", "paging =", "pageing =");
    shop.replace("job.toml", "\"decimal\"", "\"decimel\"");
    let outcome = shop.night(1, "").exits(2).says("job.toml:12:1").says("`paging`").says("`decimal`");
    assert_eq!(outcome.stdout, "");
    assert!(!shop.path(".bydawn").exists() && !shop.path("shop.db").exists());
    assert!(shop.sap.server().requests().is_empty());
}

#[test]
fn passing_page_faults_are_retried() {
    let shop = Shop::new(Target::Sqlite);
    shop.sap.fail(1, &[Fault::Server]);
    shop.sap.fail(2, &[Fault::Cut, Fault::HangUp]);
    shop.sap.fail(3, &[Fault::Html]);
    assert_eq!(shop.night(1, "").exits(0).counts(NIGHT_1).json()["retries"], 4);
    shop.is_as_after(&[1]);
    assert_eq!(shop.sap.server().most_in_flight(), 1);
}

#[test]
fn a_lasting_page_fault_deactivates_nothing_and_the_run_resumes_there() {
    use Fault::*;
    let shop = Shop::before_night_2(Target::Sqlite);
    // The guard must not be what keeps the rows active.
    shop.replace("job.toml", "inactive = false", "inactive = false, at_most = '100%'");
    for fault in [Server, ServerWith200, Client, Cut, Truncated, Html, Empty, Short, FirstPageAgain, NoTotal] {
        shop.sap.fail(2, &[fault; 3]);
        let summary = shop.night(2, "").exits(1).says("page 2").json();
        assert_eq!(summary["status"], "failed", "{fault:?}");
        assert!(shop.sql("SELECT sku FROM products WHERE NOT active").is_empty(), "{fault:?}");
    }
    shop.sap.fail(2, &[]);
    shop.sap.take_pages_asked();
    shop.night(2, "").exits(0).counts(NIGHT_2).alerts(&[]);
    assert_eq!(shop.sap.take_pages_asked(), [2, 3, 4]);
    shop.is_as_after(&[1, 2]);
}

#[test]
fn a_refused_password_is_tried_once() {
    let Shop { site, sap, .. } = Shop::new(Target::Sqlite);
    site.env("SAP_PASSWORD", "last year's").night(1, "").exits(1).says("401");
    assert_eq!(sap.server().requests().len(), 1);
}

/// Starts the first night, and returns once page 1 is committed and page 2 hangs.
pub fn stalled(shop: &Shop, options: &str) -> Running {
    shop.sap.fail(2, &[Fault::Stall]);
    let has_committed = || shop.runs().first().is_some_and(|run| run["counts"]["read"] == 20);
    shop.start(&night(1, options)).until(|| shop.sap.server().requests().len() == 2 && has_committed())
}

#[track_caller]
fn resumes(shop: &Shop) {
    assert_eq!(shop.runs()[0]["status"], "incomplete");
    assert_eq!(shop.night(1, "").exits(0).counts(NIGHT_1).json()["run"], "1");
    // The last page is full, so one call goes past it.
    assert_eq!(shop.sap.take_pages_asked(), [1, 2, 2, 3, 4]);
    shop.is_as_after(&[1]);
}

#[test]
fn a_live_run_keeps_others_out_and_a_dead_one_does_not() {
    let shop = Shop::new(Target::Sqlite);
    let live = stalled(&shop, "");
    for command in [&night(1, ""), "undo job.toml --yes", "verify job.toml"] {
        assert_eq!(shop.bydawn(command).exits(5).says("is live").stdout, "");
    }
    drop(live);
    resumes(&shop);
}

#[test]
fn the_time_limit_stops_a_call_that_hangs() {
    let shop = Shop::new(Target::Sqlite);
    assert_eq!(
        stalled(&shop, "--time-limit 3s").finish().exits(4).alerts(&["deadline"]).json()["status"],
        "incomplete"
    );
    resumes(&shop);
}

#[test]
fn signals_stop_a_run_in_order() {
    for signal in ["INT", "TERM"] {
        let shop = Shop::new(Target::Sqlite);
        let mut run = stalled(&shop, "");
        run.signal(signal);
        run.finish().exits(4).counts("created 20").alerts(&[]);
        resumes(&shop);
    }
}

#[test]
fn a_vanished_table_or_another_target_starts_from_nothing() {
    let shop = Shop::new(Target::Sqlite);
    shop.night(1, "").exits(0);
    shop.sql("DROP TABLE products");
    shop.night(2, "").exits(0).counts(NIGHT_1);
    shop.is_as_after(&[1]);
    shop.replace("job.toml", "${TARGET_URL}", "sqlite:sandbox.db");
    shop.night(2, "").exits(0).counts(NIGHT_1);
    shop.replace("job.toml", "sqlite:sandbox.db", "${TARGET_URL}");
    shop.night(2, "").exits(0).counts("unchanged 58, invalid 2");
}
