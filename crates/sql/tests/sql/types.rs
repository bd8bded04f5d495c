//! A value either comes back as it was sent, or is objected to beforehand.

use bydawn_core::Kind::{self, Boolean, Date, Datetime, Decimal, Integer, Text};
use bydawn_testkit::replay::{self, context};

use crate::site::{Site, inspection_error, read, send, write};
use crate::undo::undo;

/// A column's type, the field's, values that it keeps, and values that it would not.
type Case = (&'static str, Kind, &'static [&'static str], &'static [&'static str]);

fn check(site: &Site, cases: &[Case]) {
    for (n, &(declared, kind, kept, lost)) in cases.iter().enumerate() {
        site.sql(&format!("CREATE TABLE t{n} (id text PRIMARY KEY, v {declared})"));
        let write = replay::write(&format!("t{n}"), "id", &[("v", kind)], None);
        let target = site.load(std::slice::from_ref(&write), false);
        let fits = target.inspect(&context()).unwrap().writes.remove(0).fits;
        let objection = |value| fits.iter().find(|(name, _)| name == "v").and_then(|(_, fit)| fit.objection(value));
        for value in lost {
            assert!(objection(value).is_some(), "{declared} should not take {value}");
        }
        for value in kept {
            assert_eq!(objection(value), None, "{declared}");
            assert_eq!(send(target.as_ref(), [format!("0 k = {value}")]).refused(), [0; 0], "{declared}: {value}");
            let back = read(target.as_ref(), &["k"], &write.values).remove(0);
            assert!(kind.same(&back, value), "{declared} gave {back} for {value}");
        }
    }
}

#[test]
fn sqlite_affinity_changes_no_value() {
    let long = &["1234567890123456.5", "0.1234567890123456"];
    check(
        &Site::sqlite(),
        &[
            ("NUMERIC", Text, &["7", "1.5", "A7", "0x10", "inf", "-"], &["007", "1.10", "1e3", " 7", "+7", ".5"]),
            ("DECIMAL(10,2)", Decimal, &["12.50", "-0.0000001", "9007199254740993", "1234567890123.45"], long),
            ("REAL", Decimal, &["12.5", "3", "100000000000000000000"], &["9007199254740993"]),
            ("INTEGER", Integer, &["-9223372036854775808"], &[]),
            ("REAL", Integer, &["5"], &["9223372036854775807"]),
            ("VARCHAR(2)", Text, &["007", "a\0b"], &[]),
            ("", Decimal, long, &[]),
            ("DATE", Date, &["2026-03-01"], &[]),
            ("TEXT", Boolean, &["true", "false"], &[]),
        ],
    );
}

#[test]
#[ignore = "needs PostgreSQL"]
fn postgres_types_change_no_value() {
    let site = Site::postgres();
    site.sql("CREATE DOMAIN code AS varchar(3); CREATE DOMAIN own AS code; ALTER DATABASE postgres SET timezone = 'Asia/Kolkata'; ALTER DATABASE postgres SET datestyle = German");
    check(
        &site,
        &[
            ("text", Text, &["\\N", "a\r\nb"], &["a\0b"]),
            ("own", Text, &["äöü"], &["abcd", "abc "]),
            ("char(3)", Text, &["a"], &["a "]),
            ("varchar(4)", Decimal, &["1.50"], &["10.50"]),
            ("numeric(5,2)", Decimal, &["-999.990", "0"], &["1.005", "1000"]),
            ("numeric(2,-2)", Integer, &["1200"], &["1250", "10000"]),
            ("money", Decimal, &["1234.50"], &["1.005"]),
            ("smallint", Decimal, &["-32768", "5.00"], &["32768", "1.5"]),
            ("integer", Text, &["7"], &["007", "x"]),
            ("real", Decimal, &["0.1", "16777216"], &["16777217", "0.123456789"]),
            ("float8", Decimal, &["0.00000012"], &["0.12345678901234567890"]),
            ("boolean", Integer, &["0", "1"], &["2"]),
            ("date", Datetime, &["2026-03-01T00:00:00Z"], &["2026-03-01T08:30:00Z"]),
            ("date", Text, &["2026-03-01"], &["01/03/2026", "today"]),
            ("timestamptz", Datetime, &["2026-03-01T23:30:00.123456Z"], &["2026-03-01T23:30:00.1234567Z"]),
            ("timestamp(0)", Datetime, &["2026-03-01T23:30:00Z"], &["2026-03-01T23:30:00.5Z"]),
            ("uuid", Text, &["a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11"], &["a0eebc999c0b4ef8bb6d6bb9bd380a11"]),
            ("numeric(8,2)[]", Text, &["{1.25,2.50}", "{NULL}"], &["{1.005,2.5}"]),
            ("real[]", Text, &["{0.1}"], &["{0.1,0.123456789}"]),
            ("date[]", Text, &["{2026-03-01}"], &["{\"2026-03-01 08:30\"}"]),
            ("time(1)[]", Text, &["{08:30:00.5}"], &["{08:30:00.55}"]),
            ("time(1)", Text, &["08:30:00.5"], &["08:30:00.55"]),
        ],
    );
    site.sql("CREATE TABLE k (id text PRIMARY KEY, a integer, b timestamptz)");
    let error =
        inspection_error(site.load(&[replay::write("k", "id", &[("a", Date), ("b", Date)], None)], false).as_ref());
    assert_eq!(error.message().matches("cannot take a field of type date").count(), 2, "{error}");
}

#[test]
#[ignore = "needs PostgreSQL"]
fn postgres_own_types_are_written_refused_and_restored_from_text() {
    let site = Site::postgres();
    site.sql(
        "CREATE SCHEMA \"Shop\"; CREATE TYPE \"Shop\".mood AS ENUM ('ok', 'sad'); CREATE DOMAIN code AS varchar(2) NOT NULL;
         CREATE TABLE \"Shop\".t (id uuid PRIMARY KEY, mood \"Shop\".mood, doc jsonb, code code, tags int[])",
    );
    let target = site.target(&[write("shop.T", &["mood", "doc", "code", "tags"])]);
    let line = |n: usize, values: &str| format!("0 A0EEBC99-9C0B-4EF8-BB6D-6BB9BD380A1{n} = {values}");
    let all = || site.sql("SELECT * FROM \"Shop\".t");
    for good in [r#"ok|{"b":1,"a":2}|ab|{1,2}"#, "sad|[ ]|c|{ 3 }"] {
        let before = all();
        let bad = ["angry|1|a|{}", "ok|{|a|{}", "ok|1|abc|{}", "ok|1|NULL|{}"]
            .into_iter()
            .zip(1..)
            .map(|(bad, n)| line(n, bad));
        let sent = send(target.as_ref(), [line(0, good), "0 no-uuid = ok|1|a|{}".into()].into_iter().chain(bad));
        assert_eq!(sent.refused(), [1, 2, 3, 4, 5]);
        assert_eq!([1, 2, 3].map(|n| sent.problem(n).field.clone().unwrap()), ["id", "mood", "doc"]);
        assert_eq!((undo(target.as_ref(), &sent, false), all()), (vec![], before));
        assert_eq!(send(target.as_ref(), [line(0, good), line(1, "ok|1|abc|{}")]).refused(), [1]);
    }
    assert_eq!(all(), ["a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a10|sad|[]|c|{3}"]);
}

#[test]
#[ignore = "needs MariaDB"]
fn mysql_types_change_no_value() {
    check(
        &Site::mysql(),
        &[
            ("longtext", Text, &["\\N\\", "a\r\nb\0\u{1a}", "'\\'", "a "], &[]),
            ("varchar(3)", Text, &["äö😀"], &["abcd", "abc "]),
            ("char(3)", Text, &["a"], &["a "]),
            ("varchar(9) CHARACTER SET latin1", Text, &["Größe €"], &["Łódź"]),
            ("varchar(9) CHARACTER SET utf8mb3", Text, &["日本"], &["😀"]),
            ("binary(2)", Text, &["ä"], &["a", "abc"]),
            ("varchar(4)", Decimal, &["1.50"], &["10.50"]),
            ("decimal(5,2)", Decimal, &["-999.990", "0"], &["1.005", "1000"]),
            ("decimal(5,2) unsigned", Decimal, &["1.5"], &["-1"]),
            ("decimal(40,10)", Decimal, &["123456789012345678901234567890.0123456789"], &[]),
            ("tinyint", Decimal, &["-128", "5.00"], &["128", "1.5"]),
            ("bigint unsigned", Decimal, &["18446744073709551615"], &["-1", "18446744073709551616"]),
            ("int", Text, &["7"], &["007", "x", ""]),
            ("bit(1)", Boolean, &["true", "false"], &[]),
            ("bit(3)", Integer, &["7"], &["8"]),
            ("year", Integer, &["2027"], &["27"]),
            ("float", Decimal, &["0.1", "123456"], &["16777217", "1.234567"]),
            ("double", Decimal, &["0.00000012"], &["0.12345678901234567890"]),
            ("double(5,2)", Decimal, &["1.15"], &["1.005"]),
            ("date", Datetime, &["2026-03-01T00:00:00Z"], &["2026-03-01T08:30:00Z"]),
            ("date", Text, &["2026-03-01"], &["01/03/26", "0000-00-00"]),
            ("datetime", Datetime, &["9999-12-31T23:59:59Z"], &["2026-03-01T23:30:00.5Z"]),
            ("datetime(6)", Datetime, &["2026-03-01T23:30:00.123456Z"], &["2026-03-01T23:30:00.1234567Z"]),
            (
                "timestamp(1) NULL",
                Datetime,
                &["2026-03-01T23:30:00.5Z"],
                &["1970-01-01T00:00:00Z", "2200-01-01T00:00:00Z"],
            ),
            ("time(1)", Text, &["08:30:00.5"], &["08:30:00.55", "830"]),
            ("enum('Red','Green')", Text, &["Red"], &["red", "2", ""]),
            ("set('a','b')", Text, &["a,b"], &["A", "1"]),
            ("json", Kind::Json, &[r#"{"a":[1.10,"\\"]}"#], &[]),
        ],
    );
}

#[test]
fn a_text_key_finds_the_integer_in_a_sqlite_column_without_a_type() {
    let site = Site::sqlite();
    site.sql("CREATE TABLE t (id PRIMARY KEY, a); INSERT INTO t VALUES (7, 'old')");
    send(site.target(&[write("t", &["a"])]).as_ref(), ["0 7 = new"]);
    assert_eq!(site.sql("SELECT * FROM t"), ["7|new"]);
}
