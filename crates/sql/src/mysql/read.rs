//! Reads rows by key, and pages of keys.

use std::borrow::Cow;
use std::collections::HashMap;
use std::ops::Range;

use bydawn_core::{Cell, Result, Row, RowBuf, Rows};
use bydawn_net::mysql::Event;

use super::fault::classify;
use super::keys::{KEYS_AT_ONCE, index_hint, push_condition};
use super::link::Link;
use super::types::members;
use super::values::{Reader, can_be_held, push_stored, push_value, selected, tidied};
use crate::binding::Binding;
use crate::field::Field;
use crate::key;
use crate::matches::Matches;
use crate::name::join;
use crate::schema::Storage;
use crate::session::{Fault, Lock, Search};

pub fn fetch(link: &mut Link, search: &Search<'_>, keys: &[Row<'_>], room: usize) -> Result<Matches> {
    link.set_zone_for(search.binding.key.iter().chain(search.fields))?;
    let mut matches = Matches::default();
    while matches.len() < keys.len() && (matches.len() == 0 || matches.bytes() < room) {
        let rest = &keys[matches.len()..];
        let mut bytes = 0;
        let fits = |key: &&Row<'_>| {
            bytes += 2 * key.packed().len() + 100;
            bytes < link.largest_statement
        };
        let asked = &rest[..rest.iter().take(KEYS_AT_ONCE).take_while(fits).count().max(1)];
        let next =
            Lookup::new(search, asked).first_keys(link, room.saturating_sub(matches.bytes()), matches.len() == 0)?;
        let is_cut_short = next.len() < asked.len();
        matches.append(next);
        if is_cut_short {
            break;
        }
    }
    Ok(matches)
}

/// Asks for many keys in one statement, and tells by the write's key rule which of them each row has.
struct Lookup<'a> {
    search: &'a Search<'a>,
    keys: &'a [Row<'a>],
    /// The keys that a row can have, by their positions.
    possible: Vec<usize>,
}

/// What the rows of some keys came to.
struct Answer {
    matches: Matches,
    /// For each key, the bytes of its rows. Those past the room are not in `matches`.
    sizes: Vec<usize>,
    /// Whether the server took a row for one of the keys that the rule does not.
    has_strays: bool,
}

impl<'a> Lookup<'a> {
    fn new(search: &'a Search<'a>, keys: &'a [Row<'a>]) -> Self {
        let is_possible = |&n: &usize| {
            let mut cells = search.binding.key.iter().zip(keys[n].clone());
            cells.all(|(field, cell)| cell.value().is_some_and(|value| can_be_held(field, value)))
        };
        Self { search, keys, possible: (0..keys.len()).filter(is_possible).collect() }
    }

    /// Answers for the first keys whose rows have room, and with `at_least_one` for the first in any case.
    fn first_keys(&self, link: &mut Link, room: usize, at_least_one: bool) -> Result<Matches> {
        let has_rule = self.search.binding.key.iter().all(|field| key::collation(field).is_some());
        let answer = if has_rule { Some(self.ask(link, 0..self.keys.len(), room)?) } else { None };
        let Some(Answer { matches, sizes, .. }) = answer.filter(|answer| !answer.has_strays) else {
            return self.one_by_one(link, room);
        };
        let mut total = 0;
        let has_room = |size: &&usize| {
            total += **size;
            total <= room
        };
        match sizes.iter().take_while(has_room).count() {
            count if count == sizes.len() => Ok(matches),
            // The rows came in the server's order, so those that were kept are not those of the first keys.
            count => Ok(self.ask(link, 0..count.max(usize::from(at_least_one)), usize::MAX)?.matches),
        }
    }

    fn one_by_one(&self, link: &mut Link, room: usize) -> Result<Matches> {
        let mut matches = Matches::default();
        while matches.len() < self.keys.len() && matches.bytes() <= room {
            let next = matches.len();
            matches.append(self.ask(link, next..next + 1, usize::MAX)?.matches);
        }
        Ok(matches)
    }

    fn ask(&self, link: &mut Link, range: Range<usize>, room: usize) -> Result<Answer> {
        let Search { binding, fields, .. } = self.search;
        let mut answer = Answer { matches: Matches::default(), sizes: vec![0; range.len()], has_strays: false };
        answer.matches.resize(range.len());
        let [start, end] = [range.start, range.end].map(|bound| self.possible.partition_point(|&n| n < bound));
        let asked = &self.possible[start..end];
        if asked.is_empty() {
            return Ok(answer);
        }
        let mut positions: HashMap<Cow<'_, str>, Vec<usize>> = HashMap::with_capacity(asked.len());
        for &n in asked {
            positions.entry(binding.key_rule.fold(&self.keys[n])).or_default().push(n);
        }
        let mut reader = Reader::default();
        let mut key = RowBuf::default();
        let mut total = 0;
        let take = |event: Event<'_>| {
            let Event::Row(cells) = event else { return };
            let (key_cells, cells) = cells.split_at(binding.key.len().min(cells.len()));
            let found = match asked {
                [_] => Some(asked),
                _ => listed(binding, reader.read(&binding.key, key_cells), &mut key)
                    .and_then(|key| positions.get(binding.key_rule.fold(&key).as_ref()).map(Vec::as_slice)),
            };
            answer.has_strays |= found.is_none();
            let row = reader.read(fields, cells);
            for position in found.unwrap_or_default().iter().map(|n| n - range.start) {
                answer.sizes[position] += row.packed().len();
                total += row.packed().len();
                if total <= room {
                    answer.matches.add(position, &row);
                }
            }
        };
        link.connection.run(self.query(asked).as_bytes(), take).map_err(|failure| classify(failure, None))?;
        Ok(answer)
    }

    /// Selects the key and the fields of each row that one of the `asked` keys names.
    fn query(&self, asked: &[usize]) -> String {
        let Search { binding, fields, lock } = self.search;
        let columns = select(binding.key.iter().chain(*fields));
        let mut sql = format!("SELECT {columns} FROM {} AS t{} WHERE ", binding.table.sql, index_hint(binding));
        push_condition(&mut sql, binding, "t", asked.iter().map(|&n| self.keys[n].clone()));
        if asked.len() == 1 {
            sql.push_str(" LIMIT 2");
        }
        if !matches!(lock, Lock::None) {
            sql.push_str(" FOR UPDATE");
        }
        sql
    }
}

