//! The SQL of the log.

use std::collections::HashMap;
use std::sync::Arc;

use bydawn_core::target::Ticket;
use bydawn_core::{Result, Rows};

use super::delivery::{Delivery, Layout, Outcome, PackedDelivery, pack_rows, unpack_rows, unpack_some};
use super::fold::Event;
use crate::database::{Database, Durability, Value, to_document, values};
use crate::destination::Destination;
use crate::encoding::damaged;
use crate::id::Id;
use crate::keys::{KeyRules, KeySelection};
use crate::ledger::Ledger;

/// Every batch that was sent to one destination, in order, with what became of each change.
#[derive(Clone)]
pub struct Log {
    pub(crate) ledger: Ledger,
    pub(crate) destination: Destination,
    /// The items to which [`rows`](Self::rows) keeps, if not all.
    pub(super) chosen: Option<Arc<KeySelection>>,
}

/// A delivery as the log has it.
pub struct Logged {
    pub id: u64,
    pub run: u64,
    pub layout: Arc<Layout>,
    /// The target's own id for the batch.
    pub reference: Option<String>,
    /// Without values: [`Log::with_values`] has them.
    pub delivery: Delivery,
    pub outcomes: Vec<Outcome>,
    /// Whether its outcomes were ever stored. Until then, each is in doubt.
    pub(super) settled: bool,
    /// False if no change leaves a column as it is.
    pub(crate) may_keep: bool,
    heads: Vec<u8>,
}

impl Ledger {
    /// The `to` of each write in the batches that were sent to a destination.
    pub fn written_tables(&self, destination: u64) -> Result<Vec<String>> {
        let sql = "SELECT document FROM layouts WHERE id IN (SELECT layout FROM deliveries WHERE destination = ?1)";
        let layouts = self.database().rows(sql, values![destination], |row| row[0].document::<Layout>())?;
        Ok(layouts.into_iter().flat_map(|layout| layout.writes).map(|write| write.to).collect())
    }
}

impl Log {
    pub fn new(ledger: &Ledger, destination: &Destination) -> Self {
        Self { ledger: ledger.clone(), destination: destination.clone(), chosen: None }
    }

    /// The same log, of which [`rows`](Self::rows) gives only the items with these keys. With no keys, it gives all.
    pub fn of_keys(&self, keys: &[String]) -> Self {
        let chosen = (!keys.is_empty()).then(|| Arc::new(KeySelection::new(self.key_rules(), keys)));
        Self { chosen, ..self.clone() }
    }

    pub fn key_rules(&self) -> &KeyRules {
        &self.destination.key_rules
    }

    /// Returns the id by which deliveries refer to the layout.
    pub fn save_layout(&self, layout: &Layout) -> Result<String> {
        let document = to_document(layout)?;
        let id = Id::of(&document).to_string();
        let sql = "INSERT INTO layouts VALUES (?1, ?2) ON CONFLICT DO NOTHING";
        self.ledger.write(Durability::Later, |db| db.execute(sql, values![&id, &document]))?;
        Ok(id)
    }

    /// The highest id that a delivery has had, to any destination.
    pub fn last_delivery(&self) -> Result<u64> {
        // Pruning may have removed deliveries that are still referred to. Their ids must not come again.
        let forgotten = self.destination.forgotten.values().copied().max().unwrap_or(0);
        let published = self.destination.files.values().map(|file| file.through).max().unwrap_or(0);
        let mut db = self.ledger.database();
        let logged = db.number("SELECT max(id) FROM deliveries", &[])?;
        let indexed = db.number("SELECT max(last_delivery) FROM index_segments", &[])?;
        Ok(forgotten.max(published).max(logged).max(indexed))
    }

    /// Durably notes a batch as in doubt, with its ticket. Only after this may the batch land.
    pub fn note(&self, id: u64, run: u64, layout: &str, packed: &PackedDelivery, ticket: &Ticket) -> Result<()> {
        let before = (!ticket.before.is_empty()).then(|| pack_rows(ticket.before.iter()));
        self.ledger.write(Durability::Now, |db| {
            self.insert(db, (id, run, layout), ticket.reference.as_deref(), packed)?;
            before.map_or(Ok(()), |before| put(db, "delivery_undo", id, &before))
        })
    }

    /// Stores changes that were not sent, but found in the target, as the next delivery.
    pub(super) fn note_observed(&self, run: u64, layout: &str, delivery: &Delivery) -> Result<()> {
        let id = self.last_delivery()? + 1;
        let packed = delivery.pack(true);
        self.ledger.write(Durability::Now, |db| {
            self.insert(db, (id, run, layout), None, &packed)?;
            put_outcomes(db, id, &vec![Outcome::Observed; delivery.batch.len()])
        })
    }

