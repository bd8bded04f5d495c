//! Opens a transaction for a batch, and commits it.

use std::borrow::Cow;

use bydawn_core::Result;
use bydawn_core::target::{Batch, Verdict};

use crate::before::{self, Before};
use crate::created::CreatedRows;
use crate::deliver::{Delivery, Written};
use crate::items::middle;
use crate::refusal::verdict_on;
use crate::session::{Access, Fault};
use crate::{rounds, sequence};

/// Opens a transaction, and writes as many of the batch's first items into it as their old values leave room for.
///
/// See [`Delivery::write`] for `filling`.
pub fn stage(delivery: &mut Delivery<'_>, filling: &mut [bool]) -> Result<Written> {
    let (written, batch) = begin_with(delivery, filling)?;
    let Delivery { session, fetcher, bindings, .. } = delivery;
    for (sequence, number) in sequence::furthest(bindings, &batch, &written.verdicts) {
        session.pass(sequence, number)?;
    }
    with_hashes(CreatedRows { session: *session, fetcher, bindings, batch: &batch }, written)
}

/// Also gives the changes as the tables got them.
fn begin_with<'a>(delivery: &mut Delivery<'a>, filling: &mut [bool]) -> Result<(Written, Cow<'a, Batch>)> {
    delivery.session.begin(Access::Write)?;
    if delivery.bindings.iter().all(|binding| binding.references.is_empty()) {
        return Ok((delivery.write(filling)?, Cow::Borrowed(delivery.batch)));
    }
    let (written, resolved) = rounds::write(delivery, filling)?;
    Ok((written, Cow::Owned(resolved)))
}

/// Notes what the database gave each row that the batch has made.
fn with_hashes(mut created: CreatedRows<'_>, mut written: Written) -> Result<Written> {
    if created.are_all_null() {
        return Ok(written);
    }
    let drafted = std::mem::take(&mut written.before);
    let is_new = |&n: &usize| matches!(Before::parse(drafted.get(n)), Before::Absent(_));
    let hashes = created.hash_new((0..drafted.len()).filter(is_new))?;
    for (n, row) in drafted.iter().enumerate() {
        match hashes.get(&n) {
            Some(hash) => before::push_absent(&mut written.before, hash),
            None => written.before.push(&row),
        }
    }
    Ok(written)
}

/// Commits the open transaction, which holds the batch's first changes, and moves its verdicts to `verdicts`.
///
/// SQLite checks deferred foreign keys only now, and does not say which row broke one. The changes are then halved,
/// and each half is written and committed on its own.
pub fn commit(delivery: &mut Delivery<'_>, pending: Vec<Verdict>, verdicts: &mut [Verdict]) -> Result<()> {
    let end = pending.len();
    let Some(problem) = Fault::refusal(delivery.session.run("COMMIT"))? else {
        verdicts.iter_mut().zip(pending).for_each(|(verdict, pending)| *verdict = pending);
        return Ok(());
    };
    delivery.session.run("ROLLBACK")?;
    let Some(middle) = middle(delivery.batch, 0..end) else {
        verdicts[..end].fill(verdict_on(problem));
        return Ok(());
    };
    for mut half in [0..middle, middle..end] {
        while !half.is_empty() {
            let Delivery { session, fetcher, bindings, batch } = delivery;
            let batch: Batch = half.clone().map(|n| batch.get(n)).collect();
            let mut part = Delivery { session: *session, fetcher, bindings, batch: &batch };
            let pending = begin_with(&mut part, &mut vec![false; bindings.len()])?.0.verdicts;
            let count = pending.len();
            commit(&mut part, pending, &mut verdicts[half.start..])?;
            half.start += count;
        }
    }
    Ok(())
}
