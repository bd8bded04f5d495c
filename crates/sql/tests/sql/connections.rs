//! Addresses, and the faults that are not a row's.

use std::any::Any;
use std::path::Path;
use std::time::Instant;

use bydawn_core::settings::redact;
use bydawn_core::target::{Target, Verdict};
use bydawn_core::{Context, Error, ErrorKind, Stop};
use bydawn_testkit::postgres::Postgres;
use bydawn_testkit::replay::context;
use serde_json::json;

use crate::site::{CREATED, Site, batch, commit, connect, inspection_error, load, send, write};

on_all!(a_lock_can_pass_and_is_not_waited_for_past_the_deadline);

fn at(url: &str, folder: &Path) -> Result<Box<dyn Target>, String> {
    load(json!({ "url": url, "lock_timeout": "1h" }), folder, &[write("t", &["a"])], true)
}

fn staging_error(target: &dyn Target, cx: &Context, lines: &[&str]) -> Error {
    let batch = batch(lines);
    target.connect(cx).and_then(|mut connection| connection.stage(cx, &batch).map(drop)).unwrap_err()
}

fn a_lock_can_pass_and_is_not_waited_for_past_the_deadline(site: &Site) {
    let target = site.creating(&[write("t", &["a"])]);
    let patient = at(&site.url(), site.folder.path()).unwrap();
    patient.inspect(&context()).unwrap();
    let holder: Box<dyn Any> = if let Some(server) = &site.server {
        let mut client = server.client();
        client.batch_execute("BEGIN; LOCK t").unwrap();
        Box::new(client)
    } else if let Some(database) = &site.mysql {
        Box::new(database.hold("INSERT INTO t (id) VALUES ('1')"))
    } else {
        let db = rusqlite::Connection::open(site.file()).unwrap();
        db.execute_batch("BEGIN IMMEDIATE").unwrap();
        Box::new(db)
    };
    let error = staging_error(target.as_ref(), &context(), &["0 1 = x"]);
    assert!(error.kind() == ErrorKind::Passing && error.to_string().contains("lock_timeout"), "{error}");
    let late = Context { stop: Stop::new(Some(Instant::now()), Default::default()), ..context() };
    assert_eq!(staging_error(patient.as_ref(), &late, &["0 1 = x"]).kind(), ErrorKind::Stopped);
    drop(holder);
    assert_eq!(send(patient.as_ref(), ["0 1 = x"]).verdicts, [CREATED]);
    assert_eq!(send(target.as_ref(), ["0 2 = x"]).verdicts, [CREATED]);
}

#[test]
fn one_place_has_one_identity_without_credentials() {
    let identity = |url: &str| at(url, Path::new("/")).unwrap().identity();
    for url in [
        "postgres://ann:s3cr%65t-word@localhost/shop",
        "postgresql://bob:a?b@c@127.0.0.1:5432/shop?sslmode=require",
        "postgres://LOCALHOST?dbname=shop&user=cy@example",
    ] {
        assert_eq!(identity(url), "postgres://localhost:5432/shop");
    }
    assert_eq!(redact("s3cr%65t-word s3cret-word"), "[secret] [secret]");
    assert_ne!(identity("postgres://localhost/shop?options=-csearch_path%3Dsandbox"), "postgres://localhost:5432/shop");
}

#[test]
#[cfg(unix)]
fn a_file_has_one_identity_before_it_exists() {
    let site = Site::sqlite();
    let folder = site.folder.path();
    std::os::unix::fs::symlink("shop.db", folder.join("link.db")).unwrap();
    let absolute = format!("sqlite://{}", site.file().display());
    for url in ["sqlite:./shop.db", "sqlite:jobs/../shop.db", "sqlite:link.db", &absolute] {
        assert_eq!(at(url, folder).unwrap().identity(), site.load(&[], false).identity());
    }
}

#[test]
fn a_wrong_url_is_a_mistake_that_does_not_quote_the_password() {
    for url in [
        "shop.db",
        "sqlite::memory:",
        "oracle://ann:hidden@localhost/shop",
        "mysql://ann:hidden@localhost",
        "mysql://ann:hidden/word@localhost/shop",
        "mysql://ann:hidden@localhost:port/shop",
        "mysql://ann:hidden@localhost/shop?ssl-mode=sometimes",
        "postgres://ann:hidden/word@localhost/shop",
        "postgres://ann:hidden@localhost:port/shop",
        "postgres://ann:hidden@localhost/shop?sslmode=verify",
        "postgres://ann:hidden@localhost/shop?sslmode=verify-ca",
    ] {
        let mistake = at(url, Path::new("/")).err().expect(url);
        assert!(!mistake.contains("hidden"), "{mistake}");
    }
}

