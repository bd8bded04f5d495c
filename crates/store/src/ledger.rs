//! The ledger's statements, on PostgreSQL.

use std::collections::HashMap;

use bydawn_core::{Error, ErrorKind, OrFail, Result};
use bydawn_ledger::backend::{Database, Durability, EachRow, Value};
use bytes::BytesMut;
use futures_util::future::{join3, try_join_all};
use futures_util::{FutureExt, TryStreamExt};
use tokio_postgres::types::{IsNull, ToSql, Type, to_sql_checked};
use tokio_postgres::{Row, RowStream, Statement};

use crate::lock_keys::LockKeys;
use crate::server::Connection;

const MOST_PREPARED: usize = 64;
/// What is queued is sent when it has this many statements, or this many bytes.
const FULL_QUEUE: (usize, usize) = (500, 1 << 20);

/// Adapts the ledger's tables to PostgreSQL. Texts get the collation `C`, to sort as in SQLite. Blobs are compressed
/// already, so the server must not compress them. No index holds a record's key, which may be too long for an index.
const TUNE: &str = r#"
    DROP INDEX IF EXISTS findings_by_closer;
    DO $$ DECLARE it record; BEGIN
        FOR it IN SELECT attrelid::regclass AS relation, attname, atttypid
            FROM pg_attribute JOIN pg_class c ON c.oid = attrelid JOIN pg_namespace n ON n.oid = relnamespace
            WHERE nspname = current_schema() AND relkind = 'r' AND relname <> 'lease'
            AND atttypid IN ('text'::regtype, 'bytea'::regtype)
        LOOP
            EXECUTE format('ALTER TABLE %s ALTER %I %s', it.relation, it.attname,
                CASE it.atttypid WHEN 'text'::regtype THEN 'TYPE text COLLATE "C"' ELSE 'SET STORAGE EXTERNAL' END);
        END LOOP;
    END $$;
    CREATE INDEX findings_by_closer ON findings (destination, closed_by)"#;

/// The ledger never reconnects. Once its connection is lost, every call fails as if the process had been killed: the
/// server may have lost the latest commits, or another process may have taken the job over.
pub(crate) struct PostgresLedger {
    prepared: HashMap<String, Statement>,
    queued: Vec<(Statement, Vec<Parameter<'static>>)>,
    queued_bytes: usize,
    connection: Connection,
    keys: LockKeys,
    is_in_transaction: bool,
}

#[derive(Debug)]
enum Parameter<'a> {
    Plain(Value<'a>),
    Text(String),
    Bytes(Vec<u8>),
}

impl Parameter<'_> {
    fn owned(value: &Value<'_>) -> Parameter<'static> {
        match *value {
            Value::Null => Parameter::Plain(Value::Null),
            Value::Number(number) => Parameter::Plain(Value::Number(number)),
            Value::Text(text) => Parameter::Text(text.to_owned()),
            Value::Bytes(bytes) => Parameter::Bytes(bytes.to_vec()),
        }
    }
}

impl ToSql for Parameter<'_> {
    fn to_sql(&self, kind: &Type, out: &mut BytesMut) -> Result<IsNull, Box<dyn std::error::Error + Send + Sync>> {
        let value = match self {
            Self::Plain(value) => *value,
            Self::Text(text) => Value::Text(text),
            Self::Bytes(bytes) => Value::Bytes(bytes),
        };
        match value {
            Value::Null => Ok(IsNull::Yes),
            Value::Number(number) => number.to_sql_checked(kind, out),
            Value::Text(text) => text.replace('\0', "␀").to_sql_checked(kind, out),
            Value::Bytes(bytes) => bytes.to_sql_checked(kind, out),
        }
    }

    fn accepts(_: &Type) -> bool {
        true
    }

    to_sql_checked!();
}

fn values(row: &Row) -> Result<Vec<Value<'_>>> {
    let value = |(n, column): (usize, &tokio_postgres::Column)| match *column.type_() {
        Type::INT8 => row.try_get::<_, Option<i64>>(n).map(|it| it.map_or(Value::Null, Value::Number)),
        Type::BYTEA => row.try_get::<_, Option<&[u8]>>(n).map(Value::from),
        _ => row.try_get::<_, Option<&str>>(n).map(Value::from),
    };
    let values: Result<_, tokio_postgres::Error> = row.columns().iter().enumerate().map(value).collect();
    values.or_fail("reading the ledger")
}

/// Makes a passing error lasting, since another try would use the same lost connection.
fn as_lasting(error: Error) -> Error {
    match error.kind() {
        ErrorKind::Passing => error.with_kind(ErrorKind::Lasting).with_hint("The next run goes on at the checkpoint"),
        _ => error,
    }
}

impl PostgresLedger {
    pub fn new(mut connection: Connection, keys: LockKeys) -> Self {
        connection.use_long_timeout();
        Self {
            prepared: HashMap::new(),
            queued: Vec::new(),
            queued_bytes: 0,
            connection,
            keys,
            is_in_transaction: false,
        }
    }

    fn prepare(&mut self, sql: &str) -> Result<Statement> {
        if let Some(statement) = self.prepared.get(sql) {
            return Ok(statement.clone());
        }
        let prepared = self.connection.with(|link| link.call(link.client().prepare(&sql.replace('?', "$"))));
        if self.prepared.len() == MOST_PREPARED {
            self.prepared.clear();
        }
        Ok(self.prepared.entry(sql.to_owned()).or_insert(prepared.map_err(as_lasting)?).clone())
    }

