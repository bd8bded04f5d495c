//! The files that a feed of changes has taken: which they are, of which nights, and in what order they were applied.

use std::collections::{HashMap, HashSet};

use bydawn_core::source::Taken;
use bydawn_core::{Context, Error, Result};
use jiff::ToSpan;
use jiff::civil::Date;

use super::bookmark::{self, Bookmark, short_hash};
use super::find::{Finder, FoundFile};
use super::location::Location;
use super::system::FileSystem;

/// How many nights before the latest taken file a run looks for files that came late or were sent again.
const LATE_NIGHTS: i64 = 14;

pub(super) struct TakenFiles {
    by_name: HashMap<String, Bookmark>,
    complete_night: Option<Date>,
    first_night: Date,
    last_sequence: u64,
    /// Whether a file was the taken one, for each comparison that meant reading it.
    comparisons: HashMap<String, bool>,
    /// The comparisons that found a taken file and are in no bookmark yet.
    unrecorded: Vec<String>,
}

impl TakenFiles {
    pub fn new(finder: &Finder, taken: Taken<'_>) -> Self {
        let mut files = Self {
            by_name: HashMap::new(),
            complete_night: taken.complete_night,
            first_night: taken.first_night,
            last_sequence: 0,
            comparisons: HashMap::new(),
            unrecorded: Vec::new(),
        };
        let mut bookmarks: Vec<_> = taken.files.iter().filter_map(Bookmark::of).collect();
        bookmarks.sort_by_key(|bookmark| (bookmark.fetched_on, bookmark.sequence));
        for bookmark in bookmarks {
            files.insert(finder, bookmark);
        }
        files
    }

    /// Adds a file that has been fetched, in place of any earlier one of its name.
    pub fn insert(&mut self, finder: &Finder, mut bookmark: Bookmark) {
        // The part's own name will not do: format 1 left dated folders out of it, and the job's path may have changed.
        let name = finder.name(&bookmark.path).to_owned();
        bookmark.night = bookmark.night.filter(|night| finder.is_dated() && finder.matches(*night, &name));
        self.last_sequence = self.last_sequence.max(bookmark.sequence.unwrap_or(0));
        self.comparisons.extend(bookmark.compared.drain(..).map(|comparison| (comparison, true)));
        self.by_name.insert(name, bookmark);
    }

    /// Adds the file that has just been fetched, and gives the text of the bookmark that later runs need.
    pub fn record(&mut self, finder: &Finder, mut bookmark: Bookmark) -> Result<String> {
        bookmark.sequence = Some(self.last_sequence.saturating_add(1));
        bookmark.compared = std::mem::take(&mut self.unrecorded);
        let text = bookmark.to_text()?;
        self.insert(finder, bookmark);
        Ok(text)
    }

    /// Whether a file of this name and content has been taken.
    ///
    /// A file whose stamp is as it was is not read. One that was only touched or copied has to be, and the bookmark of
    /// the next file that is fetched records the result, so that later nights do not read it again.
    pub fn contains(
        &mut self,
        cx: &Context,
        location: &mut Location<impl FileSystem>,
        file: &FoundFile,
    ) -> Result<bool> {
        let name = location.finder.name(&file.path);
        let Some(taken) = self.by_name.get_mut(name) else { return Ok(false) };
        if taken.is_of_format_1() && location.finder.is_dated() {
            taken.night = Some(file.night);
        }
        let Some(stamp) = bookmark::stamp(file) else { return taken.has_content_of(cx, &mut location.system, file) };
        if taken.stamp.as_ref() == Some(&stamp) {
            return Ok(true);
        }
        let comparison = short_hash(&format!("{stamp} {} {name}", taken.hash));
        if let Some(is_same) = self.comparisons.get(&comparison) {
            return Ok(*is_same);
        }
        let is_same = taken.has_content_of(cx, &mut location.system, file)?;
        if is_same {
            self.unrecorded.push(comparison.clone());
        }
        self.comparisons.insert(comparison, is_same);
        Ok(is_same)
    }

    /// Whether a run of this night has already completed or fetched a file, so that the night needs no further one.
    pub fn cover(&self, night: Date) -> bool {
        let night = Some(night);
        self.complete_night == night
            || self.by_name.values().any(|file| file.night == night || file.fetched_on == night)
    }

    /// Whether all that was taken is from a ledger of format 1, which does not tell on which night it was fetched.
    pub fn are_all_of_format_1(&self) -> bool {
        self.by_name.values().all(Bookmark::is_of_format_1)
    }

    /// The earliest night whose files a run looks for.
    pub fn earliest_night(&self, finder: &Finder, tonight: Date) -> Date {
        if !finder.is_dated() {
            return tonight;
        }
        let complete = self.complete_night.unwrap_or(self.first_night).min(tonight);
        let first = self.first_night.min(complete);
        if self.by_name.is_empty() {
            return first;
        }
        let latest_taken = self.by_name.values().filter_map(|file| file.night).filter(|night| *night <= tonight).max();
        let caught_up_to = latest_taken.map_or(complete, |night| night.min(complete));
        let earliest = caught_up_to.saturating_sub(LATE_NIGHTS.days()).max(first);

        // Format 1 did not keep the order of its files, so what lies before the latest of them is left alone.
        let unordered: Vec<_> = self.by_name.iter().filter(|(_, file)| file.is_of_format_1()).collect();
        let mut nights = complete.series((-1).day()).take_while(|night| *night > earliest);
        nights.find(|night| unordered.iter().any(|(name, _)| finder.matches(*night, name))).unwrap_or(earliest)
    }

    /// The taken files that have to be applied once more, in order, because a file of an earlier night comes after
    /// them. That is one of the `new` files, or one that an interrupted run has fetched.
    ///
    /// Fails if a new file would turn back the changes of a later one that is no longer there.
    pub fn to_repeat(
        &self,
        cx: &Context,
        location: &mut Location<impl FileSystem>,
        new: &[FoundFile],
    ) -> Result<Vec<FoundFile>> {
        let new_names: HashSet<_> = new.iter().map(|file| location.finder.name(&file.path)).collect();
        let taken = self.by_name.iter().filter(|(name, _)| !new_names.contains(name.as_str()));
        let mut dated: Vec<_> = taken.filter_map(|(name, file)| Some((file.night?, file.sequence, name))).collect();
        dated.sort();

        let mut repeats: Vec<FoundFile> = Vec::new();
        let mut last_of_earlier_nights = None;
        for of_one_night in dated.chunk_by(|a, b| a.0 == b.0) {
            for &(night, sequence, name) in of_one_night {
                let late_file = new.first().filter(|file| file.night < night);
                let follows_a_repeat = repeats.first().is_some_and(|file| file.night < night);
                let was_overtaken = sequence.is_some() && sequence < last_of_earlier_nights;
                if late_file.is_none() && !follows_a_repeat && !was_overtaken {
                    continue;
                }
                let path = location.finder.path(name);
                match (location.system.stat(cx, &path)?, late_file) {
                    (Some(stat), _) => repeats.push(FoundFile { path, stat, night }),
                    (None, Some(late)) => return Err(out_of_order(&location.system.describe(&late.path), name)),
                    (None, None) => {}
                }
            }
            last_of_earlier_nights = last_of_earlier_nights.max(of_one_night.last().and_then(|file| file.1));
        }
        Ok(repeats)
    }
}

fn out_of_order(late: &str, gone: &str) -> Error {
    Error::lasting(format!("{late} came late, and could turn back the changes of {gone}, which is no longer there"))
        .with_hint("Put the later file back, so that it is applied again; or move the late one away")
}
