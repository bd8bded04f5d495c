//! What the formats share in surveying a page.

use bydawn_core::Error;
use bydawn_core::format::Survey;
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
        Survey { root, records: self.records, digest: self.digest.digest128(), found }
    }
}

/// Parses each probe's path.
pub(crate) fn parse_probes<T>(probes: &[String], parse: fn(&str) -> Result<T, String>) -> Result<Vec<T>, Error> {
    probes.iter().map(|probe| parse(probe).map_err(Error::lasting)).collect()
}
