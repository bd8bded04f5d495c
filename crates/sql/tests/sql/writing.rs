use bydawn_core::Kind;
use bydawn_core::target::{Mode, Write};
use bydawn_testkit::replay::{self, context};

use crate::site::{CREATED, Site, UPDATED, batch, commit, connect, flagged, localised, read, send, write};

on_all!(
    a_created_table_passes_the_replay_suite,
    a_table_of_its_own_types_passes_the_replay_suite,
    keep_leaves_a_column_or_gives_its_default,
    created_is_exact_when_rows_appear_in_a_table_that_was_empty,
    an_update_write_creates_nothing,
    writes_that_share_a_table_fill_one_row,
    nothing_lands_before_the_commit,
    a_doubled_key_is_reported_and_not_written,
    active_keys_come_in_pages,
);

fn every_kind() -> Write {
    use Kind::{Boolean, Date, Datetime, Decimal, Integer, Text};
    let values = [("Name", Text), ("n", Integer), ("price", Decimal), ("ok", Boolean), ("day", Date), ("at", Datetime)];
    replay::write("products", "External_Id__c", &values, Some("active"))
}

fn a_created_table_passes_the_replay_suite(site: &Site) {
    replay::check(site.load(&[every_kind()], true).as_ref(), &every_kind());
    let price = site.sql(r#"SELECT price FROM products WHERE "External_Id__c" = 'K020'"#);
    assert_eq!(price, [format!("1818.10{}", "0".repeat(site.pick(0, 0, 28)))]);
}

fn a_table_of_its_own_types_passes_the_replay_suite(site: &Site) {
    let time = site.pick("timestamp", "timestamp", "datetime");
    site.sql(&format!(
        "CREATE TABLE products (external_id__c varchar(40) UNIQUE, name text, n smallint, price numeric(10,2),
         ok smallint, day {time}, at {time}, active boolean NOT NULL, note text DEFAULT 'theirs')",
    ));
    replay::check(site.load(&[every_kind()], false).as_ref(), &every_kind());
    assert_eq!(site.sql("SELECT DISTINCT note FROM products"), ["theirs"]);
}

fn keep_leaves_a_column_or_gives_its_default(site: &Site) {
    site.sql("CREATE TABLE t (id text PRIMARY KEY, a text DEFAULT 'A', b text DEFAULT 'B'); INSERT INTO t VALUES ('1', 'x', 'y'), ('2', 'x', 'y')");
    let lines = ["0 1 = KEEP|NULL", "0 2 = KEEP|KEEP", "0 3 = KEEP|3", "0 4 = NULL|KEEP", "0 5 = ||"];
    let sent = send(site.target(&[write("t", &["a", "b"])]).as_ref(), lines);
    assert_eq!(sent.verdicts, [UPDATED, UPDATED, CREATED, CREATED, CREATED]);
    assert_eq!(site.sql("SELECT * FROM t ORDER BY 1"), ["1|x|NULL", "2|x|y", "3|A|3", "4|NULL|B", "5||"]);
}

fn created_is_exact_when_rows_appear_in_a_table_that_was_empty(site: &Site) {
    let target = site.creating(&[write("t", &["a"])]);
    site.sql("INSERT INTO t VALUES ('2', 'theirs')");
    assert_eq!(send(target.as_ref(), ["0 1 = x", "0 2 = y"]).verdicts, [CREATED, UPDATED]);
    assert_eq!(site.sql("SELECT * FROM t ORDER BY 1"), ["1|x", "2|y"]);
}

fn an_update_write_creates_nothing(site: &Site) {
    site.sql("CREATE TABLE t (id text PRIMARY KEY, a text); CREATE TABLE u (id text PRIMARY KEY); INSERT INTO t VALUES ('1', '')");
    let target = site.target(&[Write { mode: Mode::Update, ..write("t", &["a"]) }, write("u", &[])]);
    assert_eq!(send(target.as_ref(), ["0 1 = x", "1 1 =", "0 2 = y", "1 2 ="]).refused(), [2, 3]);
    assert_eq!(site.sql("SELECT * FROM t; SELECT * FROM u"), ["1|x", "1"]);
}

fn writes_that_share_a_table_fill_one_row(site: &Site) {
    let target = site.creating(&[write("t", &["en"]), flagged(write("T", &["fr"]))]);
    let sent = send(target.as_ref(), ["0 1 = one", "1 1 = un", "1 2 = deux"]);
    assert_eq!(sent.verdicts, [CREATED, UPDATED, CREATED]);
    assert_eq!(site.sql("SELECT id, en, fr FROM t WHERE active ORDER BY 1"), ["1|one|un", "2|NULL|deux"]);
}

fn nothing_lands_before_the_commit(site: &Site) {
    let target = site.creating(&[write("t", &["a"])]);
    let mut connection = connect(target.as_ref());
    let first = batch(["0 1 = x"]);
    let staged = connection.stage(&context(), &first).unwrap();
    assert_eq!(read(target.as_ref(), &["1"], &[]), ["Nothing"]);
    drop(staged);
    assert_eq!(commit(connection.as_mut(), &batch(["0 2 = y"])).verdicts, [CREATED]);
    assert_eq!(site.sql("SELECT id FROM t"), ["2"]);
}

fn a_doubled_key_is_reported_and_not_written(site: &Site) {
    site.sql("CREATE TABLE t (id text, a text); CREATE INDEX i ON t (id); INSERT INTO t VALUES ('1', 'x'), ('1', 'y')");
    let target = site.target(&[write("t", &["a"])]);
    assert_eq!(read(target.as_ref(), &["1", "2"], &[]), ["Several", "Nothing"]);
    assert_eq!(send(target.as_ref(), ["0 1 = z", "0 2 = z"]).refused(), [0]);
    assert_eq!(send(target.as_ref(), ["0 2 = w"]).verdicts, [UPDATED]);
    assert_eq!(site.sql("SELECT * FROM t ORDER BY 1, 2"), ["1|x", "1|y", "2|w"]);
}

fn active_keys_come_in_pages(site: &Site) {
    site.sql(
        "CREATE TABLE t (id integer, locale text, active boolean, PRIMARY KEY (locale, id));
         INSERT INTO t WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 12000)
         SELECT i, l, l = 'fr' FROM n, (SELECT 'en' AS l UNION SELECT 'fr') AS locales",
    );
    let target = site.target(&[flagged(localised(write("t", &[])))]);
    let mut expected: Vec<String> = (1..=12000).map(|n| format!("{n}|fr")).collect();
    expected.sort();
    assert!(connect(target.as_ref()).lookup().unwrap().active_keys(&context(), 0, None).unwrap().next.is_some());
    assert!(replay::Driver::new(target.as_ref()).active_keys() == expected);
}
