//! Random histories of a job. A seed fixes the commands and the feeds, though not how the engine's threads interleave.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicU64, Ordering::SeqCst};

use bydawn_engine::job::{Duplicates, Feed, Scope};
use fastrand::Rng;

use crate::feed::{BAD, DEFAULT_LOCALE, KEEP, Record, When};
use crate::model::Command;
use crate::site::Setup;
use crate::store::{Fault, RowKey};
use crate::trial::Trial;

const KEYS: u8 = 6;
const STEPS: usize = 12;

struct History {
    random: Rng,
    trial: Trial,
    /// The source system's records.
    catalogue: Vec<Record>,
    story: Vec<String>,
}

pub fn pick<T: Copy>(random: &mut Rng, choices: &[T]) -> T {
    choices[random.usize(..choices.len())]
}

fn random_setup(random: &mut Rng) -> Setup {
    let (transactional, locales) = (random.bool(), random.bool());
    let (readable, feed) = (transactional || random.bool(), pick(random, &[Feed::Full, Feed::Changes]));
    Setup {
        transactional,
        readable,
        batch_rows: pick(random, &[1, 3, 100]),
        concurrency: pick(random, &[1, 1, 3]),
        writes: if locales { 2 } else { random.usize(1..=2) },
        locales,
        dates: random.bool(),
        paged: random.bool(),
        feed,
        duplicates: pick(random, &[Duplicates::First, Duplicates::First, Duplicates::Last]),
        sweeps: feed == Feed::Full,
        scope: if readable { pick(random, &[Scope::Delivered, Scope::All]) } else { Scope::Delivered },
        at_most: pick(random, &[20, 50, 100, 100]),
        days_kept: pick(random, &[1, 2, 90]),
        edition: 0,
        keeps: random.u8(..3) == 0,
        caseless: random.u8(..3) == 0,
        is_strict: false,
        brake_share: 20,
    }
}

impl History {
    fn one_in(&mut self, times: u8) -> bool {
        self.random.u8(..times) == 0
    }

