//! Gives each command to the engine and to the model, and compares what they make of it.

use std::collections::{BTreeMap, BTreeSet};

use bydawn_engine::job::Feed;
use bydawn_engine::{Counts, FindingKind, Options, PartStatus, Run, Status, Task};

use crate::feed::{PAGE, Record};
use crate::model::{Command, Entry, Forecast, Model, Subject};
use crate::site::{Setup, Site};
use crate::store::{Fault, RowKey, Stored};

pub struct Trial {
    pub site: Site,
    model: Model,
    /// The runs that may be undone, each with the model as it was before.
    undoable: Vec<(u64, Model)>,
    /// A run that fetched nothing is resumed whatever the feed has become, and starts from the same queue.
    queue_before_last_run: BTreeMap<Subject, Entry>,
}

/// After a lost answer, nobody can tell whether a row was made or found.
pub fn blurred(counts: Counts) -> Counts {
    Counts { created: 0, updated: counts.written(), ..counts }
}

impl Trial {
    pub fn new(setup: Setup) -> Self {
        Self {
            site: Site::new(setup),
            model: Model::default(),
            undoable: Vec::new(),
            queue_before_last_run: BTreeMap::new(),
        }
    }

    pub fn awaits_approval(&self) -> bool {
        self.model.queue.values().any(|entry| entry.kind == FindingKind::Absent)
    }

    /// Someone else switches a row off, or adds it if it is missing.
    pub fn meddle(&mut self, row: RowKey) {
        let stored = self.model.rows.entry(row.clone()).and_modify(|it| it.active = Some(false));
        self.site.target().rows.insert(row, *stored.or_insert(Stored { value: 77, active: Some(true) }));
        self.undoable.clear();
    }

    pub fn toggle_deactivation(&mut self) {
        self.site.setup.sweeps ^= true;
        self.undoable.clear();
    }

    pub fn undo(&mut self, fault: Option<(usize, Fault)>) {
        let Some((run, before)) = self.undoable.pop().filter(|_| self.site.setup.transactional) else { return };
        self.site.undo(run, fault).or_else(|_| self.site.undo(run, None)).unwrap();
        self.model = before;
        self.compare();
    }

    pub fn plan(&self, feed: &[Record]) {
        let (site, refusing) = (&self.site, BTreeSet::new());
        let (task, each) = (site.fetch(feed, None), Box::new(|_| Ok(())));
        let plan = bydawn_engine::plan(&site.job(), &site.state, task, &site.options(), each, &mut |_| {}).unwrap();
        let forecast =
            self.model.forecast(site.setup, &refusing, site.night, 0).of(Command::Night { force: false }, feed);
        assert_eq!((plan.run.error, blurred(plan.run.counts)), (None, blurred(forecast.counts)), "the plan");
        self.compare();
    }

    /// Makes one attempt for each fault, or until the run is complete.
    pub fn run(&mut self, command: Command, feed: &[Record], faults: &[Option<(usize, Fault)>]) {
        let (site, mut attempts) = (&mut self.site, Vec::<Run>::new());
        let keys = if let Command::Key(key) = command { vec![key.to_string()] } else { Vec::new() };
        let options = Options { force: command == Command::Night { force: true }, keys, ..site.options() };
        for &fault in faults {
            let task = match command {
                Command::OnlyFailed => Task::OnlyFailed,
                Command::Approve => Task::Approve,
                _ => site.fetch(feed, fault),
            };
            let run = site.run_or_die(task, &options, fault);
            let as_it_should = match fault.map(|fault| fault.1) {
                Some(Fault::Signal) => run.status == Status::Incomplete,
                Some(Fault::TimeLimit(_)) => {
                    run.status == Status::Incomplete && run.alerts.iter().any(|alert| alert.kind == "deadline")
                }
                Some(Fault::Kill(_)) => run.status == Status::Running,
                Some(Fault::Crash(_) | Fault::SourceDown) => {
                    run.error.as_ref().is_some_and(|it| it.ends_with("is down"))
                }
                _ => false,
            };
            assert!(run.status == Status::Complete || as_it_should, "{:?}: {:?}", run.status, run.error);
            assert_eq!(run.counts.read, run.counts.outcomes().iter().map(|outcome| outcome.1).sum::<u64>());
            assert!(attempts.iter().all(|earlier| earlier.id == run.id), "the run was not resumed");
            attempts.push(run);
            if attempts.iter().any(|run| run.status == Status::Complete) {
                break;
            }
        }
        let (run, mut before) = (attempts.pop().unwrap(), self.model.clone());
        let is_new = run.attempts as usize == attempts.len() + 1;
        if is_new {
            self.queue_before_last_run = before.queue.clone();
        }
        before.queue = self.queue_before_last_run.clone();
        let refusing = site.target().refusing.clone();
        let forecast = before.forecast(site.setup, &refusing, site.night, run.id).of(command, feed);
        let landed = self.follow_the_target(&forecast);
        if run.status == Status::Complete {
            self.check_complete(&run, &forecast, &landed, faults[0].is_some());
        } else {
            self.accept_partial(&run, command, feed, &forecast);
        }
        self.compare();
        if run.is_complete_night() {
            self.model.unfinished.clear();
            self.undoable.clear();
        }
        // What an undo would bring back must not have been pruned.
        let is_retained = before.unfinished.is_empty() || self.site.setup.days_kept > 30;
        if !is_retained {
            self.undoable.clear();
        } else if is_new {
            self.undoable.push((run.id, before));
        }
    }

