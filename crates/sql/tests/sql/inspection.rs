use bydawn_core::Kind;
use bydawn_core::target::Write;
use bydawn_testkit::replay::{self, context};

use crate::site::{Site, inspection_error, localised, read, send, write};

on_all!(
    inspecting_creates_nothing,
    a_missing_table_is_named_with_a_suggestion,
    every_misfit_is_named_at_once,
    a_field_added_later_comes_with_its_alter_table,
    a_key_without_an_index_comes_with_its_create_index,
    awkward_names_stay_names,
    rows_may_be_sorted_unless_one_can_depend_on_another,
);

/// Runs the SQL that the inspection's error suggests, after which the inspection passes.
fn mend(site: &Site, write: Write, create: bool) {
    let target = site.load(&[write], create);
    let error = inspection_error(target.as_ref());
    site.sql(error.hint().unwrap().split_once("run: ").unwrap().1);
    target.inspect(&context()).unwrap();
}

fn inspecting_creates_nothing(site: &Site) {
    let target = site.load(&[write("t", &["a"])], true);
    let identity = target.identity();
    assert!(target.inspect(&context()).unwrap().writes[0].vacant);
    assert_eq!(read(target.as_ref(), &["1"], &[]), ["Nothing"]);
    assert!(!site.file().exists());
    inspection_error(site.load(&[write("t", &["a"])], false).as_ref());
    target.prepare(&context()).unwrap();
    assert!(target.inspect(&context()).unwrap().writes[0].vacant);
    send(target.as_ref(), ["0 1 = x"]);
    assert!(!target.inspect(&context()).unwrap().writes[0].vacant);
    assert_eq!(target.identity(), identity);
}

fn a_missing_table_is_named_with_a_suggestion(site: &Site) {
    site.sql("CREATE TABLE products (id text PRIMARY KEY)");
    let error = inspection_error(site.load(&[write("prodcts", &[])], false).as_ref()).to_string();
    assert!(error.contains("did you mean `products`") && error.contains("create = true"), "{error}");
}

fn every_misfit_is_named_at_once(site: &Site) {
    site.sql("CREATE TABLE t (id text PRIMARY KEY, colour text, loud text GENERATED ALWAYS AS (upper(colour)) STORED)");
    let error = inspection_error(site.load(&[write("t", &["color", "loud", "size"])], false).as_ref()).to_string();
    for part in ["`color`; did you mean `colour`?", "`loud` is generated", "no column `size`"] {
        assert!(error.contains(part), "{error}");
    }
}

fn a_field_added_later_comes_with_its_alter_table(site: &Site) {
    site.creating(&[write("t", &["a"])]);
    mend(site, replay::write("t", "id", &[("a", Kind::Text), ("Price", Kind::Decimal)], Some("active")), true);
}

fn a_key_without_an_index_comes_with_its_create_index(site: &Site) {
    site.sql("CREATE TABLE t (id text, locale text); CREATE INDEX i ON t (locale)");
    mend(site, localised(write("t", &[])), false);
}

fn rows_may_be_sorted_unless_one_can_depend_on_another(site: &Site) {
    let spelt = |sql: &str| site.pick(sql.replace(" (id)", ""), sql.to_owned(), sql.to_lowercase());
    site.sql(&spelt(
        "CREATE TABLE units (id text PRIMARY KEY); CREATE TABLE items (id text PRIMARY KEY, unit text REFERENCES units (id));
         CREATE TABLE texts (id text PRIMARY KEY REFERENCES ITEMS (id)); CREATE TABLE logged (id text PRIMARY KEY);
         CREATE TABLE tree (id text PRIMARY KEY, parent text REFERENCES TREE (id));
         CREATE TABLE leaves (id text PRIMARY KEY REFERENCES tree (id));
         CREATE TABLE a (id text PRIMARY KEY); CREATE TABLE b (id text PRIMARY KEY REFERENCES a (id));
         CREATE TABLE c (id text PRIMARY KEY REFERENCES b (id)); ALTER TABLE a ADD other text REFERENCES c (id)",
    ));
    site.trigger("INSERT", "logged", "NEW.id = ''", None);
    let any_order = |tables: &str| {
        let writes: Vec<Write> = tables.split(' ').map(|table| write(table, &[])).collect();
        site.load(&writes, true).inspect(&context()).unwrap().pace.any_order
    };
    for tables in ["new", "items", "items items", "units items texts", "leaves", "a b"] {
        assert!(any_order(tables), "{tables}");
    }
    for tables in ["tree", "items tree", "a b c", "items logged"] {
        assert!(!any_order(tables), "{tables}");
    }
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_partitions_own_trigger_also_makes_the_order_matter() {
    let site = Site::postgres();
    site.sql("CREATE TABLE t (id text PRIMARY KEY) PARTITION BY LIST (id); CREATE TABLE rest PARTITION OF t DEFAULT");
    let any_order = || site.load(&[write("t", &[])], false).inspect(&context()).unwrap().pace.any_order;
    assert!(any_order());
    site.trigger("INSERT", "rest", "NEW.id = ''", None);
    assert!(!any_order());
}

fn awkward_names_stay_names(site: &Site) {
    let schema = site.mysql.as_ref().map_or(site.pick("main", "PUBLIC", ""), |database| database.name());
    let write = replay::write(
        &format!(r#"{schema}."Order. ""Lines""; --""#),
        "select",
        &[("a \"b\" $1?", Kind::Text)],
        Some("t"),
    );
    replay::check(site.load(std::slice::from_ref(&write), true).as_ref(), &write);
    assert_eq!(site.sql(r#"SELECT count("a ""b"" $1?") FROM "Order. ""Lines""; --""#), ["33"]);
}

#[test]
fn a_sqlite_file_keeps_its_journal_mode() {
    let site = Site::sqlite();
    site.sql("PRAGMA journal_mode = WAL");
    send(site.creating(&[write("t", &[])]).as_ref(), ["0 1 ="]);
    assert_eq!(site.sql("PRAGMA journal_mode; SELECT id FROM t"), ["wal", "1"]);
}

#[test]
fn sqlite_does_not_take_another_schema_for_its_own() {
    let error = Site::sqlite().load(&[write("shop.t", &[])], true).inspect(&context()).err().unwrap();
    assert!(error.message().contains("no schema `shop`"), "{error}");
}
