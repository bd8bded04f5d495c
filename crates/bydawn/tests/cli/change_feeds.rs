//! A feed of changes forgets nothing: what the source offered is delivered, or waits in the queue.

use std::fs;

use crate::crashes::crashes_at;
use crate::fixtures::{Store, in_both_stores};
use crate::one_table::{FORMATS, Job, OneTable, PLAIN, csv, jsonl};
use crate::shop::{Shop, Target, on_targets, products};
use crate::site::night;

const CHANGES: Job<'static> = Job { item: "key = 'id'\nfeed = 'changes'", ..PLAIN };
const DATED: Job<'static> = Job { path: "feed-{{night}}.csv", ..CHANGES };
/// Each record has only the fields that changed.
const PARTIAL: Job<'static> =
    Job { path: "feed.jsonl", fields: "id = {}\nprice.on_missing = 'keep'\nname.on_missing = 'keep'", ..CHANGES };
const LOOKED_UP: &str = "lookup = { file = 'owners.csv', key = 'region', value = 'owner' }";

/// A job whose field `v` is looked up in a file that knows the north, and not yet the south.
fn with_lookup(job: Job<'_>, more_fields: &str) -> OneTable {
    let fields = format!("id = {{}}\nv = {{ {LOOKED_UP}, on_empty = 'keep' }}\n{more_fields}");
    let site = Job { fields: &fields, ..job }.in_sqlite();
    site.write("owners.csv", csv("region,owner north,Ada"));
    site
}

fn mend_lookup(site: &OneTable) {
    site.write("owners.csv", csv("region,owner north,Ada south,Bob"));
}

/// Makes every insert fail in a way that is no record's fault, until [`OneTable::accept`].
fn break_target(site: &OneTable) {
    site.sql("CREATE TRIGGER refusal BEFORE INSERT ON t BEGIN SELECT no_such_function(); END");
}

#[test]
fn the_ledger_fills_a_lost_table_again() {
    for loss in ["DELETE FROM t", "DROP TABLE t"] {
        let site = Job { more: "[retention]\nparts = '1d'\nhistory = '1d'", ..PARTIAL }.in_sqlite();
        site.sync(1, &jsonl("id=1,price=10,name=a id=2,price=20,name=b")).exits(0);
        site.sync(2, &jsonl("id=1,price=11")).exits(0);
        site.sync(3, &jsonl("id=3,price=30,name=c")).exits(0);
        site.sync(4, &jsonl("id=3,name=d")).exits(0);
        site.sql(loss);
        site.sync(5, &jsonl("id=2,name=e id=4,price=40,name=f")).completes();
        assert_eq!(site.rows("*"), ["1|11|a", "2|20|e", "3|30|d", "4|40|f"], "{loss}");
        site.has_no_drift();
    }
}

#[test]
fn a_lost_table_is_filled_whole_though_the_run_is_killed() {
    for point in ["doubt noted:1", "target written:1", "committed:1"] {
        let site = CHANGES.in_sqlite();
        let rows: String = (0..12_000).map(|id| format!("{id},a\n")).collect();
        site.sync(1, &format!("id,v\n{rows}")).exits(0);
        site.sql("DELETE FROM t");
        site.send(2, &csv("id,v new,b"));
        assert!(crashes_at(&site, &night(2, ""), point));
        site.sync(3, &csv("id,v newer,c")).completes();
        assert_eq!(site.sql("SELECT count(*) FROM t WHERE v = 'a'"), ["12000"], "{point}");
        site.has_no_drift();
    }
}

#[test]
fn a_partial_record_does_not_hide_a_refused_one() {
    for format in FORMATS {
        let path = format!("feed.{}", format.extension);
        let site = Job { path: &path, more: format.section, ..PARTIAL }.in_sqlite();
        site.sync(1, &(format.write)("id=1,price=10,name=a")).exits(0);
        site.refuse("true");
        site.sync(2, &(format.write)("id=1,price=20")).counts("failed 1");
        site.sync(3, &(format.write)("id=1,name=b")).counts("failed 2");
        assert_eq!(site.errors("", &["key", "code"]), ["1|refused"; 2], "{path}");
        site.accept();
        site.sync(4, &(format.write)("id=2,name=c")).exits(0).counts("created 1, updated 2");
        assert_eq!(site.rows("*"), ["1|20|b", "2|NULL|c"]);
        site.has_no_errors();
    }
}