    /// Returns the rows whose landing the engine was told of.
    fn follow_the_target(&mut self, forecast: &Forecast<'_>) -> BTreeSet<RowKey> {
        let mut landed = BTreeSet::new();
        for sent in std::mem::take(&mut self.site.target().log) {
            let write = forecast.writes.get(&sent.row).unwrap_or_else(|| panic!("{sent:?} had no need to be sent"));
            assert!(!landed.contains(&sent.row), "{sent:?} was sent again after it had landed");
            assert!(!sent.landed || !forecast.refused.contains(&sent.row), "{sent:?} landed without its item");
            self.model.follow(&sent, *write);
            landed.extend((sent.landed && sent.answered).then_some(sent.row));
        }
        landed
    }

    fn check_complete(&mut self, run: &Run, forecast: &Forecast<'_>, landed: &BTreeSet<RowKey>, had_faults: bool) {
        let due: BTreeSet<_> = forecast.writes.keys().filter(|row| !forecast.refused.contains(row)).cloned().collect();
        assert_eq!(*landed, due, "the rows that landed");
        let values: BTreeMap<_, _> = self.site.target().rows.iter().map(|(row, it)| (row.clone(), it.value)).collect();
        for (row, value) in &forecast.promised {
            assert_eq!(values.get(row), Some(value), "the value of {row:?}");
        }
        assert_eq!(blurred(run.counts), blurred(forecast.counts));
        assert!(had_faults || run.counts == forecast.counts, "{:?} is not {:?}", run.counts, forecast.counts);
        let raised = |kind| run.alerts.iter().any(|alert| alert.kind == kind);
        assert_eq!((raised("deactivation_blocked"), raised("unreadable_part")), (forecast.blocked, false));
        self.model.queue = forecast.queue.clone();
    }

    /// How far a stopped run came is up to its threads. Each entry must be as it was, or as it was to become.
    fn accept_partial(&mut self, run: &Run, command: Command, feed: &[Record], forecast: &Forecast<'_>) {
        let (open, old) = (self.engines_queue(), std::mem::take(&mut self.model.queue));
        let is_open = |(subject, entry): &(Subject, Entry)| open.contains(&self.describe(subject, entry));
        let queue: BTreeMap<_, _> = old.clone().into_iter().chain(forecast.queue.clone()).filter(is_open).collect();
        // A night voids the list that waited for approval as soon as it begins.
        for (subject, _) in old.iter().filter(|it| it.1.kind != FindingKind::Absent) {
            let may_close = !forecast.queue.contains_key(subject) || feed.iter().any(|record| record.filtered);
            let is_repeat = matches!(subject, Subject::Repeat(..));
            assert!(queue.contains_key(subject) || may_close || is_repeat, "{subject:?} was closed, and still fails");
        }
        self.model.queue = queue;
        if self.site.setup.feed == Feed::Changes && matches!(command, Command::Night { .. }) {
            let parts = self.site.state.ledger.parts(run.id).unwrap();
            let fetched = parts.iter().filter(|part| part.status != PartStatus::Failed).count();
            self.model.unfinished.extend(feed.iter().take(fetched * PAGE));
        }
    }

    fn describe(&self, subject: &Subject, entry: &Entry) -> String {
        let place = match (subject, entry.record) {
            (Subject::Row((_, key, locale)), _) => format!("row {key} {locale}"),
            (_, record) => format!("line {}", record.unwrap().line),
        };
        format!("{place}: {:?} in run {}, {} nights", entry.kind, entry.run, entry.nights)
    }

    fn engines_queue(&self) -> Vec<String> {
        let describe = |it: bydawn_engine::Finding| {
            let place = match it.position.split(" (").next() {
                Some("") | None => format!("row {} {}", it.key, it.locale),
                Some(line) => line.to_owned(),
            };
            format!("{place}: {:?} in run {}, {} nights", it.kind, it.run, it.nights)
        };
        self.site.queue().into_iter().map(describe).collect()
    }

    fn compare(&self) {
        let rows = self.site.target().rows.clone();
        assert_eq!(rows, self.model.rows, "the target");
        let mut expected: Vec<_> =
            self.model.queue.iter().map(|(subject, entry)| self.describe(subject, entry)).collect();
        let mut found = self.engines_queue();
        expected.sort();
        found.sort();
        assert_eq!(found, expected, "the queue");
    }
}
