//! A SOQL query as a source, read through the REST API's cursor.

use std::path::Path;

use bydawn_core::settings::Mistakes;
use bydawn_core::source::Source;
use bydawn_core::{Context, Error, ErrorKind, OrFail, Result, Retry};
use bydawn_net::http::{Request, percent_encode};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::value::{RawValue, to_raw_value};

use super::login::OrgSettings;
use super::org::{CursorExpired, Org};
use crate::common::{LARGEST_REPLY, ReplyTooLarge, query_body};
use crate::json;
use crate::query_source::{Members, Page, Pages, Progress, QuerySource};
use crate::query_text::{Language, QueryText};

/// A SOQL query to a Salesforce org.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
pub struct SalesforceSource {
    #[serde(flatten)]
    org: OrgSettings,
    /// The query, in SOQL. It may hold `{{since}}` and `{{night}}`, without quotes.
    query: String,
    /// Also lists archived rows and those in the recycle bin, which have `IsDeleted` set. Default: `false`.
    #[serde(default)]
    include_deleted: bool,
    /// The most records on a page, from 200 to 2000. Default: 2000.
    page_size: Option<u16>,
    /// How a failed page is tried again.
    #[serde(default)]
    retry: Retry,
}

impl SalesforceSource {
    /// The default for `[format] records`.
    pub const RECORDS: &str = Soql::RECORDS;

    /// Checks the settings. Paths are relative to `folder`, and the scope of `mistakes` is `[source]`.
    pub fn load(self, folder: &Path, mistakes: &mut Mistakes) -> Option<Box<dyn Source>> {
        if self.page_size.is_some_and(|size| !(200..=2000).contains(&size)) {
            mistakes.note(&["page_size"], "expected 200 to 2000");
        }
        let query = QueryText::load(&self.query, Language::Soql, mistakes);
        let org = self.org.load(folder, mistakes)?;
        let query = query?;
        let route = if self.include_deleted { "queryAll" } else { "query" };
        let description = format!("Salesforce {} (query {})", org.origin(), query.digest(route));
        let pages = Soql { org, route, page_size: self.page_size, relationships: query.child_relationships() };
        Some(Box::new(QuerySource { pages, query, description, retry: self.retry, progress: Progress::default() }))
    }
}

struct Soql {
    org: Org,
    route: &'static str,
    page_size: Option<u16>,
    /// Those whose children the query selects.
    relationships: Vec<String>,
}

/// A page of a query's result, or of one record's children.
#[derive(Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct QueryResult {
    total_size: u64,
    done: bool,
    #[serde(skip_serializing)]
    next_records_url: Option<String>,
    records: Vec<Members>,
}

impl QueryResult {
    /// The path of the next page. `own` is this page's.
    fn next(&self, own: &str) -> Result<Option<String>> {
        match &self.next_records_url {
            None if self.done => Ok(None),
            Some(next) if next != own && next.starts_with("/services/data/") => Ok(Some(next.clone())),
            _ => Err(Error::passing("the result of the query breaks off before its end")),
        }
    }
}

impl Soql {
    fn get(&self, cx: &Context, path: &str) -> Result<QueryResult> {
        let mut request = Request::get(self.org.url(cx, path)?).interruptible();
        if let Some(size) = self.page_size {
            request = request.header("sforce-query-options", format!("batchSize={size}"));
        }
        let body =
            self.org.success(self.org.send(cx, &request)?).and_then(query_body).map_err(|error| match error {
                _ if error.source_as::<CursorExpired>().is_some() => error.with_kind(ErrorKind::StartOver),
                _ if error.source_as::<ReplyTooLarge>().is_some() => {
                    error.with_hint("Lower `page_size` under [source]")
                }
                _ => error,
            })?;
        json::parse(&body, "the result of a query")
    }

    /// Makes each of a record's lists of children whole. Salesforce cuts a long one, and gives null for an empty one.
    fn complete_children(&self, cx: &Context, record: &mut Members) -> Result<()> {
        let is_list = |name: &str| self.relationships.iter().any(|other| other.eq_ignore_ascii_case(name));
        for (name, value) in record.iter_mut().filter(|(name, _)| is_list(name)) {
            *value = self.children(cx, value).map_err(|error| error.context(format_args!("reading `{name}`")))?;
        }
        Ok(())
    }

    fn children(&self, cx: &Context, given: &RawValue) -> Result<Box<RawValue>> {
        let first: Option<QueryResult> = json::parse(given.get().as_bytes(), "a list of children")?;
        let mut all = first.unwrap_or(QueryResult { done: true, ..QueryResult::default() });
        let mut next = all.next("")?;
        let mut bytes = 0;
        while let Some(path) = next {
            let mut more = self.get(cx, &path)?;
            next = more.next(&path)?;
            bytes += more.records.iter().flatten().map(|(name, value)| name.len() + value.get().len()).sum::<usize>();
            if bytes as u64 > LARGEST_REPLY.0 {
                return Err(Error::lasting(format!("one record's children are larger than {LARGEST_REPLY}")));
            }
            all.records.append(&mut more.records);
        }
        if (all.records.len() as u64) < all.total_size {
            return Err(miscounted(all.records.len() as u64, all.total_size));
        }
        all.records.iter_mut().try_for_each(|child| self.complete_children(cx, child))?;
        to_raw_value(&QueryResult { done: true, ..all }).or_fail("storing a list of children")
    }
}

/// A row that is deleted while a cursor is open is left out of its pages, so another read may well add up.
fn miscounted(read: u64, total: u64) -> Error {
    Error::new(ErrorKind::StartOver, format!("Salesforce announced {total} records, and gave {read}"))
}

impl Pages for Soql {
    const RECORDS: &'static str = "records";

    fn page(&self, cx: &Context, query: &str, progress: &Progress) -> Result<Page> {
        let path = progress.next.clone().unwrap_or_else(|| format!("{}?q={}", self.route, percent_encode(query)));
        let mut result = self.get(cx, &path)?;
        let next = result.next(&path)?;
        let total = progress.total.unwrap_or(result.total_size);
        let read = progress.records + result.records.len() as u64;
        if read > total || (next.is_none() && read < total) {
            return Err(miscounted(read, total));
        }
        result.records.iter_mut().try_for_each(|record| self.complete_children(cx, record))?;
        Ok(Page { records: result.records, total: Some(total), next })
    }
}
