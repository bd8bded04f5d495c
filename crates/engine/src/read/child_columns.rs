//! Where children come from a table's columns, a column that leaves the header must not pass for children that left.

use std::collections::BTreeMap;

use bydawn_core::format::Parser;
use bydawn_core::mapper::Mapper;
use bydawn_core::{Error, Result, shorten};

/// By the input of its list and its name, each column that fits a pattern, and whether any record has a value in it.
#[derive(Default)]
pub(crate) struct ChildColumns(BTreeMap<(usize, String), bool>);

/// What the ledger knows a column by.
fn stored_name(mapper: &dyn Mapper, input: usize, column: &str) -> String {
    format!("{}.{}", mapper.input_name(input), column.to_lowercase())
}

impl ChildColumns {
    pub(super) fn of(parser: &dyn Parser) -> Self {
        let mut columns = BTreeMap::new();
        parser.child_columns(&mut |input, name, has_value| _ = columns.insert((input, name.to_owned()), has_value));
        Self(columns)
    }

    pub(super) fn add(&mut self, other: &Self) {
        other.0.iter().for_each(|(column, has_value)| *self.0.entry(column.clone()).or_default() |= has_value);
    }

    /// The columns that children have come from, given the `earlier` ones that this returned for the last complete night.
    ///
    /// Fails if the feed lacks one of those, unless the job allows that or its list is among the `accepted`.
    pub fn in_use(&self, mapper: &dyn Mapper, earlier: &[String], accepted: &[String]) -> Result<Vec<String>> {
        if self.0.is_empty() {
            return Ok(earlier.to_vec());
        }
        let present: BTreeMap<_, _> =
            self.0.iter().map(|((input, name), has_value)| (stored_name(mapper, *input, name), *has_value)).collect();
        for list in mapper.children().iter().filter(|list| !list.keeps_unlisted && !accepted.contains(&list.name)) {
            let is_guarded = self.0.keys().any(|(input, _)| list.listing_inputs.contains(input));
            let gone = earlier.iter().filter(|column| is_guarded && !present.contains_key(*column));
            let gone: Vec<_> = gone.filter_map(|column| column.strip_prefix(&list.name)?.strip_prefix('.')).collect();
            if !gone.is_empty() {
                let (name, columns) = (&list.name, shorten(&gone.join("`, `"), 300).into_owned());
                let message = format!("the feed no longer has `{columns}`, from which children of `{name}` have come");
                return Err(Error::lasting(message).with_hint(format!(
                    "If those children are to be removed, run once with --accept-missing {name}, or give the list an `on_missing`"
                )));
            }
        }
        Ok(present
            .into_iter()
            .filter(|(name, has_value)| *has_value || earlier.contains(name))
            .map(|it| it.0)
            .collect())
    }
}
