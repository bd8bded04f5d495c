use std::io::{Cursor, Read};

use bydawn_core::{Column, Kind, Result};
use bydawn_tables::{FormulaSigns, TableFormat, TableOptions, TableWriter};
use calamine::{Data, Reader, Xlsx};

/// A table of one row, with a column for each cell.
fn written(format: TableFormat, options: TableOptions, cells: &[(Kind, Option<&str>)]) -> Result<Vec<u8>> {
    let columns: Vec<_> = cells.iter().zip('a'..).map(|((kind, _), name)| Column::new(name, *kind)).collect();
    let mut table = TableWriter::new(format, Vec::new(), &columns, options)?;
    table.row(cells.iter().map(|cell| cell.1))?;
    table.finish()
}

fn texts<'a>(values: &[&'a str]) -> Vec<(Kind, Option<&'a str>)> {
    values.iter().map(|value| (Kind::Text, Some(*value))).collect()
}

fn workbook_row(cells: &[(Kind, Option<&str>)]) -> Vec<Data> {
    let bytes = written(TableFormat::Xlsx, TableOptions::default(), cells).unwrap();
    let sheet = Xlsx::new(Cursor::new(bytes)).unwrap().worksheet_range("Sheet1").unwrap();
    sheet.rows().nth(1).unwrap().to_vec()
}

#[test]
fn csv_escapes_formula_signs_only_if_asked() {
    let cells = texts(&["=1+1", " @x", "-5.50", "-5+1", "+49", "a=b\r", "x;\"y\""]);
    let csv = |options| String::from_utf8(written(TableFormat::Csv, options, &cells).unwrap()).unwrap();
    let escaped = "\u{feff}a,b,c,d,e,f,g\n'=1+1,' @x,-5.50,'-5+1,'+49,\"a=b\r\",\"x;\"\"y\"\"\"\n";
    assert_eq!(csv(TableOptions::default()), escaped);
    let exact = TableOptions { formula_signs: FormulaSigns::Keep, delimiter: b';', byte_order_mark: false, crlf: true };
    assert_eq!(csv(exact), "a;b;c;d;e;f;g\r\n=1+1; @x;-5.50;-5+1;+49;\"a=b\r\";\"x;\"\"y\"\"\"\r\n");
}

#[test]
fn json_lines_keep_types_digits_and_nulls() {
    let cells = [
        (Kind::Text, Some("007\n\"")),
        (Kind::Decimal, Some("12345678901234567.890")),
        (Kind::Boolean, Some("false")),
        (Kind::Date, Some("2027-01-10")),
        (Kind::Integer, None),
        (Kind::Integer, Some("1,\"x\":2")),
    ];
    let line = String::from_utf8(written(TableFormat::JsonLines, TableOptions::default(), &cells).unwrap()).unwrap();
    let right = r#"{"a":"007\n\"","b":12345678901234567.890,"c":false,"d":"2027-01-10","e":null,"f":"1,\"x\":2"}"#;
    assert_eq!(line, format!("{right}\n"));
}

#[test]
fn json_lines_nest_lists_and_json_values() {
    let columns = [Column::list_of("a", Kind::Text), Column::new("b", Kind::Json)];
    let mut table = TableWriter::new(TableFormat::JsonLines, Vec::new(), &columns, TableOptions::default()).unwrap();
    table.text_row(&[r#"["x","y"]"#, r#"{"n":1.10}"#]).unwrap();
    assert_eq!(table.finish().unwrap(), b"{\"a\":[\"x\",\"y\"],\"b\":{\"n\":1.10}}\n");
}

#[test]
fn a_workbook_gives_every_text_back() {
    let values = ["007", "=1+1", " a ", "<&>\r\n\t", "\0\u{1b}", "_x0041_", "_x0041\u{1}", "Größe 🙂", "1e5"];
    assert_eq!(workbook_row(&texts(&values)), values.map(|value| Data::String(value.into())));
}

#[test]
fn a_workbook_has_numbers_and_dates_only_where_they_are_exact() {
    let exact = [(Kind::Decimal, "-10.50"), (Kind::Integer, "123456789012345"), (Kind::Boolean, "true")];
    let row = workbook_row(&exact.map(|(kind, value)| (kind, Some(value))));
    assert_eq!(row, [Data::Float(-10.5), Data::Float(123456789012345.0), Data::Bool(true)]);
    let day = workbook_row(&[(Kind::Date, Some("2027-01-10"))]);
    assert!(matches!(day[0], Data::DateTime(day) if day.to_ymd_hms_milli() == (2027, 1, 10, 0, 0, 0, 0)), "{day:?}");

    let inexact = [
        (Kind::Integer, "1234567890123456"),
        (Kind::Decimal, "0.0000000000000001"),
        (Kind::Date, "1900-02-28"),
        (Kind::Datetime, "2027-01-10T08:30:00Z"),
    ];
    let row = workbook_row(&inexact.map(|(kind, value)| (kind, Some(value))));
    assert_eq!(row, inexact.map(|(_, value)| Data::String(value.into())));
}

#[test]
fn a_workbook_never_holds_a_formula() {
    for (formula_signs, style) in [(FormulaSigns::Escape, 3), (FormulaSigns::Keep, 2)] {
        let options = TableOptions { formula_signs, ..TableOptions::default() };
        let bytes = written(TableFormat::Xlsx, options, &texts(&["=A1"])).unwrap();
        let mut sheet = String::new();
        let mut archive = zip::ZipArchive::new(Cursor::new(bytes)).unwrap();
        archive.by_name("xl/worksheets/sheet1.xml").unwrap().read_to_string(&mut sheet).unwrap();
        assert!(sheet.contains(&format!(r#"<c r="A2" s="{style}" t="inlineStr">"#)) && !sheet.contains("<f>"));
    }
}

#[test]
fn a_text_that_is_too_long_for_a_cell_is_refused() {
    let write = |text: String| written(TableFormat::Xlsx, TableOptions::default(), &texts(&[&text]));
    assert!(write("é".repeat(32_767)).is_ok());
    let error = write("🙂".repeat(16_384)).unwrap_err();
    assert_eq!(error.message(), "`a` in row 2 has 32,768 characters, and a workbook's cell holds 32,767");
}
