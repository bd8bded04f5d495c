//! A feed that lists each parent before its children loads in one run, whatever its size.

use crate::crashes::crashes_at;
use crate::one_table::{Job, OneTable, PLAIN};
use crate::site::night;

const TREE: Job<'static> = Job { fields: "id = {}\nparent = {}\nv = {}", ..PLAIN };
const TABLE: &str = "CREATE TABLE t (id text PRIMARY KEY, parent text REFERENCES t (id), v text)";

/// The rows of a tree whose keys are in no order, each with a text of `width` bytes.
fn tree(size: usize, width: usize) -> Vec<String> {
    let mut keys: Vec<_> = (0..size).map(|number| format!("{number:08x}")).collect();
    fastrand::Rng::with_seed(1).shuffle(&mut keys);
    let parent = |number: usize| number.checked_sub(1).map_or("", |before| &keys[before / 50]);
    (0..size).map(|number| format!("{},{},{}\n", keys[number], parent(number), "x".repeat(width))).collect()
}

fn feed(rows: &[String]) -> String {
    format!("id,parent,v\n{}", rows.concat())
}

#[track_caller]
fn loads(site: &OneTable, rows: &[String]) {
    site.sql(TABLE);
    site.sync(1, &feed(rows)).counts(&format!("created {}", rows.len())).exits(0);
    assert_eq!(site.sql("SELECT count(*), count(parent) FROM t"), [format!("{}|{}", rows.len(), rows.len() - 1)]);
}

#[test]
fn a_small_tree_loads() {
    loads(&TREE.in_sqlite(), &tree(5_000, 10));
}

#[test]
fn a_tree_that_is_larger_than_any_buffer_loads() {
    loads(&TREE.in_sqlite(), &tree(60_000, 350));
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_tree_loads_into_postgres_though_batches_go_side_by_side() {
    loads(&TREE.in_postgres(), &tree(60_000, 350));
}

#[test]
fn a_tree_loads_though_its_records_are_grouped_by_key_first() {
    for item in ["key = 'id'\nduplicates = 'last'", "key = 'id'\nfeed = 'changes'"] {
        loads(&Job { item, ..TREE }.in_sqlite(), &tree(15_000, 10));
    }
}

#[test]
fn a_tree_in_several_files_loads_after_a_kill() {
    let site = Job { path: "part-*.csv", ..TREE }.in_sqlite();
    site.sql(TABLE);
    for (number, rows) in (1..).zip(tree(24_000, 10).chunks(2_000)) {
        site.send(number, &feed(rows));
    }
    assert!(crashes_at(&site, &night(1, ""), "target written:2"));
    let outcome = site.night(1, "").exits(0);
    assert_eq!(["read", "failed"].map(|name| outcome.count(name)), [24_000, 0]);
    assert_eq!(site.sql("SELECT count(*) FROM t"), ["24000"]);
}
