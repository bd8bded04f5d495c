//! A write's key rule agrees with the database about which keys name one row.

use bydawn_core::Kind::{self, Boolean, Date, Datetime, Decimal, Integer, Text};
use bydawn_core::target::{Action, Found, Verdict, Write};
use bydawn_core::{Column, RowBuf};
use bydawn_testkit::mysql::Mysql;
use bydawn_testkit::replay::{Driver, context};

use crate::site::{CREATED, Site, UPDATED, flagged, inspection_error, localised, write};

on_all!(
    each_column_has_its_own_rule,
    text_that_looks_like_a_number_is_another_row;
    not_on_mysql: the_deciding_index_gives_the_rule
);

/// A key column's type, the field's, and keys. Those between two bars are spellings of one key, separated by `~`.
/// A spelling after a `!` makes its record invalid.
type Case = (&'static str, Kind, &'static str);

fn keyed(table: &str, kind: Kind) -> Write {
    Write { key: vec![Column::new("id", kind)], ..flagged(write(table, &[])) }
}

fn driver(site: &Site, write: Write) -> Driver {
    Driver::new(site.load(&[write], false).as_ref())
}

fn deliver(driver: &Driver, key: &str, action: Action) -> Verdict {
    driver.deliver(&[(key.into(), action, RowBuf::default())]).remove(0)
}

fn is_invalid(driver: &Driver, key: &str) -> bool {
    driver.facts.fits.iter().any(|(name, fit)| name == "id" && fit.objection(key).is_some())
}

fn check(site: &Site, cases: &[Case]) {
    for (n, &(declared, kind, keys)) in cases.iter().enumerate() {
        site.sql(&format!("CREATE TABLE t{n} (id {declared} PRIMARY KEY, active boolean)"));
        let driver = driver(site, keyed(&format!("t{n}"), kind));
        let mut rows: Vec<&str> = Vec::new();
        for spellings in keys.split('|') {
            for (nth, spelling) in spellings.split('~').enumerate() {
                let key = spelling.trim_start_matches('!');
                assert_eq!(is_invalid(&driver, key), key != spelling, "{declared}: whether {key} is invalid");
                if nth > 0 {
                    assert!(driver.is_same_key(key, rows[rows.len() - 1]), "{declared}: {key} is an earlier key");
                } else {
                    assert!(!rows.iter().any(|row| driver.is_same_key(key, row)), "{declared}: {key} is a new key");
                }
                if key == spelling {
                    let expected = if nth == 0 { CREATED } else { UPDATED };
                    assert_eq!(deliver(&driver, key, Action::Write), expected, "{declared}: {key}");
                    rows.extend((nth == 0).then_some(key));
                }
            }
        }
        let listed = driver.active_keys();
        assert_eq!(listed.len(), rows.len(), "{declared}: {listed:?}");
        for (done, row) in rows.iter().enumerate() {
            let key = listed.iter().find(|key| driver.is_same_key(key, row));
            let key = key.unwrap_or_else(|| panic!("{declared}: {row} is not among {listed:?}"));
            assert!(matches!(driver.read(&[key], &[])[0], Found::Row { .. }), "{declared}: {key} is found again");
            deliver(&driver, key, Action::Deactivate);
            let left = driver.active_keys();
            assert!(left.len() == rows.len() - done - 1 && !left.contains(key), "{declared}: {key} leaves {left:?}");
        }
    }
}

