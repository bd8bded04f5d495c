use std::path::Path;

use bydawn_core::Retry;
use bydawn_core::settings::{Mistakes, Period, Secret};
use bydawn_core::source::Source;
use schemars::JsonSchema;
use serde::Deserialize;

use super::mysql::MysqlReader;
use super::postgres::PostgresReader;
use super::query::Query;
use super::reader::Reader;
use super::snapshot::QuerySource;
use super::sqlite::SqliteReader;
use crate::location::Location;
use crate::session::Timeouts;

/// A query of a SQLite file, or of a database of PostgreSQL, MySQL or MariaDB.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
pub struct QuerySettings {
    /// `sqlite:erp.db`, relative to the job file, `postgres://user@host/database` or `mysql://user@host/database`,
    /// as for a SQL target.
    url: String,
    /// The server's password, which needs no percent-encoding here. By default the one in `url`, if any.
    password: Option<Secret>,
    /// One statement that only reads. `{{since}}` and `{{night}}` are bound as parameters.
    query: String,
    /// How long to wait for a file or table that another program has locked, before the try counts as failed.
    /// Default: `30s`.
    lock_timeout: Option<Period>,
    /// How long to wait for a server's first rows, or for its next ones. Default: `10m`.
    timeout: Option<Period>,
    /// How a failed query is tried again, from its first row.
    #[serde(default)]
    retry: Retry,
}

impl QuerySettings {
    /// Checks the settings. Paths are relative to `folder`, and the scope of `mistakes` is `[source]`.
    pub fn load(self, folder: &Path, mistakes: &mut Mistakes) -> Option<impl Source + use<>> {
        let timeouts = Timeouts::new(self.lock_timeout, self.timeout);
        let reader: Box<dyn Reader> =
            match mistakes.take(&["url"], Location::parse(&self.url, self.password, folder))? {
                Location::Sqlite(path) => Box::new(SqliteReader::new(path, timeouts)),
                Location::Postgres(address) => Box::new(PostgresReader::new(address, timeouts)),
                Location::Mysql(address) => Box::new(MysqlReader::new(address, timeouts)),
            };
        let query = mistakes.take(&["query"], Query::parse(&self.query, reader.dialect()))?;
        Some(QuerySource::new(reader, query, self.retry))
    }
}
