//! Folds the end of the log, which no segment covers yet, into a new segment.

use bydawn_core::{Result, Row};

use super::item::ItemState;
use super::segment::{Cursor, Segment, SegmentWriter};
use super::stored::SegmentFacts;
use crate::encoding::{Decoder, put_bytes, put_number};
use crate::log::{Event, Log, Outcome};
use crate::scratch::{Scratch, Sorter};

/// The changes of the deliveries after some point, sorted by item.
pub(super) struct Tail {
    changes: Sorter,
    last_delivery: u64,
}

impl Tail {
    /// `None` if nothing that concerns the job's writes may have landed after that delivery.
    pub fn read(log: &Log, after: u64, scratch: &Scratch) -> Result<Option<Self>> {
        let rules = log.key_rules();
        let mut tail = Self { changes: Sorter::new(scratch), last_delivery: after };
        let mut count = 0u64;
        let (mut order, mut payload) = (Vec::new(), Vec::new());
        log.replay_after(after, |logged| {
            tail.last_delivery = logged.id;
            let writes = log.current_writes(&logged);
            for (index, change) in logged.delivery.batch.iter().enumerate() {
                let Some(write) = writes[change.write].filter(|_| logged.outcomes[index] != Outcome::NotLanded) else {
                    continue;
                };
                count += 1;
                order.clear();
                order.extend_from_slice(rules.fold_item(&rules.split(&change.key).0).as_bytes());
                order.extend_from_slice(&count.to_be_bytes()[2..]);
                payload.clear();
                put_bytes(&mut payload, change.key.packed());
                put_number(&mut payload, write as u64);
                logged.event(index).encode(&mut payload);
                tail.changes.push(&order, &payload)?;
            }
            Ok(())
        })?;
        Ok((count > 0).then_some(tail))
    }

    /// Writes the new state of each item that the changes touch, given its state in the `older` segments.
    pub fn fold(self, log: &Log, older: &[Segment], out: SegmentWriter) -> Result<(Segment, SegmentFacts)> {
        let rules = log.key_rules();
        let mut cursors: Vec<_> = older.iter().map(|_| Cursor::default()).collect();
        let facts = SegmentFacts { last_delivery: self.last_delivery, ..SegmentFacts::default() };
        let mut fold = Fold { out, facts, item: String::new(), state: ItemState::default(), encoded: Vec::new() };
        self.changes.drain(|payload| {
            let mut from = Decoder(payload);
            let key = Row::from_packed(from.text()?);
            let item = rules.fold_item(&rules.split(&key).0);
            if item != fold.item {
                fold.end_item()?;
                fold.item.push_str(&item);
                if let Some(encoded) = find(older, &mut cursors, &item)? {
                    fold.state.decode(rules, &item, encoded)?;
                }
            }
            let write = from.number()? as usize;
            fold.state.apply(rules, write, &key, &Event::decode(&mut from)?);
            Ok(())
        })?;
        fold.end_item()?;
        Ok((fold.out.finish()?, fold.facts))
    }
}

struct Fold {
    out: SegmentWriter,
    facts: SegmentFacts,
    /// The folded key of the item that is being folded. Empty between items.
    item: String,
    state: ItemState,
    encoded: Vec<u8>,
}

impl Fold {
    fn end_item(&mut self) -> Result<()> {
        if self.item.is_empty() {
            return Ok(());
        }
        for row in self.state.rows().iter().filter(|row| row.state.is_delivered()) {
            if !self.facts.delivered_writes.contains(&row.write) {
                self.facts.delivered_writes.push(row.write);
            }
        }
        self.facts.items += 1;
        self.encoded.clear();
        self.state.encode(&self.item, &mut self.encoded);
        self.out.push(self.item.as_bytes(), &self.encoded)?;
        self.item.clear();
        self.state.clear();
        Ok(())
    }
}

/// An item's stored state in the newest of the segments that has it.
pub(super) fn find<'a>(segments: &[Segment], cursors: &'a mut [Cursor], item: &str) -> Result<Option<&'a [u8]>> {
    for (segment, cursor) in segments.iter().zip(cursors).rev() {
        if let Some(encoded) = cursor.seek(segment, item.as_bytes())? {
            return Ok(Some(encoded));
        }
    }
    Ok(None)
}
