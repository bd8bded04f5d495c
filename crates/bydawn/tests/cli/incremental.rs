//! Incremental runs skip no change, and a feed that is asked by the night catches up the nights that it missed.

use std::sync::Arc;

use bydawn_testkit::http::{Reply, Server};
use parking_lot::Mutex;
use serde_json::{Value, json};

use crate::crashes::crashes_at;
use crate::site::{Outcome, Site, night};

const START: &str = "2000-01-01T00:00:00Z";
const JOB: &str = r#"
item = { key = "id" }
source = { type = "http", url = "URL?since={{since}}", retry = { attempts = 1 } }
format = { type = "json" }
incremental = { field = "at", start = "2000-01-01T00:00:00Z", overlap = "1h" }
[fields]
id = {}
v = { max_length = 5 }
at = { type = "datetime" }
[target]
type = "sql"
url = "sqlite:shop.db"
[[target.write]]
to = "t"
create = true
deactivate = { field = "active", active = true, inactive = false, at_most = "50%" }
"#;

/// A service that lists the rows whose `at` is not before `since`, and a job that syncs them.
struct Erp {
    site: Site,
    /// `None` while the service is down.
    rows: Arc<Mutex<Option<Vec<Value>>>>,
    _server: Server,
}

/// An hour of 1 March 2024.
fn hour(hour: u32) -> String {
    format!("2024-03-01T{hour:02}:00:00Z")
}

impl Erp {
    fn new() -> Self {
        let rows = Arc::new(Mutex::new(Some(Vec::<Value>::new())));
        let served = rows.clone();
        let server = Server::start(move |request| {
            let Some(mut rows) = served.lock().clone() else { return Reply::status(503) };
            let since = request.query("since").unwrap();
            rows.retain(|row| match &row["at"] {
                Value::Number(at) => at.as_i64() >= since.parse().ok(),
                at => at.as_str() >= Some(&since),
            });
            Reply::json(200, &rows.into())
        });
        Self { site: Site::new(&JOB.replace("URL", &server.url("/rows"))), rows, _server: server }
    }

    /// Has the rows `a` to `d`, changed at 1, 2, 3 and 8 o'clock, and delivered on the first night.
    fn loaded() -> Self {
        let erp = Self::new();
        [("a", 1), ("b", 2), ("c", 3), ("d", 8)].into_iter().for_each(|(id, at)| erp.set(id, "old", at));
        since(erp.site.night(1, "").exits(0).counts("created 4"), START);
        erp
    }

    fn put(&self, row: Value) {
        self.delete(row["id"].as_str().unwrap());
        self.rows.lock().as_mut().unwrap().push(row);
    }

    fn set(&self, id: &str, v: &str, at: u32) {
        self.put(json!({ "id": id, "v": v, "at": hour(at) }));
    }

    fn delete(&self, id: &str) {
        self.rows.lock().as_mut().unwrap().retain(|row| row["id"] != id);
    }

    fn edit(&self, old: &str, new: &str) {
        self.site.replace("job.toml", old, new);
    }

    fn table(&self) -> String {
        self.site.sql("SELECT id, v, active FROM t ORDER BY id").join(" ")
    }

    fn while_down(&self, night: impl FnOnce()) {
        let rows = self.rows.lock().take();
        night();
        *self.rows.lock() = rows;
    }
}

#[track_caller]
fn since(run: Outcome, expected: impl Into<Value>) -> Outcome {
    assert_eq!(run.json()["since"], expected.into(), "{run}");
    run
}

#[test]
fn a_night_reads_from_the_highest_stamp_less_the_overlap_and_deactivates_nothing() {
    let erp = Erp::loaded();
    erp.set("a", "tie", 8);
    erp.set("b", "late", 7);
    erp.delete("c");
    since(erp.site.bydawn("plan job.toml --json --as-of 2027-01-02").counts("updated 2, unchanged 1"), hour(7));
    since(erp.site.night(2, "").exits(0).counts("updated 2, unchanged 1"), hour(7));
    assert_eq!(erp.table(), "a|tie|1 b|late|1 c|old|1 d|old|1");
    ["a", "b", "d"].into_iter().for_each(|id| erp.delete(id));
    since(erp.site.night(3, "").exits(0).counts(""), hour(7));
    erp.site.bydawn("run job.toml --as-of 2027-01-04").exits(0).says("Changes since 2024-03-01T07:00:00Z");
}

