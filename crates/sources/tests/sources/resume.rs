//! The suite that every source passes.

use super::support::{Job, Reading};

/// Stops the read after each part in turn. A new source must then give exactly the rest.
#[track_caller]
pub fn resumes_after_every_part(job: &Job, keys: &str, parts: usize) {
    let mut whole = job.start();
    assert_eq!((whole.finish().unwrap().as_str(), whole.parts.len()), (keys, parts));
    assert!(!whole.step().unwrap(), "the end is not final");
    for stop in 1..=parts {
        let mut resumed = job.resume(&stopped_after(job, stop)).expect("unchanged parts stand");
        assert_eq!(resumed.finish().unwrap(), keys, "resumed after part {stop}");
        assert_eq!(resumed.parts, whole.parts, "resumed after part {stop}");
    }
    let mut foreign = stopped_after(job, 1);
    foreign.parts[0].bookmark = "of another source".into();
    assert!(job.resume(&foreign).is_none());
}

pub fn stopped_after(job: &Job, parts: usize) -> Reading {
    let mut reading = job.start();
    (0..parts).for_each(|_| assert!(reading.step().unwrap()));
    reading
}

/// For a job that reads `*.csv` in its folder.
pub fn resumes_only_while_its_files_stand(job: &Job) {
    let restore = || [("b.csv", "1"), ("d.csv", "2"), ("f.csv", "3")].map(|(name, ids)| job.write_ids(name, ids, 0));
    restore();
    resumes_after_every_part(job, "1 2 3", 3);
    let stopped = stopped_after(job, 2);

    job.write_ids("b.csv", "9", 0);
    assert!(job.resume(&stopped).is_none(), "other content, with the same size and time");
    std::fs::remove_file(job.path("b.csv")).unwrap();
    assert!(job.resume(&stopped).is_none(), "a file was removed");
    restore();
    job.write_ids("c.csv", "9", 0);
    assert!(job.resume(&stopped).is_none(), "a file was added among those read");

    std::fs::rename(job.path("c.csv"), job.path("e.csv")).unwrap();
    job.write_ids("b.csv", "1", 5);
    assert_eq!(job.resume(&stopped).unwrap().finish().unwrap(), "1 2 9 3");
}