    fn insert(
        &self,
        db: &mut dyn Database,
        (id, run, layout): (u64, u64, &str),
        reference: Option<&str>,
        packed: &PackedDelivery,
    ) -> Result<()> {
        let PackedDelivery { heads, values, block_rows, keeps } = packed;
        db.execute(
            "INSERT INTO deliveries VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8)",
            values![id, self.destination.id, run, layout, reference, &heads[..], u64::from(*keeps), &block_rows[..]],
        )?;
        put(db, "delivery_values", id, values)
    }

    /// Drops the index's segments that cover a delivery, since its outcomes or the places of its changes are to change.
    fn drop_index_from(&self, db: &mut dyn Database, delivery: u64) -> Result<()> {
        let sql = "DELETE FROM index_segments WHERE destination = ?1 AND last_delivery >= ?2";
        db.queue(sql, values![self.destination.id, delivery])
    }

    /// The writes as they were in the latest delivery.
    pub fn latest_layout(&self) -> Result<Option<Layout>> {
        let sql = "SELECT document FROM layouts WHERE id = (
            SELECT layout FROM deliveries WHERE destination = ?1 ORDER BY run DESC, id DESC LIMIT 1)";
        Ok(self.ledger.database().rows(sql, values![self.destination.id], |row| row[0].document())?.pop())
    }

    /// The latest run before this one that has a delivery, or zero.
    pub fn last_delivering_run(&self, before: u64) -> Result<u64> {
        let sql = "SELECT max(run) FROM deliveries WHERE destination = ?1 AND run < ?2";
        self.ledger.database().number(sql, values![self.destination.id, before])
    }

    /// Stores what became of a delivery's changes. The index forgets whatever it had made of their earlier outcomes.
    pub fn settle(&self, id: u64, outcomes: &[Outcome], durability: Durability) -> Result<()> {
        self.ledger.write(durability, |db| {
            self.drop_index_from(db, id)?;
            put_outcomes(db, id, outcomes)
        })
    }

    /// Takes the changes that did not land out of a settled delivery, so that a refusal does not add up by the night.
    pub fn drop_unlanded(&self, id: u64) -> Result<()> {
        let logged = self.delivery(id)?;
        let kept: Vec<_> = (0..logged.outcomes.len()).filter(|&it| logged.outcomes[it] != Outcome::NotLanded).collect();
        self.keep_only(&logged, &kept)
    }

    /// Gives the deliveries that came after the one with this id, oldest first.
    pub fn replay_after(&self, delivery: u64, each: impl FnMut(Logged) -> Result<()>) -> Result<()> {
        self.scan(delivery, "", each)
    }

    /// As [`replay_after`](Self::replay_after), up to the delivery with the id `last`.
    pub(super) fn replay_between(&self, after: u64, last: u64, each: impl FnMut(Logged) -> Result<()>) -> Result<()> {
        self.scan(after, &format!("AND id <= {last}"), each)
    }

    /// As [`replay_after`](Self::replay_after), until `each` gives false.
    pub(crate) fn replay_while(&self, delivery: u64, each: impl FnMut(Logged) -> Result<bool>) -> Result<()> {
        self.scan_while(delivery, "", each)
    }

    pub(crate) fn has_deliveries_after(&self, delivery: u64) -> Result<bool> {
        let sql = "SELECT id FROM deliveries WHERE id > ?1 AND destination = ?2 ORDER BY id LIMIT 1";
        Ok(!self.ledger.database().rows(sql, values![delivery, self.destination.id], |_| Ok(()))?.is_empty())
    }

    /// Gives the deliveries of the runs from `first` to `last`, oldest first.
    pub fn replay_runs(&self, first: u64, last: u64, each: impl FnMut(Logged) -> Result<()>) -> Result<()> {
        self.scan(0, &format!("AND run BETWEEN {first} AND {}", last.min(i64::MAX as u64)), each)
    }

    /// Gives the deliveries that a dead run left with the target under a reference, and never heard the end of.
    pub fn unsettled_jobs(&self, each: impl FnMut(Logged) -> Result<()>) -> Result<()> {
        // A run settles these before it indexes anything.
        let sql = "SELECT max(last_delivery) FROM index_segments WHERE destination = ?1";
        let indexed = self.ledger.database().number(sql, values![self.destination.id])?;
        self.scan(indexed, "AND reference IS NOT NULL AND content IS NULL", each)
    }

    pub fn delivery(&self, id: u64) -> Result<Logged> {
        let mut found = None;
        self.scan(id.saturating_sub(1), &format!("AND id <= {id}"), |logged| {
            found = Some(logged);
            Ok(())
        })?;
        found.ok_or_else(damaged)
    }

    fn scan(&self, after: u64, condition: &str, mut each: impl FnMut(Logged) -> Result<()>) -> Result<()> {
        self.scan_while(after, condition, |logged| each(logged).map(|()| true))
    }

    /// Some of a delivery's changes, with their values. `choose` gets all the outcomes, and gives sorted indexes.
    ///
    /// A delivery that was never settled has no outcomes to choose from.
    pub(super) fn excerpt(&self, id: u64, choose: impl Fn(&[Outcome]) -> Vec<usize>) -> Result<Logged> {
        let layouts = self.layouts()?;
        let sql = "SELECT id, run, layout, reference, heads, outcomes.content, may_keep, sent.content
            FROM deliveries LEFT JOIN delivery_outcomes outcomes ON outcomes.delivery = id
            JOIN delivery_values sent ON sent.delivery = id WHERE id = ?1";
        let read = |row: &[Value<'_>]| {
            let mut logged = read_packed(row, &layouts)?;
            let indexes = choose(&logged.outcomes);
            logged.delivery = unpack_some(&logged.heads, row[7].bytes().ok_or_else(damaged)?, &indexes)?;
            logged.outcomes = indexes.iter().map(|&index| logged.outcomes[index]).collect();
            Ok(logged)
        };
        self.ledger.database().rows(sql, values![id], read)?.pop().ok_or_else(damaged)
    }

    pub(super) fn layouts(&self) -> Result<HashMap<String, Arc<Layout>>> {
        let layouts = self.ledger.database().rows("SELECT id, document FROM layouts", &[], |row| {
            Ok((row[0].text()?.to_owned(), Arc::new(row[1].document::<Layout>()?)))
        })?;
        Ok(layouts.into_iter().collect())
    }

    /// Reads a few at a time, so that `each` is free to use the ledger.
    fn scan_while(&self, mut after: u64, condition: &str, mut each: impl FnMut(Logged) -> Result<bool>) -> Result<()> {
        let layouts = self.layouts()?;
        let sql = format!(
            "SELECT id, run, layout, reference, heads, content, may_keep
             FROM deliveries LEFT JOIN delivery_outcomes ON delivery = id
             WHERE id > ?1 AND destination = ?2 {condition} ORDER BY id LIMIT 4"
        );
        loop {
            let parameters = values![after, self.destination.id];
            let page = self.ledger.database().rows(&sql, parameters, |row| read_packed(row, &layouts))?;
            let Some(last) = page.last() else { return Ok(()) };
            after = last.id;
            for mut logged in page {
                logged.delivery = Delivery::unpack(&logged.heads, None)?;
                logged.outcomes.resize(logged.delivery.marks.len(), Outcome::InDoubt);
                if logged.delivery.batch.iter().any(|change| change.write >= logged.layout.writes.len()) {
                    return Err(damaged());
                }
                if !each(logged)? {
                    return Ok(());
                }
            }
        }
    }

    /// For each of a delivery's writes, its place in the key rules. `None` if the job no longer has the write, or if
    /// its table has vanished since.
    pub(crate) fn current_writes(&self, logged: &Logged) -> Vec<Option<usize>> {
        let rules = self.key_rules();
        let counts = |write: &usize| {
            let mut forgotten = self.destination.forgotten.iter();
            forgotten.all(|(name, &last)| logged.id > last || rules.write_named(name) != Some(*write))
        };
        logged.layout.names.iter().map(|name| rules.write_named(name).filter(counts)).collect()
    }

    pub fn with_values(&self, logged: &Logged) -> Result<Delivery> {
        let sql = "SELECT content FROM delivery_values WHERE delivery = ?1";
        let unpack = |row: &[Value<'_>]| Delivery::unpack(&logged.heads, row[0].bytes());
        self.ledger.database().rows(sql, values![logged.id], unpack)?.pop().ok_or_else(damaged)
    }

    /// What the target's rows held before a delivery, if that was kept.
    pub fn before_images(&self, id: u64) -> Result<Option<Rows>> {
        let sql = "SELECT content FROM delivery_undo WHERE delivery = ?1";
        let unpack = |row: &[Value<'_>]| unpack_rows(row[0].bytes().ok_or_else(damaged)?);
        Ok(self.ledger.database().rows(sql, values![id], unpack)?.pop())
    }

    /// The stored size of the keys that the runs from `first` to `last` have sent.
    pub(super) fn size_of_runs(&self, first: u64, last: u64) -> Result<u64> {
        let sql = "SELECT sum(length(heads)) FROM deliveries WHERE destination = ?1 AND run BETWEEN ?2 AND ?3";
        self.ledger.database().number(sql, values![self.destination.id, first, last])
    }

    /// The ids of the deliveries of the runs from `first` to `last`, in order.
    pub(super) fn deliveries_of_runs(&self, first: u64, last: u64) -> Result<Vec<u64>> {
        let sql = "SELECT id FROM deliveries WHERE destination = ?1 AND run BETWEEN ?2 AND ?3 ORDER BY id";
        self.ledger.database().rows(sql, values![self.destination.id, first, last], |row| row[0].number())
    }

    /// Keeps only these of a delivery's changes, in its place in the log.
    pub(super) fn keep_only(&self, logged: &Logged, kept: &[usize]) -> Result<()> {
        if kept.is_empty() {
            return self.ledger.write(Durability::Later, |db| {
                for table in ["delivery_outcomes", "delivery_values", "delivery_undo"] {
                    db.execute(&format!("DELETE FROM {table} WHERE delivery = ?1"), values![logged.id])?;
                }
                db.execute("DELETE FROM deliveries WHERE id = ?1", values![logged.id]).map(drop)
            });
        }
        self.rewrite(logged, kept)
    }

    /// As [`keep_only`](Self::keep_only), but the delivery stays if it keeps nothing.
    pub(super) fn rewrite(&self, logged: &Logged, kept: &[usize]) -> Result<()> {
        let packed = self.with_values(logged)?.subset(kept.iter().copied()).pack(false);
        let outcomes: Vec<_> = kept.iter().map(|&index| logged.outcomes[index]).collect();
        let before = self.before_images(logged.id)?.filter(|images| images.len() == logged.outcomes.len());
        let before = before.map(|images| pack_rows(kept.iter().map(|&index| images.get(index))));
        self.ledger.write(Durability::Later, |db| {
            match &before {
                Some(before) => put(db, "delivery_undo", logged.id, before)?,
                None => db.queue("DELETE FROM delivery_undo WHERE delivery = ?1", values![logged.id])?,
            }
            self.drop_index_from(db, logged.id)?;
            let sql = "UPDATE deliveries SET heads = ?2, block_rows = ?3 WHERE id = ?1";
            db.execute(sql, values![logged.id, &packed.heads[..], &packed.block_rows[..]])?;
            put(db, "delivery_values", logged.id, &packed.values)?;
            put_outcomes(db, logged.id, &outcomes)
        })
    }
}

/// A delivery whose changes are yet to be unpacked.
fn read_packed(row: &[Value<'_>], layouts: &HashMap<String, Arc<Layout>>) -> Result<Logged> {
    Ok(Logged {
        id: row[0].number()?,
        run: row[1].number()?,
        layout: layouts.get(row[2].text()?).ok_or_else(damaged)?.clone(),
        reference: row[3].optional_text().map(str::to_owned),
        heads: row[4].bytes().ok_or_else(damaged)?.to_vec(),
        delivery: Delivery::default(),
        settled: row[5].bytes().is_some(),
        outcomes: row[5].bytes().unwrap_or_default().iter().copied().map(Outcome::from_stored).collect(),
        may_keep: row[6].number()? != 0,
    })
}

fn put(db: &mut dyn Database, table: &str, id: u64, content: &[u8]) -> Result<()> {
    let sql = format!("INSERT INTO {table} VALUES (?1, ?2) ON CONFLICT (delivery) DO UPDATE SET content = ?2");
    db.execute(&sql, values![id, content]).map(drop)
}

fn put_outcomes(db: &mut dyn Database, id: u64, outcomes: &[Outcome]) -> Result<()> {
    put(db, "delivery_outcomes", id, &outcomes.iter().map(|outcome| *outcome as u8).collect::<Vec<_>>())
}

impl Logged {
    /// The change at `index`, as the fold takes it.
    #[inline]
    pub fn event(&self, index: usize) -> Event {
        let action = self.delivery.batch.get(index).action;
        Event { run: self.run, action, outcome: self.outcomes[index], mark: self.delivery.marks[index] }
    }
}
