//! Takes records from the reader, and has the target's answers for them ready before they are selected.

use std::collections::VecDeque;

use bydawn_core::Result;
use crossbeam_channel::Receiver;

use super::Pipeline;
use super::diff::Differ;
use super::look_up::LookUp;
use super::read::Flow;

/// Of the reader's batches, most of those that make a chunk. Each costs some megabytes.
const MOST_READY: usize = 3;

pub(super) struct Step {
    pub flow: Flow,
    /// How many of its records earlier attempts have accounted for. They are to be seen, and no more.
    pub done: usize,
    /// For the others.
    pub look_up: LookUp,
}

pub(super) struct Ahead {
    flow: Receiver<Flow>,
    /// Records that are done and still to come. They come again in the same order.
    done: u64,
    ready: VecDeque<Step>,
    asks_target: bool,
}

impl Ahead {
    pub fn new(flow: Receiver<Flow>, done: u64) -> Self {
        Self { flow, done, ready: VecDeque::new(), asks_target: false }
    }

    /// `None` once the reader has ended.
    pub fn next(&mut self, pipeline: &Pipeline<'_>, differ: &mut Differ<'_>) -> Result<Option<Step>> {
        self.fill(1, pipeline, differ)?;
        Ok(self.ready.pop_front())
    }

    /// To be called before a chunk is handed over. A database answers no look-up while it takes the chunk, so those
    /// for the next one are made first. Only a sorted feed is sure to be there without a wait.
    pub fn top_up(&mut self, pipeline: &Pipeline<'_>, differ: &mut Differ<'_>) -> Result<()> {
        let is_worth_it = self.asks_target && pipeline.is_grouped() && pipeline.job.target.abilities().transactional;
        if is_worth_it { self.fill(MOST_READY, pipeline, differ) } else { Ok(()) }
    }

    fn fill(&mut self, steps: usize, pipeline: &Pipeline<'_>, differ: &mut Differ<'_>) -> Result<()> {
        let taken: Vec<_> = self.flow.iter().take(steps.saturating_sub(self.ready.len())).collect();
        for flow in taken {
            pipeline.attempt.source_cx.stop.check()?;
            let (mut done, mut look_up) = (0, LookUp::default());
            if let Flow::Records(records) = &flow {
                done = records.count.min(self.done as usize);
                self.done -= done as u64;
                look_up = LookUp::ask(pipeline, differ, records, done)?;
                self.asks_target |= !look_up.is_empty();
            }
            self.ready.push_back(Step { flow, done, look_up });
        }
        Ok(())
    }
}
