//! Turns the changes of an item that the brake holds into entries of the queue.

use bydawn_core::Problem;
use bydawn_ledger::FindingKind;

use super::decisions::{Decisions, Fate, Reason};
use crate::excerpt::describe;
use crate::writes::Writes;

/// Moves `item`'s fates to `out`. Each record that would have sent a change waits instead, as a refused one would.
pub(crate) fn hold(writes: &Writes, item: Decisions, problems: &[Problem], out: &mut Decisions) {
    let Decisions { mut changes, settled } = item;
    out.settled.extend(settled);
    for (number, sender) in std::mem::take(&mut changes.senders).into_iter().enumerate() {
        let change = changes.delivery.batch.get(sender.changes.start);
        let reason = Reason {
            kind: FindingKind::Abnormal,
            problems: problems.to_vec(),
            clashes_with: None,
            key: writes.item_key(&change.key).to_buf(),
            locale: changes.locale_of(number).to_owned(),
            excerpt: describe(&writes.routes[change.write].write.values, change.values),
            values: Vec::new(),
        };
        out.settled.push((sender.subject, Fate::Waits(Box::new(reason))));
    }
}
