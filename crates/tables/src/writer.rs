use std::io::Write;

use bydawn_core::{Column, Kind, Result};

use crate::csv_table::CsvTable;
use crate::json_lines::JsonLines;
use crate::options::{TableFormat, TableOptions};
use crate::xlsx::Workbook;

/// A table that is being written. It buffers its output, and is whole only after [`finish`](Self::finish).
pub struct TableWriter<W: Write> {
    format: FormatWriter<W>,
    kinds: Vec<Kind>,
}

enum FormatWriter<W: Write> {
    Csv(Box<CsvTable<W>>),
    JsonLines(JsonLines<W>),
    Xlsx(Box<Workbook<W>>),
}

impl<W: Write> TableWriter<W> {
    /// Writes the header, if the format has one.
    pub fn new(format: TableFormat, out: W, columns: &[Column], options: TableOptions) -> Result<Self> {
        let format = match format {
            TableFormat::Csv => FormatWriter::Csv(CsvTable::new(out, columns, options)?.into()),
            TableFormat::JsonLines => FormatWriter::JsonLines(JsonLines::new(out, columns)),
            TableFormat::Xlsx => FormatWriter::Xlsx(Workbook::new(out, columns, options.formula_signs)?.into()),
        };
        Ok(Self { format, kinds: columns.iter().map(Column::whole_kind).collect() })
    }

    /// A table of texts, for a person to open in a spreadsheet.
    pub fn of_texts(format: TableFormat, out: W, names: &[impl AsRef<str>]) -> Result<Self> {
        let columns: Vec<_> = names.iter().map(|name| Column::new(name.as_ref(), Kind::Text)).collect();
        Self::new(format, out, &columns, TableOptions::default())
    }

    /// Each value is in the canonical spelling of its column's kind, or else is written as text. `None` is null, as are
    /// the values that the row lacks at its end.
    pub fn row<'a>(&mut self, values: impl IntoIterator<Item = Option<&'a str>>) -> Result<()> {
        let cells = self.kinds.iter().copied().zip(values.into_iter().chain(std::iter::repeat(None)));
        match &mut self.format {
            FormatWriter::Csv(table) => table.row(cells.map(|(_, value)| value)),
            FormatWriter::JsonLines(table) => table.row(cells),
            FormatWriter::Xlsx(table) => table.row(cells),
        }
    }

    /// A row without nulls.
    pub fn text_row(&mut self, values: &[impl AsRef<str>]) -> Result<()> {
        self.row(values.iter().map(|value| Some(value.as_ref())))
    }

    /// Ends the table, and flushes the output.
    pub fn finish(self) -> Result<W> {
        let mut out = match self.format {
            FormatWriter::Csv(table) => table.finish(),
            FormatWriter::JsonLines(table) => table.finish(),
            FormatWriter::Xlsx(table) => table.finish(),
        }?;
        out.flush()?;
        Ok(out)
    }
}
