//! A database of any kind, and short ways to talk to its target.

use std::path::{Path, PathBuf};

use bydawn_core::settings::Mistakes;
use bydawn_core::target::{Action, Batch, Change, Connection, Found, Presence, Target, TargetSettings, Verdict, Write};
use bydawn_core::{Cell, Column, Error, Kind, Problem, RowBuf, Rows};
use bydawn_sql::{SqlSettings, WriteSettings};
use bydawn_testkit::mysql::Mysql;
use bydawn_testkit::postgres::Postgres;
use bydawn_testkit::replay::{self, context};
use rusqlite::fallible_iterator::FallibleIterator;
use rusqlite::types::Value;
use serde_json::json;
use tempfile::TempDir;

pub const CREATED: Verdict = Verdict::Landed { created: Some(true) };
pub const UPDATED: Verdict = Verdict::Landed { created: Some(false) };

pub struct Site {
    pub folder: TempDir,
    pub server: Option<Postgres>,
    pub mysql: Option<Mysql>,
}

impl Site {
    pub fn sqlite() -> Self {
        Self { folder: TempDir::new().unwrap(), server: None, mysql: None }
    }

    pub fn postgres() -> Self {
        Self { server: Some(Postgres::start()), ..Self::sqlite() }
    }

    pub fn mysql() -> Self {
        Self::on_mysql(Mysql::start())
    }

    pub fn on_mysql(database: Mysql) -> Self {
        Self { mysql: Some(database), ..Self::sqlite() }
    }

    pub fn file(&self) -> PathBuf {
        self.folder.path().join("shop.db")
    }

    pub fn url(&self) -> String {
        let of_server = self.server.as_ref().map(Postgres::url).or(self.mysql.as_ref().map(Mysql::url));
        of_server.unwrap_or("sqlite:shop.db".into())
    }

    pub fn postgres_server(&self) -> &Postgres {
        self.server.as_ref().unwrap()
    }

    pub fn mysql_server(&self) -> &Mysql {
        self.mysql.as_ref().unwrap()
    }

    /// The one for this site's database.
    pub fn pick<T>(&self, sqlite: T, postgres: T, mysql: T) -> T {
        match (&self.server, &self.mysql) {
            (Some(_), _) => postgres,
            (_, Some(_)) => mysql,
            _ => sqlite,
        }
    }

    /// For MySQL, whose `text` cannot be a key, a column of that type is made a `varchar`.
    pub fn sql(&self, sql: &str) -> Vec<String> {
        if let Some(database) = &self.mysql {
            let varchar = |sql: String, next| sql.replace(&format!(" text{next}"), &format!(" varchar(99){next}"));
            return database.sql(&[' ', ',', ')', ';'].into_iter().fold(format!("{sql} "), varchar));
        }
        if let Some(server) = &self.server {
            return server.sql(sql);
        }
        let db = rusqlite::Connection::open(self.file()).unwrap();
        let show = |value| match value {
            Value::Null => "NULL".into(),
            Value::Integer(number) => number.to_string(),
            Value::Real(number) => number.to_string(),
            Value::Text(text) => text,
            Value::Blob(bytes) => format!("{bytes:?}"),
        };
        let (mut statements, mut lines) = (rusqlite::Batch::new(&db, sql), Vec::new());
        while let Some(mut statement) = statements.next().unwrap() {
            let columns = statement.column_count();
            let line = |row: &rusqlite::Row<'_>| {
                Ok((0..columns).map(|n| show(row.get_unwrap(n))).collect::<Vec<_>>().join("|"))
            };
            lines.extend(statement.query_map([], line).unwrap().map(Result::unwrap));
        }
        lines
    }

    /// A trigger before each `event` that raises `message`, or without one skips the row, which MySQL cannot.
    pub fn trigger(&self, event: &str, table: &str, condition: &str, message: Option<&str>) {
        let head = format!("CREATE TRIGGER guard BEFORE {event} ON {table} FOR EACH ROW WHEN ({condition})");
        let raise = message.map_or("IGNORE".into(), |message| format!("ABORT, '{message}'"));
        let body = message.map_or("RETURN NULL".into(), |message| format!("RAISE '{message}'"));
        self.sql(&self.pick(
            format!("{head} BEGIN SELECT RAISE({raise}); END"),
            format!("CREATE FUNCTION guard() RETURNS trigger LANGUAGE plpgsql AS $$BEGIN {body}; END$$; {head} EXECUTE FUNCTION guard()"),
            format!(
                "CREATE TRIGGER guard BEFORE {event} ON {table} FOR EACH ROW IF {condition} THEN
                 SIGNAL SQLSTATE '45000' SET MESSAGE_TEXT = '{}'; END IF",
                message.unwrap_or_default()
            ),
        ));
    }

    pub fn load(&self, writes: &[Write], create: bool) -> Box<dyn Target> {
        load(json!({ "url": self.url(), "lock_timeout": "200ms" }), self.folder.path(), writes, create).unwrap()
    }

    /// A target for tables that are there.
    pub fn target(&self, writes: &[Write]) -> Box<dyn Target> {
        let target = self.load(writes, false);
        target.inspect(&context()).unwrap();
        target
    }

    pub fn creating(&self, writes: &[Write]) -> Box<dyn Target> {
        let target = self.load(writes, true);
        target.inspect(&context()).unwrap();
        target.prepare(&context()).unwrap();
        target
    }
}

