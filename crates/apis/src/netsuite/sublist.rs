//! A sublist, such as an order's lines: written whole with its record, and read by a call of its own.

use std::collections::HashMap;

use bydawn_core::target::Nested;
use bydawn_core::{Cell, Column, Context, Error, Kind, Result};
use bydawn_net::http::Request;
use serde::Deserialize;

use super::account::Account;
use super::error_reply::ErrorReply;
use crate::common::{self, query_body};
use crate::json::{self, Body, Record};
use crate::lists;

/// What the catalog and the job say about the fields of a sublist's lines, by the job's names for them.
#[derive(Clone, Default)]
pub struct LineFields {
    pub kinds: HashMap<String, Kind>,
    pub references: Vec<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Lines<'a> {
    #[serde(borrow, default)]
    items: Vec<Record<'a>>,
    #[serde(default)]
    has_more: bool,
    total_results: Option<usize>,
}

/// `{"items": [{…}, …]}`, from the nested column's value.
pub fn json(nested: &Nested, fields: &LineFields, value: &str) -> Vec<u8> {
    let write = |cells: &[Cell<'_>]| {
        let mut line = Body::new();
        for (member, &cell) in nested.members.iter().zip(cells) {
            let name = &member.name;
            match cell {
                Cell::Value(id) if fields.references.contains(name) => line.pointer(name, "id", id),
                _ => line.cell(name, fields.kinds.get(name).copied().unwrap_or(member.whole_kind()), cell),
            }
        }
        line
    };
    let mut wrapper = Body::new();
    let lines = lists::lines(value);
    wrapper.nest("items", &lists::array(lines.iter().map(|line| lists::with_cells(line, &nested.members, write))));
    wrapper.finish()
}

/// The lines of the record at `path`, which is its type and internal id, as a value of the nested column.
pub fn read(account: &Account, cx: &Context, path: &str, nested: &Nested) -> Result<String> {
    let url = common::below(&account.root, &format!("record/v1/{path}/{}?expandSubResources=true", nested.column));
    let response = account.client.send(cx, &Request::get(url).interruptible())?;
    if !response.is_success() {
        return Err(ErrorReply::read(response).explained().context(format_args!("reading `{}`", nested.column)));
    }
    let body = query_body(response)?;
    let lines: Lines = json::parse(&body, "a sublist")?;
    if lines.has_more || lines.total_results.is_some_and(|total| total > lines.items.len()) {
        return Err(Error::lasting(format!("NetSuite gave only a part of the sublist `{}`", nested.column)));
    }
    let text = |line: &Record<'_>, _, member: &Column| match member.whole_kind() {
        Kind::Json => line.value(member),
        _ => line.linked_text(&member.name, "id").or_else(|| line.text(&member.name)),
    };
    Ok(lists::from_lines(&lines.items, &nested.members, text))
}
