//! A SQLite row is found by its time, however another program spelt it.

use bydawn_core::target::Write;
use bydawn_core::{Column, Kind};
use bydawn_testkit::replay::context;

use crate::site::{CREATED, Site, UPDATED, connect, flagged, inspection_error, send, write};
use crate::undo::undo;

fn keyed_by(kind: Kind) -> Write {
    let mut write = flagged(write("t", &["a"]));
    write.key.push(Column::new("at", kind));
    write
}

fn site(declared: &str, stored: &[&str]) -> Site {
    let site = Site::sqlite();
    site.sql(&format!("CREATE TABLE t (id text, at {declared}, a text, active integer, PRIMARY KEY (id, at))"));
    for value in stored {
        site.sql(&format!("INSERT INTO t VALUES ('k', {value}, 'old', 1)"));
    }
    site
}

#[test]
fn a_row_is_updated_and_listed_under_its_canonical_time() {
    let cases = [
        (Kind::Datetime, "datetime('2026-03-01T08:30:00Z')", "2026-03-01T08:30:00Z"),
        (Kind::Datetime, "'2026-03-01T08:30:00.000Z'", "2026-03-01T08:30:00Z"),
        (Kind::Datetime, "'2026-03-01 08:30:00.250000'", "2026-03-01T08:30:00.25Z"),
        (Kind::Datetime, "'2026-03-01 08:30'", "2026-03-01T08:30:00Z"),
        (Kind::Datetime, "'2026-03-01'", "2026-03-01T00:00:00Z"),
        (Kind::Datetime, "'2026-03-01 00:30:00+01:00'", "2026-02-28T23:30:00Z"),
        (Kind::Datetime, "'2026-03-01 03:00:00.000 -0530'", "2026-03-01T08:30:00Z"),
        (Kind::Date, "'2026-03-01 00:00:00'", "2026-03-01"),
    ];
    for declared in ["TEXT", "DATETIME"] {
        for (kind, stored, canonical) in cases {
            let site = site(declared, &[stored]);
            let before = site.sql("SELECT * FROM t");
            let target = site.target(&[keyed_by(kind)]);
            let listed = connect(target.as_ref()).lookup().unwrap().active_keys(&context(), 0, None).unwrap().keys;
            assert_eq!(listed.get(0).nth(1).unwrap().value(), Some(canonical), "{stored}");
            let sent = send(target.as_ref(), [format!("0 k|{canonical} = new")]);
            assert_eq!(sent.verdicts, [UPDATED], "{stored}");
            assert_eq!(site.sql("SELECT * FROM t"), [before[0].replace("old", "new")]);
            assert_eq!((undo(target.as_ref(), &sent, false), site.sql("SELECT * FROM t")), (vec![], before));
        }
    }
}

#[test]
fn a_finer_time_is_another_row_and_a_time_that_is_there_twice_is_refused() {
    let site = site("TEXT", &["'2026-03-01 08:30'", "'2026-03-02 08:30:00'", "'2026-03-02T08:30:00Z'", "'soon'"]);
    let target = site.target(&[keyed_by(Kind::Datetime)]);
    for time in ["2026-03-01T08:30:01Z", "2026-03-02T08:30:00.5Z"] {
        assert_eq!(send(target.as_ref(), [format!("0 k|{time} = new")]).verdicts, [CREATED]);
    }
    let sent = send(target.as_ref(), ["0 k|2026-03-02T08:30:00Z = new"]);
    assert!(sent.problem(0).message.contains("several rows"));
}

#[test]
fn a_key_column_of_numbers_is_refused() {
    for stored in ["unixepoch('2026-03-01')", "julianday('2026-03-01')"] {
        let site = site("DATETIME", &[stored]);
        let error = inspection_error(site.load(&[keyed_by(Kind::Datetime)], false).as_ref());
        assert!(error.message().contains("holds numbers"), "{error}");
    }
}