/// The target, or the first mistake.
pub fn load(
    settings: serde_json::Value,
    folder: &Path,
    writes: &[Write],
    create: bool,
) -> Result<Box<dyn Target>, String> {
    let (settings, mut mistakes) = (serde_json::from_value::<SqlSettings>(settings).unwrap(), Mistakes::default());
    let writes = writes.iter().map(|write| (write.clone(), WriteSettings { create, timezone: None })).collect();
    settings.load(writes, folder, &mut mistakes).ok_or_else(|| mistakes.found()[0].message.clone())
}

pub fn inspection_error(target: &dyn Target) -> Error {
    target.inspect(&context()).err().expect("the inspection should fail")
}

/// A write of text columns under the key `id`.
pub fn write(to: &str, values: &[&str]) -> Write {
    replay::write(to, "id", &values.iter().map(|name| (*name, Kind::Text)).collect::<Vec<_>>(), None)
}

/// The write, with the active flag `active`.
pub fn flagged(write: Write) -> Write {
    Write { active_flag: replay::write("", "", &[], Some("active")).active_flag, ..write }
}

/// The write, with `locale` as a further key.
pub fn localised(mut write: Write) -> Write {
    write.key.push(Column::new("locale", Kind::Text));
    write
}

fn cells(text: &str) -> RowBuf {
    let cell = |text| match text {
        "NULL" => Cell::Null,
        "KEEP" => Cell::Keep,
        _ => Cell::Value(text),
    };
    text.split_terminator('|').map(cell).collect()
}

/// Changes such as `0 a|en = x|NULL|KEEP`: the write, the key and the values. `+` in place of `=` also activates,
/// `-` deactivates and `x` deletes. Neighbours whose keys start alike are one item.
pub fn batch(lines: impl IntoIterator<Item = impl AsRef<str>>) -> Batch {
    let (mut batch, mut item, mut last) = (Batch::default(), 0, String::new());
    for line in lines {
        let mut words = line.as_ref().splitn(4, ' ');
        let [write, key, sign, values] = [(); 4].map(|()| words.next().unwrap_or_default());
        let id = key.split('|').next().unwrap();
        item += u32::from(std::mem::replace(&mut last, id.into()) != id);
        let action = match sign {
            "=" => Action::Write,
            "+" => Action::WriteAndActivate,
            "-" => Action::Deactivate,
            _ => Action::Delete,
        };
        let (write, key, values) = (write.parse().unwrap(), cells(key), cells(values));
        batch.push(&Change { item, write, action, presence: Presence::Unknown, key: key.row(), values: values.row() });
    }
    batch
}

pub struct Sent {
    pub batch: Batch,
    pub before: Rows,
    pub verdicts: Vec<Verdict>,
}

impl Sent {
    pub fn refused(&self) -> Vec<usize> {
        let is_refused = |verdict: &Verdict| matches!(verdict, Verdict::Refused(_) | Verdict::Conflict(_));
        assert!(self.verdicts.iter().all(|verdict| matches!(verdict, Verdict::Landed { .. }) || is_refused(verdict)));
        (0..self.verdicts.len()).filter(|&n| is_refused(&self.verdicts[n])).collect()
    }

    pub fn problem(&self, n: usize) -> &Problem {
        let (Verdict::Refused(problem) | Verdict::Conflict(problem)) = &self.verdicts[n] else {
            panic!("{n} got {:?}", self.verdicts[n])
        };
        problem
    }
}

pub fn connect(target: &dyn Target) -> Box<dyn Connection> {
    target.connect(&context()).unwrap()
}

/// Stages and commits the batch, or as much of it as the target stages.
pub fn commit(connection: &mut dyn Connection, batch: &Batch) -> Sent {
    let mut staged = connection.stage(&context(), batch).unwrap();
    let mut verdicts = vec![Verdict::Open; staged.changes()];
    staged.commit(&context(), &mut verdicts).unwrap();
    Sent { batch: batch.iter().take(verdicts.len()).collect(), before: staged.ticket().before.clone(), verdicts }
}

pub fn send(target: &dyn Target, lines: impl IntoIterator<Item = impl AsRef<str>>) -> Sent {
    let batch = batch(lines);
    let sent = commit(connect(target).as_mut(), &batch);
    assert_eq!(sent.batch.len(), batch.len(), "small rows are staged all at once");
    sent
}

/// What the first write has under each key.
pub fn read(target: &dyn Target, keys: &[&str], columns: &[Column]) -> Vec<String> {
    let mut rows = Rows::default();
    keys.iter().for_each(|key| rows.push(&cells(key).row()));
    let show = |found| match found {
        Found::Row { values, .. } => values.row().to_string(),
        other => format!("{other:?}"),
    };
    connect(target).lookup().unwrap().read(&context(), 0, &rows, columns).unwrap().into_iter().map(show).collect()
}
