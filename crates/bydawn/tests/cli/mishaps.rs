//! The world fails: each mishap ends in a clear message, and the next run recovers or is told how.

use std::fs;

use bydawn_testkit::sap::Fault;

use crate::nights::stalled;
use crate::shop::{NIGHT_1, NIGHT_2, Shop, Target, products, rows_after};
use crate::site::{night, run};

const LEDGER: &str = ".bydawn/job/ledger.db";

/// A limit on the size of files makes writes fail as a full disk does: at a later write for each higher limit.
#[test]
fn writes_to_disk_that_fail_cost_nothing() {
    for blocks in [0, 200, 600, 900] {
        let shop = Shop::before_night_2(Target::Sqlite);
        let limited = format!("trap '' XFSZ; ulimit -f {blocks}; exec \"$0\" \"$@\"");
        run(shop.under(&["sh", "-c", &limited], &night(2, ""))).exits(1).says("disk");
        shop.night(2, "").exits(0).counts(NIGHT_2);
        shop.is_as_after(&[1, 2]);
    }
}

#[test]
fn an_unusable_state_folder_stops_the_run_before_any_write() {
    let shop = Shop::new(Target::Sqlite);
    shop.write(".bydawn", "a file in its place");
    shop.night(1, "").exits(1).says("state folder").says("--state");
    assert!(!shop.path("shop.db").exists());
    shop.night(1, "--state elsewhere").exits(0).counts(NIGHT_1);
}

#[test]
fn a_locked_sqlite_file_fails_the_run_and_no_record() {
    let shop = Shop::before_night_2(Target::Sqlite);
    shop.replace("job.toml", "type = 'sql'", "type = 'sql'\nlock_timeout = '20ms'");
    let other = rusqlite::Connection::open(shop.path("shop.db")).unwrap();
    other.execute_batch("BEGIN IMMEDIATE").unwrap();
    assert_eq!(shop.night(2, "").exits(1).says("locked").count("failed"), 0);
    drop(other);
    shop.night(2, "").exits(0).counts(NIGHT_2);
    shop.is_as_after(&[1, 2]);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn postgresql_restarted_in_mid_write_is_waited_for() {
    let shop = Shop::before_night_2(Target::postgres());
    let Target::Postgres(server) = &shop.target else { unreachable!() };
    shop.replace("job.toml", r#"attempts = 4, backoff = "1ms""#, "attempts = 12, backoff = '50ms'");
    let mut other = server.client();
    other.batch_execute("BEGIN; SELECT FROM products WHERE sku = 'M-30' FOR UPDATE").unwrap();
    let run = shop.start(&night(2, "")).until(|| !server.sql("SELECT 1 FROM pg_locks WHERE NOT granted").is_empty());
    server.restart();
    assert_ne!(run.finish().exits(0).counts(NIGHT_2).json()["retries"], 0);
    shop.is_as_after(&[1, 2]);
    shop.bydawn("undo job.toml --yes").exits(0);
    shop.is_as_after(&[1]);
}

#[test]
fn a_server_that_trickles_cannot_hold_a_run() {
    let shop = Shop::new(Target::Sqlite);
    shop.replace(
        "job.toml",
        r#"retry = { attempts = 3, backoff = "1ms" }"#,
        "retry = { attempts = 1 }\ntimeout = '1s'",
    );
    shop.sap.fail(2, &[Fault::Trickle]);
    shop.night(1, "").exits(1).says("page 2").says("`timeout`");
    shop.night(1, "").exits(0).counts(NIGHT_1);
}

#[test]
fn a_night_far_ahead_does_not_prune_the_history() {
    let shop = Shop::new(Target::Sqlite);
    // An open error would keep its run by itself.
    shop.publish(&products(1..=5));
    shop.night(1, "").exits(0);
    shop.bydawn("run job.toml --as-of 2072-01-02").exits(0);
    assert_eq!(shop.runs().len(), 2);
    shop.bydawn("undo job.toml --yes").exits(0);
    shop.night(1, "--replay 1").exits(0).counts("unchanged 5");
}

fn damage_parts(shop: &Shop, damage: fn(&mut Vec<u8>)) {
    for file in fs::read_dir(shop.path(".bydawn/job/parts")).unwrap() {
        let path = file.unwrap().path();
        let mut bytes = fs::read(&path).unwrap();
        if !bytes.is_empty() {
            damage(&mut bytes);
        }
        fs::write(path, bytes).unwrap();
    }
}

#[test]
fn a_damaged_part_is_never_replayed_and_is_fetched_again() {
    for damage in [(|bytes| bytes[200] ^= 1) as fn(&mut Vec<u8>), |bytes| bytes.truncate(200), Vec::clear] {
        let shop = Shop::before_night_2(Target::Sqlite);
        damage_parts(&shop, damage);
        shop.night(2, "--replay 1").exits(1).says("page 1").says("damaged");
        shop.is_as_after(&[1]);
        shop.night(2, "").exits(0).counts(NIGHT_2);
    }
}

#[test]
fn a_damaged_part_does_not_hold_up_an_unfinished_run() {
    let shop = Shop::new(Target::Sqlite);
    drop(stalled(&shop, ""));
    damage_parts(&shop, |bytes| bytes.truncate(9));
    shop.night(1, "")
        .exits(0)
        .says("page 1: its retained copy is damaged")
        .counts("created 38, unchanged 20, invalid 2");
    shop.is_as_after(&[1]);
}

#[test]
fn a_damaged_ledger_is_named_with_the_way_out() {
    let shop = Shop::before_night_2(Target::Sqlite);
    let sound = fs::read(shop.path(LEDGER)).unwrap();
    for damaged in [b"not a ledger".repeat(400), sound[..sound.len() / 2].to_vec()] {
        shop.write(LEDGER, damaged);
        for command in [&night(2, ""), "runs job.toml"] {
            shop.bydawn(command).exits(1).says("damaged").says("move it away");
        }
        shop.is_as_after(&[1]);
    }
    shop.write(LEDGER, sound);
    shop.night(2, "").exits(0).counts(NIGHT_2);
}

#[test]
fn a_lost_ledger_sends_everything_and_doubles_nothing() {
    for target in [Target::sqlite, Target::salesforce, Target::netsuite, Target::odata] {
        let shop = Shop::before_night_2(target());
        fs::remove_dir_all(shop.path(".bydawn")).unwrap();
        shop.publish(&products(1..=61));
        shop.night(2, "").exits(0).counts("created 3, updated 58");
        assert_eq!(shop.rows(), rows_after(&[products(1..=61)]));
    }
}

#[test]
fn a_newer_ledger_format_is_refused_by_name() {
    let shop = Shop::before_night_2(Target::Sqlite);
    rusqlite::Connection::open(shop.path(LEDGER)).unwrap().execute_batch("UPDATE format SET version = 99").unwrap();
    let before = fs::read(shop.path(LEDGER)).unwrap();
    for command in [&night(2, ""), "errors job.toml"] {
        shop.bydawn(command).exits(1).says("format 99").says("Upgrade bydawn");
    }
    assert!(fs::read(shop.path(LEDGER)).unwrap() == before);
    shop.is_as_after(&[1]);
}
