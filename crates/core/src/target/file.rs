//! A write that goes to a file, which is written whole from the ledger once a run has done all its other work.
//!
//! The commits of such a target land nothing by themselves: its rows are those that the ledger's log has.

use std::fs::File;

use schemars::JsonSchema;
use serde::Deserialize;

use crate::{Column, Context, Result, Row};

/// Which rows a file has.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Content {
    #[default]
    All,
    Changes,
}

#[derive(Clone, Debug, Default)]
pub struct FileRules {
    pub content: Content,
    /// For changes: a further boolean column, which is true for a row that is gone.
    pub deleted_column: Option<String>,
    /// For changes: whether a file that its reader has not removed keeps its rows, even on a later night.
    pub keeps_unread: bool,
}

pub trait OutputFile: Send + Sync {
    fn rules(&self) -> &FileRules;

    /// Its name for the context's night. `run` is what stands for the run in a name.
    fn name(&self, cx: &Context, run: &str) -> String;

    fn exists(&self, cx: &Context, name: &str) -> Result<bool>;

    /// Begins the file's content in `scratch`, which is an empty file on this machine.
    fn draft(&self, columns: &[Column], scratch: File) -> Result<Box<dyn Draft>>;

    /// Puts a finished draft in the place of any file with that name, durably, and whole or not at all.
    fn publish(&self, cx: &Context, name: &str, content: &File) -> Result<()>;
}

pub trait Draft {
    /// Takes a cell for each column.
    fn push(&mut self, row: Row<'_>) -> Result<()>;

    fn finish(self: Box<Self>) -> Result<File>;
}
