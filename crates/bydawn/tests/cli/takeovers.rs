//! One writer: a run that freezes, and wakes after another has taken its job over, changes nothing.
//!
//! The lease is made to lapse by hand here. The trials in `tests/fleet` wait for it.

use bydawn_testkit::postgres::Postgres;

use crate::messages::{listener, section};
use crate::shop::{NIGHT_1, Shop, Target, catalogue};
use crate::site::{Running, is_frozen, night};

const TAKEN_OVER: &str = "another process has taken the job over";

fn frozen_at(shop: &Shop, state: &Postgres, arguments: &str, point: &str) -> Running {
    let mut command = shop.command(arguments);
    command.env("BYDAWN_CRASH_AT", point).env("BYDAWN_CRASH_BY", "STOP");
    let mut run = Running::start(command);
    let process = run.child().id();
    let run = run.until(|| is_frozen(process));
    state.sql("UPDATE bydawn_job.lease SET expires = '-infinity'");
    run
}

fn wake(mut run: Running) -> crate::site::Outcome {
    run.signal("CONT");
    run.finish().exits(5)
}

fn ledger(state: &Postgres) -> Vec<String> {
    let tables = ["runs", "parts", "deliveries", "delivery_outcomes", "findings", "outbox", "told"];
    state.sql(&tables.map(|table| format!("SELECT t::text FROM bydawn_job.{table} t ORDER BY 1;")).concat())
}

/// The successor syncs a feed in which the frozen run's changes are taken back, so that any late write would show.
fn a_woken_run_changes_nothing(target: fn() -> Target) {
    let state = Postgres::start();
    for point in ["part stored:2", "submitted:1", "doubt noted:1", "target written:1", "committed:1"] {
        println!("{point}");
        state.sql("DROP SCHEMA IF EXISTS bydawn_job CASCADE");
        let (shop, hook) = (Shop::new(target()).shared_on(&state), listener());
        shop.write("job.toml", shop.read("job.toml") + &section("webhook", &hook));
        shop.night(1, "").exits(0).counts(NIGHT_1);
        shop.publish(&catalogue(2)[..55]);
        let frozen = frozen_at(&shop, &state, &night(2, ""), point);
        shop.publish(&catalogue(1));
        shop.night(3, "").exits(0);
        let (before, told) = (ledger(&state), hook.requests().len());

        wake(frozen).says(TAKEN_OVER);
        shop.is_as_after(&[1]);
        assert_eq!((ledger(&state), hook.requests().len()), (before, told));
        shop.bydawn("verify job.toml").exits(0);
        shop.night(3, "--replay 3").exits(0).counts("unchanged 58, invalid 2");
    }
}

#[test]
#[ignore = "needs PostgreSQL and Linux"]
fn a_woken_run_commits_nothing_to_postgres() {
    a_woken_run_changes_nothing(Target::postgres);
}

#[test]
#[ignore = "needs PostgreSQL, MariaDB and Linux"]
fn a_woken_run_commits_nothing_to_mysql() {
    a_woken_run_changes_nothing(Target::mysql);
}

#[test]
#[ignore = "needs PostgreSQL and Linux"]
fn a_woken_run_makes_no_call_to_an_api() {
    a_woken_run_changes_nothing(Target::netsuite);
}

#[test]
#[ignore = "needs PostgreSQL and Linux"]
fn a_frozen_run_keeps_a_sqlite_file_locked_and_commits_nothing_to_it() {
    let state = Postgres::start();
    let shop = Shop::new(Target::Sqlite).shared_on(&state);
    shop.replace("job.toml", "type = 'sql'", "type = 'sql'\nlock_timeout = '50ms'");
    let frozen = frozen_at(&shop, &state, &night(1, ""), "doubt noted:1");
    shop.night(1, "").exits(1).says("locked by another program");
    wake(frozen).says(TAKEN_OVER);
    assert_eq!(shop.rows(), [""; 0]);
    shop.night(1, "").exits(0).counts(NIGHT_1);
    shop.is_as_after(&[1]);
}

#[test]
#[ignore = "needs PostgreSQL and Linux"]
fn a_woken_undo_takes_nothing_back_even_with_the_target_in_the_states_database() {
    let shop = Shop::new(Target::postgres());
    let Target::Postgres(state) = &shop.target else { unreachable!() };
    let here = format!("--state {}", state.url());
    shop.night(1, &here).exits(0);
    shop.publish(&catalogue(2));
    shop.night(2, &here).exits(0);
    let frozen = frozen_at(&shop, state, &format!("undo job.toml --yes {here}"), "undo noted:1");
    shop.night(3, &here).exits(0);
    wake(frozen).says(TAKEN_OVER);
    shop.is_as_after(&[1, 2]);
}