#[test]
fn partial_records_of_one_night_are_applied_in_order() {
    let site = Job { item: "key = 'id'\nfeed = 'changes'\nduplicates = 'last'", ..PARTIAL }.in_sqlite();
    site.sync(1, &jsonl("id=1,price=10,name=a id=2,name=x id=1,price=20 id=2,price=5")).exits(0).counts("created 4");
    assert_eq!(site.rows("*"), ["1|20|a", "2|5|x"]);
    site.has_no_drift();
}

#[test]
fn a_refused_record_is_sent_by_every_night_until_a_later_one_replaces_it() {
    let site = CHANGES.in_sqlite();
    site.sync(1, &csv("id,v 1,a")).exits(0);
    site.refuse("new.v = 'bad'");
    site.sync(2, &csv("id,v 1,bad")).counts("failed 1");
    site.sync(3, &csv("id,v 2,x")).counts("created 1, failed 1");
    assert_eq!(site.errors("", &["key", "nights", "first_seen"]), ["1|2|2027-01-02"]);
    site.sync(4, &csv("id,v 1,good")).exits(0).counts("updated 1, skipped 1");
    site.has_no_errors();
    site.accept();
    site.sync(5, &csv("id,v 2,y")).exits(0).counts("updated 1");
    assert_eq!(site.rows("*"), ["1|good", "2|y"]);
}

#[test]
fn waiting_records_outlive_retention() {
    let site = with_lookup(Job { more: "[retention]\nparts = '1d'\nhistory = '1d'", ..CHANGES }, "");
    site.sync(1, &csv("id,v 1,south")).counts("invalid 1");
    for day in 2..=5 {
        site.sync(day, &csv(&format!("id,v {day},north"))).counts("created 1, invalid 1");
    }
    assert_eq!(site.errors("", &["key", "nights"]), ["1|5"]);
    mend_lookup(&site);
    site.sync(6, &csv("id,v 6,north")).exits(0).counts("created 2");
    assert_eq!(site.sql("SELECT v FROM t WHERE id = '1'"), ["Bob"]);
    site.has_no_errors();
}

#[test]
fn a_waiting_record_is_read_by_todays_mapping_and_its_own_header() {
    let site = Job { fields: "id = {}\nv = { one_of = ['a'] }", ..CHANGES }.in_sqlite();
    site.sync(1, &csv("id,v 1,a 2,b")).counts("created 1, invalid 1");
    site.replace("job.toml", "['a']", "['a', 'b']");
    site.sync(2, &csv("v;other;id a;x;3")).exits(0).counts("created 2");
    assert_eq!(site.rows("*"), ["1|a", "2|b", "3|a"]);
}

#[test]
fn a_mended_record_does_not_turn_back_a_newer_one() {
    let site = with_lookup(CHANGES, "");
    site.sync(1, &csv("id,v 1,south")).counts("invalid 1");
    site.sync(2, &csv("id,v 1,north")).completes();
    mend_lookup(&site);
    site.sync(3, &csv("id,v 2,south")).exits(0);
    assert_eq!(site.rows("*"), ["1|Ada", "2|Bob"]);
    site.has_no_errors();
}

#[test]
fn a_mended_partial_record_sets_only_the_fields_that_no_newer_one_has() {
    let site = with_lookup(CHANGES, "price.on_empty = 'keep'");
    site.sync(1, &csv("id,v,price 1,north,10")).exits(0);
    site.sync(2, &csv("id,v,price 1,south,20")).counts("invalid 1");
    site.sync(3, &csv("id,v,price 1,,30")).counts("updated 1, invalid 1");
    assert_eq!(site.rows("*"), ["1|Ada|30"]);
    mend_lookup(&site);
    site.sync(4, &csv("id,v,price 2,north,1")).exits(0);
    assert_eq!(site.rows("*"), ["1|Bob|30", "2|Ada|1"]);
    site.has_no_errors();
}

#[test]
fn a_duplicate_stays_invalid_on_later_nights() {
    let site = CHANGES.in_sqlite();
    site.sync(1, &csv("id,v 1,first 1,second")).counts("created 1, invalid 1");
    site.sync(2, &csv("id,v 2,x")).counts("created 1, invalid 1");
    assert_eq!(site.errors("", &["key", "code", "nights"]), ["1|duplicate|2"]);
    assert_eq!(site.rows("*"), ["1|first", "2|x"]);
}

