//! The backlog: the text of each record that a later run must read again, so that it outlives its retained part.
//!
//! An entry first only points into a part. Before a run ends, it copies those records' texts here.

use bydawn_core::Result;
use serde::{Deserialize, Serialize};

use super::entry::{Flags, Origin};
use super::finding::FindingKind;
use super::open::{OPEN_BEFORE_RUN, Queue, read_origin};
use crate::database::{Durability, Value, values};
use crate::encoding::damaged;
use crate::id::Id;

/// A page of the backlog ends at so many records or bytes.
const PAGE: (u64, usize) = (2000, 512 << 10);

/// An open entry whose record is to be read again.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Waiting {
    pub entry: u64,
    /// The [`Id`] of its key, locale and date.
    pub record: [u8; 16],
    pub origin: Origin,
    pub position: String,
    pub flags: Flags,
    pub overtaken: Vec<String>,
    pub code: String,
    pub message: String,
    /// If the brake holds it, its entry's [`Finding::field`](super::finding::Finding::field).
    held_fields: Option<String>,
    /// The run and the part of `origin` as they were when the run began, which may have moved the entry since.
    pub part_at_start: (u64, u32),
    /// `None` while only the retained part has the record.
    #[serde(skip)]
    pub text: Option<WaitingText>,
}

impl Waiting {
    /// Whether the brake holds it for a change to this field.
    pub fn is_held_for(&self, field: &str) -> bool {
        let lists = |fields: &String| format!(", {fields}, ").contains(&format!(", {field}, "));
        self.flags.was_abnormal || self.held_fields.as_ref().is_some_and(lists)
    }
}

#[derive(Clone, Debug, Default)]
pub struct WaitingText {
    /// Names what [`Queue::context`] gives.
    pub context: String,
    pub is_from_page: bool,
    pub line: Option<u64>,
    pub text: String,
}

const COLUMNS: &str = "id, part_run, part, ordinal, position, flags, overtaken, code, message, record, kind, field";

fn read(row: &[Value<'_>]) -> Result<Waiting> {
    let origin = read_origin(&row[1..])?;
    let is_abnormal = FindingKind::read(row[10])? == FindingKind::Abnormal;
    Ok(Waiting {
        entry: row[0].number()?,
        record: row[9].bytes().and_then(|bytes| bytes.try_into().ok()).ok_or_else(damaged)?,
        origin,
        position: row[4].text()?.to_owned(),
        flags: Flags::from_bits(row[5].number()?),
        overtaken: row[6].optional_text().map(|_| row[6].document()).transpose()?.unwrap_or_default(),
        code: row[7].text()?.to_owned(),
        message: row[8].text()?.to_owned(),
        held_fields: is_abnormal.then(|| row[11].text().map(str::to_owned)).transpose()?,
        part_at_start: (origin.run, origin.part),
        text: None,
    })
}

fn read_text(row: &[Value<'_>]) -> Result<WaitingText> {
    let text = str::from_utf8(row[3].bytes().ok_or_else(damaged)?).map_err(|_| damaged())?;
    Ok(WaitingText {
        context: row[0].text()?.to_owned(),
        is_from_page: row[1].number()? != 0,
        line: Some(row[2].number()?).filter(|&line| line > 0),
        text: text.to_owned(),
    })
}

impl Queue {
    /// Gives, a page at a time, the backlog's records of these kinds whose entries were open when the run began.
    pub fn backlog(&self, kinds: &[FindingKind], mut each: impl FnMut(Vec<Waiting>) -> Result<()>) -> Result<()> {
        let from = format!(
            "FROM backlog CROSS JOIN findings WHERE id = entry AND entry > ?3 AND kind IN ({})
             AND destination + 0 = ?1 AND (closed_by IS NULL OR closed_by = ?2) AND run + 0 < ?2",
            FindingKind::list(kinds)
        );
        let sizes = format!("SELECT entry, CAST(length(text) AS BIGINT) {from} ORDER BY entry LIMIT {}", PAGE.0);
        let records = format!(
            "SELECT {COLUMNS}, context, is_from_page, line, text, moved_by, moved_from_run, moved_from_part
             {from} AND entry <= ?4 ORDER BY entry"
        );
        let (destination, run) = (self.run.destination, self.run.id);
        let mut after = 0;
        loop {
            let read_size = |row: &[Value<'_>]| Ok((row[0].number()?, row[1].number()? as usize));
            let sizes = self.ledger.database().rows(&sizes, values![destination, run, after], read_size)?;
            if sizes.is_empty() {
                return Ok(());
            }
            let mut bytes = 0;
            for (place, &(entry, size)) in sizes.iter().enumerate() {
                bytes += size;
                if bytes >= PAGE.1 || place + 1 == sizes.len() {
                    let read = |row: &[Value<'_>]| {
                        let mut waiting = Waiting { text: Some(read_text(&row[12..])?), ..read(row)? };
                        if row[16].number()? == run {
                            waiting.part_at_start = (row[17].number()?, row[18].number()? as u32);
                        }
                        Ok(waiting)
                    };
                    let page = self.ledger.database().rows(&records, values![destination, run, after, entry], read)?;
                    each(page)?;
                    after = entry;
                    bytes = 0;
                }
            }
        }
    }

    /// Gives the entries of these kinds that only point into a part, in the order of their origins: those that were
    /// open when the run began, or else those that are open now. `each` must not use the ledger.
    pub fn without_text(
        &self,
        kinds: &[FindingKind],
        before_run: bool,
        mut each: impl FnMut(Waiting) -> Result<()>,
    ) -> Result<()> {
        let now = ["destination = ?1 AND closed_by IS NULL AND run <= ?2"];
        let kinds = FindingKind::list(kinds);
        let select = |condition: &&str| {
            format!(
                "SELECT {COLUMNS} FROM findings WHERE {condition} AND kind IN ({kinds}) AND part_run > 0
                 AND NOT EXISTS (SELECT 1 FROM backlog WHERE entry = id)"
            )
        };
        let selects: Vec<_> = if before_run { &OPEN_BEFORE_RUN[..] } else { &now }.iter().map(select).collect();
        let sql = format!("{} ORDER BY part_run, part, ordinal", selects.join(" UNION ALL "));
        self.ledger.database().query(&sql, values![self.run.destination, self.run.id], &mut |row| each(read(row)?))
    }

    /// Stores what a parser needs besides a record's text, and gives its name.
    pub fn save_context(&self, context: &str) -> Result<String> {
        let name = Id::of(context).to_string();
        let sql = "INSERT INTO backlog_contexts VALUES (?1, ?2) ON CONFLICT DO NOTHING";
        self.ledger.write(Durability::Later, |db| db.execute(sql, values![&name, context]))?;
        Ok(name)
    }

    pub fn context(&self, name: &str) -> Result<String> {
        let sql = "SELECT document FROM backlog_contexts WHERE id = ?1";
        let found = self.ledger.database().rows(sql, values![name], |row| Ok(row[0].text()?.to_owned()));
        found?.pop().ok_or_else(damaged)
    }

    /// Stores the records of these entries.
    pub fn save_texts(&self, texts: &[(u64, WaitingText)]) -> Result<()> {
        self.ledger.write(Durability::Later, |db| {
            texts.iter().try_for_each(|(entry, it)| {
                let row = values![*entry, &it.context, u64::from(it.is_from_page), it.line, it.text.as_bytes()];
                db.queue("INSERT INTO backlog VALUES (?1, ?2, ?3, ?4, ?5, NULL, NULL, NULL)", row)
            })
        })
    }
}
