//! No call holds more than a few megabytes of what the rows have now.

use bydawn_core::target::{Batch, Found, MOST_FETCHED_BYTES, Write};
use bydawn_testkit::replay::Driver;

use crate::site::{Sent, Site, batch, commit, connect, localised, send, write};
use crate::undo::undo;

on_all!(
    a_read_answers_for_as_many_keys_as_there_is_room_for,
    a_batch_is_staged_in_whole_items_and_undone_exactly,
    undo_compares_rows_that_have_grown_since,
    a_doubled_key_at_the_end_of_the_room_is_still_doubled,
);

const LONG: usize = 400_000;

/// Text of [`LONG`] characters.
fn long(site: &Site) -> String {
    let repeated = format!("repeat('0', {LONG})");
    site.pick(format!("hex(zeroblob({}))", LONG / 2), repeated.clone(), repeated)
}

/// Runs statements whose columns `a` must have room for long text.
fn with_room(site: &Site, sql: &str) {
    site.sql(&sql.replace("a text", site.pick("a text", "a text", "a mediumtext")));
}

fn numbers(count: usize) -> String {
    format!("WITH RECURSIVE n(i) AS (SELECT 0 UNION ALL SELECT i + 1 FROM n WHERE i + 1 < {count})")
}

/// Sends the batch as the engine does, and returns the parts that it was staged in.
fn send_in_parts(site: &Site, writes: &[Write], mut rest: Batch) -> Vec<Sent> {
    let mut connection = connect(site.target(writes).as_ref());
    let mut parts = Vec::new();
    while !rest.is_empty() {
        let sent = commit(connection.as_mut(), &rest);
        rest = rest.iter().skip(sent.batch.len()).collect();
        parts.push(sent);
    }
    parts
}

fn a_read_answers_for_as_many_keys_as_there_is_room_for(site: &Site) {
    with_room(
        site,
        &format!(
            "CREATE TABLE t (id integer PRIMARY KEY, a text);
         INSERT INTO t {} SELECT i, i || CASE WHEN i BETWEEN 500 AND 529 THEN {} ELSE '' END FROM n WHERE i % 7 <> 0",
            numbers(2000),
            long(site),
        ),
    );
    let write = write("t", &["a"]);
    let driver = Driver::new(site.load(std::slice::from_ref(&write), false).as_ref());
    let keys: Vec<String> = (0..2000).rev().map(|n| n.to_string()).collect();
    let keys: Vec<&str> = keys.iter().map(String::as_str).collect();
    let mut answered = 0;
    let mut calls = 0;
    while answered < keys.len() {
        let mut bytes = 0;
        for (key, found) in keys[answered..].iter().zip(driver.read_first(&keys[answered..], &write.values)) {
            let text = if let Found::Row { values, .. } = found { Some(values.row().to_string()) } else { None };
            assert_eq!(
                text.as_ref().map(|text| &text[..key.len()]),
                (key.parse::<u32>().unwrap() % 7 != 0).then_some(*key)
            );
            bytes += text.map_or(0, |text| text.len());
            answered += 1;
        }
        assert!(bytes <= MOST_FETCHED_BYTES + LONG, "{bytes} bytes in one answer");
        calls += 1;
    }
    assert!((4..=7).contains(&calls), "26 long values fill the room three times, and each answer half of it: {calls}");
}

fn a_batch_is_staged_in_whole_items_and_undone_exactly(site: &Site) {
    // Item 20 alone is larger than the room.
    with_room(
        site,
        &format!(
            "CREATE TABLE t (id integer PRIMARY KEY, a text);
         CREATE TABLE texts (id integer, locale text, a text, PRIMARY KEY (id, locale));
         INSERT INTO t {n} SELECT i, CASE WHEN i < 10 THEN {long} END FROM n;
         INSERT INTO texts {n} SELECT item.i, l.i, CASE WHEN item.i >= 15 THEN {long} END FROM n AS item, n AS l
         WHERE l.i < CASE item.i WHEN 20 THEN 12 ELSE 2 END",
            n = numbers(25),
            long = long(site),
        ),
    );
    let sizes = || site.sql("SELECT sum(length(a)) FROM t; SELECT sum(length(a)) FROM texts");
    let before = sizes();
    let item = |id| {
        let locales = (0..if id == 20 { 12 } else { 2 }).map(move |locale| format!("1 {id}|{locale} = y"));
        [if id % 2 == 0 { format!("0 {id} = x") } else { format!("0 {id} x") }].into_iter().chain(locales)
    };
    let writes = [write("t", &["a"]), localised(write("texts", &["a"]))];
    let parts = send_in_parts(site, &writes, batch((0..25).flat_map(item)));
    for sent in &parts {
        assert_eq!((sent.batch.get(0).write, sent.refused()), (0, vec![]), "a part starts with an item");
        let is_one_item = sent.batch.item(0) == sent.batch.item(sent.batch.len() - 1);
        assert!(is_one_item || sent.before.bytes() <= MOST_FETCHED_BYTES + 3 * LONG, "{}", sent.before.bytes());
    }
    assert_eq!(sizes(), ["13", "60"]);
    for sent in parts.iter().rev() {
        assert_eq!(undo(site.target(&writes).as_ref(), sent, false), [0; 0]);
    }
    assert_eq!(sizes(), before);
}

fn undo_compares_rows_that_have_grown_since(site: &Site) {
    let target = site.creating(&[write("t", &["a"])]);
    let sent = send(target.as_ref(), (10..90).map(|n| format!("0 {n} = x")));
    site.sql(&format!("UPDATE t SET a = {} WHERE id LIKE '%1' OR id LIKE '5%'", long(site)));
    let edited: Vec<usize> = (0..80).filter(|n| n % 10 == 1 || n / 10 == 4).collect();
    assert_eq!(undo(target.as_ref(), &sent, false), edited);
    assert_eq!(site.sql("SELECT count(*) FROM t"), [edited.len().to_string()]);
}

fn a_doubled_key_at_the_end_of_the_room_is_still_doubled(site: &Site) {
    with_room(
        site,
        &format!(
            "CREATE TABLE t (id integer, a text); CREATE INDEX i ON t (id); INSERT INTO t {} SELECT (i + 1) / 2, {} FROM n",
            numbers(21),
            long(site),
        ),
    );
    let write = write("t", &["a"]);
    let driver = Driver::new(site.load(std::slice::from_ref(&write), false).as_ref());
    for first in 0..2 {
        let keys: Vec<String> = (first..=10).map(|n| n.to_string()).collect();
        let found = driver.read(&keys.iter().map(String::as_str).collect::<Vec<_>>(), &write.values);
        assert!(found[1 - first..].iter().all(|found| *found == Found::Several));
    }
}
