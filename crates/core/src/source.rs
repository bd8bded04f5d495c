//! Sources fetch parts: whole files or pages. They know nothing of formats.

use std::io::Read;

use jiff::civil::Date;
use serde::{Deserialize, Serialize};

use crate::format::Survey;
use crate::{Context, Result, Retry, SinceUse};

/// One whole file or page, as its source describes it. The ledger stores it.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Part {
    /// What people call it: `page 3`, `products.csv`. Files of different nights or folders have different names.
    pub name: String,
    /// Whether a record's position names the part. False when the source can only ever have one.
    ///
    /// If it is set on a run's first file, a feed of changes takes each file as later than the one before it.
    pub one_of_many: bool,
    /// Whether it is a page of a list that may shift between calls.
    pub is_page: bool,
    /// Whether the list is known to have shifted: its stated total moved.
    pub shifted: bool,
    /// The number of records in the whole feed, if the source states it.
    pub total: Option<u64>,
    /// Whether a scheduled run gave up waiting for a newer file and took this one.
    pub stale: bool,
    /// Whatever the source needs to recognise the part and go on after it, such as a cursor. No secrets.
    pub bookmark: String,
}

/// What the engine knows when a read begins.
#[derive(Clone, Copy, Debug, Default)]
pub struct Earlier<'a> {
    /// For a scheduled run, the parts of the latest night that was completed before this one: the source waits for
    /// something newer than these. Empty for a run by hand.
    pub last_night: &'a [Part],
    /// Set only for a feed of changes that is not incremental, and not for a rerun with `--force` or `--key`.
    pub changes: Option<Taken<'a>>,
    /// Whether the read is of changes, so that finding none deactivates nothing.
    pub lists_changes: bool,
}

/// What a feed of changes has taken so far, so that its source can offer each file once and miss none.
#[derive(Clone, Copy, Debug)]
pub struct Taken<'a> {
    /// The night of the latest complete run that stands, which may be tonight. `None` before the first.
    pub complete_night: Option<Date>,
    /// The night of the job's first run that is still known, so that the files since a first night that failed are
    /// not missed.
    pub first_night: Date,
    /// For each name, the latest file that an earlier run fetched, whether that run completed or not. The engine itself
    /// reads an unfinished run's files again, in order, before tonight's. A file that is left out here is taken again.
    pub files: &'a [Part],
}

pub trait Source: Send {
    /// Where the feed comes from, without credentials. A run resumes only while this stays the same.
    fn describe(&self) -> String;

    fn retry(&self) -> Retry;

    /// For a source that is asked once, by the night's date: how many nights' changes that request spans.
    fn nights_asked_for(&self) -> Option<u16> {
        None
    }

    /// Whether its settings hold `{{since}}`, whose value is [`Context::since`]. That value is no part of `describe`.
    fn since_use(&self) -> SinceUse {
        SinceUse::None
    }

    /// Reaches the source as a run would, but keeps nothing. Says in a few words what it found.
    fn check(&mut self, cx: &Context) -> Result<String>;

    /// Sets the source to its first part. Files that are not ready are waited for here or in `fetch`.
    fn start(&mut self, cx: &Context, earlier: Earlier<'_>) -> Result<()>;

    /// In place of `start`: sets the source to go on after `fetched`, the parts (at least one) that an unfinished run
    /// has, in order. Returns false if they no longer stand, such as a file that changed; `start` follows then.
    fn resume(&mut self, cx: &Context, earlier: Earlier<'_>, fetched: &[Part]) -> Result<bool>;

    /// Streams the next part into the spool and judges it. `None` is the end of a complete feed, which in a feed of
    /// changes may have no part at all.
    ///
    /// The engine keeps the body that the spool received last, and only when a part is returned. After an `Err` the
    /// source has not moved, and the engine may call again for the same part.
    fn fetch(&mut self, cx: &Context, spool: &mut dyn Spool) -> Result<Option<Part>>;

    /// A last look before a full list deactivates rows, after `fetch` has ended or `resume` has returned true.
    ///
    /// Waits until the feed's files have stayed the same for two seconds, and returns whether they are still the
    /// `fetched` ones. If not, `start` follows. A source whose parts cannot grow after their fetch has nothing to do.
    fn confirm_unchanged(&mut self, _cx: &Context, _fetched: &[Part]) -> Result<bool> {
        Ok(true)
    }
}

/// Takes a part's bytes to their end. An [`Error`](crate::Error) carried by the body's `io::Error` keeps its kind.
///
/// `file_name` is the name whose extension tells the format, after any unpacking: `products.csv`, `page.xml`.
pub trait Spool {
    fn receive(&mut self, file_name: &str, body: &mut dyn Read) -> Result<()>;

    /// Also reads the body in the job's format as it arrives, so that the source can judge the page. A body that is
    /// not well-formed gives a passing error, and one that is past a limit a lasting one.
    fn receive_and_survey(&mut self, file_name: &str, body: &mut dyn Read, probes: &[String]) -> Result<Survey>;
}
