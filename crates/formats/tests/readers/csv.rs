use fastrand::Rng;
use serde_json::json;

use crate::support::{Job, load, utf16};

const CLEAN: &str = "id,name,size\n1,Größe,5\n2,pipe,\n";
const ROWS: [&str; 2] = ["1|Größe|5", "2|pipe|"];

fn with(settings: serde_json::Value) -> Job {
    Job::new("items.CSV", settings, &["id", "name", "size"])
}

fn job() -> Job {
    with(json!({}))
}

#[test]
fn ordinary_files_give_the_clean_result() {
    let forms = [
        CLEAN.into(),
        CLEAN.replace(',', ";"),
        CLEAN.replace(',', "\t"),
        CLEAN.replace(',', "|"),
        CLEAN.replace('\n', "\r\n"),
        CLEAN.replace('\n', "\r"),
        CLEAN.replace('\n', "\n\n,,\n \n"),
        CLEAN.replace('\n', ",,\n"),
        CLEAN.replace("size", "size,"),
        CLEAN.replace("id,name", " ID\u{a0}, \"Name\" "),
        CLEAN.replace("2,", "\u{feff}\"ID\",name,Size\n2,"),
        CLEAN.trim_end().into(),
        format!("\u{feff}{CLEAN}\u{1a}"),
        format!("sep=:\r\n{}", CLEAN.replace(',', ":")),
        format!("\"Export of 12\" pipes\nName,Bob\n\n{CLEAN}"),
        "size,more,name,id\n\"5\",,\"Größe\",1\n\"\",x,pipe,\"2\"".into(),
    ];
    for form in forms {
        assert_eq!(job().rows(&form), ROWS, "{form:?}");
    }
    assert_eq!(job().rows(utf16(&CLEAN.replace(',', "\t"))), ROWS);
    assert_eq!(with(json!({ "delimiter": "~" })).rows(CLEAN.replace(',', "~")), ROWS);
}

#[test]
fn lines_are_those_of_an_editor() {
    for line_break in ["\n", "\r\n", "\r"] {
        let text = "sep=,\nTitle\nid,name,size\n\n1,\"a\n\n\"\"b\"\"\",5\n2,c,6\n".replace('\n', line_break);
        let records = job().read(text);
        assert_eq!(records.iter().map(|record| record.line).collect::<Vec<_>>(), [Some(5), Some(8)]);
        assert_eq!(records[0].values[1], "a\n\n\"b\"".replace('\n', line_break));
        assert_eq!(records[1].original, "2,c,6");
    }
}

#[test]
fn a_ragged_row_costs_one_record() {
    let rows = job().rows("id,name,size\n1,a\n2,b, big,\n3,\"c\nd\"\n4,e,5\n");
    assert_eq!(rows, ["fault ragged_row", "fault ragged_row", "fault ragged_row", "4|e|5"]);
}

#[test]
fn a_quote_inside_a_value_is_just_a_character() {
    assert_eq!(job().rows("id,name,size\n1,12\" pipe,5\n2,b,3\"\n"), ["1|12\" pipe|5", "2|b|3\""]);
}

#[test]
fn an_unclosed_quote_costs_one_record() {
    for (broken, later, expected) in [
        ("1,\"a,5", "3,c,7", "3|c|7"),
        ("1,\"a,5", "3,\"c\nd\",7", "3|c\nd|7"),
        ("1,\"a,5", "3,c,7\"", "3|c|7\""),
        ("1,\"a,5", "3,\"\",7", "3||7"),
        ("1,\"12\" pipe\",5", "3,c,7", "3|c|7"),
        ("1,\"a\nand more,5", "3,\"c\",7", "3|c|7"),
        ("\"1,\"a\nb\",5", "3,c,7", "3|c|7"),
    ] {
        let rows = job().rows(format!("id,name,size\n{broken}\n2,b,6\n{later}\n"));
        assert_eq!(rows, ["fault unclosed_quote", "2|b|6", expected], "{broken}");
    }
    let long = format!("id,name,size\n1,\"a,5\n{}", "2,b,6\n".repeat(500));
    assert_eq!(with(json!({ "max_record_size": "1KB" })).read(long).len(), 501);
}

#[test]
fn a_quote_that_a_later_row_closes_is_never_believed() {
    for (value, between) in [("a", ""), ("a", "2,b,6\n"), ("a, big", "")] {
        let text = format!("id,name,size\n1,\"{value},5\n{between}3,pipe 12\",7\n");
        job().fails(&text, "line 2, column 3: a quoted value spans lines that look like rows");
        let rows = with(json!({ "multiline": false })).rows(&text);
        assert_eq!([&rows[0], rows.last().unwrap()], ["fault unclosed_quote", "3|pipe 12\"|7"]);
        assert_eq!(with(json!({ "multiline": true })).read(&text).len(), 1);
    }
}

