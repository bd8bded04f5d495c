//! The [`Source`] over a file system. It chooses between reading all of tonight's files and reading the new ones.

use bydawn_core::source::{Earlier, Part, Source, Spool};
use bydawn_core::{Context, Error, Result, Retry, SinceUse};

use super::all_files::AllFiles;
use super::bookmark::Bookmark;
use super::location::Location;
use super::new_files::NewFiles;
use super::settle;
use super::system::{FileSystem, MaybeAbsent};

pub(crate) struct Files<F> {
    location: Location<F>,
    retry: Retry,
    reading: Reading,
}

enum Reading {
    All(AllFiles),
    New(NewFiles),
}

impl<F: FileSystem> Files<F> {
    pub(super) fn new(location: Location<F>, retry: Retry) -> Self {
        Self { location, retry, reading: Reading::All(AllFiles::default()) }
    }

    /// `None` unless this is a feed of changes whose path can lead to more than one file over the nights.
    fn new_files(&self, earlier: Earlier<'_>) -> Option<NewFiles> {
        let finder = &self.location.finder;
        let taken = earlier.changes.filter(|_| finder.is_dated() || finder.may_find_many())?;
        Some(NewFiles::start(finder, taken, !earlier.last_night.is_empty()))
    }
}

impl<F: FileSystem> Source for Files<F> {
    fn describe(&self) -> String {
        self.location.system.describe(self.location.finder.written())
    }

    fn retry(&self) -> Retry {
        self.retry
    }

    fn since_use(&self) -> SinceUse {
        self.location.finder.since_use()
    }

    fn check(&mut self, cx: &Context) -> Result<String> {
        let location = &mut self.location;
        location.finder.begin_read(cx);
        let files = match location.find_tonight(cx) {
            Err(error) if location.ready.is_set() && MaybeAbsent::is_cause_of(&error) => {
                return Ok(format!("{}; a run would wait for it", error.message()));
            }
            found => found?,
        };
        let Some(first) = files.first() else {
            // A job that waits for its file, or can do without one, is sound before that file has come.
            let is_sound = location.ready.is_set() || location.allow_empty;
            let nothing = format!("there is no file {}", location.describe_tonight(cx));
            return if is_sound { Ok(format!("{nothing} yet")) } else { Err(Error::lasting(nothing)) };
        };
        let name = location.finder.name(&first.path);
        location.system.open(cx, &first.path).map_err(|error| error.context(name))?;
        Ok(match files.len() - 1 {
            0 => format!("found {name}"),
            more => format!("found {name} and {more} more"),
        })
    }

    fn start(&mut self, cx: &Context, earlier: Earlier<'_>) -> Result<()> {
        self.location.finder.begin_read(cx);
        self.reading = match self.new_files(earlier) {
            Some(new_files) => Reading::New(new_files),
            None => Reading::All(AllFiles::start(earlier.last_night)),
        };
        Ok(())
    }

    fn resume(&mut self, cx: &Context, earlier: Earlier<'_>, fetched: &[Part]) -> Result<bool> {
        self.location.finder.begin_read(cx);
        let Some(bookmarks) = fetched.iter().map(Bookmark::of).collect::<Option<Vec<_>>>() else { return Ok(false) };
        // A run goes on the way it began, and only a read of new files numbers them.
        let began_with_new_files = bookmarks.iter().all(|bookmark| bookmark.sequence.is_some());
        let reading = match self.new_files(earlier).filter(|_| began_with_new_files) {
            Some(new_files) => new_files.resume(cx, &mut self.location, &bookmarks)?.map(Reading::New),
            None => {
                let is_stale = fetched.iter().any(|part| part.stale);
                AllFiles::resume(cx, &mut self.location, &bookmarks, is_stale)?.map(Reading::All)
            }
        };
        let Some(reading) = reading else { return Ok(false) };
        self.reading = reading;
        Ok(true)
    }

    fn fetch(&mut self, cx: &Context, spool: &mut dyn Spool) -> Result<Option<Part>> {
        match &mut self.reading {
            Reading::All(files) => files.fetch(cx, &mut self.location, spool),
            Reading::New(files) => files.fetch(cx, &mut self.location, spool),
        }
    }

    fn confirm_unchanged(&mut self, cx: &Context, fetched: &[Part]) -> Result<bool> {
        // A feed of changes takes a file that has grown as a new one.
        let Reading::All(files) = &self.reading else { return Ok(true) };
        let Some(bookmarks) = fetched.iter().map(Bookmark::of).collect::<Option<Vec<_>>>() else { return Ok(false) };
        settle::confirm_unchanged(cx, &mut self.location, files.sighting(), &bookmarks)
    }
}
