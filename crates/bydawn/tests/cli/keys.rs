//! Two keys are one if the target takes them for one, and that is decided for each column.

use crate::one_table::{Job, OneTable, PLAIN, csv};
use crate::shop::{Shop, Target, products};

const DEACTIVATE: &str = "deactivate = { field = 'active', active = true, inactive = false, at_most = '100%' }";
const DEACTIVATE_ALL: &str =
    "deactivate = { field = 'active', active = true, inactive = false, at_most = '100%', scope = 'all' }";

/// The key is `a` and `b`.
const PAIRS: Job<'static> = Job { item: "key = ['a', 'b']", fields: "a = {}\nb = {}\nv = {}", ..PLAIN };

fn with_table(site: OneTable, columns: &str) -> OneTable {
    site.sql(&format!("CREATE TABLE t ({columns})"));
    site
}

fn pairs_with(a: &str, b: &str) -> String {
    format!("a {a}, b {b}, v text, active boolean, PRIMARY KEY (a, b)")
}

/// The feed's rows stay active over two nights. The last one, and no other, goes inactive once it is not listed.
#[track_caller]
fn listed_rows_stay_active(site: &OneTable, feed: &str) {
    let rows = feed.split(' ').count() - 1;
    site.sync(1, &csv(feed)).exits(0).counts(&format!("created {rows}"));
    site.night(2, "").exits(0).counts(&format!("unchanged {rows}"));
    site.has_no_drift();
    let (kept, last) = feed.rsplit_once(' ').unwrap();
    site.sync(3, &csv(kept)).exits(0).counts(&format!("unchanged {}, deactivated 1", rows - 1));
    assert_eq!(site.sql("SELECT v FROM t WHERE NOT active"), [last.rsplit(',').next().unwrap()]);
}

