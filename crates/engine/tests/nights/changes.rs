//! A feed of changes forgets nothing: whatever goes wrong on the way, the target ends as if each record had been
//! delivered on its own night. Nothing here knows how the engine gets there.

use std::panic::{AssertUnwindSafe, catch_unwind};

use bydawn_engine::Task;
use bydawn_engine::job::Duplicates;
use bydawn_ledger::{FindingKind, Status};
use fastrand::Rng;

use crate::feed::{BAD, KEEP, PAGE, Record, UNLISTED};
use crate::simulation::{pick, try_histories};
use crate::site::{CHANGES, Setup, Site};
use crate::store::{Fault, Stored, Table};

const KEYS: u8 = 4;
const STEPS: usize = 14;

struct History {
    random: Rng,
    site: Site,
    /// Every record that a run has fetched, in order.
    offered: Vec<Record>,
    /// The latest run, if it is a night that can be undone.
    undoable: Option<u64>,
    story: Vec<String>,
}

impl History {
    /// A key comes once in a feed, unless its records are partial and so cannot clash.
    fn feed(&mut self) -> Vec<Record> {
        let mut feed: Vec<Record> = Vec::new();
        for _ in 0..self.random.usize(..7) {
            let spec = pick(&mut self.random, &[1, 2, 3, KEEP, KEEP, KEEP, UNLISTED, UNLISTED, BAD]);
            let copy = pick(&mut self.random, &[1, 2, 3, KEEP, KEEP]);
            let suffix = if self.site.setup.caseless { pick(&mut self.random, &["x", "X"]) } else { "" };
            let record = Record { spec, copy, suffix, ..Record::new(self.random.u8(..KEYS), 0) };
            if spec == KEEP || copy == KEEP || feed.iter().all(|other| other.key != record.key) {
                feed.push(record);
            }
        }
        self.site.publish(&feed)
    }

    fn night(&mut self, feed: &[Record], fault: Option<(usize, Fault)>) -> Status {
        self.site.night += 1;
        self.story.push(format!("night {} with {fault:?}", self.site.night));
        self.story.extend(feed.iter().map(|record| format!("    {record:?}")));
        let run = self.site.run_or_die(self.site.fetch(feed, fault), &self.site.options(), fault);
        let pages = self.site.state.ledger.fetched_parts(run.id).unwrap().len();
        self.offered.extend(feed.iter().take(pages * PAGE));
        self.undoable = Some(run.id).filter(|_| self.site.setup.transactional);
        run.status
    }

    fn step(&mut self) {
        let choice = self.random.u8(..14);
        self.story.push(format!("step {choice}"));
        match choice {
            0 | 1 => {
                let row = |random: &mut Rng| (random.usize(..self.site.setup.writes), random.u8(..KEYS), String::new());
                self.site.target().refusing = (0..self.random.u8(..4)).map(|_| row(&mut self.random)).collect();
            }
            2 => self.site.setup.is_strict ^= true,
            3 => {
                self.site.run(Task::OnlyFailed, &self.site.options(), None);
                self.undoable = None;
            }
            4 => self.undoable.take().into_iter().for_each(|run| self.site.undo(run, None).unwrap()),
            5 if self.site.setup.readable => {
                let write = self.random.usize(..self.site.setup.writes);
                self.site.target().rows.retain(|row, _| row.0 != write);
                self.undoable = None;
            }
            _ => {
                let landed = self.random.usize(..3);
                let faults =
                    [Fault::Crash(landed), Fault::Kill(landed), Fault::Silence, Fault::Signal, Fault::SourceDown];
                let fault = self.random.bool().then(|| (self.random.usize(..3), pick(&mut self.random, &faults)));
                let feed = self.feed();
                self.night(&feed, fault);
            }
        }
        self.site.check_index();
    }

    /// The target if every valid record had been delivered in turn.
    fn expected(&self) -> Table {
        let mut rows = Table::new();
        for record in self.offered.iter().filter(|record| record.is_valid()) {
            for (write, value, note) in
                [(0, record.spec, record.copy), (1, record.copy, KEEP)].into_iter().take(self.site.setup.writes)
            {
                let unset = Stored { value: Stored::UNSET, note: Stored::UNSET, active: None };
                let row = rows.entry((write, record.key.unwrap(), String::new())).or_insert(unset);
                row.value = if value == KEEP { row.value } else { value };
                row.note = if note == KEEP { row.note } else { note };
            }
        }
        rows
    }

    fn play(&mut self) {
        (0..STEPS).for_each(|_| self.step());
        self.site.target().refusing.clear();
        self.site.setup.is_strict = false;
        assert_eq!(self.night(&[], None), Status::Complete);

        // An invalid record's other fields are delivered once a later record has set the invalid one, so the items
        // that ever had one are held only to their `spec`.
        let had_bad_record = |key: u8| self.offered.iter().any(|record| record.key == Some(key) && record.spec == BAD);
        let (expected, found) = (self.expected(), self.site.target().rows.clone());
        for (row, stored) in &expected {
            let last_word = self.offered.iter().rfind(|record| record.key == Some(row.1) && record.spec != KEEP);
            if !had_bad_record(row.1) {
                assert_eq!(found.get(row), Some(stored), "{row:?}");
            } else if last_word.is_some_and(|record| record.spec == BAD) {
                let is_queued = self.site.queue().iter().any(|it| it.key.starts_with(&row.1.to_string()));
                assert!(is_queued, "the invalid record of {row:?} is not in the queue");
            } else if row.0 == 0 {
                assert_eq!(found.get(row).map(|it| it.value), Some(stored.value), "{row:?}");
            }
        }
        assert!(
            self.site.queue().iter().all(|finding| finding.kind == FindingKind::Invalid),
            "{:?}",
            self.site.queue()
        );
    }
}

fn try_history(seed: u64) -> Option<String> {
    let mut random = Rng::with_seed(seed);
    let transactional = random.bool();
    let setup = Setup {
        transactional,
        readable: transactional || random.bool(),
        batch_rows: pick(&mut random, &[1, 3, 100]),
        writes: random.usize(1..=2),
        paged: random.bool(),
        duplicates: pick(&mut random, &[Duplicates::First, Duplicates::Last]),
        days_kept: pick(&mut random, &[1, 2, 90]),
        keeps: true,
        caseless: random.bool(),
        is_strict: random.bool(),
        ..CHANGES
    };
    let story = vec![format!("seed {seed}: {setup:?}")];
    let mut history = History { random, site: Site::new(setup), offered: Vec::new(), undoable: None, story };
    catch_unwind(AssertUnwindSafe(|| history.play())).err().map(|_| history.story.join("\n"))
}

#[test]
fn after_any_history_the_target_is_as_if_each_change_had_landed_on_its_night() {
    try_histories(1, try_history);
}
