//! The order of syncs: whenever the power is cut, the ledger claims nothing that a disk may have lost.
#![cfg(target_os = "linux")]

mod disk;

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;

use rusqlite::Connection;
use rusqlite::types::FromSql;

use crate::shop::{NIGHT_1, NIGHT_2, Shop, Target, catalogue, products, rows_after};
use crate::site::{Site, night, run};
use disk::{CALLS, Disk, Files, Moment};

const LEDGER: &str = ".bydawn/job/ledger.db";
const TARGET: &str = "shop.db";
/// Each page is one batch.
const PAGE: i64 = 20;

const PART_FIRST: &str = "the ledger names a part that may be lost";
const NOTE_FIRST: &str = "the target has a batch whose note may be lost";
const COMMIT_FIRST: &str = "the ledger settles a batch that the target may lose";

/// Puts down the files whose paths begin so. SQLite builds its index of the log again.
fn put(site: &Site, files: &Files, start: &str) {
    let named = files.iter().map(|(path, content)| (path.to_str().unwrap(), content));
    named.filter(|(name, _)| name.starts_with(start) && !name.ends_with("-shm")).for_each(|(n, it)| site.write(n, it));
}

/// A column of a table, as SQLite recovers it from these files. A table that is not there yet has no rows.
fn column<T: FromSql>(files: &Files, database: &str, table: &str, column: &str) -> Vec<T> {
    let site = Site::empty();
    put(&site, files, database);
    if !site.path(database).exists() {
        return Vec::new();
    }
    let database = Connection::open(site.path(database)).unwrap();
    database.execute_batch("PRAGMA synchronous = OFF").unwrap();
    if !database.table_exists(None, table).unwrap() {
        return Vec::new();
    }
    let mut statement = database.prepare(&format!("SELECT {column} FROM {table}")).unwrap();
    statement.query_map([], |row| row.get(0)).unwrap().map(Result::unwrap).collect()
}

fn count(files: &Files, database: &str, table: &str) -> i64 {
    column(files, database, table, "count(*)").pop().unwrap_or(0)
}

fn broken_rules(moments: &[Moment]) -> BTreeSet<&'static str> {
    let (mut broken, end) = (BTreeSet::new(), &moments.last().unwrap().written);
    for Moment { written, synced } in moments {
        let mut parts = column::<String>(written, LEDGER, "parts", "'.bydawn/job/parts/' || file").into_iter();
        if parts.any(|part| synced.get(Path::new(&part)) != Some(&end[Path::new(&part)])) {
            broken.insert(PART_FIRST);
        }
        if count(written, TARGET, "products") > count(synced, LEDGER, "deliveries") * PAGE {
            broken.insert(NOTE_FIRST);
        }
        if count(written, LEDGER, "delivery_outcomes") * PAGE > count(synced, TARGET, "products") {
            broken.insert(COMMIT_FIRST);
        }
    }
    broken
}

/// Runs a first night of three pages under strace. Gives the disk as it was before, and the trace.
fn traced(shop: &Shop) -> (Disk, String) {
    shop.publish(&products(1..=60));
    let (disk, trace) = (Disk::new(&shop.path("")), tempfile::NamedTempFile::new().unwrap());
    let strace = ["strace", "-f", "-y", "-xx", "-s", "1000000", "-e", CALLS, "-o", trace.path().to_str().unwrap()];
    run(shop.under(&strace, &night(1, ""))).exits(0).counts("created 60");
    (disk, fs::read_to_string(trace).unwrap())
}

