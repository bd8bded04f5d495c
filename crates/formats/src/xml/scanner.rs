//! Finds the records of an XML document, and the context of each.

use std::io::Read;
use std::sync::Arc;

use bydawn_core::Result;
use bydawn_core::format::{Origin, SourceText};

use super::namespaces::Namespaces;
use super::path::Path;
use super::statistics::Statistics;
use super::walker::Walker;
use crate::blocks::Scanner;
use crate::context::RecordContext;
use crate::options::Options;

pub(crate) struct XmlScanner<R> {
    walker: Walker<R>,
    /// Gathered until a record is found, to tell an empty list from a wrong `records` path.
    statistics: Option<Statistics>,
    origin: Option<Origin>,
    /// Whether the job's paths have prefixes, so that every namespace matters.
    has_prefixes: bool,
    namespaces: Namespaces,
    /// The stored form of `namespaces`.
    context: Arc<str>,
}

impl<R: Read> XmlScanner<R> {
    pub fn new(body: R, records: Option<Path>, has_prefixes: bool, options: &Options) -> Result<Self> {
        Ok(Self {
            walker: Walker::new(body, records, options)?,
            statistics: Some(Statistics::default()),
            origin: None,
            has_prefixes,
            namespaces: Namespaces::new(),
            context: RecordContext::Xml { namespaces: Namespaces::new() }.to_stored(),
        })
    }

    pub(super) fn namespaces(&self) -> &Namespaces {
        &self.namespaces
    }
}

impl<R: Read> Scanner for XmlScanner<R> {
    fn advance(&mut self) -> Result<bool> {
        let Some(start) = self.walker.reach_record(&mut self.statistics)? else {
            if let Some(statistics) = &self.statistics {
                statistics.accept_as_empty(self.walker.records())?;
            }
            return Ok(false);
        };
        self.statistics = None;
        self.origin = Some(self.walker.take_record(start)?);
        if let Some(namespaces) = self.walker.namespaces_if_touched(self.has_prefixes)
            && namespaces != self.namespaces
        {
            self.namespaces = namespaces.clone();
            self.context = RecordContext::Xml { namespaces }.to_stored();
        }
        Ok(true)
    }

    fn record(&self) -> SourceText<'_> {
        SourceText { text: self.walker.record(), line: None, origin: self.origin }
    }

    fn context(&self) -> &Arc<str> {
        &self.context
    }
}
