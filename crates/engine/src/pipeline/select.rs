//! The third stage: decides each record's fate, and gathers the fates into chunks.

use std::time::Instant;

use bydawn_core::{Problem, Result};
use crossbeam_channel::Receiver;

use super::Pipeline;
use super::ahead::{Ahead, Step};
use super::chunk::{Chunk, Sizes};
use super::deliver::Dispatch;
use super::diff::Differ;
use super::item::{Fate, ItemJudge};
use super::look_up::{Answers, LookUp};
use super::queue::{Subject, describe, repeat_id};
use super::read::Flow;
use super::record::{Place, Record, Records};
use super::seen::{Seen, Twin};
use crate::id::Id;
use crate::job::{Feed, Locales};
use crate::ledger::finding::FindingKind;
use crate::scratch::SpillMap;

/// What is known only once every record has been selected.
pub(crate) struct Selection {
    pub seen: Seen,
    pub key_on_two_pages: bool,
    /// The chosen keys that no record had.
    pub unmet_keys: Vec<String>,
}

pub(super) struct Selector<'a, 'd> {
    pipeline: &'a Pipeline<'a>,
    dispatch: &'d mut Dispatch<'a>,
    differ: Differ<'a>,
    sizes: Sizes,
    selection: Selection,
    chunk: Chunk,
    ahead: Ahead,
    withhold: bool,
    item: Option<Id>,
    items: u32,
    judge: ItemJudge,
    /// In a grouped feed, the record that a repeat would follow.
    first_of_id: Option<(Id, Twin)>,
    last_place: Place,
    /// In a feed of changes, the newest run whose part lists a record that the filter leaves out.
    dropped: SpillMap<1>,
}

impl<'a, 'd> Selector<'a, 'd> {
    pub fn new(pipeline: &'a Pipeline<'a>, flow: Receiver<Flow>, dispatch: &'d mut Dispatch<'a>) -> Self {
        Self {
            pipeline,
            dispatch,
            differ: Differ::new(pipeline),
            sizes: Sizes::new(pipeline.courier.pace),
            selection: Selection {
                seen: Seen::new(&pipeline.attempt.present.scratch()),
                key_on_two_pages: false,
                unmet_keys: pipeline.attempt.options.keys.clone(),
            },
            chunk: Chunk::default(),
            ahead: Ahead::new(flow, pipeline.attempt.journal.run().counts.read),
            withhold: false,
            item: None,
            items: 0,
            judge: ItemJudge::default(),
            first_of_id: None,
            last_place: Place::default(),
            dropped: SpillMap::new(&pipeline.attempt.present.scratch()),
        }
    }

    /// Ends when the reader does. `is_whole` then says whether it came to the end of an item.
    pub fn select_all(mut self, is_whole: impl FnOnce() -> bool) -> Result<Selection> {
        while let Some(Step { flow, done, look_up }) = self.ahead.next(self.pipeline, &mut self.differ)? {
            self.pipeline.attempt.source_cx.stop.check()?;
            match flow {
                Flow::Records(records) => self.select_batch(&records, done, &look_up)?,
                Flow::Withhold => self.withhold = true,
                Flow::PartEnd(part) => {
                    let commit_now = part.part.is_page && !self.pipeline.is_grouped();
                    self.chunk.parts.push(*part);
                    if commit_now {
                        self.send_chunk()?;
                    }
                }
            }
        }
        if is_whole() || !self.pipeline.is_grouped() {
            self.send_chunk()?;
        }
        Ok(self.selection)
    }

    fn select_batch(&mut self, records: &Records, done: usize, look_up: &LookUp) -> Result<()> {
        let records = records.unpack()?;
        let (done, fresh) = records.split_at(done);
        done.iter().try_for_each(|record| self.see(record).map(drop))?;
        let is_met = |key: &str| fresh.iter().any(|it| self.pipeline.key_rule.same_text(key, &it.key.to_string()));
        self.selection.unmet_keys.retain(|key| !is_met(key));
        let (began, waited) = (Instant::now(), self.dispatch.waited);
        for (index, record) in fresh.iter().enumerate() {
            if self.item.replace(record.item) != Some(record.item) || !self.pipeline.is_grouped() {
                if self.chunk.is_full_before_item(self.sizes) {
                    self.send_chunk()?;
                }
                (self.judge, self.items) = (ItemJudge::default(), self.items.wrapping_add(1));
            }
            self.select(record, look_up.of(index))?;
            self.last_place = record.place;
            if let Some(overflow) = self.chunk.take_overflow() {
                self.dispatch.send(overflow)?;
            }
        }
        let stage = &self.pipeline.attempt.stages.select;
        stage.add_time(began.elapsed().saturating_sub(self.dispatch.waited - waited));
        stage.count(fresh.len());
        Ok(())
    }

