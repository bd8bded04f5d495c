//! Follows a run's changes through its main pass, and judges them at its end.

use std::collections::BTreeMap;
use std::sync::Arc;

use bydawn_core::{Result, RowBuf, Stop, shorten};
use bydawn_ledger::{BrakeRule, Finding, HeldSample, Hold, Index, Run, ValueReader};

use super::before::ItemStatus;
use super::compare::{Comparison, DecidedItem, Difference, ItemNote, OldValue};
use super::measure::LedgerMeasure;
use super::rules::{Found, Judge};
use super::watch::{Allowances, Watch};
use crate::decide::{EditCounts, EditKind, Edits};
use crate::fields::FieldOf;
use crate::writes::Writes;

const SAMPLES: usize = 3;
const LONGEST_SAMPLE: usize = 120;

pub(crate) struct ChangeCounter {
    watch: Watch,
    writes: Arc<Writes>,
    run: u64,
    reader: ValueReader,
    allowances: Allowances,
    found: Found,
    /// The deferred items that are yet to be compared.
    pending: Comparison,
    /// For each field, no more than the known items that have a value in it.
    with_value: Vec<u64>,
    /// By field and kind, the first deferred edits, each with its item's position.
    samples: BTreeMap<(usize, EditKind), Vec<(u64, HeldSample)>>,
    new_keys: Vec<String>,
    has_deferred: bool,
}

fn shown(text: &str) -> String {
    shorten(text, LONGEST_SAMPLE).into_owned()
}

impl ChangeCounter {
    /// Goes on from what the run's earlier attempts have committed.
    pub fn new(watch: Watch, writes: &Arc<Writes>, run: &Run, reader: ValueReader) -> Self {
        let landed = EditCounts::from_named(&run.notes.changes, &writes.fields);
        Self {
            allowances: watch.allowances(),
            watch,
            writes: writes.clone(),
            run: run.id,
            reader,
            found: Found { landed, known_listed: run.notes.known_listed, ..Found::default() },
            pending: Comparison::default(),
            with_value: vec![0; writes.fields.len()],
            samples: BTreeMap::new(),
            new_keys: Vec::new(),
            has_deferred: false,
        }
    }

    pub fn count_known_item(&mut self) {
        self.found.known_listed += 1;
    }

