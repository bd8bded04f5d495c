//! bydawn's streaming readers: XML, CSV, JSON and xlsx.

mod json;
mod limits;
mod loaded;
mod outline;
mod settings;
mod survey;
mod table;
mod window;
mod xml;

pub use outline::{Leaf, Outline, outline};
pub use settings::{FormatSettings, FormatType};