    fn send_chunk(&mut self) -> Result<()> {
        let mut chunk = std::mem::take(&mut self.chunk);
        if chunk.tally.counts.read > 0 {
            let position = self.pipeline.shelf.position(self.last_place, self.pipeline.run);
            chunk.checkpoint =
                Some(if self.pipeline.is_grouped() { format!("the item at {position}") } else { position });
        }
        self.dispatch.send_after(chunk, || self.ahead.top_up(self.pipeline, &mut self.differ))
    }

    /// Notes that the feed lists the record, and finds the earlier record that it repeats.
    fn see(&mut self, record: &Record<'_>) -> Result<Option<Twin>> {
        if self.pipeline.job.item.feed == Feed::Changes && self.was_dropped_since(record)? {
            return Ok(Some(Twin { content: 0, place: Place::default() }));
        }
        let (job, seen) = (self.pipeline.job, &mut self.selection.seen);
        let twin = if self.pipeline.is_grouped() {
            for route in job.routes.iter().filter(|route| route.sweep.is_some() && record.has_key) {
                seen.list(self.differ.row_id(route, record, record.locale))?;
                // A row whose locale is broken may be for any of its item's locales.
                if route.locales == Locales::Each && self.pipeline.locale_is_broken(record)? {
                    seen.list(Pipeline::every_locale_of(record.item))?;
                }
            }
            match self.first_of_id {
                _ if record.filtered => None,
                Some((id, twin)) if id == record.id => Some(twin),
                _ => {
                    self.first_of_id = Some((record.id, Twin { content: record.content, place: record.place }));
                    None
                }
            }
        } else if record.filtered {
            seen.list(record.id).map(|()| None)?
        } else {
            seen.claim(record)?
        };
        let on_another_page =
            |twin: Twin| twin.place.part != record.place.part && self.pipeline.shelf.is_page(twin.place.part);
        self.selection.key_on_two_pages |= record.has_key && twin.is_some_and(on_another_page);
        Ok(twin)
    }

    /// Whether a newer feed has this carried record in a form that the filter leaves out.
    fn was_dropped_since(&mut self, record: &Record<'_>) -> Result<bool> {
        if !record.carried && !record.filtered {
            return Ok(false);
        }
        let run = self.pipeline.shelf.origin(record.place).run;
        match self.dropped.get(record.id)? {
            Some([newest]) => Ok(newest > run),
            None if record.filtered => self.dropped.insert(record.id, [run]).map(|()| false),
            None => Ok(false),
        }
    }

    fn select(&mut self, record: &Record<'_>, answers: Answers<'_>) -> Result<()> {
        let pipeline = self.pipeline;
        let twin = self.see(record)?;
        let fate = self.judge.judge(pipeline, &mut self.differ, record, twin, answers)?;
        let (counts, queue) = (&mut self.chunk.tally.counts, &mut self.chunk.tally.queue);
        counts.read += 1;
        // Of a feed that is withheld only the errors are kept: nothing of it may go live later, or close an entry.
        if self.withhold && !matches!(fate, Fate::Invalid(_)) {
            *match fate {
                Fate::Skipped => &mut counts.skipped,
                Fate::Pending(_) => &mut counts.pending,
                _ => &mut counts.held,
            } += 1;
            return Ok(());
        }
        if twin.is_none() && !record.carried {
            pipeline.queue.close_repeats(record.id, queue)?;
        }
        let (kind, count, problems): (_, _, Vec<Problem>) = match fate {
            Fate::Due => return self.differ.diff(record, self.items, answers, &mut self.chunk),
            Fate::Skipped => {
                counts.skipped += 1;
                // A repeat shares its id with a record that speaks for itself.
                return match twin {
                    Some(_) => Ok(()),
                    None if record.filtered => pipeline.queue.close(record.id, queue).map(drop),
                    None => pipeline.queue.mend(record.id, queue).map(drop),
                };
            }
            Fate::Invalid(problems) => (FindingKind::Invalid, &mut counts.invalid, problems),
            Fate::Pending(problem) => (FindingKind::Pending, &mut counts.pending, vec![problem]),
            Fate::Held(problem) => (FindingKind::Held, &mut counts.held, vec![problem]),
        };
        *count += 1;
        let excerpt = match record.excerpt {
            "" => describe(pipeline.job.mapper.columns(), record.values.clone()),
            excerpt => excerpt.to_owned(),
        };
        let id = if twin.is_some() { repeat_id(record.id, record.content) } else { record.id };
        let subject = Subject {
            id,
            key: record.key.clone(),
            locale: record.locale,
            place: record.place,
            excerpt,
            half_written_item: None,
        };
        pipeline.report(kind, subject, &problems, queue)
    }
}
