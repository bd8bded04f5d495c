//! What a sample file holds, learnt from all of its records.

use std::collections::{HashMap, HashSet};
use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use bydawn_core::children::MOST_CHILDREN;
use bydawn_core::format::{Format, Input, Markup, Raw, RawRecord, Reader, Shape};
use bydawn_core::settings::Mistakes;
use bydawn_core::{Error, OrFail, Result};
use bydawn_formats::{Doubt, FormatSettings, Leaf, Outline, outline};
use bydawn_mapping::{Guess, Proposal, key_text};
use bydawn_sources::read_unpacked;
use tempfile::TempDir;
use xxhash_rust::xxh3::xxh3_64;

use super::nesting::{self, Group, Value};

/// How many values' hashes are kept, over all fields, for choosing the key.
const KEPT_HASHES: usize = 2 << 20;

/// The hash of no value.
pub const BLANK: u64 = 0;

pub struct Field {
    pub name: String,
    pub leaf: Leaf,
    pub is_list: bool,
    pub proposal: Proposal,
    /// What is proposed if the field is part of the key.
    pub as_key: Proposal,
    /// The hashes of the field's values in the first records.
    pub hashes: Vec<u64>,
}

/// What the sample has in one list of children.
pub struct ChildSample {
    pub path: String,
    /// The list that this one lies within.
    pub parent: Option<usize>,
    pub fields: Vec<Field>,
    /// How many of the first `fields` are the parent's, read with `../`.
    pub inherited: usize,
    /// For each child that the fields have a hash of, the number of its record.
    pub records: Vec<u64>,
}

pub struct Sample {
    /// The path as the user typed it.
    pub path: PathBuf,
    pub content: Content,
    pub settings: FormatSettings,
    /// The item's own, in the order of a raw record.
    pub fields: Vec<Field>,
    pub lists: Vec<ChildSample>,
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
        let (own, groups) = nesting::sort(settings.kind, &leaves);
        let mut inputs: Vec<_> = own.iter().map(|value| input(value, None)).collect();
        let mut own: Vec<_> = own.into_iter().map(Tally::new).collect();
        let mut lists: Vec<ListTally> = Vec::new();
        for group in groups {
            lists.push(ListTally::new(group, &lists, &mut inputs));
        }
        let mut mistakes = Mistakes::default();
        let format = settings.clone().load(&inputs, &mut mistakes).ok_or_else(|| {
            Error::usage(mistakes.found().iter().map(|it| it.message.as_str()).collect::<Vec<_>>().join("; "))
        })?;
        let mut sample = Self {
            path: path.to_owned(),
            content,
            settings,
            fields: Vec::new(),
            lists: Vec::new(),
            doubts,
            records: 0,
            broken: 0,
            format,
        };

        let most_hashes = KEPT_HASHES / inputs.len().max(1);
        let mut number = 0;
        (sample.records, sample.broken) = sample.read(|record| {
            own.iter_mut().enumerate().for_each(|(input, tally)| tally.see(record.get(input), most_hashes));
            lists.iter_mut().for_each(|list| list.see(record, number, most_hashes));
            number += 1;
        })?;
        if sample.records == 0 || leaves.is_empty() {
            return Err(Error::usage("it has no records to learn from"));
        }
        sample.fields = named(own);
        sample.lists =
            lists.into_iter().map(|list| ChildSample { fields: named(list.tallies), ..list.sample }).collect();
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

fn input(Value { leaf, is_list }: &Value, within: Option<usize>) -> Input {
    Input {
        path: leaf.path.clone(),
        markup: leaf.has_markup.then_some(Markup::Keep),
        shape: if *is_list { Shape::List } else { Shape::Value },
        within,
        ..Input::default()
    }
}

/// What has been seen of one value so far.
struct Tally {
    value: Value,
    guess: Guess,
    hashes: Vec<u64>,
    /// How many lists had a null or an empty text among their elements, which makes them invalid.
    lists_with_gaps: u64,
}

impl Tally {
    fn new(value: Value) -> Self {
        Self { value, guess: Guess::default(), hashes: Vec::new(), lists_with_gaps: 0 }
    }

    fn see(&mut self, value: Raw<'_>, most_hashes: usize) {
        if let Raw::List(list) = value {
            list.elements().for_each(|element| self.guess.see(element));
            let is_gap = |element| matches!(element, Raw::Null | Raw::Text(_)) && hash(element) == BLANK;
            self.lists_with_gaps += u64::from(list.elements().nth(1).is_some() && list.elements().any(is_gap));
        } else {
            self.guess.see(value);
        }
        if self.hashes.len() < most_hashes {
            self.hashes.push(hash(value));
        }
    }
}

/// What has been seen of one list of children so far.
struct ListTally {
    input: usize,
    tallies: Vec<Tally>,
    /// Without its fields.
    sample: ChildSample,
}

impl ListTally {
    /// Adds what it reads to `inputs`.
    fn new(group: Group, earlier: &[ListTally], inputs: &mut Vec<Input>) -> Self {
        let mut values = Vec::new();
        if let Some((parent, ups)) = &group.parent {
            for Tally { value, .. } in &earlier[*parent].tallies {
                let mut value = value.clone();
                value.leaf.path.insert_str(0, ups);
                values.push(value);
            }
        }
        let inherited = values.len();
        values.extend(group.values);
        let list = inputs.len();
        inputs.push(Input {
            path: group.path.clone(),
            shape: Shape::Children { most: MOST_CHILDREN },
            ..Input::default()
        });
        inputs.extend(values.iter().map(|value| input(value, Some(list))));
        let parent = group.parent.map(|(parent, _)| parent);
        let sample = ChildSample { path: group.path, parent, fields: Vec::new(), inherited, records: Vec::new() };
        Self { input: list, tallies: values.into_iter().map(Tally::new).collect(), sample }
    }

    fn see(&mut self, record: &RawRecord, number: u64, most_hashes: usize) {
        for child in record.children(self.input).into_iter().flatten() {
            self.tallies.iter_mut().enumerate().for_each(|(place, tally)| tally.see(child.get(place), most_hashes));
            if self.sample.records.len() < most_hashes {
                self.sample.records.push(number);
            }
        }
    }
}

/// The fields, each with a name of its own.
fn named(tallies: Vec<Tally>) -> Vec<Field> {
    let mut taken = HashSet::new();
    let mut last_numbers = HashMap::new();
    let field = |Tally { value: Value { leaf, is_list }, guess, hashes, lists_with_gaps }| {
        let plain = field_name(&leaf.path);
        let number = last_numbers.entry(plain.clone()).or_insert(1);
        let mut name = plain.clone();
        while !taken.insert(name.clone()) {
            *number += 1;
            name = format!("{plain}_{number}");
        }
        let mut proposal = guess.proposal();
        proposal.invalid += lists_with_gaps;
        Field { name, leaf, is_list, proposal, as_key: guess.proposal_for_key(), hashes }
    };
    tallies.into_iter().map(field).collect()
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
