//! What the ledger needs of a database. Its SQL is written to run on SQLite and PostgreSQL alike.

use bydawn_core::{OrFail, Result};
use jiff::civil::Date;

use crate::day::Day;
use crate::encoding::damaged;
use crate::id::Id;

#[derive(Clone, Copy, Debug)]
pub enum Value<'a> {
    Null,
    Number(i64),
    Text(&'a str),
    Bytes(&'a [u8]),
}

/// Whether a commit must survive a power cut. A later durable commit makes all earlier ones durable too.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Durability {
    Now,
    Later,
}

/// Parameters are written `?1`, `?2`.
pub trait Database: Send {
    fn has_table(&mut self, name: &str) -> Result<bool>;
    fn execute_script(&mut self, sql: &str) -> Result<()>;
    fn execute(&mut self, sql: &str, parameters: &[Value<'_>]) -> Result<u64>;
    fn query(&mut self, sql: &str, parameters: &[Value<'_>], each: &mut EachRow<'_>) -> Result<()>;
    /// Begins a transaction that no other writer overlaps.
    fn begin(&mut self, durability: Durability) -> Result<()>;

    /// The type of a primary key of 64 bits by which a table's rows are quickest to reach.
    fn integer_key(&self) -> &'static str {
        "BIGINT"
    }

    fn commit(&mut self) -> Result<()> {
        self.execute_script("COMMIT")
    }

    fn roll_back(&mut self) -> Result<()> {
        self.execute_script("ROLLBACK")
    }

    /// As `execute`, in a transaction, but it may be put off until the next other call, which then reports its failure.
    fn queue(&mut self, sql: &str, parameters: &[Value<'_>]) -> Result<()> {
        self.execute(sql, parameters).map(drop)
    }

    /// Called in the transaction that has made or changed the tables, to suit them to this database. It also
    /// makes the index `findings_by_closer`, which begins with `destination` and `closed_by`.
    fn tune(&mut self) -> Result<()>;

    /// Rewrites these tables' files without the bytes of what has been deleted. It is called outside a transaction.
    fn compact(&mut self, tables: &[&str]) -> Result<()>;
}

pub type EachRow<'f> = dyn FnMut(&[Value<'_>]) -> Result<()> + 'f;

impl dyn Database + '_ {
    pub(crate) fn rows<T>(
        &mut self,
        sql: &str,
        parameters: &[Value<'_>],
        mut read: impl FnMut(&[Value<'_>]) -> Result<T>,
    ) -> Result<Vec<T>> {
        let mut rows = Vec::new();
        self.query(sql, parameters, &mut |row| read(row).map(|row| rows.push(row)))?;
        Ok(rows)
    }

    /// The one number that a query gives; null or no row is zero.
    pub(crate) fn number(&mut self, sql: &str, parameters: &[Value<'_>]) -> Result<u64> {
        Ok(self.rows(sql, parameters, |row| row[0].number())?.pop().unwrap_or(0))
    }
}

impl<'a> Value<'a> {
    /// Null is zero.
    pub(crate) fn number(self) -> Result<u64> {
        match self {
            Value::Null => Ok(0),
            Value::Number(number) => u64::try_from(number).map_err(|_| damaged()),
            _ => Err(damaged()),
        }
    }

    pub(crate) fn text(self) -> Result<&'a str> {
        self.optional_text().ok_or_else(damaged)
    }

    pub(crate) fn optional_text(self) -> Option<&'a str> {
        if let Value::Text(text) = self { Some(text) } else { None }
    }

    pub(crate) fn bytes(self) -> Option<&'a [u8]> {
        if let Value::Bytes(bytes) = self { Some(bytes) } else { None }
    }

    pub(crate) fn id(self) -> Option<Id> {
        self.bytes()?.try_into().ok().map(Id::from_bytes)
    }

    pub(crate) fn day(self) -> Result<Date> {
        Ok(Day(self.number()? as u32).date())
    }

    pub(crate) fn optional_document<T: serde::de::DeserializeOwned>(self) -> Result<Option<T>> {
        self.optional_text().map(|_| self.document()).transpose()
    }

    pub(crate) fn document<T: serde::de::DeserializeOwned>(self) -> Result<T> {
        serde_json::from_str(self.text()?).map_err(|error| damaged().context(&error).with_source(error))
    }
}

/// The JSON that [`Value::document`] reads.
pub(crate) fn to_document(value: &impl serde::Serialize) -> Result<String> {
    serde_json::to_string(value).or_fail("writing to the ledger")
}

impl From<u64> for Value<'_> {
    fn from(number: u64) -> Self {
        Value::Number(i64::try_from(number).unwrap_or(i64::MAX))
    }
}

impl From<u32> for Value<'_> {
    fn from(number: u32) -> Self {
        Value::Number(number.into())
    }
}

impl From<Date> for Value<'_> {
    fn from(date: Date) -> Self {
        Day::from(date).0.into()
    }
}

impl<'a> From<&'a str> for Value<'a> {
    fn from(text: &'a str) -> Self {
        Value::Text(text)
    }
}

impl<'a> From<&'a String> for Value<'a> {
    fn from(text: &'a String) -> Self {
        Value::Text(text)
    }
}

impl<'a> From<&'a [u8]> for Value<'a> {
    fn from(bytes: &'a [u8]) -> Self {
        Value::Bytes(bytes)
    }
}

impl<'a, T: Into<Value<'a>>> From<Option<T>> for Value<'a> {
    fn from(value: Option<T>) -> Self {
        value.map_or(Value::Null, Into::into)
    }
}

macro_rules! values {
    ($($value:expr),* $(,)?) => { &[$($crate::database::Value::from($value)),*] };
}
pub(crate) use values;
