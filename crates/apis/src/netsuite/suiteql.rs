//! Reading records with SuiteQL.

use std::collections::BTreeSet;

use bydawn_core::target::{Found, KeyPage, Mode};
use bydawn_core::{Cell, Column, Context, Error, ErrorKind, Kind, Result, Row, RowBuf, Rows};
use bydawn_net::http::{Request, Response};
use serde::Deserialize;
use serde_json::json;

use super::account::Account;
use super::error_reply::ErrorReply;
use super::record_type::RecordType;
use super::{external_id, items, sublist};
use crate::common::{self, LARGEST_REPLY, query_body};
use crate::json::{self, Record};
use crate::keys::{KeyIndex, KeyKind, key_of, read_runs, runs};
use crate::lists;
use crate::spelling::canonical;

/// The most rows on a page, and the most terms in a list.
const PAGE: usize = 1000;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Page<'a> {
    #[serde(borrow)]
    items: Vec<Record<'a>>,
    has_more: bool,
}

/// A column as an expression that does not depend on the user's date format or time zone.
fn expression(name: &str, kind: Kind) -> String {
    match kind {
        Kind::Date => format!("TO_CHAR({name}, 'YYYY-MM-DD')"),
        Kind::Datetime => {
            format!("REPLACE(TO_CHAR(SYS_EXTRACT_UTC({name}), 'YYYY-MM-DD HH24:MI:SS'), ' ', 'T') || 'Z'")
        }
        _ => name.to_owned(),
    }
}

/// What [`expression`] gives for a value. `None` if no column of that kind can hold it.
fn literal(kind: Kind, value: &str) -> Option<String> {
    let value = canonical(kind, value)?;
    Some(match kind {
        Kind::Integer | Kind::Decimal => value.into_owned(),
        Kind::Boolean => if value == "true" { "'T'" } else { "'F'" }.into(),
        _ => format!("'{}'", value.replace('\'', "''")),
    })
}

impl RecordType {
    /// Selects what a handle is made of, the key as `k0`, `k1`… and `columns` as `c0`, `c1`…
    fn select(&self, columns: &[Column]) -> String {
        let mut terms = vec!["id".to_owned()];
        terms.extend((self.write.mode == Mode::Upsert).then(|| "externalid".into()));
        terms.extend(self.holds_items().then(|| "itemtype".into()));
        terms.extend(self.schema().item_columns.iter().map(ToString::to_string));
        for (prefix, columns) in [('k', &self.write.key[..]), ('c', columns)] {
            let aliased = |(n, column): (usize, &Column)| {
                format!("{} AS {prefix}{n}", expression(self.column_name(&column.name), self.kind(column)))
            };
            let is_readable = |(_, column): &(usize, &Column)| {
                !self.schema().unreadable.contains(&column.name) && common::nested(&self.write, &column.name).is_none()
            };
            terms.extend(columns.iter().enumerate().filter(is_readable).map(aliased));
        }
        format!("SELECT {} FROM {}", terms.join(", "), self.table())
    }

    /// The text of the column that was selected under `alias`.
    fn text(&self, row: &Record<'_>, alias: &str, column: &Column) -> Option<String> {
        // A check box that was never set is null, and shows as unchecked.
        row.text(alias).or_else(|| (self.kind(column) == Kind::Boolean).then(|| "F".into()))
    }

    fn key(&self, row: &Record<'_>, kinds: &[KeyKind]) -> RowBuf {
        key_of(kinds, self.write.key.iter().enumerate().map(|(n, column)| self.text(row, &format!("k{n}"), column)))
    }

    fn values(&self, row: &Record<'_>, columns: &[Column]) -> RowBuf {
        json::row(columns.iter().enumerate().map(|(n, column)| {
            if column.list {
                let ids = row.text(&format!("c{n}"));
                return (
                    Kind::Json,
                    ids.map(|ids| {
                        lists::from_elements(column.kind, ids.split(',').map(str::trim).filter(|id| !id.is_empty()))
                    }),
                );
            }
            let kind = if self.kind(column) == Kind::Boolean { Kind::Boolean } else { column.kind };
            (kind, self.text(row, &format!("c{n}"), column))
        }))
    }

