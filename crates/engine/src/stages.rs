//! Measures what each stage of a run does, and how long it takes.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::time::{Duration, Instant};

use bydawn_core::settings::Period;
use bydawn_ledger::StageEffort;
use schemars::JsonSchema;
use serde::Deserialize;

/// How long a stage of a scheduled run may last, from its start. Past that the run stops as it does at its deadline.
#[derive(Clone, Copy, Debug, Default, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Budgets {
    /// Waiting for the feed and fetching it. Default: no limit.
    pub fetch: Option<Period>,
    /// Sending records to the target. Default: no limit.
    pub deliver: Option<Period>,
    /// Deactivating what the night did not list. Default: no limit.
    pub deactivate: Option<Period>,
}

#[derive(Default)]
pub(crate) struct Stage {
    count: AtomicU64,
    busy_nanos: AtomicU64,
    began: OnceLock<Instant>,
    ended: AtomicBool,
}

impl Stage {
    pub fn time<T>(&self, work: impl FnOnce() -> T) -> T {
        let began = Instant::now();
        self.began.get_or_init(|| began);
        let outcome = work();
        self.add_time(began.elapsed());
        outcome
    }

    pub fn add_time(&self, busy: Duration) {
        self.busy_nanos.fetch_add(busy.as_nanos() as u64, Relaxed);
    }

    pub fn count(&self, more: usize) {
        self.count.fetch_add(more as u64, Relaxed);
    }

    pub fn counted(&self) -> u64 {
        self.count.load(Relaxed)
    }

    pub fn end(&self) {
        self.ended.store(true, Relaxed);
    }

    fn has_overrun(&self, budget: Option<Period>) -> bool {
        !self.ended.load(Relaxed)
            && budget.zip(self.began.get()).is_some_and(|(budget, began)| began.elapsed() > budget.0)
    }
}

#[derive(Default)]
pub(crate) struct Stages {
    pub fetch: Stage,
    pub read: Stage,
    pub group: Stage,
    pub look_up: Stage,
    pub select: Stage,
    pub deliver: Stage,
    pub commit: Stage,
    pub deactivate: Stage,
}

impl Stages {
    /// The stage that has passed its budget, if one has.
    pub fn overrun(&self, budgets: &Budgets) -> Option<&'static str> {
        let limited = [
            ("fetch", &self.fetch, budgets.fetch),
            ("deliver", &self.deliver, budgets.deliver),
            ("deactivate", &self.deactivate, budgets.deactivate),
        ];
        limited.into_iter().find(|(_, stage, budget)| stage.has_overrun(*budget)).map(|(name, ..)| name)
    }

    /// Adds this attempt to the earlier ones.
    pub fn add_to(&self, efforts: &mut Vec<StageEffort>) {
        let all = [
            ("fetch", &self.fetch),
            ("read", &self.read),
            ("group", &self.group),
            ("look_up", &self.look_up),
            ("select", &self.select),
            ("deliver", &self.deliver),
            ("commit", &self.commit),
            ("deactivate", &self.deactivate),
        ];
        let earlier = std::mem::take(efforts);
        for (name, stage) in all {
            let mut count = stage.counted();
            let mut seconds = to_seconds(Duration::from_nanos(stage.busy_nanos.load(Relaxed)));
            if let Some(earlier) = earlier.iter().find(|earlier| earlier.stage == name) {
                count += earlier.count;
                seconds += earlier.seconds;
            }
            if count > 0 || seconds > 0.0 {
                efforts.push(StageEffort { stage: name.to_owned(), count, seconds });
            }
        }
    }
}

/// To the millisecond.
pub(crate) fn to_seconds(duration: Duration) -> f64 {
    duration.as_millis() as f64 / 1000.0
}
