//! What blocks a deactivation, and how an operator approves it.

use bydawn_testkit::sap::Fault;

use crate::shop::{Product, Shop, Target, on_targets, products, rows_after};

const BLOCKED: &[&str] = &["deactivation_blocked"];

fn with_forty_products(target: Target) -> Shop {
    let shop = Shop::new(target);
    shop.publish(&products(1..=40));
    shop.night(1, "").exits(0);
    shop
}

fn inactive(shop: &Shop) -> Vec<String> {
    shop.in_target("SELECT {sku} FROM {table} WHERE NOT ({is_on}) ORDER BY 1")
}

on_targets!(more_than_the_limit_waits_for_approval);
fn more_than_the_limit_waits_for_approval(target: fn() -> Target) {
    let shop = with_forty_products(target());
    shop.publish(&products(1..=35));
    shop.night(2, "").exits(3).counts("unchanged 35").alerts(BLOCKED).says("5 of the 40");
    assert_eq!(shop.errors("--blocked", &["key"]), ["M-36", "M-37", "M-38", "M-39", "M-40"]);
    shop.bydawn("approve job.toml").exits(2).says("M-36").says("--yes");
    shop.bydawn("approve job.toml --yes --run 1").exits(2).says("run 2");
    assert!(inactive(&shop).is_empty());

    shop.bydawn("approve job.toml --yes --json").exits(0).counts("deactivated 5");
    assert_eq!(shop.rows(), rows_after(&[products(1..=40), products(1..=35)]));
    shop.bydawn("approve job.toml --yes").exits(2).says("nothing is waiting");
    shop.night(3, "").exits(0).counts("unchanged 35");
}

#[test]
fn exactly_the_limit_goes_through() {
    let shop = with_forty_products(Target::Sqlite);
    shop.publish(&products(1..=36));
    shop.night(2, "").exits(0).counts("unchanged 36, deactivated 4");
}

#[test]
fn rows_that_are_listed_again_can_no_longer_be_approved() {
    let shop = with_forty_products(Target::Sqlite);
    shop.publish(&[]);
    shop.night(2, "").exits(3).alerts(&["deactivation_blocked", "empty"]);
    shop.publish(&products(1..=40));
    shop.night(3, "").exits(0);
    shop.bydawn("approve job.toml --yes").exits(2);
    assert!(inactive(&shop).is_empty());
}

#[test]
fn an_unreadable_key_blocks_it() {
    let shop = with_forty_products(Target::Sqlite);
    let mut feed = products(1..=40);
    feed[6].sku.clear();
    shop.publish(&feed);
    shop.night(2, "").exits(3).counts("unchanged 39, invalid 1").alerts(BLOCKED).says("could not be read");
    assert!(inactive(&shop).is_empty());
}

#[test]
fn a_key_on_two_pages_blocks_it() {
    let shop = with_forty_products(Target::Sqlite);
    shop.publish(&products((1..=20).chain(20..=39)));
    shop.night(2, "").exits(3).counts("unchanged 39, skipped 1").alerts(BLOCKED).says("two pages");
    assert!(inactive(&shop).is_empty());
}

#[test]
fn a_total_that_moves_blocks_it() {
    let shop = with_forty_products(Target::Sqlite);
    shop.sap.fail(2, &[Fault::Client]);
    shop.night(2, "").exits(1);
    // Product 21 slips onto the page that has been read.
    shop.publish(&products(2..=40));
    shop.night(2, "").exits(3).counts("unchanged 39").alerts(BLOCKED).says("total moved");
    assert!(inactive(&shop).is_empty());
}

#[test]
fn an_invalid_record_was_seen_and_stays_as_it_was() {
    let shop = with_forty_products(Target::Sqlite);
    let mut feed = products(1..=40);
    feed[0] = Product { name: "Renamed".into(), price: "1,5".into(), ..feed[0].clone() };
    shop.publish(&feed);
    shop.night(2, "").exits(0).counts("unchanged 39, invalid 1");
    assert_eq!(shop.rows(), rows_after(&[products(1..=40)]));
}

#[test]
fn other_peoples_rows_and_switches_are_left_alone() {
    let shop = with_forty_products(Target::Sqlite);
    shop.sql("INSERT INTO products (sku, active) VALUES ('OWN', 1)");
    shop.sql("UPDATE products SET active = 0 WHERE sku = 'M-01'");
    shop.night(2, "--force").exits(0).counts("updated 40");
    assert_eq!(inactive(&shop), ["M-01"]);
    shop.replace("job.toml", "inactive = false", "inactive = false, scope = 'all'");
    shop.night(3, "").exits(0).counts("unchanged 40, deactivated 1");
    assert_eq!(inactive(&shop), ["M-01", "OWN"]);
}
