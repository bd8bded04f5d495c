//! Delimited text as reports and other programs write it.

use serde_json::{Value, json};

use crate::support::{Job, load};

fn job(settings: Value, paths: &[&str]) -> Job {
    Job::new("a.csv", settings, paths)
}

fn plain(settings: Value) -> Job {
    job(settings, &["id", "v"])
}

#[track_caller]
fn advises(job: &Job, text: &str, words: &str) {
    let fault = job.read(text).remove(0).fault.unwrap();
    assert!(fault.contains(words), "{fault}");
}

#[test]
fn a_second_header_renames_the_columns_below_it() {
    let job = job(json!({}), &["id", "colour", "size"]);
    let text = "id,colour,size\n1,red,S\n\u{feff}ID,Size,colour\n2,L,green\nnew,size,id,colour\nx,M,3,id\n";
    assert_eq!(job.rows(text), ["1|red|S", "2|green|L", "3|id|M"]);
    job.fails("id,colour,size\n1,red,S\nid,size,color\n", "line 3: in a second header: the column `colour` is missing");
    Job::new("a.csv", json!({}), &["id", "#2"]).fails("id,a,b\n1,2,3\nid,b,a\n", "a second header differs");
    assert_eq!(Job::new("a.csv", json!({}), &["код", "é"]).rows("код,é\n1,a\nE\u{301},КОД\nb,2\n"), ["1|a", "2|b"]);
}

#[test]
fn marks_and_formulas_around_a_code_are_not_part_of_it() {
    let rows = plain(json!({})).rows("id,v\n\u{feff}1,a\n=\"0041\",\"=\"\"07\"\"\"\n=A1,=\"a\"&\"b\"\n");
    assert_eq!(rows, ["1|a", "0041|07", "=A1|=\"a\"&\"b\""]);
}

#[test]
fn a_header_matches_in_either_normal_form() {
    assert_eq!(job(json!({}), &["Stück", "Gro\u{308}ße"]).rows("Stu\u{308}ck;Größe\n1;2\n"), ["1|2"]);
}

#[test]
fn columns_go_by_number_or_by_occurrence() {
    let numbered = job(json!({ "header": false }), &["#1", "#3"]);
    assert_eq!(numbered.rows("1;a;b,c\n2;c\n3;e;f\n"), ["1|b,c", "fault ragged_row", "3|f"]);
    assert_eq!(numbered.read(""), []);
    numbered.fails("1;1,5;2,5\n", "Set `delimiter`");
    numbered.fails("1;a\n", "reads column #3");
    job(json!({}), &["#1"]).fails("a,b\nc,d\n", "`header = false`");
    assert!(load(json!({ "type": "csv", "header": false }), &["id"]).is_err());
    assert_eq!(job(json!({}), &["Unit[2]", "a[1]", "#5"]).rows("Unit,a[1],unit,a,\n1,2,3,4,5\n"), ["3|2|5"]);
    job(json!({}), &["Unit"]).fails("Unit,Unit\n", "`Unit[1]` or `Unit[2]`");
}

#[test]
fn a_header_of_two_rows_names_a_column_by_both() {
    let head = "id,Price,,Weight,\n,net,gross,net,gross\n";
    let text = format!("Title\n{head}1,10,12,2,3\n{head}2,20,24,5,6\n");
    assert_eq!(job(json!({ "header": 2 }), &["id", "Price/gross", "Weight/net"]).rows(&text), ["1|12|2", "2|24|5"]);
    job(json!({}), &["id", "Price/gross"]).fails(&text, "`header = 2`");
}

