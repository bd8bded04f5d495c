//! The SQL of the error queue.

use bydawn_core::Result;
use serde::Serialize;

use super::database::{Database, Durability, Value, values};
use super::finding::{Finding, FindingKind, Origin, QueueChanges};
use super::run::Run;
use super::{Ledger, runs};
use crate::id::Id;
use crate::wire::{Day, damaged};

const COLUMNS: &str = "run, record, kind, code, field, key, locale, first_seen, last_seen, nights, \
    part_run, part, ordinal, half_written_item, position, message, excerpt";

const ITS_REMARK: &str = "FROM remarks WHERE remarks.destination = findings.destination \
    AND remarks.record = findings.record AND remarks.first_seen = findings.first_seen";
const FEED_ORDER: &str = "ORDER BY run, part, ordinal, key";

/// Chooses findings of one destination.
#[derive(Clone, Debug, Default)]
pub struct FindingQuery<'a> {
    pub destination: u64,
    pub kinds: &'a [FindingKind],
    /// One run's findings, in place of the open ones.
    pub run: Option<u64>,
    /// Closed findings too.
    pub with_closed: bool,
    pub key: Option<&'a str>,
    /// Any part of a key, with ASCII letters in either case.
    pub key_holds: Option<&'a str>,
    pub owner: Option<&'a str>,
    /// A code and a field.
    pub group: Option<(&'a str, &'a str)>,
    pub nights: Option<u32>,
    pub nights_at_least: Option<u32>,
    /// How many to give, and how many to pass over first.
    pub page: Option<(u64, u64)>,
}

/// The findings that share a kind, a code and a field.
#[derive(Clone, Debug, Serialize)]
pub struct FindingGroup {
    pub kind: FindingKind,
    pub code: String,
    pub field: String,
    pub count: u64,
}

fn kind_list(kinds: &[FindingKind]) -> String {
    kinds.iter().map(|kind| format!("'{}'", kind.name())).collect::<Vec<_>>().join(", ")
}

impl<'a> FindingQuery<'a> {
    /// The open findings of these kinds.
    pub fn open(destination: u64, kinds: &'a [FindingKind]) -> Self {
        Self { destination, kinds, ..Self::default() }
    }

    fn condition(&self) -> (String, Vec<Value<'a>>) {
        let mut sql = format!("kind IN ({})", kind_list(self.kinds));
        if self.run.is_none() && !self.with_closed {
            sql += " AND closed_by IS NULL";
        }
        let owned = format!("EXISTS (SELECT 1 {ITS_REMARK} AND owner = ?)");
        let holds = "lower(key) LIKE lower('%' || replace(replace(replace(?, '!', '!!'), '%', '!%'), '_', '!_') || '%') \
            ESCAPE '!'";
        let tests = [
            ("destination = ?", Some(self.destination.into())),
            ("run = ?", self.run.map(Value::from)),
            ("key = ?", self.key.map(Value::from)),
            ("code = ?", self.group.map(|group| group.0.into())),
            ("field = ?", self.group.map(|group| group.1.into())),
            ("nights = ?", self.nights.map(Value::from)),
            ("nights >= ?", self.nights_at_least.map(Value::from)),
            (holds, self.key_holds.map(Value::from)),
            (&owned, self.owner.map(Value::from)),
        ];
        let mut parameters = Vec::new();
        for (test, value) in tests.into_iter().filter_map(|(test, value)| Some((test, value?))) {
            parameters.push(value);
            sql += &format!(" AND {}", test.replace('?', &format!("?{}", parameters.len())));
        }
        (sql, parameters)
    }
}

impl Ledger {
    /// Gives the findings in the order of the feed. `each` must not use the ledger.
    pub fn findings(&self, query: &FindingQuery<'_>, mut each: impl FnMut(Finding) -> Result<()>) -> Result<()> {
        let (mut condition, parameters) = query.condition();
        if let Some((size, skip)) = query.page {
            // The page is chosen from the index alone, and only then are its rows read.
            let page =
                format!("SELECT run, record FROM findings WHERE {condition} {FEED_ORDER} LIMIT {size} OFFSET {skip}");
            condition = format!("(run, record) IN ({page})");
        }
        let sql =
            format!("SELECT {COLUMNS}, (SELECT document {ITS_REMARK}) FROM findings WHERE {condition} {FEED_ORDER}");
        self.database().query(&sql, &parameters, &mut |row| each(read(row)?))
    }

    /// The largest group first.
    pub fn finding_groups(&self, query: &FindingQuery<'_>) -> Result<Vec<FindingGroup>> {
        let (condition, parameters) = query.condition();
        let sql = format!(
            "SELECT kind, code, field, count(*) FROM findings WHERE {condition}
             GROUP BY kind, code, field ORDER BY 4 DESC, 2, 3"
        );
        self.database().rows(&sql, &parameters, |row| {
            let (code, field) = (row[1].text()?.to_owned(), row[2].text()?.to_owned());
            Ok(FindingGroup { kind: read_kind(row[0])?, code, field, count: row[3].number()? })
        })
    }

