//! The wall clock jumps in mid-run, by libfaketime. As on a real machine, the monotonic clock does not.
#![cfg(target_os = "linux")]

use bydawn_testkit::sap::Fault;

use crate::shop::{NIGHT_1, NIGHT_2, Shop, Target, catalogue};
use crate::site::{Outcome, Running, run};

/// Sets the clock of the runs that [`start`] starts: `+10y`.
fn set_clock(shop: &Shop, offset: &str) {
    shop.write("clock.new", offset);
    std::fs::rename(shop.path("clock.new"), shop.path("clock")).unwrap();
}

fn start(shop: &Shop, options: &str) -> Running {
    let library = run(shop.line(&["faketime", "-m", "-f", "+0", "printenv", "LD_PRELOAD"], "")).exits(0).stdout;
    let mut command = shop.command(&format!("run job.toml --json {options}"));
    command.env("LD_PRELOAD", library.trim()).env("FAKETIME_TIMESTAMP_FILE", shop.path("clock"));
    command.envs([("FAKETIME_NO_CACHE", "1"), ("FAKETIME_DONT_FAKE_MONOTONIC", "1")]);
    Running::start(command)
}

/// Runs until page 2 meets a fault, and moves the clock by some years then.
fn jumps(shop: &Shop, fault: Fault, years: i64, options: &str) -> Outcome {
    set_clock(shop, "+0");
    shop.sap.fail(2, &[fault]);
    let running = start(shop, options).until(|| shop.sap.server().requests().len() >= 2);
    set_clock(shop, &format!("{years:+}y"));
    let outcome = running.finish();
    let time = |name: &str| outcome.json()[name].as_str().unwrap().parse::<jiff::Timestamp>().unwrap();
    assert_eq!(time("ended").duration_since(time("started")).as_hours() / (360 * 24), years, "{outcome}");
    assert!(outcome.json()["seconds"].as_f64().is_some_and(|it| (0.0..3600.0).contains(&it)), "{outcome}");
    outcome
}

#[test]
#[ignore = "needs faketime"]
fn a_jump_neither_ends_a_run_nor_stretches_a_wait() {
    for years in [10, -10] {
        let shop = Shop::new(Target::Sqlite);
        shop.replace("job.toml", r#"attempts = 3, backoff = "1ms""#, "attempts = 2, backoff = '2s'");
        let outcome = jumps(&shop, Fault::Server, years, "--time-limit 10m").exits(0).counts(NIGHT_1);
        assert_eq!(outcome.json()["retries"], 1);
        shop.bydawn("runs job.toml").exits(0);
        shop.publish(&catalogue(2));
        shop.bydawn("run job.toml --json").exits(0).counts(NIGHT_2);
        assert_eq!(shop.runs().len(), 2);
        shop.is_as_after(&[1, 2]);
    }
}

#[test]
#[ignore = "needs faketime"]
fn a_jump_back_does_not_put_off_the_time_limit() {
    let shop = Shop::new(Target::Sqlite);
    jumps(&shop, Fault::Stall, -10, "--as-of 2027-01-01 --time-limit 5s").exits(4).alerts(&["deadline"]);
    shop.night(1, "").exits(0).counts(NIGHT_1);
    shop.is_as_after(&[1]);
}

#[test]
#[ignore = "needs faketime"]
fn after_a_night_by_a_wrong_clock_the_next_run_says_how_to_go_on() {
    let shop = Shop::new(Target::Sqlite);
    set_clock(&shop, "+10y");
    start(&shop, "").finish().exits(0).counts(NIGHT_1);
    shop.publish(&catalogue(2));
    shop.bydawn("run job.toml").exits(2).says("--rewind");
    shop.bydawn("run job.toml --json --rewind").exits(0).counts(NIGHT_2);
    shop.bydawn("run job.toml --json").exits(0).counts("unchanged 59, invalid 2");
    shop.is_as_after(&[1, 2]);
}
