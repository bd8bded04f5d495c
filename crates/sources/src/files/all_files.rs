//! A read of all of tonight's files, whether or not earlier runs had them: a full list, a rerun, or a path that leads
//! to one undated file.

use bydawn_core::source::{Part, Spool};
use bydawn_core::{Context, Error, ErrorKind, Result};

use super::bookmark::Bookmark;
use super::find::FoundFile;
use super::location::Location;
use super::ready::Wait;
use super::settle::Sighting;
use super::system::FileSystem;

#[derive(Default)]
pub(super) struct AllFiles {
    /// The files known to be ready, of which the first `fetched` are done.
    files: Vec<FoundFile>,
    fetched: usize,
    has_ended: bool,
    wait: Option<Wait>,
    /// A scheduled run waits for something newer than these.
    last_night: Vec<Bookmark>,
    is_stale: bool,
    /// The first look that found `files`.
    sighting: Option<Sighting>,
}

impl AllFiles {
    pub fn start(last_night: &[Part]) -> Self {
        Self { last_night: last_night.iter().filter_map(Bookmark::of).collect(), ..Self::default() }
    }

    /// `None` unless the fetched files are still the first of tonight's, with the same content.
    pub fn resume(
        cx: &Context,
        location: &mut Location<impl FileSystem>,
        fetched: &[Bookmark],
        is_stale: bool,
    ) -> Result<Option<Self>> {
        let mut files = location.find_tonight(cx)?;
        let sighting = Some(Sighting::now(&files));
        if files.len() < fetched.len() || !are_unchanged(cx, &mut location.system, fetched, &files)? {
            return Ok(None);
        }
        files.truncate(fetched.len());
        Ok(Some(Self { files, fetched: fetched.len(), is_stale, sighting, ..Self::default() }))
    }

    pub fn sighting(&self) -> Option<Sighting> {
        self.sighting.clone()
    }

    pub fn fetch(
        &mut self,
        cx: &Context,
        location: &mut Location<impl FileSystem>,
        spool: &mut dyn Spool,
    ) -> Result<Option<Part>> {
        let index = self.fetched;
        let one_of_many = location.finder.may_find_many();
        // After the last file, one more look finds those that came during the read.
        if index == self.files.len() && (index == 0 || one_of_many) && !self.has_ended {
            let files = self.wait_for_files(cx, location)?;
            if files != self.files {
                self.sighting = Some(Sighting::now(&files));
            }
            self.files = files;
            self.wait = None;
            self.has_ended = self.files.is_empty();
        }
        let Some(file) = self.files.get(index).cloned() else { return Ok(None) };
        let bookmark = location.spool(cx, &file, spool).inspect_err(|_| {
            // Whatever went wrong, the file has to prove ready again.
            self.files.truncate(index);
            self.is_stale &= index > 0;
        })?;
        let name = location.finder.name(&file.path).to_owned();
        let part = Part { name, one_of_many, stale: self.is_stale, bookmark: bookmark.to_text()?, ..Part::default() };
        self.fetched += 1;
        Ok(Some(part))
    }

    /// As [`look_until_ready`](Self::look_until_ready), but also through refusals that may mean "not there yet".
    fn wait_for_files(&mut self, cx: &Context, location: &mut Location<impl FileSystem>) -> Result<Vec<FoundFile>> {
        loop {
            let error = match self.look_until_ready(cx, location) {
                Ok(files) => {
                    cx.meter.set_waiting(None);
                    return Ok(files);
                }
                Err(error) => error,
            };
            let wait = self.wait.get_or_insert_with(|| location.ready.begin_wait(!self.last_night.is_empty()));
            location.ready.pause_after(cx, wait, error)?;
        }
    }

    /// Looks until the files that have not been fetched are ready, or there are none.
    fn look_until_ready(&mut self, cx: &Context, location: &mut Location<impl FileSystem>) -> Result<Vec<FoundFile>> {
        let mut old_files = Vec::new();
        loop {
            let files = location.find_tonight(cx)?;
            if !files.starts_with(&self.files[..self.fetched]) {
                return Err(Error::new(ErrorKind::StartOver, "the set of files changed while it was being read"));
            }
            if self.fetched > 0 && files.len() == self.fetched {
                return Ok(files);
            }
            let wait = self.wait.get_or_insert_with(|| location.ready.begin_wait(!self.last_night.is_empty()));
            wait.saw(&files);
            let is_last_look = wait.is_over();
            // Telling an old file by its content means reading it, so that is done at the first look and the last.
            let is_old = !files.is_empty()
                && ((files == old_files && !is_last_look)
                    || were_all_read(cx, &mut location.system, &self.last_night, &files)?);
            let reason = if files.is_empty() {
                if location.allow_empty && (is_last_look || !location.ready.is_set()) {
                    return Ok(files);
                }
                format!("there is no file {}", location.describe_tonight(cx))
            } else if is_old && is_last_look {
                self.is_stale = true;
                return Ok(files);
            } else if is_old {
                old_files = files;
                "the data is still that of an earlier night".into()
            } else {
                match location.ready.why_not(cx, &mut location.system, wait)? {
                    Some(reason) => reason,
                    None => return Ok(files),
                }
            };
            if is_last_look {
                return Err(wait.give_up(reason));
            }
            location.ready.pause(cx, wait, reason)?;
        }
    }
}

/// Whether every file is one that `earlier` has, with the same time and content.
fn were_all_read(
    cx: &Context,
    system: &mut impl FileSystem,
    earlier: &[Bookmark],
    files: &[FoundFile],
) -> Result<bool> {
    let alike: Option<Vec<_>> = files.iter().map(|file| earlier.iter().find(|old| old.looks_like(file))).collect();
    alike.map_or(Ok(false), |bookmarks| are_unchanged(cx, system, bookmarks, files))
}

/// Whether each bookmark has the path and content of the file at the same position.
fn are_unchanged<'a>(
    cx: &Context,
    system: &mut impl FileSystem,
    bookmarks: impl IntoIterator<Item = &'a Bookmark>,
    files: &[FoundFile],
) -> Result<bool> {
    for (bookmark, file) in bookmarks.into_iter().zip(files) {
        if bookmark.path != file.path || !bookmark.has_content_of(cx, system, file)? {
            return Ok(false);
        }
    }
    Ok(true)
}
