//! A feed that shows signs of having been cut short deactivates nothing, and delivers no cut value.

use std::fs::{self, File};
use std::ops::Range;
use std::time::{Duration, SystemTime};

use crate::crashes::crashes_at;
use crate::site::{Site, night};

const BLOCKED: &[&str] = &["deactivation_blocked"];
const DEACTIVATE: &str = "deactivate = { field = 'active', active = true, inactive = false }";

fn site(path: &str, item: &str, write: &str) -> Site {
    Site::new(&format!(
        "[item]\nkey = ['id']\n{item}\n[source]\ntype = 'file'\npath = '{path}'\n\
         [target]\ntype = 'sql'\nurl = 'sqlite:shop.db'\n[[target.write]]\nto = 't'\ncreate = true\n{write}\n\
         [fields]\nid = {{}}\nprice = {{}}\n"
    ))
}

fn list(ids: Range<u32>) -> String {
    ids.fold("id,price\n".into(), |text, id| format!("{text}{id},1234.50\n"))
}

/// Writes a file that was finished a minute ago, so that no run waits for it.
fn put(site: &Site, name: &str, content: &str) {
    site.write(name, content);
    let file = File::options().write(true).open(site.path(name)).unwrap();
    file.set_modified(SystemTime::now() - Duration::from_secs(60)).unwrap();
}

fn count(site: &Site, condition: &str) -> usize {
    site.sql(&format!("SELECT id FROM t WHERE {condition}")).len()
}

#[test]
fn a_cut_value_is_not_delivered_and_the_rest_waits_for_approval() {
    let site = site("a.csv", "", DEACTIVATE);
    put(&site, "a.csv", &list(0..100));
    site.night(1, "").exits(0);
    put(&site, "a.csv", &format!("{}95,12", list(0..95)));
    for day in [2, 2, 3] {
        site.night(day, "").exits(3).counts("unchanged 95, invalid 1").alerts(BLOCKED).says("a.csv has no line end");
    }
    assert_eq!(site.errors("", &["key", "code"]), ["95|cut"]);
    assert_eq!(count(&site, "price = '12' OR NOT active"), 0);
    site.bydawn("approve job.toml --yes --json").exits(0).counts("deactivated 4");
}

#[test]
fn a_sender_that_has_left_off_the_line_end_for_seven_nights_is_believed() {
    let site = site("a.csv", "", "");
    put(&site, "a.csv", &list(0..100));
    site.night(1, "").exits(0);
    put(&site, "a.csv", list(0..100).trim_end());
    for day in 2..=8 {
        assert_eq!(site.night(day, "").count("invalid"), 1);
    }
    site.night(9, "").exits(0).counts("unchanged 100");
}

#[test]
fn a_cut_change_stays_invalid_after_a_kill_and_on_every_later_night() {
    let site = site("in-*.csv", "feed = 'changes'", "");
    put(&site, "in-1.csv", &list(0..3));
    site.night(1, "").exits(0);
    put(&site, "in-2.csv", &format!("{}2,12", list(3..100)));
    assert!(crashes_at(&site, &night(2, ""), "committed:1"));
    for day in 2..=11 {
        put(&site, &format!("in-{}.csv", day + 1), &list(100..200));
        assert_eq!(site.night(day, "").count("invalid"), 1, "night {day}");
    }
    assert_eq!(site.errors("", &["key", "code"]), ["2|cut"]);
    assert_eq!(count(&site, "price = '12'"), 0);
}

fn with_twenty_parts() -> Site {
    let site = site("part-*.csv", "", DEACTIVATE);
    (0..20).for_each(|part| put(&site, &format!("part-{part}.csv"), &list(part * 5..part * 5 + 5)));
    site.night(1, "").exits(0).counts("created 100");
    site
}

