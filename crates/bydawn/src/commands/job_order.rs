//! The order in which several jobs are run, and their common exit code.

use std::path::PathBuf;

use bydawn_core::{Error, Result};
use bydawn_job::JobInfo;

/// From the best to the worst.
const EXIT_CODES: [u8; 6] = [0, 3, 4, 5, 1, 2];

/// The one job file that these arguments name. `None` if they are several, or a folder.
pub fn only_file(paths: &[PathBuf]) -> Option<&PathBuf> {
    paths.first().filter(|path| paths.len() == 1 && !path.is_dir())
}

pub fn worst(codes: impl IntoIterator<Item = u8>) -> u8 {
    codes.into_iter().max_by_key(|code| EXIT_CODES.iter().position(|it| it == code)).unwrap_or(0)
}

/// The names of the jobs that a job waits for.
pub fn awaited(job: &JobInfo) -> &[String] {
    job.schedule.as_ref().map_or(&[], |schedule| &schedule.after)
}

/// The jobs in their own order, except that each comes after those of them that it waits for.
pub fn in_order(mut waiting: Vec<JobInfo>) -> Result<Vec<JobInfo>> {
    for (place, job) in waiting.iter().enumerate() {
        if let Some(other) = waiting[..place].iter().find(|other| other.name.to_lowercase() == job.name.to_lowercase())
        {
            let message = format!("{} and {} are both named `{}`", other.path.display(), job.path.display(), job.name);
            return Err(Error::usage(message).with_hint("Give each its own `name`"));
        }
    }
    let mut ordered = Vec::new();
    while !waiting.is_empty() {
        let is_free = |job: &JobInfo| waiting.iter().all(|other| !awaited(job).contains(&other.name));
        let Some(next) = waiting.iter().position(is_free) else {
            let names: Vec<_> = waiting.iter().map(|job| job.name.as_str()).collect();
            return Err(Error::usage(format!(
                "`schedule.after` goes in a circle among these jobs: {}",
                names.join(", ")
            )));
        };
        ordered.push(waiting.remove(next));
    }
    Ok(ordered)
}