    /// Outside a transaction, the statement gets a guarded one of its own, at no cost in round trips.
    fn start_query(&mut self, sql: &str, parameters: &[Value<'_>]) -> Result<RowStream> {
        self.flush()?;
        let statement = self.prepare(sql)?;
        let parameters = parameters.iter().copied().map(Parameter::Plain);
        let begin = (!self.is_in_transaction).then(|| self.connection.begin_statements());
        let rows = self.connection.with(|link| {
            let client = link.client();
            let query = client.query_raw(&statement, parameters);
            let Some(begin) = &begin else { return link.call(query) };
            // A request is sent when it is first polled. The commit is not awaited, as its answer follows the rows.
            let commit = async { drop(client.batch_execute("COMMIT").now_or_never()) };
            link.call(join3(client.batch_execute(begin), query, commit).map(|(begun, rows, ())| begun.and(rows)))
        });
        rows.map_err(as_lasting)
    }

    fn end_transaction(&mut self, sql: &str) -> Result<()> {
        self.is_in_transaction = false;
        self.connection.end_transaction(sql).map_err(as_lasting)
    }

    /// Sends all that is queued, in order, without waiting for each answer.
    fn flush(&mut self) -> Result<()> {
        let queued = std::mem::take(&mut self.queued);
        self.queued_bytes = 0;
        if queued.is_empty() {
            return Ok(());
        }
        let sent = self.connection.with(|link| {
            link.call(try_join_all(
                queued.iter().map(|(statement, values)| link.client().execute_raw(statement, values)),
            ))
        });
        sent.map(drop).map_err(as_lasting)
    }
}

impl Database for PostgresLedger {
    fn has_table(&mut self, name: &str) -> Result<bool> {
        self.flush()?;
        self.connection.has_table(None, name).map_err(as_lasting)
    }

    fn execute_script(&mut self, sql: &str) -> Result<()> {
        self.flush()?;
        self.connection.run(sql).map_err(as_lasting)
    }

    fn execute(&mut self, sql: &str, parameters: &[Value<'_>]) -> Result<u64> {
        if !self.is_in_transaction {
            self.begin(Durability::Now)?;
            let outcome = self.execute(sql, parameters).and_then(|rows| self.commit().map(|()| rows));
            return outcome.inspect_err(|_| drop(self.roll_back()));
        }
        self.flush()?;
        let statement = self.prepare(sql)?;
        let parameters = parameters.iter().copied().map(Parameter::Plain);
        self.connection.with(|link| link.call(link.client().execute_raw(&statement, parameters))).map_err(as_lasting)
    }

    fn query(&mut self, sql: &str, parameters: &[Value<'_>], each: &mut EachRow<'_>) -> Result<()> {
        let mut rows = Box::pin(self.start_query(sql, parameters)?);
        while let Some(row) = self.connection.with(|link| link.call(rows.try_next())).map_err(as_lasting)? {
            each(&values(&row)?)?;
        }
        Ok(())
    }

    fn begin(&mut self, durability: Durability) -> Result<()> {
        let no_sync = if durability == Durability::Later { "SET LOCAL synchronous_commit = off;" } else { "" };
        let begun =
            self.execute_script(&format!("BEGIN; {no_sync} SELECT pg_advisory_xact_lock({})", self.keys.writer()));
        self.is_in_transaction = true;
        begun.inspect_err(|_| drop(self.roll_back()))
    }

    fn commit(&mut self) -> Result<()> {
        self.flush()?;
        self.end_transaction("COMMIT")
    }

    fn roll_back(&mut self) -> Result<()> {
        self.queued.clear();
        self.end_transaction("ROLLBACK")
    }

    fn queue(&mut self, sql: &str, parameters: &[Value<'_>]) -> Result<()> {
        let statement = self.prepare(sql)?;
        for value in parameters {
            self.queued_bytes += match value {
                Value::Text(text) => text.len(),
                Value::Bytes(bytes) => bytes.len(),
                _ => 0,
            };
        }
        self.queued.push((statement, parameters.iter().map(Parameter::owned).collect()));
        if self.queued.len() < FULL_QUEUE.0 && self.queued_bytes < FULL_QUEUE.1 { Ok(()) } else { self.flush() }
    }

    fn tune(&mut self) -> Result<()> {
        self.execute_script(TUNE)
    }

    /// `CLUSTER` rewrites a table as `VACUUM FULL` does, and may follow the guard in its transaction. The statistics
    /// have sampled values too. Each table has a transaction of its own, so that no reader meets a deadlock.
    fn compact(&mut self, tables: &[&str]) -> Result<()> {
        tables.iter().try_for_each(|table| {
            self.execute_script(&format!(
                "DO $$ DECLARE it record; BEGIN
                     FOR it IN SELECT relname FROM pg_index JOIN pg_class ON oid = indexrelid
                         WHERE indrelid = '{table}'::regclass AND indisprimary
                     LOOP EXECUTE format('CLUSTER {table} USING %I', it.relname); END LOOP;
                 END $$; ANALYZE {table}"
            ))
        })
    }
}
