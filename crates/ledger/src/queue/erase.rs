//! Takes an item out of the queue: its entries, open or closed, with their records, notes and dismissals.

use bydawn_core::Result;

use super::blocked::{BlockedList, PageBuilder};
use super::dismissals::remove_dismissal_of;
use crate::database::{Durability, values};
use crate::erased_item::ErasedItem;
use crate::ledger::Ledger;

/// The codes of the records whose keys may not be what they seem.
const BROKEN: &str = "'malformed', 'ragged_row', 'unclosed_quote', 'cut', 'too_large'";

/// Returns how many entries it had.
pub(crate) fn erase(ledger: &Ledger, destination: u64, item: &ErasedItem) -> Result<u64> {
    let lists = BlockedList::select(ledger.database().as_mut(), destination, "1 = 1")?;
    lists.into_iter().try_for_each(|list| erase_blocked_rows(ledger, destination, list, item))?;
    ledger.write(Durability::Now, |db| {
        let sql =
            format!("SELECT id, key, CASE WHEN code IN ({BROKEN}) THEN excerpt END FROM findings WHERE destination = ?1");
        let mut entries = Vec::new();
        db.query(&sql, values![destination], &mut |row| {
            if item.is_shown_as(row[1].text()?) || row[2].optional_text().is_some_and(|text| item.seems_to_own(text)) {
                entries.push(row[0].number()?);
            }
            Ok(())
        })?;
        for &entry in &entries {
            remove_dismissal_of(db, entry)?;
            for sql in [
                "DELETE FROM remarks WHERE (destination, record) IN (SELECT destination, record FROM findings WHERE id = ?1)",
                "DELETE FROM backlog WHERE entry = ?1",
                "DELETE FROM findings WHERE id = ?1",
            ] {
                db.queue(sql, values![entry])?;
            }
        }
        Ok(entries.len() as u64)
    })
}

fn erase_blocked_rows(ledger: &Ledger, destination: u64, list: BlockedList, item: &ErasedItem) -> Result<()> {
    let mut own_rows = Vec::new();
    list.rows(ledger, 0, |row| {
        own_rows.extend(item.has_key(&row.item_key).then(|| row.id()));
        Ok(true)
    })?;
    if own_rows.is_empty() {
        return Ok(());
    }
    let mut rest = PageBuilder::default();
    list.rows(ledger, 0, |row| {
        if !item.has_key(&row.item_key) && rest.push(&row) {
            ledger.write(Durability::Later, |db| rest.store_page(db))?;
        }
        Ok(true)
    })?;
    ledger.write(Durability::Now, |db| {
        for row in own_rows {
            let sql = "DELETE FROM remarks WHERE destination = ?1 AND record = ?2";
            db.queue(sql, values![destination, &row.to_bytes()[..]])?;
        }
        let closed_by = db.number("SELECT closed_by FROM blocked_lists WHERE run = ?1", values![list.run])?;
        rest.finish(db, destination, Some(closed_by).filter(|&run| run > 0), list)
    })
}
