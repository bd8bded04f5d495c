//! bydawn's streaming readers: XML, CSV, JSON and xlsx.

mod limits;
mod loaded;
mod settings;
mod survey;
mod window;
mod xml;

pub use settings::{FormatSettings, FormatType};
