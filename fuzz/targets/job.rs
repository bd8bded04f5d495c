//! The job-file loader, with every section's own. Loading connects to nothing and writes nothing.
//!
//! A job that is refused is told where its mistake is, and one that loads can map a record.
#![no_main]

use std::path::Path;

use bydawn_core::format::Raw;
use bydawn_fuzz::fields::map;
use bydawn_job::{Environment, JobFile};
use toml::de::{DeTable, DeValue};

const PATH: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/seeds/job/job.toml");

libfuzzer_sys::fuzz_target!(|text: &str| {
    let (table, _) = DeTable::parse_recoverable(text.trim_start_matches('\u{feff}'));
    if reaches_out(&DeValue::Table(table.into_inner())) {
        return;
    }
    let loaded = JobFile::load_text(text, Path::new(PATH), &Environment::default(), |file| {
        let (source, notifier, job) = (file.source(), file.notifier(), file.job());
        source.and(notifier).and(job)
    });
    match loaded {
        Ok((_, job)) => {
            for value in [Raw::Missing, Raw::Text("1"), Raw::Text("2026-03-01"), Raw::Text("é")] {
                map(&*job.mapper, value);
            }
        }
        Err(error) => assert!(error.to_string().contains("mistake"), "{error}"),
    }
});

/// Whether a string could name a file outside the job's folder, or a variable of the real environment.
fn reaches_out(value: &DeValue<'_>) -> bool {
    match value {
        DeValue::Table(table) => table.iter().any(|(_, value)| reaches_out(value.get_ref())),
        DeValue::Array(array) => array.iter().any(|value| reaches_out(value.get_ref())),
        DeValue::String(text) => {
            let is_foreign = |reference: &str| !reference.starts_with("file:password.txt}");
            text.trim_start().starts_with(['/', '~']) || text.contains("..") || text.split("${").skip(1).any(is_foreign)
        }
        _ => false,
    }
}