#[test]
fn a_run_warns_if_the_source_leaves_out_the_record_that_set_the_watermark() {
    const WARNING: &str = "the record with `at` 2024-03-01T08:00:00Z was not listed again";
    let erp = Erp::loaded();
    assert!(!erp.site.night(2, "").exits(0).to_string().contains(WARNING));
    erp.delete("d");
    erp.site.night(3, "").exits(0).says(WARNING);
}

#[test]
fn a_change_in_which_rows_the_records_have_makes_a_full_read() {
    let erp = Erp::loaded();
    let edits = [
        ("[fields]", "rules = { filter = 'id != \"z\"' }\n[fields]"),
        ("create = true", "create = true\nwhen = 'id != \"y\"'"),
        ("id = {}", "id = { strip_zeros = true }"),
        ("[[target.write]]", "[[target.write]]\nto = 'ids'\ncreate = true\nfields = ['id']\n[[target.write]]"),
    ];
    for (day, (old, new)) in (2..).zip(edits) {
        erp.edit(old, new);
        since(erp.site.night(day, "").exits(0), START);
    }
    assert_eq!(erp.site.sql("SELECT count(*) FROM ids"), ["4"]);
    since(erp.site.night(6, "").exits(0), hour(7));
}

#[test]
fn only_a_complete_run_that_stands_moves_the_watermark() {
    let erp = Erp::loaded();
    erp.set("a", "new", 12);
    erp.site.sql("CREATE TRIGGER broken BEFORE UPDATE ON t BEGIN SELECT no_such_function(); END");
    erp.site.night(2, "").exits(1);
    erp.site.sql("DROP TRIGGER broken");
    erp.while_down(|| drop(erp.site.night(3, "").exits(1)));
    erp.set("wrong", "wrong", 13);
    since(erp.site.night(4, "").exits(0).counts("created 1, updated 1, unchanged 1"), hour(7));
    erp.site.bydawn("undo job.toml --yes").exits(0);
    erp.delete("wrong");
    since(erp.site.night(5, "").exits(0).counts("updated 1, unchanged 1"), hour(7));
    since(erp.site.night(6, "").exits(0), hour(11));
}

#[test]
fn a_crash_moves_no_watermark_whether_its_night_is_resumed_or_left() {
    for point in ["part stored", "doubt noted", "target written", "committed", "watermark noted", "indexing"] {
        for next_day in [2, 3] {
            println!("{point}, then night {next_day}");
            let erp = Erp::loaded();
            erp.set("a", "new", 12);
            assert!(crashes_at(&erp.site, &night(2, ""), &format!("{point}:1")), "no run came to {point}");
            erp.set("b", "late", 11);
            since(erp.site.night(next_day, "").exits(0), hour(7));
            since(erp.site.night(4, "").exits(0), hour(11));
            assert_eq!(erp.table(), "a|new|1 b|late|1 c|old|1 d|old|1");
        }
    }
}

#[test]
fn a_full_read_that_crashes_is_made_up_for() {
    for point in ["part stored", "watermark noted", "deactivated"] {
        let erp = Erp::loaded();
        erp.delete("a");
        assert!(crashes_at(&erp.site, &night(2, "--full"), &format!("{point}:1")), "no run came to {point}");
        since(erp.site.night(3, "").exits(0), START);
        assert_eq!(erp.table(), "a|old|0 b|old|1 c|old|1 d|old|1", "{point}");
    }
}

#[test]
fn a_resumed_run_keeps_its_own_read_and_leaves_later_changes_to_the_next() {
    let erp = Erp::loaded();
    erp.delete("b");
    erp.set("a", "new", 9);
    erp.edit("shop.db\"", "shop.db\"\nlock_timeout = '50ms'\nretry = { attempts = 1 }");
    let other = rusqlite::Connection::open(erp.site.path("shop.db")).unwrap();
    other.execute_batch("BEGIN IMMEDIATE").unwrap();
    erp.site.night(2, "--full").exits(1);
    drop(other);
    erp.set("c", "new", 15);
    let resumed = since(erp.site.night(2, "").exits(0).counts("updated 1, unchanged 2, deactivated 1"), START);
    assert_eq!((&resumed.json()["attempts"], &resumed.json()["full"]), (&json!(2), &json!(true)));
    since(erp.site.night(3, "").exits(0).counts("updated 1, unchanged 2"), hour(8));
}

