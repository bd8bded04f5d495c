use serde_json::json;

use crate::support::Job;
use crate::workbook::{Extras, texts, workbook, workbook_with};

fn job(settings: serde_json::Value) -> Job {
    Job::new("a.xlsx", settings, &["id", "value"])
}

fn table(id: &str) -> Vec<String> {
    vec![texts(&["id", "value"]), texts(&[id, "x"])]
}

#[test]
fn cells_read_as_excel_shows_them() {
    let cases = [
        ("<c><v>0.30000000000000004</v></c>", "#0.3"),
        ("<c><v>19.989999999999998</v></c>", "#19.99"),
        ("<c><v>4006381333931</v></c>", "#4006381333931"),
        ("<c><v>-1.5E-7</v></c>", "#-0.00000015"),
        ("<c><v>1.23456789012345E+17</v></c>", "!the number has"),
        ("<c s='2'><v>123</v></c>", "#123 as 00123"),
        ("<c s='2'><v>12345</v></c>", "#12345"),
        ("<c><v>0</v></c>", "#0"),
        ("<c s='1'><v>46082</v></c>", "@2026-03-01"),
        ("<c s='1'><v>46082.354166666664</v></c>", "@2026-03-01T08:30:00"),
        ("<c s='1'><v>46082.99999999999</v></c>", "@2026-03-02"),
        ("<c s='1'><v>20260301</v></c>", "!the cell is"),
        ("<c s='3'><v>1.5</v></c>", "36:00:00"),
        ("<c t='b'><v>1</v></c>", "(true)"),
        ("<c t='e'><v>#N/A</v></c>", "!the cell holds"),
        ("<c><f>1+1</f><v>2</v></c>", "#2"),
        ("<c><f>1+1</f><v></v></c>", "!the cell's formula"),
        ("", ""),
    ];
    let rows = [texts(&["id", "value"])].into_iter().chain(cases.iter().map(|(cell, _)| texts(&["k"]) + cell));
    let rows = job(json!({})).rows(workbook(&[("S", rows.collect())]));
    assert_eq!(rows, cases.map(|(_, shown)| format!("k|{shown}")));
}

#[test]
fn the_header_is_found_and_rows_keep_their_numbers() {
    let header = texts(&["", " VALUE", "Id"]);
    let rows = vec![texts(&["Report"]), String::new(), header.clone(), texts(&[" "]), header, texts(&["", "x", "1"])];
    let records = job(json!({})).read(workbook(&[("Notes", vec![texts(&["Hello"])]), ("Data", rows)]));
    assert_eq!(records.iter().map(|it| (it.values.join("|"), it.line)).collect::<Vec<_>>(), [("1|x".into(), Some(6))]);
}

#[test]
fn two_fitting_sheets_need_a_choice() {
    let bytes = workbook(&[("North", table("1")), ("South", table("2"))]);
    job(json!({})).fails(&bytes, "Set `sheet`");
    job(json!({ "sheet": "Suoth" })).fails(&bytes, "did you mean `South`?");
    assert_eq!(job(json!({ "sheet": "south" })).rows(&bytes), ["2|x"]);
}

#[test]
fn a_long_sheet_arrives_whole_and_within_its_limit() {
    let rows =
        [texts(&["id", "value"])].into_iter().chain((0..600).map(|n| texts(&[&n.to_string(), &"x".repeat(999)])));
    let bytes = workbook(&[("S", rows.collect())]);
    assert_eq!(job(json!({})).survey(&bytes, &[]).unwrap().records, 600);
    job(json!({ "max_workbook_size": "100KB" })).fails(&bytes, "`max_workbook_size`");
}

#[test]
fn what_is_not_a_workbook_is_named() {
    let bytes = workbook(&[("S", table("1"))]);
    job(json!({})).fails(&bytes[..bytes.len() / 2], "not a whole xlsx workbook");
    job(json!({ "type": "csv" })).fails(&bytes, "type = \"xlsx\"");
    job(json!({})).fails(workbook(&[("S", vec![texts(&["id", "valeu"])])]), "did you mean `valeu`?");
}