#[test]
fn sqlite_keys_are_compared_as_sqlite_does() {
    check(
        &Site::sqlite(),
        &[
            ("TEXT", Text, "a|A|a |7|007"),
            ("TEXT COLLATE NOCASE", Text, "ab~AB|Ä|ä"),
            ("TEXT COLLATE RTRIM", Text, "a ~a~a  |A| a"),
            ("TEXT", Decimal, "1.50|1.5"),
            ("TEXT", Integer, "7|-7|0"),
            ("TEXT", Boolean, "true|false"),
            ("TEXT", Datetime, "9999-12-31T23:59:59Z|2026-03-01T08:30:00.5Z"),
            ("INTEGER", Text, "7~!007~!7.0|70"),
            ("INT", Boolean, "true|false"),
            ("NUMERIC COLLATE NOCASE", Text, "1.5~!1.50~!15e-1|A.10~a.10|A.1"),
            ("DECIMAL(10,2)", Decimal, "1.50~1.5|2.00~2|0.0000001|100"),
            ("REAL", Integer, "5|100000000000000000"),
            ("DATE", Date, "2026-03-01|9999-12-31"),
            ("", Integer, "7|70"),
            ("", Decimal, "7|7.0"),
        ],
    );
}

#[test]
#[ignore = "needs PostgreSQL"]
fn postgres_keys_are_compared_as_postgres_does() {
    let site = Site::postgres();
    site.sql(
        "CREATE EXTENSION citext; CREATE TYPE mood AS ENUM ('ok', 'OK'); CREATE DOMAIN code AS char(4);
         CREATE COLLATION caseless (provider = icu, locale = 'und-u-ks-level2', deterministic = false);
         CREATE COLLATION normalised (provider = icu, locale = 'und', deterministic = false);
         ALTER DATABASE postgres SET timezone = 'Asia/Kolkata'; ALTER DATABASE postgres SET bytea_output = escape",
    );
    check(
        &site,
        &[
            ("text", Text, "a|A|a |7|007"),
            // The test server's locale is C, in which only ASCII letters have a case.
            ("citext", Text, "Ab~aB|Ä|ä"),
            ("text COLLATE caseless", Text, "Äb~äB|ab|a b|Ёж~ёЖ|!a\u{308}b|!Ａb"),
            ("text COLLATE normalised", Text, "Äb|äb|!a\u{308}b"),
            ("code", Text, "a~!a |A"),
            (
                "uuid",
                Text,
                "A0EEBC99-9C0B-4EF8-BB6D-6BB9BD380A11~a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11~!a0eebc999c0b4ef8bb6d6bb9bd380a11",
            ),
            ("numeric(10,2)", Decimal, "1.5~1.50~1.500|0~-0.0|100"),
            ("numeric(10,2)", Text, "1.5~1.50~!01.5|7"),
            ("numeric(10,2)", Integer, "7|70"),
            ("numeric(10,2)", Boolean, "true|false"),
            ("money", Decimal, "1234.5~1234.50"),
            ("integer", Decimal, "7.0~7"),
            ("float8", Integer, "1000000000000000|7"),
            ("real", Text, "0.0000001|1.5~1.50"),
            ("boolean", Integer, "1|0"),
            ("date", Datetime, "9999-12-31T00:00:00Z|2026-03-01T00:00:00Z"),
            ("timestamp", Date, "9999-12-31|2026-03-01"),
            ("timestamp", Text, "2026-03-01~2026-03-01T00:00:00Z|9999-12-31T23:59:59Z"),
            ("timestamptz", Datetime, "9999-12-31T23:59:59Z|0001-01-01T00:00:00Z|2026-03-01T08:30:00.5Z"),
            ("timestamptz", Text, "2026-03-01T08:30:00Z~!2026-03-01T09:30:00+01:00"),
            ("time", Text, "8:30~08:30:00.0|08:30:00.5|!8:30 PM"),
            ("inet", Text, "10.0.0.1~10.0.0.1/32|10.0.0.1/8|0:0::A~::a|!10.1"),
            ("bytea", Text, "Größe|größe"),
            ("mood", Text, "ok|OK|!Ok"),
        ],
    );
}

