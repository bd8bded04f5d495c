//! The CSV that a Bulk job takes.

use bydawn_core::target::{Action, Batch, Found, Mode, Presence, Verdict};
use bydawn_core::{Cell, Column, KeyRule, Kind, OrFail, Result, RowBuf, Rows};

use super::describe::{NULL, Object};
use crate::changes::{flag_cell, may_create, refuse_deletes, value_cells, with_several_rows, without_row};
use crate::common::written_columns;
use crate::keys::{KeyIndex, KeyKind, key_of};
use crate::spelling::canonical;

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
    by_id: bool,
}

impl<'a> Upload<'a> {
    /// Settles the deletes, and the changes that may not create and have no one row. Takes the rest.
    pub fn new(object: &'a Object, batch: &'a Batch, rows: &[Found], verdicts: &mut [Verdict]) -> Self {
        let write = &object.write;
        let by_id = goes_by_id(object, batch);
        let mut places = Vec::new();
        let mut identifiers = Rows::default();
        refuse_deletes(batch, verdicts);
        for (place, change) in batch.iter().enumerate().filter(|(_, change)| change.action != Action::Delete) {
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
        Self { object, batch, identifier, places, identifiers, by_id }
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

    pub fn csv(&self) -> Result<Vec<u8>> {
        const DOING: &str = "writing an upload";
        let write = &self.object.write;
        let schema = self.object.schema();
        let changes = || self.places.iter().map(|&place| self.batch.get(place));
        // A parent is set through its external id, but cleared through the field that holds its id.
        let columns: Vec<(Column, Kind, Option<&String>)> = (written_columns(write).into_iter().enumerate())
            .map(|(n, column)| {
                let is_cleared = || changes().any(|mut change| change.values.nth(n) == Some(Cell::Null));
                let kind = schema.kind(&column);
                let lookup = schema.lookups.get(&column.name).filter(|_| is_cleared());
                (column, kind, lookup)
            })
            .collect();
        let room = self.batch.bytes() + self.places.len() * (columns.len() * 3 + 20);
        let mut out = csv::Writer::from_writer(Vec::with_capacity(room));
        let names = columns.iter().flat_map(|(column, _, lookup)| [&column.name].into_iter().chain(*lookup));
        out.write_record([self.identifier()].into_iter().chain(names.map(String::as_str))).or_fail(DOING)?;
        for (change, mut identifier) in changes().zip(self.identifiers.iter()) {
            let identifier = identifier.next().and_then(Cell::value).unwrap_or_default();
            let converted = canonical(self.identifier.1.target, identifier);
            out.write_field(converted.as_deref().unwrap_or(identifier)).or_fail(DOING)?;
            let flag = flag_cell(write, change.action, change.presence == Presence::Absent);
            for (cell, (column, kind, lookup)) in value_cells(write, &change).chain([flag]).zip(&columns) {
                let null = if cell == Cell::Null { NULL } else { "" };
                let text = cell.value().unwrap_or(if lookup.is_some() { "" } else { null });
                let converted = cell.value().filter(|_| *kind != column.kind).and_then(|value| canonical(*kind, value));
                out.write_field(converted.as_deref().unwrap_or(text)).or_fail(DOING)?;
                if lookup.is_some() {
                    out.write_field(null).or_fail(DOING)?;
                }
            }
            out.write_record(None::<&[u8]>).or_fail(DOING)?;
        }
        out.into_inner().or_fail(DOING)
    }
}
