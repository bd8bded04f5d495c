//! Which files of a folder are jobs.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use bydawn_core::{Error, Result};
use bydawn_job::{JobFile, JobInfo};

use crate::options::GlobalOptions;

/// `DIR/*.toml` and `DIR/*/job.toml`, but for hidden ones and files of examples.
pub(crate) fn candidates(folder: &Path) -> std::io::Result<BTreeSet<PathBuf>> {
    let mut paths = BTreeSet::new();
    for entry in std::fs::read_dir(folder)? {
        let entry = entry?;
        let name = entry.file_name().to_string_lossy().to_lowercase();
        let is_job = name.ends_with(".toml") && !name.ends_with(".examples.toml");
        let path = if is_job { entry.path() } else { entry.path().join("job.toml") };
        if !name.starts_with('.') && path.is_file() {
            paths.insert(path);
        }
    }
    Ok(paths)
}

/// The same for all ways to spell a file's path.
pub(crate) fn identity(path: &Path) -> PathBuf {
    path.canonicalize().unwrap_or_else(|_| path.to_owned())
}

/// The [identities](identity) of the other files that a job includes.
pub(crate) fn included_by(job: &JobInfo) -> Vec<PathBuf> {
    job.included.iter().map(|path| identity(path)).filter(|path| *path != identity(&job.path)).collect()
}

/// Whether a file is no job, since a job includes it and it is not a whole one by itself.
pub(crate) fn is_only_included(global: &GlobalOptions, path: &Path, included: &BTreeSet<PathBuf>) -> bool {
    !included.is_empty() && included.contains(&identity(path)) && global.load(path, |_| Some(())).is_err()
}

/// The outline of each job that these files and folders stand for, once.
pub fn find_jobs(global: &GlobalOptions, paths: &[PathBuf]) -> Result<Vec<JobInfo>> {
    let environment = global.environment()?;
    let outline = |path: &PathBuf| JobFile::outline(path, &environment);
    let mut jobs = Vec::new();
    for path in paths {
        if !path.is_dir() {
            jobs.push(outline(path));
            continue;
        }
        let unreadable = |error| Error::usage(format!("cannot read the folder {}: {error}", path.display()));
        let mut found: Vec<_> = candidates(path).map_err(unreadable)?.iter().map(outline).collect();
        let included: BTreeSet<_> = found.iter().flat_map(included_by).collect();
        found.retain(|job| !is_only_included(global, &job.path, &included));
        if found.is_empty() {
            return Err(Error::usage(format!("the folder {} has no job file", path.display())));
        }
        jobs.append(&mut found);
    }
    let mut seen = BTreeSet::new();
    jobs.retain(|job| seen.insert(identity(&job.path)));
    Ok(jobs)
}
