//! What MySQL does without an error, and what its settings, accounts and TLS must not change.

use std::path::Path;

use bydawn_core::target::Verdict;
use bydawn_core::{ErrorKind, Kind};
use bydawn_testkit::mysql::{Mysql, PASSWORD};
use bydawn_testkit::replay::{self, context};
use serde_json::json;

use crate::site::{CREATED, Site, UPDATED, batch, commit, connect, inspection_error, load, read, send, write};
use crate::undo::undo;

#[test]
#[ignore = "needs MariaDB"]
fn another_unique_index_never_leads_to_another_keys_row() {
    let site = Site::mysql();
    site.sql(
        "CREATE TABLE t (id text PRIMARY KEY, mail text UNIQUE, a text); INSERT INTO t VALUES ('theirs', 'm', 'x')",
    );
    let target = site.target(&[write("t", &["mail", "a"])]);
    let sent = send(target.as_ref(), ["0 1 = M|y", "0 2 = n|y"]);
    assert!(matches!(sent.verdicts[..], [Verdict::Conflict(_), CREATED]));
    assert_eq!(sent.problem(0).field.as_deref(), Some("mail"));
    assert_eq!(site.sql("SELECT * FROM t ORDER BY id"), ["2|n|y", "theirs|m|x"]);
}

#[test]
#[ignore = "needs MariaDB"]
fn a_null_does_not_become_a_number_or_the_time() {
    let site = Site::mysql();
    site.sql("CREATE TABLE t (id text PRIMARY KEY, n int AUTO_INCREMENT UNIQUE, at timestamp NOT NULL DEFAULT now())");
    let target = site.target(&[write("t", &["n", "at"])]);
    let sent = send(target.as_ref(), ["0 a = NULL|KEEP", "0 b = 5|NULL", "0 c = 0|KEEP", "0 d = 900|KEEP"]);
    assert_eq!([0, 1].map(|n| sent.problem(n).field.clone().unwrap()), ["n", "at"]);
    assert_eq!(site.sql("INSERT INTO t (id) VALUES ('e'); SELECT id, n FROM t ORDER BY id"), ["c|0", "d|900", "e|901"]);
}

#[test]
#[ignore = "needs MariaDB"]
fn a_table_that_cannot_roll_back_is_refused() {
    let site = Site::mysql();
    site.sql("CREATE TABLE t (id text PRIMARY KEY) ENGINE = MyISAM; CREATE VIEW v AS SELECT * FROM t");
    for (table, why) in [("t", "ENGINE = InnoDB"), ("v", "it is a view")] {
        let error = inspection_error(site.load(&[write(table, &[])], false).as_ref());
        assert!(error.message().contains(why), "{error}");
    }
}

#[test]
#[ignore = "needs MariaDB"]
fn a_table_that_is_too_wide_to_create_comes_with_the_servers_reason() {
    let names: Vec<String> = (0..500).map(|n| format!("c{n}")).collect();
    let wide = write("t", &names.iter().map(String::as_str).collect::<Vec<_>>());
    let error = Site::mysql().load(&[wide], true).prepare(&context()).unwrap_err();
    assert!(error.message().contains("Row size too large"), "{error}");
}

#[test]
#[ignore = "needs MariaDB"]
fn a_word_is_not_the_number_zero() {
    let site = Site::mysql();
    site.sql("CREATE TABLE t (id int PRIMARY KEY, a text); INSERT INTO t VALUES (0, 'zero')");
    assert_eq!(read(site.target(&[write("t", &[])]).as_ref(), &["word", "0"], &[]), ["Nothing", ""]);
}

#[test]
#[ignore = "needs MariaDB"]
fn the_servers_defaults_change_no_value() {
    let site = Site::on_mysql(Mysql::start_alone(&[
        "--sql-mode=NO_BACKSLASH_ESCAPES,PAD_CHAR_TO_FULL_LENGTH",
        "--default-time-zone=+05:30",
        "--character-set-server=latin1",
        "--default-storage-engine=MyISAM",
        "--lc-messages=de_DE",
        "--max-allowed-packet=64K",
        "--log-bin",
        "--binlog-format=STATEMENT",
    ]));
    let created = replay::write("created", "id", &[("a", Kind::Text), ("at", Kind::Datetime)], Some("active"));
    replay::check(site.load(std::slice::from_ref(&created), true).as_ref(), &created);

    site.sql("CREATE TABLE t (id char(9) PRIMARY KEY, a mediumtext NOT NULL, at timestamp NULL) ENGINE InnoDB");
    let own = replay::write("t", "id", &[("a", Kind::Text), ("at", Kind::Datetime)], None);
    let target = site.target(std::slice::from_ref(&own));
    let text = |n| if n == 7 { "x".repeat(70_000) } else { "y".repeat(2000) };
    let lines = (0..100).map(|n| format!("0 {n} = {}|1970-01-02T00:00:00Z", text(n))).chain(["0 a = NULL|NULL".into()]);
    let sent = send(target.as_ref(), lines);
    assert_eq!(sent.refused(), [7, 100]);
    assert!(sent.problem(7).message.contains("max_allowed_packet"));
    assert_eq!(sent.problem(100).field.as_deref(), Some("a"));
    assert_eq!(site.sql("SELECT count(*), max(unix_timestamp(at)) FROM t"), ["99|86400"]);
    assert_eq!(read(target.as_ref(), &["1"], &own.values[1..]), ["1970-01-02T00:00:00Z"]);
    assert_eq!((undo(target.as_ref(), &sent, false), site.sql("SELECT id FROM t")), (vec![], vec![]));
}

