//! Reads rows by key, and pages of keys.

use std::pin::pin;

use bydawn_core::{Cell, Result, Row, RowBuf, Rows};
use futures_util::TryStreamExt;
use tokio_postgres::types::Type;

use super::bulk::{Arrays, unnested};
use super::cast::{as_declared, as_text, from_text};
use super::link::{Link, Reply};
use crate::binding::Binding;
use crate::field::Field;
use crate::matches::Matches;
use crate::name::join;
use crate::schema::Storage;
use crate::script::{matching, page_query};
use crate::session::{Lock, Search};
use crate::stored;

/// What a short value is reckoned to take, so that the server need not measure each one.
const BYTES_OF_SHORT_VALUE: usize = 8;

fn column_as_text(field: &Field) -> String {
    as_text(field, &format!("t.{}", field.sql))
}

fn can_be_long(field: &Field) -> bool {
    match field.column.storage {
        Storage::Text { length, .. } => length.is_none_or(|length| length > 4 * BYTES_OF_SHORT_VALUE),
        Storage::Bytes | Storage::Other => true,
        _ => false,
    }
}

/// Turns result rows into stored cells, in buffers that it keeps.
#[derive(Default)]
struct Reader {
    row: RowBuf,
    cell: String,
}

impl Reader {
    fn read(&mut self, row: &tokio_postgres::Row, columns: usize) -> Reply<Row<'_>> {
        self.row.clear();
        for n in 0..columns {
            let Some(text) = row.try_get::<_, Option<&str>>(n)? else {
                self.row.push(Cell::Null);
                continue;
            };
            self.cell.clear();
            self.cell.push(stored::TEXT);
            self.cell.push_str(text);
            self.row.push(Cell::Value(&self.cell));
        }
        Ok(self.row.row())
    }
}

/// How the server decides which rows of a look-up it sends the values of.
#[derive(Clone, Copy)]
enum Limit {
    /// Those of at most so many bytes each. That costs next to nothing, but one long row ends the answer.
    EachRow(usize),
    /// The first ones, up to so many bytes together, and those of the first key that has any. The running sum makes a
    /// look-up about a third slower.
    AllRows(usize),
}

/// A key that its column's type cannot parse fails the whole query. It is found by halving, and names no row.
pub fn fetch(link: &Link, search: &Search<'_>, keys: &[Row<'_>], room: usize) -> Result<Matches> {
    let mut matches = Matches::default();
    let was_accepted = link.tentatively(|| {
        if !link.has_met_long_rows.get() {
            matches = link.ask(query(link, search, keys, Limit::EachRow(room / keys.len().max(1))))?;
            link.has_met_long_rows.set(matches.len() < keys.len());
        }
        if link.has_met_long_rows.get() {
            matches = link.ask(query(link, search, keys, Limit::AllRows(room)))?;
        }
        Ok(())
    })?;
    if was_accepted {
        return Ok(matches);
    }
    if keys.len() < 2 {
        matches = Matches::default();
        matches.resize(keys.len());
        return Ok(matches);
    }
    let (first, second) = keys.split_at(keys.len() / 2);
    matches = fetch(link, search, first, room)?;
    if matches.len() == first.len() && matches.bytes() < room {
        matches.append(fetch(link, search, second, room - matches.bytes())?);
    }
    Ok(matches)
}

async fn query(link: &Link, search: &Search<'_>, keys: &[Row<'_>], limit: Limit) -> Reply<Matches> {
    let Search { binding, fields, .. } = search;
    let mut arrays = Arrays::new(binding.key.len());
    for key in keys {
        arrays.push(key.clone().zip(&binding.key).map(|(cell, field)| Some(field.spell(cell.value()?))));
    }
    let parameters = arrays.columns.iter().map(|column| (column, Type::TEXT_ARRAY));
    let mut rows = pin!(link.client().query_typed_raw(&search_query(search, limit), parameters).await?);
    let mut reader = Reader::default();
    let mut matches = Matches::default();
    matches.resize(keys.len());
    while let Some(row) = rows.try_next().await? {
        let position = usize::try_from(row.try_get::<_, i64>(fields.len())?).unwrap_or(usize::MAX);
        if position >= matches.len() {
            continue;
        }
        if row.try_get(fields.len() + 1)? {
            matches.add(position, &reader.read(&row, fields.len())?);
        } else {
            matches.resize(position);
        }
    }
    Ok(matches)
}

