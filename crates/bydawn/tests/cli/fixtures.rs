//! Sets up a site from a state that a released bydawn stored.
//!
//! A fixture is a folder under `formats`, and never changes. It has the job's files, the retained `parts`, and dumps of
//! the ledger and the target, in which `FOLDER` stands for the site's folder.

use std::fs;
use std::path::{Path, PathBuf};

use bydawn_testkit::postgres::Postgres;
use rusqlite::Connection;
use rusqlite::types::ValueRef;

use crate::site::Site;

/// Names the job's parts in a shared state. Any number will do.
const LEASE_KEY: u64 = 0x1234_5678_9abc_def0;

/// Where a restored site keeps its ledger.
pub enum Store {
    Folder,
    /// Only for fixtures of format 1.
    Postgres(Postgres),
}

pub fn formats() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/cli/formats")
}

impl Store {
    /// In PostgreSQL, this replaces the state of any site that was restored before.
    pub fn restore(&self, fixture: &str) -> Site {
        let fixture = formats().join(fixture);
        let site = Site::empty();
        copy_files(&fixture, &site.path(""));
        let folder = site.path("").canonicalize().unwrap();
        let dump = |name| site.read(name).replace("FOLDER", folder.to_str().unwrap());
        load(&site.path("shop.db"), &dump("shop.sql"));
        match self {
            Self::Folder => {
                copy_files(&fixture.join("parts"), &site.path(".bydawn/job/parts"));
                load(&site.path(".bydawn/job/ledger.db"), &dump("ledger.sql"));
                site.env("BYDAWN_STATE", "")
            }
            Self::Postgres(server) => {
                let parts = folder.join("parts");
                copy_files(&fixture.join("parts"), &parts.join(format!("job/{LEASE_KEY:016x}")));
                load_into_postgres(server, &dump("ledger.sql"), &parts);
                site.env("BYDAWN_STATE", &server.url())
            }
        }
    }
}

fn copy_files(from: &Path, to: &Path) {
    fs::create_dir_all(to).unwrap();
    for entry in fs::read_dir(from).unwrap().map(Result::unwrap).filter(|entry| entry.path().is_file()) {
        fs::copy(entry.path(), to.join(entry.file_name())).unwrap();
    }
}

fn load(file: &Path, dump: &str) {
    Connection::open(file).unwrap().execute_batch(dump).unwrap();
}

/// Makes the job's schema as format 1 had it, without any of today's code. Its tables have the same definitions in
/// SQLite and in PostgreSQL, so they are taken from the dump.
fn load_into_postgres(server: &Postgres, dump: &str, parts: &Path) {
    let ledger = Connection::open_in_memory().unwrap();
    ledger.execute_batch(dump).unwrap();
    let texts = |sql: &str| -> Vec<String> {
        ledger.prepare(sql).unwrap().query_map([], |row| row.get(0)).unwrap().map(Result::unwrap).collect()
    };
    let mut script =
        vec!["DROP SCHEMA IF EXISTS bydawn_job CASCADE; CREATE SCHEMA bydawn_job; SET search_path = bydawn_job".into()];
    script.extend(texts("SELECT sql FROM sqlite_schema WHERE sql IS NOT NULL ORDER BY rowid"));
    script.push(fs::read_to_string(formats().join("1-postgres.sql")).unwrap());
    let parts = literal(parts.to_str().unwrap().into());
    script.push(format!("INSERT INTO lease VALUES ({LEASE_KEY}, 2, '-infinity', NULL, {parts})"));
    for table in texts("SELECT name FROM sqlite_schema WHERE type = 'table'") {
        let mut select = ledger.prepare(&format!("SELECT * FROM {table}")).unwrap();
        let columns = select.column_count();
        let mut rows = select.query([]).unwrap();
        while let Some(row) = rows.next().unwrap() {
            let values: Vec<_> = (0..columns).map(|column| literal(row.get_ref_unwrap(column))).collect();
            script.push(format!("INSERT INTO {table} VALUES ({})", values.join(", ")));
        }
    }
    server.sql(&script.join(";\n"));
}

fn literal(value: ValueRef<'_>) -> String {
    match value {
        ValueRef::Null => "NULL".into(),
        ValueRef::Integer(number) => number.to_string(),
        ValueRef::Real(number) => number.to_string(),
        ValueRef::Text(text) => format!("'{}'", str::from_utf8(text).unwrap().replace('\'', "''")),
        ValueRef::Blob(bytes) => format!("'\\x{}'", bytes.iter().map(|byte| format!("{byte:02x}")).collect::<String>()),
    }
}

/// Makes a module of tests that call a function with each kind of [`Store`].
macro_rules! in_both_stores {
    ($test:ident) => {
        mod $test {
            use crate::fixtures::Store;

            #[test]
            fn folder() {
                super::$test(&Store::Folder);
            }

            #[test]
            #[ignore = "needs PostgreSQL"]
            fn postgres() {
                super::$test(&Store::Postgres(bydawn_testkit::postgres::Postgres::start()));
            }
        }
    };
}
pub(crate) use in_both_stores;
