//! The rules that decide which of an item's rows are delivered.

use bydawn_core::mapper::same_locale;
use bydawn_core::{Error, Problem, Result};

use super::Pipeline;
use super::diff::Differ;
use super::look_up::Answers;
use super::record::Record;
use super::seen::Twin;
use crate::job::{Duplicates, Feed, ItemLimits};
use crate::ledger::finding::FindingKind;
use crate::wire::Day;

pub(super) enum Fate {
    /// It goes on to the diff.
    Due,
    Skipped,
    Invalid(Vec<Problem>),
    Pending(Problem),
    Held(Problem),
}

/// What the rows so far say about one locale.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum Standing {
    #[default]
    Open,
    Won,
    /// Its newest due row is invalid.
    Spoilt,
    /// It has an invalid row whose date is not known.
    Unsure,
}

/// Judges one item's rows, which come in the order that grouping gives them.
#[derive(Default)]
pub(super) struct ItemJudge {
    default: Standing,
    translation: Standing,
    translation_locale: String,
    due_rows: u32,
    due_bytes: u64,
}

impl ItemJudge {
    pub fn judge(
        &mut self,
        pipeline: &Pipeline<'_>,
        differ: &mut Differ<'_>,
        record: &Record<'_>,
        twin: Option<Twin>,
        answers: Answers<'_>,
    ) -> Result<Fate> {
        let job = pipeline.job;
        let superseded = twin.is_some() && (record.carried || job.item.duplicates == Duplicates::Last);
        if record.filtered || superseded || answers.skip(&job.routes) {
            return Ok(Fate::Skipped);
        }
        let is_default = job.is_default_locale(record.locale);
        if !is_default && !same_locale(&self.translation_locale, record.locale) {
            record.locale.clone_into(&mut self.translation_locale);
            self.translation = Standing::Open;
        }
        let default = self.default;
        let standing = if is_default { &mut self.default } else { &mut self.translation };
        let is_due = record.effective <= pipeline.night;

        if !record.is_valid() {
            if is_due && twin.is_none() && *standing == Standing::Open && !is_outdated(pipeline, differ, record)? {
                *standing = if record.effective == Day::default() { Standing::Unsure } else { Standing::Spoilt };
            }
            return Ok(Fate::Invalid(record.problems()?));
        }
        if let Some(twin) = twin {
            return Ok(if twin.content == record.content {
                Fate::Skipped
            } else {
                Fate::Invalid(vec![clash(pipeline, twin)])
            });
        }
        if let Some(problem) = answers.problem(&job.routes) {
            if is_due && *standing == Standing::Open {
                *standing = Standing::Spoilt;
            }
            return Ok(Fate::Invalid(vec![problem]));
        }
        if !is_due {
            return Ok(Fate::Pending(Problem::new("pending", format!("goes live on {}", record.effective.date()))));
        }

        let default_locale = job.item.locale.as_ref().map_or("", |locale| locale.1.as_str());
        let blocked_by = |locale: &str| {
            let row = if locale.is_empty() { "row".to_owned() } else { format!("{locale} row") };
            Fate::Held(Problem::new(
                "invalid_sibling",
                format!("the item has an invalid {row} that may be the current one"),
            ))
        };
        if matches!(default, Standing::Spoilt | Standing::Unsure) {
            return Ok(blocked_by(default_locale));
        }
        if !is_default && default == Standing::Open {
            let delivered_earlier = pipeline.builds_on_earlier_nights
                && differ.any_state(record, default_locale, |state| state.values_entry != 0)?;
            if !delivered_earlier {
                return Ok(Fate::Held(Problem::new(
                    "no_default_locale",
                    format!("the item has no {default_locale} row that is due"),
                )));
            }
        }
        match *standing {
            // An older row never stands in for an invalid one: that would turn the target back.
            Standing::Won | Standing::Spoilt => return Ok(Fate::Skipped),
            Standing::Unsure => return Ok(blocked_by(record.locale)),
            Standing::Open => *standing = Standing::Won,
        }
        if is_outdated(pipeline, differ, record)? {
            return Ok(Fate::Skipped);
        }
        // A translation that was held goes on waiting for the row that it came with.
        let waits = record.carried
            && (!is_default && default == Standing::Open)
            && pipeline.queue.has_invalid_default(&record.key)?
            && was_held(pipeline, record)?;
        Ok(if waits { blocked_by(default_locale) } else { self.admit(job.item.limits, record) })
    }

    /// Lets a due row join its item, if there is room. The first always has room: a record has its own limit.
    fn admit(&mut self, limits: ItemLimits, record: &Record<'_>) -> Fate {
        let bytes =
            self.due_bytes + (record.key.packed().len() + record.locale.len() + record.values.packed().len()) as u64;
        let (excess, setting) = if self.due_rows >= limits.locales {
            (format!("{} locales", limits.locales), "max_locales")
        } else if self.due_rows > 0 && bytes > limits.size.0 {
            (format!("{} in all its locales", limits.size), "max_size")
        } else {
            (self.due_rows, self.due_bytes) = (self.due_rows + 1, bytes);
            return Fate::Due;
        };
        let error = Error::past_limit(format!("the item has more than {excess}"), "item", setting);
        Fate::Invalid(vec![Problem::new("item_too_large", error.to_string())])
    }
}

/// Whether an earlier night delivered a newer row, which tonight's feed need not list.
fn is_outdated(pipeline: &Pipeline<'_>, differ: &mut Differ<'_>, record: &Record<'_>) -> Result<bool> {
    // A refused row of a full list won on its night, maybe because the newer one had been withdrawn.
    let has_won = record.carried && pipeline.job.item.feed == Feed::Full;
    if !pipeline.builds_on_earlier_nights || has_won || pipeline.force || record.effective <= Day::UNDATED {
        return Ok(false);
    }
    differ.any_state(record, record.locale, |it| it.effective > record.effective && it.effective <= pipeline.night)
}

fn was_held(pipeline: &Pipeline<'_>, record: &Record<'_>) -> Result<bool> {
    Ok(pipeline.queue.earlier(record.id)?.is_some_and(|earlier| earlier.kind == FindingKind::Held))
}

fn clash(pipeline: &Pipeline<'_>, twin: Twin) -> Problem {
    let item = &pipeline.job.item;
    let shared = match (item.locale.is_some(), item.effective_from.is_some()) {
        (false, false) => "key",
        (true, false) => "key and locale",
        (false, true) => "key and date",
        (true, true) => "key, locale and date",
    };
    let first = pipeline.shelf.position(twin.place, pipeline.run);
    Problem::new("duplicate", format!("{first} has the same {shared} and other values, and came first"))
}
