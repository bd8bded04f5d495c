//! Finds the records and values in a sample file, for drafting a job.

use std::fs::File;
use std::path::Path;

use bydawn_core::{OrFail, Result};

use crate::job_format::{JobFormat, PartType};
use crate::json::{self, ArrayScanner, Layout, LineScanner};
use crate::leaves::{Leaf, Leaves};
use crate::settings::FormatSettings;
use crate::{table, xml};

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

/// Reads a whole sample. Whatever `settings` says is kept, and the rest is found.
pub fn outline(settings: &FormatSettings, path: &Path) -> Result<Outline> {
    let open = || File::open(path).or_fail(format_args!("opening {}", path.display()));
    let file_name = path.to_string_lossy();
    let given = JobFormat::without_inputs(settings)?;
    let options = given.options();
    let mut settings = settings.clone();
    settings.kind = Some(given.kind_of(&file_name)?);
    match given.part_type(&file_name)? {
        _ if settings.records.is_some() => {}
        PartType::Xml { .. } => settings.records = Some(xml::find_records(open()?, options)?),
        PartType::Json { .. } => {
            let (kind, records) = json::find_records(open()?, options)?;
            settings.kind = Some(kind);
            settings.records = records;
        }
        _ => {}
    }
    let limits = options.limits;
    let mut leaves = Leaves::new(limits);
    match JobFormat::without_inputs(&settings)?.part_type(&file_name)? {
        PartType::Xml { records } => xml::leaves(open()?, records, options, &mut leaves)?,
        PartType::Json { records } => {
            json::leaves(ArrayScanner::new(open()?, records, options)?, Layout::Array, limits, &mut leaves)?
        }
        PartType::Jsonl => json::leaves(LineScanner::new(open()?, options)?, Layout::Lines, limits, &mut leaves)?,
        PartType::Csv => note_header(&table::csv_header(open()?, options)?, &mut leaves),
        PartType::Xlsx => {
            let (sheet, header) = table::xlsx_header(open()?, options)?;
            settings.sheet = sheet.or(settings.sheet);
            note_header(&header, &mut leaves);
        }
    }
    Ok(Outline { settings, leaves: leaves.finish() })
}

fn note_header(header: &[String], leaves: &mut Leaves) {
    for name in header.iter().map(|name| table::tidy(name)).filter(|name| !name.is_empty()) {
        leaves.note(&name, true);
    }
}
