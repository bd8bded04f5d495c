//! The rows whose deactivation waits for approval. They may be all of a table, so they are kept as pages of keys.

use bydawn_core::{Result, Row};
use jiff::civil::Date;
use serde::{Deserialize, Serialize};

use super::entry::Streak;
use super::open::Queue;
use crate::database::{Database, Durability, to_document, values};
use crate::encoding::{damaged, push_block, put_bytes, read_blocks};
use crate::id::Id;
use crate::ledger::Ledger;
use crate::run::Run;

const PAGE: usize = 256 << 10;

#[derive(Clone, Debug)]
pub struct BlockedRow<'a> {
    /// The write's table.
    pub to: &'a str,
    pub item_key: Row<'a>,
    /// Empty unless the write has a row for each locale.
    pub locale: &'a str,
}

impl BlockedRow<'_> {
    fn encode(&self, out: &mut Vec<u8>) {
        [self.to, self.item_key.packed(), self.locale].into_iter().for_each(|text| put_bytes(out, text));
    }

    /// Names the row's remark.
    pub(crate) fn id(&self) -> Id {
        let mut bytes = Vec::new();
        self.encode(&mut bytes);
        Id::of(bytes)
    }
}

/// One run's blocked rows. Stored as JSON.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct BlockedList {
    pub run: u64,
    pub night: Date,
    pub reason: String,
    /// For how long deactivation has been blocked.
    pub streak: Streak,
    /// Each page's name and its number of rows. A page is named by its content, so equal lists share their pages.
    pub pages: Vec<(String, u64)>,
}

impl BlockedList {
    /// The lists that meet a condition on `blocked_lists`, oldest first.
    pub fn select(db: &mut dyn Database, destination: u64, condition: &str) -> Result<Vec<Self>> {
        let sql = format!("SELECT document FROM blocked_lists WHERE destination = ?1 AND {condition} ORDER BY run");
        db.rows(&sql, values![destination], |row| row[0].document())
    }

    pub fn len(&self) -> u64 {
        self.pages.iter().map(|page| page.1).sum()
    }

    /// Gives the rows after the first `skip`, for as long as `each` returns true. `each` is free to use the ledger.
    pub fn rows(
        &self,
        ledger: &Ledger,
        mut skip: u64,
        mut each: impl FnMut(BlockedRow<'_>) -> Result<bool>,
    ) -> Result<()> {
        let mut goes_on = true;
        for (name, count) in &self.pages {
            if skip >= *count || !goes_on {
                skip = skip.saturating_sub(*count);
                continue;
            }
            let sql = "SELECT content FROM blocked_pages WHERE id = ?1";
            let page = ledger.database().rows(sql, values![name], |row| Ok(row[0].bytes().map(<[u8]>::to_vec)))?.pop();
            read_blocks(&page.flatten().ok_or_else(damaged)?, |mut from| {
                while goes_on && !from.is_empty() {
                    let row =
                        BlockedRow { to: from.text()?, item_key: Row::from_packed(from.text()?), locale: from.text()? };
                    match skip.checked_sub(1) {
                        Some(left) => skip = left,
                        None => goes_on = each(row)?,
                    }
                }
                Ok(())
            })?;
        }
        Ok(())
    }
}

/// Gathers rows into pages.
#[derive(Default)]
pub(crate) struct PageBuilder {
    page: Vec<u8>,
    rows: u64,
    stored: Vec<(String, u64)>,
}

impl PageBuilder {
    /// Returns whether the page is full.
    pub fn push(&mut self, row: &BlockedRow<'_>) -> bool {
        row.encode(&mut self.page);
        self.rows += 1;
        self.page.len() >= PAGE
    }

    pub fn store_page(&mut self, db: &mut dyn Database) -> Result<()> {
        if self.rows == 0 {
            return Ok(());
        }
        let name = Id::of(&self.page).to_string();
        let mut blob = Vec::new();
        push_block(&mut blob, &self.page);
        db.execute("INSERT INTO blocked_pages VALUES (?1, ?2) ON CONFLICT DO NOTHING", values![&name, &blob[..]])?;
        self.page.clear();
        self.stored.push((name, std::mem::take(&mut self.rows)));
        Ok(())
    }

