//! Running a night, or some of it, again.

use crate::shop::{NIGHT_2, Shop, Target, catalogue, products};

fn after_night_2() -> Shop {
    let shop = Shop::before_night_2(Target::Sqlite);
    shop.night(2, "").exits(0).counts(NIGHT_2);
    shop
}

#[test]
fn an_unchanged_record_is_sent_only_by_force() {
    let shop = after_night_2();
    shop.sql("UPDATE products SET name = 'by hand' WHERE sku = 'M-10'");
    shop.night(3, "").exits(0).counts("unchanged 59, invalid 2");
    assert_eq!(shop.sql("SELECT name FROM products WHERE sku = 'M-10'"), ["by hand"]);
    shop.night(3, "--force").exits(0).counts("updated 59, invalid 2");
    shop.is_as_after(&[1, 2]);
}

#[test]
fn an_earlier_night_needs_rewind() {
    let shop = after_night_2();
    shop.publish(&catalogue(1));
    shop.night(1, "").exits(2).says("--rewind");
    shop.is_as_after(&[1, 2]);
    shop.night(1, "--rewind").exits(0);
    shop.is_as_after(&[1, 2, 1]);
}

#[test]
fn a_replay_needs_no_source() {
    let shop = after_night_2();
    shop.sap.take_pages_asked();
    shop.night(2, "--replay 9").exits(2).says("run 9");
    shop.night(2, "--replay 1").exits(0).counts("updated 21, unchanged 37, invalid 2, deactivated 4");
    shop.is_as_after(&[1, 2, 1]);
    assert!(shop.sap.take_pages_asked().is_empty());
}

#[test]
fn chosen_keys_deactivate_nothing_and_close_only_their_own_errors() {
    let shop = after_night_2();
    shop.publish(&products([10, 11, 25]));
    shop.night(3, "--key M-10 --key M-25").exits(0).counts("created 1, updated 1");
    assert_eq!(shop.errors("", &["key"]), ["M-45"]);
    assert_eq!(shop.sql("SELECT count(*) FROM products WHERE active"), ["60"]);
}

#[test]
fn a_chosen_key_that_the_feed_lacks_is_named() {
    let shop = after_night_2();
    shop.night(3, "--key M-10 --key M-1O").exits(3).alerts(&["key_not_found"]).says("M-1O");
}

#[test]
fn errors_count_nights_and_close_when_mended_or_gone() {
    let shop = after_night_2();
    shop.night(2, "").exits(0);
    assert_eq!(shop.errors("", &["key", "nights", "escalated"]), ["M-25|2|false", "M-45|2|false"]);
    shop.publish(&products((4..=64).filter(|number| *number != 45)));
    shop.night(3, "").exits(0);
    assert!(shop.errors("", &["key"]).is_empty());
    assert_eq!(shop.errors("--run 1", &["key", "run"]), ["M-25|1", "M-45|1"]);
    shop.bydawn("errors job.toml --run 9").exits(2).says("no run 9");
}

#[test]
fn a_renamed_field_stops_the_run_before_it_nulls_a_column() {
    let shop = Shop::before_night_2(Target::Sqlite);
    let renamed = |it: &crate::shop::Product| {
        format!("<MaterialNumber>{}</MaterialNumber><Text>{}</Text><Price>{}</Price>", it.sku, it.name, it.price)
    };
    shop.sap.publish(catalogue(1).iter().map(renamed));
    for _ in 0..2 {
        shop.night(2, "").exits(1).says("`Description`").says("--accept-missing name");
        shop.is_as_after(&[1]);
    }
    shop.night(2, "--accept-missing nmae").exits(2).says("`name`");
    shop.night(2, "--accept-missing name").exits(0).counts("updated 58, invalid 2");
    assert_eq!(shop.sql("SELECT count(name) FROM products"), ["0"]);
    shop.night(3, "").exits(0).counts("unchanged 58, invalid 2");
}
