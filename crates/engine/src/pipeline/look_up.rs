//! Asks the target, in bulk, about the rows that some records are for.

use bydawn_core::target::{Found, Mode};
use bydawn_core::{Problem, Result, RowBuf, Rows};

use super::Pipeline;
use super::diff::Differ;
use super::record::{Record, Records};
use crate::id::IdMap;
use crate::job::{Locales, Route};

/// For each write: the target's answers, and which of them is each record's.
#[derive(Default)]
pub(super) struct LookUp(Vec<(Vec<Found>, Vec<Option<u32>>)>);

/// One record's share of a [`LookUp`].
#[derive(Clone, Copy)]
pub(super) struct Answers<'a>(&'a LookUp, usize);

impl LookUp {
    /// For all of the records but the first `done`.
    pub fn ask(pipeline: &Pipeline<'_>, differ: &mut Differ<'_>, records: &Records, done: usize) -> Result<Self> {
        let (job, mut buffer) = (pipeline.job, RowBuf::default());
        let decides_fate = |route: &Route| route.write.mode == Mode::Update || !route.skip_if.is_empty();
        let may_ask = job.routes.iter().any(decides_fate) || pipeline.facts.iter().any(|facts| facts.needs_presence);
        let (records, mut writes) = (if may_ask { records.unpack()? } else { Vec::new() }, Vec::new());
        for (write, route) in job.routes.iter().enumerate() {
            let decides_fate = decides_fate(route);
            let (mut keys, mut asked, mut shares) = (Rows::default(), IdMap::default(), Vec::new());
            for record in records.iter().skip(done).take_while(|_| decides_fate || pipeline.facts[write].needs_presence)
            {
                let sound = record.has_key && !record.filtered;
                let wanted = if decides_fate {
                    // An invalid record is looked up only to learn whether it is to be skipped.
                    let has_row = route.locales != Locales::Each || !record.locale.is_empty();
                    sound
                        && has_row
                        && (record.is_valid() || (!route.skip_if.is_empty() && key_is_valid(pipeline, record)?))
                } else {
                    sound && record.is_valid() && job.takes(route, record.locale) && differ.would_send(write, record)?
                };
                shares.push(wanted.then(|| {
                    *asked.entry(differ.row_id(route, record, record.locale)).or_insert_with(|| {
                        keys.push(&route.key(&record.key, record.locale, &mut buffer));
                        keys.len() as u32 - 1
                    })
                }));
            }
            writes.push((pipeline.courier.read(write, &keys, &route.write.consulted)?, shares));
        }
        Ok(Self(writes))
    }

    pub fn is_empty(&self) -> bool {
        self.0.iter().all(|(found, _)| found.is_empty())
    }

    pub fn of(&self, record: usize) -> Answers<'_> {
        Answers(self, record)
    }
}

/// A target may refuse a whole look-up for one key of the wrong type.
fn key_is_valid(pipeline: &Pipeline<'_>, record: &Record<'_>) -> Result<bool> {
    let columns = pipeline.job.mapper.columns();
    let is_key = |name: &String| pipeline.job.item.key.iter().any(|&field| columns[field].name == *name);
    Ok(!record.problems()?.iter().any(|problem| problem.field.as_ref().is_none_or(is_key)))
}

impl<'a> Answers<'a> {
    pub fn get(self, write: usize) -> Option<&'a Found> {
        let (found, shares) = &self.0.0[write];
        found.get((*shares.get(self.1)?)? as usize)
    }

    /// Whether some write's `skip_if` holds.
    pub fn skip(self, routes: &[Route]) -> bool {
        routes.iter().enumerate().any(|(write, route)| match self.get(write) {
            Some(Found::Row { values, .. }) if !route.skip_if.is_empty() => route
                .skip_if
                .iter()
                .zip(values.row())
                .all(|(wanted, cell)| cell.value().is_some_and(|value| wanted.kind.same(value, &wanted.value))),
            _ => false,
        })
    }

    /// Why the record cannot be written, if its key matches no row where it must, or several.
    pub fn problem(self, routes: &[Route]) -> Option<Problem> {
        routes.iter().enumerate().find_map(|(write, route)| match (self.get(write)?, &route.write.to) {
            (Found::Nothing, to) if route.write.mode == Mode::Update => Some(Problem::new(
                "not_in_target",
                format!("`{to}` has no row with this key, and the write only updates"),
            )),
            (Found::Several, to) => {
                Some(Problem::new("several_in_target", format!("`{to}` has several rows with this key")))
            }
            _ => None,
        })
    }
}
