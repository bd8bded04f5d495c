//! A list, beside the ledger, of the tables that a job writes to.
//!
//! A run looks for the other jobs that share its tables. With these lists it need not open every ledger of the folder.

use std::fs;
use std::io::Write;
use std::path::Path;

use bydawn_core::{OrFail, Result};

use super::folder::private_file;
use super::handle::State;
use crate::id::Id;

const TABLES: &str = "tables";

/// A name may hold any character, so a line has its hash.
fn line(table: &str) -> String {
    Id::of(table.to_lowercase()).to_string()
}

fn read(folder: &Path) -> String {
    fs::read_to_string(folder.join(TABLES)).unwrap_or_default()
}

impl State {
    /// Lets the other jobs in the same folder know the job's tables. The state must be locked.
    pub fn note_tables(&self) -> Result<()> {
        self.folder.as_ref().map_or(Ok(()), |folder| note(folder, &self.tables))
    }
}

/// Adds those that the list lacks. It must be called before anything is delivered to them.
fn note(folder: &Path, tables: &[String]) -> Result<()> {
    let known = read(folder);
    let new = tables.iter().map(|table| line(table)).filter(|line| known.lines().all(|it| it != line));
    let new: String = new.map(|line| format!("\n{line}")).collect();
    if new.is_empty() {
        return Ok(());
    }
    let file = private_file().create(true).open(folder.join(TABLES));
    file.and_then(|mut file| file.write_all(new.as_bytes()).and_then(|()| file.sync_data()))
        .or_fail(format_args!("writing to the state in {}", folder.display()))
}

/// Whether the job of the state in `folder` may have written to any of these tables. One without a list may have.
pub fn may_have_written(folder: &Path, tables: &[String]) -> bool {
    let known = read(folder);
    known.is_empty() || tables.iter().map(|table| line(table)).any(|line| known.lines().any(|it| it == line))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_job_may_have_written_to_all_that_it_ever_named_or_to_anything_if_it_has_no_list() {
        let folder = tempfile::tempdir().unwrap();
        let may_have = |table: &str| may_have_written(folder.path(), &[table.to_owned()]);
        assert!(may_have("prices"));
        ["Products", "texts", "texts"].iter().for_each(|table| note(folder.path(), &[(*table).to_owned()]).unwrap());
        assert_eq!(["products", "texts", "prices"].map(may_have), [true, true, false]);
        assert_eq!(read(folder.path()).split_whitespace().count(), 2);
    }
}