#[test]
fn prose_that_spans_lines_is_not_taken_for_rows() {
    let rows = job().rows("id,name,size\n1,Bob,\"12 Main St\n62701 Springfield, IL, USA\"\n2,\"a,b\nc,d\",5\n");
    assert_eq!(rows, ["1|Bob|12 Main St\n62701 Springfield, IL, USA", "2|a,b\nc,d|5"]);
}

#[test]
fn no_stray_quote_loses_another_row_unnoticed() {
    const CELLS: [&str; 8] = ["a", "", "12\"", "3\" pipe", "\"b, c\"", "\"d\ne\"", "\"\"", "\"f \"\"g\"\"\""];
    for seed in 0..1500 {
        let mut rng = Rng::with_seed(seed);
        let mut rows: Vec<_> = (0..6)
            .map(|n| [n.to_string(), rng.choice(CELLS).unwrap().into(), rng.choice(CELLS).unwrap().into()])
            .collect();
        let text = |rows: &[[String; 3]]| {
            rows.iter().fold("id,name,size\n".to_owned(), |text, row| text + &row.join(",") + "\n")
        };
        let mut clean = job().read(text(&rows));
        let broken = rng.usize(..6);
        rows[broken][rng.usize(1..3)] = rng.choice(["\"open", "\"open, big"]).unwrap().into();
        match job().try_read(text(&rows)) {
            Ok(mut records) => {
                assert!(records.remove(broken).fault.is_some(), "{}", text(&rows));
                clean.remove(broken);
                assert!(records.iter().map(|it| &it.values).eq(clean.iter().map(|it| &it.values)), "{}", text(&rows));
            }
            Err(error) => assert!(error.contains("`multiline = false`"), "{error}"),
        }
    }
}

#[test]
fn a_wrong_encoding_names_the_setting() {
    let latin: Vec<_> = CLEAN.chars().map(|letter| letter as u8).collect();
    job().fails(&latin, "line 2, column 5: the text is not UTF-8. Set `encoding`");
    job().fails(&utf16(CLEAN)[2..], "Set `encoding`");
    assert_eq!(with(json!({ "encoding": "windows-1252" })).rows(&latin), ROWS);
    assert_eq!(with(json!({ "encoding": "utf-16le" })).rows(&utf16(CLEAN)[2..]), ROWS);
}

#[test]
fn a_named_encoding_is_believed_unless_a_byte_order_mark_says_otherwise() {
    let job = with(json!({ "encoding": "windows-1252" }));
    assert_eq!(job.rows(CLEAN)[0], "1|GrÃ¶ÃŸe|5");
    assert_eq!(job.rows(format!("\u{feff}{CLEAN}")), ROWS);
    // Each of these begins as UTF-8 would.
    assert!(job.rows(b"id,name,size\n1,NESTL\xc9\xae,5\n")[0].contains("NESTLÉ®"));
    assert!(job.rows(b"id,name,size\n1,IRM\xc3\x94,5\n2,caf\xe9,5\n")[1].contains("café"));
}

#[test]
fn a_missing_column_is_named_with_what_was_found() {
    let expected = "the column `name` is missing; did you mean `naem`? the header found is: id, naem, size";
    job().fails("Title\nid;naem;size\n1;a;5\n", expected);
    Job::new("a.csv", json!({}), &["id", "a"]).fails("id,,\n", "the column `a` is missing; the header found");
    job().fails("", "no header");
    assert!(!job().try_read("1,secret,5\n").unwrap_err().contains("secret"));
    assert_eq!(Job::new("a.tsv", json!({}), &["id", "colour?"]).rows(CLEAN), ["1|(missing)", "2|(missing)"]);
}

#[test]
fn a_duplicate_column_matters_only_if_it_is_read() {
    job().fails("id,name,size,name\n", "`name` more than once, as columns 2 and 4");
    assert_eq!(job().rows("id,x,NAME,name,x,size\n1,,A,a,,5\n"), ["1|a|5"]);
}

#[test]
fn limits_and_delimiters_are_checked() {
    with(json!({ "max_columns": 3 })).fails(format!("{CLEAN}1,2,3,4\n"), "`max_columns`");
    let huge = format!("{CLEAN}3,\"{}\",5\n", "text\n".repeat(500));
    with(json!({ "max_record_size": "1KB" })).fails(huge, "`max_record_size`");
    assert!(load(json!({ "delimiter": ";;" }), &[]).is_err() && load(json!({ "delimiter": "tab" }), &[]).is_ok());
}

#[test]
fn a_survey_counts_and_hashes_the_rows() {
    let (plain, titled) =
        (job().survey(CLEAN, &["x"]).unwrap(), job().survey(format!("Page 2\n{CLEAN}"), &["x"]).unwrap());
    assert_eq!((plain.records, &plain), (2, &titled));
    assert_ne!(plain.digest, job().survey(CLEAN.replace('5', "6"), &[]).unwrap().digest);
}