/// The key's second field is of this `kind`, and its column of that type.
#[track_caller]
fn is_found_again_in_postgres(kind: &str, column: &str, feed: &str) {
    let fields = format!("a = {{}}\nb.type = '{kind}'\nv = {{}}");
    let site = Job { fields: &fields, write: DEACTIVATE_ALL, ..PAIRS }.in_postgres();
    listed_rows_stay_active(&with_table(site, &pairs_with("text", column)), feed);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_decimal_key_is_the_same_with_the_columns_trailing_zeros() {
    is_found_again_in_postgres("decimal", "numeric(10,2)", "a,b,v A,1.25,x B,1.50,y C,2,w C,1.25,z");
}

#[test]
#[ignore = "needs PostgreSQL"]
fn an_integer_key_is_the_same_in_a_decimal_column() {
    is_found_again_in_postgres("integer", "numeric(10,2)", "a,b,v A,1,x A,10,y A,100,z");
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_datetime_key_is_found_again_up_to_the_end_of_9999() {
    is_found_again_in_postgres(
        "datetime",
        "timestamptz",
        "a,b,v A,9999-12-31T23:59:59Z,x A,2027-06-30T02:00:00+02:00,y",
    );
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_text_key_is_the_same_with_the_columns_padding() {
    is_found_again_in_postgres("text", "char(8)", "a,b,v A,kg,x A,KG,y A,g,z");
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_uuid_key_in_capitals_is_found_again() {
    let uuid = "0A1B2C3D-0000-4000-8000-00000000ABCD";
    is_found_again_in_postgres("text", "uuid", &format!("a,b,v m,{uuid},x M,{uuid},y"));
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_uuid_in_another_case_is_the_same_key_and_the_text_beside_it_is_not() {
    let site = with_table(Job { write: DEACTIVATE, ..PAIRS }.in_postgres(), &pairs_with("uuid", "text"));
    let tenant = "0a1b2c3d-0000-4000-8000-00000000abcd";
    site.sync(1, &csv(&format!("a,b,v {tenant},mL,1 {tenant},ML,2"))).exits(0).counts("created 2");
    let tenant = tenant.to_uppercase();
    assert_eq!(site.sync(2, &csv(&format!("a,b,v {tenant},mL,3 {tenant},ML,2"))).exits(0).count("deactivated"), 0);
    assert_eq!(site.rows("b, v, active"), ["ML|2|t", "mL|3|t"]);
}

#[test]
fn text_beside_a_column_that_ignores_case_keeps_its_own() {
    for item in ["key = ['a', 'b']", "key = ['a', 'b']\nduplicates = 'last'", "key = ['b', 'a']"] {
        let site = Job { item, write: DEACTIVATE_ALL, ..PAIRS }.in_sqlite();
        let site = with_table(site, &pairs_with("text COLLATE NOCASE", "text"));
        listed_rows_stay_active(&site, "a,b,v north,ab,1 north,AB,2 north,Ab,3");
    }
}

#[test]
fn two_spellings_of_a_column_that_ignores_case_are_duplicates() {
    let feed = csv("a,b,v north,ab,1 NORTH,ab,2 north,cd,3");
    let columns = pairs_with("text COLLATE NOCASE", "text");
    let site = with_table(PAIRS.in_sqlite(), &columns);
    site.sync(1, &feed).counts("created 2, invalid 1");
    assert_eq!(site.rows("b, v"), ["ab|1", "cd|3"]);
    assert_eq!(site.errors("", &["code", "position"]), ["duplicate|line 3"]);

    let site = with_table(Job { item: "key = ['a', 'b']\nduplicates = 'last'", ..PAIRS }.in_sqlite(), &columns);
    site.sync(1, &feed).exits(0).counts("created 2, skipped 1");
    assert_eq!(site.rows("b, v"), ["ab|2", "cd|3"]);
}

#[test]
fn a_key_that_is_respelt_on_a_later_night_keeps_its_row_active() {
    for (a, b, respelt) in [("text", "text COLLATE NOCASE", "x,KG"), ("text COLLATE NOCASE", "text", "X,kg")] {
        for write in [DEACTIVATE, DEACTIVATE_ALL] {
            let site = with_table(Job { write, ..PAIRS }.in_sqlite(), &pairs_with(a, b));
            site.sync(1, &csv("a,b,v x,kg,1")).exits(0).counts("created 1");
            for day in [2, 3] {
                assert_eq!(site.sync(day, &csv(&format!("a,b,v {respelt},{day}"))).exits(0).count("deactivated"), 0);
                assert_eq!(site.rows("v, active"), [format!("{day}|1")]);
                site.has_no_drift();
            }
        }
    }
}

#[test]
fn a_respelt_key_is_one_item_with_all_its_locales() {
    let item = "key = 'id'\nlocale = { field = 'locale', default = 'en' }";
    let write = format!("locales = 'each'\n{DEACTIVATE}");
    let site = Job { item, fields: "id = {}\nlocale = {}\nv = {}", write: &write, ..PLAIN }.in_sqlite();
    let columns = "id text COLLATE NOCASE, locale text, v text, active boolean, PRIMARY KEY (id, locale)";
    let site = with_table(site, columns);
    site.sync(1, &csv("id,locale,v k,en,pump K,fr,pompe")).exits(0).counts("created 2");
    assert_eq!(site.sync(2, &csv("id,locale,v K,en,pump k,fr,pompe")).exits(0).count("deactivated"), 0);
    assert_eq!(site.rows("v, active"), ["pompe|1", "pump|1"]);
}

#[test]
fn a_respelt_key_has_one_history_and_one_error() {
    let site = Job { fields: "id = {}\nv.type = 'integer'", ..PLAIN }.in_sqlite();
    let site = with_table(site, "id text COLLATE NOCASE PRIMARY KEY, v integer");
    site.sync(1, &csv("id,v k,1")).exits(0);
    site.sync(2, &csv("id,v K,2")).exits(0).counts("updated 1");
    for key in ["k", "K"] {
        site.bydawn(&format!("explain job.toml {key}")).exits(0).says(r#"v: "1" → "2""#);
    }
    site.sync(3, &csv("id,v k,many")).counts("invalid 1");
    site.sync(4, &csv("id,v K,many")).counts("invalid 1");
    assert_eq!(site.errors("", &["nights"]), ["2"]);
}

#[test]
fn sqlite_ignores_the_case_of_ascii_letters_only() {
    let site = Job { item: "key = 'id'\nduplicates = 'last'", write: DEACTIVATE_ALL, ..PLAIN }.in_sqlite();
    let site = with_table(site, "id text COLLATE NOCASE PRIMARY KEY, v text, active boolean");
    listed_rows_stay_active(&site, "id,v Ä,1 ä,2");
}

#[test]
fn an_integer_key_stays_active_beside_a_text_with_leading_zeros() {
    let site = Job { fields: "id.type = 'integer'\nv = {}", write: DEACTIVATE_ALL, ..PLAIN }.in_sqlite();
    let site = with_table(site, "id text PRIMARY KEY, v text, active boolean");
    site.sql("INSERT INTO t VALUES ('007', 'old', 1)");
    for day in [1, 2] {
        site.sync(day, &csv("id,v 7,new")).completes();
        assert_eq!(site.sql("SELECT active FROM t WHERE v = 'new'"), ["1"]);
    }
}

#[test]
fn pruning_keeps_the_return_of_a_respelt_key() {
    let site = Job { write: DEACTIVATE, more: "[retention]\nhistory = '1d'", ..PLAIN }.in_sqlite();
    let site = with_table(site, "id text COLLATE NOCASE PRIMARY KEY, v text, active boolean");
    for (day, row) in (1..).zip([" k,1", "", " K,1", " K,2", " K,2"]) {
        site.sync(day, &csv(&format!("id,v z,0{row}"))).completes();
    }
    assert_eq!(site.rows("v, active"), ["0|1", "2|1"]);
    site.has_no_drift();
    site.sync(6, &csv("id,v z,0")).counts("unchanged 1, deactivated 1");
    assert_eq!(site.rows("v, active"), ["0|1", "2|0"]);
}

#[test]
fn salesforce_takes_a_respelt_external_id_for_the_same() {
    let shop = Shop::new(Target::salesforce());
    let mut listed = products(1..=30);
    shop.publish(&listed);
    shop.night(1, "").exits(0).counts("created 30");
    listed.iter_mut().for_each(|product| product.sku.make_ascii_lowercase());
    shop.publish(&listed);
    assert_eq!(shop.night(2, "").exits(0).count("deactivated"), 0);
    assert_eq!(shop.rows().iter().filter(|row| row.ends_with("|on")).count(), 30);
    assert_eq!(shop.rows().len(), 30);
    shop.bydawn("verify job.toml").exits(0);
}
