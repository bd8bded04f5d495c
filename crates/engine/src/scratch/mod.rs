//! Working data that grows with the feed. It moves to unnamed files, so that memory does not grow.

mod map;
mod sort;

use std::fs::File;
use std::path::{Path, PathBuf};

use bydawn_core::{OrFail, Result};

pub(crate) use map::SpillMap;
pub(crate) use sort::Sorter;

const DOING: &str = "using a scratch file in the state folder";

/// Where scratch files go: beside the ledger, since the system's temporary folder may itself be memory.
#[derive(Clone, Debug)]
pub(crate) struct Scratch(PathBuf);

impl Scratch {
    pub fn new(folder: &Path) -> Self {
        Self(folder.to_owned())
    }

    fn file(&self) -> Result<File> {
        tempfile::tempfile_in(&self.0).or_fail(DOING)
    }
}
