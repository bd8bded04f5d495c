//! Where a JSON sample's records and values are.

use std::io::Read;

use bydawn_core::Result;

use super::document::ArrayScanner;
use super::parser::{JsonParser, Layout};
use super::path::Path;
use crate::blocks::Scanner;
use crate::leaves::Leaves;
use crate::limits::Limits;
use crate::options::Options;
use crate::settings::FormatType;

/// The sample's real type, and its `records` path if it needs one.
pub(crate) fn find_records(body: impl Read, options: &Options) -> Result<(FormatType, Option<String>)> {
    // Looking for a top-level array reads any other document to its end, and so learns what it has instead.
    let mut scanner = ArrayScanner::new(body, Path::new(), options)?;
    match scanner.advance() {
        Ok(_) => Ok((FormatType::Json, None)),
        Err(_) if scanner.is_json_lines() => Ok((FormatType::Jsonl, None)),
        Err(error) => scanner.likely_records().map(|path| (FormatType::Json, Some(path.to_owned()))).ok_or(error),
    }
}

pub(crate) fn leaves(mut scanner: impl Scanner, layout: Layout, limits: Limits, leaves: &mut Leaves) -> Result<()> {
    let mut parser = JsonParser::new(layout, Vec::new(), limits);
    while scanner.advance()? {
        parser.note_leaves(scanner.record(), leaves)?;
        leaves.end_record()?;
    }
    Ok(())
}