#[test]
#[ignore = "needs MariaDB"]
fn mysql_keys_are_compared_as_mysql_does() {
    let exact = if Mysql::is_mariadb() { "text COLLATE utf8mb4_nopad_bin" } else { "text COLLATE utf8mb4_0900_bin" };
    check(
        &Site::mysql(),
        &[
            ("text", Text, "r~R~ŕ~r |7|007|😀~🦀|日本|本日|!ꙮ"),
            ("text COLLATE utf8mb4_bin", Text, "a~a |A|ä|😀|🦀"),
            (exact, Text, "a|a |A"),
            ("text COLLATE utf8mb4_unicode_ci", Text, "Straße~STRASSE|ab~a\u{308}b~Ａb"),
            ("text COLLATE latin1_swedish_ci", Text, "a~A|ä~Ä|!ł"),
            ("text COLLATE utf8mb3_general_ci", Text, "é~E|!😀"),
            ("char(4)", Text, "a~!a ~A|b"),
            ("varbinary(9)", Text, "a|A|a |ü"),
            ("decimal(10,2)", Decimal, "1.5~1.50~1.500|0~-0.0|100"),
            ("decimal(30,0)", Decimal, "100000000000000000000001|100000000000000000000002"),
            ("bigint", Integer, "9007199254740992|9007199254740993"),
            ("int", Text, "0|7~!007|!x"),
            ("int(5) zerofill", Integer, "7|70|!-1"),
            ("float", Decimal, "0.1|1.5~1.50"),
            ("boolean", Boolean, "true|false"),
            ("date", Datetime, "9999-12-31T00:00:00Z|2026-03-01T00:00:00Z"),
            ("datetime(6)", Datetime, "9999-12-31T23:59:59Z|2026-03-01T08:30:00.5Z"),
            ("timestamp", Datetime, "2026-03-01T08:30:00Z|!2040-01-01T00:00:00Z"),
            ("time(1)", Text, "8:30~08:30:00.0|08:30:00.5|!830"),
            ("enum('sad','ok')", Text, "ok~!OK|sad|!2"),
        ],
    );
}

#[test]
#[ignore = "needs MariaDB"]
fn mysqls_collations_agree_with_the_rule_on_the_letters_that_a_key_may_have() {
    let site = Site::mysql();
    let newest = if Mysql::is_mariadb() { "utf8mb4_uca1400_ai_ci" } else { "utf8mb4_0900_ai_ci" };
    for (n, name) in ["utf8mb4_general_ci", "utf8mb4_unicode_520_ci", "latin1_german2_ci", newest].iter().enumerate() {
        site.sql(&format!(
            "CREATE TABLE t{n} (id text COLLATE {name} PRIMARY KEY, active boolean);
             CREATE TABLE k{n} (id text COLLATE {name}, folded varbinary(99))"
        ));
        let driver = driver(&site, keyed(&format!("t{n}"), Text));
        let letters = (' '..='\u{4eff}').chain('\u{ff00}'..='\u{1f9ff}').map(|letter| format!("-{letter}-"));
        let pairs = ('a'..='z').flat_map(|first| ('a'..='z').map(move |second| format!("-{first}{second}-")));
        let keys: Vec<String> = letters.chain(pairs).filter(|key| !is_invalid(&driver, key)).collect();
        let row = |key: &String| {
            let folded = driver.facts.key_rule.column(0).fold(key);
            format!("('{}', '{}')", key.replace('\'', "''"), folded.replace('\'', "''"))
        };
        let disagreements = site.sql(&format!(
            "INSERT INTO k{n} VALUES {};
             SELECT group_concat(id) FROM k{n} GROUP BY id HAVING count(DISTINCT folded) > 1;
             SELECT group_concat(id) FROM k{n} GROUP BY folded HAVING count(DISTINCT id) > 1",
            keys.iter().map(row).collect::<Vec<_>>().join(",")
        ));
        assert!(keys.len() > 800, "{name}");
        assert_eq!(disagreements, [""; 0], "{name}");
    }
    site.sql("CREATE TABLE t (id text COLLATE utf8mb4_danish_ci PRIMARY KEY)");
    let error = inspection_error(site.load(&[write("t", &[])], false).as_ref());
    assert!(error.message().contains("collation `utf8mb4_danish_ci`"), "{error}");
}

