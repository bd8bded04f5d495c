//! The CSV that a Bulk job takes.

use bydawn_core::target::{Action, Batch, Found, Mode, Presence, Verdict};
use bydawn_core::{Cell, Column, Kind, OrFail, Result, Rows};

use super::Object;
use crate::changes::{flag_cell, may_create, value_cells, with_several_rows, without_row};
use crate::common::written_columns;
use crate::keys::KeyIndex;
use crate::spelling::canonical;

/// Clears a field. An empty cell leaves it as it is.
pub const NULL: &str = "#N/A";

/// Whether a batch goes as an update by record id, which cannot create, rather than as an upsert by external id.
pub fn goes_by_id(object: &Object, batch: &Batch) -> bool {
    object.write.mode == Mode::Update || batch.iter().all(|change| change.action == Action::Deactivate)
}

/// The changes of a batch that a job carries, and the column by which Salesforce knows their rows.
pub struct Upload<'a> {
    object: &'a Object,
    batch: &'a Batch,
    pub identifier: Column,
    places: Vec<usize>,
    identifiers: Rows,
    by_id: bool,
}

impl<'a> Upload<'a> {
    /// Settles the changes that may not create and have no one row, and takes the rest.
    pub fn new(object: &'a Object, batch: &'a Batch, rows: &[Found], verdicts: &mut [Verdict]) -> Self {
        let (write, by_id) = (&object.write, goes_by_id(object, batch));
        let (mut places, mut identifiers) = (Vec::new(), Rows::default());
        for (place, change) in batch.iter().enumerate() {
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
        let key = write.key.first().filter(|_| !by_id);
        let identifier =
            key.map_or(Column::new("Id", Kind::Text), |key| Column::new(&key.name, object.schema().kind(key)));
        Self { object, batch, identifier, places, identifiers, by_id }
    }

    pub fn is_empty(&self) -> bool {
        self.places.is_empty()
    }

    pub fn index(&self) -> KeyIndex {
        let ignore_case = !self.by_id && self.object.schema().keys_ignore_case;
        KeyIndex::new(vec![self.identifier.kind], ignore_case, self.places.iter().copied().zip(self.identifiers.iter()))
    }

    pub fn csv(&self) -> Result<Vec<u8>> {
        const DOING: &str = "writing an upload";
        let (write, schema) = (&self.object.write, self.object.schema());
        let changes = || self.places.iter().map(|&place| self.batch.get(place));
        // A parent is set through its external id, but cleared through the field that holds its id.
        let columns: Vec<(Column, Kind, Option<&String>)> = (written_columns(write).into_iter().enumerate())
            .map(|(n, column)| {
                let is_cleared = || changes().any(|mut change| change.values.nth(n) == Some(Cell::Null));
                let (kind, lookup) = (schema.kind(&column), schema.lookups.get(&column.name).filter(|_| is_cleared()));
                (column, kind, lookup)
            })
            .collect();
        let room = self.batch.bytes() + self.places.len() * (columns.len() * 3 + 20);
        let mut out = csv::Writer::from_writer(Vec::with_capacity(room));
        let names = columns.iter().flat_map(|(column, _, lookup)| [&column.name].into_iter().chain(*lookup));
        out.write_record([&self.identifier.name].into_iter().chain(names)).or_fail(DOING)?;
        for (change, mut identifier) in changes().zip(self.identifiers.iter()) {
            out.write_field(identifier.next().and_then(Cell::value).unwrap_or_default()).or_fail(DOING)?;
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
