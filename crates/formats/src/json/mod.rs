//! JSON and JSON Lines.
//!
//! `document` and `lines` find the records. The parser reads each into a `Tape`, from which an `Extractor` picks the
//! job's values.

mod document;
mod excerpts;
mod extractor;
mod lines;
mod lists;
mod nesting;
mod outline;
mod parser;
pub(crate) mod path;
mod record_end;
mod tape;
mod view;

pub(crate) use self::document::{ArrayScanner, survey};
pub(crate) use self::lines::{LineScanner, LongLineParser};
pub(crate) use self::nesting::Json;
pub(crate) use self::outline::{find_records, leaves};
pub(crate) use self::parser::{JsonParser, Layout};
