//! A field that the feed lacks clears nothing, and one that is merely rare is no fault.

use crate::crashes::crashes_at;
use crate::one_table::{FORMATS, Job, OneTable, PLAIN, jsonl};
use crate::shop::{Product, Shop, Target, catalogue, on_targets};
use crate::site::night;

const PRICES: Job<'static> = Job { path: "feed.jsonl", fields: "id = {}\nprice = {}", ..PLAIN };
const PARTS: Job<'static> = Job { path: "part-*.jsonl", ..PRICES };

/// Records for the keys `k0`, `k1` and so on, each followed by `rest`.
fn each(numbers: std::ops::Range<usize>, rest: &str) -> String {
    numbers.map(|number| format!("id=k{number}{rest} ")).collect()
}

/// Gives the target prices that no run has delivered.
fn stocked(job: Job<'_>, rows: usize) -> OneTable {
    let site = job.in_sqlite();
    site.sql("CREATE TABLE t (id text PRIMARY KEY, price text)");
    site.sql(&format!(
        "WITH RECURSIVE n(i) AS (SELECT 0 UNION ALL SELECT i + 1 FROM n WHERE i + 1 < {rows})
         INSERT INTO t SELECT 'k' || i, '9.99' FROM n"
    ));
    site
}

fn cleared(site: &OneTable) -> usize {
    site.sql("SELECT id FROM t WHERE price IS NULL").len()
}

#[test]
fn a_misspelt_path_fails_the_first_night_and_the_nearest_name_is_suggested() {
    for format in FORMATS {
        let path = format!("feed.{}", format.extension);
        let site = stocked(Job { path: &path, more: format.section, ..PRICES }, 500);
        site.send(1, &(format.write)(&each(0..500, ",Price=2")));
        for _ in 0..2 {
            site.night(1, "").exits(1).says("Price").says("--accept-missing price");
            assert_eq!(cleared(&site), 0, "{path}");
        }
        site.replace("job.toml", "price = {}", "price = 'Price'");
        site.night(1, "").exits(0);
        assert_eq!(site.rows("DISTINCT price"), ["2"]);
    }
}

#[test]
fn it_fails_however_the_records_are_grouped() {
    for item in ["key = 'id'\nduplicates = 'last'", "key = 'id'\nfeed = 'changes'"] {
        let site = stocked(Job { item, ..PRICES }, 100);
        site.sync(1, &jsonl(&each(0..100, ",prise=2"))).exits(1).says("prise");
        assert_eq!(cleared(&site), 0, "{item}");
    }
}

#[test]
fn a_plan_fails_as_the_run_would() {
    let site = PRICES.in_sqlite();
    site.sync(1, &jsonl(&each(0..50, ",price=2"))).exits(0);
    site.send(2, &jsonl(&each(0..50, ",Price=2")));
    site.bydawn("plan job.toml --as-of 2027-01-02").exits(1).says("Price");
}

#[test]
fn a_field_that_is_renamed_in_any_one_part_fails_the_run() {
    for format in FORMATS {
        for renamed in [1, 2] {
            let path = format!("part-*.{}", format.extension);
            let site = Job { path: &path, more: format.section, ..PRICES }.in_sqlite();
            let part = |number: u32, field: &str| {
                let first = number as usize * 300;
                site.send(number, &(format.write)(&each(first..first + 300, &format!(",{field}=5"))));
            };
            (1..=3).for_each(|number| part(number, "price"));
            site.night(1, "").exits(0).counts("created 900");
            part(renamed, "Price");
            site.night(2, "").exits(1).says("Price");
            assert_eq!(cleared(&site), 0, "part {renamed} of {path}");
        }
    }
}

#[test]
fn a_part_that_lacks_a_usual_field_fails_the_run_though_it_has_no_such_name() {
    let site = PARTS.in_sqlite();
    site.send(1, &jsonl(&each(0..300, ",price=5")));
    site.send(2, &jsonl(&each(300..600, ",price=5")));
    site.night(1, "").exits(0);
    site.send(2, &jsonl(&each(300..600, "")));
    site.night(2, "").exits(1).says("price");
    assert_eq!(cleared(&site), 0);
}

on_targets!(a_field_that_is_renamed_on_a_later_page_clears_nothing);
fn a_field_that_is_renamed_on_a_later_page_clears_nothing(target: fn() -> Target) {
    let shop = Shop::before_night_2(target());
    let record = |(index, Product { sku, name, price })| {
        let tag = if index < 40 { "Description" } else { "Descriptions" };
        format!("<MaterialNumber>{sku}</MaterialNumber><{tag}>{name}</{tag}><Price>{price}</Price>")
    };
    shop.sap.publish(catalogue(1).into_iter().enumerate().map(record));
    shop.night(2, "").exits(1).says("Descriptions");
    shop.is_as_after(&[1]);
}

#[test]
fn a_kill_does_not_let_a_missing_field_through() {
    let site = stocked(PARTS, 600);
    site.send(1, &jsonl(&each(0..300, ",Price=5")));
    site.send(2, &jsonl(&each(300..600, ",Price=5")));
    assert!(crashes_at(&site, &night(1, ""), "part stored:2"));
    site.night(1, "").exits(1).says("Price");
    assert_eq!(cleared(&site), 0);
}

