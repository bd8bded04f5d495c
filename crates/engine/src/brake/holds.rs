//! Says which of the deferred items a night's holds concern.

use bydawn_core::{Column, Problem};
use bydawn_ledger::{BrakeRule, Hold};

use crate::decide::{EditKind, Edits};

/// The code of a held record.
const ABNORMAL: &str = "abnormal";

/// The rules that hold one field.
#[derive(Clone, Copy, Default)]
struct Rules {
    cleared: bool,
    changed: bool,
}

struct HeldField {
    name: String,
    in_tonights_items: Rules,
    in_items_that_waited: Rules,
}

#[derive(Default)]
pub(crate) struct Holds {
    fields: Vec<HeldField>,
    new_keys: bool,
}

impl Holds {
    pub fn new(holds: &[Hold], fields: &[Column]) -> Self {
        let held_field = |field: &Column| {
            let rules = |with_earlier: bool| {
                let own = holds.iter().filter(|hold| hold.field.as_ref() == Some(&field.name));
                let own = own.filter(|hold| with_earlier || !hold.is_from_earlier_night);
                let has = |rule| own.clone().any(|hold| hold.rule == rule);
                Rules { cleared: has(BrakeRule::Cleared), changed: has(BrakeRule::Changed) }
            };
            HeldField { name: field.name.clone(), in_tonights_items: rules(false), in_items_that_waited: rules(true) }
        };
        let new_keys = holds.iter().any(|hold| hold.rule == BrakeRule::Rekeyed);
        Self { fields: fields.iter().map(held_field).collect(), new_keys }
    }

    /// Why an item with these edits is held. Empty if it is not.
    pub fn problems(&self, edits: &Edits) -> Vec<Problem> {
        if edits.is_new && self.new_keys {
            return vec![Problem::new(ABNORMAL, "its key is new, and most of the known keys are gone")];
        }
        let problem = |(field, kind): (usize, EditKind)| {
            let held = self.fields.get(field)?;
            let has_waited = edits.still_held.contains(&field);
            let Rules { cleared, changed } =
                if has_waited { held.in_items_that_waited } else { held.in_tonights_items };
            let message = match kind {
                EditKind::Cleared if cleared || changed => "would be emptied, and far more are than on a normal night",
                EditKind::Changed if changed => "would change, and far more do than on a normal night",
                _ => return None,
            };
            Some(Problem::new(ABNORMAL, message).in_field(&held.name))
        };
        edits.fields().filter_map(problem).collect()
    }
}