#[test]
fn a_full_read_is_due_after_full_every_and_until_one_completes() {
    let erp = Erp::loaded();
    erp.edit("overlap", "full_every = '3d', overlap");
    erp.delete("a");
    since(erp.site.night(3, "").exits(0), hour(7));
    since(erp.site.night(5, "").exits(0).counts("unchanged 3, deactivated 1"), START);
    erp.while_down(|| drop(erp.site.night(6, "--full").exits(1)));
    since(erp.site.night(7, "").exits(0), START);
    since(erp.site.night(9, "").exits(0), hour(7));
}

#[test]
fn another_request_start_field_or_table_is_read_in_full() {
    let erp = Erp::loaded();
    let edits = [("?since", "?all=1&since"), ("\"datetime\"", "'datetime', timezone = 'Asia/Tokyo'"), ("\"t\"", "'u'")];
    for ((old, new), day) in edits.into_iter().zip([2, 4, 6]) {
        erp.edit(old, new);
        since(erp.site.night(day, "").exits(0), START);
        since(erp.site.night(day + 1, "").exits(0), hour(7));
    }
    erp.edit(START, "1999-01-01");
    since(erp.site.night(8, "").exits(0), "1998-12-31T15:00:00Z");
    erp.edit("max_length = 5", "case = 'upper'");
    since(erp.site.night(9, "").exits(0).counts("updated 1"), hour(7)).says("`v` changed in the job");
}

#[test]
fn a_stamp_in_the_future_or_unreadable_moves_nothing_but_that_of_an_invalid_record_does() {
    let erp = Erp::loaded();
    erp.put(json!({ "id": "a", "v": "new", "at": "2199-01-01T00:00:00Z" }));
    erp.put(json!({ "id": "b", "v": "new", "at": "9999-12-31T23:59:59Z" }));
    erp.put(json!({ "id": "c", "v": "new", "at": "soon" }));
    erp.site
        .night(2, "")
        .exits(0)
        .counts("updated 2, unchanged 1, invalid 1")
        .says("`at` is in the future in 2 records");
    erp.set("e", "too long", 12);
    since(erp.site.night(3, "").exits(0), hour(7));
    since(erp.site.night(4, "").exits(0), hour(11));
}

#[test]
fn the_errors_of_a_full_read_are_kept_and_raise_no_alert_on_small_nights() {
    let erp = Erp::new();
    (0..20).for_each(|n| erp.set(&format!("k{n}"), if n < 8 { "too long" } else { "ok" }, 1));
    erp.set("last", "ok", 8);
    erp.edit("[fields]", "retention = { parts = '1d', history = '1d' }\n[fields]");
    erp.site.night(1, "").exits(0).counts("created 13, invalid 8");
    for day in 2..6 {
        erp.site.night(day, "").exits(0).counts("unchanged 1, invalid 8");
    }
    (0..6).for_each(|n| erp.set(&format!("new{n}"), "too long", 9));
    erp.site.night(6, "").alerts(&["invalid_rate"]).says("6 of 7 records are invalid");
    erp.site.night(7, "--full").completes().counts("unchanged 13, invalid 14");
    assert_eq!(erp.site.errors("", &["nights"]).iter().filter(|nights| *nights == "7").count(), 8);
    erp.edit("max_length = 5", "max_length = 9");
    assert_eq!(erp.site.night(8, "").exits(0).count("created"), 14);
    assert_eq!(erp.site.errors("", &["key"]), [""; 0]);
}

#[test]
fn a_small_night_may_lack_a_rare_field_but_not_a_usual_one() {
    let erp = Erp::new();
    erp.edit("id = {}", "id = {}\nnote = {}");
    erp.put(json!({ "id": "a", "v": "old", "note": "rare", "at": hour(1) }));
    erp.set("b", "old", 2);
    erp.site.night(1, "").exits(0);
    erp.set("a", "new", 5);
    assert_eq!(erp.site.night(2, "").exits(0).counts("updated 1, unchanged 1").json()["missing_fields"], json!([]));
    assert_eq!(erp.site.sql("SELECT note FROM t WHERE id = 'a'"), ["NULL"]);
    erp.put(json!({ "id": "a", "at": hour(6) }));
    erp.site.night(3, "").exits(1).says("no record of the feed has `v`");
}