    pub fn count_findings(&self, query: &FindingQuery<'_>) -> Result<u64> {
        let (condition, parameters) = query.condition();
        self.database().number(&format!("SELECT count(*) FROM findings WHERE {condition}"), &parameters)
    }

    /// The queue as it stood when a run began, which is the same for each of the run's attempts.
    pub(crate) fn findings_before(&self, run: &Run, mut each: impl FnMut(Finding) -> Result<()>) -> Result<()> {
        let sql = format!(
            "SELECT {COLUMNS} FROM findings WHERE destination = ?1 AND closed_by IS NULL AND run < ?2
             UNION ALL SELECT {COLUMNS} FROM findings WHERE destination = ?1 AND closed_by = ?2 AND run < ?2"
        );
        self.database().query(&sql, values![run.destination, run.id], &mut |row| each(read(row)?))
    }

    /// Stores an undone run, and puts the queue back as it was before it.
    pub(crate) fn commit_undo(&self, run: &Run) -> Result<()> {
        self.write(Durability::Now, |db| {
            let sql = "UPDATE findings SET closed_by = NULL WHERE destination = ?1 AND closed_by = ?2";
            db.execute(sql, values![run.destination, run.id])?;
            db.execute("UPDATE findings SET closed_by = run WHERE run = ?1", values![run.id])?;
            runs::save_run(db, run)
        })
    }
}

pub(super) fn apply(db: &mut dyn Database, run: &Run, changes: &QueueChanges) -> Result<()> {
    for (earlier, record) in &changes.closed {
        let sql = "UPDATE findings SET closed_by = ?1 WHERE run = ?2 AND record = ?3";
        db.queue(sql, values![run.id, *earlier, &record.to_bytes()[..]])?;
    }
    for record in &changes.withdrawn {
        db.queue("DELETE FROM findings WHERE run = ?1 AND record = ?2", values![run.id, &record.to_bytes()[..]])?;
    }
    if !changes.closed_kinds.is_empty() {
        let kinds = kind_list(changes.closed_kinds);
        let sql = format!(
            "UPDATE findings SET closed_by = ?1
             WHERE destination = ?2 AND closed_by IS NULL AND run < ?1 AND kind IN ({kinds})"
        );
        db.execute(&sql, values![run.id, run.destination])?;
    }
    // A record that comes again in the same run, such as after a resume, keeps its one entry.
    let insert = format!(
        "INSERT INTO findings ({COLUMNS}, destination)
         VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9, ?10, ?11, ?12, ?13, ?14, ?15, ?16, ?17, ?18) ON CONFLICT DO NOTHING"
    );
    for it in &changes.opened {
        let (record, item) = (it.record.to_bytes(), it.half_written_item.map(Id::to_bytes));
        #[rustfmt::skip]
        let row = values![
            run.id, &record[..], it.kind.name(), &it.code, &it.field, &it.key, &it.locale,
            Day::from(it.first_seen).0, Day::from(it.last_seen).0, it.nights,
            it.origin.run, it.origin.part, it.origin.ordinal, item.as_ref().map(|item| &item[..]),
            &it.position, &it.message, &it.excerpt, run.destination,
        ];
        db.queue(&insert, row)?;
    }
    Ok(())
}

fn read_kind(value: Value<'_>) -> Result<FindingKind> {
    FindingKind::ALL.iter().copied().find(|kind| Some(kind.name()) == value.optional_text()).ok_or_else(damaged)
}

fn read(row: &[Value<'_>]) -> Result<Finding> {
    let text = |column: usize| row[column].text().map(str::to_owned);
    let date = |column: usize| row[column].number().map(|day| Day(day as u32).date());
    let id = |column: usize| row[column].bytes().and_then(|bytes| bytes.try_into().ok()).map(Id::from_bytes);
    Ok(Finding {
        run: row[0].number()?,
        record: id(1).ok_or_else(damaged)?,
        kind: read_kind(row[2])?,
        code: text(3)?,
        field: text(4)?,
        key: text(5)?,
        locale: text(6)?,
        first_seen: date(7)?,
        last_seen: date(8)?,
        nights: row[9].number()? as u32,
        remark: row.get(17).filter(|it| it.optional_text().is_some()).map(|it| it.document()).transpose()?,
        origin: Origin { run: row[10].number()?, part: row[11].number()? as u32, ordinal: row[12].number()? },
        half_written_item: id(13),
        position: text(14)?,
        message: text(15)?,
        excerpt: text(16)?,
    })
}