/// The key by which the job names the row that has this stored one.
fn listed<'a>(binding: &Binding, stored: Row<'_>, buffer: &'a mut RowBuf) -> Option<Row<'a>> {
    buffer.clear();
    for (field, cell) in binding.key.iter().zip(stored) {
        buffer.push(Cell::Value(&key::listed(field, cell.value()?)?));
    }
    Some(buffer.row())
}

fn select<'a>(fields: impl Iterator<Item = &'a Field>) -> String {
    join(fields.map(|field| selected(field, &format!("t.{}", field.sql))), ", ")
}

pub fn page(
    link: &mut Link,
    binding: &Binding,
    fields: &[Field],
    after: Option<Row<'_>>,
    limit: usize,
) -> Result<Rows> {
    link.set_zone_for(fields.iter())?;
    // An enum is sorted by its labels' numbers, but compared by their text.
    let column = |&n: &usize| match &binding.key[n] {
        field if field.column.labels.is_some() => format!("CONCAT(t.{})", field.sql),
        field => format!("t.{}", field.sql),
    };
    let order: Vec<String> = binding.key_order.iter().map(column).collect();
    let mut conditions: Vec<_> = binding.key.iter().map(|field| format!("t.{} IS NOT NULL", field.sql)).collect();
    if let Some(after) = after {
        // The servers use an index for this spelling of "past that key", and not for a comparison of two rows.
        let past = order.iter().zip(&binding.key_order).rfold(None, |further, (column, &n)| {
            let mut value = String::new();
            push_stored(&mut value, &binding.key[n], after.clone().nth(n).and_then(Cell::value).unwrap_or_default());
            let further = further.map(|further| format!(" OR {column} = {value} AND {further}"));
            Some(format!("({column} > {value}{})", further.unwrap_or_default()))
        });
        conditions.extend(past);
    }
    let sql = format!(
        "SELECT {} FROM {} AS t{} WHERE {} ORDER BY {} LIMIT {limit}",
        select(fields.iter()),
        binding.table.sql,
        index_hint(binding),
        conditions.join(" AND "),
        order.join(", ")
    );
    let mut reader = Reader::default();
    let mut page = Rows::default();
    let take = |event: Event<'_>| {
        if let Event::Row(cells) = event {
            page.push(&reader.read(fields, cells));
        }
    };
    link.connection.run(sql.as_bytes(), take).map_err(|failure| classify(failure, None))?;
    Ok(page)
}

/// Leaves a value as it is if the column's type refuses it.
pub fn respell(link: &mut Link, field: &Field, values: Vec<String>) -> Result<Vec<String>> {
    if let Some(members) = members(&field.column) {
        let in_order = |value: &String| join(members.iter().filter(|it| value.split(',').any(|own| own == *it)), ",");
        return Ok(values.iter().map(in_order).collect());
    }
    let column = &field.column;
    let cast = match (column.storage, column.base.as_str()) {
        (Storage::Numeric(Some((precision, scale))), _) => format!("DECIMAL({precision},{scale})"),
        (Storage::Timestamp { places, .. }, _) => format!("DATETIME({places})"),
        (Storage::Time { places }, _) => format!("TIME({places})"),
        (Storage::Float { .. }, _) => "DOUBLE".into(),
        (Storage::Other | Storage::Uuid, "json" | "uuid" | "inet4" | "inet6") => column.base.clone(),
        (Storage::Integer { .. }, _) => return Ok(values.iter().map(|value| field.spell(value).into()).collect()),
        _ => return Ok(values),
    };
    let mut respell = |value: String| {
        let mut sql = "SELECT CAST(".to_owned();
        push_value(&mut sql, field, &value);
        match link.value(&format!("{sql} AS {cast})")) {
            Ok(text) if !text.is_empty() => {
                let mut respelt = String::new();
                tidied(column.storage, &text, &mut respelt);
                Ok(respelt)
            }
            Ok(_) | Err(Fault::Refusal(_)) => Ok(value),
            Err(Fault::Error(error)) => Err(error),
        }
    };
    values.into_iter().map(&mut respell).collect()
}