#[test]
fn a_blocked_deactivation_waits_through_incremental_nights_but_for_rows_that_return() {
    let erp = Erp::loaded();
    ["a", "b", "c"].into_iter().for_each(|id| erp.delete(id));
    erp.site.night(2, "--full").alerts(&["deactivation_blocked"]);
    erp.set("b", "back", 9);
    since(erp.site.night(3, "").exits(0), hour(7));
    erp.site.night(4, "").exits(0);
    erp.site.bydawn("approve job.toml --yes").exits(0);
    assert_eq!(erp.table(), "a|old|0 b|back|1 c|old|0 d|old|1");
}

#[test]
fn new_keys_that_the_brake_holds_do_not_pass_on_the_next_night() {
    let erp = Erp::new();
    (0..60).for_each(|n| erp.set(&format!("{n}"), "old", 1));
    erp.site.night(1, "").exits(0);
    erp.rows.lock().as_mut().unwrap().clear();
    (0..60).for_each(|n| erp.set(&format!("00{n}"), "old", 1));
    erp.site.night(2, "--full").exits(3).counts("held 60");
    since(erp.site.night(3, "").exits(3).counts("held 60"), START);
    erp.site.bydawn("approve job.toml --yes").exits(0);
    since(erp.site.night(4, "").exits(0).counts("unchanged 60"), hour(0));
}

#[test]
fn a_rerun_of_a_key_finds_it_and_a_replay_takes_the_watermark_back() {
    let erp = Erp::loaded();
    erp.set("b", "new", 12);
    erp.set("c", "new", 20);
    erp.site.night(2, "--key a").exits(0).counts("updated 1");
    since(erp.site.night(2, "").exits(0).counts("updated 2, unchanged 1"), hour(7));
    erp.site.night(2, "--replay 1").exits(0).counts("updated 2, unchanged 2");
    since(erp.site.night(3, "").exits(0).counts("updated 2, unchanged 1"), hour(7));
}

#[test]
fn the_watermark_may_be_an_integer_a_date_or_the_start_of_the_run() {
    let erp = Erp::new();
    erp.edit("\"datetime\"", "'integer'");
    erp.edit(&format!("start = \"{START}\", overlap = \"1h\""), "overlap = 5");
    erp.put(json!({ "id": "a", "v": "a", "at": 9 }));
    erp.put(json!({ "id": "b", "v": "b", "at": 100 }));
    since(erp.site.night(1, "").counts("created 2"), 0);
    since(erp.site.night(2, "").counts("unchanged 1"), 95);

    let erp = Erp::new();
    erp.edit("\"datetime\"", "'date'");
    erp.edit("{{since}}", "{{since.local:yyyy-MM-dd}}");
    erp.edit("item =", "timezone = 'Europe/Berlin'\nitem =");
    erp.edit("\"1h\"", "'0s'");
    erp.put(json!({ "id": "a", "v": "a", "at": "2024-02-29" }));
    erp.put(json!({ "id": "b", "v": "b", "at": "2024-03-01" }));
    erp.site.night(1, "").counts("created 2");
    since(erp.site.night(2, "").counts("unchanged 1"), "2024-02-29T23:00:00Z");

    let erp = Erp::new();
    erp.edit("field = \"at\", ", "");
    erp.set("a", "old", 1);
    let started: jiff::Timestamp = serde_json::from_value(erp.site.night(1, "").json()["started"].clone()).unwrap();
    since(erp.site.night(2, "").exits(0), (started - jiff::SignedDuration::from_hours(1)).to_string());
}

#[test]
fn changes_that_were_read_from_shifting_pages_are_asked_for_again() {
    let row = |id: &str, at| json!({ "id": id, "v": "v", "at": hour(at) });
    let pages = [[row("a", 1), row("b", 2)], [row("b", 2), row("c", 8)]];
    let server = Server::start(move |request| {
        let page: usize = request.query("page").unwrap().parse().unwrap();
        Reply::json(200, &json!({ "more": page < 2, "rows": pages[page - 1] }))
    });
    let site = Site::new(&JOB.replace("URL?", &server.url("/rows?page={{page}}&")));
    site.replace("job.toml", "retry", "paging = { by = 'page', size = 2, more = 'more' }, retry");
    site.replace("job.toml", "\"json\"", "'json', records = 'rows'");
    site.night(1, "").completes().says("the next run asks for these changes again");
    since(site.night(2, "").completes(), START);
    since(site.night(3, "").completes(), hour(7));
}

