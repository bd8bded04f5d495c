//! XML.
//!
//! A `Walker` finds the records. The parser reads each into a `Tree`, from which an `Extractor` picks the job's values.

mod envelope;
mod escaped_document;
mod excerpts;
mod extractor;
mod mixed;
mod namespaces;
mod nesting;
mod outer_values;
mod outline;
mod parser;
mod path;
mod record_end;
mod scanner;
mod statistics;
mod survey;
mod token;
mod tree;
mod unescape;
mod view;
mod walker;

pub(crate) use self::nesting::Xml;
pub(crate) use self::outline::{find_records, leaves};
pub(crate) use self::parser::XmlParser;
pub(crate) use self::path::Path;
pub(crate) use self::scanner::XmlScanner;
pub(crate) use self::survey::survey;
pub(crate) use self::token::attribute_of_first;
