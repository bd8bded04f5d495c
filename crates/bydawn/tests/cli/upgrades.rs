//! State that a released bydawn stored opens whole, and its next night sends nothing that is unchanged.
//!
//! `formats/N` holds two plain nights in format N. Each `formats/1-…` holds a state that the test which opens it
//! describes.

use std::fs;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;

use crate::fixtures::{Store, formats, in_both_stores};
use crate::messages::listener;
use crate::site::{Outcome, Site};

const HEADER: &str = "sku,name,price\n";

fn products(site: &Site) -> Vec<String> {
    site.sql("SELECT * FROM products ORDER BY 1, 2")
}

/// Runs a night, and checks which rows the target saw written, whatever the summary says.
#[track_caller]
fn night_writes(site: &Site, day: u32, options: &str, expected: &[&str]) -> Outcome {
    site.sql("CREATE TABLE IF NOT EXISTS written (sku)");
    site.sql("DELETE FROM written");
    for event in ["INSERT", "UPDATE"] {
        site.sql(&format!(
            "CREATE TRIGGER IF NOT EXISTS on_{event} AFTER {event} ON products
             BEGIN INSERT INTO written VALUES (new.sku); END"
        ));
    }
    let outcome = site.night(day, options);
    assert_eq!(site.sql("SELECT DISTINCT sku FROM written ORDER BY 1"), expected, "{outcome}");
    outcome
}

/// `2 complete` for each run, newest first.
fn history(site: &Site) -> Vec<String> {
    let line =
        |run: &serde_json::Value| format!("{} {}", run["run"].as_str().unwrap(), run["status"].as_str().unwrap());
    site.runs().iter().map(line).collect()
}

/// The console's reply about who did what.
fn audit_trail(site: &Site) -> String {
    site.write("password", "open sesame");
    let password = fs::File::open(site.path("password")).unwrap();
    site.write("users.txt", Outcome::from(site.command("user ada").stdin(password).output().unwrap()).exits(0).stdout);
    let mut server = site.start("serve . --listen 127.0.0.1:0 --users users.txt");
    let mut log = BufReader::new(server.child().stderr.take().unwrap()).lines().map(Result::unwrap);
    let address =
        log.find_map(|line| Some(line.split_once("http://")?.1.split(['/', ' ']).next()?.to_owned())).unwrap();
    let mut connection = TcpStream::connect(&address).unwrap();
    let login = "Authorization: Basic YWRhOm9wZW4gc2VzYW1l";
    write!(connection, "GET /api/jobs/job/activity HTTP/1.0\r\nHost: {address}\r\n{login}\r\n\r\n").unwrap();
    let mut reply = String::new();
    connection.read_to_string(&mut reply).unwrap();
    reply
}