    /// `TYPE/ID`, and then `/eid` if the record has the external id that its key gives, and can be addressed by it.
    fn handle(&self, id: i64, row: &Record<'_>, key: Row<'_>) -> String {
        let own_type = items::record_type(row);
        let record_type = own_type.as_deref().unwrap_or(&self.write.to);
        let derived = external_id::of(&self.write, key);
        let ours = record_type.eq_ignore_ascii_case(&self.write.to)
            && external_id::objection(&derived).is_none()
            && row.text("externalid").is_some_and(|id| id.eq_ignore_ascii_case(&derived));
        format!("{record_type}/{id}{}", if ours { "/eid" } else { "" })
    }
}

/// Asks for the first page of a query. Any status is `Ok`.
pub fn suiteql(account: &Account, cx: &Context, query: &str) -> Result<Response> {
    let url = common::below(&account.root, &format!("query/v1/suiteql?limit={PAGE}&offset=0"));
    let request = Request::post(url).header("prefer", "transient").json(&json!({ "q": query }));
    account.client.send(cx, &request.interruptible())
}

/// Whether the table has a row, or else why NetSuite will not select these columns from it.
pub fn probe(account: &Account, cx: &Context, record_type: &RecordType, columns: &[Column]) -> Result<Result<bool>> {
    let names = columns.iter().map(|column| record_type.column_name(&column.name));
    let terms: String = names.enumerate().map(|(n, name)| format!(", {name} AS c{n}")).collect();
    let query = format!("SELECT id{terms} FROM {} FETCH FIRST 1 ROWS ONLY", record_type.table());
    let mut response = suiteql(account, cx, &query)?;
    if response.is_success() {
        let body = response.bytes(LARGEST_REPLY)?;
        return Ok(Ok(!json::parse::<Page>(&body, "the result of a query")?.items.is_empty()));
    }
    let status = response.status();
    let error = ErrorReply::read(response).explained();
    if status == 400 && error.kind() == ErrorKind::Lasting { Ok(Err(error)) } else { Err(error) }
}

/// Gives the rows of one page, and returns the id after which the next begins.
///
/// Paging by id, and not by offset, is what gets past SuiteQL's limit of 100,000 rows a query.
fn page(
    account: &Account,
    cx: &Context,
    query: &str,
    after: Option<i64>,
    mut each: impl FnMut(i64, &Record<'_>),
) -> Result<Option<i64>> {
    let onward = after.map(|id| format!(" AND id > {id}")).unwrap_or_default();
    let response = suiteql(account, cx, &format!("{query}{onward} ORDER BY id"))?;
    if !response.is_success() {
        return Err(ErrorReply::read(response).explained().context("looking up records with SuiteQL"));
    }
    let body = query_body(response)?;
    let page: Page = json::parse(&body, "the result of a query")?;
    let mut last = after;
    for row in &page.items {
        let id = row.text("id").and_then(|id| id.parse().ok());
        each(id.ok_or_else(|| Error::passing("the result of a query has a row without an id"))?, row);
        last = id;
    }
    if page.has_more && last <= after {
        return Err(Error::passing("the result of a query breaks off before its end"));
    }
    Ok(last.filter(|_| page.has_more))
}

fn read(account: &Account, cx: &Context, of: &RecordType, keys: &Rows, columns: &[Column]) -> Result<Vec<Found>> {
    let kinds = of.key_kinds();
    if columns.iter().any(|column| of.schema().unreadable.contains(&column.name)) {
        of.schema().warning.get_or_init(|| log::warn!("{}", of.unreadable_warning().unwrap_or_default()));
    }
    // Text can be long, so it is read in smaller groups to bound the memory that a reply takes.
    let most = if columns.iter().any(|column| matches!(column.kind, Kind::Text | Kind::Json)) { 200 } else { PAGE };
    read_runs(runs(keys.iter().map(|key| key.packed().len()), most, 40_000), |run, found| {
        let among = |(n, column): (usize, &Column)| {
            let values = run.clone().filter_map(|place| keys.get(place).nth(n)?.value());
            let literals: BTreeSet<String> = values.filter_map(|value| literal(kinds[n].target, value)).collect();
            let term = expression(of.column_name(&column.name), kinds[n].target);
            let fold =
                |text: &String| if external_id::is_column(column) { format!("UPPER({text})") } else { text.clone() };
            let list = literals.iter().map(fold).collect::<Vec<_>>().join(", ");
            (!list.is_empty()).then(|| format!("{} IN ({list})", fold(&term)))
        };
        let Some(filter) = of.write.key.iter().enumerate().map(among).collect::<Option<Vec<_>>>() else {
            return Ok(());
        };
        let query = format!("{} WHERE {}", of.select(columns), filter.join(" AND "));
        let index = KeyIndex::new(of.key_rule(), run.map(|place| (place, keys.get(place))));
        let mut answer = |id, row: &Record<'_>| {
            let key = of.key(row, &kinds);
            index.answer(found, &key, &of.handle(id, row, key.row()), &of.values(row, columns));
        };
        let mut after = page(account, cx, &query, None, &mut answer)?;
        while after.is_some() {
            after = page(account, cx, &query, after, &mut answer)?;
        }
        Ok(())
    })
}