#[test]
fn a_path_may_hold_since() {
    let site =
        Site::new(&JOB.replace("\"http\", url = \"URL?since={{since}}\"", "'file', path = '{{since:yyyy/HH}}.json'"));
    site.write("2000/00.json", json!([{ "id": "a", "v": "old", "at": hour(8) }]).to_string());
    site.write("2024/07.json", json!([{ "id": "b", "v": "new", "at": hour(9) }]).to_string());
    site.bydawn("check job.toml").exits(0).says("found 2000/00.json");
    site.night(1, "").exits(0).counts("created 1");
    site.night(2, "").exits(0).counts("created 1");
}

#[test]
fn settings_that_do_not_go_together_are_mistakes() {
    for (old, new, message) in [
        ("?since={{since}}", "", "the source has no `{{since}}`"),
        ("incremental =", "#", "`{{since}}` has a value only in a job with an [incremental] section"),
        ("field = \"at\"", "field = 'v'", "must have type"),
        ("field = \"at\"", "field = 'att'", "is not one of the job's [fields]"),
        ("\"1h\"", "5", "a number needs an integer `field`"),
        (START, "yesterday", "expected a time such as"),
        ("\"datetime\"", "'integer'", "expected a whole number"),
        ("key = \"id\"", "key = 'id', feed = 'full'", "only some runs read a full list"),
    ] {
        let site = Site::new(&JOB.replace("URL", "https://example.com/rows").replace(old, new));
        site.bydawn("check job.toml --offline").exits(2).says(message);
    }
}

/// A job that asks for the changes of each night, and the nights for which the service refuses.
fn by_night(placeholder: &str) -> (Site, Server, Arc<Mutex<Vec<&'static str>>>) {
    let refused = Arc::new(Mutex::new(Vec::new()));
    let own = refused.clone();
    let server = Server::start(move |request| {
        let day = request.query("since").unwrap();
        if own.lock().contains(&day.as_str()) {
            return Reply::status(404);
        }
        Reply::json(200, &json!([{ "id": day, "v": "v", "at": hour(1) }, { "id": "all", "v": day, "at": hour(1) }]))
    });
    let job = JOB.replace("URL", &server.url("/rows")).replace("{{since}}", placeholder).replace("incremental =", "#");
    (Site::new(&job.replace("key = \"id\"", "key = 'id', feed = 'changes'")), server, refused)
}

fn asked(server: &Server) -> String {
    server.requests().iter().map(|request| request.query("since").unwrap()).collect::<Vec<_>>().join(" ")
}

#[test]
fn a_web_feed_of_changes_catches_up_missed_nights_in_order() {
    let (site, server, refused) = by_night("{{night:dd}}");
    site.night(1, "").exits(0);
    refused.lock().push("03");
    assert_eq!(site.night(5, "").exits(1).says("--accept-lost").json()["as_of"], "2027-01-03");
    refused.lock().clear();
    site.night(5, "").exits(0).counts("created 1, updated 1").says("caught up the missed night of 2027-01-04");
    assert_eq!(asked(&server), "01 02 03 03 04 05");
    assert_eq!(site.sql("SELECT count(*), max(v) FILTER (WHERE id = 'all') FROM t"), ["6|05"]);
    site.bydawn("plan job.toml --as-of 2027-01-08").says("would first catch up the missed nights from 2027-01-06 on");
    site.bydawn("run job.toml --as-of 2028-01-08").exits(1).says("over 62 runs would have to catch up");
    site.night(9, "--accept-lost").exits(0);
    assert!(asked(&server).ends_with("05 08 09"));
}

#[test]
fn a_request_that_spans_several_nights_is_repeated_only_as_often_as_needed() {
    let (site, server, _) = by_night("{{night-3:dd}}");
    for day in [4, 7, 14] {
        site.night(day, "").exits(0);
    }
    assert_eq!(asked(&server), "01 04 07 10 11");
}
