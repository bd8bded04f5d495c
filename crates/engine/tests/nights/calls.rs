//! Answers of a target that the random histories do not give: jobs with ids, "try later", and calls that break off.

use bydawn_core::target::Verdict;
use bydawn_core::{Error, ErrorKind, Problem, Retry};
use bydawn_engine::Task;
use bydawn_ledger::{Run, Status};

use crate::feed::{Record, items};
use crate::site::{API, Setup, Site};
use crate::store::Fault;

fn attempts() -> usize {
    Retry::default().attempts.get() as usize
}

/// A night of two items, of which the first gets this verdict so many times.
fn stalled_night(verdict: Verdict, times: usize) -> (Site, Run) {
    let mut site = Site::new(API);
    site.target().stalls.insert(1, vec![verdict; times]);
    let run = site.next_night(&items(2), None);
    (site, run)
}

#[test]
fn a_job_that_a_run_left_with_the_target_is_collected_and_not_sent_again() {
    for fault in [Fault::Crash(1), Fault::Kill(1)] {
        let mut site = Site::new(API);
        site.target().gives_job_ids = true;
        site.next_night(&items(2), Some((0, fault)));
        assert_eq!(site.next_night(&items(2), None).counts.unchanged, 2);
        let target = site.target();
        assert_eq!((target.batches, target.rows.len()), (1, 2));
    }
}

#[test]
fn a_job_that_cannot_be_collected_is_sent_again() {
    let mut site = Site::new(API);
    site.target().gives_job_ids = true;
    site.next_night(&items(2), Some((0, Fault::Kill(0))));
    let run = site.next_night(&items(2), Some((0, Fault::Crash(0))));
    assert_eq!((run.status, run.counts.created), (Status::Complete, 2));
}

#[test]
fn a_job_of_other_writes_is_not_collected() {
    let mut site = Site::new(Setup { writes: 2, ..API });
    site.target().gives_job_ids = true;
    site.next_night(&items(2), Some((1, Fault::Kill(0))));
    site.setup.writes = 1;
    assert_eq!(site.next_night(&items(2), None).status, Status::Complete);
    assert!(site.target().rows.keys().all(|row| row.0 == 0));
}

#[test]
fn a_busy_row_is_sent_again_alone_and_fails_once_its_tries_are_spent() {
    let busy = || Verdict::TryLater(Problem::new("locked", "someone has the row"));
    let (site, run) = stalled_night(busy(), attempts() - 1);
    assert_eq!((run.counts.created, run.effort.retries as usize, site.target().log.len()), (2, attempts() - 1, 2));
    let (site, run) = stalled_night(busy(), attempts());
    assert_eq!((run.counts.created, run.counts.failed, &*site.queue()[0].code), (1, 1, "locked"));
}

#[test]
fn a_row_that_never_gets_an_answer_fails_the_run_and_not_its_record() {
    for verdict in [Verdict::Open, Verdict::NotSent] {
        let (mut site, run) = stalled_night(verdict, attempts());
        assert_eq!((run.status, site.queue().len()), (Status::Failed, 0));
        let counts = site.next_night(&items(2), None).counts;
        assert_eq!((counts.created, counts.unchanged), (1, 1));
    }
}

#[test]
fn a_call_that_breaks_off_is_tried_for_as_long_as_it_gets_further() {
    let (mut site, count) = (Site::new(API), 2 * attempts() as u8);
    site.target().is_shaky = true;
    assert_eq!(site.next_night(&items(count), None).counts.created, u64::from(count));
}

#[test]
fn a_call_that_gets_no_further_is_given_up() {
    for (failures, status) in [(attempts() - 1, Status::Complete), (attempts(), Status::Failed)] {
        let mut site = Site::new(API);
        site.target().errors = vec![Error::passing("the call broke off"); failures];
        assert_eq!(site.next_night(&items(2), None).status, status);
    }
}

#[test]
fn a_job_that_was_collected_is_not_collected_again() {
    let mut site = Site::new(API);
    site.target().gives_job_ids = true;
    for _ in 0..2 {
        site.next_night(&items(2), None);
        assert_eq!(site.target().log.len(), 2);
    }
}

#[test]
fn a_stop_while_a_job_is_collected_leaves_it_for_the_next_run() {
    let mut site = Site::new(API);
    site.target().gives_job_ids = true;
    site.next_night(&items(2), Some((0, Fault::Crash(1))));
    site.target().errors.push(Error::new(ErrorKind::Stopped, "stopped"));
    assert_ne!(site.next_night(&items(2), None).status, Status::Complete);
    assert_eq!((site.next_night(&items(2), None).counts.unchanged, site.target().batches), (2, 1));
}

#[test]
fn only_the_rows_that_are_to_change_are_looked_up_and_in_bulk() {
    let mut site = Site::new(API);
    site.next_night(&items(6), None);
    site.next_night(&[Record::new(1, 1), Record::new(2, 2), Record::new(3, 2)], None);
    // The second night begins with its sample.
    assert_eq!(site.target().look_ups, [6, 6, 2, 3]);
}

#[test]
fn a_repair_leaves_a_value_that_the_target_only_spells_its_own_way() {
    let mut site = Site::new(API);
    site.target().pads = true;
    site.next_night(&items(2), None);
    site.target().rows.get_mut(&(0, 2, String::new())).unwrap().value = 7;
    let counts = site.run(Task::Repair, &site.options(), None).counts;
    assert_eq!((counts.updated, site.item(2).unwrap().value), (1, 1));
}
