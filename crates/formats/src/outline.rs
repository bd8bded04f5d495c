//! Finds the records and values in a sample file, for drafting a job.

use std::fs::File;
use std::path::Path;

use bydawn_core::{OrFail, Result};

use crate::doubt::Doubt;
use crate::job_format::{JobFormat, PartType};
use crate::json::{self, ArrayScanner, LineScanner};
use crate::leaves::{Leaf, Leaves};
use crate::settings::FormatSettings;
use crate::{table, xml};

/// The shape of a sample file.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Outline {
    /// The settings that were given, and what else it takes to read the sample: always `kind`, and others where
    /// they are needed.
    pub settings: FormatSettings,
    /// In the order of their first appearance.
    pub leaves: Vec<Leaf>,
    pub doubts: Vec<Doubt>,
}

/// Reads a whole sample. Whatever `settings` says is kept, and the rest is found.
pub fn outline(settings: &FormatSettings, path: &Path) -> Result<Outline> {
    let open = || File::open(path).or_fail(format_args!("opening {}", path.display()));
    let file_name = path.to_string_lossy();
    let given = JobFormat::without_inputs(settings)?;
    let options = given.options();
    let (kind, _) = given.kind_of(&file_name, open()?)?;
    let mut settings = FormatSettings { kind: Some(kind), ..settings.clone() };
    let mut doubts = Vec::new();
    match given.part_type(kind)? {
        _ if settings.records.is_some() => {}
        PartType::Xml { .. } => settings.records = Some(xml::find_records(open()?, options, &mut doubts)?),
        PartType::Json { .. } => {
            let (kind, records) = json::find_records(open()?, options, &mut doubts)?;
            settings.kind = Some(kind);
            settings.records = records;
        }
        _ => {}
    }
    let limits = options.limits;
    let mut leaves = Leaves::new(limits);
    match JobFormat::without_inputs(&settings)?.part_type(settings.kind.unwrap_or(kind))? {
        PartType::Xml { records } => xml::leaves(open()?, records, options, &mut leaves)?,
        PartType::Json { records } => json::leaves(ArrayScanner::new(open()?, records, options)?, limits, &mut leaves)?,
        PartType::Jsonl => json::leaves(LineScanner::new(open()?, options)?, limits, &mut leaves)?,
        PartType::Csv => table::study_csv(&open, options, &mut settings, &mut doubts, &mut leaves)?,
        PartType::Xlsx => table::study_workbook(open()?, options, &mut settings, &mut doubts, &mut leaves)?,
    }
    Ok(Outline { settings, leaves: leaves.finish(), doubts })
}
