//! The CSV that a Bulk job takes.

use std::borrow::Cow;

use bydawn_core::target::{Action, Batch, Change, Found, Mode, Presence, Verdict};
use bydawn_core::{Cell, Column, KeyRule, Kind, OrFail, Result, RowBuf, Rows};

use super::describe::{NULL, Object};
use super::stored_form::Null;
use crate::changes::{flag_cell, may_create, refuse_deletes, refused, value_cells, with_several_rows, without_row};
use crate::common::written_columns;
use crate::keys::{KeyIndex, KeyKind, key_of};
use crate::set_once;
use crate::spelling::canonical;

/// The most characters that Salesforce takes in one row of an upload.
const LONGEST_ROW: usize = 400_000;

/// Whether a batch goes as an update by record id, which cannot create, rather than as an upsert by external id.
pub fn goes_by_id(object: &Object, batch: &Batch) -> bool {
    object.write.mode == Mode::Update || batch.iter().all(|change| !change.action.writes_values())
}

/// The changes of a batch that a job carries, and the column by which Salesforce knows their rows.
pub struct Upload<'a> {
    object: &'a Object,
    batch: &'a Batch,
    /// The name of the column that identifies a row, and its kind.
    identifier: (&'a str, KeyKind),
    places: Vec<usize>,
    identifiers: Rows,
    /// What a look-up found for each of the batch's changes.
    rows: &'a [Found],
    by_id: bool,
    /// Whether the parents that its rows name may be created by this same run.
    pub may_create_parents: bool,
}

/// The field that holds a parent's id, and the places among a write's values of the columns that set it.
struct Lookup<'a> {
    field: &'a str,
    places: Vec<usize>,
}

impl<'a> Lookup<'a> {
    /// A parent that may be of several types has a column for each.
    fn all(object: &'a Object) -> Vec<Self> {
        let mut lookups: Vec<Self> = Vec::new();
        for (place, column) in object.write.values.iter().enumerate() {
            let Some(field) = object.schema().lookups.get(&column.name) else { continue };
            match lookups.iter_mut().find(|lookup| lookup.field == field) {
                Some(lookup) => lookup.places.push(place),
                None => lookups.push(Self { field, places: vec![place] }),
            }
        }
        lookups
    }

    fn cells<'c>(&self, change: &Change<'c>) -> impl Iterator<Item = Cell<'c>> {
        self.places.iter().map(|&place| change.values.clone().nth(place).unwrap_or(Cell::Keep))
    }

    fn is_cleared_by(&self, change: &Change<'_>) -> bool {
        self.cells(change).all(|cell| cell == Cell::Null)
    }
}

