//! What each database has to provide.

use std::ops::Range;
use std::time::Duration;

use bydawn_core::{Context, Error, Kind, Problem, Result, Row, Rows, Stop};

use crate::binding::{Binding, Place};
use crate::name::TableName;
use crate::plan::{Item, Plan, Step};
use crate::schema::{Table, TableColumn};

#[derive(Clone, Copy, Debug)]
pub struct Timeouts {
    pub lock: Duration,
    pub answer: Duration,
}

pub trait Database: Send + Sync {
    fn identity(&self) -> String;

    fn most_writers(&self) -> usize {
        1
    }

    /// `None` if the database is a file that is not there, and `create` is off.
    fn connect(&self, stop: &Stop, create: bool) -> Result<Option<Box<dyn Session>>>;

    /// Says why no table can have this name.
    fn check_name(&self, name: &TableName) -> Result<()>;

    /// A column that keeps every value of `kind` exactly.
    fn column_for(&self, name: &str, kind: Kind) -> Result<TableColumn>;
}

/// One connection. After an [`Error`] it is dropped, which rolls its transaction back.
pub trait Session: Send {
    /// Makes the calls that follow end soon after the context's stop says so, and write only under its lease.
    fn watch(&mut self, cx: &Context) -> Result<()>;

    /// Ends or outwaits the write transactions of earlier holders of the lease with this key.
    fn evict(&mut self, key: i64) -> Result<()>;

    fn describe(&mut self, name: &TableName) -> Result<Lookup>;

    /// To write under a lease, it takes a lock that `evict` can find, and only then confirms the lease.
    fn begin(&mut self, access: Access) -> Result<()>;

    fn run(&mut self, sql: &str) -> Result<(), Fault>;

    /// The rows under `keys`, as [stored](crate::stored) cells. With [`Access::Write`] they stay locked.
    fn fetch(&mut self, binding: &Binding, keys: &[Row<'_>], places: &[&Place], access: Access) -> Result<Images>;

    /// The first row of `places` past the key `after`, and so on up to `limit`, in the order of the key's index.
    fn page(&mut self, binding: &Binding, places: &[&Place], after: Option<Row<'_>>, limit: usize) -> Result<Rows>;

    /// Takes all the steps in bulk, or else none of them and says `false`. Each must change exactly one row.
    fn attempt(&mut self, plan: &Plan<'_>, steps: &[&Step<'_>]) -> Result<bool>;

    /// Takes the steps of every item that the database accepts whole, and returns the others' numbers and reasons.
    fn isolate(&mut self, plan: &Plan<'_>, items: &[Item<'_>]) -> Result<Vec<(usize, Problem)>>;

    /// How a column that [holds another type](crate::schema::Holds::Other) would give `values` back.
    fn respell(&mut self, _place: &Place, values: Vec<String>) -> Result<Vec<String>> {
        Ok(values)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Access {
    Read,
    Write,
}

pub enum Lookup {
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
    /// Parts a refusal, which is an answer, from an error.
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

/// The rows that a look-up found, by the position of their keys.
pub struct Images {
    rows: Rows,
    slots: Vec<Image<usize>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Image<T> {
    Absent,
    One(T),
    Several,
}

impl Images {
    pub fn new(keys: usize) -> Self {
        Self { rows: Rows::default(), slots: vec![Image::Absent; keys] }
    }

    pub fn add(&mut self, key: usize, row: &Row<'_>) {
        self.slots[key] = if self.slots[key] == Image::Absent { Image::One(self.rows.len()) } else { Image::Several };
        self.rows.push(row);
    }

    pub fn forget(&mut self, keys: Range<usize>) {
        self.slots[keys].fill(Image::Absent);
    }

    pub fn get(&self, key: usize) -> Image<Row<'_>> {
        match self.slots[key] {
            Image::Absent => Image::Absent,
            Image::One(row) => Image::One(self.rows.get(row)),
            Image::Several => Image::Several,
        }
    }
}