#[test]
fn a_usual_field_that_the_first_records_lack_is_no_fault() {
    let site = PRICES.in_sqlite();
    site.sync(1, &jsonl(&(each(0..4_000, "") + &each(4_000..100_000, ",price=5")))).exits(0).counts("created 100000");
    site.night(2, "").exits(0).counts("unchanged 100000");
}

#[test]
fn a_field_that_only_the_last_record_has_is_no_fault() {
    for point in [None, Some("target written:1"), Some("committed:1")] {
        let site = stocked(PRICES, 12_001);
        site.send(1, &jsonl(&(each(0..12_000, "") + &each(12_000..12_001, ",price=2"))));
        if let Some(point) = point {
            assert!(crashes_at(&site, &night(1, ""), point));
        }
        assert_eq!(site.night(1, "").exits(0).count("read"), 12_001, "{point:?}");
        assert_eq!(cleared(&site), 12_000, "{point:?}");
        assert_eq!(site.sql("SELECT id, price FROM t WHERE price IS NOT NULL"), ["k12000|2"]);
    }
}

#[test]
fn a_rare_field_that_a_whole_part_lacks_is_no_fault() {
    let site = stocked(PARTS, 1000);
    site.send(1, &jsonl(&each(0..500, "")));
    site.send(2, &jsonl(&(each(500..999, "") + "id=k999,price=2")));
    site.night(1, "").exits(0);
    site.night(2, "").exits(0).counts("unchanged 1000");
    assert_eq!(cleared(&site), 999);
}

#[test]
fn on_missing_and_accept_missing_say_that_it_is_meant() {
    let feed = jsonl(&each(0..2, ""));
    for (choice, price) in [("null", "NULL"), ("keep", "9.99")] {
        let site = stocked(Job { fields: &format!("id = {{}}\nprice.on_missing = '{choice}'"), ..PRICES }, 2);
        site.sync(1, &feed).exits(0);
        assert_eq!(site.rows("price"), [price; 2]);
    }

    let site = stocked(PRICES, 2);
    site.sync(1, &feed).exits(1);
    site.night(1, "--accept-missing price").exits(0);
    assert_eq!(cleared(&site), 2);
    site.night(2, "").exits(0).counts("unchanged 2");
}

#[test]
fn with_nothing_to_clear_it_is_a_warning() {
    let site = PRICES.in_sqlite();
    let outcome = site.sync(1, &jsonl(&each(0..50, ",Price=2"))).exits(0).counts("created 50");
    let is_logged = outcome.stderr.lines().any(|line| line.contains("warning") && line.contains("price"));
    assert!(is_logged || outcome.json()["warnings"].to_string().contains("price"), "{outcome}");
}

#[test]
fn a_field_that_only_an_expression_reads_is_guarded_too() {
    for price in ["'upper(cost)'", "'coalesce(source.list, source.cost)'"] {
        let fields = format!("id = {{}}\ncost = {{}}\nprice.expr = {price}");
        let site = Job { fields: &fields, write: "fields = ['price']", ..PRICES }.in_sqlite();
        site.sync(1, &jsonl("id=1,cost=2")).exits(0);
        site.sync(2, &jsonl("id=1,cost=3")).exits(0).counts("updated 1");
        site.sync(3, &jsonl("id=1,costs=3")).exits(1).says("did you mean `costs`");
        assert_eq!(site.rows("price"), ["3"]);
    }
}

#[test]
fn a_filter_whose_field_is_renamed_loses_no_change() {
    let (item, more) = ("key = 'id'\nfeed = 'changes'", "[rules]\nfilter = \"source.state == 'ok'\"");
    let site = Job { item, more, ..PRICES }.in_sqlite();
    site.sync(1, &jsonl("id=1,price=1,state=ok id=2,price=1")).exits(0).counts("created 1, skipped 1");
    site.sync(2, &jsonl("id=1,price=2,State=ok")).exits(1).says("did you mean `State`");
    site.replace("job.toml", "source.state", "source.State");
    site.sync(3, &jsonl("id=3,price=3,State=ok")).exits(0);
    assert_eq!(site.rows("id, price"), ["1|2", "3|3"]);
}

#[test]
fn a_record_that_must_wait_is_checked_on_the_night_when_it_arrives() {
    let item = "key = 'id'\nfeed = 'changes'\neffective_from = 'from'";
    let site = Job { item, fields: "id = {}\nfrom.type = 'date'\nprice = {}", ..PRICES }.in_sqlite();
    site.sync(1, &jsonl("id=1,from=2027-01-01,price=5")).exits(0);
    site.sync(2, &jsonl("id=1,from=2027-01-03,prise=6")).exits(1).says("did you mean `prise`");
    site.sync(3, &jsonl("id=2,from=2027-01-03,price=1")).exits(1).says("coalesce(source.new, source.old)");
    site.replace("job.toml", "price = {}", "price.expr = 'coalesce(source.price, source.prise)'");
    site.night(3, "--accept-missing price").exits(0);
    assert_eq!(site.rows("id, price"), ["1|6", "2|1"]);
}