/// Why Salesforce would not take a change, if that can be told beforehand. `row` has the values that are set once.
fn refusal(object: &Object, lookups: &[Lookup<'_>], change: &Change<'_>, row: &Found) -> Option<Verdict> {
    let schema = object.schema();
    let is_doubled = |lookup: &&Lookup<'_>| lookup.cells(change).filter_map(Cell::value).count() > 1;
    if let Some(Lookup { field, .. }) = lookups.iter().find(is_doubled) {
        return Some(refused(
            &format!("several of the columns that set `{field}` have a value, and it holds one parent"),
            None,
        ));
    }
    let text = change.values.packed();
    if text.len() > LONGEST_ROW && text.chars().count() > LONGEST_ROW {
        return Some(refused(
            &format!("the row has more than the {LONGEST_ROW} characters that a Bulk job takes"),
            None,
        ));
    }
    let Found::Row { values, .. } = row else { return None };
    let is_stored_form = |name: &str, sent: Option<&str>, found: Option<&str>| {
        schema.form(name).is_some_and(|form| form.matches(sent, found))
    };
    set_once::refusal(&object.write, change, (&schema.set_once, values), is_stored_form)
}

impl<'a> Upload<'a> {
    /// Settles the deletes, the changes that may not create and have no one row, and those sure to fail. Takes the rest.
    pub fn new(object: &'a Object, batch: &'a Batch, rows: &'a [Found], verdicts: &mut [Verdict]) -> Self {
        let write = &object.write;
        let by_id = goes_by_id(object, batch);
        let mut places = Vec::new();
        let mut identifiers = Rows::default();
        let lookups = Lookup::all(object);
        refuse_deletes(batch, verdicts);
        for (place, change) in batch.iter().enumerate().filter(|(_, change)| change.action != Action::Delete) {
            if let Some(refusal) = refusal(object, &lookups, &change, &rows[place]) {
                verdicts[place] = refusal;
                continue;
            }
            match &rows[place] {
                Found::Row { handle, .. } if by_id => identifiers.push_cells([Cell::Value(handle)]),
                Found::Row { .. } => identifiers.push(&change.key),
                _ if may_create(write, &change) => identifiers.push(&change.key),
                row => {
                    let several = *row == Found::Several;
                    verdicts[place] = if several { with_several_rows(write) } else { without_row(write, &change) };
                    continue;
                }
            }
            places.push(place);
        }
        let identifier = if by_id {
            ("Id", KeyKind { job: Kind::Text, target: Kind::Text })
        } else {
            (write.key[0].name.as_str(), object.key_kinds()[0])
        };
        Self { object, batch, identifier, places, identifiers, rows, by_id, may_create_parents: false }
    }

    pub fn is_empty(&self) -> bool {
        self.places.is_empty()
    }

    /// The name of the column that identifies a row, in the upload and in its results.
    pub fn identifier(&self) -> &str {
        self.identifier.0
    }

    /// A value of the identifying column as the results have it, as a key of the [`index`](Self::index).
    pub fn key_of(&self, echoed: &str) -> RowBuf {
        key_of(&[self.identifier.1], [Some(echoed.to_owned())])
    }

    pub fn index(&self) -> KeyIndex {
        let rule = if self.by_id { KeyRule::default() } else { self.object.key_rule() };
        KeyIndex::new(rule, self.places.iter().copied().zip(self.identifiers.iter()))
    }

    /// Whether an update must leave a column out, since Salesforce sets it only in a new row.
    fn is_frozen(&self, place: usize, column: &Column) -> bool {
        self.rows[place] != Found::Nothing && self.object.schema().set_once.contains(column)
    }

    /// Whether the change at `place` writes a null to a lookup.
    fn clears(&self, place: usize, lookup: &Lookup<'_>) -> bool {
        let column = &self.object.write.values[lookup.places[0]];
        let may_be_null = self.object.schema().null(column) == Null::Kept;
        may_be_null && !self.is_frozen(place, column) && lookup.is_cleared_by(&self.batch.get(place))
    }

    pub fn csv(&self) -> Result<Vec<u8>> {
        const DOING: &str = "writing an upload";
        let write = &self.object.write;
        let schema = self.object.schema();
        let mut columns = written_columns(write);
        let kinds: Vec<_> = columns.iter().map(|column| schema.kind(column)).collect();
        // A parent is set through its key, but cleared through the field that holds its id.
        let mut cleared = Vec::new();
        for lookup in Lookup::all(self.object) {
            if self.places.iter().any(|&place| self.clears(place, &lookup)) {
                let own = columns.iter().position(|column| column.name.eq_ignore_ascii_case(lookup.field));
                columns.extend(own.is_none().then(|| Column::new(lookup.field, Kind::Text)));
                cleared.push((own.unwrap_or(columns.len() - 1), lookup));
            }
        }
        let nulls: Vec<_> = (columns.iter())
            .map(|column| match schema.null(column) {
                Null::Kept if !schema.lookups.contains_key(&column.name) => NULL,
                Null::Kept | Null::LeftOut => "",
                Null::Unchecked => "false",
            })
            .collect();
        let room = self.batch.bytes() + self.places.len() * (columns.len() * 3 + 20);
        let mut out = csv::Writer::from_writer(Vec::with_capacity(room));
        let names = columns.iter().map(|column| column.name.as_str());
        out.write_record([self.identifier()].into_iter().chain(names)).or_fail(DOING)?;
        for (&place, mut identifier) in self.places.iter().zip(self.identifiers.iter()) {
            let change = self.batch.get(place);
            let identifier = identifier.next().and_then(Cell::value).unwrap_or_default();
            let converted = canonical(self.identifier.1.target, identifier);
            out.write_field(converted.as_deref().unwrap_or(identifier)).or_fail(DOING)?;
            let flag = flag_cell(write, change.action, change.presence == Presence::Absent);
            let mut texts = vec![Cow::Borrowed(""); columns.len()];
            for (n, cell) in value_cells(write, &change).chain([flag]).enumerate().take(kinds.len()) {
                texts[n] = match cell {
                    _ if self.is_frozen(place, &columns[n]) => continue,
                    Cell::Keep => continue,
                    Cell::Null => nulls[n].into(),
                    Cell::Value(value) if kinds[n] == columns[n].kind => value.into(),
                    Cell::Value(value) => canonical(kinds[n], value).unwrap_or(value.into()),
                };
            }
            for (n, _) in cleared.iter().filter(|(_, lookup)| self.clears(place, lookup)) {
                texts[*n] = NULL.into();
            }
            out.write_record(texts.iter().map(|text| text.as_bytes())).or_fail(DOING)?;
        }
        out.into_inner().or_fail(DOING)
    }
}
