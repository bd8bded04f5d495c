use std::time::{Duration, SystemTime};

use bydawn_core::settings::Size;
use bydawn_core::source::{Earlier, Part, Source, Spool};
use bydawn_core::{Context, Error, ErrorKind, OrFail, Result, Retry};

use super::FileSystem;
use super::content::{self, Bookmark};
use super::find::{Finder, Found};
use super::ready::{Ready, Wait};
use crate::unpack::{unpack, within};

pub(crate) struct Files<F> {
    system: F,
    finder: Finder,
    ready: Ready,
    limit: Size,
    retry: Retry,
    progress: Progress,
}

#[derive(Default)]
struct Progress {
    /// The files known to be ready, of which the first `fetched` are done.
    files: Vec<Found>,
    fetched: usize,
    wait: Option<Wait>,
    /// What a scheduled run wants something newer than.
    last_night: Vec<Bookmark>,
    stale: bool,
}

impl<F: FileSystem> Files<F> {
    pub(super) fn new(system: F, finder: Finder, ready: Ready, limit: Size, retry: Retry) -> Self {
        Self { system, finder, ready, limit, retry, progress: Progress::default() }
    }

    fn find(&mut self, cx: &Context) -> Result<Vec<Found>> {
        self.finder.find(cx, &mut self.system, &self.ready)
    }

    fn nothing_found(&self, cx: &Context) -> String {
        format!("there is no file {}", self.system.describe(&self.finder.tonight(cx)))
    }

    /// Looks until the files that have not been fetched are ready, or there are none.
    fn wait_for_files(&mut self, cx: &Context) -> Result<Vec<Found>> {
        let (mut announced, mut old) = (String::new(), Vec::new());
        loop {
            let files = self.find(cx)?;
            let Progress { files: known, fetched, wait, last_night, .. } = &mut self.progress;
            if !files.starts_with(&known[..*fetched]) {
                return Err(Error::new(ErrorKind::StartOver, "the set of files changed while it was being read"));
            }
            if *fetched > 0 && files.len() == *fetched {
                return Ok(files);
            }
            let wait = wait.get_or_insert_with(Wait::new);
            wait.saw(&files);
            let patient = self.ready.is_set || !last_night.is_empty();
            let time_is_up = !patient || wait.began.elapsed() >= self.ready.give_up_after;
            // Telling an old file by its content means reading it, so that is done at the first look and the last.
            let is_old = !files.is_empty()
                && ((files == old && !time_is_up) || were_all_read(cx, &mut self.system, last_night, &files)?);
            let objection = if files.is_empty() {
                self.nothing_found(cx)
            } else if is_old && time_is_up {
                self.progress.stale = true;
                return Ok(files);
            } else if is_old {
                old = files;
                "the data is still that of an earlier night".into()
            } else {
                match self.ready.objection(cx, &mut self.system, wait)? {
                    Some(objection) => objection,
                    None => return Ok(files),
                }
            };
            if time_is_up && patient {
                let error =
                    Error::lasting(format!("gave up waiting after {:?}: {objection}", self.ready.give_up_after));
                return Err(error.with_hint("If the sender is only late, raise `ready.give_up_after`"));
            } else if time_is_up {
                return Err(Error::lasting(objection));
            }
            if announced != objection {
                log::info!("waiting: {objection}");
                announced = objection;
            }
            cx.stop.sleep(self.progress.wait.as_ref().map_or(Duration::ZERO, |wait| self.ready.pause(wait)))?;
        }
    }

    /// Spools a file, and makes sure that it was the same from first byte to last.
    fn spool(&mut self, cx: &Context, file: &Found, spool: &mut dyn Spool) -> Result<Bookmark> {
        within(file.stat.size.unwrap_or(0), self.limit)?;
        let needs_second_reading = may_change_unseen(file);
        let outcome = content::read(cx, &mut self.system, file, |body| {
            unpack(self.finder.name(&file.path), body, self.limit, damaged, |name, body| spool.receive(name, body))
        });
        if outcome.as_ref().is_err_and(|error| error.kind() != ErrorKind::Lasting) {
            return outcome;
        }
        // A lasting error, such as a cut gzip, may also come from a change.
        let mut is_same = self.system.stat(cx, &file.path)? == Some(file.stat);
        if let Ok(read) = &outcome {
            is_same &= file.stat.size.is_none_or(|size| size == read.size);
            is_same = is_same && (!needs_second_reading || read.is(cx, &mut self.system, file)?);
        }
        if is_same { outcome } else { Err(Error::passing("it changed while it was being fetched")) }
    }
}

