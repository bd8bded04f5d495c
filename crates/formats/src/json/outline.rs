//! Where a JSON sample's records and values are.

use std::io::Read;

use bydawn_core::Result;
use bydawn_core::settings::Mistakes;

use super::document::ArrayScanner;
use super::parser::{JsonParser, Layout};
use super::path::Path;
use crate::blocks::Scanner;
use crate::context::RecordContext;
use crate::doubt::Doubt;
use crate::leaves::Leaves;
use crate::limits::Limits;
use crate::options::Options;
use crate::picker::Picker;
use crate::settings::FormatType;

/// The sample's real type, and its `records` path if it needs one.
pub(crate) fn find_records(
    body: impl Read,
    options: &Options,
    doubts: &mut Vec<Doubt>,
) -> Result<(FormatType, Option<String>)> {
    // Looking for a top-level array reads any other document to its end, and so learns what it has instead.
    let mut scanner = ArrayScanner::new(body, Path::new(), options)?;
    match scanner.advance() {
        Ok(_) => Ok((FormatType::Json, None)),
        Err(_) if scanner.is_json_lines() => Ok((FormatType::Jsonl, None)),
        Err(error) => {
            let lists = scanner.other_lists();
            let path = lists.largest().ok_or(error)?;
            if let Some(other) = lists.runner_up() {
                doubts.push(Doubt::new("records", format!("`{other}` is a list too; `--records` drafts a job for it")));
            } else if path.ends_with('*') {
                doubts.push(Doubt::new("records", "each value of this object is taken for a record"));
            }
            Ok((FormatType::Json, Some(path.to_owned())))
        }
    }
}

pub(crate) fn leaves(mut scanner: impl Scanner, limits: Limits, leaves: &mut Leaves) -> Result<()> {
    if !scanner.advance()? {
        return Ok(());
    }
    let layout = match RecordContext::from_stored(scanner.context())? {
        RecordContext::Json { keyed: false, .. } => Layout::Array,
        RecordContext::Json { keyed: true, .. } => Layout::Members,
        _ => Layout::Lines,
    };
    let mut parser = JsonParser::new(layout, Picker::new(&[], &mut Mistakes::default()), limits);
    loop {
        parser.note_leaves(scanner.record(), leaves)?;
        leaves.end_record()?;
        if !scanner.advance()? {
            return Ok(());
        }
    }
}
