//! A query whose result comes in pages, as a [`Source`].

use bydawn_core::source::{Earlier, Part, Source, Spool};
use bydawn_core::{Context, OrFail, Result, Retry, SinceUse};
use indexmap::IndexMap;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use crate::query_text::QueryText;

/// A record's members, as they were spelt.
pub type Members = IndexMap<String, Box<RawValue>>;

/// How far a read has come.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Progress {
    pub pages: u32,
    pub records: u64,
    /// How many records the service has said that there are.
    pub total: Option<u64>,
    /// Where the next page begins, in the service's terms. `None` before the first page and after the last.
    pub next: Option<String>,
}

pub struct Page {
    pub records: Vec<Members>,
    pub total: Option<u64>,
    /// `None` only if the result is known to have been read whole.
    pub next: Option<String>,
}

/// What differs from service to service.
pub trait Pages: Send {
    /// The name under which a part has its records, which is the service's own.
    const RECORDS: &'static str;

    fn page(&self, cx: &Context, query: &str, progress: &Progress) -> Result<Page>;
}

pub struct QuerySource<P> {
    pub pages: P,
    pub query: QueryText,
    pub description: String,
    pub retry: Retry,
    pub progress: Progress,
}

impl<P: Pages> Source for QuerySource<P> {
    fn describe(&self) -> String {
        self.description.clone()
    }

    fn retry(&self) -> Retry {
        self.retry
    }

    fn nights_asked_for(&self) -> Option<u16> {
        self.query.template().days_back().map(|days| days.max(1))
    }

    fn since_use(&self) -> SinceUse {
        self.query.template().since_use()
    }

    fn check(&mut self, cx: &Context) -> Result<String> {
        let Page { records, total, .. } = self.pages.page(cx, &self.query.fill(cx), &Progress::default())?;
        Ok(match total.unwrap_or(records.len() as u64) {
            1 => "the query finds 1 record".into(),
            found => format!("the query finds {found} records"),
        })
    }

    fn start(&mut self, _: &Context, _: Earlier<'_>) -> Result<()> {
        self.progress = Progress::default();
        Ok(())
    }

    fn resume(&mut self, _: &Context, _: Earlier<'_>, fetched: &[Part]) -> Result<bool> {
        let progress = fetched.last().and_then(|part| serde_json::from_str(&part.bookmark).ok());
        Ok(progress.map(|progress| self.progress = progress).is_some())
    }

    fn fetch(&mut self, cx: &Context, spool: &mut dyn Spool) -> Result<Option<Part>> {
        const DOING: &str = "storing a page";
        if self.progress.pages > 0 && self.progress.next.is_none() {
            return Ok(None);
        }
        let name = format!("page {}", self.progress.pages + 1);
        let page = self.pages.page(cx, &self.query.fill(cx), &self.progress).map_err(|error| error.context(&name))?;
        let body = serde_json::to_vec(&IndexMap::from([(P::RECORDS, &page.records)])).or_fail(DOING)?;
        spool.receive("page.json", &mut &body[..])?;
        let progress = Progress {
            pages: self.progress.pages + 1,
            records: self.progress.records + page.records.len() as u64,
            total: self.progress.total.or(page.total),
            next: page.next,
        };
        let bookmark = serde_json::to_string(&progress).or_fail(DOING)?;
        self.progress = progress;
        Ok(Some(Part {
            name,
            one_of_many: true,
            is_page: true,
            total: self.progress.total,
            bookmark,
            ..Part::default()
        }))
    }
}
