//! What the targets without transactions make of a change.

use bydawn_core::settings::redact;
use bydawn_core::target::{Action, Change, Mode, Verdict, Write};
use bydawn_core::{Cell, Problem};

/// What a change writes to the active flag.
pub fn flag_cell<'a>(write: &'a Write, action: Action, creating: bool) -> Cell<'a> {
    match (&write.active_flag, action) {
        (Some(flag), Action::Deactivate) => Cell::Value(&flag.inactive.value),
        (Some(flag), _) if creating || action == Action::WriteAndActivate => Cell::Value(&flag.active.value),
        _ => Cell::Keep,
    }
}

/// One cell per value column, also for a deactivation, which has none of its own.
pub fn value_cells<'a>(write: &Write, change: &Change<'a>) -> impl Iterator<Item = Cell<'a>> + use<'a> {
    change.values.clone().chain(std::iter::repeat(Cell::Keep)).take(write.values.len())
}

pub fn may_create(write: &Write, change: &Change<'_>) -> bool {
    write.mode == Mode::Upsert && change.action.writes_values()
}

/// The verdict on a change that may not create, and has no row. What is gone needs no removing.
pub fn without_row(write: &Write, change: &Change<'_>) -> Verdict {
    match change.action {
        Action::Deactivate | Action::Delete => Verdict::Landed { created: Some(false) },
        _ => Verdict::Refused(Problem::new("no_match", format!("`{}` has no row with this key", write.to))),
    }
}

pub fn with_several_rows(write: &Write) -> Verdict {
    Verdict::Refused(Problem::new("ambiguous", format!("`{}` has several rows with this key", write.to)))
}

pub fn refused(message: &str, field: Option<&str>) -> Verdict {
    Verdict::Refused(refusal(message, field))
}

pub fn refusal(message: &str, field: Option<&str>) -> Problem {
    Problem { field: field.map(str::to_owned), ..Problem::new("refused", redact(message)) }
}

pub fn try_later(message: &str) -> Verdict {
    Verdict::TryLater(Problem::new("unavailable", redact(message)))
}
