//! The [`Source`] that all databases are behind.

use bydawn_core::source::{Earlier, Part, Source, Spool};
use bydawn_core::{Context, Result, Retry, SinceUse, counted, shorten};

use super::query::Query;
use super::reader::Reader;

pub struct QuerySource {
    reader: Box<dyn Reader>,
    query: Query,
    retry: Retry,
    has_fetched: bool,
}

impl QuerySource {
    pub fn new(reader: Box<dyn Reader>, query: Query, retry: Retry) -> Self {
        Self { reader, query, retry, has_fetched: false }
    }
}

impl Source for QuerySource {
    fn describe(&self) -> String {
        format!("{} (query {:08x})", self.reader.name(), self.query.digest())
    }

    fn retry(&self) -> Retry {
        self.retry
    }

    fn nights_asked_for(&self) -> Option<u16> {
        self.query.days_back().map(|days| days.max(1))
    }

    fn since_use(&self) -> SinceUse {
        self.query.since_use()
    }

    fn check(&mut self, cx: &Context) -> Result<String> {
        cx.meter.count_call();
        let names = self.reader.columns(cx, &self.query)?;
        Ok(format!("the query has {}: {}", counted(names.len() as u64, "column"), shorten(&names.join(", "), 300)))
    }

    fn start(&mut self, _: &Context, _: Earlier<'_>) -> Result<()> {
        self.has_fetched = false;
        Ok(())
    }

    /// The one part is a whole snapshot, so the run goes on with that.
    fn resume(&mut self, _: &Context, _: Earlier<'_>, _: &[Part]) -> Result<bool> {
        self.has_fetched = true;
        Ok(true)
    }

    fn fetch(&mut self, cx: &Context, spool: &mut dyn Spool) -> Result<Option<Part>> {
        if self.has_fetched {
            return Ok(None);
        }
        cx.meter.count_call();
        self.reader.read(cx, &self.query, &mut |body| spool.receive("rows.jsonl", body))?;
        self.has_fetched = true;
        Ok(Some(Part { name: "the query's rows".into(), ..Part::default() }))
    }
}
