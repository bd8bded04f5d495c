//! Where a JSON sample's records and values are.

use std::io::Read;

use bydawn_core::Result;

use super::document::Document;
use super::path::{Path, join};
use super::tape::Kind;
use super::view::View;
use super::{Layout, Records};
use crate::FormatType;
use crate::loaded::Options;
use crate::outline::Leaves;

/// The sample's real type, and its `records` path if it needs one.
pub(crate) fn find_records(body: impl Read, options: &Options) -> Result<(FormatType, Option<String>)> {
    let mut document = Document::new(options.window(body)?, Path::new());
    match document.next_record() {
        Ok(_) => Ok((FormatType::Json, None)),
        Err(_) if document.is_json_lines => Ok((FormatType::Jsonl, None)),
        Err(error) => document.likely_records.map(|(_, path)| (FormatType::Json, Some(path))).ok_or(error),
    }
}

pub(crate) fn leaves(body: impl Read, layout: Layout, options: &Options, leaves: &mut Leaves) -> Result<()> {
    let mut records = Records::new(body, layout, options)?;
    while records.advance()? {
        if !records.is_broken() {
            collect(records.view(), 0, "", leaves);
            leaves.end_record()?;
        }
    }
    Ok(())
}

fn collect(view: View<'_>, value: usize, path: &str, leaves: &mut Leaves) {
    for (position, child) in view.tape.children(value).enumerate() {
        let parsed = &view.tape.values[child];
        let path = match view.tape.values[value].kind {
            Kind::Object => join(path, &parsed.key(view.text)),
            // A record that is itself an array is a row, and each of its items is a column.
            _ => format!("{path}[{}]", if value == 0 { position } else { 0 }),
        };
        match parsed.kind {
            Kind::Object | Kind::Array => {
                leaves.note_branch(&path);
                collect(view, child, &path, leaves);
            }
            kind => leaves.note(&path, kind != Kind::Null),
        }
    }
}