#[test]
fn a_file_that_is_no_database_is_a_lasting_error() {
    let site = Site::sqlite();
    std::fs::write(site.file(), "id,name\n".repeat(100)).unwrap();
    let error = inspection_error(site.load(&[write("t", &[])], true).as_ref());
    assert!(error.kind() == ErrorKind::Lasting && error.message().contains("not a database"), "{error}");
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_restart_before_the_commit_leaves_the_verdicts_open() {
    let site = Site::postgres();
    let mut connection = connect(site.creating(&[write("t", &["a"])]).as_ref());
    let batch = batch(["0 1 = x"]);
    let mut staged = connection.stage(&context(), &batch).unwrap();
    let mut verdicts = [Verdict::Open];
    site.server.as_ref().unwrap().restart();
    assert_eq!(staged.commit(&context(), &mut verdicts).unwrap_err().kind(), ErrorKind::Passing);
    staged.commit(&context(), &mut verdicts).unwrap();
    assert_eq!(verdicts, [Verdict::Open]);
    drop(staged);
    assert_eq!(commit(connection.as_mut(), &batch).verdicts, [CREATED], "it connects again by itself");
}

#[test]
#[ignore = "needs PostgreSQL"]
fn passwords_permissions_and_a_full_disk_refuse_no_row() {
    let server = Postgres::start();
    server.sql("CREATE TABLE t (id text PRIMARY KEY, a text); CREATE USER clerk PASSWORD 'p@ss/word'; GRANT SELECT ON t TO clerk");
    let clerk = |password| {
        let settings = json!({ "url": server.url().replace("sync@", "clerk@"), "password": password });
        load(settings, Path::new("/"), &[write("t", &["a"])], false).unwrap()
    };
    assert_eq!(inspection_error(clerk("mistaken").as_ref()).kind(), ErrorKind::Lasting);
    let fails_for = |reason| {
        let error = staging_error(clerk("p@ss/word").as_ref(), &context(), &["0 1 = NULL", "0 2 = x"]);
        assert!(error.kind() == ErrorKind::Lasting && error.message().contains(reason), "{error}");
    };
    fails_for("permission denied");
    server
        .sql("GRANT ALL ON t TO clerk; ALTER TABLE t ENABLE ROW LEVEL SECURITY; CREATE POLICY every ON t USING (true)");
    assert_eq!(send(clerk("p@ss/word").as_ref(), ["0 3 = x"]).verdicts, [CREATED]);
    server.sql(
        "CREATE FUNCTION no_room() RETURNS trigger LANGUAGE plpgsql AS $$BEGIN RAISE disk_full; END$$;
         CREATE TRIGGER no_room BEFORE INSERT ON t FOR EACH ROW EXECUTE FUNCTION no_room()",
    );
    fails_for("53100");
}

#[test]
#[ignore = "needs PostgreSQL"]
fn tls_checks_as_much_as_the_mode_asks() {
    let (server, stranger, plain) = (Postgres::start_with_tls(), Postgres::start_with_tls(), Postgres::start());
    let failure = |server: &Postgres, host: &str, query: String| {
        let url = format!("{}?hostaddr=127.0.0.1&{query}", server.url().replace("127.0.0.1", host));
        at(&url, Path::new("/")).unwrap().inspect(&context()).err().map(|error| error.kind())
    };
    let trusting = |mode, signer: &Postgres| format!("sslmode={mode}&sslrootcert={}", signer.ca_file().display());
    assert_eq!(failure(&server, "localhost", trusting("verify-full", &server)), None);
    assert_eq!(failure(&server, "127.0.0.1", trusting("verify-ca", &server)), None);
    assert_eq!(failure(&server, "127.0.0.1", "sslmode=require".into()), None);
    let lasting = Some(ErrorKind::Lasting);
    assert_eq!(failure(&server, "127.0.0.1", trusting("verify-full", &server)), lasting);
    assert_eq!(failure(&server, "localhost", trusting("require", &stranger)), lasting);
    assert_eq!(failure(&server, "localhost", "sslmode=verify-full".into()), lasting);
    assert_eq!(failure(&plain, "localhost", "sslmode=require".into()), lasting);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn two_batches_are_open_at_once_only_where_their_order_cannot_matter() {
    let site = Site::postgres();
    let target = site.creating(&[write("t", &["a"])]);
    let concurrency = || target.inspect(&context()).unwrap().pace.concurrency;
    assert_eq!(concurrency(), 2);
    let batches = [batch(["0 1 = x"]), batch(["0 2 = y"])];
    let mut connections = [connect(target.as_ref()), connect(target.as_ref())];
    let both_open = connections.iter_mut().zip(&batches).map(|(connection, batch)| connection.stage(&context(), batch));
    for staged in both_open.collect::<Vec<_>>() {
        let mut verdicts = [Verdict::Open];
        staged.unwrap().commit(&context(), &mut verdicts).unwrap();
        assert_eq!(verdicts, [CREATED]);
    }
    assert_eq!(site.sql("SELECT a FROM t ORDER BY a"), ["x", "y"]);

    site.sql("CREATE TABLE other (id text PRIMARY KEY)");
    for column in ["serial", "int GENERATED ALWAYS AS IDENTITY", "text UNIQUE", "text REFERENCES other"] {
        site.sql(&format!("ALTER TABLE t ADD more {column}"));
        assert_eq!(concurrency(), 1, "{column}");
        site.sql("ALTER TABLE t DROP more");
    }
}

#[test]
#[ignore = "needs PostgreSQL"]
fn libpqs_options_are_taken_or_refused_by_name_and_the_server_gives_its_own_reason() {
    let server = Postgres::start_with_tls();
    let with = |options: &str| at(&format!("{}?{options}", server.url()), Path::new("/"));
    let taken = "target_session_attrs=primary&gssencmode=disable&keepalives_count=3&client_encoding=LATIN1&ssl=true\
                 &sslsni=0&ssl_max_protocol_version=TLSv1.2&fallback_application_name=x&supa=base-pooler.x";
    with(taken).unwrap().inspect(&context()).unwrap();
    for option in ["sslmod=require", "gssencmode=require", "sslcrl=revoked.pem", "schema=shop", "sslpassword=hidden"] {
        let mistake = with(option).err().expect(option);
        assert!(mistake.contains(option.split('=').next().unwrap()) && !mistake.contains("hidden"), "{mistake}");
    }
    let error = inspection_error(with("options=-cstatement_timeout%3Dsoon").unwrap().as_ref());
    assert!(error.message().contains("invalid value for parameter \"statement_timeout\""), "{error}");
    let error = inspection_error(with("target_session_attrs=standby").unwrap().as_ref());
    assert!(error.message().contains("not read only"), "{error}");
}
