//! What a sample file holds, learnt from all of its records.

use std::collections::{HashMap, HashSet};
use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use bydawn_core::format::{Format, Input, Markup, Raw, RawRecord, Reader};
use bydawn_core::settings::Mistakes;
use bydawn_core::{Error, OrFail, Result};
use bydawn_formats::{Doubt, FormatSettings, Leaf, Outline, outline};
use bydawn_mapping::{Guess, Proposal, key_text};
use bydawn_sources::read_unpacked;
use tempfile::TempDir;
use xxhash_rust::xxh3::xxh3_64;

/// How many values' hashes are kept, over all fields, for choosing the key.
const KEPT_HASHES: usize = 2 << 20;

/// The hash of no value.
pub const BLANK: u64 = 0;

pub struct Field {
    pub name: String,
    pub leaf: Leaf,
    pub proposal: Proposal,
    /// What is proposed if the field is part of the key.
    pub as_key: Proposal,
    /// The hashes of the field's values in the first records.
    pub hashes: Vec<u64>,
}

pub struct Sample {
    /// The path as the user typed it.
    pub path: PathBuf,
    pub content: Content,
    pub settings: FormatSettings,
    pub fields: Vec<Field>,
    pub doubts: Vec<Doubt>,
    pub records: u64,
    /// How many records cannot be read. They are not counted in `records`.
    pub broken: u64,
    format: Arc<dyn Format>,
}

/// A sample as a plain file, which can be read several times.
pub struct Content {
    pub path: PathBuf,
    _folder: Option<TempDir>,
}

impl Content {
    fn of(path: &Path) -> Result<Self> {
        if path.is_dir() {
            return Err(Error::usage("it is a folder").with_hint("Name a file, or add --example to write one there"));
        }
        read_unpacked(path, |name, body| {
            if name == path.to_string_lossy() {
                return Ok(Self { path: path.to_owned(), _folder: None });
            }
            let folder = tempfile::tempdir().or_fail("making a temporary folder")?;
            let path = folder.path().join(Path::new(name).file_name().unwrap_or("sample".as_ref()));
            io::copy(body, &mut File::create(&path)?)?;
            Ok(Self { path, _folder: Some(folder) })
        })
    }
}

impl Sample {
    pub fn study(path: &Path, given: &FormatSettings) -> Result<Self> {
        let content = Content::of(path)?;
        let Outline { settings, leaves, doubts, .. } = outline(given, &content.path)?;
        let input = |leaf: &Leaf| Input {
            path: leaf.path.clone(),
            markup: leaf.has_markup.then_some(Markup::Keep),
            ..Input::default()
        };
        let inputs: Vec<_> = leaves.iter().map(input).collect();
        let mut mistakes = Mistakes::default();
        let format = settings.clone().load(&inputs, &mut mistakes).ok_or_else(|| {
            Error::usage(mistakes.found().iter().map(|it| it.message.as_str()).collect::<Vec<_>>().join("; "))
        })?;
        let path = path.to_owned();
        let mut sample = Self { path, content, settings, fields: Vec::new(), doubts, records: 0, broken: 0, format };

        let mut tallies: Vec<(Guess, Vec<u64>)> = leaves.iter().map(|_| Default::default()).collect();
        (sample.records, sample.broken) = sample.read(|record| {
            for (input, (guess, hashes)) in tallies.iter_mut().enumerate() {
                guess.see(record.get(input));
                if hashes.len() < KEPT_HASHES / leaves.len() {
                    hashes.push(hash(record.get(input)));
                }
            }
        })?;
        if sample.records == 0 || leaves.is_empty() {
            return Err(Error::usage("it has no records to learn from"));
        }
        let mut taken = HashSet::new();
        let mut last_numbers = HashMap::new();
        for (leaf, (guess, hashes)) in leaves.into_iter().zip(tallies) {
            let plain = field_name(&leaf.path);
            let number = last_numbers.entry(plain.clone()).or_insert(1);
            let mut name = plain.clone();
            while !taken.insert(name.clone()) {
                *number += 1;
                name = format!("{plain}_{number}");
            }
            sample.fields.push(Field {
                name,
                leaf,
                proposal: guess.proposal(),
                as_key: guess.proposal_for_key(),
                hashes,
            });
        }
        Ok(sample)
    }

    /// Passes each readable record to `see`. Returns how many records were readable, and how many were not.
    pub fn read(&self, mut see: impl FnMut(&RawRecord)) -> Result<(u64, u64)> {
        let path = &self.content.path;
        let mut reader = Reader::open(&self.format, &path.to_string_lossy(), Box::new(File::open(path)?))?;
        let mut record = RawRecord::default();
        let mut count = 0;
        let mut broken = 0;
        while reader.next(&mut record)? {
            if record.fault.is_none() {
                see(&record);
                count += 1;
            } else {
                broken += 1;
            }
        }
        Ok((count, broken))
    }
}

pub fn hash(value: Raw<'_>) -> u64 {
    match key_text(value, &mut String::new()) {
        "" => BLANK,
        text => xxh3_64(text.as_bytes()),
    }
}

/// The name of the field that reads a path. A column without a name of its own is `column_3`.
fn field_name(path: &str) -> String {
    match path.strip_prefix('#').filter(|number| number.parse::<usize>().is_ok()) {
        Some(number) => format!("column_{number}"),
        None => plain_name(path),
    }
}

/// A name that needs no quotes in SQL: `Price/@currencyCode` gives `price_currency_code`.
pub fn plain_name(text: &str) -> String {
    let mut spaced = String::new();
    let mut after_lower = false;
    for letter in text.chars() {
        if letter.is_uppercase() && after_lower {
            spaced.push(' ');
        }
        spaced.extend(letter.to_lowercase());
        after_lower = letter.is_lowercase();
    }
    let words: Vec<_> = spaced.split(|it: char| !it.is_alphanumeric()).filter(|word| !word.is_empty()).collect();
    match words.join("_") {
        name if name.starts_with(char::is_alphabetic) => name,
        name if name.is_empty() => "value".to_owned(),
        name => format!("n_{name}"),
    }
}
