//! Gives each change its write's stamps, as further values.

use std::borrow::Cow;

use bydawn_core::target::{Action, Batch, Change};
use bydawn_core::{Cell, Context, RowBuf};

use crate::binding::Binding;

/// A deactivation gets a keep for each of the write's own values, and then the stamps.
pub fn stamped<'a>(bindings: &[Binding], batch: &'a Batch, cx: &Context) -> Cow<'a, Batch> {
    if bindings.iter().all(|binding| binding.stamps.is_empty()) {
        return Cow::Borrowed(batch);
    }
    let now = |binding: &Binding| binding.stamps.iter().map(|stamp| stamp.now(cx)).collect();
    let stamps: Vec<Vec<String>> = bindings.iter().map(now).collect();
    let mut stamped = Batch::default();
    let mut values = RowBuf::default();
    for change in batch.iter() {
        values.clear();
        values.append(&change.values);
        if change.action == Action::Deactivate {
            (0..bindings[change.write].own_values()).for_each(|_| values.push(Cell::Keep));
        }
        if change.action != Action::Delete {
            stamps[change.write].iter().for_each(|stamp| values.push(Cell::Value(stamp)));
        }
        stamped.push(&Change { values: values.row(), ..change });
    }
    Cow::Owned(stamped)
}
