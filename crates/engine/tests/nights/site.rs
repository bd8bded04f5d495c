//! A job with its state and its target, and the commands that an operator has.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::{Duration, Instant};

use bydawn_core::settings::{Percent, Period};
use bydawn_core::target::{ActiveFlag, Mode, Write};
use bydawn_core::{Column, Context, Kind, Literal, Result, Retry};
use bydawn_engine::job::{
    AlertSettings, BrakeSettings, Duplicates, Feed, ItemRules, Locales, Retention, Route, Scope, Sweep,
};
use bydawn_engine::{Job, Options, Task};
use bydawn_ledger::{Finding, FindingKind, FindingQuery, Index, ItemState, Log, Logged, RowState, Run, State};

use crate::feed::{DEFAULT_LOCALE, Lines, Mapping, Pages, Record, day};
use crate::keeping::Keeping;
use crate::store::{Contents, Fault, Store, Stored};

/// The first write takes `spec` from the default locale, and the second `copy` from each.
#[derive(Clone, Copy, Debug)]
pub struct Setup {
    pub transactional: bool,
    pub readable: bool,
    pub batch_rows: usize,
    pub concurrency: usize,
    pub writes: usize,
    pub locales: bool,
    pub dates: bool,
    pub paged: bool,
    pub feed: Feed,
    pub duplicates: Duplicates,
    pub sweeps: bool,
    pub scope: Scope,
    pub at_most: usize,
    pub days_kept: u64,
    pub edition: u8,
    /// Whether records may keep values. The first write then has `copy` as a second column, `note`.
    pub keeps: bool,
    /// Whether the target ignores the case of an item's key.
    pub caseless: bool,
    /// Whether the mapping refuses [`UNLISTED`](crate::feed::UNLISTED).
    pub is_strict: bool,
    /// The brake's `cleared` and `changed`, in percent.
    pub brake_share: usize,
}

pub const PLAIN: Setup = Setup {
    transactional: true,
    readable: true,
    batch_rows: 100,
    concurrency: 1,
    writes: 1,
    locales: false,
    dates: false,
    paged: false,
    feed: Feed::Full,
    duplicates: Duplicates::First,
    sweeps: true,
    scope: Scope::Delivered,
    at_most: 100,
    days_kept: 90,
    edition: 0,
    keeps: false,
    caseless: false,
    is_strict: false,
    brake_share: 20,
};

pub const API: Setup = Setup { transactional: false, ..PLAIN };
pub const CHANGES: Setup = Setup { feed: Feed::Changes, sweeps: false, ..PLAIN };
pub const LOCALES: Setup = Setup { locales: true, writes: 2, ..PLAIN };

impl Setup {
    pub fn columns(&self, write: usize) -> usize {
        if self.keeps && write == 0 { 2 } else { 1 }
    }

    /// Whether a feed comes as several files, of which each is later than the one before.
    pub fn has_files(&self) -> bool {
        self.feed == Feed::Changes && !self.paged
    }

    fn route(&self, write: usize) -> Route {
        let (each, text) = (write == 1 && self.locales, |name: &str| Column::new(name, Kind::Text));
        let [active, inactive] = ["true", "false"].map(|value| Literal::new(Kind::Boolean, value));
        Route {
            write: Write {
                to: ["items", "texts"][write].into(),
                position: write,
                mode: Mode::Upsert,
                key: ["key", "locale"].into_iter().take(1 + usize::from(each)).map(text).collect(),
                values: ["value", "note"].into_iter().take(self.columns(write)).map(text).collect(),
                active_flag: self.sweeps.then(|| ActiveFlag { column: "active".into(), active, inactive }),
                ..Write::default()
            },
            fields: (3 + write..).take(self.columns(write)).collect(),
            locales: if each { Locales::Each } else { Locales::Default },
            skip_if: Vec::new(),
            sweep: self.sweeps.then_some(Sweep { scope: self.scope, at_most: Percent(self.at_most as f64) }),
            ..Route::default()
        }
    }
}

pub struct Site {
    pub setup: Setup,
    pub night: i32,
    pub state: State,
    pub keeping: Keeping,
    contents: Arc<Mutex<Contents>>,
    feeds: u64,
}

impl Site {
    pub fn new(setup: Setup) -> Self {
        let keeping = Keeping::new();
        Self { setup, night: 0, state: keeping.lock(), keeping, contents: Arc::default(), feeds: 0 }
    }