#[test]
fn a_held_translation_lands_with_the_mended_default_locale() {
    let item = "key = 'id'\nfeed = 'changes'\nlocale = { field = 'locale', default = 'en' }";
    let site = with_lookup(Job { item, write: "locales = 'each'", ..CHANGES }, "locale = {}");
    site.sync(1, &csv("id,locale,v 1,en,south 1,fr,north")).counts("held 1, invalid 1");
    site.sync(2, &csv("id,locale,v 2,en,north")).counts("created 1, held 1, invalid 1");
    mend_lookup(&site);
    site.sync(3, &csv("id,locale,v 2,fr,south")).exits(0).counts("created 3");
    assert_eq!(site.rows("id, locale, v"), ["1|en|Bob", "1|fr|Ada", "2|en|Ada", "2|fr|Bob"]);
}

#[test]
fn pending_partial_records_go_live_in_the_order_of_their_dates() {
    let item = "key = 'id'\nfeed = 'changes'\neffective_from = 'from'";
    let fields = format!("{}\nfrom.type = 'date'", PARTIAL.fields);
    let site = Job { item, fields: &fields, write: "fields = ['price', 'name']", ..PARTIAL }.in_sqlite();
    site.sync(1, &jsonl("id=1,from=2027-01-01,price=10,name=a id=1,from=2027-01-05,price=30")).exits(0);
    site.sync(2, &jsonl("id=1,from=2027-01-04,price=20,name=b")).exits(0).counts("pending 2");
    site.sync(6, &jsonl("id=2,from=2027-01-06,name=c")).exits(0);
    assert_eq!(site.rows("*"), ["1|30|b", "2|NULL|c"]);
}

#[test]
fn the_file_of_a_missed_night_is_taken_before_tonights() {
    let site = DATED.in_sqlite();
    site.sync(1, &csv("id,v 1,a")).exits(0);
    site.send(2, &csv("id,v 2,b 3,old"));
    site.send(5, &csv("id,v 3,early"));
    site.sync(4, &csv("id,v 3,c")).exits(0).counts("created 2, skipped 1");
    assert_eq!(site.rows("*"), ["1|a", "2|b", "3|c"]);
    site.night(4, "").exits(0).counts("");
    site.night(4, "--force").exits(0).counts("updated 1");
    site.night(5, "").exits(0).counts("updated 1");
}

#[test]
fn a_late_file_turns_back_no_later_change() {
    let site = DATED.in_sqlite();
    site.sync(1, &csv("id,v 1,a")).exits(0);
    site.sync(3, &csv("id,v 1,c")).exits(0);
    site.send(2, &csv("id,v 1,b 2,b"));
    site.sync(4, &csv("id,v 3,d")).exits(0);
    assert_eq!(site.rows("*"), ["1|c", "2|b", "3|d"]);
    site.has_no_errors();
}

#[test]
fn a_wildcard_takes_each_file_once_also_after_its_run_is_pruned() {
    let more = "[retention]\nparts = '1d'\nhistory = '1d'";
    let site = Job { path: "in/*.csv", source: "allow_empty = true", more, ..CHANGES }.in_sqlite();
    site.night(1, "").exits(0).counts("");
    site.sync(2, &csv("id,v 1,old")).exits(0).counts("created 1");
    site.sync(3, &csv("id,v 1,new")).exits(0).counts("updated 1");
    fs::remove_file(site.path("in/3.csv")).unwrap();
    for day in 4..=8 {
        site.night(day, "").exits(0).counts("");
    }
    assert_eq!(site.rows("*"), ["1|new"]);
}

#[test]
fn a_night_without_a_file_fails_unless_that_is_allowed_which_it_never_is_for_a_full_list() {
    DATED.in_sqlite().night(1, "").exits(1).says("feed-2027-01-01.csv").says("allow_empty");
    let site = Job { source: "allow_empty = true", ..DATED }.in_sqlite();
    site.bydawn("check job.toml").exits(0);
    site.night(1, "").exits(0).counts("").alerts(&[]);
    let site = Job { source: "allow_empty = true", ..PLAIN }.in_sqlite();
    site.night(1, "").exits(2).says("source.allow_empty");
}