fn sheet(rows: &[&[&str]], extras: Extras) -> Vec<u8> {
    workbook_with(&[("S", rows.iter().map(|row| texts(row)).collect())], extras)
}

#[test]
fn a_covered_cell_is_unreadable_or_filled() {
    let rows: [&[&str]; 6] = [&["id", "value"], &["1", "x"], &["2"], &["3", "hidden"], &["4"], &["5"]];
    let bytes = sheet(&rows, Extras { merged: &["B2:B4", "B5:B6"], ..Extras::default() });
    assert_eq!(job(json!({})).rows(&bytes), ["1|x", "2|!the cell is", "3|!the cell is", "4|", "5|"]);
    assert_eq!(job(json!({ "merged": "fill" })).rows(&bytes), ["1|x", "2|x", "3|x", "4|", "5|"]);
}

#[test]
fn a_header_of_two_rows_follows_its_merged_cells() {
    let rows: [&[&str]; 3] = [&["id", "Price"], &["", "net", "gross", "stock"], &["1", "a", "b", "c"]];
    let bytes = sheet(&rows, Extras { merged: &["A1:A2", "B1:C1"], ..Extras::default() });
    assert_eq!(Job::new("a.xlsx", json!({ "header": 2 }), &["id", "Price/gross", "stock"]).rows(&bytes), ["1|b|c"]);
    assert_eq!(Job::new("a.xlsx", json!({ "header": false }), &["#2"]).rows(&bytes), ["Price", "net", "a"]);
}

#[test]
fn totals_and_footers_are_not_records() {
    let rows: [&[&str]; 5] = [&["id", "value"], &["1", "x"], &["value", "id"], &["y", "2"], &["Total", "9"]];
    let expected = ["1|x", "2|y"];
    assert_eq!(job(json!({})).rows(sheet(&rows, Extras { table: Some("A1:B5"), ..Extras::default() })), expected);
    for settings in [json!({ "skip_footer": 1 }), json!({ "stop_at": "Total" })] {
        assert_eq!(job(settings).rows(sheet(&rows, Extras::default())), expected);
    }
}

#[test]
fn a_formula_left_for_excel_to_calculate_is_not_zero() {
    let rows =
        vec![texts(&["id", "value"]), texts(&["1"]) + "<c><f>1+1</f><v>0</v></c>", texts(&["2"]) + "<c><v>0</v></c>"];
    let bytes = workbook_with(&[("S", rows)], Extras { is_uncalculated: true, ..Extras::default() });
    assert_eq!(job(json!({})).rows(bytes), ["1|!the cell's formula", "2|#0"]);
}

#[test]
fn a_part_whose_two_headers_differ_in_their_time_is_read() {
    let mut bytes = workbook(&[("S", table("1"))]);
    bytes[10] += 1;
    assert_eq!(job(json!({})).rows(bytes), ["1|x"]);
}

#[test]
fn a_result_that_a_library_saved_is_read() {
    let cells = ["<c><f>1+1</f><v>2</v></c>", "<c t='str'><f>A1</f><v>id</v></c>", "<c t='str'><f>A1</f><v>0</v></c>"];
    let rows = [texts(&["id", "value"])].into_iter().chain(cells.map(|cell| texts(&["1"]) + cell)).collect();
    let bytes = workbook_with(&[("S", rows)], Extras { is_uncalculated: true, ..Extras::default() });
    assert_eq!(job(json!({})).rows(bytes), ["1|#2", "1|id", "1|!the cell's formula"]);
}

#[test]
fn a_waiting_record_with_a_covered_cell_is_mended_by_filling() {
    let rows: [&[&str]; 3] = [&["id", "value"], &["1", "x"], &["2"]];
    let (blocks, _) = job(json!({})).split(sheet(&rows, Extras { merged: &["B2:B3"], ..Extras::default() }));
    let again = job(json!({ "merged": "fill" })).parse_stored(blocks[0].context(), blocks[0].get(1).text, None);
    assert_eq!(again.unwrap().values, ["2", "x"]);
}
