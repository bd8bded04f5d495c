use std::io::{self, BufWriter, Write};

use bydawn_core::{Column, Kind, Result};

pub(crate) struct JsonLines<W: Write> {
    out: BufWriter<W>,
    /// For each column, what comes before its value.
    leads: Vec<String>,
}

impl<W: Write> JsonLines<W> {
    pub fn new(out: W, columns: &[Column]) -> Self {
        let lead = |(n, column): (usize, &Column)| {
            format!("{}{}:", if n == 0 { "" } else { "," }, serde_json::Value::from(column.name.as_str()))
        };
        Self { out: BufWriter::with_capacity(1 << 16, out), leads: columns.iter().enumerate().map(lead).collect() }
    }

    pub fn row<'a>(&mut self, cells: impl Iterator<Item = (Kind, Option<&'a str>)>) -> Result<()> {
        self.out.write_all(b"{")?;
        for (lead, (kind, value)) in self.leads.iter().zip(cells) {
            self.out.write_all(lead.as_bytes())?;
            match value {
                Some(value) if is_json(kind, value) => self.out.write_all(value.as_bytes())?,
                value => serde_json::to_writer(&mut self.out, &value).map_err(io::Error::from)?,
            }
        }
        Ok(self.out.write_all(b"}\n")?)
    }

    pub fn finish(self) -> Result<W> {
        Ok(self.out.into_inner().map_err(io::IntoInnerError::into_error)?)
    }
}

/// Whether the value is its own JSON, which keeps a number's every digit.
fn is_json(kind: Kind, value: &str) -> bool {
    !matches!(kind, Kind::Text | Kind::Date | Kind::Datetime) && kind.is_canonical(value)
}
