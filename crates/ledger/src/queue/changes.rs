//! What a commit does to the queue, and what an undo takes back.

use std::ops::RangeInclusive;

use bydawn_core::Result;

use super::blocked::close_earlier_lists;
use super::entry::{Entry, Origin};
use super::search::search_text;
use crate::database::{Database, to_document, values};
use crate::id::Id;
use crate::run::Run;

/// Entries are named by their ids. The lists are applied in the order of the fields.
#[derive(Debug, Default)]
pub struct QueueChanges {
    /// Earlier runs' entries that are mended, or replaced by one that is opened.
    pub closed: Vec<u64>,
    /// This run's own entries, which an earlier attempt stored ahead of a chunk that it never committed.
    pub withdrawn: Vec<u64>,
    /// Earlier runs' entries whose records fail as they did.
    pub seen: Vec<u64>,
    /// Those of `seen` whose records stand elsewhere now, with the position in words.
    pub moved: Vec<(u64, Origin, String)>,
    pub opened: Vec<Entry>,
    /// Closes the list of blocked deactivations that an earlier run made.
    pub closes_blocked: bool,
    /// Earlier runs' entries that are closed unless this run has seen them.
    pub closed_if_unseen: Vec<u64>,
    /// Closes every entry of an earlier run that this run has not seen.
    pub closes_unseen: bool,
    /// Notes that every open entry counts as found by this run, in place of the ranges that it has seen.
    pub saw_all: bool,
}

impl QueueChanges {
    /// Takes out what may be stored ahead of the chunk that it belongs to, since a resumed run can put it right.
    pub fn take_early_share(&mut self) -> Self {
        let seen = std::mem::take(&mut self.seen);
        std::mem::replace(self, Self { seen, ..Self::default() })
    }

    pub fn append(&mut self, mut other: Self) {
        self.closed.append(&mut other.closed);
        self.withdrawn.append(&mut other.withdrawn);
        self.seen.append(&mut other.seen);
        self.moved.append(&mut other.moved);
        self.opened.append(&mut other.opened);
    }
}

pub(crate) fn apply(db: &mut dyn Database, run: &Run, changes: &QueueChanges) -> Result<()> {
    for ids in ranges(&changes.closed) {
        close(db, run, ids)?;
    }
    for &id in &changes.withdrawn {
        db.queue("DELETE FROM backlog WHERE entry = ?1", values![id])?;
        db.queue("DELETE FROM findings WHERE id = ?1", values![id])?;
    }
    for ids in ranges(&changes.seen) {
        let row = values![run.id, *ids.start(), *ids.end()];
        db.queue("INSERT INTO sightings VALUES (?1, ?2, ?3)", row)?;
        // An earlier attempt, or another record with the same subject, may have closed them.
        db.queue("UPDATE findings SET closed_by = NULL WHERE id BETWEEN ?2 AND ?3 AND closed_by = ?1", row)?;
    }
    for (id, origin, position) in &changes.moved {
        let sql = "UPDATE backlog SET (moved_by, moved_from_run, moved_from_part) =
            (SELECT CAST(?2 AS BIGINT), part_run, part FROM findings WHERE id = ?1)
            WHERE entry = ?1 AND coalesce(moved_by, 0) <> ?2";
        db.queue(sql, values![*id, run.id])?;
        let sql = "UPDATE findings SET part_run = ?2, part = ?3, ordinal = ?4, position = ?5 WHERE id = ?1";
        db.queue(sql, values![*id, origin.run, origin.part, origin.ordinal, position])?;
    }
    if !changes.opened.is_empty() {
        let last = db.number("SELECT max(id) FROM findings", &[])?;
        changes.opened.iter().zip(last + 1..).try_for_each(|(entry, id)| open(db, run, id, entry))?;
    }
    if changes.closes_blocked {
        close_earlier_lists(db, run)?;
    }
    for &id in &changes.closed_if_unseen {
        let sql = "SELECT count(*) FROM sightings WHERE run = ?1 AND ?2 BETWEEN low AND high";
        if db.number(sql, values![run.id, id])? == 0 {
            close(db, run, id..=id)?;
        }
    }
    if changes.closes_unseen {
        close_unseen(db, run)?;
    }
    if changes.saw_all {
        db.execute("DELETE FROM sightings WHERE run = ?1", values![run.id])?;
        db.execute("INSERT INTO sightings VALUES (?1, 0, ?2)", values![run.id, u64::MAX])?;
    }
    Ok(())
}

/// The ids as runs of neighbours. Records that fail night after night mostly keep their order, so there are few.
fn ranges(ids: &[u64]) -> Vec<RangeInclusive<u64>> {
    let mut ids = ids.to_vec();
    ids.sort_unstable();
    ids.chunk_by(|a, b| b - a <= 1).map(|ids| ids[0]..=ids[ids.len() - 1]).collect()
}