    fn locale(&mut self) -> &'static str {
        let locales = [DEFAULT_LOCALE, DEFAULT_LOCALE, "fr", "de"];
        if self.trial.site.setup.locales { pick(&mut self.random, &locales) } else { DEFAULT_LOCALE }
    }

    /// So few values that records often revert and clash.
    fn record(&mut self) -> Record {
        let from = match self.random.u8(..20) {
            _ if !self.trial.site.setup.dates => When::Undated,
            0 => When::Unreadable,
            1 | 2 => When::Undated,
            _ => When::Night(self.trial.site.night + self.random.i32(-3..=2)),
        };
        let key = (!self.one_in(50)).then(|| self.random.u8(..KEYS));
        let locale = self.locale();
        self.changed(Record { key, locale, from, ..Record::new(0, 0) })
    }

    fn changed(&mut self, record: Record) -> Record {
        let spec = if self.one_in(7) { BAD } else { self.value() };
        let has_suffix = self.trial.site.setup.caseless && record.key.is_some();
        let suffix = if has_suffix { pick(&mut self.random, &["x", "X"]) } else { "" };
        Record { spec, copy: self.value(), suffix, filtered: record.key.is_some() && self.one_in(10), ..record }
    }

    fn value(&mut self) -> u8 {
        if self.trial.site.setup.keeps && self.one_in(3) { KEEP } else { self.random.u8(..2) }
    }

    fn row(&mut self) -> RowKey {
        let write = self.random.usize(..self.trial.site.setup.writes);
        let locale = if write == 1 && self.trial.site.setup.locales { self.locale() } else { "" };
        (write, self.random.u8(..KEYS), locale.into())
    }

    fn feed(&mut self) -> Vec<Record> {
        let setup = self.trial.site.setup;
        let size = if setup.locales || setup.dates { 14 } else { 6 };
        for index in 0..size {
            if index == self.catalogue.len() {
                let record = self.record();
                self.catalogue.push(record);
            } else if self.one_in(5) {
                let record = if self.one_in(3) { self.record() } else { self.catalogue[index] };
                self.catalogue[index] = self.changed(record);
            }
        }
        let percent_listed =
            pick(&mut self.random, if setup.feed == Feed::Full { &[100, 90, 70, 40] } else { &[0, 20, 40, 80] });
        let mut feed: Vec<Record> = Vec::new();
        for record in &self.catalogue {
            // Of three equal records, which repeat's line the queue names is left open.
            if self.random.u8(..100) < percent_listed && !feed.contains(record) {
                feed.push(*record);
            }
        }
        if let Some(&first) = feed.first().filter(|_| self.random.u8(..6) == 0) {
            feed.push(first);
        }
        self.trial.site.publish(&feed)
    }

    fn fault(&mut self) -> Option<(usize, Fault)> {
        let crash = Fault::Crash(self.random.usize(..4));
        // With several lanes, the model could not tell which of their answers a kill kept from the ledger.
        let kill = if self.trial.site.setup.concurrency == 1 { Fault::Kill(self.random.usize(..4)) } else { crash };
        let limit = Fault::TimeLimit(self.random.u64(..100) << self.random.u8(..8));
        let faults = [crash, crash, kill, limit, Fault::LostReply, Fault::Silence, Fault::Signal, Fault::SourceDown];
        self.random.bool().then(|| (pick(&mut self.random, &[0, 0, 1, 1, 2, 4]), pick(&mut self.random, &faults)))
    }

    fn run(&mut self, command: Command) {
        let feed = if matches!(command, Command::Night { .. } | Command::Key(_)) { self.feed() } else { Vec::new() };
        let faults = match command {
            // An empty feed is fetched again by a new run.
            Command::Night { force: false } if feed.is_empty() => vec![self.fault()],
            Command::Night { .. } if feed.is_empty() => vec![None],
            Command::Night { force } if force || self.random.bool() => vec![self.fault(), self.fault(), None],
            _ => vec![self.fault()],
        };
        self.story.push(format!("night {}: {command:?} with {faults:?}", self.trial.site.night));
        self.story.extend(feed.iter().map(|record| format!("    {record:?}")));
        if matches!(command, Command::Night { .. }) && self.one_in(20) {
            self.trial.plan(&feed);
        }
        self.trial.run(command, &feed, &faults);
    }

    fn step(&mut self) {
        if self.one_in(3) {
            let refusing = (0..self.random.u8(..4)).map(|_| self.row()).collect();
            self.story.push(format!("the target now refuses {refusing:?}"));
            self.trial.site.target().refusing = refusing;
        }
        self.trial.site.night += pick(&mut self.random, &[0, 1, 1, 2]);
        match self.random.u8(..28) {
            0..3 => self.run(Command::OnlyFailed),
            3..9 if self.trial.awaits_approval() => self.run(Command::Approve),
            9 => self.run(Command::Night { force: true }),
            10 => {
                let key = self.random.u8(..KEYS);
                self.run(Command::Key(key));
            }
            11..14 if self.trial.site.setup.transactional => {
                let fault = self.fault();
                self.story.push(format!("undo with {fault:?}"));
                self.trial.undo(fault);
            }
            14 | 15 => {
                let row = self.row();
                self.story.push(format!("someone else edits {row:?}"));
                self.trial.meddle(row);
            }
            16 => {
                if self.trial.site.setup.feed == Feed::Full && self.random.bool() {
                    self.trial.toggle_deactivation();
                } else {
                    self.trial.site.setup.edition ^= 1;
                }
                self.story.push(format!("the job is now {:?}", self.trial.site.setup));
            }
            17 | 18 => {
                let (row, deletes) = (self.row(), self.random.bool());
                self.story.push(format!("someone else {} {row:?}", if deletes { "deletes" } else { "overwrites" }));
                self.trial.damage(row, deletes);
            }
            19 | 20 if self.trial.site.setup.readable => self.run(Command::Repair),
            _ => self.run(Command::Night { force: false }),
        }
    }
}

/// Returns the story of a history in which the engine and the model parted ways.
fn try_history(seed: u64) -> Option<String> {
    let mut random = Rng::with_seed(seed);
    let setup = random_setup(&mut random);
    let story = vec![format!("seed {seed}: {setup:?}")];
    let mut history = History { random, trial: Trial::new(setup), catalogue: Vec::new(), story };
    let outcome = catch_unwind(AssertUnwindSafe(|| (0..STEPS).for_each(|_| history.step())));
    outcome.err().map(|_| history.story.join("\n"))
}

fn setting(name: &str, default: u64) -> u64 {
    std::env::var(name).map_or(default, |text| text.parse().unwrap_or_else(|_| panic!("{name} must be a number")))
}

/// Tries one seed after another on all cores. `try_history` returns the story of a history that went wrong.
///
/// Each history counts as `cost` of the cases that are asked for.
pub fn try_histories(cost: u64, try_history: fn(u64) -> Option<String>) {
    let _kept_running = bydawn_testkit::state::ledger_server();
    let next = AtomicU64::new(setting("BYDAWN_NIGHTS_SEED", 1));
    let end = next.load(SeqCst) + setting("BYDAWN_NIGHTS_CASES", 300).div_ceil(cost);
    let work = || {
        let seeds = std::iter::repeat_with(|| next.fetch_add(1, SeqCst));
        seeds.take_while(|&seed| seed < end).find_map(try_history).inspect(|_| next.store(end, SeqCst))
    };
    let failure = std::thread::scope(|scope| {
        let workers: Vec<_> =
            (0..std::thread::available_parallelism().map_or(1, usize::from)).map(|_| scope.spawn(work)).collect();
        workers.into_iter().find_map(|worker| worker.join().unwrap())
    });
    assert!(failure.is_none(), "{}", failure.unwrap_or_default());
}

#[test]
fn after_any_history_the_target_the_counts_and_the_queue_are_the_models() {
    try_histories(1, try_history);
}
