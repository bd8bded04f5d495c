//! Where bydawn fetches feeds: files, SFTP and web services.
//!
//! Local files and SFTP share the `files` module. SOAP, HTTP and OData share the pager in `web`.

mod files;
mod sftp;
mod template;
mod unpack;
mod web;

use std::path::Path;

use bydawn_core::settings::Mistakes;
use bydawn_core::source::Source;
use schemars::JsonSchema;
use serde::Deserialize;

pub use unpack::read_unpacked;

/// Where the feed comes from.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum SourceSettings {
    /// Files on this machine.
    File(Box<files::LocalSettings>),
    /// Files on an SFTP server.
    Sftp(Box<sftp::SftpSettings>),
    /// A SOAP 1.1 or 1.2 service.
    Soap(Box<web::SoapSettings>),
    /// Any web address that gives JSON, XML or CSV.
    Http(Box<web::RestSettings>),
    /// An entity set of an OData v2 or v4 service.
    Odata(Box<web::OdataSettings>),
}

impl SourceSettings {
    /// Checks the settings. Paths are relative to `folder`, and the scope of `mistakes` is `[source]`.
    pub fn load(self, folder: &Path, mistakes: &mut Mistakes) -> Option<Box<dyn Source>> {
        let before = mistakes.found().len();
        let source: Box<dyn Source> = match self {
            Self::File(settings) => Box::new(settings.load(folder, mistakes)?),
            Self::Sftp(settings) => Box::new(settings.load(folder, mistakes)?),
            Self::Soap(settings) => Box::new(settings.load(folder, mistakes)?),
            Self::Http(settings) => Box::new(settings.load(folder, mistakes)?),
            Self::Odata(settings) => Box::new(settings.load(folder, mistakes)?),
        };
        (mistakes.found().len() == before).then_some(source)
    }

    /// The default for `[format] records`, where the kind of source fixes it.
    pub fn records_path(&self) -> Option<&str> {
        match self {
            Self::Odata(settings) => Some(settings.records_path()),
            _ => None,
        }
    }
}