fn close(db: &mut dyn Database, run: &Run, ids: RangeInclusive<u64>) -> Result<()> {
    // The `+ 0` keeps SQLite from going through all of the destination's open entries for each range.
    let sql = "UPDATE findings SET closed_by = ?1
        WHERE id BETWEEN ?3 AND ?4 AND destination + 0 = ?2 AND closed_by IS NULL AND run + 0 < ?1";
    db.queue(sql, values![run.id, run.destination, *ids.start(), *ids.end()])
}

fn close_unseen(db: &mut dyn Database, run: &Run) -> Result<()> {
    let sql = "SELECT min(id), max(id) FROM findings WHERE destination = ?1 AND closed_by IS NULL AND run < ?2";
    let bounds = db.rows(sql, values![run.destination, run.id], |row| Ok((row[0].number()?, row[1].number()?)))?;
    let Some(&(mut next, last)) = bounds.first() else { return Ok(()) };
    let sql = "SELECT low, high FROM sightings WHERE run = ?1 ORDER BY low";
    let mut gaps = Vec::new();
    db.query(sql, values![run.id], &mut |row| {
        let low = row[0].number()?;
        if low > next {
            gaps.push(next..=low - 1);
        }
        next = next.max(row[1].number()? + 1);
        Ok(())
    })?;
    gaps.push(next..=last);
    gaps.into_iter().filter(|gap| !gap.is_empty()).try_for_each(|gap| close(db, run, gap))
}

fn open(db: &mut dyn Database, run: &Run, id: u64, entry: &Entry) -> Result<()> {
    let (subject, record) = (entry.subject.to_bytes(), entry.record.to_bytes());
    let half_written = entry.half_written_item.map(Id::to_bytes);
    let overtaken = (!entry.overtaken.is_empty()).then(|| to_document(&entry.overtaken)).transpose()?;
    let details = (!entry.details.is_empty()).then(|| to_document(&entry.details)).transpose()?;
    let search = search_text(&entry.key, &entry.details.label);
    let digest = entry.digest().to_le_bytes();
    // A record that comes twice in one run keeps its one entry.
    let sql =
        "INSERT INTO findings VALUES (?1, ?2, ?3, NULL, ?4, ?5, ?6, ?7, ?8, ?9, ?10, ?11, ?12, ?13, ?14, ?15, ?16,
        ?17, ?18, ?19, ?20, ?21, ?22, ?23, ?24, ?25, ?26, ?27, ?28) ON CONFLICT DO NOTHING";
    #[rustfmt::skip]
    db.queue(sql, values![
        id, run.destination, run.id, &subject[..], &record[..], &digest[..], entry.kind.stored_name(), &entry.code,
        &entry.field, &entry.key, &entry.locale, entry.streak.first_seen, run.night, entry.streak.nights,
        entry.streak.night_number, entry.origin.run, entry.origin.part, entry.origin.ordinal, entry.flags.bits(),
        half_written.as_ref().map(|item| &item[..]), overtaken.as_ref(), &entry.position, &entry.message,
        &entry.excerpt, details.as_ref(), &entry.details.groups(), &search, &entry.signature.to_bytes()[..],
    ])?;
    if let Some(earlier) = entry.text_of {
        let sql = "INSERT INTO backlog SELECT ?1, context, is_from_page, line, text, NULL, NULL, NULL
            FROM backlog WHERE entry = ?2 AND EXISTS (SELECT 1 FROM findings WHERE id = ?1)";
        db.queue(sql, values![id, earlier])?;
    }
    if let Some(earlier) = entry.follows {
        let sql = "INSERT INTO remarks SELECT r.destination, ?1, r.first_seen, r.owner, r.document
            FROM findings f JOIN remarks r
            ON r.destination = f.destination AND r.record = f.record AND r.first_seen = f.first_seen
            WHERE f.id = ?2 ON CONFLICT (destination, record) DO UPDATE
            SET first_seen = excluded.first_seen, owner = excluded.owner, document = excluded.document";
        db.queue(sql, values![&record[..], earlier])?;
    }
    Ok(())
}

/// Puts the queue back as it was before the run.
pub(crate) fn take_back(db: &mut dyn Database, run: &Run) -> Result<()> {
    for table in ["findings", "blocked_lists"] {
        let reopen = format!("UPDATE {table} SET closed_by = NULL WHERE destination = ?1 AND closed_by = ?2");
        db.execute(&reopen, values![run.destination, run.id])?;
        db.execute(&format!("UPDATE {table} SET closed_by = run WHERE run = ?1"), values![run.id])?;
    }
    Ok(())
}
