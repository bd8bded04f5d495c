//! The forms in which Salesforce keeps values that it has taken.

use std::collections::BTreeSet;

use crate::lists;

/// What Salesforce does to a field's values.
#[derive(Clone, Copy)]
pub struct StoredForm {
    pub normalization: Normalization,
    pub null: Null,
}

#[derive(Clone, Copy)]
pub enum Normalization {
    None,
    /// Spaces at the ends are removed.
    Trimmed,
    /// It reads back in another case: an email address, a picklist's value, or the key by which a parent was found.
    Caseless,
    /// An id of 15 characters reads back with three more.
    Id,
    /// The values of a multi-select come in any order.
    Set,
    /// So do those of a list that went into one, and an empty list is null.
    List,
    /// A time of day gets milliseconds and a `Z`.
    Time,
}

/// What becomes of a null.
#[derive(Clone, Copy, PartialEq)]
pub enum Null {
    Kept,
    /// A check box is never null.
    Unchecked,
    /// The field must have a value, and has a default. It is left out, so that a new row gets that default.
    LeftOut,
}

impl StoredForm {
    /// Whether `found` is what a field holds after `sent` was written to it. `None` is null.
    pub fn matches(self, sent: Option<&str>, found: Option<&str>) -> bool {
        if let Normalization::List = self.normalization {
            return lists::is_same_set(sent, found);
        }
        let Some(sent) = sent else {
            return match self.null {
                Null::Kept => found.is_none(),
                Null::Unchecked => found.is_none_or(|found| found == "false"),
                Null::LeftOut => true,
            };
        };
        let Some(found) = found else { return sent.trim().is_empty() };
        match self.normalization {
            Normalization::None | Normalization::List => sent == found,
            Normalization::Trimmed => sent.trim() == found,
            Normalization::Caseless => sent.trim().to_lowercase() == found.to_lowercase(),
            Normalization::Id if sent.len() == 15 => found.len() == 18 && found.starts_with(sent),
            // The last three characters tell the case of the others, so the long form is the same id in any case.
            Normalization::Id => sent.eq_ignore_ascii_case(found),
            Normalization::Set => members(sent) == members(found),
            Normalization::Time => without_zero_fraction(sent) == without_zero_fraction(found),
        }
    }
}

fn members(values: &str) -> BTreeSet<&str> {
    values.split(';').map(str::trim).filter(|value| !value.is_empty()).collect()
}

fn without_zero_fraction(time: &str) -> &str {
    time.trim_end_matches('Z').trim_end_matches(".000")
}
