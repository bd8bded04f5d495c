//! The SQL of the delivery log.

use std::collections::HashMap;
use std::ops::RangeInclusive;
use std::sync::Arc;

use bydawn_core::target::Ticket;
use bydawn_core::{Result, Rows};

use super::database::{Database, Durability, values};
use super::delivery::{Delivery, Layout, Outcome, Packed, pack_rows, unpack_rows};
use super::{Ledger, to_document};
use crate::wire::damaged;

/// A delivery as the log has it.
pub(crate) struct Logged {
    pub id: u64,
    pub run: u64,
    pub layout: Arc<Layout>,
    pub reference: Option<String>,
    /// Without values: [`Ledger::with_values`] has them.
    pub delivery: Delivery,
    /// Whether its outcomes were ever stored. Until then, each is in doubt.
    pub settled: bool,
    pub outcomes: Vec<Outcome>,
    heads: Vec<u8>,
}

impl Ledger {
    /// Returns the id by which deliveries refer to it.
    pub(crate) fn save_layout(&self, layout: &Layout) -> Result<String> {
        let (id, document) = (layout.id()?, to_document(layout)?);
        let sql = "INSERT INTO layouts VALUES (?1, ?2) ON CONFLICT DO NOTHING";
        self.write(Durability::Later, |db| db.execute(sql, values![&id, &document]))?;
        Ok(id)
    }

    pub(crate) fn last_delivery(&self) -> Result<u64> {
        self.database().number("SELECT max(id) FROM deliveries", &[])
    }

    /// Durably notes a batch as in doubt, with its ticket.
    pub(crate) fn note(&self, at: (u64, u64), id: u64, layout: &str, packed: &Packed, ticket: &Ticket) -> Result<()> {
        let (destination, run) = at;
        let before = (!ticket.before.is_empty()).then(|| pack_rows(ticket.before.iter()));
        self.write(Durability::Now, |db| {
            let row = values![id, destination, run, layout, ticket.reference.as_ref(), &packed.heads[..]];
            db.execute("INSERT INTO deliveries VALUES (?1, ?2, ?3, ?4, ?5, ?6)", row)?;
            put(db, "delivery_values", id, &packed.values)?;
            before.map_or(Ok(()), |before| put(db, "delivery_undo", id, &before))
        })
    }

    pub(crate) fn settle(&self, id: u64, outcomes: &[Outcome], durability: Durability) -> Result<()> {
        self.write(durability, |db| put_outcomes(db, id, outcomes))
    }

    /// Gives the deliveries of a destination's runs, oldest first.
    pub(crate) fn replay(
        &self,
        destination: u64,
        runs: RangeInclusive<u64>,
        each: impl FnMut(Logged) -> Result<()>,
    ) -> Result<()> {
        let (first, last) = (runs.start(), runs.end().min(&(i64::MAX as u64)));
        self.scan(&format!("destination = {destination} AND run BETWEEN {first} AND {last}"), each)
    }

    /// Gives the deliveries whose tickets a dead run left uncollected.
    pub(crate) fn uncollected(&self, destination: u64, each: impl FnMut(Logged) -> Result<()>) -> Result<()> {
        self.scan(&format!("destination = {destination} AND reference IS NOT NULL AND content IS NULL"), each)
    }

    pub(crate) fn logged(&self, id: u64) -> Result<Logged> {
        let mut found = None;
        self.scan(&format!("id = {id}"), |logged| {
            found = Some(logged);
            Ok(())
        })?;
        found.ok_or_else(damaged)
    }

    /// Reads a few at a time, so that `each` is free to use the ledger.
    fn scan(&self, condition: &str, mut each: impl FnMut(Logged) -> Result<()>) -> Result<()> {
        let layouts = self.database().rows("SELECT id, document FROM layouts", &[], |row| {
            Ok((row[0].text()?.to_owned(), Arc::new(row[1].document::<Layout>()?)))
        })?;
        let layouts: HashMap<_, _> = layouts.into_iter().collect();
        let sql = format!(
            "SELECT id, run, layout, reference, heads, content
             FROM deliveries LEFT JOIN delivery_outcomes ON delivery = id
             WHERE id > ?1 AND {condition} ORDER BY id LIMIT 4"
        );
        let mut after = 0;
        loop {
            let page = self.database().rows(&sql, values![after], |row| {
                Ok(Logged {
                    id: row[0].number()?,
                    run: row[1].number()?,
                    layout: layouts.get(row[2].text()?).ok_or_else(damaged)?.clone(),
                    reference: row[3].optional_text().map(str::to_owned),
                    heads: row[4].bytes().ok_or_else(damaged)?.to_vec(),
                    delivery: Delivery::default(),
                    settled: row[5].bytes().is_some(),
                    outcomes: row[5].bytes().unwrap_or_default().iter().copied().map(Outcome::from_stored).collect(),
                })
            })?;
            let Some(last) = page.last() else { return Ok(()) };
            after = last.id;
            for mut logged in page {
                logged.delivery = Delivery::unpack(&logged.heads, None)?;
                logged.outcomes.resize(logged.delivery.marks.len(), Outcome::InDoubt);
                if logged.delivery.batch.iter().any(|change| change.write >= logged.layout.writes.len()) {
                    return Err(damaged());
                }
                each(logged)?;
            }
        }
    }

    pub(crate) fn with_values(&self, logged: &Logged) -> Result<Delivery> {
        let sql = "SELECT content FROM delivery_values WHERE delivery = ?1";
        let found =
            self.database().rows(sql, values![logged.id], |row| Delivery::unpack(&logged.heads, row[0].bytes()));
        found?.pop().ok_or_else(damaged)
    }

    /// What the target's rows held before a delivery, if that was kept.
    pub(crate) fn before_images(&self, id: u64) -> Result<Option<Rows>> {
        let sql = "SELECT content FROM delivery_undo WHERE delivery = ?1";
        Ok(self.database().rows(sql, values![id], |row| unpack_rows(row[0].bytes().ok_or_else(damaged)?))?.pop())
    }

    /// Keeps only these of a delivery's changes, in its place in the log.
    pub(crate) fn thin(&self, logged: &Logged, kept: &[usize]) -> Result<()> {
        if kept.is_empty() {
            return self.write(Durability::Later, |db| {
                for table in ["delivery_outcomes", "delivery_values", "delivery_undo"] {
                    db.execute(&format!("DELETE FROM {table} WHERE delivery = ?1"), values![logged.id])?;
                }
                db.execute("DELETE FROM deliveries WHERE id = ?1", values![logged.id]).map(drop)
            });
        }
        let packed = self.with_values(logged)?.subset(kept.iter().copied()).pack();
        let outcomes: Vec<_> = kept.iter().map(|&index| logged.outcomes[index]).collect();
        self.write(Durability::Later, |db| {
            db.execute("UPDATE deliveries SET heads = ?2 WHERE id = ?1", values![logged.id, &packed.heads[..]])?;
            put(db, "delivery_values", logged.id, &packed.values)?;
            put_outcomes(db, logged.id, &outcomes)
        })
    }
}

fn put(db: &mut dyn Database, table: &str, id: u64, content: &[u8]) -> Result<()> {
    let sql = format!("INSERT INTO {table} VALUES (?1, ?2) ON CONFLICT (delivery) DO UPDATE SET content = ?2");
    db.execute(&sql, values![id, content]).map(drop)
}

fn put_outcomes(db: &mut dyn Database, id: u64, outcomes: &[Outcome]) -> Result<()> {
    put(db, "delivery_outcomes", id, &outcomes.iter().map(|outcome| *outcome as u8).collect::<Vec<_>>())
}