    pub fn target(&self) -> MutexGuard<'_, Contents> {
        self.contents.lock().unwrap()
    }

    /// The item's row of the first write.
    pub fn item(&self, key: u8) -> Option<Stored> {
        self.target().rows.get(&(0, key, String::new())).copied()
    }

    pub fn job(&self) -> Job {
        let (setup, kept) = (self.setup, Period::seconds(self.setup.days_kept * 86_400));
        let share = Percent(setup.brake_share as f64);
        Job {
            name: "job".into(),
            fingerprint: format!("{setup:?}"),
            format: Arc::new(Lines::default()),
            mapper: Arc::new(Mapping::new(setup.edition, setup.keeps, setup.is_strict)),
            item: ItemRules {
                version: None,
                key: vec![0],
                locale: setup.locales.then(|| (1, DEFAULT_LOCALE.into())),
                effective_from: setup.dates.then_some(2),
                duplicates: setup.duplicates,
                feed: setup.feed,
                ..ItemRules::default()
            },
            routes: (0..setup.writes).map(|write| setup.route(write)).collect(),
            target: Arc::new(Store { setup, contents: self.contents.clone() }),
            target_retry: Retry { backoff: Period::seconds(0), ..Retry::default() },
            brake: BrakeSettings { cleared: share, changed: share, ..BrakeSettings::default() },
            definitions: vec![setup.edition.to_string(); 5],
            log: Default::default(),
            alerts: AlertSettings::default(),
            retention: Retention { parts: kept, history: kept },
            incremental: None,
        }
    }

    /// Numbers the records as a new feed.
    pub fn publish(&mut self, records: &[Record]) -> Vec<Record> {
        self.feeds += 1;
        records.iter().zip(self.feeds * 1000..).map(|(record, line)| Record { line, ..*record }).collect()
    }

    pub fn fetch(&self, records: &[Record], fault: Option<(usize, Fault)>) -> Task {
        let fails_at = fault.filter(|fault| fault.1 == Fault::SourceDown).map(|fault| fault.0);
        Task::Fetch(Box::new(Pages {
            records: records.to_vec(),
            paged: self.setup.paged,
            files: self.setup.has_files(),
            fails_at,
            next: 0,
        }))
    }

    pub fn options(&self) -> Options {
        Options { night: day(self.night), ..Options::default() }
    }

    pub fn run(&self, task: Task, options: &Options, fault: Option<(usize, Fault)>) -> Run {
        self.run_job(&self.job(), task, options, fault)
    }

    fn run_job(&self, job: &Job, task: Task, options: &Options, fault: Option<(usize, Fault)>) -> Run {
        let mut options = Options { signal: Arc::default(), ..options.clone() };
        if let Some((_, Fault::TimeLimit(micros))) = fault {
            options.deadline = Some(Instant::now() + Duration::from_micros(micros));
        }
        self.target().signal = options.signal.clone();
        self.target().fault = fault.filter(|fault| !matches!(fault.1, Fault::SourceDown | Fault::TimeLimit(_)));
        bydawn_engine::run(job, &self.state, task, &options, &mut |_| {}).unwrap()
    }

    /// As [`run`](Self::run). After a [`Fault::Kill`], the site goes on with the ledger as it was at that moment.
    pub fn run_or_die(&mut self, task: Task, options: &Options, fault: Option<(usize, Fault)>) -> Run {
        self.run_job_or_die(&self.job(), task, options, fault)
    }

    pub fn run_job_or_die(&mut self, job: &Job, task: Task, options: &Options, fault: Option<(usize, Fault)>) -> Run {
        let Some((_, Fault::Kill(_))) = fault else { return self.run_job(job, task, options, fault) };
        let (kill, remains) = self.keeping.prepare_kill();
        self.target().on_kill = Some(kill);
        let run = self.run_job(job, task, options, fault);
        if self.target().on_kill.take().is_some() {
            return run;
        }
        self.state = self.keeping.go_on(remains);
        self.state.ledger.run(run.id).unwrap().unwrap()
    }

    /// Syncs a new feed on the next night.
    pub fn next_night(&mut self, records: &[Record], fault: Option<(usize, Fault)>) -> Run {
        self.night += 1;
        let records = self.publish(records);
        self.run_or_die(self.fetch(&records, fault), &self.options(), fault)
    }

    pub fn undo(&self, run: u64, fault: Option<(usize, Fault)>) -> Result<()> {
        self.target().fault = fault;
        let run = bydawn_engine::undoable_run(&self.job(), &self.state, Some(run))?;
        bydawn_engine::undo(&self.job(), &self.state, &run, &Context::new(day(self.night)), false, drop).map(drop)
    }

    /// Checks that the stored index says what a replay of the whole log says.
    pub fn check_index(&self) {
        let (ledger, scratch) = (&self.state.ledger, self.state.scratch());
        let log = Log::new(ledger, &ledger.destination_by_id(1).unwrap());
        let (rules, forgotten) = (log.key_rules(), ledger.destination_by_id(1).unwrap().forgotten);
        let mut replayed: BTreeMap<_, RowState> = BTreeMap::new();
        let replay = |logged: Logged| {
            for (index, change) in logged.delivery.batch.iter().enumerate() {
                let name = &logged.layout.names[change.write];
                let counts = forgotten.get(name).is_none_or(|&last| logged.id > last);
                if let Some(write) = rules.write_named(name).filter(|_| counts) {
                    replayed.entry((write, rules.row_id(write, &change.key))).or_default().apply(&logged.event(index));
                }
            }
            Ok(())
        };
        log.replay_after(0, replay).unwrap();
        replayed.retain(|_, state| *state != RowState::default());
        replayed.values_mut().for_each(|state| *state = state.lasting());

        let (mut index, mut indexed, mut keys) = (Index::read(&log, &scratch).unwrap(), BTreeMap::new(), Vec::new());
        let scan = |item: &ItemState| {
            indexed.extend(item.rows().iter().map(|row| ((row.write, row.id), row.state.lasting())));
            keys.push((rules.split(&item.key(0)).0.to_buf(), item.rows().to_vec()));
            Ok(())
        };
        index.scan(scan).unwrap();
        assert_eq!(indexed, replayed, "the index");
        let mut item = ItemState::default();
        for (key, rows) in keys.iter().rev() {
            index.get(&key.row(), &mut item).unwrap();
            assert_eq!(item.rows(), rows, "a look-up in the index");
        }
    }

    pub fn queue(&self) -> Vec<Finding> {
        let (ledger, mut open) = (&self.state.ledger, Vec::new());
        let each = |finding| {
            open.push(finding);
            Ok(())
        };
        ledger.findings(&FindingQuery::open(1, FindingKind::ALL), each).unwrap();
        open
    }
}
