//! A value that a later record keeps is still a delivered value.

use serde_json::json;

use crate::one_table::{FORMATS, Job, OneTable, PLAIN, csv, jsonl};
use crate::shop::{Product, Shop, Target, on_targets, products, rows_after};

const KEEPING: Job<'static> =
    Job { path: "feed.jsonl", fields: "id = {}\nprice.on_missing = 'keep'\nname = {}", ..PLAIN };

/// Night 1 has prices, and night 2 only new names.
fn after_two_nights(job: Job<'_>) -> OneTable {
    let site = job.in_sqlite();
    site.sync(1, &jsonl("id=1,price=10.75,name=a id=2,price=10.75,name=a")).exits(0);
    site.sync(2, &jsonl("id=1,name=b id=2,name=b")).exits(0).counts("updated 2");
    site
}

/// One row loses its kept price, and the other is lost whole.
#[track_caller]
fn drift_is_found_and_repaired(site: &OneTable) {
    let before = site.rows("*");
    site.has_no_drift();
    site.sql("UPDATE t SET price = '999' WHERE id = '2'");
    site.bydawn("verify job.toml").exits(3).says("999");
    site.sql("DELETE FROM t WHERE id = '1'");
    site.bydawn("verify job.toml --repair");
    assert_eq!(site.rows("*"), before);
    site.has_no_drift();
}

#[test]
fn verify_and_repair_know_a_kept_value_in_every_format() {
    for format in FORMATS {
        let path = format!("feed.{}", format.extension);
        let site = Job { path: &path, more: format.section, ..KEEPING }.in_sqlite();
        site.sync(1, &(format.write)("id=1,price=10.75,name=a id=2,price=10.75,name=a")).exits(0);
        site.sync(2, &(format.write)("id=1,name=b id=2,name=b")).exits(0).counts("updated 2");
        assert_eq!(site.rows("*"), ["1|10.75|b", "2|10.75|b"]);
        drift_is_found_and_repaired(&site);
    }
}

#[test]
fn values_that_were_kept_by_turns_add_up_to_one_row() {
    let fields = "id = {}\nprice.on_empty = 'keep'\nname.on_empty = 'keep'";
    let site = Job { item: "key = 'id'\nfeed = 'changes'", fields, ..PLAIN }.in_sqlite();
    for (day, rows) in (1..).zip(["1,10, 2,,a", "1,,b 2,20,", "1,11, 2,,c"]) {
        site.sync(day, &csv(&format!("id,price,name {rows}"))).exits(0);
    }
    assert_eq!(site.rows("*"), ["1|11|b", "2|20|c"]);
    drift_is_found_and_repaired(&site);
}

#[test]
fn each_locale_keeps_its_own_value() {
    let item = "key = 'id'\nlocale = { field = 'locale', default = 'en' }";
    let fields = "id = {}\nlocale = {}\nprice.on_empty = 'keep'\nname = {}";
    let site = Job { item, fields, write: "locales = 'each'", ..PLAIN }.in_sqlite();
    site.sync(1, &csv("id,locale,price,name 1,en,1,a 1,fr,2,a 2,en,3,a 2,fr,4,a")).exits(0);
    site.sync(2, &csv("id,locale,price,name 1,en,,b 1,fr,,b 2,en,,b 2,fr,,b")).exits(0).counts("updated 4");
    drift_is_found_and_repaired(&site);
}

#[test]
fn a_kept_value_outlives_the_history_of_the_night_that_delivered_it() {
    let site = after_two_nights(Job { more: "[retention]\nparts = '1d'\nhistory = '1d'", ..KEEPING });
    for day in 3..=6 {
        site.sync(day, &jsonl(&format!("id=1,name={day} id=2,name={day}"))).exits(0).counts("updated 2");
    }
    assert!(site.runs().len() < 4);
    drift_is_found_and_repaired(&site);
}

#[test]
fn an_undo_goes_back_to_the_value_that_was_kept_before() {
    let site = after_two_nights(KEEPING);
    site.sync(3, &jsonl("id=1,price=20,name=c id=2,price=20,name=c")).exits(0);
    site.bydawn("undo job.toml --yes").exits(0);
    assert_eq!(site.rows("*"), ["1|10.75|b", "2|10.75|b"]);
    drift_is_found_and_repaired(&site);
}

#[test]
fn a_refused_value_is_not_the_one_that_is_kept() {
    let site = after_two_nights(KEEPING);
    site.refuse("new.price = '20'");
    site.sync(3, &jsonl("id=1,price=20,name=b id=2,price=20,name=b")).counts("failed 2");
    site.sync(4, &jsonl("id=1,name=c id=2,name=c")).exits(0).counts("updated 2");
    assert_eq!(site.rows("*"), ["1|10.75|c", "2|10.75|c"]);
    drift_is_found_and_repaired(&site);
}

#[test]
fn explain_shows_a_kept_value() {
    let story = after_two_nights(KEEPING).bydawn("explain job.toml 1 --json").exits(0).json();
    assert_eq!(story["rows"][0]["values"], json!({ "price": "10.75", "name": "b" }));
}

#[test]
fn a_plan_shows_a_kept_value_as_the_old_one() {
    let site = after_two_nights(KEEPING);
    site.send(3, &jsonl("id=1,price=20,name=b id=2,name=b"));
    site.bydawn("plan job.toml --as-of 2027-01-03").exits(0).says(r#"price: "10.75" → "20""#);
}

#[test]
fn a_run_leaves_an_edit_in_a_kept_column() {
    let site = after_two_nights(KEEPING);
    site.sql("UPDATE t SET price = '999' WHERE id = '2'");
    site.sync(3, &jsonl("id=1,name=c id=2,name=c")).exits(0).counts("updated 2");
    site.night(4, "").exits(0).counts("unchanged 2");
    assert_eq!(site.rows("*"), ["1|10.75|c", "2|999|c"]);
}

#[test]
fn a_value_that_was_never_delivered_is_no_drift_and_is_not_repaired() {
    let site = KEEPING.in_sqlite();
    site.sync(1, &jsonl("id=1,name=a")).exits(0);
    site.sql("UPDATE t SET price = '999'");
    site.has_no_drift();
    site.sql("UPDATE t SET name = 'edited'");
    site.bydawn("verify job.toml --repair");
    assert_eq!(site.rows("*"), ["1|999|a"]);
}

on_targets!(a_kept_value_is_verified_and_repaired);
fn a_kept_value_is_verified_and_repaired(target: fn() -> Target) {
    let shop = Shop::new(target());
    shop.replace("job.toml", r#"name = "Description""#, "name = { from = 'Description', on_missing = 'keep' }");
    let mut listed = products(1..=25);
    shop.publish(&listed);
    shop.night(1, "").exits(0);
    listed.iter_mut().for_each(|product| product.price = "7.75".into());
    let without_name = |it: &Product| format!("<MaterialNumber>{}</MaterialNumber><Price>7.75</Price>", it.sku);
    shop.sap.publish(listed.iter().map(without_name));
    shop.night(2, "").exits(0).counts("updated 25");

    shop.in_target("UPDATE {table} SET {name} = 'edited' WHERE {sku} = 'M-03'");
    shop.bydawn("verify job.toml").exits(3).says("M-03");
    shop.in_target("DELETE FROM {table} WHERE {sku} = 'M-04'");
    shop.bydawn("verify job.toml --repair");
    assert_eq!(shop.rows(), rows_after(&[listed]));
}
