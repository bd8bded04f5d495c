//! Turns a raw record into a [`Record`]: maps it, holds it against the target's limits, and works out who it is.

use bydawn_core::format::{RawRecord, Reader};
use bydawn_core::mapper::{Mapped, locale_letters};
use bydawn_core::target::{Fit, WriteFacts};
use bydawn_core::{Cell, OrFail, Problem, Result, RowBuf, shorten};
use jiff::civil::Date;
use xxhash_rust::xxh3::xxh3_64;

use super::record::{Place, Record};
use crate::id::{Id, KeyRule};
use crate::job::{Job, Route};
use crate::route::CellIndex;
use crate::wire::Day;

pub(crate) const LONGEST_EXCERPT: usize = 500;
const MOST_PROBLEMS: usize = 200;

pub(crate) struct Shaper<'a> {
    job: &'a Job,
    night: Date,
    key_rule: KeyRule,
    fits: Vec<(&'a Route, usize, &'a Fit)>,
    /// Those of `fits` that can object to a row without a NUL.
    usual_fits: Vec<(&'a Route, usize, &'a Fit)>,
    /// How many cells must be scanned to reach every field that is used for such a row.
    reach: usize,
    pub mapped: Mapped,
    /// Whether the last record may belong to another key than the one that it seems to have.
    pub key_in_doubt: bool,
    index: CellIndex,
    key: RowBuf,
    identity: Vec<u8>,
    problems: String,
    excerpt: String,
}

impl<'a> Shaper<'a> {
    pub fn new(job: &'a Job, night: Date, key_rule: KeyRule, facts: &'a [WriteFacts]) -> Self {
        let fits = job.routes.iter().zip(facts).flat_map(|(route, facts)| {
            facts.fits.iter().filter_map(move |(column, fit)| Some((route, job.field_behind(route, column)?, fit)))
        });
        let fits: Vec<_> = fits.collect();
        let usual_fits: Vec<_> = fits.iter().copied().filter(|fit| !fit.2.is_only_about_nul()).collect();
        let roles = job.item.locale.iter().map(|locale| locale.0).chain(job.item.effective_from);
        let used = job.item.key.iter().copied().chain(roles).chain(usual_fits.iter().map(|fit| fit.1));
        let reach = used.max().map_or(0, |last| last + 1);
        let (mapped, index, key, identity, problems, excerpt) = Default::default();
        Self {
            job,
            night,
            key_rule,
            fits,
            usual_fits,
            reach,
            mapped,
            key_in_doubt: false,
            index,
            key,
            identity,
            problems,
            excerpt,
        }
    }

    pub fn shape(&mut self, raw: &RawRecord, reader: &mut Reader, place: Place) -> Result<Record<'_>> {
        let (job, item) = (self.job, &self.job.item);
        job.mapper.map(raw, self.night, &mut self.mapped);
        let (values, problems) = (self.mapped.row.row(), &mut self.mapped.problems);
        let has_nul = self.fits.len() > self.usual_fits.len() && values.has_nul();
        let (fits, reach) =
            if has_nul { (&self.fits, job.mapper.columns().len()) } else { (&self.usual_fits, self.reach) };
        self.index.scan(&values, reach);
        let value = |field: usize| self.index.value(&values, field);
        let name = |field: usize| job.mapper.columns()[field].name.as_str();
        let broken = |problems: &[Problem], field| {
            raw.fault.is_some() || problems.iter().any(|problem| problem.field.as_deref() == Some(name(field)))
        };

        self.key.clear();
        item.key.iter().for_each(|&field| self.key.push(value(field).map_or(Cell::Null, Cell::Value)));
        let has_key = item.key.iter().all(|&field| value(field).is_some());
        self.key_in_doubt = !has_key || item.key.iter().any(|&field| broken(problems, field));
        let locale = item.locale.as_ref().and_then(|locale| value(locale.0)).unwrap_or_default();
        let date = item.effective_from.and_then(value).unwrap_or_default();
        let date_is_sound = item.effective_from.is_some_and(|field| !broken(problems, field));

        for &(route, field, fit) in fits {
            if !broken(problems, field)
                && job.takes(route, locale)
                && let Some(objection) = value(field).and_then(|value| fit.objection(value))
            {
                problems.push(Problem::new("does_not_fit", objection).in_field(name(field)));
            }
        }
        self.problems.clear();
        self.excerpt.clear();
        if !problems.is_empty() && !self.mapped.filtered {
            problems.truncate(MOST_PROBLEMS);
            self.problems = serde_json::to_string(problems).or_fail("noting a record's problems")?;
            self.excerpt.push_str(&shorten(reader.original().trim(), LONGEST_EXCERPT));
        }

        let item_id = if has_key { self.key_rule.id(&self.key.row()) } else { Id::of(reader.original().trim()) };
        let mut id = item_id;
        if has_key && !(locale.is_empty() && date.is_empty()) {
            self.identity.clear();
            self.identity
                .extend(item_id.to_bytes().into_iter().chain(locale_letters(locale)).chain([0]).chain(date.bytes()));
            id = Id::of(&self.identity);
        }
        Ok(Record {
            id,
            item: item_id,
            content: xxh3_64(values.packed().as_bytes()).max(1),
            place,
            effective: if date_is_sound { Day::parse(date).max(Day::UNDATED) } else { Day::default() },
            filtered: self.mapped.filtered,
            carried: false,
            has_key,
            key: self.key.row(),
            locale,
            values,
            problems: &self.problems,
            excerpt: &self.excerpt,
        })
    }
}