    /// Stores the list with these pages, in place of any that an earlier attempt of its run made.
    pub fn finish(
        mut self,
        db: &mut dyn Database,
        destination: u64,
        closed_by: Option<u64>,
        list: BlockedList,
    ) -> Result<()> {
        self.store_page(db)?;
        db.execute("DELETE FROM blocked_lists WHERE run = ?1", values![list.run])?;
        if self.stored.is_empty() {
            return Ok(());
        }
        let list = BlockedList { pages: self.stored, ..list };
        let document = to_document(&list)?;
        let row = values![list.run, destination, closed_by, list.streak.first_seen, &document];
        db.execute("INSERT INTO blocked_lists VALUES (?1, ?2, ?3, ?4, ?5)", row).map(drop)
    }
}

/// Writes a run's list. Nothing shows until it is finished.
pub struct BlockedListWriter {
    queue: Queue,
    pages: PageBuilder,
}

impl BlockedListWriter {
    pub fn push(&mut self, row: &BlockedRow<'_>) -> Result<()> {
        if self.pages.push(row) {
            self.queue.ledger.write(Durability::Later, |db| self.pages.store_page(db))?;
        }
        Ok(())
    }

    /// The list takes the place of the one that was open.
    pub fn finish(self, reason: &str) -> Result<()> {
        let run = &self.queue.run;
        let earlier = self.queue.earlier_blocked_list()?;
        let streak = earlier.map_or_else(|| Streak::beginning_with(run), |list| list.streak.continued_by(run));
        let list = BlockedList { night: run.night, reason: reason.to_owned(), streak, ..BlockedList::default() };
        self.store(list)
    }

    fn store(self, list: BlockedList) -> Result<()> {
        let run = &self.queue.run;
        self.queue.ledger.write(Durability::Later, |db| {
            close_earlier_lists(db, run)?;
            self.pages.finish(db, run.destination, None, BlockedList { run: run.id, ..list })
        })
    }
}

pub(super) fn close_earlier_lists(db: &mut dyn Database, run: &Run) -> Result<()> {
    let sql = "UPDATE blocked_lists SET closed_by = ?1 WHERE destination = ?2 AND closed_by IS NULL AND run < ?1";
    db.execute(sql, values![run.id, run.destination]).map(drop)
}

impl Queue {
    pub fn begin_blocked_list(&self) -> BlockedListWriter {
        BlockedListWriter { queue: self.clone(), pages: PageBuilder::default() }
    }

    /// The list that was open when the run began.
    fn earlier_blocked_list(&self) -> Result<Option<BlockedList>> {
        let condition = format!("(closed_by IS NULL OR closed_by = {0}) AND run < {0}", self.run.id);
        Ok(BlockedList::select(self.ledger.database().as_mut(), self.run.destination, &condition)?.pop())
    }

    /// Gives the rows that were waiting for approval when the run began.
    pub fn blocked_rows(&self, mut each: impl FnMut(BlockedRow<'_>) -> Result<()>) -> Result<()> {
        let Some(list) = self.earlier_blocked_list()? else { return Ok(()) };
        list.rows(&self.ledger, 0, |row| each(row).map(|()| true))
    }

    /// Takes the rows for which `is_spared` holds off the list that waits for approval.
    pub fn spare_blocked_rows(&self, mut is_spared: impl FnMut(&BlockedRow<'_>) -> Result<bool>) -> Result<()> {
        let Some(list) = self.earlier_blocked_list()? else { return Ok(()) };
        let mut any = false;
        list.rows(&self.ledger, 0, |row| {
            any = is_spared(&row)?;
            Ok(!any)
        })?;
        if !any {
            return Ok(());
        }
        let mut rest = self.begin_blocked_list();
        self.blocked_rows(|row| if is_spared(&row)? { Ok(()) } else { rest.push(&row) })?;
        rest.store(list)
    }
}
