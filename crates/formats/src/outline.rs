//! Finds the records and values in a sample file, for drafting a job.

use std::collections::{HashMap, HashSet};
use std::fs::File;
use std::path::Path;

use bydawn_core::settings::Mistakes;
use bydawn_core::{OrFail, Result};

use crate::limits::Limits;
use crate::loaded::{Loaded, Paths, all_clear};
use crate::{FormatSettings, FormatType, json, table, xml};

/// The shape of a sample file.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Outline {
    /// The settings that were given, and what else it takes to read the sample: always `kind`, and `records` or
    /// `sheet` where one is needed.
    pub settings: FormatSettings,
    /// In the order of their first appearance.
    pub leaves: Vec<Leaf>,
}

/// A plain value that some record has.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Leaf {
    /// A field's `from`. Where elements or items repeat, it chooses the first: `Text[1]/Name`, `lines[0].sku`.
    pub path: String,
    /// Whether some record has several of it, so that the user should choose. A table's column that repeats cannot
    /// be read at all.
    pub repeats: bool,
}

/// Reads a whole sample. Whatever `settings` says is kept, and the rest is found.
pub fn outline(settings: &FormatSettings, path: &Path) -> Result<Outline> {
    let open = || File::open(path).or_fail(format_args!("opening {}", path.display()));
    let load = |settings: &FormatSettings| {
        let mut mistakes = Mistakes::default();
        let loaded = Loaded::new(settings.clone(), &[], &mut mistakes);
        all_clear(&mistakes)?;
        loaded.resolve(&path.to_string_lossy()).map(|(kind, paths)| (kind, paths, loaded.options))
    };
    let mut settings = settings.clone();
    let (mut kind, _, options) = load(&settings)?;
    match kind {
        _ if settings.records.is_some() => {}
        FormatType::Xml => settings.records = Some(xml::find_records(open()?, &options)?),
        FormatType::Json => (kind, settings.records) = json::find_records(open()?, &options)?,
        _ => {}
    }
    settings.kind = Some(kind);
    let mut leaves = Leaves::new(options.limits);
    match load(&settings)?.1 {
        Paths::Xml { records, .. } => xml::leaves(open()?, records, &options, &mut leaves)?,
        Paths::Json { layout, .. } => json::leaves(open()?, layout, &options, &mut leaves)?,
        Paths::Csv => leaves.note_header(&table::csv_header(open()?, &options)?),
        Paths::Xlsx => {
            let (sheet, header) = table::xlsx_header(open()?, &options)?;
            settings.sheet = sheet.or(settings.sheet);
            leaves.note_header(&header);
        }
    }
    Ok(Outline { settings, leaves: leaves.finish() })
}

struct Seen {
    leaf: Leaf,
    last_record: u64,
    has_value: bool,
}

/// Gathers leaves over all records.
pub(crate) struct Leaves {
    seen: Vec<Seen>,
    places: HashMap<String, usize>,
    branches: HashSet<String>,
    records: u64,
    limits: Limits,
}

impl Leaves {
    fn new(limits: Limits) -> Self {
        Self { seen: Vec::new(), places: HashMap::new(), branches: HashSet::new(), records: 0, limits }
    }

    /// Notes a path with values below it. Where it is null or empty in other records, it is still no leaf.
    pub fn note_branch(&mut self, path: &str) {
        if !self.branches.contains(path) {
            self.branches.insert(path.to_owned());
        }
    }

    pub fn end_record(&mut self) -> Result<()> {
        self.records += 1;
        if self.seen.len().max(self.branches.len()) > self.limits.columns {
            Err(self.limits.too_wide())
        } else {
            Ok(())
        }
    }

    pub fn records(&self) -> u64 {
        self.records
    }

    /// Changes the paths, once all records have been seen.
    pub fn respell(&mut self, spell: impl Fn(&str) -> String) {
        self.seen.iter_mut().for_each(|seen| seen.leaf.path = spell(&seen.leaf.path));
        self.branches = self.branches.iter().map(|path| spell(path)).collect();
    }

    fn note_header(&mut self, header: &[String]) {
        for name in header.iter().map(|name| table::tidy(name)).filter(|name| !name.is_empty()) {
            self.note(&name, true);
        }
    }

    pub fn note(&mut self, path: &str, has_value: bool) {
        let Some(&place) = self.places.get(path) else {
            self.places.insert(path.to_owned(), self.seen.len());
            let leaf = Leaf { path: path.to_owned(), repeats: false };
            return self.seen.push(Seen { leaf, last_record: self.records, has_value });
        };
        let seen = &mut self.seen[place];
        seen.leaf.repeats |= std::mem::replace(&mut seen.last_record, self.records) == self.records;
        seen.has_value |= has_value;
    }

    fn finish(self) -> Vec<Leaf> {
        let leaves = self.seen.into_iter().filter(|seen| seen.has_value || !self.branches.contains(&seen.leaf.path));
        leaves.map(|seen| seen.leaf).collect()
    }
}
