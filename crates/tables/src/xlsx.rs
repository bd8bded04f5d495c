//! A workbook of one sheet, streamed into its zip archive. Its cells hold values, and never a formula.
//!
//! The few parts are written here because `rust_xlsxwriter` needs a temporary file to keep its memory flat, and panics
//! if the disk is full.

use std::io::{self, BufWriter, Write};

use bydawn_core::{Column, Error, Kind, Result, grouped};
use jiff::civil::{Date, date};
use zip::ZipWriter;
use zip::write::{SimpleFileOptions, StreamWriter};

use crate::options::FormulaSigns;

/// Excel's limits. The rows include the header, and a text is counted in UTF-16 units.
const MOST_ROWS: u64 = 1_048_576;
const MOST_COLUMNS: usize = 16_384;
const LONGEST_TEXT: usize = 32_767;
const MOST_DIGITS: usize = 15;
/// A larger sheet would need Zip64, which spreadsheets do not read reliably.
const LARGEST_SHEET: u64 = 4_000_000_000;
const OTHER_FORMATS: &str = "CSV and JSON Lines have no such limit";

/// Places among the cell formats of [`styles`].
const HEADER: usize = 1;
const TEXT: usize = 2;
const QUOTED_TEXT: usize = 3;
const DATE: usize = 4;
/// A number with `n` decimal places has the format at this place plus `n`.
const NUMBER: usize = 5;

const DECLARATION: &str = "<?xml version=\"1.0\" encoding=\"UTF-8\" standalone=\"yes\"?>\n";
const SPREADSHEET: &str = "http://schemas.openxmlformats.org/spreadsheetml/2006/main";
const PACKAGE: &str = "http://schemas.openxmlformats.org/package/2006";
const RELATIONS: &str = "http://schemas.openxmlformats.org/officeDocument/2006/relationships";

/// Why a workbook's cell cannot hold this text, if it cannot.
pub fn cell_objection(text: &str) -> Option<String> {
    let length = if text.len() <= LONGEST_TEXT { 0 } else { text.encode_utf16().count() };
    let [found, most] = [length, LONGEST_TEXT].map(|count| count as u64);
    (found > most).then(|| format!("has {} characters, and a workbook's cell holds {}", grouped(found), grouped(most)))
}

/// Why a workbook cannot have so many columns, if it cannot.
pub fn too_many_columns(columns: usize) -> Option<String> {
    let [found, most] = [columns, MOST_COLUMNS].map(|count| count as u64);
    (found > most).then(|| format!("there are {} columns, and a workbook holds {}", grouped(found), grouped(most)))
}

pub(crate) struct Workbook<W: Write> {
    sheet: BufWriter<ZipWriter<StreamWriter<W>>>,
    formula_signs: FormulaSigns,
    /// Each column's letters and name.
    columns: Vec<(String, String)>,
    rows: u64,
    bytes: u64,
    /// The XML of the row that is being written.
    line: Vec<u8>,
}

impl<W: Write> Workbook<W> {
    pub fn new(out: W, columns: &[Column], formula_signs: FormulaSigns) -> Result<Self> {
        if let Some(why) = too_many_columns(columns.len()) {
            return Err(Error::lasting(why).with_hint(OTHER_FORMATS));
        }
        let mut archive = ZipWriter::new_stream(out);
        // A fixed time gives the same bytes for the same rows.
        let options = SimpleFileOptions::default().last_modified_time(zip::DateTime::default());
        for (name, content) in parts(columns) {
            archive.start_file(name, options.compression_level(Some(3))).map_err(io::Error::from)?;
            write!(archive, "{DECLARATION}{content}")?;
        }
        let mut workbook = Self {
            sheet: BufWriter::with_capacity(1 << 16, archive),
            formula_signs,
            columns: columns.iter().enumerate().map(|(n, column)| (letters(n), column.name.clone())).collect(),
            rows: 0,
            bytes: 0,
            line: Vec::new(),
        };
        workbook.row(columns.iter().map(|column| (Kind::Text, Some(column.name.as_str()))))?;
        Ok(workbook)
    }

