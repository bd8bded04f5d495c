//! The last look before rows are deactivated: a file that is still being written looks like a shorter list.

use std::time::{Duration, Instant};

use bydawn_core::{Context, Error, Result};

use super::bookmark::{self, Bookmark};
use super::find::FoundFile;
use super::location::Location;
use super::system::FileSystem;

/// How long files must have stayed the same.
const QUIET: Duration = Duration::from_secs(2);

/// Tonight's files as a look found them, and when that was.
#[derive(Clone)]
pub(super) struct Sighting {
    files: Vec<FoundFile>,
    at: Instant,
}

impl Sighting {
    pub fn now(files: &[FoundFile]) -> Self {
        Self { files: files.to_vec(), at: Instant::now() }
    }
}

/// Waits until tonight's files have stayed the same for two seconds, and returns whether they are the `fetched` ones.
///
/// The time since `earlier` counts if that look found the same, and so does the files' own age.
pub(super) fn confirm_unchanged<F: FileSystem>(
    cx: &Context,
    location: &mut Location<F>,
    mut earlier: Option<Sighting>,
    fetched: &[Bookmark],
) -> Result<bool> {
    let began = Instant::now();
    loop {
        let looked_at = Instant::now();
        let files = location.find_tonight(cx)?;
        let first = earlier.take().filter(|earlier| earlier.files == files).unwrap_or_else(|| Sighting::now(&files));
        // Both spans end where the look began, since a file may have grown while the others were being looked at.
        let watched = looked_at.saturating_duration_since(first.at);
        let youngest = files.iter().map(|file| age(file).saturating_sub(F::CLOCK_ERROR)).min().unwrap_or_default();
        let quiet = watched.max(youngest.saturating_sub(looked_at.elapsed()));
        if quiet >= QUIET {
            return are_the_fetched(cx, &mut location.system, fetched, &files);
        }
        let limit = location.ready.give_up_after();
        if began.elapsed() > limit.saturating_add(QUIET) {
            let files = location.describe_tonight(cx);
            let error = Error::lasting(format!("gave up waiting after {limit:?}: {files} is still being written"));
            return Err(error.with_hint("If the sender is only slow, raise `ready.give_up_after`"));
        }
        earlier = Some(first);
        cx.stop.sleep(QUIET - quiet)?;
    }
}

/// Zero if the file's time is unknown or in the future.
fn age(file: &FoundFile) -> Duration {
    file.stat.modified.and_then(|time| time.elapsed().ok()).unwrap_or_default()
}

/// A file is read again only if its stamp does not vouch for it.
fn are_the_fetched(
    cx: &Context,
    system: &mut impl FileSystem,
    fetched: &[Bookmark],
    files: &[FoundFile],
) -> Result<bool> {
    if !files.iter().map(|file| &file.path).eq(fetched.iter().map(|bookmark| &bookmark.path)) {
        return Ok(false);
    }
    for (bookmark, file) in fetched.iter().zip(files) {
        let has_same_stamp = bookmark.stamp.is_some() && bookmark.stamp == bookmark::stamp(file);
        if !has_same_stamp && !bookmark.has_content_of(cx, system, file)? {
            return Ok(false);
        }
    }
    Ok(true)
}
