//! Delivers one parcel, and turns the target's verdicts into counts and findings.

use std::collections::{HashMap, HashSet};
use std::sync::atomic::Ordering::Relaxed;

use bydawn_core::settings::redact;
use bydawn_core::target::{Action, Verdict};
use bydawn_core::{Problem, Result, Row};

use super::Pipeline;
use super::chunk::{Parcel, Tally};
use super::queue::{Subject, describe};
use crate::job::Locales;
use crate::ledger::delivery::Packed;
use crate::ledger::finding::FindingKind;

/// The code of an error that is about a row that should be inactive, and not about a record.
pub(crate) const DEACTIVATION_REFUSED: &str = "deactivation_refused";

fn problem_of(verdict: &Verdict) -> Option<&Problem> {
    match verdict {
        Verdict::Refused(problem) | Verdict::TryLater(problem) => Some(problem),
        _ => None,
    }
}

impl Pipeline<'_> {
    /// Whether a parcel goes to the target as one batch.
    pub(super) fn is_one_batch(&self) -> bool {
        self.job.routes.len() == 1 && self.job.item.locale.is_none() || self.job.target.abilities().transactional
    }

    pub(super) fn deliver_parcel(&self, parcel: &Parcel, packed: Option<Packed>) -> Result<Tally> {
        let mut verdicts = vec![Verdict::Open; parcel.len()];
        if self.is_one_batch() {
            verdicts = self.courier.send(&parcel.delivery, packed)?;
        } else if let Err(error) = self.send_write_by_write(parcel, &mut verdicts) {
            self.attempt.cut_in_half.fetch_add(half_written(parcel, &verdicts).len() as u64, Relaxed);
            return Err(error);
        }
        self.tally(parcel, &verdicts)
    }

    /// Without a transaction: default-locale writes first, and a refusal stops its item's later writes.
    fn send_write_by_write(&self, parcel: &Parcel, verdicts: &mut [Verdict]) -> Result<()> {
        let (routes, batch) = (&self.job.routes, &parcel.delivery.batch);
        let mut order: Vec<_> = (0..routes.len()).collect();
        order.sort_by_key(|&write| match &routes[write].locales {
            Locales::Default => 0,
            Locales::Only(locale) if self.job.is_default_locale(locale) => 0,
            _ => 1,
        });
        let mut stopped: HashMap<u32, Problem> = HashMap::new();
        for write in order {
            let mut due = Vec::new();
            for (index, change) in batch.iter().enumerate().filter(|(_, change)| change.write == write) {
                match stopped.get(&change.item) {
                    Some(problem) => verdicts[index] = Verdict::Refused(problem.clone()),
                    None => due.push(index),
                }
            }
            for due in due.chunks(self.courier.pace.batch_rows.max(1)) {
                for (&index, verdict) in
                    due.iter().zip(self.courier.send(&parcel.delivery.subset(due.iter().copied()), None)?)
                {
                    if let Some(Problem { code, message, .. }) = problem_of(&verdict) {
                        let message = format!(
                            "not sent, since the item's write to `{}` failed: {message}",
                            routes[write].write.to
                        );
                        stopped.insert(batch.get(index).item, Problem::new(code.clone(), message));
                    }
                    verdicts[index] = verdict;
                }
            }
        }
        Ok(())
    }

    fn tally(&self, parcel: &Parcel, verdicts: &[Verdict]) -> Result<Tally> {
        let (job, batch) = (self.job, &parcel.delivery.batch);
        let (mut tally, mut start) = (Tally::default(), 0);
        let mut halves =
            if job.target.abilities().transactional { HashSet::new() } else { half_written(parcel, verdicts) };
        for (number, sender) in parcel.senders.iter().enumerate() {
            let changes = std::mem::replace(&mut start, sender.end as usize)..sender.end as usize;
            let deactivates = batch.get(changes.start).action == Action::Deactivate;
            let Some((index, problem)) = changes.clone().find_map(|index| Some((index, problem_of(&verdicts[index])?)))
            else {
                let made = |index: usize| match verdicts[index] {
                    Verdict::Landed { created: Some(created) } => created,
                    _ => parcel.new_rows[index],
                };
                *match sender.created_earlier || changes.clone().any(made) {
                    _ if deactivates => &mut tally.counts.deactivated,
                    true => &mut tally.counts.created,
                    false => &mut tally.counts.updated,
                } += 1;
                let earlier = self.queue.mend(sender.id, &mut tally.queue)?;
                tally.newly_sent += u64::from(!deactivates && earlier.is_none_or(|it| it.kind != FindingKind::Failed));
                continue;
            };
            let (change, mut problem) = (batch.get(index), problem.clone());
            let route = &job.routes[change.write];
            let field = problem.field.as_deref().and_then(|column| job.field_behind(route, column));
            problem.field = field.map(|field| job.mapper.columns()[field].name.clone()).or(problem.field);
            problem.message = redact(&problem.message);
            if deactivates {
                problem.code = DEACTIVATION_REFUSED.into();
            } else {
                let is_new = self.queue.earlier(sender.id)?.is_none_or(|earlier| earlier.kind != FindingKind::Failed);
                tally.counts.failed += 1;
                tally.newly_sent += u64::from(is_new);
                tally.newly_refused += u64::from(is_new);
            }
            if self.queue.is_half_written(sender.item)? {
                halves.insert(change.item);
            }
            let subject = Subject {
                id: sender.id,
                key: self.item_key(&change.key),
                locale: parcel.locale_of(number),
                place: sender.place,
                excerpt: describe(&route.write.values, change.values),
                half_written_item: halves.contains(&change.item).then_some(sender.item),
            };
            self.report(FindingKind::Failed, subject, &[problem], &mut tally.queue)?;
        }
        tally.half_written = halves.len() as u64;
        Ok(tally)
    }

    /// A write's key without its locale.
    pub(super) fn item_key<'k>(&self, key: &Row<'k>) -> Row<'k> {
        let mut rest = key.clone();
        rest.nth(self.job.item.key.len() - 1);
        Row::from_packed(&key.packed()[..key.packed().len() - rest.packed().len()])
    }
}

/// The items of which some changes landed and some did not.
fn half_written(parcel: &Parcel, verdicts: &[Verdict]) -> HashSet<u32> {
    let items_that = |landed: bool| -> HashSet<u32> {
        let changes = parcel.delivery.batch.iter().zip(verdicts);
        changes
            .filter(|(_, verdict)| matches!(verdict, Verdict::Landed { .. }) == landed)
            .map(|(change, _)| change.item)
            .collect()
    };
    &items_that(false) & &items_that(true)
}
