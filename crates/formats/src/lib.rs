//! bydawn's streaming readers: XML, CSV, JSON and xlsx.
//!
//! Each format has a *scanner*, which finds where records begin and end, and a *parser*, which reads the job's values
//! from one record's text. `blocks` makes a `Splitter` of any scanner, `context` carries what the scanner learnt (such
//! as a header) to the parser, and `job_format` chooses the pair for a file. `picker` finds children and `../` paths
//! in XML and JSON alike, and `outer` brings a record the values from outside it.

mod blocks;
mod buffer;
mod content;
mod context;
mod doubt;
mod input_path;
mod job_format;
mod json;
mod last_line;
mod leaves;
mod limits;
mod options;
mod outer;
mod outline;
mod pattern;
mod picker;
mod position;
mod scan;
mod settings;
mod simd;
mod survey;
mod table;
mod xml;

pub use doubt::Doubt;
pub use leaves::Leaf;
pub use outline::{Outline, outline};
pub use pattern::NamePattern;
pub use settings::{FormatSettings, FormatType, HeaderRows, Merged, Quote, ShortRows};
