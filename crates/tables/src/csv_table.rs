use std::borrow::Cow;
use std::io::{self, Write};

use bydawn_core::{Column, Result};
use csv::{Terminator, WriterBuilder};

use crate::options::{FormulaSigns, TableOptions};

pub(crate) struct CsvTable<W: Write> {
    out: csv::Writer<W>,
    formula_signs: FormulaSigns,
}

impl<W: Write> CsvTable<W> {
    pub fn new(mut out: W, columns: &[Column], options: TableOptions) -> Result<Self> {
        if options.byte_order_mark {
            out.write_all("\u{feff}".as_bytes())?;
        }
        let line_end = if options.crlf { Terminator::CRLF } else { Terminator::Any(b'\n') };
        let out = WriterBuilder::new().delimiter(options.delimiter).terminator(line_end).from_writer(out);
        let mut table = Self { out, formula_signs: options.formula_signs };
        table.row(columns.iter().map(|column| Some(column.name.as_str())))?;
        Ok(table)
    }

    pub fn row<'a>(&mut self, values: impl Iterator<Item = Option<&'a str>>) -> Result<()> {
        let fields = values.map(Option::unwrap_or_default).map(|text| match self.formula_signs.escapes(text) {
            true => Cow::Owned(format!("'{text}").into_bytes()),
            false => Cow::Borrowed(text.as_bytes()),
        });
        Ok(self.out.write_record(fields).map_err(io::Error::from)?)
    }

    pub fn finish(self) -> Result<W> {
        Ok(self.out.into_inner().map_err(csv::IntoInnerError::into_error)?)
    }
}
