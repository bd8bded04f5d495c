//! What each database has to provide.

use std::time::Duration;

use bydawn_core::settings::Period;
use bydawn_core::target::{Address, ServerFacts};
use bydawn_core::{Column, Context, Error, Kind, Problem, Result, Row, Rows, Stop};

use crate::binding::Binding;
use crate::field::Field;
use crate::matches::Matches;
use crate::name::TableName;
use crate::schema::{Sequence, Table, TableColumn};
use crate::script::{Item, Script, Step};
use crate::time_spelling::TimeSpelling;

#[derive(Clone, Copy, Debug)]
pub struct Timeouts {
    pub lock: Duration,
    pub answer: Duration,
}

impl Timeouts {
    /// From the settings `lock_timeout` and `timeout`.
    pub fn new(lock: Option<Period>, answer: Option<Period>) -> Self {
        Self { lock: lock.unwrap_or(Period::seconds(30)).0, answer: answer.unwrap_or(Period::seconds(600)).0 }
    }

    /// At least one, since zero would mean for ever to PostgreSQL.
    pub fn lock_millis(&self) -> u128 {
        self.lock.as_millis().clamp(1, i32::MAX as u128)
    }

    /// Rounded up, and within what MySQL takes.
    pub fn lock_seconds(&self) -> u128 {
        self.lock_millis().div_ceil(1000)
    }
}

/// A file or a server, which need not be reachable.
pub trait Database: Send + Sync {
    fn address(&self) -> Address;

    /// How many transactions can usefully write at once.
    fn most_writers(&self) -> usize {
        1
    }

    /// `None` if the database is a file that is not there, and `create` is off.
    fn connect(&self, stop: &Stop, create: bool) -> Result<Option<Box<dyn Session>>>;

    /// The error for a `connect` that gave `None`.
    fn no_file(&self) -> Error {
        Error::lasting(format!("the file of {} is not there", self.address().name))
            .with_hint("Check the target's `url`, or set `create = true` on every write")
    }

    /// Says why no table can have this name.
    fn check_name(&self, name: &TableName) -> Result<()>;

    /// A column that keeps every value of `kind` exactly.
    fn column_for(&self, name: &str, kind: Kind) -> Result<TableColumn>;

    /// The same for a field that may be a list. A database without arrays keeps a list as JSON.
    fn new_column(&self, name: &str, field: &Column) -> Result<TableColumn> {
        self.column_for(name, field.whole_kind())
    }

    /// Changes columns that `column_for` gave, so that together they can be a new table's primary key.
    fn adapt_key(&self, _key: &mut [TableColumn]) {}
}

/// One connection. After an [`Error`] it is dropped, which rolls its transaction back.
pub trait Session: Send {
    /// Makes the calls that follow end soon after the context's stop says so, and write only under its lease.
    fn watch(&mut self, cx: &Context) -> Result<()>;

    /// Ends or outwaits the write transactions of earlier holders of the lease with this key.
    fn evict(&mut self, key: i64) -> Result<()>;

    /// What the server says about itself, without the tables. A file has nothing to say.
    fn server(&mut self) -> Result<ServerFacts> {
        Ok(ServerFacts::default())
    }

    fn describe(&mut self, name: &TableName) -> Result<Described>;

    /// The spellings, other than bydawn's own, of the dates or times in a column that compares them as text.
    fn time_spellings(&mut self, _table: &Table, _column: &TableColumn, _kind: Kind) -> Result<Vec<TimeSpelling>> {
        Ok(Vec::new())
    }

    /// To write under a lease, it takes a lock that `evict` can find, and only then confirms the lease.
    fn begin(&mut self, access: Access) -> Result<()>;

    fn run(&mut self, sql: &str) -> Result<(), Fault>;

    /// The rows under the first of `keys`, as [stored](crate::stored) cells.
    ///
    /// It answers for at least one key, and stops before the rows would take much more than `room` bytes.
    fn fetch(&mut self, search: &Search<'_>, keys: &[Row<'_>], room: usize) -> Result<Matches>;

    /// The `fields` of up to `limit` rows past the stored key `after`, in the order of the key's index.
    fn page(&mut self, binding: &Binding, fields: &[Field], after: Option<Row<'_>>, limit: usize) -> Result<Rows>;

    /// Takes all the steps in bulk, or else none of them and says `false`. Each must change exactly one row.
    fn attempt(&mut self, script: &Script<'_>, steps: &[&Step<'_>]) -> Result<bool>;

    /// Takes the steps of every item that the database accepts whole, and returns the others' numbers and reasons.
    /// An item that needs an earlier one of the list is accepted.
    fn isolate(&mut self, script: &Script<'_>, items: &[Item<'_>]) -> Result<Vec<(usize, Problem)>>;

    /// Makes sure that a sequence of this database gives neither `number` nor any before it. A rollback leaves it so.
    fn pass(&mut self, _sequence: &Sequence, _number: i64) -> Result<()> {
        Ok(())
    }

    /// How a column that [holds another type](crate::schema::Storage::Other) would give `values` back.
    fn respell(&mut self, _place: &Field, values: Vec<String>) -> Result<Vec<String>> {
        Ok(values)
    }
}

impl dyn Session + '_ {
    /// Takes every step of the script at once, or none, and says which.
    pub fn write_all(&mut self, script: &Script<'_>) -> Result<bool> {
        let steps = script.in_bulk_order(script.steps().iter());
        Ok(steps.is_empty() || self.attempt(script, &steps)?)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Access {
    Read,
    Write,
}

/// What to fetch of a write's rows.
pub struct Search<'a> {
    pub binding: &'a Binding,
    pub fields: &'a [Field],
    pub lock: Lock,
}

/// What the rows that were fetched stay locked for. In SQLite, a transaction that writes locks them all anyway.
#[derive(Clone, Copy)]
pub enum Lock {
    None,
    Update,
    /// This also keeps others from adding rows that refer to them, which the delete would cascade to.
    Delete,
}

/// What a database has under a table's name.
pub enum Described {
    Found(Table),
    /// With the quoted name to create it under, and the names of the tables that are there.
    Missing {
        sql: String,
        others: Vec<String>,
    },
}

/// Why a statement failed: for its data, or for anything else.
#[derive(Debug)]
pub enum Fault {
    Refusal(Problem),
    Error(Error),
}

impl Fault {
    /// Tells a refusal, which is an answer, from an error.
    pub fn refusal(outcome: Result<(), Fault>) -> Result<Option<Problem>> {
        match outcome {
            Ok(()) => Ok(None),
            Err(Fault::Refusal(problem)) => Ok(Some(problem)),
            Err(Fault::Error(error)) => Err(error),
        }
    }
}

impl From<Error> for Fault {
    fn from(error: Error) -> Self {
        Fault::Error(error)
    }
}

/// For a refusal that no item can be blamed for. Its reason may quote a value, so it is left out.
impl From<Fault> for Error {
    fn from(fault: Fault) -> Self {
        match fault {
            Fault::Refusal(_) => Error::lasting("the database refused a statement for the data that it holds"),
            Fault::Error(error) => error,
        }
    }
}