    /// Gives the edits of each of a page's items that has changes, in their order.
    pub fn edits_of<'a>(&mut self, items: impl Iterator<Item = DecidedItem<'a>>) -> Result<Vec<Edits>> {
        let mut comparison = Comparison::default();
        items.for_each(|it| comparison.add(&self.writes, &it));
        // Those that are deferred after all are compared again, and must not count twice.
        let mut with_value = vec![0; self.with_value.len()];
        let items =
            comparison
                .finish(&self.writes, &self.watch.allowed_gaps, &mut self.reader, &mut with_value, |_| Ok(true))?;
        Ok(items.into_iter().map(|item| item.edits).collect())
    }

    /// Whether a page's item may be delivered before the read is complete. If so, it is counted as landed.
    pub fn admit(&mut self, edits: &Edits, most_known: u64) -> bool {
        if self.has_deferred && !self.watch.any_order {
            return false;
        }
        let Found { landed, known_listed, .. } = &mut self.found;
        let has_room = match edits.is_new {
            true => self.allowances.has_room_for_key(landed) || !self.watch.may_be_rekeyed(*known_listed, most_known),
            false => self.allowances.has_room_for_fields(edits, landed),
        };
        if has_room {
            landed.count(edits);
        }
        has_room
    }

    /// Notes a deferred item, for [`compare`](Self::compare).
    pub fn defer(&mut self, item: DecidedItem<'_>) {
        if item.before.status == ItemStatus::New && !item.senders.is_empty() && self.new_keys.len() < SAMPLES {
            self.new_keys.push(shown(&item.item.first().key.to_string()));
        }
        self.has_deferred |= !item.senders.is_empty();
        self.pending.add(&self.writes, &item);
    }

    pub fn has_deferred(&self) -> bool {
        self.has_deferred
    }

    pub fn is_full(&self) -> bool {
        self.pending.is_full()
    }

    /// Compares the items that have been deferred since the last call, and gives what the deferred pass must know
    /// about each, with its position.
    pub fn compare(&mut self, mut each: impl FnMut(u64, ItemNote<'_>) -> Result<()>) -> Result<()> {
        let pending = std::mem::take(&mut self.pending);
        let items =
            pending.finish(&self.writes, &self.watch.allowed_gaps, &mut self.reader, &mut self.with_value, |it| {
                if self.watch.by_field[it.field].is_excepted {
                    let is_of_child = matches!(self.writes.numbering().locate(it.field), FieldOf::Child(..));
                    let child =
                        if is_of_child { self.writes.keys.split(&it.key).1.to_buf() } else { RowBuf::default() };
                    let old = OldValue {
                        locale: it.locale.to_owned(),
                        child,
                        field: it.field,
                        value: it.old.map(str::to_owned),
                    };
                    return each(it.position, ItemNote::OldValue(old)).map(|()| false);
                }
                add_sample(self.samples.entry((it.field, it.kind)).or_default(), &it);
                Ok(true)
            })?;
        for mut item in items.into_iter().filter(|item| !item.edits.is_empty()) {
            self.found.deferred.new_keys += u64::from(item.edits.is_new);
            let mut still_held = Vec::new();
            for (field, kind) in item.edits.fields() {
                if item.edits.still_held.contains(&field) && self.watch.keeps_holding(field, kind) {
                    self.found.still_held.count_field(field, kind);
                    still_held.push(field);
                } else {
                    self.found.deferred.count_field(field, kind);
                }
            }
            item.edits.still_held = still_held;
            each(item.position, ItemNote::Edits(&item.edits))?;
        }
        Ok(())
    }

    /// Says what is abnormal. Every deferred item must have been compared.
    pub fn judge(&mut self, index: &Index, stop: &Stop) -> Result<Vec<Hold>> {
        let mut measure = LedgerMeasure {
            writes: &self.writes,
            index,
            reader: &mut self.reader,
            run: self.run,
            stop,
            met_with_value: &self.with_value,
            known_items: None,
        };
        let mut holds = Judge { watch: &self.watch, found: &self.found, measure: &mut measure }.holds()?;
        for hold in &mut holds {
            let field = self.writes.fields.iter().position(|field| hold.field.as_ref() == Some(&field.name));
            let of_kind = |kind| field.and_then(|field| self.samples.get(&(field, kind))).into_iter().flatten();
            hold.samples = match hold.rule {
                BrakeRule::Cleared => of_kind(EditKind::Cleared).map(|it| it.1.clone()).collect(),
                BrakeRule::Changed => {
                    let both = of_kind(EditKind::Changed).chain(of_kind(EditKind::Cleared));
                    both.take(SAMPLES).map(|it| it.1.clone()).collect()
                }
                BrakeRule::Rekeyed => {
                    let pairs = self.new_keys.iter().zip(measure.known_keys(SAMPLES)?);
                    let sample = |(new, old): (&String, String)| HeldSample {
                        key: new.clone(),
                        old: Some(shown(&old)),
                        new: Some(new.clone()),
                    };
                    pairs.map(sample).collect()
                }
            };
        }
        Ok(holds)
    }
}

/// Keeps the samples that come first in the feed, whatever the order in which the log is read.
fn add_sample(samples: &mut Vec<(u64, HeldSample)>, it: &Difference<'_>) {
    let Err(place) = samples.binary_search_by_key(&it.position, |sample| sample.0) else { return };
    if place < SAMPLES {
        let sample =
            HeldSample { key: Finding::shown_key(&it.key.to_string()), old: it.old.map(shown), new: it.new.map(shown) };
        samples.insert(place, (it.position, sample));
        samples.truncate(SAMPLES);
    }
}
