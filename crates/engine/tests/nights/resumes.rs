//! What a resumed run does and counts, where the model leaves that open or a random history seldom comes.

use bydawn_core::target::{Mode, Verdict};
use bydawn_core::{Column, Kind, Literal, Retry};
use bydawn_engine::job::Scope;
use bydawn_ledger::{Counts, Status};

use crate::feed::{BAD, PAGE, Record, When, items};
use crate::site::{API, CHANGES, PLAIN, Setup, Site};
use crate::store::{Fault, Stored};

/// A night whose first attempt ends for want of an answer about item 1, after one other has landed.
fn night_in_two_attempts(site: &mut Site, records: &[Record]) -> Counts {
    site.night += 1;
    site.target().stalls.insert(1, vec![Verdict::Open; Retry::default().attempts.get() as usize]);
    let feed = site.publish(records);
    let [first, second] = [(); 2].map(|()| site.run(site.fetch(&feed, None), &site.options(), None));
    assert_eq!((first.status, second.status), (Status::Failed, Status::Complete));
    assert_eq!(first.notes.past_checkpoint.written(), 1, "the row landed past the checkpoint");
    assert_eq!((first.counts.read - first.counts.unchanged, first.counts.written()), (1, 1));
    second.counts
}

#[test]
fn a_row_that_landed_in_an_earlier_attempt_counts_as_what_it_was_then() {
    for setup in [PLAIN, API] {
        let mut site = Site::new(setup);
        let counts = night_in_two_attempts(&mut site, &items(2));
        assert_eq!((counts.created, counts.updated), (2, 0));
        let counts = night_in_two_attempts(&mut site, &[Record::new(1, 2), Record::new(2, 2)]);
        assert_eq!((counts.created, counts.updated), (0, 2));
    }
}

#[test]
fn another_writers_row_that_landed_in_an_earlier_attempt_counts_as_updated() {
    let foreign = |site: &Site| site.target().rows.insert((0, 2, String::new()), Stored::active(7));
    let mut site = Site::new(PLAIN);
    foreign(&site);
    assert_eq!(night_in_two_attempts(&mut site, &items(2)).updated, 1);

    // This target does not say whether it made the row, but the ledger has its deactivation.
    let mut site = Site::new(Setup { scope: Scope::All, ..API });
    foreign(&site);
    assert_eq!(site.next_night(&[Record::new(3, 1)], None).counts.deactivated, 1);
    assert_eq!(night_in_two_attempts(&mut site, &items(3)).updated, 1);
}

#[test]
fn a_resume_passes_over_exactly_the_records_that_are_done() {
    let mut site = Site::new(Setup { paged: true, ..PLAIN });
    let feed = site.publish(&items(4 * PAGE as u8));
    let attempt = |fault| site.run(site.fetch(&feed, fault), &site.options(), None).counts.created as usize;
    assert_eq!((attempt(Some((2, Fault::SourceDown))), attempt(None)), (2 * PAGE, 4 * PAGE));
    assert_eq!(site.target().log.len(), 4 * PAGE);
}

#[test]
fn deactivations_of_an_earlier_attempt_are_counted() {
    let mut site = Site::new(Setup { batch_rows: 1, ..PLAIN });
    site.next_night(&items(4), None);
    site.night += 1;
    let feed = site.publish(&items(1));
    let attempt = |fault| site.run(site.fetch(&feed, None), &site.options(), fault);
    assert_eq!(attempt(Some((2, Fault::Crash(0)))).status, Status::Failed);
    assert_eq!(attempt(None).counts.deactivated, 3);
}

#[test]
fn a_return_that_did_not_land_switches_its_row_on_the_next_time() {
    let mut site = Site::new(PLAIN);
    site.next_night(&items(2), None);
    site.next_night(&items(1), None);
    site.next_night(&items(2), Some((0, Fault::Crash(0))));
    site.next_night(&items(2), None);
    assert_eq!(site.item(2).unwrap().active, Some(true));
}

#[test]
fn errors_stored_ahead_of_their_chunk_are_taken_back_if_the_resume_writes_or_skips_the_record() {
    const FROZEN: u8 = 5;
    for (value, updated) in [(0, 2), (FROZEN, 1)] {
        let mut site = Site::new(Setup { batch_rows: 10_000, ..PLAIN });
        let keyless = (0..2500).map(|n| Record { key: None, from: When::Night(n), ..Record::new(0, 0) });
        let feed: Vec<_> = [Record::new(1, 1)].into_iter().chain(keyless).chain([Record::new(2, 1)]).collect();
        let (feed, mut job) = (site.publish(&feed), site.job());
        site.target().rows.insert((0, 2, String::new()), Stored::active(0));
        job.routes[0].write.mode = Mode::Update;
        job.routes[0].write.consulted = vec![Column::new("value", Kind::Text)];
        job.routes[0].skip_if = vec![Literal::new(Kind::Text, FROZEN.to_string())];
        let attempt = |fault| {
            site.target().fault = fault;
            bydawn_engine::run(&job, &site.state, site.fetch(&feed, None), &site.options(), &mut |_| {}).unwrap()
        };
        let has_error = || site.queue().iter().any(|finding| finding.key == "1");
        assert_eq!((attempt(Some((0, Fault::Crash(0)))).counts.read, has_error()), (0, true));
        site.target().rows.insert((0, 1, String::new()), Stored::active(value));
        assert_eq!((attempt(None).counts.updated, has_error(), site.queue().len()), (updated, false, 2500));
    }
}

#[test]
fn a_filtered_record_does_not_take_back_the_error_of_its_namesake_on_an_earlier_page() {
    let (mut site, mut feed) = (Site::new(Setup { paged: true, ..PLAIN }), items(PAGE as u8));
    feed[0].spec = BAD;
    feed.push(Record { filtered: true, ..feed[0] });
    let feed = site.publish(&feed);
    for fault in [Some((1, Fault::SourceDown)), None] {
        site.run(site.fetch(&feed, fault), &site.options(), None);
        assert_eq!(site.queue().len(), 1);
    }
}

#[test]
fn a_change_of_an_unfinished_night_is_not_dropped_for_a_filtered_namesake_of_that_night() {
    let mut site = Site::new(CHANGES);
    site.next_night(&[Record { filtered: true, ..Record::new(1, 2) }, Record::new(1, 1)], Some((0, Fault::Crash(0))));
    assert_eq!(site.next_night(&[], None).counts.created, 1);
}
