//! The form of a retained part from which some records have been erased.
//!
//! A file cannot be written again in each of its formats, so this one is JSON Lines with the text of each record, as
//! its [`Parser`] takes it. A blank stands in an erased record's place, so that the others keep their numbers.

use std::borrow::Cow;
use std::io::{BufRead, BufReader, Read};
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::format::{Block, Parser, RawRecord, SourceText, Splitter};
use crate::{OrFail, Problem, Result};

/// The name that tells this form. No source's file can have it.
pub const FILE_NAME: &str = "\0rewritten";
/// The context of a blank, and the code of its fault.
pub const ERASED: &str = "erased";

#[derive(Serialize, Deserialize)]
struct StoredRecord<'a> {
    /// Left out while it is that of the record before.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    context: Option<Cow<'a, str>>,
    line: Option<u64>,
    text: Cow<'a, str>,
}

/// Whether a record is the blank of an erased one.
#[inline]
pub fn is_erased(record: &RawRecord) -> bool {
    record.fault.as_ref().is_some_and(|fault| fault.code == ERASED)
}

/// Encodes a part's records, in their order.
#[derive(Default)]
pub struct Encoder {
    context: Option<String>,
}

impl Encoder {
    pub fn push(&mut self, context: &str, record: SourceText<'_>, out: &mut Vec<u8>) -> Result<()> {
        let is_new = self.context.as_deref() != Some(context);
        if is_new {
            self.context = Some(context.to_owned());
        }
        let stored =
            StoredRecord { context: is_new.then_some(context.into()), line: record.line, text: record.text.into() };
        serde_json::to_writer(&mut *out, &stored).or_fail("rewriting a retained part")?;
        out.push(b'\n');
        Ok(())
    }

    pub fn push_blank(&mut self, line: Option<u64>, out: &mut Vec<u8>) -> Result<()> {
        self.push(ERASED, SourceText::new(ERASED, line), out)
    }
}

pub fn splitter(body: Box<dyn Read + Send>) -> Box<dyn Splitter> {
    Box::new(Decoder { lines: BufReader::new(body), context: Arc::default(), ahead: None })
}

/// The parser for the context [`ERASED`], for a job with so many inputs.
pub fn blank_parser(inputs: usize) -> Box<dyn Parser> {
    Box::new(BlankParser { inputs })
}

struct Decoder {
    lines: BufReader<Box<dyn Read + Send>>,
    context: Arc<str>,
    /// The record that did not fit into the last block.
    ahead: Option<StoredRecord<'static>>,
}

impl Decoder {
    fn read(&mut self) -> Result<Option<StoredRecord<'static>>> {
        if let Some(record) = self.ahead.take() {
            return Ok(Some(record));
        }
        let mut line = String::new();
        if self.lines.read_line(&mut line)? == 0 {
            return Ok(None);
        }
        serde_json::from_str(&line).map(Some).or_fail("reading a rewritten part")
    }
}

impl Splitter for Decoder {
    fn next(&mut self, out: &mut Block) -> Result<bool> {
        out.reset(self.context.clone());
        while let Some(record) = self.read()? {
            let text = SourceText::new(&record.text, record.line);
            if !out.is_empty() && (record.context.is_some() || !out.has_room_for(text)) {
                self.ahead = Some(record);
                break;
            }
            if let Some(context) = record.context.as_deref() {
                self.context = context.into();
                out.reset(self.context.clone());
            }
            out.push(text);
        }
        Ok(!out.is_empty())
    }
}

struct BlankParser {
    inputs: usize,
}

impl Parser for BlankParser {
    fn parse(&mut self, record: SourceText<'_>, out: &mut RawRecord) -> Result<()> {
        out.reset(self.inputs);
        out.line = record.line;
        out.fault = Some(Problem::new(ERASED, "the record has been erased"));
        Ok(())
    }

    fn original<'a>(&mut self, record: SourceText<'a>) -> Cow<'a, str> {
        record.text.into()
    }

    fn paths(&mut self, _: SourceText<'_>, _: &mut dyn FnMut(&str)) {}
}
