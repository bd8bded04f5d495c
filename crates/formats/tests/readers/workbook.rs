//! Writes small workbooks.

use std::io::{Cursor, Write};

use zip::ZipWriter;
use zip::write::SimpleFileOptions;

/// Style 1 is a date, 2 is `00000` and 3 is a duration.
const STYLES: &str = r#"<styleSheet><numFmts><numFmt numFmtId="164" formatCode="00000"/></numFmts>
    <cellXfs><xf numFmtId="0"/><xf numFmtId="14"/><xf numFmtId="164" applyNumberFormat="1"/><xf numFmtId="46"/></cellXfs>
    </styleSheet>"#;
const RELATIONS: &str = "http://schemas.openxmlformats.org/officeDocument/2006/relationships";

/// A row of text cells.
pub fn texts(cells: &[&str]) -> String {
    cells.iter().map(|text| format!("<c t='inlineStr'><is><t>{text}</t></is></c>")).collect()
}

/// What a workbook has besides its cells. Each sheet gets the ranges and the table.
#[derive(Clone, Copy, Default)]
pub struct Extras {
    pub merged: &'static [&'static str],
    /// The range of a table whose last row has its totals.
    pub table: Option<&'static str>,
    pub is_uncalculated: bool,
}

/// Each sheet is a name and its rows' cells, as XML.
pub fn workbook(sheets: &[(&str, Vec<String>)]) -> Vec<u8> {
    workbook_with(sheets, Extras::default())
}

pub fn workbook_with(sheets: &[(&str, Vec<String>)], extras: Extras) -> Vec<u8> {
    let mut archive = ZipWriter::new(Cursor::new(Vec::new()));
    let mut add = |name: &str, text: &str| {
        archive.start_file(name, SimpleFileOptions::default()).unwrap();
        archive.write_all(text.as_bytes()).unwrap();
    };
    let relation = |id: &str, kind: &str, target: &str| {
        format!(r#"<Relationship Id="{id}" Type="{RELATIONS}/{kind}" Target="{target}"/>"#)
    };
    let (mut listed, mut relations) = (String::new(), relation("s", "styles", "styles.xml"));
    for (number, (name, rows)) in (1..).zip(sheets) {
        listed += &format!(r#"<sheet name="{name}" sheetId="{number}" r:id="r{number}"/>"#);
        relations += &relation(&format!("r{number}"), "worksheet", &format!("worksheets/{number}.xml"));
        let rows: String = rows.iter().map(|cells| format!("<row>{cells}</row>")).collect();
        let ranges: String = extras.merged.iter().map(|range| format!("<mergeCell ref='{range}'/>")).collect();
        let merged = if ranges.is_empty() { ranges } else { format!("<mergeCells>{ranges}</mergeCells>") };
        add(
            &format!("xl/worksheets/{number}.xml"),
            &format!("<worksheet><sheetData>{rows}</sheetData>{merged}</worksheet>"),
        );
        if let Some(range) = extras.table {
            let link = relation("t", "table", &format!("../tables/{number}.xml"));
            add(&format!("xl/worksheets/_rels/{number}.xml.rels"), &format!("<Relationships>{link}</Relationships>"));
            let table = format!("<table displayName='T{number}' ref='{range}' totalsRowCount='1'></table>");
            add(&format!("xl/tables/{number}.xml"), &table);
        }
    }
    add(
        "_rels/.rels",
        &format!("<Relationships>{}</Relationships>", relation("w", "officeDocument", "xl/workbook.xml")),
    );
    add("xl/_rels/workbook.xml.rels", &format!("<Relationships>{relations}</Relationships>"));
    let calculation = if extras.is_uncalculated { "<calcPr fullCalcOnLoad='1'/>" } else { "" };
    add(
        "xl/workbook.xml",
        &format!(r#"<workbook xmlns:r="{RELATIONS}"><sheets>{listed}</sheets>{calculation}</workbook>"#),
    );
    add("xl/styles.xml", STYLES);
    archive.finish().unwrap().into_inner()
}

/// An Excel 97 workbook with the header `id`, `v`, and the row 2134, formatted as `00000`, and 1.5.
pub fn old_workbook() -> Vec<u8> {
    let words = |words: &[u16]| words.iter().flat_map(|word| word.to_le_bytes()).collect::<Vec<_>>();
    let record = |kind: u16, content: Vec<u8>| [words(&[kind, content.len() as u16]), content].concat();
    let text = |text: &str| [words(&[text.len() as u16]), vec![0], text.into()].concat();
    let begin = |kind: u16| record(0x809, words(&[0x600, kind, 0, 0, 0, 0, 0, 0]));
    let style = |format: u16| record(0xe0, words(&[0, format, 0, 0, 0, 0, 0, 0, 0, 0]));
    let label = |column: u16, name: &str| record(0x204, [words(&[0, column, 0]), text(name)].concat());
    let number = |column: u16, style: u16, value: f64| {
        record(0x203, [words(&[1, column, style]), value.to_le_bytes().into()].concat())
    };
    let globals = |sheet_start: usize| {
        let format = record(0x41e, [words(&[164]), text("00000")].concat());
        let sheet = record(0x85, [words(&[sheet_start as u16, 0, 0]), vec![1, 0, b'S']].concat());
        [begin(5), format, style(0), style(164), sheet, record(0xa, Vec::new())].concat()
    };
    let sheet =
        [begin(0x10), label(0, "id"), label(1, "v"), number(0, 1, 2134.0), number(1, 0, 1.5), record(0xa, Vec::new())];
    let mut file = cfb::CompoundFile::create(Cursor::new(Vec::new())).unwrap();
    file.create_stream("Workbook").unwrap().write_all(&[globals(globals(0).len()), sheet.concat()].concat()).unwrap();
    file.flush().unwrap();
    file.into_inner().into_inner()
}