#[test]
fn quotes_may_be_plain_or_escaped() {
    let text = "id,v\n1,\"Titan\" hinge\n2,\"Classic\"\n3,\"open\n";
    assert_eq!(plain(json!({ "quote": "none" })).rows(text), ["1|\"Titan\" hinge", "2|\"Classic\"", "3|\"open"]);
    advises(&plain(json!({})), text, "`quote = \"none\"`");
    let text =
        concat!("id,v\n", r#"1,"3/4\" \"\"""#, "\n", r#"2,"C:\temp\\""#, "\n", r#"3,a\,b\" c"#, "\n4,\"a\"\"\nb\"\n");
    assert_eq!(plain(json!({ "escape": "\\" })).rows(text), ["1|3/4\" \"\"", r"2|C:\temp\", "3|a,b\" c", "4|a\"\nb"]);
    advises(&plain(json!({})), text, "`escape = ");
}

#[test]
fn short_rows_are_padded_only_where_the_job_says_so() {
    let text = "id,v,w\n1\n2,b\n3,c,d,e\n4,\"x\ny\"\n";
    let rows = job(json!({ "short_rows": "pad" }), &["id", "w"]).rows(text);
    assert_eq!(rows, ["1|", "2|", "fault ragged_row", "fault ragged_row"]);
    advises(&plain(json!({})), text, "`short_rows = \"pad\"`");
}

#[test]
fn a_delimiter_at_the_end_of_every_row_is_not_data() {
    let rows = plain(json!({})).rows(format!("id;v\n{}2;\n3;c;d\n4;\"a\nb\";\n5;e", "1;a;\n".repeat(8)));
    assert_eq!(rows[7..], ["1|a", "fault ragged_row", "fault ragged_row", "4|a\nb", "5|e"]);
    assert_eq!(plain(json!({})).rows("id;v\n1;a\n2;b;\n"), ["1|a", "fault ragged_row"]);
}

#[test]
fn rule_lines_and_frames_are_not_data() {
    let text = "+----+---+\n| id | v |\n|====|===|\n|1|-|\n|-|-|\n----------\n";
    assert_eq!(plain(json!({})).rows(text), ["1|-", "-|-"]);
}

#[test]
fn a_footer_is_left_out_by_its_length_or_its_first_line() {
    let text = "id,v\n1,Total\n2,b\n\n-----\n\"Total\",2\n\n\"Made\nby us\"\n,\n";
    for settings in [json!({ "skip_footer": 4 }), json!({ "stop_at": "Total" }), json!({ "stop_at": "^$" })] {
        assert_eq!(plain(settings.clone()).rows(text), ["1|Total", "2|b"], "{settings}");
        assert_eq!(plain(settings).survey(text, &[]).unwrap().records, 2);
    }
    assert_eq!(plain(json!({ "skip_footer": 5 })).rows(text), ["1|Total"]);
    assert_eq!(
        load(json!({ "stop_at": "(", "skip_footer": 101, "header": 6, "escape": "ab" }), &[]).err().unwrap().len(),
        4
    );
}

#[test]
fn a_value_of_several_lines_is_not_called_an_unclosed_quote() {
    for text in ["id,v\r\n1,\"a\n2,b\"\r\n", "id,v\n\"1\",\"a\n2,b\"\n"] {
        assert_eq!(plain(json!({})).rows(text), ["1|a\n2,b"]);
    }
    advises(&plain(json!({ "multiline": false })), "id,v\n1,\"a\nb\"\n", "`multiline = false` allows no");
}

#[test]
fn a_record_that_happens_to_hold_names_is_no_header() {
    let job = job(json!({}), &["id", "name"]);
    assert_eq!(job.rows("id,name,type\n1,name,type\n2,a,b\n"), ["1|name", "2|a"]);
    assert_eq!(job.rows("id,name,2025\n1,a,5\nname,id,2026\nb,2,6\n"), ["1|a", "2|b"]);
    assert_eq!(job.rows("id,name\n1,a\nname,id,2026\nb,2,6\n"), ["1|a", "2|b"]);
}

#[test]
fn a_code_is_unwrapped_whatever_the_quoting() {
    for settings in [json!({ "escape": "\\" }), json!({ "quote": "none" })] {
        assert_eq!(plain(settings).rows("id,v\n=\"0041\",a\n"), ["0041|a"]);
    }
}

#[test]
fn a_lone_row_with_a_comma_in_its_text_is_not_shifted() {
    let job = job(json!({}), &["id", "v", "note"]);
    assert_eq!(job.rows("id,v,note\n1,Valve, big,\n"), ["fault ragged_row"]);
    assert_eq!(job.rows("id,v,note\n1,Valve,big,\n"), ["1|Valve|big"]);
}

#[test]
fn a_waiting_record_is_mended_by_the_setting_that_its_message_names() {
    let again = |row: &str, settings: Value| {
        let (blocks, _) = plain(json!({})).split(format!("id,v\n{row}\n"));
        plain(settings).parse_stored(blocks[0].context(), blocks[0].get(0).text, None).unwrap()
    };
    for (row, settings, value) in [
        (r#"1,"The \"Titan\" hinge""#, json!({ "escape": "\\" }), r#"The "Titan" hinge"#),
        (r#"1,"Titan" hinge"#, json!({ "quote": "none" }), r#""Titan" hinge"#),
        (r#"1,"sound when it came""#, json!({ "quote": "none" }), "sound when it came"),
        ("1", json!({ "short_rows": "pad" }), ""),
    ] {
        let record = again(row, settings);
        assert_eq!((record.values[1].as_str(), record.fault), (value, None));
    }
}

#[test]
fn a_second_header_may_share_only_the_jobs_columns() {
    assert_eq!(plain(json!({})).rows("id,v,a,b,c\n1,x,,,\nv,id,p,q,r\ny,2,,,\nv,id,3,4,5\n"), ["1|x", "2|y", "id|v"]);
}

#[test]
fn a_repeated_header_may_have_a_row_with_one_label() {
    let head = ",,Price,\nid,v,net,gross\n";
    let text = format!("{head}1,a,10,12\n{head}2,b,20,24\n");
    assert_eq!(job(json!({ "header": 2 }), &["id", "Price/gross"]).rows(text), ["1|12", "2|24"]);
}

#[test]
fn a_second_header_may_have_a_number_for_a_name() {
    let text = "id,name,price\n1,a,5\nname,id,2026\nb,2,6\n";
    let names = job(json!({}), &["id", "name"]);
    assert_eq!(names.rows(text), ["1|a", "2|b"]);
    assert_eq!(plain(json!({})).rows("id,v,a,b,c\n1,x,,,\nv,id,2024,2025,2026\ny,2,,,\n"), ["1|x", "2|y"]);
    job(json!({}), &["id", "name", "price"]).fails(text, "line 3: a row has column names in another order");
    names.fails("id,name,price\n1,a,5\n2026,id,name\n6,2,b\n", "either a second header or a record");
}

#[test]
fn short_strokes_are_values_and_long_ones_are_rules() {
    let values = "id,v\n--,-\n--,--\n---,-\n--:--,\n\"--\",\"-\"\n";
    assert_eq!(plain(json!({})).rows(values), ["--|-", "--|--", "---|-", "--:--|", "--|-"]);
    for rule in ["--,----", "---,---", "\"-----\",\"---\"", "\"=====\"", "├───┼───┤", "═══,═══", "+--+--+"]
    {
        assert_eq!(plain(json!({})).rows(format!("{rule}\nid,v\n{rule}\n1,a\n{rule}\n")), ["1|a"], "{rule}");
    }
    assert_eq!(plain(json!({})).rows("|id|v|\n|--|--|\n|1|a|\n"), ["1|a"]);
}

#[test]
fn one_row_with_a_stray_delimiter_shows_no_closing_one() {
    let paths = ["id", "v", "note"];
    let strict = job(json!({}), &paths);
    assert_eq!(strict.rows("id,v,note\n1,3,7,\n"), ["fault ragged_row"]);
    assert_eq!(strict.rows("id,v,note\n1,3,7,\n2,4,\n"), ["fault ragged_row", "2|4|"]);
    assert_eq!(strict.rows("id,v,note\n1,a,b\nv,id,note\nc,d,e,\n"), ["1|a|b", "fault ragged_row"]);
    assert_eq!(strict.rows("id;v;note\n1;3;7;\n"), ["1|3|7"]);
    let padding = job(json!({ "short_rows": "pad" }), &paths);
    assert_eq!(padding.rows("id,v,note\n1,a,b,\n2,c\n"), ["fault ragged_row", "2|c|"]);
}

#[test]
fn a_table_with_another_delimiter_is_not_padded() {
    let job = job(json!({ "short_rows": "pad" }), &["id", "v", "w"]);
    job.fails("id,v,w\n1,a\nid;v;w\n2;b;c\n", "line 3: a second header has another delimiter, ';'");
    let text = "id,v,w\ncode\tqty\n2;b;1,5\n\"3;4\"\nBolt; big\n5,a;b;c\n";
    assert_eq!(job.rows(text), ["fault ragged_row", "fault ragged_row", "3;4||", "Bolt; big||", "5|a;b;c|"]);
    advises(&job, text, "another delimiter, '\\t'");
}
