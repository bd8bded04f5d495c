//! The CSV that a Bulk job takes.

use std::borrow::Cow;

use bydawn_core::target::{Action, Batch, Change, Found, Mode, Presence, Verdict};
use bydawn_core::{Cell, Column, KeyRule, Kind, OrFail, Result, Rows};

use super::describe::{NULL, Object, multi_select};
use super::stored_form::Null;
use crate::changes::{flag_cell, may_create, refused, value_cells, with_several_rows, without_row};
use crate::common::written_columns;
use crate::keys::{KeyIndex, KeyKind};
use crate::set_once;
use crate::spelling::canonical;

/// The most characters that Salesforce takes in one row of an upload.
const LONGEST_ROW: usize = 400_000;

/// What a job does with its rows.
#[derive(Clone, Copy, PartialEq)]
pub enum Operation {
    /// By the write's key, which is an external id.
    Upsert,
    /// Updates a row that has a record id, and creates one that has none.
    UpsertById,
    /// By record id, so it cannot create.
    Update,
    Delete,
}

impl Operation {
    pub fn of(object: &Object, batch: &Batch) -> Self {
        if batch.iter().all(|change| change.action == Action::Delete) {
            Self::Delete
        } else if object.write.mode == Mode::Update || batch.iter().all(|change| !change.action.writes_values()) {
            Self::Update
        } else if object.creates_children() {
            Self::UpsertById
        } else {
            Self::Upsert
        }
    }
}

/// One way to tell which change a row of the results is about.
pub struct Join<'a> {
    /// The columns of the upload that identify a row.
    pub columns: Vec<&'a str>,
    pub kinds: Vec<KeyKind>,
    pub index: KeyIndex,
}

/// The changes of a batch that a job carries.
pub struct Upload<'a> {
    object: &'a Object,
    batch: &'a Batch,
    pub operation: Operation,
    places: Vec<usize>,
    /// What a look-up found for each of the batch's changes.
    rows: &'a [Found],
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
    /// Settles the changes that may not create and have no one row, and those sure to fail. Takes the rest.
    pub fn new(object: &'a Object, batch: &'a Batch, rows: &'a [Found], verdicts: &mut [Verdict]) -> Self {
        let write = &object.write;
        let operation = Operation::of(object, batch);
        let mut places = Vec::new();
        let lookups = Lookup::all(object);
        for (place, change) in batch.iter().enumerate() {
            let verdict = match &rows[place] {
                // It needs a job of its own.
                _ if change.action == Action::Delete && operation != Operation::Delete => Some(Verdict::NotSent),
                Found::Nothing if !may_create(write, &change) => Some(without_row(write, &change)),
                Found::Several => Some(with_several_rows(write)),
                row => refusal(object, &lookups, &change, row),
            };
            match verdict {
                Some(verdict) => verdicts[place] = verdict,
                None => places.push(place),
            }
        }
        Self { object, batch, operation, places, rows, may_create_parents: false }
    }

    pub fn is_empty(&self) -> bool {
        self.places.is_empty()
    }

    /// The record id of the row that the change at `place` is for, if that is known.
    fn id(&self, place: usize) -> Option<&str> {
        if let Found::Row { handle, .. } = &self.rows[place] { Some(handle) } else { None }
    }

    fn has_ids(&self) -> bool {
        self.operation != Operation::Upsert
    }

    fn has_keys(&self) -> bool {
        matches!(self.operation, Operation::Upsert | Operation::UpsertById)
    }

    /// The columns that identify rows: the record id, the key, or both. They come first in the upload.
    pub fn joins(&self) -> Vec<Join<'a>> {
        let mut joins = Vec::new();
        if self.has_ids() {
            let mut ids = Rows::default();
            self.places.iter().for_each(|&place| ids.push_cells(self.id(place).map(Cell::Value)));
            joins.push(Join {
                columns: vec!["Id"],
                kinds: vec![KeyKind { job: Kind::Text, target: Kind::Text }],
                index: KeyIndex::new(KeyRule::default(), self.places.iter().copied().zip(ids.iter())),
            });
        }
        if self.has_keys() {
            let keys = self.places.iter().map(|&place| (place, self.batch.get(place).key));
            joins.push(Join {
                columns: self.object.write.key.iter().map(|column| column.name.as_str()).collect(),
                kinds: self.object.key_kinds(),
                index: KeyIndex::new(self.object.key_rule(), keys),
            });
        }
        joins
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
        let mut columns = if self.operation == Operation::Delete { Vec::new() } else { written_columns(write) };
        let key = if self.has_keys() { &write.key[..] } else { &[] };
        let key_kinds = self.object.key_kinds();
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
        let names = key.iter().chain(&columns).map(|column| column.name.as_str());
        out.write_record(self.has_ids().then_some("Id").into_iter().chain(names)).or_fail(DOING)?;
        for &place in &self.places {
            let change = self.batch.get(place);
            let id = self.id(place).filter(|_| self.has_ids());
            if self.has_ids() {
                out.write_field(id.unwrap_or_default()).or_fail(DOING)?;
            }
            for (cell, kind) in change.key.clone().zip(&key_kinds).take(key.len()) {
                // A row with an id has its key already, and may not take its parent again.
                let value = cell.value().filter(|_| id.is_none()).unwrap_or_default();
                out.write_field(canonical(kind.target, value).as_deref().unwrap_or(value)).or_fail(DOING)?;
            }
            let flag = flag_cell(
                write,
                change.action,
                change.presence == Presence::Absent || (self.has_ids() && id.is_none()),
            );
            let mut texts = vec![Cow::Borrowed(""); columns.len()];
            for (n, cell) in value_cells(write, &change).chain([flag]).enumerate().take(kinds.len()) {
                texts[n] = match cell {
                    _ if self.is_frozen(place, &columns[n]) => continue,
                    Cell::Keep => continue,
                    Cell::Null => nulls[n].into(),
                    Cell::Value(list) if columns[n].list => multi_select(list).map_or(NULL.into(), Cow::Owned),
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
