//! Finds the records of an XML document, and the context of each.

use std::io::Read;
use std::sync::Arc;

use bydawn_core::Result;
use bydawn_core::format::{Origin, SourceText};

use super::excerpts::Excerpts;
use super::namespaces::Namespaces;
use super::nesting::Xml;
use super::path::Path;
use super::statistics::Statistics;
use super::walker::Walker;
use crate::blocks::Scanner;
use crate::context::RecordContext;
use crate::limits::Limits;
use crate::options::Options;
use crate::outer::Ancestry;
use crate::picker::Picker;

pub(crate) struct XmlScanner<R> {
    walker: Walker<R>,
    /// Gathered until a record is found, to tell an empty list from a wrong `records` path.
    statistics: Option<Statistics>,
    /// Set if the job reads values outside the records.
    excerpts: Option<Excerpts>,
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
            excerpts: None,
            origin: None,
            has_prefixes,
            namespaces: Namespaces::new(),
            context: RecordContext::Xml { namespaces: Namespaces::new(), ancestors: false }.to_stored(),
        })
    }

    pub fn keeping_excerpts(self, picker: &Picker<Xml>, limits: Limits) -> Self {
        Self { excerpts: Some(Excerpts::new(picker.outer_names(), picker.whole_names(), limits)), ..self }
    }

    pub(super) fn namespaces(&self) -> &Namespaces {
        &self.namespaces
    }
}

impl<R: Read> Ancestry for XmlScanner<R> {
    fn ancestor(&mut self, level: usize) -> Option<(u64, u64)> {
        self.excerpts.as_mut()?.ancestor(level)
    }

    fn excerpt(&self, ancestor: u64) -> Result<String> {
        self.excerpts.as_ref().map_or(Ok(String::new()), |excerpts| excerpts.excerpt(ancestor))
    }

    fn take_ended(&mut self) -> Result<Vec<(u64, String)>> {
        self.excerpts.as_mut().map_or(Ok(Vec::new()), Excerpts::take_ended)
    }
}

impl<R: Read> Scanner for XmlScanner<R> {
    fn advance(&mut self) -> Result<bool> {
        let Some(start) = self.walker.reach_record(&mut (&mut self.statistics, &mut self.excerpts))? else {
            if let Some(statistics) = &self.statistics {
                statistics.accept_as_empty(self.walker.records())?;
            }
            return Ok(false);
        };
        self.statistics = None;
        self.excerpts.iter_mut().for_each(Excerpts::leave_out);
        self.origin = Some(self.walker.take_record(start)?);
        if let Some(namespaces) = self.walker.namespaces_if_touched(self.has_prefixes)
            && namespaces != self.namespaces
        {
            self.namespaces = namespaces.clone();
            self.context = RecordContext::Xml { namespaces, ancestors: false }.to_stored();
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
