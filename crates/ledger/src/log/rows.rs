//! Every delivered row with its merged values, for `verify`, repairs and refills.

use bydawn_core::{Result, Row};

use super::deliveries::{Log, Logged};
use super::delivery::Delivery;
use super::fold::{DeliveredValues, Event, RowState};
use super::history::{Layouts, Position};
use crate::encoding::{Decoder, damaged, put_bytes, put_number};
use crate::scratch::{Scratch, Sorter};

/// Either way, the rows of one item come together, in the order of the writes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RowOrder {
    ByKey,
    /// The order in which the log first has the items, so that a row comes after those that it refers to.
    AsDelivered,
}

/// A row as the ledger knows it to be.
pub struct DeliveredRow<'a> {
    /// The write's place in the key rules.
    pub write: usize,
    /// As it was last spelt for the target.
    pub key: Row<'a>,
    pub state: RowState,
    pub values: &'a DeliveredValues<'a>,
}

impl Log {
    /// Gives each row of the job's present writes of which any values have landed.
    ///
    /// It reads every key in the log, but only the values that a row still holds. `each` is free to use the ledger.
    pub fn rows(
        &self,
        order: RowOrder,
        scratch: &Scratch,
        each: impl FnMut(DeliveredRow<'_>) -> Result<()>,
    ) -> Result<()> {
        self.rows_as_of(u64::MAX, order, scratch, each)
    }

    /// As [`rows`](Self::rows), from the runs up to `last` alone.
    pub fn rows_as_of(
        &self,
        last: u64,
        order: RowOrder,
        scratch: &Scratch,
        mut each: impl FnMut(DeliveredRow<'_>) -> Result<()>,
    ) -> Result<()> {
        let wanted = self.find_live_changes(last, order, scratch)?;
        let mut layouts = Layouts::default();
        let changes = self.load_values(wanted, &mut layouts, scratch)?;

        let mut values = DeliveredValues::default();
        changes.drain(|payload| {
            let mut from = Decoder(payload);
            let event = Event::decode(&mut from)?;
            let layout = from.number()? as usize;
            let columns = layouts.columns(layout, from.number()? as usize);
            values.apply(&event, columns, Row::from_packed(from.text()?));
            if from.is_empty() {
                return Ok(());
            }
            // Only a row's last change goes on with its key and its state.
            let key = Row::from_packed(from.text()?);
            let write = from.number()? as usize;
            each(DeliveredRow { write, key, state: RowState::decode(&mut from)?, values: &values })?;
            values = DeliveredValues::default();
            Ok(())
        })
    }

    /// Sorts the changes that rows have their values from by position, each with its row's place in the `order`.
    fn find_live_changes(&self, last: u64, order: RowOrder, scratch: &Scratch) -> Result<Sorter> {
        let mut wanted = Sorter::new(scratch);
        let (mut item, mut item_start) = (Vec::new(), Position::default());
        let (mut place, mut payload) = (Vec::new(), Vec::new());
        self.histories(last, scratch, |history| {
            let state = history.state();
            let is_left_out = self.chosen.as_ref().is_some_and(|chosen| !chosen.has_folded(&history.item));
            if !state.is_delivered() || is_left_out {
                return Ok(());
            }
            if history.item != item {
                item.clone_from(&history.item);
                item_start = history.steps[0].position;
            }
            place.clear();
            place.extend_from_slice(if order == RowOrder::ByKey { &item } else { &item_start.0 });
            place.extend_from_slice(&history.row);
            for (age, step) in history.value_steps().into_iter().enumerate() {
                payload.clear();
                payload.extend_from_slice(&step.position.0);
                put_bytes(&mut payload, &place);
                if age == 0 {
                    state.encode(&mut payload);
                }
                wanted.push(&step.position.0, &payload)?;
            }
            Ok(())
        })?;
        Ok(wanted)
    }

    /// Reads each delivery that is wanted once, and sorts its wanted changes, with their values, by row.
    fn load_values(&self, wanted: Sorter, layouts: &mut Layouts, scratch: &Scratch) -> Result<Sorter> {
        let mut changes = Sorter::new(scratch);
        let mut open = None;
        let (mut order, mut payload) = (Vec::new(), Vec::new());
        wanted.drain(|request| {
            let mut request = Decoder(request);
            let position = Position(request.array()?);
            open.take_if(|open: &mut OpenDelivery| open.logged.id != position.delivery());
            let open = match &mut open {
                Some(open) => open,
                none => none.insert(OpenDelivery::new(self, position.delivery(), layouts)?),
            };
            if position.index() >= open.with_values.batch.len() {
                return Err(damaged());
            }
            let change = open.with_values.batch.get(position.index());
            order.clear();
            order.extend_from_slice(request.bytes()?);
            order.extend_from_slice(&position.0);

            payload.clear();
            open.logged.event(position.index()).encode(&mut payload);
            put_number(&mut payload, open.layout as u64);
            put_number(&mut payload, change.write as u64);
            put_bytes(&mut payload, change.values.packed());
            if !request.is_empty() {
                put_bytes(&mut payload, change.key.packed());
                put_number(&mut payload, open.writes[change.write].ok_or_else(damaged)? as u64);
                payload.extend_from_slice(request.0);
            }
            changes.push(&order, &payload)
        })?;
        Ok(changes)
    }
}

struct OpenDelivery {
    logged: Logged,
    with_values: Delivery,
    layout: usize,
    writes: Vec<Option<usize>>,
}

impl OpenDelivery {
    fn new(log: &Log, id: u64, layouts: &mut Layouts) -> Result<Self> {
        let logged = log.delivery(id)?;
        Ok(Self {
            with_values: log.with_values(&logged)?,
            layout: layouts.number(&logged.layout),
            writes: log.current_writes(&logged),
            logged,
        })
    }
}
