//! Keys and values full of quotes, markup and formula signs stay text.

use crate::shop::{Product, Shop, Target, on_targets, rows_after};
use crate::site::Outcome;

const TEXTS: [&str; 14] = [
    "O'Brien''s",
    "'); DROP TABLE products; --",
    "x' OR '1'='1",
    "a\"b,c\"\"",
    "back\\slash\\",
    "\\N",
    "<script>&amp;]]>",
    "../a/b?c=d&e#f",
    "100% + %2F_",
    "{{page}} ${SECRET}",
    "two\nlines\tand a tab",
    "=1+1",
    "-@日本語 🙂",
    "NULL",
];

fn feed(price: &str) -> Vec<Product> {
    TEXTS.iter().map(|&text| Product { sku: text.into(), name: text.into(), price: price.into() }).collect()
}

on_targets!(they_are_created_found_again_updated_and_deactivated);
fn they_are_created_found_again_updated_and_deactivated(target: fn() -> Target) {
    let shop = Shop::new(target());
    let feeds = [feed("1.25"), feed("2.25"), Vec::new()];
    for (day, counts) in [(1, "created 14"), (2, "updated 14")] {
        shop.publish(&feeds[day - 1]);
        shop.night(day as u32, "").exits(0).counts(counts);
        assert_eq!(shop.rows(), rows_after(&feeds[..day]));
        shop.bydawn("verify job.toml").exits(0);
    }
    shop.publish(&feeds[2]);
    shop.night(3, "").exits(3);
    shop.bydawn("approve job.toml --yes --json").exits(0).counts("deactivated 14");
    assert_eq!(shop.rows(), rows_after(&feeds));
}

#[test]
fn each_can_be_asked_for_by_its_key() {
    let shop = Shop::new(Target::Sqlite);
    shop.publish(&feed("1.25"));
    shop.night(1, "").exits(0);
    for key in TEXTS {
        let story = Outcome::from(shop.command("explain job.toml --json").arg(key).output().unwrap()).exits(0).json();
        assert_eq!(story["rows"][0]["key"], key);
    }
}

#[test]
fn exports_cannot_start_a_formula() {
    let shop = Shop::new(Target::Sqlite);
    let formulas = |price: &str| {
        ["+A1", "-A1", "=A1", "@A1"].map(|it| Product { sku: it.into(), name: it.into(), price: price.into() })
    };
    shop.publish(&formulas("=B2"));
    shop.night(1, "").exits(3).alerts(&["invalid_rate"]);
    assert_eq!(shop.errors("", &["key"]), ["'+A1", "'-A1", "'=A1", "'@A1"]);
    shop.publish(&formulas("1"));
    shop.bydawn("plan job.toml --as-of 2027-01-01 --csv diff.csv").exits(0);
    assert!(shop.read("diff.csv").contains("create,products,'=A1,name,,'=A1"));
}

#[test]
fn a_feed_cannot_steer_the_terminal() {
    let shop = Shop::new(Target::Sqlite);
    let product =
        |price: &str| Product { sku: format!("\u{9b}2J{price}"), name: "\u{9b}2J".into(), price: price.into() };
    shop.publish(&[product("1"), product("\u{9b}2J")]);
    for command in ["plan job.toml", "run job.toml", "errors job.toml", "explain job.toml \u{9b}2J1"] {
        let shown = shop.bydawn(command).exits(0).to_string();
        assert!(!shown.contains('\u{9b}'), "{shown:?}");
    }
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_nul_that_postgres_cannot_keep_costs_one_record() {
    let shop = Shop::new(Target::postgres());
    let mut feed = feed("1.25");
    feed[3].name = "cut\0short".into();
    shop.publish(&feed);
    shop.night(1, "").exits(0).counts("created 13, invalid 1");
    assert_eq!(shop.errors("", &["field", "code"]), ["name|does_not_fit"]);
}
