//! Decides whether a page is whole, and whether it is the last. When in doubt, a page is a fault and not the end.

use std::collections::HashSet;

use bydawn_core::format::OuterValue;
use bydawn_core::{Error, ErrorKind, Result};
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_128;

use super::paging::{By, Paging};
use super::signs::{Sign, close_path};

/// What a reply holds and says of itself.
#[derive(Debug)]
pub(super) struct Page {
    pub records: u64,
    pub digest: u128,
    pub total: Option<String>,
    pub more: Option<String>,
    /// The cursor or link to the next page.
    pub pointer: Option<String>,
    /// What it has outside its records, and its headers that may tell of further pages.
    pub outer_values: Vec<OuterValue>,
    pub has_null_records: bool,
}

impl Page {
    fn digest(&self) -> String {
        format!("{:032x}", self.digest)
    }
}

/// A page that was accepted: the bookmark of its part.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct AcceptedPage {
    pub records: u64,
    digest: String,
    pub pointer: Option<String>,
    pub is_last: bool,
    pub total: Option<u64>,
    pub shifted: bool,
    /// Whether it is the last by the stated total alone, which a call past the end has yet to confirm.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub needs_confirming: bool,
    /// In an open-ended list, what it says of further pages, in case none comes.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    signs: Vec<Sign>,
}

/// What is remembered of the pages that were accepted, to judge the next one by.
#[derive(Debug, Default)]
pub(super) struct PagesRead {
    pub pages: u64,
    pub records: u64,
    pub latest: AcceptedPage,
    /// The records of the fullest page.
    most_records: u64,
    /// Hashes of the pages' digests and pointers.
    seen: HashSet<u128>,
}

impl PagesRead {
    pub fn push(&mut self, page: AcceptedPage) {
        self.pages += 1;
        self.records = self.records.saturating_add(page.records);
        self.most_records = self.most_records.max(page.records);
        self.seen.extend(page.pointer.iter().chain([&page.digest]).map(|text| xxh3_128(text.as_bytes())));
        self.latest = page;
    }

    fn has_seen(&self, text: &str) -> bool {
        self.seen.contains(&xxh3_128(text.as_bytes()))
    }

    /// Whether the page has just the records of an earlier one.
    pub fn is_repeated_by(&self, page: &Page) -> bool {
        page.records > 0 && self.has_seen(&page.digest())
    }

    /// Whether the latest page of an open-ended list looks like its last, so that the next call is one past the end.
    ///
    /// Short pages of equal size do not, since the service may allow no larger ones.
    pub fn seems_ended(&self, paging: &Paging) -> bool {
        let full = if self.pages > 1 { self.most_records } else { paging.size.map_or(0, |size| size.get()) };
        let tells_of_more = !self.latest.signs.is_empty() || self.latest.pointer.is_some();
        paging.is_open_ended() && self.pages > 0 && self.latest.records < full && !tells_of_more
    }