#[test]
#[ignore = "needs MariaDB"]
fn a_lost_connection_leaves_the_verdicts_open() {
    let site = Site::mysql();
    let mut connection = connect(site.creating(&[write("t", &["a"])]).as_ref());
    let batch = batch(["0 1 = x"]);
    let mut staged = connection.stage(&context(), &batch).unwrap();
    let mut verdicts = [Verdict::Open];
    site.mysql_server().cut_connections();
    assert_eq!(staged.commit(&context(), &mut verdicts).unwrap_err().kind(), ErrorKind::Passing);
    assert_eq!(verdicts, [Verdict::Open]);
    drop(staged);
    assert_eq!(commit(connection.as_mut(), &batch).verdicts, [CREATED], "it connects again by itself");
}

#[test]
#[ignore = "needs MariaDB"]
fn passwords_and_permissions_refuse_no_row() {
    let site = Site::mysql();
    site.sql("CREATE TABLE t (id text PRIMARY KEY, a text); CREATE USER clerk IDENTIFIED BY 'p@ss/word'; GRANT SELECT ON t TO clerk");
    let clerk = |password| {
        let url = site.url().replace(&format!("sync:{PASSWORD}"), "clerk");
        load(json!({ "url": url, "password": password }), Path::new("/"), &[write("t", &["a"])], false).unwrap()
    };
    assert_eq!(inspection_error(clerk("mistaken").as_ref()).kind(), ErrorKind::Lasting);
    let error = connect(clerk("p@ss/word").as_ref()).stage(&context(), &batch(["0 1 = x"])).map(drop).unwrap_err();
    assert!(error.kind() == ErrorKind::Lasting && error.message().contains("denied"), "{error}");
    site.sql("GRANT INSERT, UPDATE ON t TO clerk");
    assert_eq!(
        ["x", "y"].map(|a| send(clerk("p@ss/word").as_ref(), [format!("0 1 = {a}")]).verdicts),
        [[CREATED], [UPDATED]]
    );
}

#[test]
#[ignore = "needs MariaDB and openssl"]
fn tls_checks_as_much_as_the_mode_asks() {
    let server = Mysql::start_with_tls();
    let failure = |host: &str, query: &str| {
        let url = format!("{}?{query}", server.url().replace("127.0.0.1", host));
        let target = load(json!({ "url": url }), Path::new("/"), &[write("t", &[])], true).unwrap();
        target.inspect(&context()).err().map(|error| error.kind())
    };
    let trusting = |mode| format!("ssl-mode={mode}&ssl-ca={}", server.ca_file().display());
    let lasting = Some(ErrorKind::Lasting);
    assert_eq!(failure("localhost", &format!("socket={}", server.socket().display())), None);
    server.sql("ALTER USER sync REQUIRE SSL");
    assert_eq!(failure("localhost", &trusting("VERIFY_IDENTITY")), None);
    assert_eq!(failure("127.0.0.1", &trusting("VERIFY_CA")), None);
    assert_eq!(failure("127.0.0.1", ""), None);
    assert_eq!(failure("127.0.0.1", &trusting("VERIFY_IDENTITY")), lasting);
    assert_eq!(failure("localhost", "sslmode=verify-full"), lasting);
    assert_eq!(failure("localhost", "sslmode=disable"), lasting);
}

#[test]
#[ignore = "needs MariaDB"]
fn two_batches_are_open_at_once_only_where_their_order_cannot_matter() {
    let site = Site::mysql();
    let target = site.creating(&[write("t", &["a"])]);
    let concurrency = || target.inspect(&context()).unwrap().pace.concurrency;
    send(target.as_ref(), ["0 1 = old", "0 2 = old"]);
    assert_eq!(concurrency(), 2);
    let batches = [batch(["0 1 = x", "0 3 = x"]), batch(["0 2 = y", "0 4 = y"])];
    let mut connections = [connect(target.as_ref()), connect(target.as_ref())];
    let both_open = connections.iter_mut().zip(&batches).map(|(connection, batch)| connection.stage(&context(), batch));
    for staged in both_open.collect::<Vec<_>>() {
        let mut verdicts = [Verdict::Open, Verdict::Open];
        staged.unwrap().commit(&context(), &mut verdicts).unwrap();
        assert_eq!(verdicts, [UPDATED, CREATED]);
    }
    site.sql("ALTER TABLE t ADD more int UNIQUE");
    assert_eq!(concurrency(), 1);
}