fn keeps_its_two_nights(store: &Store, fixture: &str) {
    let site = store.restore(fixture);
    assert_eq!(site.runs().len(), 2);
    assert_eq!(site.errors("", &["key", "nights"]), ["D|2"]);
    site.bydawn("explain job.toml A").exits(0).says(r#"price: "10.50" → "11.00""#).says("A,Pump,11.00");
    site.bydawn("verify job.toml").exits(0);
    night_writes(&site, 3, "--replay 2", &[]).exits(0).counts("unchanged 3, invalid 1");
    assert_eq!(site.errors("", &["key", "nights"]), ["D|3"]);

    let site = store.restore(fixture);
    site.bydawn("undo job.toml --yes").exits(0);
    assert_eq!(site.sql("SELECT sku, price, active FROM products ORDER BY 1"), ["A|10.50|1", "B|2|1", "C|3|1"]);
}

#[test]
fn every_released_format_keeps_its_history_errors_hashes_parts_and_undo_data() {
    let released: Vec<_> =
        (1..).map(|format| format.to_string()).take_while(|it| formats().join(it).is_dir()).collect();
    for format in &released {
        keeps_its_two_nights(&Store::Folder, format);
    }

    let site = Store::Folder.restore("1");
    site.night(3, "").exits(0);
    let ledger = rusqlite::Connection::open(site.path(".bydawn/job/ledger.db")).unwrap();
    let current: i64 = ledger.query_row("SELECT version FROM format", [], |row| row.get(0)).unwrap();
    assert_eq!(current, released.len() as i64, "each format needs a fixture");
}

#[test]
#[ignore = "needs PostgreSQL"]
fn format_1_keeps_the_same_in_postgres() {
    keeps_its_two_nights(&Store::Postgres(bydawn_testkit::postgres::Postgres::start()), "1");
}

in_both_stores!(records_that_wait_in_retained_parts_still_land);
/// A feed of changes. Night 2 left A pending until night 6, B refused by a trigger, C invalid, and D held in French
/// only. Night 3 had none of them.
fn records_that_wait_in_retained_parts_still_land(store: &Store) {
    let site = store.restore("1-waiting");
    assert_eq!(history(&site), ["3 complete", "2 complete", "1 complete"]);
    assert_eq!(site.errors("", &["key", "code", "first_seen"]), ["B|refused|2027-01-02", "C|unlisted|2027-01-02"]);
    assert_eq!(site.errors("--pending", &["key", "message"]), ["A|goes live on 2027-01-06"]);
    assert_eq!(site.errors("--held", &["key", "locale"]), ["D|fr"]);
    site.bydawn("verify job.toml").exits(0);

    night_writes(&site, 4, "", &[]).exits(0);
    assert_eq!(site.errors("", &["key", "nights"])[0], "B|3");
    site.sql("DROP TRIGGER frozen");
    site.write("feed.csv", "sku,locale,from,name,region\nD,en,2027-01-05,Clamp,north\n");
    night_writes(&site, 5, "", &["B", "D"]).exits(0);
    night_writes(&site, 6, "", &["A"]).exits(0);
    let names = site.sql("SELECT name FROM products ORDER BY sku, locale");
    assert_eq!(names, ["Pump mk2", "Valve mk2", "Clamp", "Pince", "Nut"]);
    assert_eq!(site.errors("", &["key", "first_seen"]), ["C|2027-01-02"]);
    assert!(site.errors("--pending", &["key"]).is_empty() && site.errors("--held", &["key"]).is_empty());

    let site = store.restore("1-waiting");
    site.sql("DROP TRIGGER frozen");
    night_writes(&site, 3, "--only-failed", &["B"]).exits(0).counts("updated 1");
    assert_eq!(site.errors("", &["key"]), ["C"]);
    assert_eq!(site.errors("--pending", &["key"]), ["A"]);
}

in_both_stores!(kept_values_are_left_as_they_are);
/// A feed of partial records. Night 2 had only A's name and B's price, and C never had a price.
fn kept_values_are_left_as_they_are(store: &Store) {
    let site = store.restore("1-kept");
    site.bydawn("verify job.toml").exits(0);
    night_writes(&site, 3, "", &[]).exits(0).counts("unchanged 2");
    site.write("feed.jsonl", "{\"sku\": \"A\", \"price\": 11}\n{\"sku\": \"C\", \"name\": \"Hose mk2\"}\n");
    night_writes(&site, 4, "", &["A", "C"]).exits(0);
    assert_eq!(products(&site), ["A|Pump mk2|11", "B|Valve|3", "C|Hose mk2|NULL"]);

    let site = store.restore("1-kept");
    site.bydawn("undo job.toml --yes").exits(0);
    assert_eq!(products(&site), ["A|Pump|10.75", "B|Valve|2", "C|Hose|NULL"]);
    site.bydawn("verify job.toml").exits(0);
}

const NOTED: [&str; 5] = ["key", "nights", "first_seen", "owner", "note"];

fn noted(key: &str, nights: u32) -> String {
    format!("{key}|{nights}|2027-01-01|Ada|Asked the buyer")
}

in_both_stores!(a_key_that_ignores_case_keeps_its_rows_errors_and_notes);
/// Night 2 spelt Ab as AB and left out Kl. Gh is invalid and Ij refused on both nights, and Ada has noted both.
fn a_key_that_ignores_case_keeps_its_rows_errors_and_notes(store: &Store) {
    let site = store.restore("1-nocase");
    assert_eq!(site.errors("", &NOTED), [noted("Gh", 2), noted("Ij", 2)]);
    assert_eq!(site.errors("--run 1", &["key", "code"]), ["Gh|not_decimal", "Ij|refused"]);
    site.bydawn("verify job.toml").exits(0);
    night_writes(&site, 3, "", &[]).exits(0).counts("unchanged 3, invalid 1, failed 1");
    assert_eq!(site.errors("", &NOTED), [noted("Gh", 3), noted("Ij", 3)]);
    night_writes(&site, 3, "--only-failed", &[]).counts("failed 1");
    assert_eq!(site.errors("", &NOTED), [noted("Gh", 3), noted("Ij", 3)]);

    site.write("feed.csv", format!("{HEADER}AB,Pump,1.5\nÉf,Hose,3\nGH,Clamp,4\nIj,Nut,0\nKL,Bolt,6\n"));
    night_writes(&site, 4, "", &["Cd", "GH", "Kl"]).exits(0);
    assert_eq!(site.sql("SELECT sku FROM products WHERE NOT active"), ["Cd"]);
    assert_eq!(site.errors("", &NOTED), [noted("Ij", 4)]);
    let trail = audit_trail(&site);
    assert!(trail.contains("Noted on Gh, with owner Ada") && trail.contains("Noted on Ij"), "{trail}");

    let site = store.restore("1-nocase");
    site.bydawn("undo job.toml --yes").exits(0);
    assert_eq!(products(&site), ["Ab|Pump|1|1", "Cd|Valve|2|1", "Kl|Bolt|6|1", "Éf|Hose|3|1"]);
    assert_eq!(site.errors("", &NOTED), [noted("Gh", 1), noted("Ij", 1)]);
    site.bydawn("verify job.toml").exits(0);
}

in_both_stores!(a_composite_key_keeps_its_rows_errors_and_notes);
/// The key is a text that ignores case, a text that heeds it, and a decimal. One record is invalid on both nights.
fn a_composite_key_keeps_its_rows_errors_and_notes(store: &Store) {
    let site = store.restore("1-composite");
    assert_eq!(site.errors("", &NOTED), [noted("South|Gh|1.5", 2)]);
    site.bydawn("explain job.toml North|Ab|1.5").exits(0).says(r#"price: "1" → "1.5""#);
    site.bydawn("verify job.toml").exits(0);
    night_writes(&site, 3, "", &[]).exits(0).counts("unchanged 3, invalid 1");
    assert_eq!(site.errors("", &NOTED), [noted("South|Gh|1.5", 3)]);

    site.replace("feed.csv", "North,Cd,2,2\n", "");
    site.replace("feed.csv", "cheap", "4");
    night_writes(&site, 4, "", &["Cd", "Gh"]).exits(0).counts("created 1, unchanged 2, deactivated 1");
    assert!(site.errors("", &["key"]).is_empty());
}

in_both_stores!(a_blocked_deactivation_can_be_approved_and_its_message_is_sent);
/// Night 2 changed A and left out C and D, which is too many. The webhook refused the alert.
fn a_blocked_deactivation_can_be_approved_and_its_message_is_sent(store: &Store) {
    let hook = listener();
    let restore = || store.restore("1-blocked").env("HOOK", &hook.url("/hook"));
    let site = restore();
    assert_eq!(site.errors("--blocked", &["key", "run"]), ["C|2", "D|2"]);
    site.bydawn("runs job.toml").exits(0).says("1 message could not be sent yet");
    site.bydawn("notify job.toml").exits(0);
    site.bydawn("notify job.toml").exits(0).says("No message is waiting");
    let [message] = &hook.requests()[..] else { panic!("{} messages", hook.requests().len()) };
    assert_eq!(message.json()["run"], "2");
    assert_eq!(message.json()["alerts"][0]["kind"], "deactivation_blocked");

    site.bydawn("approve job.toml --yes").exits(0);
    assert_eq!(products(&site), ["A|Pump|1.5|1", "B|Valve|2|1", "C|Hose|3|0", "D|Clamp|4|0"]);
    assert!(site.errors("--blocked", &["key"]).is_empty());
    night_writes(&site, 3, "", &[]).exits(0).counts("unchanged 2");

    let site = restore();
    night_writes(&site, 3, "", &[]).exits(3).counts("unchanged 2").alerts(&["deactivation_blocked"]);
    assert_eq!(site.errors("--blocked", &["key"]), ["C", "D"]);

    let site = restore();
    site.bydawn("undo job.toml --yes").exits(0);
    assert_eq!(products(&site), ["A|Pump|1|1", "B|Valve|2|1", "C|Hose|3|1", "D|Clamp|4|1"]);
    assert!(site.errors("--blocked", &["key"]).is_empty());
}

#[cfg(target_os = "linux")]
in_both_stores!(a_run_that_was_killed_half_way_is_finished_overtaken_or_undone);
/// Night 2 had committed A's new price, and 49,998 records that the filter skips, when it was killed. Its next batch,
/// with C's new price and the new F, had landed and was still in doubt. E is no longer listed.
///
/// The job's path leads through `/proc/self/cwd`, since a run is resumed only from the same path.
#[cfg(target_os = "linux")]
fn a_run_that_was_killed_half_way_is_finished_overtaken_or_undone(store: &Store) {
    let first_night = ["A|Pump|1|1", "B|Valve|2|1", "C|Hose|3|1", "D|Clamp|4|1", "E|Nut|5|1"];
    let site = store.restore("1-killed");
    assert_eq!(site.runs()[0]["counts"]["read"], 50_000);
    let finished = night_writes(&site, 2, "", &["C", "E", "F"]).exits(0);
    assert_eq!(["read", "skipped", "deactivated"].map(|name| finished.count(name)), [50_005, 50_000, 1]);
    assert_eq!(
        products(&site),
        ["A|Pump|1.5|1", "B|Valve|2|1", "C|Hose|3.5|1", "D|Clamp|4|1", "E|Nut|5|0", "F|Bolt|6|1"]
    );
    site.bydawn("verify job.toml").exits(0);

    // The batch in doubt may have landed, so going back to the old values is a change.
    let site = store.restore("1-killed");
    fs::remove_file(site.path("feed-1.csv.gz")).unwrap();
    site.write("feed-1.csv", HEADER);
    site.write("feed-2.csv", format!("{HEADER}A,Pump,1.5\nB,Valve,2\nC,Hose,3\nD,Clamp,4\nE,Nut,5\n"));
    night_writes(&site, 3, "", &["C", "F"]).exits(0);
    assert_eq!(
        products(&site),
        ["A|Pump|1.5|1", "B|Valve|2|1", "C|Hose|3|1", "D|Clamp|4|1", "E|Nut|5|1", "F|Bolt|6|0"]
    );

    let site = store.restore("1-killed");
    site.bydawn("undo job.toml --yes").exits(0);
    assert_eq!(products(&site), first_night);
    site.bydawn("verify job.toml").exits(0);
}

in_both_stores!(the_changes_of_a_killed_night_go_with_the_next);
/// A feed of dated files. Night 2, with new prices for A and B and the new C, was killed with its one batch in doubt.
/// That batch had not landed.
fn the_changes_of_a_killed_night_go_with_the_next(store: &Store) {
    for file_is_still_there in [true, false] {
        let site = store.restore("1-killed-changes");
        if !file_is_still_there {
            fs::remove_file(site.path("feed-2027-01-02.csv")).unwrap();
        }
        site.write("feed-2027-01-03.csv", format!("{HEADER}D,Clamp,4\n"));
        site.write("feed-2027-01-04.csv", format!("{HEADER}B,Valve,2.75\n"));
        night_writes(&site, 4, "", &["A", "B", "C", "D"]).exits(0);
        assert_eq!(products(&site), ["A|Pump|1.5", "B|Valve|2.75", "C|Hose|3", "D|Clamp|4"]);
        assert!(site.errors("", &["key"]).is_empty());
        site.bydawn("verify job.toml").exits(0);
    }
}

in_both_stores!(the_files_that_a_wildcard_had_read_are_not_taken_again);
/// A feed of changes whose two files are still there. The second has A's newer price.
fn the_files_that_a_wildcard_had_read_are_not_taken_again(store: &Store) {
    let site = store.restore("1-inbox");
    night_writes(&site, 3, "", &[]).exits(0).counts("");
    fs::remove_file(site.path("feed-2.csv")).unwrap();
    site.write("feed-3.csv", format!("{HEADER}C,Hose,3\n"));
    night_writes(&site, 4, "", &["C"]).exits(0).counts("created 1");
    assert_eq!(products(&site), ["A|Pump|1.5", "B|Valve|2", "C|Hose|3"]);
}

in_both_stores!(an_undone_run_stays_undone);
/// Night 2 changed A. Night 3 changed it again, added D and left out C, and was undone.
fn an_undone_run_stays_undone(store: &Store) {
    let site = store.restore("1-undone");
    site.bydawn("runs job.toml").exits(0).says("undone");
    site.bydawn("verify job.toml").exits(0);
    night_writes(&site, 4, "", &["A", "C", "D"]).exits(0).counts("created 1, updated 1, unchanged 1, deactivated 1");

    let site = store.restore("1-undone");
    night_writes(&site, 4, "--replay 2", &[]).exits(0).counts("unchanged 3");

    let site = store.restore("1-undone");
    site.bydawn("undo job.toml --yes --run 2").exits(0);
    assert_eq!(products(&site), ["A|Pump|1|1", "B|Valve|2|1", "C|Hose|3|1"]);
    site.bydawn("verify job.toml").exits(0);
}

in_both_stores!(values_outlive_the_pruned_runs_that_delivered_them);
/// Six nights, of which the first three are pruned. A changed every night, B was delivered on night 1 and C deactivated
/// on night 2. D has always been invalid.
fn values_outlive_the_pruned_runs_that_delivered_them(store: &Store) {
    let site = store.restore("1-pruned");
    assert_eq!(history(&site), ["6 complete", "5 complete", "4 complete"]);
    assert_eq!(site.errors("", &["key", "nights", "first_seen"]), ["D|6|2027-01-01"]);
    site.bydawn("explain job.toml B").exits(0).says("Valve");
    site.sql("UPDATE products SET name = 'edited' WHERE sku = 'B'");
    site.bydawn("verify job.toml").exits(3);
    site.bydawn("verify job.toml --repair");
    assert_eq!(products(&site), ["A|Pump|6|1", "B|Valve|2|1", "C|Hose|3|0"]);
    night_writes(&site, 7, "", &[]).counts("unchanged 2, invalid 1");
    assert_eq!(site.errors("", &["key", "nights", "first_seen"]), ["D|7|2027-01-01"]);
    site.replace("feed.csv", "D,Clamp,cheap", "C,Hose,3");
    night_writes(&site, 8, "", &["C"]).exits(0);
    assert_eq!(site.sql("SELECT count(*) FROM products WHERE active"), ["3"]);

    let site = store.restore("1-pruned");
    site.bydawn("undo job.toml --yes").exits(0);
    assert_eq!(products(&site), ["A|Pump|5|1", "B|Valve|2|1", "C|Hose|3|0"]);
}

#[test]
fn a_job_leaves_the_older_ledger_beside_its_own_as_it_is() {
    let site = Store::Folder.restore("1");
    site.write("other.toml", format!("name = 'other'\n{}", site.read("job.toml")));
    site.write("feed.csv", format!("{HEADER}Z,Hose,1\n"));
    site.bydawn("run other.toml").exits(0);
    site.bydawn("check job.toml").exits(0);
    let ledger = rusqlite::Connection::open(site.path(".bydawn/job/ledger.db")).unwrap();
    assert_eq!(ledger.query_row("SELECT version FROM format", [], |row| row.get(0)), Ok(1));
}

#[test]
fn an_older_ledger_stays_with_its_table_though_another_table_is_written_first() {
    let site = Store::Folder.restore("1");
    site.replace("job.toml", "to = \"products\"", "to = \"trial\"");
    site.night(3, "--replay 2").exits(0).counts("created 3, invalid 1");
    site.replace("job.toml", "to = \"trial\"", "to = \"products\"");
    night_writes(&site, 3, "--replay 2", &[]).exits(0).counts("unchanged 3, invalid 1");
}

#[test]
fn a_waiting_record_is_found_by_its_line_though_a_rule_line_was_once_counted_before_it() {
    let site = Site::new(
        "item = { key = 'id', feed = 'changes' }\nsource = { type = 'file', path = 'feed.csv' }\n\
         fields = { id = {}, v = { one_of = ['x'] } }\n\
         target = { type = 'sql', url = 'sqlite:shop.db', write = [{ to = 't', create = true }] }\n",
    )
    .env("BYDAWN_STATE", "");
    site.write("feed.csv", "id,v\n----,----\na,y\nb,x\n");
    site.night(1, "").counts("created 1, invalid 1");
    // As format 1 has it: the entry only points into its part, and the rule line is the first record there.
    let ledger = rusqlite::Connection::open(site.path(".bydawn/job/ledger.db")).unwrap();
    ledger.execute_batch("DELETE FROM backlog; UPDATE findings SET ordinal = 2").unwrap();
    site.replace("job.toml", "['x']", "['x', 'y']");
    site.write("feed.csv", "id,v\n");
    site.night(2, "").counts("created 1");
    assert_eq!(site.sql("SELECT * FROM t ORDER BY id"), ["a|y", "b|x"]);
}
