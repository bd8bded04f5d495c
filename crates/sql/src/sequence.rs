//! Keeps a column's sequence ahead of the numbers that a job writes there, so that the application can still insert.

use bydawn_core::target::{Batch, Mode, Verdict};
use bydawn_core::{Kind, Row};

use crate::binding::Binding;
use crate::field::Field;
use crate::schema::Sequence;

/// For each sequence that may be moved, the number furthest along it that the landed changes write.
pub fn furthest<'a>(bindings: &'a [Binding], batch: &Batch, verdicts: &[Verdict]) -> Vec<(&'a Sequence, i64)> {
    let mut found = Vec::new();
    for (write, binding) in bindings.iter().enumerate() {
        for (position, field) in binding.key.iter().chain(&binding.values).enumerate() {
            let Some(sequence) = field.column.sequence.as_ref().filter(|sequence| sequence.may_move) else { continue };
            let landed = batch.iter().zip(verdicts).filter(|(change, verdict)| {
                change.write == write && change.action.writes_values() && matches!(verdict, Verdict::Landed { .. })
            });
            let numbers = landed.filter_map(|(change, _)| number(field, change.key, change.values, position));
            let numbers = numbers.filter(|&number| leaves_room(sequence, number));
            let last = if sequence.step > 0 { numbers.max() } else { numbers.min() };
            found.extend(last.map(|last| (sequence, last)));
        }
    }
    found
}

fn number(field: &Field, key: Row<'_>, values: Row<'_>, position: usize) -> Option<i64> {
    let value = key.chain(values).nth(position)?.value()?;
    Kind::Decimal.essence(field.spell(value)).parse().ok()
}

/// A number outside the sequence's range cannot clash with it, and one at its very end would use it up.
fn leaves_room(sequence: &Sequence, number: i64) -> bool {
    let next = sequence.step.checked_mul(2).and_then(|steps| number.checked_add(steps));
    sequence.range.contains(&number) && next.is_some_and(|next| sequence.range.contains(&next))
}

/// Names each sequence that the write leaves behind, because the user may not move it.
pub fn warnings(binding: &Binding) -> impl Iterator<Item = String> {
    let key = binding.key.iter().filter(|_| binding.mode == Mode::Upsert);
    key.chain(&binding.values).filter_map(|field| {
        let sequence = &field.column.sequence.as_ref().filter(|sequence| !sequence.may_move)?.sql;
        Some(format!(
            "the job writes column `{}` of {}, but may not move its sequence past those numbers, so the application's \
             next insert may fail; run `GRANT SELECT, UPDATE ON SEQUENCE {sequence}` to this user",
            field.column.name, binding.table.sql
        ))
    })
}