    pub fn row<'a>(&mut self, cells: impl Iterator<Item = (Kind, Option<&'a str>)>) -> Result<()> {
        if self.rows == MOST_ROWS {
            let why = format!("there are more rows than the {} that a workbook holds", grouped(MOST_ROWS - 1));
            return Err(Error::lasting(why).with_hint(OTHER_FORMATS));
        }
        self.rows += 1;
        let (row, line) = (self.rows, &mut self.line);
        line.clear();
        write!(line, r#"<row r="{row}">"#)?;
        for ((letters, name), (kind, value)) in self.columns.iter().zip(cells) {
            let Some(value) = value else { continue };
            write!(line, r#"<c r="{letters}{row}" "#)?;
            if write_typed(line, kind, value)? {
                continue;
            }
            if let Some(why) = cell_objection(value) {
                return Err(Error::lasting(format!("`{name}` in row {row} {why}")).with_hint(OTHER_FORMATS));
            }
            let style = match self.formula_signs.escapes(value) {
                true => QUOTED_TEXT,
                false if row == 1 => HEADER,
                false => TEXT,
            };
            write!(line, r#"s="{style}" t="inlineStr"><is><t xml:space="preserve">"#)?;
            write_text(line, value)?;
            line.extend_from_slice(b"</t></is></c>");
        }
        line.extend_from_slice(b"</row>");
        self.bytes += line.len() as u64;
        if self.bytes > LARGEST_SHEET {
            return Err(Error::lasting("the rows pass the 4 GB that a workbook's sheet holds").with_hint(OTHER_FORMATS));
        }
        Ok(self.sheet.write_all(line)?)
    }

    pub fn finish(mut self) -> Result<W> {
        self.sheet.write_all(b"</sheetData></worksheet>")?;
        let archive = self.sheet.into_inner().map_err(io::IntoInnerError::into_error)?;
        Ok(archive.finish().map_err(io::Error::from)?.into_inner())
    }
}

/// Writes the rest of a cell as a boolean, a number or a date, if Excel keeps the value exactly so.
///
/// An instant stays text, since a workbook's times have no zone.
fn write_typed(line: &mut Vec<u8>, kind: Kind, value: &str) -> io::Result<bool> {
    match kind {
        Kind::Boolean if kind.is_canonical(value) => write!(line, r#"t="b"><v>{}</v></c>"#, u8::from(value == "true"))?,
        Kind::Integer | Kind::Decimal if kind.is_canonical(value) => {
            let places = value.split_once('.').map_or(0, |(_, fraction)| fraction.len());
            let digits = value.trim_start_matches(['-', '0', '.']).bytes().filter(u8::is_ascii_digit).count();
            if digits.max(places) > MOST_DIGITS {
                return Ok(false);
            }
            write!(line, r#"s="{}"><v>{value}</v></c>"#, NUMBER + places)?;
        }
        Kind::Date => {
            let Some(number) = day_number(value) else { return Ok(false) };
            write!(line, r#"s="{DATE}"><v>{number}</v></c>"#)?;
        }
        _ => return Ok(false),
    }
    Ok(true)
}

/// Spreadsheets disagree about the days before March 1900.
fn day_number(value: &str) -> Option<i64> {
    let day = value.parse::<Date>().ok().filter(|day| *day >= date(1900, 3, 1) && Kind::Date.is_canonical(value))?;
    Some(day.duration_since(date(1899, 12, 30)).as_hours() / 24)
}

/// A character that XML cannot hold is spelt as `_x0001_`. A text that looks like that has its first `_` spelt so.
fn write_text(line: &mut Vec<u8>, text: &str) -> io::Result<()> {
    let is_escape = |rest: &[u8]| match rest.get(..7) {
        // The last character may be one whose own spelling starts with `_`.
        Some([b'_', b'x', digits @ .., last]) => {
            digits.iter().all(u8::is_ascii_hexdigit) && (*last == b'_' || !last.is_ascii_graphic())
        }
        _ => false,
    };
    for (at, character) in text.char_indices() {
        match character {
            '&' => line.extend_from_slice(b"&amp;"),
            '<' => line.extend_from_slice(b"&lt;"),
            '>' => line.extend_from_slice(b"&gt;"),
            '\r' => line.extend_from_slice(b"&#13;"),
            '_' if is_escape(&text.as_bytes()[at..]) => line.extend_from_slice(b"_x005F_"),
            '\0'..='\u{8}' | '\u{b}'..='\u{1f}' | '\u{fffe}' | '\u{ffff}' => {
                write!(line, "_x{:04X}_", u32::from(character))?;
            }
            _ => line.extend_from_slice(&text.as_bytes()[at..at + character.len_utf8()]),
        }
    }
    Ok(())
}

/// `A` for 0, `Z` for 25, `AA` for 26.
fn letters(column: usize) -> String {
    let last = char::from(b'A' + (column % 26) as u8);
    if column < 26 { last.into() } else { format!("{}{last}", letters(column / 26 - 1)) }
}

/// The archive's files. The last is the sheet, up to its first row.
fn parts(columns: &[Column]) -> [(&'static str, String); 6] {
    let relations = |targets: &[(&str, &str)]| {
        let relation = |(n, (kind, target)): (usize, &(&str, &str))| {
            format!(r#"<Relationship Id="rId{}" Type="{RELATIONS}/{kind}" Target="{target}"/>"#, n + 1)
        };
        let all: String = targets.iter().enumerate().map(relation).collect();
        format!(r#"<Relationships xmlns="{PACKAGE}/relationships">{all}</Relationships>"#)
    };
    let own_types = [("workbook", "sheet.main"), ("worksheets/sheet1", "worksheet"), ("styles", "styles")];
    let own_types = own_types.map(|(part, kind)| {
        let media_type = format!("application/vnd.openxmlformats-officedocument.spreadsheetml.{kind}+xml");
        format!(r#"<Override PartName="/xl/{part}.xml" ContentType="{media_type}"/>"#)
    });
    let types = [
        r#"<Default Extension="rels" ContentType="application/vnd.openxmlformats-package.relationships+xml"/>"#,
        r#"<Default Extension="xml" ContentType="application/xml"/>"#,
        &own_types.concat(),
    ];
    let book =
        r#"<bookViews><workbookView/></bookViews><sheets><sheet name="Sheet1" sheetId="1" r:id="rId1"/></sheets>"#;
    [
        ("[Content_Types].xml", format!(r#"<Types xmlns="{PACKAGE}/content-types">{}</Types>"#, types.concat())),
        ("_rels/.rels", relations(&[("officeDocument", "xl/workbook.xml")])),
        ("xl/workbook.xml", format!(r#"<workbook xmlns="{SPREADSHEET}" xmlns:r="{RELATIONS}">{book}</workbook>"#)),
        ("xl/_rels/workbook.xml.rels", relations(&[("worksheet", "worksheets/sheet1.xml"), ("styles", "styles.xml")])),
        ("xl/styles.xml", styles()),
        ("xl/worksheets/sheet1.xml", sheet_head(columns)),
    ]
}

fn styles() -> String {
    // Excel's own number for the format "Text", and the first that it leaves to a workbook.
    const AS_TEXT: usize = 49;
    const FIRST_OWN: usize = 164;
    let number_codes = (0..=MOST_DIGITS).map(|places| format!("{:.places$}", 0.0));
    let codes: Vec<_> = [r"yyyy\-mm\-dd".to_owned()].into_iter().chain(number_codes).collect();
    let own = || (FIRST_OWN..).zip(&codes);
    let declared: String =
        own().map(|(id, code)| format!(r#"<numFmt numFmtId="{id}" formatCode="{code}"/>"#)).collect();
    let cell_format = |id: usize, font: u8, more: &str| {
        format!(r#"<xf numFmtId="{id}" fontId="{font}" fillId="0" borderId="0" xfId="0" applyNumberFormat="1"{more}/>"#)
    };
    let mut formats = vec![
        cell_format(0, 0, ""),
        cell_format(AS_TEXT, 1, r#" applyFont="1""#),
        cell_format(AS_TEXT, 0, ""),
        cell_format(AS_TEXT, 0, r#" quotePrefix="1""#),
    ];
    formats.extend(own().map(|(id, _)| cell_format(id, 0, "")));
    let font = r#"<sz val="11"/><name val="Calibri"/>"#;
    let sections = [
        &format!(r#"<numFmts count="{}">{declared}</numFmts>"#, codes.len()),
        &format!(r#"<fonts count="2"><font>{font}</font><font><b/>{font}</font></fonts>"#),
        r#"<fills count="2"><fill><patternFill patternType="none"/></fill>"#,
        r#"<fill><patternFill patternType="gray125"/></fill></fills>"#,
        r#"<borders count="1"><border><left/><right/><top/><bottom/><diagonal/></border></borders>"#,
        r#"<cellStyleXfs count="1"><xf numFmtId="0" fontId="0" fillId="0" borderId="0"/></cellStyleXfs>"#,
        &format!(r#"<cellXfs count="{}">{}</cellXfs>"#, formats.len(), formats.concat()),
        r#"<cellStyles count="1"><cellStyle name="Normal" xfId="0" builtinId="0"/></cellStyles>"#,
    ];
    format!(r#"<styleSheet xmlns="{SPREADSHEET}">{}</styleSheet>"#, sections.concat())
}

/// The header stays in view. A column of texts is formatted as text, so that what is typed into it keeps its zeros too.
fn sheet_head(columns: &[Column]) -> String {
    let column = |(column, n): (&Column, usize)| {
        let width = (column.name.chars().count() + 2).clamp(18, 60);
        let style = if column.kind == Kind::Text { TEXT } else { 0 };
        format!(r#"<col min="{n}" max="{n}" width="{width}" style="{style}" customWidth="1"/>"#)
    };
    let widths: String = columns.iter().zip(1..).map(column).collect();
    let pane = r#"<pane ySplit="1" topLeftCell="A2" activePane="bottomLeft" state="frozen"/>"#;
    let view = format!(r#"<sheetViews><sheetView workbookViewId="0">{pane}</sheetView></sheetViews>"#);
    format!(r#"<worksheet xmlns="{SPREADSHEET}">{view}<cols>{widths}</cols><sheetData>"#)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn columns_are_lettered_as_in_a_spreadsheet() {
        assert_eq!([0, 25, 26, 701, 702, MOST_COLUMNS - 1].map(letters), ["A", "Z", "AA", "ZZ", "AAA", "XFD"]);
    }

    #[test]
    fn a_row_past_the_last_is_refused() {
        let mut workbook = Workbook::new(io::sink(), &[Column::new("a", Kind::Text)], FormulaSigns::Escape).unwrap();
        workbook.rows = MOST_ROWS - 1;
        workbook.row([(Kind::Text, Some("last"))].into_iter()).unwrap();
        let error = workbook.row([(Kind::Text, Some("more"))].into_iter()).unwrap_err();
        assert_eq!(error.message(), "there are more rows than the 1,048,575 that a workbook holds");
    }
}