#[test]
#[ignore = "needs PostgreSQL"]
fn citext_follows_the_databases_locale() {
    let site = Site::postgres();
    let server = site.server.as_ref().unwrap();
    site.sql("CREATE DATABASE shop TEMPLATE template0 LOCALE 'C.UTF-8'");
    let url = format!("{}/shop", server.url().rsplit_once('/').unwrap().0);
    let mut client = ::postgres::Client::connect(&url, ::postgres::NoTls).unwrap();
    client.batch_execute("CREATE EXTENSION citext; CREATE TABLE t (id citext PRIMARY KEY, active boolean)").unwrap();
    let target = crate::site::load(serde_json::json!({ "url": url }), site.folder.path(), &[keyed("t", Text)], false);
    let driver = Driver::new(target.unwrap().as_ref());
    for (a, b) in [("Ä", "ä"), ("ΟΔΟΣ", "οδοσ"), ("ΟΔΟΣ", "οδος"), ("İ", "i"), ("ß", "SS")] {
        let is_same =
            client.query_one("SELECT $1::text::citext = $2::text::citext", &[&a, &b]).unwrap().get::<_, bool>(0);
        assert_eq!(driver.is_same_key(a, b), is_same, "{a} and {b}");
    }
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_caseless_collation_agrees_with_the_rule_on_every_letter_that_a_key_may_have() {
    let site = Site::postgres();
    site.sql(
        "CREATE COLLATION caseless (provider = icu, locale = 'und-u-ks-level2', deterministic = false);
         CREATE TABLE t (id text COLLATE caseless PRIMARY KEY, active boolean)",
    );
    let driver = driver(&site, keyed("t", Text));
    let letters = ('\0'..='\u{ffff}').map(String::from).filter(|letter| !is_invalid(&driver, letter));
    let pairs = ('a'..='z').flat_map(|first| ('a'..='z').map(move |second| format!("{first}{second}")));
    let keys: Vec<String> = letters.chain(pairs).collect();
    let collation = driver.facts.key_rule.column(0);
    let folded: Vec<String> = keys.iter().map(|key| collation.fold(key).into_owned()).collect();
    let disagreements = "
        WITH keys AS (SELECT * FROM unnest($1::text[], $2::text[]) AS k(key, folded))
        SELECT string_agg(key, ' ') FROM keys GROUP BY key COLLATE caseless HAVING count(DISTINCT folded) > 1
        UNION ALL SELECT key FROM keys WHERE key <> folded COLLATE caseless";
    let rows = site.server.as_ref().unwrap().client().query(disagreements, &[&keys, &folded]).unwrap();
    assert!(keys.len() > 30_000);
    assert_eq!(rows.iter().map(|row| row.get(0)).collect::<Vec<String>>(), [""; 0]);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_comparison_that_cannot_be_reproduced_is_refused() {
    let site = Site::postgres();
    for (n, locale) in ["und-u-ks-level1", "und-u-ka-shifted", "und-u-kn", "tr-u-ks-level2"].iter().enumerate() {
        site.sql(&format!(
            "CREATE COLLATION loose{n} (provider = icu, locale = '{locale}', deterministic = false);
             CREATE TABLE t{n} (id text COLLATE loose{n} PRIMARY KEY)"
        ));
        let error = inspection_error(site.load(&[write(&format!("t{n}"), &[])], false).as_ref());
        assert!(error.message().contains(&format!("collation `public.loose{n}`")), "{error}");
    }
    site.sql("CREATE TABLE spans (id interval PRIMARY KEY, active boolean)");
    let error = inspection_error(site.load(&[keyed("spans", Text)], false).as_ref());
    assert!(error.message().contains("is interval, whose values have several spellings"), "{error}");
    assert!(site.load(&[write("spans", &[])], false).inspect(&context()).is_ok(), "only deactivating is unsafe");
}

#[test]
fn a_collation_of_another_program_is_refused() {
    let site = Site::sqlite();
    site.sql(
        "CREATE TABLE t (id TEXT, locale TEXT COLLATE RTRIM); CREATE INDEX i ON t (id);
         PRAGMA writable_schema = ON; UPDATE sqlite_schema SET sql = replace(sql, 'RTRIM', 'LOCALIZED')",
    );
    let error = inspection_error(site.load(&[localised(write("t", &[]))], false).as_ref());
    assert!(error.message().contains("collation `LOCALIZED`"), "{error}");
}

fn each_column_has_its_own_rule(site: &Site) {
    // The index does not reach the locale, so the column's own collation counts.
    site.sql(site.pick(
        "CREATE TABLE t (id TEXT, locale TEXT COLLATE NOCASE)",
        "CREATE EXTENSION citext; CREATE TABLE t (id text, locale citext)",
        "CREATE TABLE t (id text COLLATE utf8mb4_bin, locale text)",
    ));
    site.sql("CREATE INDEX i ON t (id)");
    let driver = driver(site, localised(write("t", &[])));
    assert!(driver.is_same_key("a|en", "a|EN") && !driver.is_same_key("a|en", "A|en"));
    assert_eq!(["a|en", "a|EN", "A|en"].map(|key| deliver(&driver, key, Action::Write)), [CREATED, UPDATED, CREATED]);
}

fn the_deciding_index_gives_the_rule(site: &Site) {
    if site.server.is_some() {
        site.sql(
            "CREATE SCHEMA other;
             CREATE COLLATION other.nocase (provider = icu, locale = 'und-u-ks-level2', deterministic = false)",
        );
    }
    let (loose, exact) = if site.server.is_some() { ("other.nocase", "\"C\"") } else { ("NOCASE", "BINARY") };
    site.sql(&format!(
        "CREATE TABLE t (id text PRIMARY KEY); CREATE UNIQUE INDEX i ON t (id COLLATE {loose});
         CREATE TABLE u (id text COLLATE {loose}); CREATE UNIQUE INDEX j ON u (id COLLATE {exact})"
    ));
    for (table, is_same, second) in [("t", true, UPDATED), ("u", false, CREATED)] {
        let driver = driver(site, write(table, &[]));
        assert_eq!(driver.is_same_key("ab", "AB"), is_same, "{table}");
        assert_eq!(["ab", "AB"].map(|key| deliver(&driver, key, Action::Write)), [CREATED, second], "{table}");
    }
}

fn text_that_looks_like_a_number_is_another_row(site: &Site) {
    site.sql(
        "CREATE TABLE t (id text PRIMARY KEY, active boolean);
         INSERT INTO t VALUES ('7', true), ('007', true), ('7.0', true), ('+7', true)",
    );
    let driver = driver(site, keyed("t", Integer));
    let listed = driver.active_keys();
    assert_eq!(listed, ["+7", "007", "7", "7.0"]);
    for key in listed.iter().filter(|key| !driver.is_same_key(key, "7")) {
        deliver(&driver, key, Action::Deactivate);
    }
    assert_eq!(site.sql("SELECT id FROM t WHERE active"), ["7"]);
}

#[test]
fn a_row_that_no_key_could_find_is_not_listed() {
    let site = Site::sqlite();
    site.sql(
        "CREATE TABLE t (id, active); CREATE INDEX i ON t (id);
         INSERT INTO t VALUES (7, 1), ('8', 1), (x'39', 1), (1.5, 1)",
    );
    assert_eq!(driver(&site, keyed("t", Integer)).active_keys(), ["7"]);
    assert_eq!(driver(&site, keyed("t", Text)).active_keys(), ["8"]);
}
