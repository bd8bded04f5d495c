use std::collections::BTreeMap;

use rusqlite::types::Value;
use rusqlite::{Connection, params_from_iter};

/// A row. What is null is left out.
pub type Fields = BTreeMap<String, String>;

/// Rows in SQLite, so that a fake's query language can be run by a parser that is not ours.
pub struct Tables(Connection);

/// Text as an SQL literal.
pub fn quoted(text: &str) -> String {
    format!("'{}'", text.replace('\'', "''"))
}

impl Tables {
    pub fn new(schema: &str) -> Self {
        let db = Connection::open_in_memory().unwrap();
        db.execute_batch(schema).unwrap();
        Self(db)
    }

    pub fn execute(&self, sql: &str) {
        self.0.execute_batch(sql).unwrap();
    }

    pub fn select(&self, sql: &str) -> Result<Vec<Fields>, String> {
        let mut statement = self.0.prepare(sql).map_err(|error| error.to_string())?;
        let names: Vec<String> = statement.column_names().map(String::from).collect();
        let read = |row: &rusqlite::Row<'_>| {
            let field = |(n, name): (usize, &String)| match row.get_unwrap(n) {
                Value::Text(text) => Some((name.clone(), text)),
                Value::Integer(number) => Some((name.clone(), number.to_string())),
                _ => None,
            };
            Ok(names.iter().enumerate().filter_map(field).collect())
        };
        statement.query_map([], read).and_then(Iterator::collect).map_err(|error| error.to_string())
    }

    pub fn rows(&self, table: &str) -> Vec<Fields> {
        self.select(&format!("SELECT * FROM {table}")).unwrap()
    }

    /// The row ids of the rows that meet a condition.
    pub fn find(&self, table: &str, condition: &str) -> Vec<i64> {
        let rows = self.select(&format!("SELECT rowid AS n FROM {table} WHERE {condition}")).unwrap();
        rows.iter().map(|row| row["n"].parse().unwrap()).collect()
    }

    /// Updates a row, or makes one, and returns its row id.
    pub fn put(&self, table: &str, row: Option<i64>, values: &[(String, Option<String>)]) -> i64 {
        let row = row.unwrap_or_else(|| {
            self.execute(&format!("INSERT INTO {table} DEFAULT VALUES"));
            self.0.last_insert_rowid()
        });
        let settings: String = values.iter().map(|(name, _)| format!(", {name} = ?")).collect();
        let update = format!("UPDATE {table} SET rowid = rowid{settings} WHERE rowid = {row}");
        self.0.execute(&update, params_from_iter(values.iter().map(|(_, value)| value))).unwrap();
        row
    }

    /// Makes a row, as someone else than the job would.
    pub fn insert(&self, table: &str, values: &[(&str, &str)]) -> i64 {
        let values: Vec<_> = values.iter().map(|&(name, value)| (name.into(), Some(value.into()))).collect();
        self.put(table, None, &values)
    }
}
