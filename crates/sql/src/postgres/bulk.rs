//! Many rows to a statement: COPY for new ones, and arrays of text for the rest, which need no temporary table.

use std::pin::pin;

use bydawn_core::Result;
use bytes::Bytes;
use futures_util::SinkExt;
use tokio_postgres::types::{ToSql, Type};

use super::cast;
use super::link::{Link, Reply};
use crate::field::Field;
use crate::name::join;
use crate::script::{Script, Shape, Step, Verb};
use crate::session::Fault;
use crate::stored;

/// The server parses one piece while the next is being written.
const PIECE: usize = 64 << 10;
/// Bounds the memory that one statement's arrays take.
const CELLS_PER_STATEMENT: usize = 100_000;

pub fn attempt(link: &Link, script: &Script<'_>, steps: &[&Step<'_>]) -> Result<bool> {
    link.tentatively(|| {
        for alike in steps.chunk_by(|a, b| a.shape == b.shape) {
            let shape = &script.shapes[alike[0].shape];
            let changed = if can_copy(shape) {
                link.ask(copy(link, script, alike))?
            } else {
                let parts = alike.chunks(CELLS_PER_STATEMENT.div_ceil(shape.fields.len()));
                parts.map(|part| link.ask(from_arrays(link, script, part))).sum::<Result<u64, Fault>>()?
            };
            if changed != alike.len() as u64 {
                return Err(Fault::Refusal(shape.skipped()));
            }
        }
        Ok(())
    })
}

fn can_copy(shape: &Shape<'_>) -> bool {
    matches!(shape.verb, Verb::Insert | Verb::Reinsert)
        && !shape.binding.table.needs_plain_statements
        && shape.fields.iter().all(|field| cast::is_direct(field))
}

/// A step's values, as the text that their columns' types parse.
#[inline]
pub fn texts<'a>(script: &'a Script<'a>, step: &Step<'a>) -> impl Iterator<Item = Option<&'a str>> + use<'a> {
    let Shape { fields, stored_from, .. } = &script.shapes[step.shape];
    step.cells().zip(fields).enumerate().map(move |(n, (value, field))| {
        value.map(|value| if n < *stored_from { field.spell(value) } else { stored::split(value).1 })
    })
}

async fn copy(link: &Link, script: &Script<'_>, steps: &[&Step<'_>]) -> Reply<u64> {
    let shape = &script.shapes[steps[0].shape];
    let sql = format!("COPY {} ({}) FROM STDIN", shape.binding.table.sql, shape.columns());
    let mut sink = pin!(link.client().copy_in::<_, Bytes>(&sql).await?);
    let mut piece = Vec::new();
    for step in steps {
        for value in texts(script, step) {
            escape(value, &mut piece);
            piece.push(b'\t');
        }
        piece.pop();
        piece.push(b'\n');
        if piece.len() >= PIECE {
            sink.send(std::mem::replace(&mut piece, Vec::with_capacity(PIECE + PIECE / 4)).into()).await?;
        }
    }
    sink.send(piece.into()).await?;
    sink.finish().await
}

#[inline]
fn escape(value: Option<&str>, out: &mut Vec<u8>) {
    let Some(bytes) = value.map(str::as_bytes) else { return out.extend_from_slice(b"\\N") };
    // Without an early exit, this is vectorised.
    if !bytes.iter().fold(false, |special, &byte| special | (byte == b'\\') | (byte <= b'\r')) {
        return out.extend_from_slice(bytes);
    }
    for &byte in bytes {
        match byte {
            b'\\' => out.extend_from_slice(b"\\\\"),
            b'\t' => out.extend_from_slice(b"\\t"),
            b'\n' => out.extend_from_slice(b"\\n"),
            b'\r' => out.extend_from_slice(b"\\r"),
            _ => out.push(byte),
        }
    }
}

async fn from_arrays(link: &Link, script: &Script<'_>, steps: &[&Step<'_>]) -> Reply<u64> {
    let shape = &script.shapes[steps[0].shape];
    let mut arrays = Arrays::new(shape.fields.len());
    steps.iter().for_each(|step| arrays.push(texts(script, step)));
    let (source, value) = unnested(shape.fields.clone(), false);
    let parameters: Vec<_> =
        arrays.columns.iter().map(|column| (column as &(dyn ToSql + Sync), Type::TEXT_ARRAY)).collect();
    link.client().execute_typed(&shape.statement("", Some(&source), value), &parameters).await
}

/// Rows, turned into one parameter per column.
pub struct Arrays<'a> {
    pub columns: Vec<Vec<Option<&'a str>>>,
}

impl<'a> Arrays<'a> {
    pub fn new(columns: usize) -> Self {
        Self { columns: vec![Vec::new(); columns] }
    }

    pub fn push(&mut self, row: impl Iterator<Item = Option<&'a str>>) {
        self.columns.iter_mut().zip(row).for_each(|(column, value)| column.push(value));
    }
}

/// The table `s` that [`Arrays`] make, and the expression for each of its columns in the type of its field.
pub fn unnested(fields: Vec<&Field>, numbered: bool) -> (String, impl Fn(usize) -> String) {
    let each = |spell: fn(usize) -> String| join((0..fields.len()).map(spell), ", ");
    let parameters = each(|n| format!("${}", n + 1));
    let names = each(|n| format!("c{n}"));
    let source = format!("unnest({parameters}){} AS s({names})", if numbered { " WITH ORDINALITY" } else { "" });
    (source, move |n: usize| cast::from_text(fields[n], &format!("s.c{n}")))
}
