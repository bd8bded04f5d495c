//! Finds the items that would clear a value only because their part has not had the field so far.
//!
//! Such an item is deferred. Once the whole feed is known, the field is judged to be rare, or the run fails.

use std::collections::BTreeSet;

use bydawn_core::target::Found;
use bydawn_core::{Cell, Context, Result, Rows};
use bydawn_ledger::Id;

use super::current::CurrentRows;
use crate::decide::{Changes, Known, Rules};
use crate::read::{AtRisk, Gaps};

pub(crate) struct ClearingGuard {
    pub current: CurrentRows,
    /// For each write, whether its table had no rows when the run began.
    pub vacant: Vec<bool>,
    /// The fields for whose lack a change is deferred even if it clears nothing, since they are nearly always there.
    pub usual: Vec<usize>,
    pub at_risk: AtRisk,
}

/// A change whose record lacks some of the fields that it sends.
struct Suspect {
    change: usize,
    item: Id,
    part: (u64, u32),
    /// Those fields' places among the write's values.
    places: Vec<usize>,
}

impl ClearingGuard {
    /// Gives the items that are to be deferred, of those that would send these `changes`.
    pub(super) fn items_to_defer(
        &mut self,
        cx: &Context,
        rules: &Rules,
        changes: &Changes,
        gaps: &Gaps,
        known_of_change: &[Known<'_>],
    ) -> Result<BTreeSet<Id>> {
        let mut deferred = BTreeSet::new();
        for write in 0..rules.writes.routes.len() {
            let route = &rules.writes.routes[write];
            let mut suspects = suspects(rules, write, changes, gaps);
            let lacks_usual = |it: &&Suspect| it.places.iter().any(|&place| self.usual.contains(&route.fields[place]));
            deferred.extend(suspects.iter().filter(lacks_usual).map(|suspect| suspect.item));
            if self.vacant[write] {
                continue;
            }
            if !rules.target_is_readable {
                // The ledger need not be searched for a row that it has never delivered.
                for unknown in suspects.extract_if(.., |it| !is_delivered(rules, changes, it, known_of_change)) {
                    for &place in &unknown.places {
                        self.at_risk.entry((unknown.part, route.fields[place])).or_insert(false);
                    }
                    deferred.insert(unknown.item);
                }
            }
            self.look_up(cx, rules, write, changes, &suspects, &mut deferred)?;
        }
        Ok(deferred)
    }

    fn look_up(
        &mut self,
        cx: &Context,
        rules: &Rules,
        write: usize,
        changes: &Changes,
        suspects: &[Suspect],
        deferred: &mut BTreeSet<Id>,
    ) -> Result<()> {
        let (route, batch) = (&rules.writes.routes[write], &changes.delivery.batch);
        let places: BTreeSet<_> = suspects.iter().flat_map(|suspect| &suspect.places).copied().collect();
        let columns: Vec<_> = places.iter().map(|&place| route.write.values[place].clone()).collect();
        let mut keys = Rows::default();
        suspects.iter().for_each(|suspect| keys.push(&batch.get(suspect.change).key));
        self.current.read(cx, write, &keys, &columns, |index, found| {
            let (Found::Row { values, .. }, suspect) = (found, &suspects[index]) else { return Ok(()) };
            let new: Vec<_> = batch.get(suspect.change).values.collect();
            for ((&place, column), old) in places.iter().zip(&columns).zip(values.row()) {
                let Cell::Value(old) = old else { continue };
                let stays =
                    new[place] == Cell::Keep || new[place].value().is_some_and(|new| column.kind.same(old, new));
                if !stays && suspect.places.contains(&place) {
                    self.at_risk.insert((suspect.part, route.fields[place]), true);
                    deferred.insert(suspect.item);
                }
            }
            Ok(())
        })
    }
}

fn suspects(rules: &Rules, write: usize, changes: &Changes, gaps: &Gaps) -> Vec<Suspect> {
    let fields = &rules.writes.routes[write].fields;
    let mut suspects = Vec::new();
    // A waiting record was judged with its feed.
    for sender in changes.senders.iter().filter(|sender| sender.subject.entry.is_none()) {
        let subject = &sender.subject;
        let part = (subject.place.origin.run, subject.place.origin.part);
        let is_lacked =
            |place: &usize| gaps.of(part).contains(&fields[*place]) && !subject.overtaken.contains(&fields[*place]);
        for change in sender.changes.clone().filter(|&change| changes.delivery.batch.get(change).write == write) {
            let places: Vec<_> = (0..fields.len()).filter(is_lacked).collect();
            suspects.extend((!places.is_empty()).then_some(Suspect { change, item: subject.item, part, places }));
        }
    }
    suspects
}

fn is_delivered(rules: &Rules, changes: &Changes, suspect: &Suspect, known_of_change: &[Known<'_>]) -> bool {
    let change = changes.delivery.batch.get(suspect.change);
    let id = rules.writes.keys.row_id(change.write, &change.key);
    known_of_change[suspect.change].row(change.write, id).is_delivered()
}
