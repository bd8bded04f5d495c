//! Reading rows with SOQL.

use bydawn_core::target::{Found, KeyPage};
use bydawn_core::{Column, Context, Error, Kind, Result, Row, RowBuf, Rows};
use bydawn_net::http::percent_encode;
use serde::Deserialize;

use super::describe::{Object, Path};
use super::org::Org;
use crate::common::{flag_column, query_body};
use crate::json::{self, Record};
use crate::keys::{KeyIndex, KeyKind, key_of, read_runs, runs};
use crate::spelling::canonical;

/// An address may have 16,384 bytes.
const LONGEST_QUERY: usize = 15_000;
const ROOMIEST_REPLY: usize = 4 << 20;
const PAGE: usize = 2000;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Page<'a> {
    #[serde(borrow)]
    records: Vec<Record<'a>>,
    done: bool,
    next_records_url: Option<String>,
}

/// `None` for a value that no field of that kind can hold.
fn literal(kind: Kind, value: &str) -> Option<String> {
    let value = canonical(kind, value)?;
    if kind != Kind::Text {
        return Some(value.into_owned());
    }
    let escaped = value.replace('\\', r"\\").replace('\'', r"\'").replace('"', "\\\"");
    Some(format!("'{}'", escaped.replace('\n', r"\n").replace('\r', r"\r").replace('\t', r"\t")))
}

/// `SELECT … FROM …` for the id, the key and `columns`. Salesforce refuses a field that is named twice.
fn select(object: &Object, columns: &[Column]) -> String {
    let mut terms = vec!["Id".to_owned()];
    for column in object.write.key.iter().chain(columns) {
        let term = match Path::parse(&column.name) {
            Some(Path { object: Some(parent), relationship: Some(relationship), field }) => {
                format!("TYPEOF {relationship} WHEN {parent} THEN {field} END")
            }
            _ => column.name.clone(),
        };
        if !terms.iter().any(|other| other.eq_ignore_ascii_case(&term)) {
            terms.push(term);
        }
    }
    format!("SELECT {} FROM {}", terms.join(","), object.write.to)
}

fn values(record: &Record<'_>, columns: &[Column]) -> RowBuf {
    json::row(columns.iter().map(|column| match Path::parse(&column.name) {
        Some(Path { relationship: Some(link), field, .. }) => (column.kind, record.linked_text(link, field)),
        _ => (column.kind, record.text(&column.name)),
    }))
}

fn key(record: &Record<'_>, object: &Object, kinds: &[KeyKind]) -> RowBuf {
    key_of(kinds, object.write.key.iter().map(|column| record.text(&column.name)))
}

/// Gives each record of a query, with its id.
fn query(org: &Org, cx: &Context, soql: &str, mut each: impl FnMut(String, &Record<'_>)) -> Result<()> {
    let mut path = format!("query?q={}", percent_encode(soql));
    loop {
        let body = query_body(org.success(org.get(cx, &path)?)?)?;
        let page: Page = json::parse(&body, "the result of a query")?;
        page.records.iter().for_each(|record| each(record.text("Id").unwrap_or_default(), record));
        path = match page.next_records_url {
            _ if page.done => return Ok(()),
            Some(next) if next != path => next,
            _ => return Err(Error::passing("the result of a query breaks off before its end")),
        };
    }
}

pub fn read(org: &Org, cx: &Context, object: &Object, keys: &Rows, columns: &[Column]) -> Result<Vec<Found>> {
    let kinds = object.key_kinds();
    let spell = |row: Row<'_>| row.zip(&kinds).map(|(cell, kind)| literal(kind.target, cell.value()?)).collect();
    let literals: Vec<Option<Vec<String>>> = keys.iter().map(spell).collect();
    let select = select(object, columns);
    let room = LONGEST_QUERY.saturating_sub(percent_encode(&select).len());
    let sizes = literals.iter().map(|parts| parts.iter().flatten().map(|part| percent_encode(part).len() + 3).sum());
    let most_rows = ROOMIEST_REPLY / object.schema().width(columns).max(1);
    read_runs(runs(sizes, most_rows, room), |run, found| {
        let asked: Vec<&Vec<String>> = literals[run.clone()].iter().flatten().collect();
        if asked.is_empty() {
            return Ok(());
        }
        let among = |(n, column): (usize, &Column)| {
            let literals: Vec<&str> = asked.iter().map(|parts| &*parts[n]).collect();
            format!("{} IN ({})", column.name, literals.join(","))
        };
        let filter = object.write.key.iter().enumerate().map(among).collect::<Vec<_>>().join(" AND ");
        let index = KeyIndex::new(object.key_rule(), run.map(|place| (place, keys.get(place))));
        query(org, cx, &format!("{select} WHERE {filter}"), |id, record| {
            index.answer(found, &key(record, object, &kinds), &id, &values(record, columns));
        })
    })
}

/// Pages by id, so that no cursor can expire and no row that changes meanwhile shifts the others.
pub fn active_keys(org: &Org, cx: &Context, object: &Object, after: Option<&str>) -> Result<KeyPage> {
    let write = &object.write;
    let active = flag_column(write).zip(write.active_flag.as_ref()).and_then(|(column, flag)| {
        Some(format!("{} = {}", column.name, literal(object.schema().kind(&column), &flag.active.value)?))
    });
    let mut terms = vec![active.ok_or_else(|| Error::lasting("`deactivate.active` is no value of its field"))?];
    terms.extend(write.key.iter().map(|column| format!("{} != null", column.name)));
    terms.extend(after.and_then(|id| literal(Kind::Text, id)).map(|id| format!("Id > {id}")));
    let soql = format!("{} WHERE {} ORDER BY Id LIMIT {PAGE}", select(object, &[]), terms.join(" AND "));
    let kinds = object.key_kinds();
    let mut keys = Rows::default();
    let mut last = None;
    query(org, cx, &soql, |id, record| {
        keys.push(&key(record, object, &kinds).row());
        last = Some(id);
    })?;
    Ok(KeyPage { next: last.filter(|_| keys.len() >= PAGE), keys })
}
