//! What a run adds to the ledger follows what changed. Time is left to `bench/run changes`.

use crate::one_table::{Job, OneTable, PLAIN, feed, rows};

/// What a run may add for its own summary and parts, in whole pages.
const ONE_RUN: i64 = 32 << 10;
const NUMBERS: Job<'static> = Job { fields: "id = {}\nv.type = 'integer'", ..PLAIN };

fn in_a_folder(job: Job<'_>) -> OneTable {
    job.in_sqlite().with_state_in_its_folder()
}

/// Pages that were freed do not count, since they are used again.
fn ledger_bytes(site: &OneTable) -> i64 {
    let ledger = rusqlite::Connection::open(site.path(".bydawn/job/ledger.db")).unwrap();
    let pragma = |name| ledger.pragma_query_value(None, name, |row| row.get::<_, i64>(0)).unwrap();
    (pragma("page_count") - pragma("freelist_count")) * pragma("page_size")
}

fn growth(site: &OneTable, work: impl FnOnce()) -> i64 {
    let before = ledger_bytes(site);
    work();
    ledger_bytes(site) - before
}

#[track_caller]
fn adds_only_a_run(site: &OneTable, work: impl FnOnce()) {
    let added = growth(site, work);
    assert!(added <= ONE_RUN, "the ledger grew by {added} bytes");
}

#[test]
fn an_error_that_stays_adds_nothing_also_when_its_line_moves() {
    let site = in_a_folder(NUMBERS);
    let errors = rows(100..5_100, "many");
    site.sync(1, &feed(&errors)).counts("invalid 5000");
    adds_only_a_run(&site, || drop(site.night(2, "").counts("invalid 5000")));
    let move_down = |day: u32| site.sync(day, &feed(&(rows(3..=day as usize, "1") + &errors))).exits(3);
    // The first move splits a few of the pages that the first night filled to the brim.
    assert!(growth(&site, || drop(move_down(3))) <= 4 * ONE_RUN);
    for day in [4, 5] {
        adds_only_a_run(&site, || drop(move_down(day)));
    }
    assert_eq!(site.errors("", &["nights", "last_seen"]), ["5|2027-01-05"; 5_000]);
}

#[test]
fn a_refusal_that_stays_adds_nothing() {
    let site = in_a_folder(NUMBERS);
    site.sql("CREATE TABLE t (id text PRIMARY KEY, v integer CHECK (v > 0))");
    site.sync(1, &feed(&rows(0..5_000, "0"))).counts("failed 5000");
    for day in [2, 3] {
        adds_only_a_run(&site, || drop(site.night(day, "").counts("failed 5000")));
    }
}

#[test]
fn a_record_that_goes_on_waiting_in_a_feed_of_changes_adds_nothing() {
    let site = in_a_folder(Job { item: "key = 'id'\nfeed = 'changes'", ..NUMBERS });
    site.sync(1, &feed(&rows(100..5_100, "many"))).counts("invalid 5000");
    for day in [2, 3] {
        let tonight = feed(&rows([day as usize], "1"));
        adds_only_a_run(&site, || drop(site.sync(day, &tonight).counts("created 1, invalid 5000")));
    }
}

#[test]
fn a_few_changes_add_little_however_many_keys_are_known() {
    let site = in_a_folder(Job { item: "key = 'id'\nfeed = 'changes'", ..NUMBERS });
    site.sync(1, &feed(&rows(0..30_000, "0"))).exits(0);
    for day in 2..=6 {
        let tonight = feed(&rows((0..30_000).step_by(600), &day.to_string()));
        adds_only_a_run(&site, || drop(site.sync(day, &tonight).exits(0).counts("updated 50")));
    }
}

#[test]
fn a_blocked_deactivation_adds_less_than_the_load_did_and_so_does_its_undo() {
    let write = "deactivate = { field = 'active', active = true, inactive = false }";
    let site = in_a_folder(Job { write, ..NUMBERS });
    site.sync(1, &feed(&rows([0], "1"))).exits(0);
    let load = growth(&site, || drop(site.sync(2, &feed(&rows(0..20_000, "1"))).counts("created 19999, unchanged 1")));

    let blocked = growth(&site, || drop(site.sync(3, &feed(&rows([0], "2"))).exits(3).counts("updated 1")));
    assert!(blocked < load, "blocking added {blocked} bytes, and the load {load}");
    assert_eq!(site.errors("--blocked", &["key"]).len(), 19_999);
    let undone = growth(&site, || drop(site.bydawn("undo job.toml --yes").exits(0)));
    assert!(undone < load, "the undo added {undone} bytes, and the load {load}");
}
