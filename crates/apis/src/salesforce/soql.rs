//! Reading rows with SOQL.

use bydawn_core::target::{Found, KeyPage};
use bydawn_core::{Column, Context, Error, Kind, Result, Row, RowBuf, Rows};
use bydawn_net::http::percent_encode;
use indexmap::{IndexMap, IndexSet};
use serde::Deserialize;

use super::describe::{Object, Path};
use super::org::Org;
use crate::common::{flag_column, query_body};
use crate::json::{self, Record};
use crate::keys::{KeyIndex, KeyKind, key_of, read_runs, runs};
use crate::lists;
use crate::spelling::canonical;

/// An address and its headers may together have 16,384 bytes. This is for the query and the login's token.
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

/// `SELECT … FROM …` for the id, the key and `columns`.
///
/// Salesforce refuses a field that is named twice, and a second `TYPEOF` for one relationship.
fn select(object: &Object, columns: &[Column]) -> String {
    fn push_once(terms: &mut Vec<String>, term: &str) {
        if !terms.iter().any(|other| other.eq_ignore_ascii_case(term)) {
            terms.push(term.to_owned());
        }
    }
    let mut terms = vec!["Id".to_owned()];
    let mut polymorphic: IndexMap<String, IndexMap<&str, Vec<String>>> = IndexMap::new();
    for column in object.write.key.iter().chain(columns) {
        match Path::parse(&column.name) {
            Some(Path { object: Some(parent), relationship: Some(relationship), field }) => {
                let known = polymorphic.keys().find(|known| known.eq_ignore_ascii_case(relationship)).cloned();
                let types = polymorphic.entry(known.unwrap_or_else(|| relationship.to_owned())).or_default();
                push_once(types.entry(parent).or_default(), field);
            }
            _ => push_once(&mut terms, &column.name),
        }
    }
    for (relationship, types) in polymorphic {
        let cases: String =
            types.iter().map(|(parent, fields)| format!(" WHEN {parent} THEN {}", fields.join(","))).collect();
        terms.push(format!("TYPEOF {relationship}{cases} END"));
    }
    format!("SELECT {} FROM {}", terms.join(","), object.write.to)
}

/// A parent's field. With an `object`, a parent of another type has none, even if it has a field of that name.
fn parents_text(record: &Record<'_>, object: Option<&str>, link: &str, field: &str) -> Option<String> {
    let parent = record.linked(link)?;
    let own_type = parent.linked_text("attributes", "type");
    let is_other_type = object.zip(own_type).is_some_and(|(wanted, own)| !wanted.eq_ignore_ascii_case(&own));
    parent.text(field).filter(|_| !is_other_type)
}

fn text(record: &Record<'_>, column: &Column) -> Option<String> {
    match Path::parse(&column.name) {
        Some(Path { object, relationship: Some(link), field }) => parents_text(record, object, link, field),
        _ if column.list => Some(lists::from_elements(column.kind, record.text(&column.name)?.split(';'))),
        _ => record.text(&column.name),
    }
}

fn values(record: &Record<'_>, columns: &[Column]) -> RowBuf {
    json::row(columns.iter().map(|column| (column.whole_kind(), text(record, column))))
}

fn key(record: &Record<'_>, object: &Object, kinds: &[KeyKind]) -> RowBuf {
    key_of(kinds, object.write.key.iter().map(|column| text(record, column)))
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
    let room = LONGEST_QUERY.saturating_sub(percent_encode(&select).len() + org.token_length(cx)?);
    let sizes = literals.iter().map(|parts| parts.iter().flatten().map(|part| percent_encode(part).len() + 3).sum());
    let most_rows = ROOMIEST_REPLY / object.schema().width(columns).max(1);
    read_runs(runs(sizes, most_rows, room), |run, found| {
        let asked: Vec<&Vec<String>> = literals[run.clone()].iter().flatten().collect();
        if asked.is_empty() {
            return Ok(());
        }
        let among = |(n, column): (usize, &Column)| {
            let literals: IndexSet<&str> = asked.iter().map(|parts| &*parts[n]).collect();
            format!("{} IN ({})", column.name, Vec::from_iter(literals).join(","))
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
    if active.is_none() && write.active_flag.is_some() {
        return Err(Error::lasting("`deactivate.active` is no value of its field"));
    }
    let mut terms = Vec::from_iter(active);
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
