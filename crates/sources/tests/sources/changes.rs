//! A feed of changes takes each file once, in order, and misses none.

use std::collections::BTreeMap;
use std::fs;
use std::thread;
use std::time::Duration;

use bydawn_core::ErrorKind::{Lasting, Passing};
use bydawn_core::source::{Earlier, Part, Taken};
use bydawn_core::{Context, Result};
use jiff::ToSpan;
use jiff::civil::{Date, date};
use serde_json::Value;

use super::files::local;
use super::support::{Job, Reading, assert_fails, cx};

/// Day 1 is 1 January 2027.
fn day(number: i32) -> Date {
    date(2026, 12, 31) + number.days()
}

/// A job, and what the engine would remember of its runs.
pub struct Feed {
    pub job: Job,
    is_scheduled: bool,
    first_night: Option<Date>,
    complete_night: Option<Date>,
    files: BTreeMap<String, Part>,
}

impl Feed {
    pub fn new(job: Job) -> Self {
        Self { job, is_scheduled: false, first_night: None, complete_night: None, files: BTreeMap::new() }
    }

    fn with_earlier<T>(&self, number: i32, call: impl FnOnce(Reading, Earlier<'_>) -> T) -> T {
        let files: Vec<_> = self.files.values().cloned().collect();
        let first_night = self.first_night.unwrap_or(day(number));
        let taken = Taken { complete_night: self.complete_night, first_night, files: &files };
        let earlier = Earlier {
            last_night: if self.is_scheduled { &files } else { &[] },
            changes: Some(taken),
            lists_changes: true,
        };
        call(Reading { cx: Context::new(day(number)), ..self.job.load().unwrap() }, earlier)
    }

    pub fn start(&self, number: i32) -> Reading {
        self.with_earlier(number, |mut reading, earlier| {
            reading.source.start(&reading.cx, earlier).unwrap();
            reading
        })
    }

    /// The keys that a resumed run goes on to read, if it can go on.
    fn resume(&self, number: i32, fetched: &[Part]) -> Option<String> {
        self.with_earlier(number, |mut reading, earlier| {
            let stands = reading.source.resume(&reading.cx, earlier, fetched).unwrap();
            stands.then(|| reading.finish().unwrap())
        })
    }

    fn remember(&mut self, reading: Reading) {
        self.first_night.get_or_insert(reading.cx.night);
        self.files.extend(reading.parts.into_iter().map(|part| (part.name.clone(), part)));
    }

    /// Runs a night to its end, and gives the keys that it read.
    pub fn night(&mut self, number: i32) -> Result<String> {
        let mut reading = self.start(number);
        let outcome = reading.finish();
        assert!(reading.parts.iter().all(|part| part.one_of_many));
        self.remember(reading);
        if outcome.is_ok() {
            self.complete_night = Some(day(number));
        }
        outcome
    }

    /// Runs a night that breaks off after its first file.
    fn interrupt(&mut self, number: i32) {
        let mut reading = self.start(number);
        assert!(reading.step().unwrap());
        self.remember(reading);
    }

    /// Writes the file `2027-01-DD.csv`, whose one key is the day's number.
    fn send(&self, numbers: &[i32]) {
        for number in numbers {
            self.job.write_ids(&format!("{}.csv", day(*number)), &number.to_string(), 0);
        }
    }

    /// Leaves of each taken file only what a ledger of format 1 has.
    fn downgrade(&mut self) {
        for part in self.files.values_mut() {
            let mut bookmark: BTreeMap<String, Value> = serde_json::from_str(&part.bookmark).unwrap();
            bookmark.retain(|field, _| ["path", "size", "modified", "hash"].contains(&field.as_str()));
            part.bookmark = serde_json::to_string(&bookmark).unwrap();
            part.name = part.name.rsplit('/').next().unwrap().to_owned();
        }
    }
}

fn feed(path: &str, more: &str) -> Feed {
    Feed::new(local(path, more))
}

fn dated(more: &str) -> Feed {
    feed("{{night}}.csv", more)
}

/// For a job that reads `in/*.csv` in its folder.
pub fn takes_each_file_once(mut feed: Feed) {
    assert_fails(feed.night(1), Lasting, "there is no file");
    feed.job.write_ids("in/m-10.csv", "2", 5);
    feed.job.write_ids("in/m-2.csv", "1", 5);
    assert_eq!(feed.night(1).unwrap(), "1 2");
    assert_eq!(feed.night(1).unwrap(), "", "a complete night needs no further file");
    assert_fails(feed.night(2), Lasting, "there is no new file");

    feed.job.write_ids("in/a.csv", "3", 0);
    assert_eq!(feed.night(3).unwrap(), "3", "it sorts first and has an old time");
    feed.job.write_ids("in/z.csv", "1", 5);
    assert_eq!(feed.night(4).unwrap(), "1", "old content under a new name");
    feed.job.write_ids("in/m-2.csv", "4", 6);
    feed.job.write_ids("in/m-10.csv", "2", 6);
    assert_eq!(feed.night(5).unwrap(), "4", "new content under an old name, and a file that was only touched");
}

/// For a job that reads `{{night}}.csv` in its folder.
pub fn takes_missed_nights_in_order(mut feed: Feed) {
    feed.send(&[1, 2]);
    assert_eq!(feed.night(2).unwrap(), "2", "the first night goes no further back");
    feed.send(&[3, 5, 6, 7]);
    assert_eq!(feed.night(6).unwrap(), "3 5 6");
    assert_eq!(feed.night(6).unwrap(), "");
    assert_fails(feed.night(8), Lasting, "2027-01-08.csv");
    feed.send(&[9]);
    assert_eq!(feed.night(9).unwrap(), "7 9");
}

#[test]
fn a_wildcard_takes_each_file_once() {
    takes_each_file_once(feed("in/*.csv", ""));
}

#[test]
fn missed_nights_are_taken_oldest_first() {
    takes_missed_nights_in_order(dated(""));
}

#[test]
#[cfg(unix)]
fn other_content_is_new_though_size_and_time_are_the_same() {
    let mut feed = feed("*.csv", "");
    feed.job.write_ids("a.csv", "1", 0);
    assert_eq!(feed.night(1).unwrap(), "1");
    feed.job.write_ids("a.tmp", "2", 0);
    fs::rename(feed.job.path("a.tmp"), feed.job.path("a.csv")).unwrap();
    assert_eq!(feed.night(2).unwrap(), "2");
}

#[test]
fn a_gap_of_years_is_caught_up_and_so_is_a_first_night_that_failed() {
    let mut feed = dated("");
    assert_fails(feed.night(1), Lasting, "there is no file");
    feed.send(&[0, 1, 40]);
    assert_eq!(feed.night(40).unwrap(), "1 40");
    feed.send(&[41, 500, 900]);
    assert_eq!(feed.night(900).unwrap(), "41 500 900");
}

#[test]
fn nights_are_ordered_by_date_whatever_their_pattern_and_offset() {
    let mut feed = feed("out/{{night-1:dd/MM.yy}}/p-*.csv", "");
    feed.job.write_ids("out/29/01.27/p-1.csv", "1", 0);
    assert_eq!(feed.night(30).unwrap(), "1");
    for (name, id) in [("31/01.27/p-10", "3"), ("31/01.27/p-2", "2"), ("01/02.27/p-1", "4"), ("02/02.27/p-1", "5")] {
        feed.job.write_ids(&format!("out/{name}.csv"), id, 0);
    }
    assert_eq!(feed.night(33).unwrap(), "2 3 4");
    assert!(feed.files.contains_key("29/01.27/p-1.csv") && feed.files.contains_key("01/02.27/p-1.csv"));
}

#[test]
fn a_file_that_several_nights_share_is_taken_once_and_again_when_it_has_grown() {
    let mut feed = feed("{{night:yyyyMM}}.csv", "");
    feed.job.write_ids("202701.csv", "1", 0);
    assert_eq!(feed.night(1).unwrap(), "1");
    feed.job.write_ids("202701.csv", "1 2", 1);
    feed.job.write_ids("202702.csv", "3", 1);
    assert_eq!(feed.night(35).unwrap(), "1 2 3");
}

#[test]
fn last_months_file_is_not_applied_again_when_names_go_round() {
    let mut feed = feed("{{night:dd}}.csv", "");
    feed.job.write_ids("12.csv", "1", 0);
    assert_eq!(feed.night(12).unwrap(), "1");
    feed.job.write_ids("11.csv", "2", 1);
    feed.job.write_ids("13.csv", "3", 1);
    assert_eq!(feed.night(31 + 13).unwrap(), "2 3");
}

#[test]
fn pick_takes_one_file_of_each_night() {
    let mut feed = feed("{{night}}-*.csv", "pick = 'last'\nallow_empty = true");
    assert_eq!(feed.night(1).unwrap(), "");
    for (name, id) in [("02-a", "1"), ("02-b", "2"), ("03-a", "3")] {
        feed.job.write_ids(&format!("2027-01-{name}.csv"), id, 0);
    }
    assert_eq!(feed.night(3).unwrap(), "2 3");
}

#[test]
fn a_path_of_one_file_is_read_every_night_and_may_be_absent() {
    let feed = feed("p.csv", "allow_empty = true");
    let mut reading = feed.start(1);
    assert_eq!(reading.finish().unwrap(), "");
    assert!(reading.source.check(&cx()).unwrap().ends_with("p.csv yet"));
    feed.job.write_ids("p.csv", "1", 0);
    assert!(!reading.step().unwrap(), "the end is final");

    let mut feed = feed;
    for number in [2, 3] {
        let mut reading = feed.start(number);
        assert_eq!(reading.finish().unwrap(), "1");
        feed.remember(reading);
    }
}

#[test]
fn files_are_still_taken_after_their_nights_passed_as_empty() {
    let mut feed = dated("allow_empty = true");
    feed.send(&[1]);
    assert_eq!(feed.night(1).unwrap(), "1");
    for number in 2..40 {
        assert_eq!(feed.night(number).unwrap(), "");
    }
    feed.send(&[2, 20]);
    assert_eq!(feed.night(40).unwrap(), "2 20");
}

#[test]
fn later_files_are_applied_again_after_a_late_one() {
    let mut feed = dated("allow_empty = true");
    feed.send(&[1, 3, 4]);
    assert_eq!([1, 4].map(|number| feed.night(number).unwrap()), ["1", "3 4"]);
    feed.send(&[2, 5]);
    assert_eq!([5, 6].map(|number| feed.night(number).unwrap()), ["2 3 4 5", ""]);

    feed.job.write_ids("2027-01-04.csv", "44", 1);
    assert_eq!(feed.night(4).unwrap(), "44 5", "also when the earlier night is run by hand");
}

#[test]
fn the_order_is_restored_after_a_run_that_broke_off_behind_the_late_file() {
    let mut feed = dated("allow_empty = true");
    feed.send(&[1, 3, 4]);
    assert_eq!([1, 4].map(|number| feed.night(number).unwrap()), ["1", "3 4"]);
    feed.send(&[2]);
    feed.interrupt(5);
    feed.interrupt(6);
    assert_eq!([7, 8].map(|number| feed.night(number).unwrap()), ["4", ""]);
}

#[test]
fn a_late_file_is_refused_if_it_could_turn_back_one_that_is_gone() {
    let mut feed = dated("");
    feed.send(&[1, 3]);
    assert_eq!([1, 3].map(|number| feed.night(number).unwrap()), ["1", "3"]);
    fs::remove_file(feed.job.path("2027-01-03.csv")).unwrap();
    feed.send(&[2, 4]);
    assert_fails(feed.night(4), Lasting, "2027-01-02.csv came late, and could turn back the changes of 2027-01-03.csv");
    feed.send(&[3]);
    assert_eq!(feed.night(4).unwrap(), "2 3 4");
}

#[test]
fn a_file_may_be_two_weeks_late() {
    let mut feed = dated("");
    feed.send(&[1, 20]);
    assert_eq!([1, 20].map(|number| feed.night(number).unwrap()), ["1", "20"]);
    feed.send(&[5, 6, 21]);
    assert_eq!(feed.night(21).unwrap(), "6 20 21");
}

#[test]
fn each_new_file_needs_the_marker_of_its_own_night() {
    let mut feed = dated("allow_empty = true\nready = { marker = 'END-{{night}}', give_up_after = '0s' }");
    assert_eq!(feed.night(1).unwrap(), "");
    feed.send(&[2, 3]);
    feed.job.write("END-2027-01-03", "");
    assert_fails(feed.night(3), Lasting, "END-2027-01-02 is missing");
    feed.job.write("END-2027-01-02", "");
    assert_eq!(feed.night(3).unwrap(), "2 3");
    fs::remove_file(feed.job.path("END-2027-01-02")).unwrap();
    assert_eq!(feed.night(4).unwrap(), "");
}

#[test]
fn a_run_waits_for_tonights_file_though_a_missed_night_has_one() {
    for more in ["", "allow_empty = true"] {
        let mut feed = dated(&format!("{more}\nready = {{ poll = '5ms', give_up_after = '1m' }}"));
        feed.send(&[1, 2]);
        assert_eq!(feed.night(1).unwrap(), "1");
        let mut reading = feed.start(3);
        thread::scope(|scope| {
            scope.spawn(|| {
                thread::sleep(Duration::from_millis(50));
                feed.job.write_ids("next", "3", 0);
                fs::rename(feed.job.path("next"), feed.job.path("2027-01-03.csv")).unwrap();
            });
            assert_eq!(reading.finish().unwrap(), "2 3");
        });
    }
}

#[test]
fn a_scheduled_run_waits_for_a_new_file_unless_the_night_needs_none() {
    for (more, next_night, waits) in [("", 2, true), ("", 1, false), ("allow_empty = true", 2, false)] {
        let mut feed = feed("*.csv", more);
        feed.send(&[1]);
        assert_eq!(feed.night(1).unwrap(), "1");
        feed.is_scheduled = true;
        let mut reading = feed.start(next_night);
        reading.cx.stop = reading.cx.stop.within(Some(Duration::from_millis(if waits { 20 } else { 60_000 })));
        match reading.finish() {
            Ok(keys) => assert!(!waits && keys.is_empty()),
            Err(error) => assert!(waits && error.to_string().contains("the time was up"), "{error}"),
        }
    }
}

#[test]
fn a_resumed_run_takes_the_rest_unless_a_file_that_it_has_was_changed() {
    let mut feed = dated("");
    feed.send(&[1, 2, 3, 4]);
    assert_eq!(feed.night(1).unwrap(), "1");
    let mut whole = feed.start(4);
    assert_eq!(whole.finish().unwrap(), "2 3 4");
    let rests = [1, 2, 3].map(|fetched| feed.resume(4, &whole.parts[..fetched]).unwrap());
    assert_eq!(rests, ["3 4", "4", ""]);

    fs::remove_file(feed.job.path("2027-01-02.csv")).unwrap();
    assert_eq!(feed.resume(4, &whole.parts[..1]).unwrap(), "3 4");
    feed.job.write_ids("2027-01-02.csv", "22", 0);
    assert_eq!(feed.resume(4, &whole.parts[..1]), None);
}

#[test]
fn the_files_of_an_unfinished_run_are_not_fetched_again_and_count_for_its_night() {
    let mut feed = feed("*.csv", "");
    feed.send(&[1, 2]);
    feed.interrupt(1);
    feed.interrupt(1);
    assert_eq!(feed.night(1).unwrap(), "");
}

#[test]
#[cfg(unix)]
fn a_file_that_changes_while_it_is_fetched_keeps_its_place() {
    let feed = feed("*.csv", "");
    feed.send(&[1, 2, 3]);
    let mut reading = feed.start(1);
    assert!(reading.step().unwrap());
    let path = feed.job.path("2027-01-02.csv");
    reading.spool.midway = Some(Box::new(move || fs::write(path, "id\n22\n").unwrap()));
    assert_fails(reading.step(), Passing, "changed while");
    assert_eq!(reading.finish().unwrap(), "1 22 3");
}

#[test]
fn the_files_that_a_ledger_of_format_1_knows_are_taken() {
    let mut inbox = feed("*.csv", "");
    inbox.send(&[1, 2]);
    assert_eq!(inbox.night(1).unwrap(), "1 2");
    inbox.downgrade();
    assert_eq!(inbox.night(2).unwrap(), "");
    inbox.send(&[3]);
    assert_eq!(inbox.night(3).unwrap(), "3");

    let mut folders = feed("{{night}}/p.csv", "");
    let send = |feed: &Feed, number: i32| feed.job.write_ids(&format!("{}/p.csv", day(number)), &number.to_string(), 0);
    for number in [1, 3] {
        send(&folders, number);
        assert_eq!(folders.night(number).unwrap(), number.to_string());
    }
    folders.downgrade();
    folders.files.pop_first();
    for number in [2, 4, 5] {
        send(&folders, number);
    }
    assert_eq!(folders.night(5).unwrap(), "4 5", "what lies before the last complete night is left alone");
}

/// Whatever comes late, is missed or breaks off, the last reading of each file is in the order of their nights.
#[test]
fn random_histories_end_in_the_order_of_the_nights() {
    for seed in 0..100 {
        let mut random = fastrand::Rng::with_seed(seed);
        let mut feed = dated("allow_empty = true");
        let arrivals: Vec<_> = (1..=12).map(|number| (number, number + random.i32(0..8) * random.i32(0..2))).collect();
        let mut applied: Vec<i32> = Vec::new();
        for tonight in 1..=20 {
            let arrived: Vec<_> = arrivals.iter().filter(|it| it.1 == tonight).map(|it| it.0).collect();
            feed.send(&arrived);
            let is_sure = tonight == 1 || tonight == 20;
            if !is_sure && random.u8(..4) == 0 {
                continue;
            }
            let mut reading = feed.start(tonight);
            let most_files = if is_sure || random.bool() { usize::MAX } else { random.usize(..3) };
            if (0..most_files).any(|_| !reading.step().unwrap()) {
                feed.complete_night = Some(day(tonight));
            }
            for number in reading.keys.iter().map(|key| key.parse().unwrap()) {
                applied.retain(|other| *other != number);
                applied.push(number);
            }
            feed.remember(reading);
        }
        assert_eq!(applied, Vec::from_iter(1..=12), "seed {seed}");
    }
}