#[test]
fn partial_records_land_in_order_wherever_their_nights_are_killed() {
    for point in ["part stored:1", "part stored:2", "doubt noted:1", "target written:1", "committed:1"] {
        let site = Job { path: "in/*.jsonl", ..PARTIAL }.in_sqlite();
        site.sync(1, &jsonl("id=1,price=1,name=a id=2,price=1,name=a")).exits(0);
        site.send(2, &jsonl("id=1,price=2,name=b id=2,price=2"));
        site.send(3, &jsonl("id=1,price=3 id=3,name=c"));
        assert!(crashes_at(&site, &night(3, ""), point));
        site.sync(4, &jsonl("id=2,name=d id=3,price=4")).exits(0);
        assert_eq!(site.rows("*"), ["1|3|b", "2|2|d", "3|4|c"], "{point}");
        site.has_no_errors();
        site.has_no_drift();
    }
}

#[test]
fn a_retained_part_that_is_away_is_one_entry_and_is_tried_by_each_later_run() {
    let site = CHANGES.in_sqlite().with_state_in_its_folder();
    site.sync(1, &csv("id,v 0,z")).exits(0);
    break_target(&site);
    site.sync(2, &csv("id,v 1,a 2,a")).exits(1);
    site.accept();
    let parts = site.path(".bydawn/job/parts");
    fs::rename(&parts, site.path("away")).unwrap();
    site.sync(3, &csv("id,v 3,b")).exits(3).alerts(&["unreadable_part"]);
    site.sync(4, &csv("id,v 4,c")).completes();
    assert_eq!(site.errors("", &["code"]), ["unreadable_part"]);

    for part in fs::read_dir(site.path("away")).unwrap().map(Result::unwrap) {
        fs::rename(part.path(), parts.join(part.file_name())).unwrap();
    }
    site.sync(5, &csv("id,v 5,d")).exits(0);
    assert_eq!(site.rows("*"), ["0|z", "1|a", "2|a", "3|b", "4|c", "5|d"]);
    site.has_no_errors();
}

#[test]
fn the_next_run_sends_undone_changes_again_unless_it_has_newer_ones() {
    for job in [CHANGES, DATED, Job { path: "in/*.csv", ..CHANGES }] {
        let site = job.in_sqlite();
        site.sync(1, &csv("id,v 1,a 2,a")).exits(0);
        site.sync(2, &csv("id,v 1,b 2,b 3,b")).exits(0);
        site.bydawn("undo job.toml --yes").exits(0);
        assert_eq!(site.rows("*"), ["1|a", "2|a"]);
        site.sync(3, &csv("id,v 2,c")).exits(0);
        assert_eq!(site.rows("*"), ["1|b", "2|c", "3|b"], "{}", job.path);
        site.has_no_errors();
    }
}

#[test]
fn an_undo_makes_a_record_wait_again_that_its_run_had_delivered() {
    let site = with_lookup(CHANGES, "");
    site.sync(1, &csv("id,v 1,south 2,north")).counts("created 1, invalid 1");
    mend_lookup(&site);
    site.sync(2, &csv("id,v 3,north")).exits(0).counts("created 2");
    site.bydawn("undo job.toml --yes").exits(0);
    assert_eq!(site.rows("*"), ["2|Ada"]);
    site.sync(3, &csv("id,v 4,north")).exits(0);
    assert_eq!(site.rows("*"), ["1|Bob", "2|Ada", "3|Ada", "4|Ada"]);
}

#[test]
fn a_night_that_fails_for_a_missing_field_is_not_given_up() {
    let site = Job { path: "feed.jsonl", fields: "id = {}\nv = {}\nprice = {}", ..CHANGES }.in_sqlite();
    let each = |rest: &str| jsonl(&(0..20).map(|id| format!("id=k{id},{rest} ")).collect::<String>());
    site.sync(1, &each("v=a,price=1")).exits(0);
    site.sync(2, &each("v=b,Price=2")).exits(1).says("Price");
    assert_eq!(site.rows("DISTINCT v, price"), ["a|1"]);
    site.send(3, &jsonl("id=k1,v=c,price=3"));
    site.night(3, "--accept-missing price").completes();
    assert_eq!(site.rows("DISTINCT v, price"), ["b|NULL", "c|3"]);
}

