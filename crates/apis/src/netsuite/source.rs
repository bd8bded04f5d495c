//! A SuiteQL query as a source.
//!
//! Paging by offset ends at 100,000 rows, and shifts when rows change meanwhile. So a result of more than one page is
//! read in the order of a column, each page from the value at which the last one ended.

use std::path::Path;

use bydawn_core::settings::Mistakes;
use bydawn_core::source::Source;
use bydawn_core::{Context, Error, Result, Retry};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::value::RawValue;

use super::account::Account;
use super::error_reply::ErrorReply;
use super::login::AccountSettings;
use super::suiteql::suiteql;
use crate::common::{is_identifier, query_body};
use crate::json;
use crate::query_source::{Members, Page, Pages, Progress, QuerySource};
use crate::query_text::{Language, QueryText};

/// A SuiteQL query to a NetSuite account.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
pub struct NetSuiteSource {
    #[serde(flatten)]
    account: AccountSettings,
    /// The query, in SuiteQL. It may hold `{{since}}` and `{{night}}`, which become text.
    query: String,
    /// The column of the result by which more than 1000 rows are paged. It holds a whole number, which up to 999 rows may
    /// share. Default: `"id"`.
    page_by: Option<String>,
    /// How a failed page is tried again.
    #[serde(default)]
    retry: Retry,
}

impl NetSuiteSource {
    /// The default for `[format] records`.
    pub const RECORDS: &str = SuiteQl::RECORDS;

    /// Checks the settings. Paths are relative to `folder`, and the scope of `mistakes` is `[source]`.
    pub fn load(self, folder: &Path, mistakes: &mut Mistakes) -> Option<Box<dyn Source>> {
        let page_by = self.page_by.as_deref().unwrap_or("id").to_lowercase();
        if !is_identifier(&page_by) {
            mistakes.note(&["page_by"], "expected the name of one of the result's columns");
        }
        let query = QueryText::load(&self.query, Language::SuiteQl, mistakes);
        let account = self.account.load(folder, mistakes)?;
        let query = query?;
        let description =
            format!("NetSuite {} (query {})", account.id, query.digest((&page_by, account.root.as_str())));
        let pages = SuiteQl { account, page_by, columns: query.column_names() };
        Some(Box::new(QuerySource { pages, query, description, retry: self.retry, progress: Progress::default() }))
    }
}

struct SuiteQl {
    account: Account,
    page_by: String,
    /// Those that the query names.
    columns: Vec<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct QueryResult {
    items: Vec<Members>,
    has_more: bool,
    total_results: Option<u64>,
}

impl SuiteQl {
    /// The first page of a query.
    fn ask(&self, cx: &Context, query: &str) -> Result<QueryResult> {
        let response = suiteql(&self.account, cx, query)?;
        if !response.is_success() {
            return Err(ErrorReply::read(response).explained());
        }
        let mut result: QueryResult = json::parse(&query_body(response)?, "the result of a query")?;
        result.has_more |= result.total_results.is_some_and(|total| total > result.items.len() as u64);
        if result.has_more && result.items.is_empty() {
            return Err(Error::passing("the result of the query breaks off before its end"));
        }
        Ok(result)
    }

    fn unpageable(&self, why: &str) -> Error {
        Error::lasting(format!("the result has more than one page, and `{}` {why}", self.page_by)).with_hint(
            "Select a column that has another whole number in each row, and name it in `page_by` under [source]",
        )
    }

    /// Each row's value of the column by which it is paged.
    fn positions(&self, rows: &[Members]) -> Result<Vec<i64>> {
        let position = |row: &Members| {
            let text = row.get(&self.page_by)?.get().trim_matches('"');
            text.parse().ok().filter(|number: &i64| number.to_string() == text)
        };
        rows.iter()
            .map(position)
            .collect::<Option<_>>()
            .ok_or_else(|| self.unpageable("is not a whole number in every row"))
    }

    /// The rows from the position `from` on, and the position of the first that they leave out.
    fn ordered(&self, cx: &Context, query: &str, from: Option<i64>) -> Result<(Vec<Members>, Option<i64>)> {
        let column = &self.page_by;
        // A row with no position is asked for too, so that it fails the read and is not passed over.
        let onward = from.map(|from| format!(" WHERE {column} >= {from} OR {column} IS NULL")).unwrap_or_default();
        let mut result = self.ask(cx, &format!("SELECT * FROM (\n{query}\n){onward} ORDER BY {column}"))?;
        let positions = self.positions(&result.items)?;
        if !from.iter().chain(&positions).is_sorted() {
            return Err(self.unpageable("does not come in the order of its numbers"));
        }
        let Some(&last) = positions.last().filter(|_| result.has_more) else { return Ok((result.items, None)) };
        // The page may end among rows that share a position, so those are left to the next.
        result.items.truncate(positions.partition_point(|&position| position < last));
        if result.items.is_empty() {
            return Err(self.unpageable("is the same in a whole page of rows"));
        }
        Ok((result.items, Some(last)))
    }
}

impl Pages for SuiteQl {
    const RECORDS: &'static str = "items";

    fn page(&self, cx: &Context, query: &str, progress: &Progress) -> Result<Page> {
        let mut total = None;
        let (mut records, next) = match progress.next.as_ref().and_then(|from| from.parse().ok()) {
            Some(from) => self.ordered(cx, query, Some(from))?,
            None => match self.ask(cx, query)? {
                QueryResult { items, has_more: false, .. } => (items, None),
                QueryResult { items, total_results, .. } => {
                    total = total_results;
                    self.positions(&items)?;
                    self.ordered(cx, query, None)?
                }
            },
        };
        for record in &mut records {
            record.shift_remove("links");
            // SuiteQL leaves a null out, which would look like a field that the feed has lost.
            for column in &self.columns {
                if !record.contains_key(column) {
                    record.insert(column.clone(), RawValue::NULL.to_owned());
                }
            }
        }
        Ok(Page { records, total, next: next.map(|position| position.to_string()) })
    }
}
