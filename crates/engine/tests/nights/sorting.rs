//! A large file with scattered keys is sorted before it is delivered. Nothing but the order may show it.

use std::collections::BTreeSet;

use bydawn_engine::Task;
use bydawn_engine::job::Feed;
use bydawn_ledger::{Run, Status};
use fastrand::Rng;

use crate::feed::{BAD, File, Record};
use crate::site::{PLAIN, Setup, Site};
use crate::store::{Fault, Table};
use crate::trial::blurred;

/// The size from which a file is sorted.
const LARGE: u64 = 16 << 20;
/// More than the first batch, by which the order is judged.
const RECORDS: u64 = 4300;
const TWO_WRITES: Setup = Setup { writes: 2, ..PLAIN };

/// With repeats, clashes, and invalid and filtered records. Some keys come only after the first batch.
fn scattered(night: u64, keyless: bool) -> Vec<Record> {
    let mut random = Rng::with_seed(night);
    let record = |line| {
        let key = random.u8(night as u8 * 10..if line < 4100 { 220 } else { 255 });
        let spec = if random.u8(..30) == 0 { BAD } else { u8::from(random.u8(..10) == 0) };
        let key = (!keyless || random.u8(..) != 0).then_some(key);
        Record { key, filtered: random.u8(..20) == 0, line, ..Record::new(0, spec) }
    };
    (1..=RECORDS).map(record).collect()
}

fn sync(site: &mut Site, records: &[Record], padding: u64, fault: Option<(usize, Fault)>) -> Run {
    let comment = "#".repeat(padding as usize);
    let file = File::of(records.iter().map(Record::written).chain([comment]).collect());
    site.run_or_die(Task::Fetch(Box::new(file)), &site.options(), fault)
}

fn site_with_refusals(setup: Setup) -> Site {
    let site = Site::new(setup);
    site.target().refusing = (0..255).step_by(7).map(|key| (1, key, String::new())).collect();
    site
}

/// The target's rows, and all that the error queue says.
fn outcome(site: &Site) -> (Table, BTreeSet<String>) {
    let queue = site.queue().iter().map(|finding| serde_json::to_string(finding).unwrap()).collect();
    (site.target().rows.clone(), queue)
}

fn was_sent_in_order(site: &Site) -> bool {
    std::mem::take(&mut site.target().log).iter().map(|sent| sent.row.1).is_sorted()
}

fn two_nights_end_alike(setup: Setup) {
    let (mut small, mut large) = (site_with_refusals(setup), site_with_refusals(setup));
    for night in [1, 2] {
        let feed = scattered(night, night == 1);
        (small.night, large.night) = (night as i32, night as i32);
        let (unsorted, sorted) = (sync(&mut small, &feed, 0, None), sync(&mut large, &feed, LARGE, None));
        assert_eq!((sorted.status, sorted.counts), (Status::Complete, unsorted.counts));
        assert!(outcome(&large) == outcome(&small), "night {night}");
        let counts = sorted.counts;
        assert!([counts.written(), counts.skipped, counts.invalid, counts.failed].iter().all(|&count| count > 0));
        assert_eq!(counts.deactivated > 0, night == 2 && setup.sweeps);
        if night == 1 {
            assert_eq!((was_sent_in_order(&small), was_sent_in_order(&large)), (false, true));
        }
    }
}

#[test]
fn a_sorted_full_list_leaves_the_same_rows_counts_errors_and_positions() {
    two_nights_end_alike(TWO_WRITES);
}

#[test]
fn so_does_a_sorted_feed_of_changes_with_its_waiting_records() {
    two_nights_end_alike(Setup { feed: Feed::Changes, sweeps: false, ..TWO_WRITES });
}

#[test]
fn a_sorted_file_is_resumed_at_its_checkpoint() {
    let (mut small, mut large) = (site_with_refusals(TWO_WRITES), site_with_refusals(TWO_WRITES));
    let feed = scattered(1, true);
    let unsorted = sync(&mut small, &feed, 0, None);
    let stopped = sync(&mut large, &feed, LARGE, Some((1, Fault::Signal)));
    assert!(stopped.status == Status::Incomplete && (1..RECORDS).contains(&stopped.counts.read), "{stopped:?}");
    assert_eq!(sync(&mut large, &feed, LARGE, Some((1, Fault::Kill(1)))).status, Status::Running);
    let resumed = sync(&mut large, &feed, LARGE, None);
    assert_eq!((resumed.id, resumed.status), (stopped.id, Status::Complete));
    assert_eq!(blurred(resumed.counts), blurred(unsorted.counts));
    assert!(outcome(&large) == outcome(&small));
    let mut landed = BTreeSet::new();
    let log = std::mem::take(&mut large.target().log);
    assert!(log.iter().filter(|sent| sent.landed && sent.answered).all(|sent| landed.insert(&sent.row)));
}