#[test]
fn the_valid_records_of_a_feed_that_was_stopped_are_withheld_until_sent_again_or_replayed() {
    let more = "[alerts]\nstop_at_invalid_rate = '30%'";
    let site = Job { fields: "id = {}\nv.type = 'integer'", more, ..CHANGES }.in_sqlite();
    site.sync(1, &csv("id,v 0,0")).exits(0);
    let bad: String = (10..40).map(|id| format!(" {id},many")).collect();
    site.sync(2, &csv(&format!("id,v 1,1 2,2{bad}"))).exits(1);
    site.sync(3, &csv("id,v 3,3")).completes();
    assert_eq!(site.errors("--held", &["key", "code"]), ["1|withheld", "2|withheld"]);
    assert_eq!(site.rows("*"), ["0|0", "3|3"]);

    site.sync(4, &csv("id,v 1,1")).completes();
    assert_eq!(site.errors("--held", &["key"]), ["2"]);
    site.replace("job.toml", more, "");
    site.night(4, "--replay 2").completes();
    assert_eq!(site.rows("*"), ["0|0", "1|1", "2|2", "3|3"]);
    assert!(site.errors("--held", &["key"]).is_empty());
}

/// The shop's job as a feed of changes, after a night of 25 products.
fn shop_of_changes(target: Target) -> Shop {
    let shop = Shop::new(target);
    let job = shop.read("job.toml").replace("[item]", "[item]\nfeed = 'changes'");
    shop.write("job.toml", job.lines().filter(|line| !line.starts_with("deactivate")).collect::<Vec<_>>().join("\n"));
    shop.publish(&products(1..=25));
    shop.night(1, "").exits(0).counts("created 25");
    shop
}

/// As [`Shop::rows`], but for the flag, which a feed of changes does not write.
fn delivered(shop: &Shop) -> Vec<String> {
    let mut rows = shop.in_target("SELECT {sku} || '|' || {name} || '|' || {price} AS line FROM {table}");
    rows.sort();
    rows
}

on_targets!(an_invalid_record_of_a_page_lands_once_the_job_is_mended);
fn an_invalid_record_of_a_page_lands_once_the_job_is_mended(target: fn() -> Target) {
    let shop = shop_of_changes(target());
    shop.replace("job.toml", r#"type = "decimal""#, r#"type = "decimal", max = 49"#);
    shop.publish(&products(26..=49));
    shop.night(2, "").counts("created 23, invalid 1");
    shop.replace("job.toml", "max = 49", "max = 99");
    shop.publish(&products([50]));
    shop.night(3, "").exits(0).counts("created 2");
    assert_eq!(delivered(&shop).len(), 50);
    assert!(shop.errors("", &["key"]).is_empty());
}

on_targets!(an_emptied_target_is_filled_again: sqlite, netsuite, odata);
fn an_emptied_target_is_filled_again(target: fn() -> Target) {
    let shop = shop_of_changes(target());
    let before = delivered(&shop);
    shop.in_target("DELETE FROM {table}");
    shop.publish(&products([26]));
    shop.night(2, "").completes();
    assert_eq!(delivered(&shop).len(), 26);
    assert_eq!(delivered(&shop)[..25], before);
}

in_both_stores!(an_invalid_record_of_format_1_lands_once_its_lookup_file_is_mended);
fn an_invalid_record_of_format_1_lands_once_its_lookup_file_is_mended(store: &Store) {
    let site = store.restore("1-waiting");
    site.write("owners.csv", csv("region,owner north,Ada south,Bob"));
    site.night(4, "").completes();
    assert_eq!(site.sql("SELECT name, owner FROM products WHERE sku = 'C'"), ["Hose|Bob"]);
    assert_eq!(site.errors("", &["key"]), ["B"]);
}

in_both_stores!(a_ledger_of_format_1_fills_a_lost_table_with_its_kept_values);
fn a_ledger_of_format_1_fills_a_lost_table_with_its_kept_values(store: &Store) {
    let site = store.restore("1-kept");
    site.sql("DELETE FROM products");
    site.night(3, "").completes();
    assert_eq!(site.sql("SELECT * FROM products ORDER BY 1"), ["A|Pump mk2|10.75", "B|Valve|3", "C|Hose|NULL"]);
}
