//! Reads a key as a person has typed it.

use bydawn_core::format::{Raw, RawRecord};
use bydawn_core::mapper::Mapped;
use bydawn_core::{Cell, RowBuf};
use jiff::civil::Date;

use crate::job::Intake;

/// The key that the job makes of one in the source's spelling: `000042` is `42` under `strip_zeros`.
///
/// A value that its field refuses, or that an expression makes, stays as it was typed.
pub fn spell_key(intake: &Intake, typed: &str) -> String {
    let (mapper, key) = (&intake.mapper, &intake.item.key);
    let values: Vec<_> = typed.splitn(key.len(), '|').collect();
    let (mut raw, mut mapped) = (RawRecord::default(), Mapped::default());
    raw.reset(mapper.inputs().len());
    for (&field, value) in key.iter().zip(&values) {
        mapper.direct_input(field).into_iter().for_each(|input| raw.set(input, Raw::Text(value)));
    }
    mapper.map(&raw, Date::default(), &mut mapped);
    let spelt = |field: usize| {
        let name = &mapper.columns()[field].name;
        let is_refused = mapped.problems.iter().any(|problem| problem.field.as_ref() == Some(name));
        mapped.row.row().nth(field)?.value().filter(|_| !is_refused && mapper.direct_input(field).is_some())
    };
    let cells = key.iter().zip(values).map(|(&field, value)| Cell::Value(spelt(field).unwrap_or(value)));
    cells.collect::<RowBuf>().row().to_string()
}
