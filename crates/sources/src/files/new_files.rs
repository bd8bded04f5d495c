//! A read of the files that a feed of changes has not taken yet, those of missed nights included.

use std::collections::VecDeque;

use bydawn_core::source::{Part, Spool, Taken};
use bydawn_core::{Context, Result};

use super::bookmark::Bookmark;
use super::find::{Finder, FoundFile};
use super::location::Location;
use super::ready::Wait;
use super::system::FileSystem;
use super::taken::TakenFiles;

pub(super) struct NewFiles {
    taken: TakenFiles,
    is_scheduled: bool,
    wait: Option<Wait>,
    /// The files that are ready and still to be fetched, once a look has found them. Any that come after that look
    /// are left for the next run.
    to_fetch: Option<VecDeque<FoundFile>>,
}

impl NewFiles {
    pub fn start(finder: &Finder, taken: Taken<'_>, is_scheduled: bool) -> Self {
        Self { taken: TakenFiles::new(finder, taken), is_scheduled, wait: None, to_fetch: None }
    }

    /// Goes on after the files that an unfinished run has. `None` if one of them now has other content. One that is
    /// gone does not matter, since the run has retained it.
    pub fn resume(
        mut self,
        cx: &Context,
        location: &mut Location<impl FileSystem>,
        fetched: &[Bookmark],
    ) -> Result<Option<Self>> {
        for bookmark in fetched {
            self.taken.insert(&location.finder, bookmark.clone());
        }
        for bookmark in fetched {
            let Some(stat) = location.system.stat(cx, &bookmark.path)? else { continue };
            let file = FoundFile { path: bookmark.path.clone(), stat, night: bookmark.night.unwrap_or(cx.night) };
            if !self.taken.contains(cx, location, &file)? {
                return Ok(None);
            }
        }
        Ok(Some(self))
    }

    pub fn fetch(
        &mut self,
        cx: &Context,
        location: &mut Location<impl FileSystem>,
        spool: &mut dyn Spool,
    ) -> Result<Option<Part>> {
        // After an error the list stays unset, so that the files have to prove ready again.
        let mut to_fetch = match self.to_fetch.take() {
            Some(files) => files,
            None => self.wait_for_files(cx, location)?.into(),
        };
        self.wait = None;
        let part = to_fetch.pop_front().map(|file| self.take(cx, location, &file, spool)).transpose()?;
        self.to_fetch = Some(to_fetch);
        Ok(part)
    }

    fn take(
        &mut self,
        cx: &Context,
        location: &mut Location<impl FileSystem>,
        file: &FoundFile,
        spool: &mut dyn Spool,
    ) -> Result<Part> {
        let bookmark = location.spool(cx, file, spool)?;
        let bookmark = self.taken.record(&location.finder, bookmark)?;
        let name = location.finder.name(&file.path).to_owned();
        Ok(Part { name, one_of_many: true, bookmark, ..Part::default() })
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
            let wait = self.wait.get_or_insert_with(|| location.ready.begin_wait(self.is_scheduled));
            location.ready.pause_after(cx, wait, error)?;
        }
    }

    /// Looks until tonight has a file, or needs none, and all new files are ready. Gives the files to fetch, in order.
    fn look_until_ready(&mut self, cx: &Context, location: &mut Location<impl FileSystem>) -> Result<Vec<FoundFile>> {
        let earliest = self.taken.earliest_night(&location.finder, cx.night);
        loop {
            let mut new = Vec::new();
            let mut has_old_file = false;
            for file in location.find(cx, earliest..=cx.night)? {
                if self.taken.contains(cx, location, &file)? {
                    has_old_file |= file.night == cx.night;
                } else {
                    new.push(file);
                }
            }
            let has_new_file = new.last().is_some_and(|file| file.night == cx.night);
            let may_be_of_tonight = has_old_file && !self.is_scheduled && self.taken.are_all_of_format_1();
            let lacks_file = !has_new_file && !may_be_of_tonight && !self.taken.cover(cx.night);

            let wait = self.wait.get_or_insert_with(|| location.ready.begin_wait(self.is_scheduled));
            wait.saw(&new);
            let is_last_look = wait.is_over();
            let may_be_empty = location.allow_empty && (is_last_look || !location.ready.is_set());
            let is_missing = lacks_file && !may_be_empty;
            let reason = if is_missing {
                let what = if has_old_file { "new file" } else { "file" };
                Some(format!("there is no {what} {}", location.describe_tonight(cx)))
            } else {
                location.ready.why_not(cx, &mut location.system, wait)?
            };
            match reason {
                None => return self.with_repeats(cx, location, new),
                Some(reason) if !is_last_look => location.ready.pause(cx, wait, reason)?,
                Some(reason) if is_missing => {
                    let hint = "If the sender is only late, the next run takes the file. If a night may have none, \
                                set `allow_empty = true` under [source]";
                    return Err(wait.give_up(reason).with_hint(hint));
                }
                Some(reason) => return Err(wait.give_up(reason)),
            }
        }
    }

    fn with_repeats(
        &self,
        cx: &Context,
        location: &mut Location<impl FileSystem>,
        new: Vec<FoundFile>,
    ) -> Result<Vec<FoundFile>> {
        let mut files = self.taken.to_repeat(cx, location, &new)?;
        if !files.is_empty() {
            log::info!("a file came late, so {} of later nights are applied again after it", files.len());
        }
        files.extend(new);
        files.sort_by_key(|file| file.night);
        Ok(files)
    }
}
