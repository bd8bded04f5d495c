//! Finds a folder's job files, and reads them again when they change.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::SystemTime;

use bydawn_core::{Error, Result};
use bydawn_job::{JobFile, JobInfo};
use bydawn_notify::Notifier;

use crate::job_files::{candidates, identity, included_by, is_only_included};
use crate::options::GlobalOptions;

/// When a file was last modified, and its size.
type Stamp = Option<(SystemTime, u64)>;

#[derive(Default)]
pub struct WatchedFile {
    /// The stamps of the job file, of the env file and of the included files when they were last read.
    stamps: Vec<Stamp>,
    included: Vec<PathBuf>,
    /// The job as it last loaded. A file that breaks keeps its schedule, so that the missed night is noticed.
    pub job: Option<Job>,
    pub problem: Option<String>,
    /// What could be read of a file that has no `job`, so that its history can still be shown.
    pub outline: Option<Arc<JobInfo>>,
    /// Whether the job is run. Of several files whose jobs have one name, at most one is served.
    is_served: bool,
}

#[derive(Clone)]
pub struct Job {
    pub info: Arc<JobInfo>,
    /// The channels as they last loaded, so that a message can still be sent once the file is broken.
    pub notifier: Option<Notifier>,
}

pub struct JobFolder {
    path: PathBuf,
    users: Option<PathBuf>,
    pub files: BTreeMap<PathBuf, WatchedFile>,
}

fn stamp(path: &Path) -> Stamp {
    let facts = std::fs::metadata(path).ok()?;
    Some((facts.modified().ok()?, facts.len()))
}

impl JobFolder {
    /// `users` is the console's users file, which is never taken for a job, even inside the folder.
    pub fn open(path: &Path, users: Option<&Path>) -> Result<Self> {
        std::fs::read_dir(path)
            .map_err(|error| Error::usage(format!("cannot read the folder {}: {error}", path.display())))?;
        Ok(Self { path: path.to_owned(), users: users.and_then(|it| it.canonicalize().ok()), files: BTreeMap::new() })
    }

    pub fn jobs(&self) -> impl Iterator<Item = &Job> {
        self.files.values().filter(|file| file.is_served).filter_map(|file| file.job.as_ref())
    }

    pub fn job(&self, name: &str) -> Option<&Job> {
        self.jobs().find(|job| job.info.name == name)
    }

    /// Reads the files that changed. Returns the served jobs that are new or edited.
    pub fn refresh(&mut self, global: &GlobalOptions) -> Vec<Arc<JobInfo>> {
        // A folder that cannot be read for a moment has not lost its jobs.
        let Ok(mut paths) = self.list() else { return Vec::new() };
        self.files.retain(|path, _| paths.contains(path));
        let stamps = |path: &Path, included: &[PathBuf]| -> Vec<_> {
            [path]
                .into_iter()
                .chain(global.env_file())
                .chain(included.iter().map(PathBuf::as_path))
                .map(stamp)
                .collect()
        };
        // A file that a job includes may be no job, so the jobs that have changed must say what they include now.
        let mut changed = BTreeSet::new();
        self.drop_included(global, &mut paths);
        for path in paths {
            let file = self.files.entry(path.clone()).or_default();
            if file.stamps != stamps(&path, &file.included) {
                let own = stamp(&path);
                file.included = included_by(&JobFile::outline(&path, &global.environment().unwrap_or_default()));
                file.stamps = stamps(&path, &file.included);
                file.stamps[0] = own;
                changed.insert(path);
            }
        }
        self.drop_included(global, &mut changed);
        for (path, file) in self.files.iter_mut().filter(|(path, _)| changed.contains(*path)) {
            file.read(global, path);
        }
        let unserved: Vec<_> = self.files.iter().filter(|(_, it)| !it.is_served).map(|it| it.0.clone()).collect();
        for path in unserved {
            let other_file = self.namesake(&path);
            let Some(WatchedFile { job: Some(job), problem, is_served, .. }) = self.files.get_mut(&path) else {
                continue;
            };
            let clash = other_file.map(|other_file| {
                let path = path.display();
                let other_file = other_file.display();
                let name = &job.info.name;
                format!("{path} is not run, since {other_file} is also named `{name}`. Give each its own `name`")
            });
            if clash != *problem {
                clash.iter().for_each(|clash| log::error!("{clash}"));
            }
            *is_served = clash.is_none();
            *problem = clash;
            changed.insert(path);
        }
        self.jobs().map(|job| &job.info).filter(|it| changed.contains(&it.path)).cloned().collect()
    }

    /// Another file whose job has the same name, and so might share its state.
    fn namesake(&self, path: &Path) -> Option<PathBuf> {
        let name = |file: &WatchedFile| file.job.as_ref().map(|job| job.info.name.to_lowercase());
        let own = name(self.files.get(path)?);
        self.files.iter().find(|(other, file)| *other != path && name(file) == own).map(|(other, _)| other.clone())
    }

    /// Forgets those of these files that are only included.
    fn drop_included(&mut self, global: &GlobalOptions, paths: &mut BTreeSet<PathBuf>) {
        let included: BTreeSet<_> = self.files.values().flat_map(|file| file.included.clone()).collect();
        for path in paths.extract_if(.., |path| is_only_included(global, path, &included)) {
            self.files.remove(&path);
        }
    }

    fn list(&self) -> std::io::Result<BTreeSet<PathBuf>> {
        let mut paths = candidates(&self.path)?;
        paths.retain(|path| self.users.as_ref().is_none_or(|users| identity(path) != *users));
        Ok(paths)
    }
}

impl WatchedFile {
    fn read(&mut self, global: &GlobalOptions, path: &Path) {
        match global.load(path, |_| Some(())) {
            Ok((info, ())) => {
                let earlier = self.job.take().filter(|job| job.info.name == info.name);
                self.is_served &= earlier.is_some();
                let notifier = global.load(path, JobFile::notifier).inspect_err(|error| log::warn!("{error}"));
                let notifier = notifier.ok().map(|(_, notifier)| notifier).or(earlier.and_then(|job| job.notifier));
                self.job = Some(Job { info: Arc::new(info), notifier });
                self.problem = None;
            }
            Err(error) => {
                log::error!("{error}");
                self.problem = Some(error.to_string());
                self.job.take_if(|_| !self.is_served);
                self.outline = Some(Arc::new(JobFile::outline(path, &global.environment().unwrap_or_default())));
            }
        }
    }
}