/// As [`read`], with the lines of the sublists among the `columns`. Those cost a call for each record and sublist.
pub fn read_with_sublists(
    account: &Account,
    cx: &Context,
    of: &RecordType,
    keys: &Rows,
    columns: &[Column],
) -> Result<Vec<Found>> {
    // A call that fails repeats those before it, so they are few.
    const MOST_RECORDS: usize = 20;
    let sublists: Vec<_> = columns.iter().map(|column| common::nested(&of.write, &column.name)).collect();
    if sublists.iter().all(Option::is_none) {
        return read(account, cx, of, keys, columns);
    }
    let mut first = Rows::default();
    keys.iter().take(MOST_RECORDS).for_each(|key| first.push(&key));
    let mut found = read(account, cx, of, &first, columns)?;
    for row in &mut found {
        let Found::Row { handle, values } = row else { continue };
        let mut whole = RowBuf::default();
        for (cell, nested) in values.row().zip(&sublists) {
            let lines =
                nested.map(|nested| sublist::read(account, cx, handle.trim_end_matches("/eid"), nested)).transpose()?;
            whole.push(lines.as_deref().map_or(cell, Cell::Value));
        }
        *values = whole;
    }
    Ok(found)
}

pub fn active_keys(account: &Account, cx: &Context, of: &RecordType, after: Option<&str>) -> Result<KeyPage> {
    let active = common::flag_column(&of.write).zip(of.write.active_flag.as_ref()).and_then(|(column, flag)| {
        let name = of.column_name(&column.name);
        let kind = of.stored_kind(&column);
        let term = if kind == Kind::Boolean { format!("COALESCE({name}, 'F')") } else { expression(name, kind) };
        Some(format!("{term} = {}", literal(kind, &flag.active.value)?))
    });
    if active.is_none() && of.write.active_flag.is_some() {
        return Err(Error::lasting("`deactivate.active` is no value of its field"));
    }
    let mut terms = Vec::from_iter(active);
    terms.extend(of.write.key.iter().map(|column| format!("{} IS NOT NULL", of.column_name(&column.name))));
    let query = format!("{} WHERE {}", of.select(&[]), terms.join(" AND "));
    let kinds = of.key_kinds();
    let mut keys = Rows::default();
    let after = after.and_then(|id| id.parse().ok());
    let next = page(account, cx, &query, after, |_, row| keys.push(&of.key(row, &kinds).row()))?;
    Ok(KeyPage { keys, next: next.map(|id| id.to_string()) })
}
