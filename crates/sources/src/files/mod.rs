//! Reads files from any [`FileSystem`]: finds them, waits until they are ready, and notices when they change.

mod all_files;
mod bookmark;
mod find;
mod local;
mod location;
mod new_files;
mod ready;
mod settings;
mod settle;
mod source;
mod system;
mod taken;

pub use local::LocalSettings;
pub(crate) use settings::FileSettings;
pub(crate) use source::Files;
pub(crate) use system::{FileSystem, MaybeAbsent, Stat};
