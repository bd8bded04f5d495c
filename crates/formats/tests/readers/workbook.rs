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

/// Each sheet is a name and its rows' cells, as XML.
pub fn workbook(sheets: &[(&str, Vec<String>)]) -> Vec<u8> {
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
        add(&format!("xl/worksheets/{number}.xml"), &format!("<worksheet><sheetData>{rows}</sheetData></worksheet>"));
    }
    add(
        "_rels/.rels",
        &format!("<Relationships>{}</Relationships>", relation("w", "officeDocument", "xl/workbook.xml")),
    );
    add("xl/_rels/workbook.xml.rels", &format!("<Relationships>{relations}</Relationships>"));
    add("xl/workbook.xml", &format!(r#"<workbook xmlns:r="{RELATIONS}"><sheets>{listed}</sheets></workbook>"#));
    add("xl/styles.xml", STYLES);
    archive.finish().unwrap().into_inner()
}
