use std::path::Path;
use std::sync::Arc;

use bydawn_core::settings::{Mistakes, Period, Secret};
use bydawn_core::target::{Mode, Target, TargetSettings, Write};
use jiff::tz::TimeZone;
use schemars::JsonSchema;
use serde::Deserialize;

use crate::binding::TableWrite;
use crate::location::Location;
use crate::mysql::Mysql;
use crate::name::TableName;
use crate::postgres::Postgres;
use crate::session::{Database, Timeouts};
use crate::sqlite::Sqlite;
use crate::target::SqlTarget;
use crate::wall_clock::is_utc;

/// A SQLite file, or a database of PostgreSQL, MySQL or MariaDB.
#[derive(Clone, Deserialize, JsonSchema)]
pub struct SqlSettings {
    /// `sqlite:shop.db`, relative to the job file, `postgres://user:password@host:5432/database` or
    /// `mysql://user:password@host:3306/database`. A server's may end in `?sslmode=verify-full&sslrootcert=ca.pem`.
    url: String,
    /// The server's password, which needs no percent-encoding here. By default the one in `url`, if any.
    password: Option<Secret>,
    /// How long to wait for a file, table or row that another program has locked, before the try counts as failed.
    /// Default: `30s`.
    lock_timeout: Option<Period>,
    /// How long to wait for a server to answer a statement. Default: `10m`.
    timeout: Option<Period>,
    /// How many batches a server gets at once, 1 or 2, if no table has a trigger, foreign key, sequence or second
    /// unique index. Default: 2.
    concurrency: Option<usize>,
    #[serde(skip)]
    job_zone: Option<TimeZone>,
}

/// The keys of a write that only a SQL target takes.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
pub struct WriteSettings {
    /// Creates the table if it is missing, and a SQLite file with it. Default: `false`, so a missing table is an error.
    #[serde(default)]
    pub create: bool,
    /// The zone of the times in a column that keeps none (`timestamp`, or in MySQL `datetime`), such as
    /// `"Europe/Berlin"` or `"UTC"`. A `datetime` field needs it for such a column, unless the job's zone is UTC.
    pub timezone: Option<String>,
}

impl TargetSettings for SqlSettings {
    type WriteSettings = WriteSettings;

    fn set_job_zone(&mut self, zone: &TimeZone) {
        self.job_zone = Some(zone.clone());
    }

    fn load(
        self,
        writes: Vec<(Write, WriteSettings)>,
        folder: &Path,
        mistakes: &mut Mistakes,
    ) -> Option<Box<dyn Target>> {
        let asked = self.concurrency.unwrap_or(2);
        if !(1..=2).contains(&asked) {
            mistakes.note(&["concurrency"], "expected 1 or 2");
        }
        let implied_zone = self.job_zone.as_ref().is_none_or(is_utc).then_some(TimeZone::UTC);
        let database = mistakes.take(&["url"], self.database(folder));
        let check = |(write, settings): (Write, WriteSettings)| {
            mistakes.within(&["write", &write.position.to_string()], |mistakes| {
                let table = mistakes.take(&["to"], TableName::parse(&write.to))?;
                let unknown = |_| r#"expected a time zone such as "Europe/Berlin" or "UTC""#;
                let zone = match &settings.timezone {
                    Some(name) => Some(mistakes.take(&["timezone"], TimeZone::get(name).map_err(unknown))?),
                    None => implied_zone.clone(),
                };
                let is_single =
                    |name: &str| write.key.iter().chain(&write.values).any(|it| it.name == name && !it.list);
                if let Some(reference) = write.references.iter().find(|it| !is_single(&it.column)) {
                    let why = "in a database, only a whole column is resolved; write children to a table with `each`";
                    mistakes.note(&["resolve", &reference.column], why);
                    return None;
                }
                Some(TableWrite { table, write, create: settings.create, zone })
            })
        };
        let writes: Vec<Option<TableWrite>> = writes.into_iter().map(check).collect();
        let writes: Vec<TableWrite> = writes.into_iter().collect::<Option<_>>()?;
        let never_filled =
            |own: &&TableWrite| own.create && own.sharers(&writes).all(|other| other.write.mode == Mode::Update);
        if let Some(own) = writes.iter().find(never_filled) {
            let message = "`create` would make a table that stays empty, as `mode = \"update\"` adds no rows";
            mistakes.note(&["write", &own.write.position.to_string(), "create"], message);
            return None;
        }
        let database = database?;
        let connections = asked.clamp(1, database.most_writers());
        Some(Box::new(SqlTarget::new(database, writes, connections)))
    }
}

impl SqlSettings {
    fn database(self, folder: &Path) -> Result<Arc<dyn Database>, String> {
        let timeouts = Timeouts::new(self.lock_timeout, self.timeout);
        Ok(match Location::parse(&self.url, self.password, folder)? {
            Location::Sqlite(path) => Arc::new(Sqlite::new(path, timeouts)),
            Location::Postgres(address) => Arc::new(Postgres::new(address, timeouts)),
            Location::Mysql(address) => Arc::new(Mysql::new(address, timeouts)),
        })
    }
}