    /// Judges the page that follows these.
    pub fn judge(&self, paging: &Paging, page: Page) -> Result<AcceptedPage> {
        self.check_pointer_path(paging, &page)?;
        if self.is_repeated_by(&page) {
            let hint =
                "Check that the service heeds the paging; if it repeats its last page, set `paging.total` or `more`";
            return Err(Error::passing("it has the same records as an earlier page").with_hint(hint));
        }
        let stated = self.total(paging, &page)?;
        let shifted = self.latest.shifted || (self.pages > 0 && stated != self.latest.total);
        let more = paging.more.as_ref().map(|path| flag(path, page.more.as_deref())).transpose()?;
        let records = page.records;
        let so_far = self.records + records;
        // A service may cut any page short, and then gives a link to the rest.
        let has_link = paging.takes_links() && page.pointer.is_some();
        let was_linked = paging.takes_links() && self.latest.pointer.is_some();
        // OData's count may be too low, as Dataverse's is above 5,000. Once links have led past it, it says nothing.
        let is_outranked =
            |total: u64| paging.is_odata && so_far > total && (has_link || was_linked || self.records > total);
        let total = stated.filter(|total| !is_outranked(*total));
        let is_short = |records| paging.size.map_or(records == 0, |size| records < size.get());
        let is_complete = total.map(|total| so_far >= total);

        // A null may also stand for a failure, so it is believed only at an end that the page itself states.
        let states_end = more.map_or(is_complete == Some(true), |more| !more);
        if page.has_null_records && !(states_end && self.pages > 0 && shifted == self.latest.shifted) {
            let hint = "Check `[format] records`. If this is how the list ends, set `paging.total` or `more`";
            return Err(Error::passing("it has null in place of the array of records").with_hint(hint));
        }
        let may_be_short = has_link || (was_linked && records > 0);
        if let Some(total) = total.filter(|total| so_far < *total && is_short(records) && !may_be_short) {
            let message = format!("it has {records} records, which makes only {so_far} of the stated {total}");
            let hint = match paging.is_odata && records > 0 {
                true => format!("If the service gives at most {records} a page, set `page_size = {records}`"),
                false => SHORT_PAGE_HINT.to_owned(),
            };
            return Err(Error::passing(message).with_hint(hint));
        }
        if more == Some(true) && (records == 0 || (paging.by == By::Page && is_short(records))) {
            let message = format!("it has only {records} records, though it says that more follow");
            return Err(Error::passing(message).with_hint(SHORT_PAGE_HINT));
        }
        if paging.by == By::Page && total.is_none() && records > 0 && self.pages > 0 && is_short(self.latest.records) {
            // That page has been handed over, so only a new read can fill its gap.
            let message = "it has records though the page before it was not full, so some may be missing";
            return Err(Error::new(ErrorKind::StartOver, message).with_hint(SHORT_PAGE_HINT));
        }

        let is_last = match (paging.by, more) {
            (By::None, Some(true)) => {
                return Err(Error::lasting("it says that more follow, but `paging.by` is `none`"));
            }
            (By::None, _) => true,
            (_, Some(more)) => !more,
            _ if paging.is_odata && has_link => false,
            (By::Page | By::Offset, None) => is_complete.unwrap_or(records == 0),
            (By::Cursor | By::Link, None) => page.pointer.is_none() || (records == 0 && is_complete == Some(true)),
        };
        // Once a list has shifted, the records that were read no longer add up to any of its totals.
        if let Some(total) = total.filter(|total| !shifted && (so_far > *total || (is_last && so_far < *total))) {
            let end = if is_last { "ends at" } else { "goes on past" };
            let error = Error::passing(format!("the list {end} {so_far} records, but its stated total is {total}"));
            return Err(if paging.is_odata { error.with_hint(INEXACT_COUNT_HINT) } else { error });
        }
        if paging.follows() || has_link {
            self.check_pointer(paging, &page, is_last)?;
        }
        let mut signs = Sign::find(paging, &page.outer_values, so_far);
        if is_last && let Some(sign) = self.sign_against_end(paging, &signs) {
            return Err(sign.error(paging, so_far));
        }
        let ends_by_total = is_last && paging.counts() && total.is_some();
        let needs_confirming = ends_by_total && records > 0 && (!is_short(records) || !signs.is_empty());
        signs.retain(|_| paging.is_open_ended());
        let digest = page.digest();
        let pointer = page.pointer.filter(|_| !is_last);
        Ok(AcceptedPage { records, digest, pointer, is_last, total: stated, shifted, needs_confirming, signs })
    }

