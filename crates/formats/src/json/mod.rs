//! JSON and JSON Lines. Each record is parsed into a `Tape`, and a [`Plan`] picks the job's values out of it.

mod document;
mod lines;
mod outline;
pub(crate) mod path;
mod plan;
mod tape;
mod view;

use std::borrow::Cow;
use std::io::Read;

use bydawn_core::Result;
use bydawn_core::format::{RawRecord, Reader, Survey};

use self::document::Document;
use self::lines::Lines;
pub(crate) use self::outline::{find_records, leaves};
use self::path::Path;
use self::plan::Plan;
use self::view::View;
use crate::loaded::Options;
use crate::survey::{Tally, parse_probes};

/// Where the records are.
#[derive(Clone)]
pub(crate) enum Layout {
    Array(Path),
    Lines,
}

enum Records<R> {
    Array(Document<R>),
    Lines(Lines<R>),
}

impl<R: Read> Records<R> {
    fn new(body: R, layout: Layout, options: &Options) -> Result<Self> {
        let window = options.window(body)?;
        Ok(match layout {
            Layout::Array(path) => Self::Array(Document::new(window, path)),
            Layout::Lines => Self::Lines(Lines::new(window)),
        })
    }

    fn advance(&mut self) -> Result<bool> {
        match self {
            Self::Array(document) => document.next_record(),
            Self::Lines(lines) => lines.next_record(),
        }
    }

    fn view(&self) -> View<'_> {
        match self {
            Self::Array(document) => document.view(),
            Self::Lines(lines) => lines.view(),
        }
    }

    fn is_broken(&self) -> bool {
        matches!(self, Self::Lines(lines) if lines.fault.is_some())
    }
}

pub(crate) struct JsonReader<R> {
    records: Records<R>,
    plan: Plan,
}

impl<R: Read> JsonReader<R> {
    pub fn new(body: R, layout: Layout, fields: Vec<Path>, options: &Options) -> Result<Self> {
        Ok(Self { records: Records::new(body, layout, options)?, plan: Plan::new(fields) })
    }
}

impl<R: Read + Send> Reader for JsonReader<R> {
    fn next(&mut self, record: &mut RawRecord) -> Result<bool> {
        if !self.records.advance()? {
            return Ok(false);
        }
        if self.records.is_broken() {
            record.reset(self.plan.inputs());
        } else {
            self.plan.fill(self.records.view(), record);
        }
        if let Records::Lines(lines) = &mut self.records {
            record.line = Some(lines.line);
            record.fault = lines.fault.take().or(record.fault.take());
        }
        Ok(true)
    }

    fn original(&self) -> Cow<'_, str> {
        self.records.view().text.into()
    }
}

pub(crate) fn survey(body: impl Read, layout: Layout, probes: &[String], options: &Options) -> Result<Survey> {
    let (mut records, mut tally) = (Records::new(body, layout, options)?, Tally::default());
    if let Records::Array(document) = &mut records {
        document.probes = parse_probes(probes, path::parse)?.into_iter().map(|probe| (probe, Vec::new())).collect();
    }
    while records.advance()? {
        tally.add(records.view().text);
    }
    let found = match records {
        Records::Array(document) => document.probes.into_iter().map(|(_, found)| found).collect(),
        Records::Lines(_) => vec![Vec::new(); probes.len()],
    };
    Ok(tally.finish(String::new(), found))
}
