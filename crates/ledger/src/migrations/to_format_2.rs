//! Format 2 adds the index and the backlog, which the next run fills, and stores the queue as what changed.

use std::collections::HashMap;

use bydawn_core::{Cell, Result, RowBuf};

use crate::commit::save_taken_file;
use crate::database::{Database, Value, values};
use crate::encoding::damaged;
use crate::id::Id;
use crate::log::Layout;
use crate::queue::{BlockedList, BlockedRow, PageBuilder, Streak};
use crate::run::{PartRecord, Run, RunKind};

pub(super) fn migrate(db: &mut dyn Database) -> Result<()> {
    db.execute_script(&include_str!("2.sql").replace("INTEGER_KEY", db.integer_key()))?;
    db.execute_script(crate::versions::TABLES)?;
    copy_entries(db)?;
    copy_blocked_lists(db)?;
    note_taken_files(db)?;
    db.execute_script("DROP TABLE findings_1")
}

/// Entries keep their records' ids, and have no digest, so the next run that finds one writes it anew.
fn copy_entries(db: &mut dyn Database) -> Result<()> {
    // Format 1 gave a repeat an id whose two halves have the same third and fourth bytes. It ended the position of a
    // record from an earlier run with that run's number, which the flag 4 now stands for.
    db.execute_script(
        "INSERT INTO findings
         SELECT row_number() OVER (ORDER BY run, part, ordinal, key), destination, run, closed_by, record, record, NULL,
             kind, code, field, key, locale, first_seen, last_seen, nights, 1, part_run, part, ordinal,
             CASE WHEN substr(record, 3, 2) = substr(record, 11, 2) AND kind = 'invalid' THEN 1 ELSE 0 END
                 + CASE WHEN part_run <> run THEN 4 ELSE 0 END,
             half_written_item, NULL,
             CASE WHEN part_run <> run THEN replace(position, ' (run ' || part_run || ')', '') ELSE position END,
             message, excerpt, NULL, '', '\n' || lower(key), record
         FROM findings_1 WHERE kind <> 'absent'",
    )
}

/// Format 1 had an entry for each blocked row, with only the text of its key.
fn copy_blocked_lists(db: &mut dyn Database) -> Result<()> {
    let sql = "SELECT run, destination, CASE WHEN count(closed_by) = count(*) THEN max(closed_by) END,
            max(last_seen), min(first_seen), max(nights), max(message)
        FROM findings_1 WHERE kind = 'absent' GROUP BY run, destination";
    let lists = db.rows(sql, &[], |row| {
        let streak = Streak { first_seen: row[4].day()?, nights: row[5].number()? as u32, night_number: 1 };
        let reason = row[6].text()?.to_owned();
        let list = BlockedList { run: row[0].number()?, night: row[3].day()?, reason, streak, pages: Vec::new() };
        Ok((row[1].number()?, Some(row[2].number()?).filter(|&run| run > 0), list))
    })?;
    let key_columns = key_columns(db)?;
    for (destination, closed_by, list) in lists {
        let pages = copy_blocked_rows(db, &list, closed_by.is_none(), &key_columns)?;
        pages.finish(db, destination, closed_by, list)?;
    }
    Ok(())
}

/// By table, how many columns its key had, in the layout that was last sent or else in any.
fn key_columns(db: &mut dyn Database) -> Result<HashMap<String, usize>> {
    let sql = "SELECT document FROM layouts
        ORDER BY (SELECT coalesce(max(deliveries.id), 0) FROM deliveries WHERE layout = layouts.id)";
    let layouts = db.rows(sql, &[], |row| row[0].document::<Layout>())?;
    let writes = layouts.into_iter().flat_map(|layout| layout.writes).filter(|write| write.active_flag.is_some());
    Ok(writes.map(|write| (write.to, write.key.len())).collect())
}

fn copy_blocked_rows(
    db: &mut dyn Database,
    list: &BlockedList,
    only_open: bool,
    key_columns: &HashMap<String, usize>,
) -> Result<PageBuilder> {
    db.execute_script(&format!(
        "CREATE TABLE blocked_1 AS SELECT row_number() OVER (ORDER BY key, locale) AS number, key, locale, excerpt,
             destination, record, (SELECT count(*) FROM remarks r WHERE r.record = f.record
                 AND r.destination = f.destination AND r.first_seen = f.first_seen) AS remarks
         FROM findings_1 f WHERE run = {} AND kind = 'absent' {};
         CREATE INDEX blocked_1_by_number ON blocked_1 (number)",
        list.run,
        if only_open { "AND closed_by IS NULL" } else { "" }
    ))?;
    // The run is part of the text so that no statement outlives the table that it was prepared for.
    let sql = format!(
        "SELECT key, locale, excerpt, destination, record, remarks FROM blocked_1
         WHERE number > ?1 AND number <= ?1 + 2000 AND {} > 0 ORDER BY number",
        list.run
    );
    let mut pages = PageBuilder::default();
    for after in (0u64..).step_by(2000) {
        let rows = db.rows(&sql, values![after], OldRow::read)?;
        if rows.is_empty() {
            break;
        }
        for old in rows {
            let to = old.excerpt.strip_prefix("a row of ").unwrap_or_default();
            let columns = key_columns.get(to).map_or(1, |columns| columns - usize::from(!old.locale.is_empty()));
            let key: RowBuf = old.key.splitn(columns, '|').map(Cell::Value).collect();
            let row = BlockedRow { to, item_key: key.row(), locale: &old.locale };
            if pages.push(&row) {
                pages.store_page(db)?;
            }
            if old.has_remark && only_open {
                let sql = "UPDATE remarks SET record = ?3, first_seen = ?4 WHERE destination = ?1 AND record = ?2";
                let (record, new_record) = (old.record.to_bytes(), row.id().to_bytes());
                db.execute(sql, values![old.destination, &record[..], &new_record[..], list.streak.first_seen])?;
            }
        }
    }
    db.execute_script("DROP TABLE blocked_1")?;
    Ok(pages)
}

struct OldRow {
    key: String,
    locale: String,
    excerpt: String,
    destination: u64,
    record: Id,
    has_remark: bool,
}

impl OldRow {
    fn read(row: &[Value<'_>]) -> Result<Self> {
        Ok(Self {
            key: row[0].text()?.to_owned(),
            locale: row[1].text()?.to_owned(),
            excerpt: row[2].text()?.to_owned(),
            destination: row[3].number()?,
            record: row[4].id().ok_or_else(damaged)?,
            has_remark: row[5].number()? > 0,
        })
    }
}

fn note_taken_files(db: &mut dyn Database) -> Result<()> {
    let runs = db.rows("SELECT document FROM runs ORDER BY id", &[], |row| row[0].document::<Run>())?;
    for run in runs.iter().filter(|run| run.kind == RunKind::Night) {
        let sql = "SELECT document FROM parts WHERE run = ?1 ORDER BY number";
        let parts = db.rows(sql, values![run.id], |row| row[0].document::<PartRecord>())?;
        // A replay lists parts that were fetched before it began.
        parts.iter().filter(|part| part.started >= run.started).try_for_each(|part| save_taken_file(db, run, part))?;
    }
    Ok(())
}
