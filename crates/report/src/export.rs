use std::borrow::Cow;
use std::io::Write;

use bydawn_core::{Error, Result};
use bydawn_ledger::{FindingKind, FindingQuery, Ledger};

/// A CSV file that is safe to open in a spreadsheet.
pub struct CsvExport<W: Write>(csv::Writer<W>);

impl<W: Write> CsvExport<W> {
    pub fn new(mut out: W, header: &[&str]) -> Result<Self> {
        // Without the byte-order mark, Excel takes UTF-8 for the local code page.
        out.write_all("\u{feff}".as_bytes())?;
        let mut export = Self(csv::Writer::from_writer(out));
        export.row(header)?;
        Ok(export)
    }

    pub fn row(&mut self, cells: &[&str]) -> Result<()> {
        self.0
            .write_record(cells.iter().map(|cell| as_text(cell)))
            .map_err(|error| Error::lasting(error.to_string()).with_source(error))
    }

    pub fn finish(mut self) -> Result<()> {
        Ok(self.0.flush()?)
    }
}

/// Keeps a spreadsheet from taking the cell for a formula.
fn as_text(cell: &str) -> Cow<'_, [u8]> {
    if cell.starts_with(['\t', '\r']) || cell.trim_start().starts_with(['=', '+', '-', '@']) {
        return Cow::Owned(format!("'{cell}").into_bytes());
    }
    Cow::Borrowed(cell.as_bytes())
}

/// Which excerpts an export shows.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Excerpts {
    All,
    /// Only those made of the job's fields. An invalid record's is the source's text, which has other values too.
    OfMappedFields,
}

const DELIMITERS: [char; 4] = [',', ';', '\t', '|'];

/// Whether a key's values are the first of a CSV row. Only there can a stray delimiter not have put another in their place.
fn leads_row(key: &str, row: &str) -> bool {
    let mut cells = row.split(DELIMITERS).map(|cell| cell.trim().trim_matches('"'));
    key.split('|').all(|value| cells.next() == Some(value))
}

/// Writes every entry that matches `query`. An error is marked as escalated once it is `escalation_night` nights old.
pub fn write_findings_csv(
    ledger: &Ledger,
    query: &FindingQuery<'_>,
    escalation_night: u32,
    excerpts: Excerpts,
    out: impl Write,
) -> Result<()> {
    #[rustfmt::skip]
    let header = [
        "key", "locale", "position", "field", "code", "message", "excerpt",
        "run", "first_seen", "last_seen", "nights", "escalated", "kind", "owner", "note",
    ];
    let mut export = CsvExport::new(out, &header)?;
    ledger.findings(query, |it| {
        let (owner, note) = it.remark.as_ref().map_or(("", ""), |remark| (&remark.owner, &remark.note));
        let is_withheld = excerpts == Excerpts::OfMappedFields && it.kind == FindingKind::Invalid;
        let excerpt = if is_withheld { "" } else { it.excerpt.as_str() };
        // An unclosed quote can make one value of the rest of its row.
        let may_span_columns = |text: &str| it.code == "unclosed_quote" && text.contains(DELIMITERS);
        let may_be_shifted = |text: &str| it.code == "ragged_row" && !leads_row(text, &it.excerpt);
        let may_be_other_value = |text: &str| is_withheld && (may_span_columns(text) || may_be_shifted(text));
        let [key, locale] = [&it.key, &it.locale].map(|text| if may_be_other_value(text) { "" } else { text });
        #[rustfmt::skip]
        let row = [
            key, locale, &it.position, &it.field, &it.code, &it.message, excerpt,
            &it.run.to_string(), &it.first_seen.to_string(), &it.last_seen.to_string(), &it.nights.to_string(),
            &it.is_escalated(escalation_night).to_string(), it.kind.name(), owner, note,
        ];
        export.row(&row)
    })?;
    export.finish()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_key_at_the_start_of_a_ragged_row_is_sure() {
        assert!(leads_row("k1", "k1,a,b") && leads_row("DE|7", "\"DE\"; 7;x"));
        assert!(!leads_row("secret", "a,b,secret,k1") && !leads_row("DE|secret", "DE,x,secret,7"));
    }

    #[test]
    fn a_formula_stays_text() {
        let mut out = Vec::new();
        let mut export = CsvExport::new(&mut out, &["a", "b", "c", "d", "e"]).unwrap();
        export.row(&["=1+1", " @x", "-5", "+\"", "a=b"]).unwrap();
        export.finish().unwrap();
        assert_eq!(String::from_utf8(out).unwrap(), "\u{feff}a,b,c,d,e\n'=1+1,' @x,'-5,\"'+\"\"\",a=b\n");
    }
}