#[test]
fn a_file_of_no_bytes_among_others_blocks_deactivation_and_alone_fails() {
    let site = with_twenty_parts();
    put(&site, "part-7.csv", "");
    site.night(2, "").exits(3).counts("unchanged 95").alerts(BLOCKED).says("part-7.csv has no bytes");
    (0..20).for_each(|part| put(&site, &format!("part-{part}.csv"), ""));
    site.night(3, "").exits(1).says("part-0.csv");
    assert_eq!(count(&site, "NOT active"), 0);
}

#[test]
fn a_gap_in_the_numbers_blocks_deactivation_until_it_is_approved() {
    let site = with_twenty_parts();
    fs::remove_file(site.path("part-7.csv")).unwrap();
    for day in [2, 2, 3] {
        site.night(day, "").exits(3).alerts(BLOCKED).says("number 7 is missing among the files `part-*`");
    }
    site.bydawn("approve job.toml --yes --json").exits(0).counts("deactivated 5");
    put(&site, "part-0.csv", &list(1..5));
    site.night(4, "").exits(0).counts("unchanged 94, deactivated 1");
}

#[test]
fn a_file_that_grows_after_it_was_read_is_read_again() {
    let site = site("a.csv", "", DEACTIVATE);
    put(&site, "a.csv", &list(0..100));
    site.night(1, "").exits(0);
    let half_written = list(0..95).replace("\n0,1234.50", "\n0,1");
    site.write("a.csv", &half_written);
    let run = site.start(&night(2, "")).until(|| count(&site, "price = '1'") == 1);
    put(&site, "a.csv", &format!("{half_written}95,2\n96,2\n97,2\n98,2\n"));
    run.finish().exits(0).counts("updated 4, unchanged 95, deactivated 1");
    assert_eq!(site.sql("SELECT id FROM t WHERE NOT active"), ["99"]);
}

#[test]
fn at_most_holds_for_the_night_and_an_approval_begins_it_anew() {
    let site = site("a.csv", "", DEACTIVATE);
    let run = |day, ids| {
        put(&site, "a.csv", &list(ids));
        site.night(day, "")
    };
    run(1, 0..100).exits(0);
    run(2, 6..1000).exits(0).counts("created 900, unchanged 94, deactivated 6");
    run(2, 10..1000).exits(0).counts("unchanged 990, deactivated 4");
    run(2, 11..1000).exits(3).alerts(BLOCKED).says("11 of the 100 active rows");
    site.bydawn("approve job.toml --yes --json").exits(0).counts("deactivated 1");
    run(2, 90..1000).exits(0).counts("unchanged 910, deactivated 79");
    run(3, 170..1000).exits(0).counts("unchanged 830, deactivated 80");
}

#[test]
fn an_expanded_list_that_was_cut_short_does_not_pass_for_whole() {
    let site = Site::new(
        "item.key = 'id'\nsource = { type = 'file', path = 'feed.jsonl' }\n\
         target = { type = 'sql', url = 'sqlite:shop.db', write = [{ to = 'items', create = true }] }\n\
         fields = { id = {}, v4 = 'Texts[1].Text', v2 = 'Notes.results[1].Text' }",
    );
    let records = [
        r#"{"id": 1, "Texts": [{"Text": "a"}, {"Text": "b"}], "Notes": {"results": [{}, {"Text": "d"}], "__next": null}}"#,
        r#"{"id": 2, "Texts": [{"Text": "a"}], "Other@odata.nextLink": "Items(2)/Other"}"#,
        r#"{"id": 3, "Texts": [{"Text": "a"}], "Texts@odata.nextLink": "Items(3)/Texts?$skip=1"}"#,
        r#"{"id": 4, "Texts@nextLink": "Items(4)/Texts", "Texts": []}"#,
        r#"{"id": 5, "Notes": {"results": [{"Text": "c"}], "__next": "Items(5)/Notes?$skip=1"}}"#,
    ];
    site.write("feed.jsonl", records.join("\n") + "\n");
    site.night(1, "").counts("created 2, invalid 3");
    assert_eq!(site.errors("", &["key", "field"]), ["3|v4", "4|v4", "5|v2"]);
    site.bydawn("errors job.toml --format csv").says("next link");
}