fn damaged(message: String) -> Error {
    Error::lasting(message).with_hint("If it was still being written, set `ready`")
}

/// Whether a write could leave the file's stat as it is: its time has whole seconds, and that second is about now.
fn may_change_unseen(file: &Found) -> bool {
    const NEAR: Duration = Duration::from_secs(2);
    let distance = |time| SystemTime::now().duration_since(time).unwrap_or_else(|ahead| ahead.duration());
    file.stat.version.is_none() && file.stat.modified.is_none_or(|time| distance(time) < NEAR)
}

/// Whether every file is one that `earlier` has, with the same time and content.
fn were_all_read(cx: &Context, system: &mut impl FileSystem, earlier: &[Bookmark], files: &[Found]) -> Result<bool> {
    let twins: Option<Vec<_>> = files.iter().map(|file| earlier.iter().find(|old| old.looks_like(file))).collect();
    twins.map_or(Ok(false), |twins| all_stand(cx, system, twins, files))
}

fn all_stand<'a>(
    cx: &Context,
    system: &mut impl FileSystem,
    bookmarks: impl IntoIterator<Item = &'a Bookmark>,
    files: &[Found],
) -> Result<bool> {
    for (bookmark, file) in bookmarks.into_iter().zip(files) {
        if !bookmark.is(cx, system, file)? {
            return Ok(false);
        }
    }
    Ok(true)
}

impl<F: FileSystem> Source for Files<F> {
    fn describe(&self) -> String {
        self.system.describe(&self.finder.written)
    }

    fn retry(&self) -> Retry {
        self.retry
    }

    fn check(&mut self, cx: &Context) -> Result<String> {
        let files = self.find(cx)?;
        let Some(first) = files.first() else {
            // A job that waits for its file is sound before that file has come.
            let nothing = self.nothing_found(cx);
            return if self.ready.is_set { Ok(format!("{nothing} yet")) } else { Err(Error::lasting(nothing)) };
        };
        let name = self.finder.name(&first.path);
        self.system.open(cx, &first.path).map_err(|error| error.context(name))?;
        Ok(match files.len() - 1 {
            0 => format!("found {name}"),
            more => format!("found {name} and {more} more"),
        })
    }

    fn start(&mut self, _: &Context, earlier: Earlier<'_>) -> Result<()> {
        let last_night = Bookmark::of_all(earlier.last_night).unwrap_or_default();
        self.progress = Progress { last_night, ..Progress::default() };
        Ok(())
    }

    fn resume(&mut self, cx: &Context, fetched: &[Part]) -> Result<bool> {
        let Some(bookmarks) = Bookmark::of_all(fetched) else { return Ok(false) };
        let mut files = self.find(cx)?;
        if files.len() < bookmarks.len() || !all_stand(cx, &mut self.system, &bookmarks, &files)? {
            return Ok(false);
        }
        files.truncate(fetched.len());
        let stale = fetched.iter().any(|part| part.stale);
        self.progress = Progress { files, fetched: fetched.len(), stale, ..Progress::default() };
        Ok(true)
    }

    fn fetch(&mut self, cx: &Context, spool: &mut dyn Spool) -> Result<Option<Part>> {
        let (index, one_of_many) = (self.progress.fetched, self.finder.may_find_many());
        if index == self.progress.files.len() && (index == 0 || one_of_many) {
            self.progress.files = self.wait_for_files(cx)?;
            self.progress.wait = None;
        }
        let Some(file) = self.progress.files.get(index).cloned() else { return Ok(None) };
        let name = self.finder.name(&file.path).to_owned();
        let bookmark = self.spool(cx, &file, spool).map_err(|error| {
            // Whatever went wrong, the file has to prove ready again.
            self.progress.files.truncate(index);
            self.progress.stale &= index > 0;
            error.context(&name)
        })?;
        self.progress.fetched += 1;
        let bookmark = serde_json::to_string(&bookmark).or_fail("noting the file")?;
        Ok(Some(Part { name, one_of_many, stale: self.progress.stale, bookmark, ..Part::default() }))
    }
}
