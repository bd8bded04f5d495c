//! Finds the items that would clear a value only because their part has not had the field so far.
//!
//! Such an item is deferred. Once the whole feed is known, the field is judged to be rare, or the run fails.

use std::collections::BTreeSet;
use std::sync::Arc;

use bydawn_core::mapper::Mapper;
use bydawn_core::target::Found;
use bydawn_core::{Cell, Context, Result, Rows};
use bydawn_ledger::Id;

use super::current::CurrentRows;
use crate::decide::{Changes, Known, Rules};
use crate::fields::{FieldOf, needed_inputs};
use crate::read::{AtRisk, Gaps, Loss};

pub(crate) struct ClearingGuard {
    pub current: CurrentRows,
    /// For each write, whether its table had no rows when the run began.
    pub vacant: Vec<bool>,
    pub mapper: Arc<dyn Mapper>,
    /// The inputs that nearly every record had on the last complete night.
    pub usual: Vec<usize>,
    /// Whether a change that lacks a usual input is deferred even if it clears nothing.
    pub may_reorder: bool,
    pub at_risk: AtRisk,
}

/// A change whose part lacks some of the inputs that its values need.
struct Suspect {
    change: usize,
    item: Id,
    part: (u64, u32),
    /// Each such input, after the place of a value that needs it among the write's values.
    lacked: Vec<(usize, usize)>,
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
            let mut suspects = suspects(&*self.mapper, rules, write, changes, gaps);
            if self.may_reorder {
                let lacks_usual = |it: &&Suspect| it.lacked.iter().any(|(_, input)| self.usual.contains(input));
                deferred.extend(suspects.iter().filter(lacks_usual).map(|suspect| suspect.item));
            }
            if self.vacant[write] {
                continue;
            }
            self.find_emptied_lists(rules, write, changes, gaps, &mut deferred);
            if !rules.target_is_readable {
                // The ledger need not be searched for a row that it has never delivered.
                for unknown in suspects.extract_if(.., |it| !is_delivered(rules, changes, it, known_of_change)) {
                    for &(_, input) in &unknown.lacked {
                        self.at_risk.entry((unknown.part, input)).or_insert(Loss::Possible);
                    }
                    deferred.insert(unknown.item);
                }
            }
            self.look_up(cx, rules, write, changes, &suspects, &mut deferred)?;
        }
        Ok(deferred)
    }

    /// Defers the items whose children would go only because their part has not had the list so far.
    fn find_emptied_lists(
        &mut self,
        rules: &Rules,
        write: usize,
        changes: &Changes,
        gaps: &Gaps,
        deferred: &mut BTreeSet<Id>,
    ) {
        let Some(each) = rules.writes.routes[write].each else { return };
        let (batch, inputs) = (&changes.delivery.batch, &rules.writes.item.lists[each.list].listing_inputs);
        let removes = |index: usize| batch.write(index) == write && !batch.action(index).writes_values();
        for sender in changes.senders.iter().filter(|it| it.subject.entry.is_none() && !it.subject.is_removed) {
            let part = (sender.subject.place.origin.run, sender.subject.place.origin.part);
            for &input in inputs.iter().filter(|it| gaps.of(part).contains(it) && sender.changes.clone().any(removes)) {
                self.at_risk.insert((part, input), Loss::Certain);
                deferred.insert(sender.subject.item);
            }
        }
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
        let places: BTreeSet<_> = suspects.iter().flat_map(|suspect| &suspect.lacked).map(|it| it.0).collect();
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
                // An expression's other inputs may be what has changed its value.
                let has_other_inputs = needed_inputs(&*self.mapper, route.fields[place]).len() > 1;
                let may_be_meant = has_other_inputs && new[place] != Cell::Null;
                for &(_, input) in suspect.lacked.iter().filter(|it| it.0 == place && !stays) {
                    let is_certain = !may_be_meant || self.usual.contains(&input);
                    if is_certain {
                        self.at_risk.insert((suspect.part, input), Loss::Certain);
                        deferred.insert(suspect.item);
                    }
                }
            }
            Ok(())
        })
    }
}

fn suspects(mapper: &dyn Mapper, rules: &Rules, write: usize, changes: &Changes, gaps: &Gaps) -> Vec<Suspect> {
    let (route, batch) = (&rules.writes.routes[write], &changes.delivery.batch);
    let (fields, numbering) = (&route.fields, rules.writes.numbering());
    // Each input that a value needs, after that value's place. A nested list needs those of its members too.
    let mut needed = Vec::new();
    let mut nests = route.nested_columns.iter();
    for (place, &field) in fields.iter().enumerate() {
        let members = match numbering.locate(field) {
            FieldOf::List(list) => nests.next().into_iter().flatten().map(|&it| numbering.child(list, it)).collect(),
            _ => Vec::new(),
        };
        let inputs = members.into_iter().chain([field]).flat_map(|field| needed_inputs(mapper, field));
        needed.extend(inputs.filter(|_| !route.create_only.contains(&place)).map(|&input| (place, input)));
    }
    let mut suspects = Vec::new();
    // A record from the backlog was checked on the night when it arrived.
    for sender in changes.senders.iter().filter(|sender| sender.subject.entry.is_none()) {
        let subject = &sender.subject;
        let part = (subject.place.origin.run, subject.place.origin.part);
        let is_set = |place: &usize| !subject.overtaken.contains(&fields[*place]);
        for change in sender.changes.clone().filter(|&it| batch.write(it) == write && batch.action(it).writes_values())
        {
            let is_lacked = |(place, input): &(usize, usize)| gaps.of(part).contains(input) && is_set(place);
            let lacked: Vec<_> = needed.iter().copied().filter(is_lacked).collect();
            suspects.extend((!lacked.is_empty()).then_some(Suspect { change, item: subject.item, part, lacked }));
        }
    }
    suspects
}

fn is_delivered(rules: &Rules, changes: &Changes, suspect: &Suspect, known_of_change: &[Known<'_>]) -> bool {
    let change = changes.delivery.batch.get(suspect.change);
    let id = rules.writes.keys.row_id(change.write, &change.key);
    known_of_change[suspect.change].row(change.write, id).is_delivered()
}
