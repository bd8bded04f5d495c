//! Applies a write's [`WallClock`](crate::wall_clock::WallClock) to whole rows and batches.

use std::borrow::Cow;

use bydawn_core::target::{Batch, Change};
use bydawn_core::{Cell, Row, RowBuf, Rows};

use crate::binding::Binding;
use crate::field::Field;

/// The batch with wall times in place of instants, wherever its writes have a zone.
pub fn batch<'a>(bindings: &[Binding], batch: &'a Batch) -> Cow<'a, Batch> {
    if bindings.iter().all(|binding| binding.clock.is_none()) {
        return Cow::Borrowed(batch);
    }
    let mut converted = Batch::default();
    for change in batch.iter() {
        let binding = &bindings[change.write];
        let key = row(binding, &binding.key, change.key.clone());
        let values = row(binding, &binding.values, change.values.clone());
        converted.push(&Change { key: key.row(), values: values.row(), ..change });
    }
    Cow::Owned(converted)
}

pub fn keys<'a>(binding: &Binding, keys: &'a Rows) -> Cow<'a, Rows> {
    if binding.clock.is_none() {
        return Cow::Borrowed(keys);
    }
    let mut converted = Rows::default();
    for key in keys.iter() {
        converted.push(&row(binding, &binding.key, key).row());
    }
    Cow::Owned(converted)
}

/// A value that has no wall time was refused by the column's fit, and so never comes here.
fn row(binding: &Binding, fields: &[Field], cells: Row<'_>) -> RowBuf {
    let mut converted = RowBuf::default();
    for (field, cell) in fields.iter().zip(cells) {
        let wall_time = binding.clock_of(field).zip(cell.value()).and_then(|(clock, value)| clock.wall_time(value));
        converted.push(wall_time.as_deref().map_or(cell, Cell::Value));
    }
    converted
}

/// A row that was read, with instants in place of its wall times. One that is no instant says so, and equals none.
pub fn instants(binding: &Binding, fields: &[Field], cells: &RowBuf) -> RowBuf {
    if binding.clock.is_none() {
        return cells.clone();
    }
    let mut converted = RowBuf::default();
    for (field, cell) in fields.iter().zip(cells.row()) {
        let instant = binding.clock_of(field).zip(cell.value()).map(|(clock, value)| {
            clock.instant(value).unwrap_or_else(|| format!("{} (no time in its zone)", value.trim_end_matches('Z')))
        });
        converted.push(instant.as_deref().map_or(cell, Cell::Value));
    }
    converted
}
