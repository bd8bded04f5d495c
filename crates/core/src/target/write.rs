use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Column, Literal};

/// One `[[target.write]]`, in the target's own names. Several writes may go to one table.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Write {
    /// The table, object, record type or entity set.
    pub to: String,
    /// Which `[[target.write]]` of the job file this came from, counted from 0.
    pub position: usize,
    pub mode: Mode,
    /// The item's key, and then the locale if each locale has its own row.
    pub key: Vec<Column>,
    /// The other columns. Those that the job does not name are never touched.
    pub values: Vec<Column>,
    pub active_flag: Option<ActiveFlag>,
    /// The columns that `skip_if` will read.
    pub consulted: Vec<Column>,
}

/// Whether a write may create rows.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Mode {
    #[default]
    Upsert,
    Update,
}

/// The column that marks a row as active. A target writes `active` to every row that it knows it is creating.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ActiveFlag {
    pub column: String,
    pub active: Literal,
    pub inactive: Literal,
}