fn survives_every_cut(shop: &Shop) {
    let (disk, trace) = traced(shop);
    let moments = disk.replay(&trace, |_| false);
    let end = moments.last().unwrap();
    for (path, content) in &end.written {
        assert!(fs::read(shop.path("").join(path)).unwrap() == *content, "the replay differs in {path:?}");
    }
    assert_eq!(broken_rules(&moments), BTreeSet::new());
    assert_eq!([count(&end.synced, LEDGER, "parts"), count(&end.synced, LEDGER, "delivery_outcomes")], [3, 3]);

    // One disk keeps all that was written and the other only what was synced. The next feed has
    // fewer rows, so a row that the ledger does not know of would stay active.
    let mut cuts = BTreeMap::new();
    for (state, target) in moments.iter().flat_map(|it| [(&it.written, &it.synced), (&it.synced, &it.written)]) {
        let noted = ["deliveries", "delivery_outcomes"].map(|table| count(state, LEDGER, table));
        cuts.insert((noted, count(target, TARGET, "products")), (state, target));
    }
    assert!(cuts.len() >= 7, "{:?}", cuts.keys());
    shop.replace("job.toml", "deactivate = {", "deactivate = { at_most = '100%',");
    let feed = products((1..=60).filter(|n| n % 10 != 0));
    shop.publish(&feed);
    for ((_, rows), (state, target)) in cuts {
        fs::remove_dir_all(shop.path(".bydawn")).unwrap();
        fs::remove_file(shop.path(TARGET)).unwrap();
        put(shop, state, ".bydawn");
        put(shop, target, TARGET);
        shop.night(2, "").exits(0);
        assert_eq!(shop.rows(), rows_after(&[products(1..=rows as usize), feed.clone()]));
    }
}

#[test]
#[ignore = "needs strace"]
fn a_sqlite_target_with_a_rollback_journal() {
    survives_every_cut(&Shop::new(Target::Sqlite));
}

#[test]
#[ignore = "needs strace"]
fn a_sqlite_target_with_a_write_ahead_log() {
    let shop = Shop::new(Target::Sqlite);
    assert_eq!(shop.sql("PRAGMA journal_mode = WAL"), ["wal"]);
    survives_every_cut(&shop);
}

#[test]
#[ignore = "needs strace"]
fn a_sync_that_is_left_out_is_noticed() {
    let shop = Shop::new(Target::Sqlite);
    let (disk, trace) = traced(&shop);
    for (lost, rule) in
        [(".bydawn/job/parts/.tmp", PART_FIRST), (".bydawn/job/ledger.db-wal", NOTE_FIRST), (TARGET, COMMIT_FIRST)]
    {
        let is_lost = |path: &Path| path.to_str().unwrap().starts_with(lost) && !path.ends_with("shop.db-journal");
        assert_eq!(broken_rules(&disk.clone().replay(&trace, is_lost)), [rule].into());
    }
}

#[test]
#[ignore = "needs PostgreSQL"]
fn postgresql_commits_synchronously_whatever_its_default() {
    let shop = Shop::new(Target::postgres());
    let Target::Postgres(server) = &shop.target else { unreachable!() };
    server.sql(
        "CREATE TABLE seen (what text, setting text);
         CREATE FUNCTION on_row() RETURNS trigger LANGUAGE plpgsql AS
             $$ BEGIN INSERT INTO seen VALUES (TG_OP, current_setting('synchronous_commit')); RETURN NULL; END $$;
         CREATE FUNCTION on_table() RETURNS event_trigger LANGUAGE plpgsql AS
             $$ BEGIN INSERT INTO seen VALUES (TG_TAG, current_setting('synchronous_commit')); END $$;
         CREATE EVENT TRIGGER watch ON ddl_command_end WHEN TAG IN ('CREATE TABLE') EXECUTE FUNCTION on_table();
         ALTER ROLE sync SET synchronous_commit = off",
    );
    assert_eq!(server.sql("SHOW synchronous_commit"), ["off"]);
    shop.night(1, "").exits(0).counts(NIGHT_1);
    // Deferred, so that it sees the setting that the commit does.
    server.sql(
        "CREATE CONSTRAINT TRIGGER watch AFTER INSERT OR UPDATE OR DELETE ON products INITIALLY DEFERRED
         FOR EACH ROW EXECUTE FUNCTION on_row(); ALTER ROLE sync RESET synchronous_commit",
    );
    server.sql("ALTER SYSTEM SET synchronous_commit = off");
    server.restart();
    assert_eq!(server.sql("SHOW synchronous_commit"), ["off"]);
    shop.publish(&catalogue(2));
    shop.night(2, "").exits(0).counts(NIGHT_2);
    shop.bydawn("undo job.toml --yes").exits(0);
    let seen = server.sql("SELECT DISTINCT what, setting FROM seen ORDER BY 1");
    assert_eq!(seen, ["CREATE TABLE|on", "DELETE|on", "INSERT|on", "UPDATE|on"]);
}
