//! Writes a log's table as a file, whole.

use bydawn_core::target::OutputFile;
use bydawn_core::{Context, Result, Retry, Row};
use bydawn_ledger::scratch::{Scratch, Sorter};

use super::rows::{Logged, RowSource, key};

pub(super) fn publish<T: Logged>(
    source: &RowSource<'_, T>,
    file: &dyn OutputFile,
    scratch: &Scratch,
    retry: Retry,
    cx: &Context,
) -> Result<()> {
    let write = &source.table.write;
    let mut rows = Sorter::new(scratch);
    source.rows(|row| {
        cx.stop.check()?;
        let mut cells = key(write, &source.job.name, &row.id);
        cells.append(&row.values.row());
        rows.push(&row.order.to_be_bytes(), cells.row().packed().as_bytes())
    })?;
    let columns: Vec<_> = write.key.iter().chain(&write.values).cloned().collect();
    let mut draft = file.draft(&columns, scratch.file()?)?;
    rows.drain(|cells| draft.push(Row::from_packed(&String::from_utf8_lossy(cells))))?;
    let (content, name) = (draft.finish()?, file.name(cx, &cx.run.to_string()));
    retry.run(cx, || file.publish(cx, &name, &content))
}