/// Selects, for each row that a key names: the fields, the key's position, and whether the row has room.
///
/// The fields of a row that has no room are null. The server knows the size of a long text without reading the text.
fn search_query(search: &Search<'_>, limit: Limit) -> String {
    let Search { binding, fields, lock } = search;
    let (keys, key_value) = unnested(binding.key.iter().collect(), true);
    let lock = match lock {
        Lock::None => "",
        Lock::Update => "FOR NO KEY UPDATE",
        Lock::Delete => "FOR UPDATE",
    };
    let columns = fields.iter().enumerate().map(|(n, field)| format!("{} AS v{n}", column_as_text(field)));
    let found = format!(
        "{keys}, LATERAL (SELECT {} FROM {} AS t WHERE {} LIMIT 2 {lock}) found",
        join(columns, ", "),
        binding.table.sql,
        matching(binding, key_value),
    );
    if fields.is_empty() {
        return format!("SELECT s.ordinality - 1, true FROM {found}");
    }
    let long = fields.iter().enumerate().filter(|(_, field)| can_be_long(field));
    let long: Vec<String> = long.map(|(n, _)| format!(" + coalesce(octet_length(v{n}), 0)")).collect();
    let size = format!("{}::bigint{}", BYTES_OF_SHORT_VALUE * (fields.len() - long.len()), long.concat());
    let values = join((0..fields.len()).map(|n| format!("CASE WHEN has_room THEN v{n} END")), ", ");
    let has_room = match limit {
        Limit::EachRow(most) => format!("{size} <= {most}"),
        Limit::AllRows(most) => {
            let so_far = "OVER (ORDER BY s.ordinality)";
            format!("sum(({size})::float8) {so_far} <= {most} OR s.ordinality = min(s.ordinality) {so_far}")
        }
    };
    // `OFFSET 0` keeps the planner from computing the size again for each field.
    format!(
        "SELECT {values}, position, has_room
         FROM (SELECT found.*, s.ordinality - 1 AS position, {has_room} AS has_room FROM {found} OFFSET 0) sized"
    )
}

pub fn page(link: &Link, binding: &Binding, fields: &[Field], after: Option<Row<'_>>, limit: usize) -> Result<Rows> {
    let parameter = |n: usize| from_text(&binding.key[n], &format!("${}", n + 1));
    let select = join(fields.iter().map(column_as_text), ", ");
    let sql = page_query(binding, &select, after.as_ref().map(|_| &parameter as _), limit);
    let after = after.unwrap_or_default().take(binding.key.len());
    let parameters = after.map(|cell| (cell.value().map(|value| stored::split(value).1), Type::TEXT));
    Ok(link.ask(async {
        let mut reader = Reader::default();
        let mut page = Rows::default();
        let mut rows = pin!(link.client().query_typed_raw(&sql, parameters).await?);
        while let Some(row) = rows.try_next().await? {
            page.push(&reader.read(&row, fields.len())?);
        }
        Ok(page)
    })?)
}

/// Leaves all values as they are if the column's type refuses any of them.
pub fn respell(link: &Link, field: &Field, mut values: Vec<String>) -> Result<Vec<String>> {
    if matches!(field.column.storage, Storage::Text { .. }) {
        return Ok(values);
    }
    let value = as_text(field, &as_declared(field, "v"));
    let sql = format!("SELECT {value} FROM unnest($1) WITH ORDINALITY AS s(v, n) ORDER BY n");
    let query = async {
        let rows = link.client().query_typed(&sql, &[(&values, Type::TEXT_ARRAY)]).await?;
        for (value, row) in values.iter_mut().zip(rows) {
            *value = row.try_get(0)?;
        }
        Ok(())
    };
    link.tentatively(|| link.ask(query))?;
    Ok(values)
}
