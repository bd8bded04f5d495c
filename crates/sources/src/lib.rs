//! Where bydawn fetches feeds: files, SFTP, S3, web services and commands.
//!
//! Local files, SFTP and S3 share the `files` module. SOAP, HTTP and OData share the pager in `web`.

mod command;
mod files;
mod s3;
mod sftp;
mod unpack;
mod web;

use std::collections::BTreeMap;
use std::path::Path;

use bydawn_apis::{NetSuiteSource, SalesforceSource};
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
    /// Files in a bucket of Amazon S3, or of a server that speaks its protocol.
    S3(Box<s3::S3Settings>),
    /// A SOQL query to a Salesforce org.
    Salesforce(Box<SalesforceSource>),
    /// A SuiteQL query to a NetSuite account.
    Netsuite(Box<NetSuiteSource>),
    /// A SOAP 1.1 or 1.2 service.
    Soap(Box<web::SoapSettings>),
    /// Any web address that gives JSON, XML or CSV.
    Http(Box<web::RestSettings>),
    /// An entity set of an OData v2 or v4 service.
    Odata(Box<web::OdataSettings>),
    /// A query of a database.
    Sql(Box<bydawn_sql::QuerySettings>),
    /// The standard output of a program, such as a Singer tap.
    Command(Box<command::CommandSettings>),
}

impl SourceSettings {
    /// Gives the environment's variables to a source that reads them itself.
    pub fn inheriting(mut self, variables: impl FnOnce() -> BTreeMap<String, String>) -> Self {
        if let Self::S3(settings) = &mut self {
            settings.inherit(variables());
        }
        self
    }

    /// Gives the values that `${…}` stood for to a source that shows another program's words, which may repeat them.
    pub fn hiding(mut self, substituted: &[String]) -> Self {
        if let Self::Command(settings) = &mut self {
            settings.hide(substituted);
        }
        self
    }

    /// Checks the settings. Paths are relative to `folder`, and the scope of `mistakes` is `[source]`.
    pub fn load(self, folder: &Path, mistakes: &mut Mistakes) -> Option<Box<dyn Source>> {
        let before = mistakes.found().len();
        let source: Box<dyn Source> = match self {
            Self::File(settings) => Box::new(settings.load(folder, mistakes)?),
            Self::Sftp(settings) => Box::new(settings.load(folder, mistakes)?),
            Self::S3(settings) => Box::new(settings.load(folder, mistakes)?),
            Self::Salesforce(settings) => settings.load(folder, mistakes)?,
            Self::Netsuite(settings) => settings.load(folder, mistakes)?,
            Self::Soap(settings) => Box::new(settings.load(folder, mistakes)?),
            Self::Http(settings) => Box::new(settings.load(folder, mistakes)?),
            Self::Odata(settings) => Box::new(settings.load(folder, mistakes)?),
            Self::Sql(settings) => Box::new(settings.load(folder, mistakes)?),
            Self::Command(settings) => Box::new(settings.load(folder, mistakes)?),
        };
        (mistakes.found().len() == before).then_some(source)
    }

    /// Whether a night may have no file, which is safe only in a feed of changes.
    pub fn allows_empty(&self) -> bool {
        match self {
            Self::File(settings) => settings.files().allows_empty(),
            Self::Sftp(settings) => settings.files().allows_empty(),
            Self::S3(settings) => settings.files().allows_empty(),
            _ => false,
        }
    }

    /// The default for `[format] records`, where the kind of source fixes it.
    pub fn records_path(&self) -> Option<&str> {
        match self {
            Self::Odata(settings) => Some(settings.records_path()),
            Self::Salesforce(_) => Some(SalesforceSource::RECORDS),
            Self::Netsuite(_) => Some(NetSuiteSource::RECORDS),
            _ => None,
        }
    }
}
