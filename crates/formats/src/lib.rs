//! bydawn's streaming readers: XML, CSV, JSON and xlsx.

mod loaded;
mod settings;

pub use settings::{FormatSettings, FormatType};
