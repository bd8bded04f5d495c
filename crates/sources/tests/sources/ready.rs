use std::thread;
use std::time::Duration;

use bydawn_core::ErrorKind::{Lasting, Stopped};
use bydawn_core::{Context, Stop};

use super::files::local;
use super::resume::stopped_after;
use super::support::{Job, Reading, assert_fails, cx};

fn waiting(rule: &str, patience: &str) -> Job {
    local("p.csv", &format!("ready = {{ {rule} poll = '5ms', give_up_after = '{patience}' }}"))
}

/// Reads while `sender` acts, a moment later.
fn read_while(mut reading: Reading, sender: impl FnOnce() + Send) -> (String, bool) {
    thread::scope(|scope| {
        scope.spawn(|| {
            thread::sleep(Duration::from_millis(50));
            sender();
        });
        (reading.finish().unwrap(), reading.parts[0].stale)
    })
}

#[test]
fn a_marker_counts_only_if_it_is_no_older_than_the_data() {
    let job = waiting("marker = '{{stem}}.done',", "20ms");
    job.write_ids("p.csv", "1", 5);
    assert_fails(job.read(), Lasting, "p.done is missing");
    job.write_ids("p.done", "", 4);
    assert_fails(job.read(), Lasting, "p.done is older than the data");
    job.write_ids("p.done", "", 5);
    assert_eq!(job.read().unwrap(), "1");
}

#[test]
fn half_a_file_is_not_read_before_its_marker() {
    let job = waiting("marker = '{{file}}.done',", "1m");
    job.write("p.csv", "id\n1\n");
    let read = read_while(job.start(), || {
        job.write("p.csv", "id\n1\n2\n");
        job.write("p.csv.done", "");
    });
    assert_eq!(read, ("1 2".into(), false));
}

#[test]
fn a_file_is_not_stable_while_it_grows_however_old_its_time() {
    let job = waiting("stable_for = '1s',", "1m");
    job.write_ids("p.csv", "1", 0);
    assert_eq!(read_while(job.start(), || job.write_ids("p.csv", "1 2", 0)).0, "1 2");
}

#[test]
fn a_scheduled_run_waits_for_a_newer_file() {
    let job = waiting("", "1m");
    job.write_ids("p.csv", "1", 0);
    let last_night = stopped_after(&job, 1).parts;
    let read = read_while(job.start_after(&last_night), || {
        job.write_ids("next", "2", 1);
        std::fs::rename(job.path("next"), job.path("p.csv")).unwrap();
    });
    assert_eq!(read, ("2".into(), false));
}

#[test]
fn only_the_very_same_file_is_stale() {
    let job = waiting("", "20ms");
    job.write_ids("p.csv", "1", 0);
    let last_night = stopped_after(&job, 1).parts;
    for (ids, minute, stale) in [("1", 0, true), ("1", 1, false), ("2", 0, false)] {
        job.write_ids("p.csv", ids, minute);
        let mut reading = job.start_after(&last_night);
        assert_eq!((reading.finish().unwrap().as_str(), reading.parts[0].stale), (ids, stale));
    }
}

#[test]
fn the_deadline_ends_a_wait() {
    let job = waiting("", "1h");
    let cx = Context { stop: Stop::default().within(Some(Duration::from_millis(20))), ..cx() };
    let mut reading = job.start();
    assert_fails(reading.source.fetch(&cx, &mut reading.spool), Stopped, "the time was up");
}
