//! Finds a folder's job files, and reads them again when they change.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use bydawn_core::{Error, Result};
use bydawn_job::{Heading, JobFile};
use bydawn_notify::Notifier;

use crate::site::Site;

type Stamp = Option<(SystemTime, u64)>;

#[derive(Default)]
pub struct File {
    /// Of the file and of the env file, as they were read.
    stamps: Option<[Stamp; 2]>,
    /// The job as it last loaded. A file that breaks keeps its schedule, so that the missed night is noticed.
    pub job: Option<Job>,
    pub problem: Option<String>,
    /// Whether it is the one file that its job's name stands for.
    is_served: bool,
}

#[derive(Clone)]
pub struct Job {
    pub heading: Heading,
    /// As it last loaded, to tell of a file that no longer does.
    pub notifier: Option<Notifier>,
}

pub struct Folder {
    path: PathBuf,
    users: Option<PathBuf>,
    pub files: BTreeMap<PathBuf, File>,
}

fn stamp(path: &Path) -> Stamp {
    let facts = std::fs::metadata(path).ok()?;
    Some((facts.modified().ok()?, facts.len()))
}

impl Folder {
    /// The file of `users` is no job, wherever it lies.
    pub fn open(path: &Path, users: Option<&Path>) -> Result<Self> {
        std::fs::read_dir(path)
            .map_err(|error| Error::usage(format!("cannot read the folder {}: {error}", path.display())))?;
        Ok(Self { path: path.to_owned(), users: users.and_then(|it| it.canonicalize().ok()), files: BTreeMap::new() })
    }

    pub fn jobs(&self) -> impl Iterator<Item = &Job> {
        self.files.values().filter(|file| file.is_served).filter_map(|file| file.job.as_ref())
    }

    pub fn job(&self, name: &str) -> Option<&Job> {
        self.jobs().find(|job| job.heading.name == name)
    }

    /// Gives the served jobs that are new or edited.
    pub fn refresh(&mut self, site: &Site) -> Vec<Heading> {
        // A folder that cannot be read for a moment has not lost its jobs.
        let Ok(paths) = self.list() else { return Vec::new() };
        self.files.retain(|path, _| paths.contains(path));
        let mut changed = Vec::new();
        for path in paths {
            let stamps = Some([stamp(&path), site.env_file.as_deref().and_then(stamp)]);
            let file = self.files.entry(path.clone()).or_default();
            if std::mem::replace(&mut file.stamps, stamps) != stamps {
                file.read(site, &path);
                changed.push(path);
            }
        }
        let unserved: Vec<_> = self.files.iter().filter(|(_, it)| !it.is_served).map(|it| it.0.clone()).collect();
        for path in unserved {
            let twin = self.twin(&path);
            let Some(File { job: Some(job), problem, is_served, .. }) = self.files.get_mut(&path) else { continue };
            let clash = twin.map(|twin| {
                let (path, twin, name) = (path.display(), twin.display(), &job.heading.name);
                format!("{path} is not run, since {twin} is also named `{name}`. Give each its own `name`")
            });
            if clash != *problem {
                clash.iter().for_each(|clash| log::error!("{clash}"));
            }
            (*is_served, *problem) = (clash.is_none(), clash);
            changed.push(path);
        }
        self.jobs().map(|job| &job.heading).filter(|it| changed.contains(&it.path)).cloned().collect()
    }

    /// Another file whose job has the same name, and so might share its state.
    fn twin(&self, path: &Path) -> Option<PathBuf> {
        let name = |file: &File| file.job.as_ref().map(|job| job.heading.name.to_lowercase());
        let own = name(self.files.get(path)?);
        self.files.iter().find(|(other, file)| *other != path && name(file) == own).map(|(other, _)| other.clone())
    }

    fn list(&self) -> std::io::Result<Vec<PathBuf>> {
        let mut paths = Vec::new();
        for entry in std::fs::read_dir(&self.path)? {
            let entry = entry?;
            let name = entry.file_name().to_string_lossy().to_lowercase();
            let is_job = name.ends_with(".toml") && !name.ends_with(".examples.toml");
            let path = if is_job { entry.path() } else { entry.path().join("job.toml") };
            let is_users = || self.users.is_some() && path.canonicalize().ok() == self.users;
            if !name.starts_with('.') && path.is_file() && !is_users() {
                paths.push(path);
            }
        }
        Ok(paths)
    }
}

impl File {
    fn read(&mut self, site: &Site, path: &Path) {
        match site.load(path, |_| Some(())) {
            Ok((heading, ())) => {
                let earlier = self.job.take().filter(|job| job.heading.name == heading.name);
                self.is_served &= earlier.is_some();
                let notifier = site.load(path, JobFile::notifier).inspect_err(|error| log::warn!("{error}"));
                let notifier = notifier.ok().map(|(_, notifier)| notifier).or(earlier.and_then(|job| job.notifier));
                (self.job, self.problem) = (Some(Job { heading, notifier }), None);
            }
            Err(error) => {
                log::error!("{error}");
                self.problem = Some(error.to_string());
                self.job.take_if(|_| !self.is_served);
            }
        }
    }
}