    /// Of the `signs` on what would be the last page, one that the job's own paging does not answer.
    fn sign_against_end<'a>(&'a self, paging: &Paging, signs: &'a [Sign]) -> Option<&'a Sign> {
        let stands = |sign: &&Sign| match paging.by {
            // The job's own flag outranks the rest: SAP, for one, also gives a cursor on the last page.
            _ if paging.more.is_some() => sign.is_total(),
            // A call past the end answers a link, which some services put on every page. With a total, it answers all.
            By::Page | By::Offset => paging.total.is_none() && !sign.is_pointer(),
            By::Cursor | By::Link | By::None => true,
        };
        // An empty page may leave out the total that the page before it gave.
        signs.iter().find(stands).or_else(|| self.latest.signs.iter().find(|sign| sign.is_total()))
    }

    /// A misspelt path to the cursor or link looks like the end, and would cut every night's feed to one page.
    fn check_pointer_path(&self, paging: &Paging, page: &Page) -> Result<()> {
        let is_missing = self.pages == 0 && page.pointer.is_none() && !paging.is_odata;
        let Some(path) = paging.pointer().filter(|_| is_missing) else { return Ok(()) };
        let close = close_path(path, &page.outer_values).filter(|close| !paging.ignore.iter().any(|it| it == close));
        let Some(close) = close else { return Ok(()) };
        let key = if paging.by == By::Cursor { "cursor" } else { "next" };
        let hint = format!(
            "Set `paging.{key} = \"{close}\"`. If that is something else, add `ignore = [\"{close}\"]` to `paging`"
        );
        Err(Error::lasting(format!("it has nothing at `{path}`, but has `{close}`")).with_hint(hint))
    }

    fn total(&self, paging: &Paging, page: &Page) -> Result<Option<u64>> {
        let Some(path) = &paging.total else { return Ok(None) };
        match page.total.as_deref().map(str::parse) {
            // A backend that has lost its session tends to answer with an empty list.
            Some(Ok(0)) if self.records > 0 => {
                Err(Error::passing("it says that the list is empty, unlike earlier pages"))
            }
            Some(Ok(total)) => Ok(Some(total)),
            Some(Err(_)) => Err(Error::passing(format!("its total at `{path}` is not a whole number"))),
            // Services that page by link may count only once.
            None if paging.takes_links() && self.latest.pointer.is_some() => Ok(self.latest.total),
            None => Err(Error::passing(format!("it has no total at `{path}`"))),
        }
    }

    fn check_pointer(&self, paging: &Paging, page: &Page, is_last: bool) -> Result<()> {
        let (what, key) = if paging.by == By::Cursor { ("cursor", "cursor") } else { ("next link", "next") };
        let is_full = paging.size.is_some_and(|size| page.records >= size.get());
        match &page.pointer {
            Some(pointer) if !is_last && self.has_seen(pointer) => {
                let error = Error::passing(format!("its {what} is the same as an earlier page's"));
                Err(error.with_hint("If the service marks its last page with a flag, set `paging.more`"))
            }
            None if !is_last => Err(Error::passing(format!("it says that more follow, but has no {what}"))),
            // A misspelt path looks just like this, and would cut every night's feed to one page.
            None if is_full && self.pages == 0 && paging.total.is_none() && paging.more.is_none() => {
                let hint =
                    format!("Check `paging.{key}`. If that is all there is, raise `paging.size`, or set `total`");
                Err(Error::passing(format!("it is full, but has no {what}")).with_hint(hint))
            }
            _ => Ok(()),
        }
    }
}

pub(super) const INEXACT_COUNT_HINT: &str = "If the service cannot count the whole list, set `count = false`";
const SHORT_PAGE_HINT: &str = "If that persists, check `[format] records`, and that the service allows the page size";

fn flag(path: &str, text: Option<&str>) -> Result<bool> {
    match text.map(str::to_ascii_lowercase).as_deref() {
        Some("true" | "x" | "1" | "y" | "yes") => Ok(true),
        Some("false" | "" | "0" | "n" | "no") => Ok(false),
        Some(_) => Err(Error::passing(format!("its flag at `{path}` is neither true nor false"))),
        None => Err(Error::passing(format!("it has no flag at `{path}`"))),
    }
}
