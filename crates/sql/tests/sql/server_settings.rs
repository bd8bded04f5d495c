//! A value means the same whatever the server's locale, date order and time zone.

use bydawn_core::Kind::{Decimal, Text};
use bydawn_core::target::Target;
use bydawn_testkit::postgres::Postgres;
use bydawn_testkit::replay::{self, context};

use crate::site::{Site, inspection_error, read, send, write};
use crate::undo::undo;

fn objects(target: &dyn Target, column: &str, value: &str) -> bool {
    let fits = target.inspect(&context()).unwrap().writes.remove(0).fits;
    fits.iter().any(|(name, fit)| name == column && fit.objection(value).is_some())
}

#[test]
#[ignore = "needs PostgreSQL and locales"]
fn money_keeps_its_amount_in_the_servers_currency() {
    let site = Site { server: Some(Postgres::start_with_locales(&["de_DE", "ja_JP"])), ..Site::sqlite() };
    site.sql(
        "ALTER DATABASE postgres SET lc_monetary = 'de_DE.UTF-8'; CREATE DOMAIN price AS money;
         CREATE TABLE t (id money PRIMARY KEY, price price CHECK (price::numeric > 0), steps money[])",
    );
    assert!(site.sql("SELECT 12.5::money")[0].contains("12,50"));
    let mut prices = replay::write("t", "id", &[("price", Decimal), ("steps", Text)], None);
    prices.key[0].kind = Decimal;
    let target = site.target(std::slice::from_ref(&prices));
    let all = || site.sql("SELECT id::numeric, price::numeric, steps::numeric[] FROM t ORDER BY id");
    send(target.as_ref(), ["0 1.5 = 12.50|{0.5,2}"]);
    assert_eq!(all(), ["1.50|12.50|{0.50,2.00}"]);
    let sent = send(target.as_ref(), ["0 1.5 = 1234.56|{1.25}", "0 2.5 = -1|NULL", "0 3.5 = 19.9|NULL"]);
    assert_eq!(sent.refused(), [1]);
    assert_eq!(all(), ["1.50|1234.56|{1.25}", "3.50|19.90|NULL"]);
    assert_eq!(read(target.as_ref(), &["1.5"], &prices.values[..1]), ["1234.56"]);
    let respelt = target.connect(&context()).unwrap().lookup().unwrap().respell(
        &context(),
        0,
        &prices.values[0],
        vec!["1.5".into()],
    );
    assert_eq!(respelt.unwrap(), ["1.50"]);
    assert_eq!((undo(target.as_ref(), &sent, false), all()), (vec![], vec!["1.50|12.50|{0.50,2.00}".to_owned()]));

    assert!(!objects(target.as_ref(), "price", "12.5"));
    site.sql("DELETE FROM t; ALTER DATABASE postgres SET lc_monetary = 'ja_JP.UTF-8'");
    assert!(objects(target.as_ref(), "price", "12.5"));
    send(target.as_ref(), ["0 1 = 1250|NULL"]);
    assert_eq!(all(), ["1|1250|NULL"]);

    site.sql("CREATE TYPE offer AS (amount money, note text); CREATE TABLE u (id text PRIMARY KEY, offer offer)");
    let error = inspection_error(site.load(&[write("u", &["offer"])], false).as_ref());
    assert!(error.message().contains("lc_monetary"), "{error}");
}

#[test]
#[ignore = "needs PostgreSQL"]
fn text_that_the_servers_settings_would_decide_is_objected_to_or_read_one_way() {
    let site = Site::postgres();
    site.sql(
        "ALTER DATABASE postgres SET intervalstyle = sql_standard; ALTER DATABASE postgres SET array_nulls = off;
         CREATE TABLE t (id text PRIMARY KEY, span interval, tags text[], at timetz, days date[], open tstzrange)",
    );
    let target = site.target(&[write("t", &["span", "tags", "at", "days", "open"])]);
    for (column, clear, unclear) in [
        ("at", "08:30:00+01", "08:30:00"),
        ("days", "{2026-03-01,NULL}", "{2026-03-01,01/02/2026}"),
        ("open", r#"["2026-03-01 08:30:00-05",infinity)"#, "[2026-03-01 08:30:00,)"),
        ("open", "[2026-03-01T08:30:00Z,)", "[2026-03-01,)"),
    ] {
        assert!(!objects(target.as_ref(), column, clear) && objects(target.as_ref(), column, unclear), "{column}");
    }
    send(target.as_ref(), ["0 1 = -1 2:00:00|{NULL}|NULL|NULL|NULL"]);
    assert_eq!(site.sql("SELECT extract(epoch FROM span)::int, tags[1] IS NULL FROM t"), ["-79200|t"]);
}
