//! What the formats share in surveying a page.

use bydawn_core::format::{OuterValue, Survey};
use bydawn_core::{Error, shorten};
use xxhash_rust::xxh3::Xxh3;

/// The most values that a probe reports.
pub(crate) const MOST_FOUND: usize = 100;

/// Counts and hashes a page's records.
#[derive(Default)]
pub(crate) struct RecordDigest {
    records: u64,
    digest: Xxh3,
}

impl RecordDigest {
    pub fn add(&mut self, record: &str) {
        self.records += 1;
        self.digest.update(&(record.len() as u64).to_le_bytes());
        self.digest.update(record.as_bytes());
    }

    pub fn finish(self, root: String, found: Vec<Vec<String>>) -> Survey {
        Survey { root, records: self.records, digest: self.digest.digest128(), found, ..Survey::default() }
    }
}

/// Gathers the values outside a page's records, within limits that keep memory flat.
#[derive(Default)]
pub(crate) struct OuterValues(Vec<OuterValue>);

impl OuterValues {
    /// Values that lie deeper are not about the page as a whole.
    pub const DEEPEST: usize = 10;
    /// In bytes, for a path and for a text.
    pub const LONGEST: usize = 500;
    const MOST: usize = 1000;

    pub fn is_full(&self) -> bool {
        self.0.len() >= Self::MOST
    }

    pub fn add(&mut self, path: String, text: &str) {
        if !self.is_full() && path.len() <= Self::LONGEST {
            self.0.push(OuterValue { path, text: shorten(text.trim(), Self::LONGEST).into_owned() });
        }
    }

    pub fn finish(self) -> Vec<OuterValue> {
        self.0
    }
}

/// Parses each probe's path.
pub(crate) fn parse_probes<T>(probes: &[String], parse: fn(&str) -> Result<T, String>) -> Result<Vec<T>, Error> {
    probes.iter().map(|probe| parse(probe).map_err(Error::lasting)).collect()
}
