//! A job's files: where they are, and how one of them is fetched.

use std::ops::RangeInclusive;

use bydawn_core::settings::Size;
use bydawn_core::source::Spool;
use bydawn_core::{Context, Error, ErrorKind, Result};
use jiff::civil::Date;

use super::bookmark::{self, Bookmark};
use super::find::{Finder, FoundFile};
use super::ready::Ready;
use super::system::FileSystem;
use crate::unpack::{unpack, within};

pub(super) struct Location<F> {
    pub system: F,
    pub finder: Finder,
    pub ready: Ready,
    pub allow_empty: bool,
    pub max_size: Size,
}

impl<F: FileSystem> Location<F> {
    /// The files of these nights, in order.
    pub fn find(&mut self, cx: &Context, nights: RangeInclusive<Date>) -> Result<Vec<FoundFile>> {
        self.finder.find(cx, &mut self.system, nights, |night, path| self.ready.marker(night, path))
    }

    pub fn find_tonight(&mut self, cx: &Context) -> Result<Vec<FoundFile>> {
        self.find(cx, cx.night..=cx.night)
    }

    /// Tonight's path, for messages.
    pub fn describe_tonight(&self, cx: &Context) -> String {
        self.system.describe(&self.finder.pattern(cx.night))
    }

    /// Spools a file, and makes sure that it was the same from first byte to last. An error names the file.
    pub fn spool(&mut self, cx: &Context, file: &FoundFile, spool: &mut dyn Spool) -> Result<Bookmark> {
        self.spool_unchanged(cx, file, spool).map_err(|error| error.context(self.finder.name(&file.path)))
    }

    fn spool_unchanged(&mut self, cx: &Context, file: &FoundFile, spool: &mut dyn Spool) -> Result<Bookmark> {
        within(file.stat.size.unwrap_or(0), self.max_size)?;
        let outcome = bookmark::read(cx, &mut self.system, file, |body| {
            unpack(self.finder.name(&file.path), body, self.max_size, damaged, |name, body| spool.receive(name, body))
        });
        if outcome.as_ref().is_err_and(|error| error.kind() != ErrorKind::Lasting) {
            return outcome;
        }
        // A lasting error, such as a cut gzip, may also come from a change.
        let mut is_same = self.system.stat(cx, &file.path)? == Some(file.stat);
        if let Ok(read) = &outcome {
            is_same &= file.stat.size.is_none_or(|size| size == read.size);
            // Without a stamp, only a second reading can show a change.
            is_same = is_same && (read.stamp.is_some() || read.has_content_of(cx, &mut self.system, file)?);
        }
        if is_same { outcome } else { Err(Error::passing("it changed while it was being fetched")) }
    }
}

fn damaged(message: String) -> Error {
    Error::lasting(message).with_hint("If it was still being written, set `ready`")
}
