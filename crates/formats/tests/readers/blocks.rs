//! How parts are cut into blocks.

use bydawn_core::format::Block;
use serde_json::json;

use crate::support::Job;

fn xml() -> Job {
    Job::new("a.xml", json!({ "records": "P" }), &["A"])
}

fn json() -> Job {
    Job::new("a.json", json!({}), &["a"])
}

fn texts(blocks: &[Block]) -> Vec<&str> {
    blocks.iter().flat_map(|block| (0..block.len()).map(|n| block.get(n).text)).collect()
}

fn lengths(blocks: &[Block]) -> Vec<usize> {
    blocks.iter().map(Block::len).collect()
}

#[test]
fn a_block_is_bound_by_records_and_bytes_and_a_larger_record_stands_alone() {
    let job = Job::new("a.csv", json!({}), &["a"]);
    let (blocks, error) = job.split(format!("a\n{}", "1\n".repeat(4001)));
    assert_eq!((lengths(&blocks), error), (vec![2000, 2000, 1], None));
    assert_eq!(blocks[2].get(0).line, Some(4002));

    let rows = [100_000, 100_000, 100_000, 300_000, 1].map(|size| "x".repeat(size));
    let (blocks, _) = job.split(format!("a\n{}", rows.join("\n")));
    assert_eq!(lengths(&blocks), [2, 1, 1, 1]);
    assert_eq!(texts(&blocks), rows);
    assert_eq!(job.split("a\n"), (Vec::new(), None));
}

#[test]
fn the_records_before_a_fault_come_out_first() {
    for (job, bytes, words) in [
        (xml(), &b"<L><P/><P/><P>"[..], "ends before it is complete"),
        (json(), b"[{},{} {}]", "expected `,` or `]`"),
        (Job::new("a.jsonl", json!({}), &["a"]), b"{}\n{}\n\xff", "not UTF-8"),
        (Job::new("a.csv", json!({ "max_columns": 2 }), &["a"]), b"a\n1\n2\n3,4,5\n", "line 4, column 5"),
    ] {
        let (blocks, error) = job.split(bytes);
        assert_eq!(lengths(&blocks), [2]);
        assert!(error.as_ref().unwrap().contains(words), "{error:?}");
    }
}

#[test]
fn a_splitter_that_failed_never_reports_a_proper_end() {
    let mut splitter = json().format.split("a.json", Box::new(&b"[{"[..])).unwrap();
    assert!((0..3).all(|_| splitter.next(&mut Block::default()).is_err()));
}

#[test]
fn nothing_inside_an_xml_record_passes_for_its_end() {
    let records = [
        "<P><![CDATA[</P>]]><!-- </P> <P> --><?note </P>?></P>",
        "<P><P><P/></P><P a='>' /></P >",
        "<P a='/>'><PP></PP><n:P></n:P><xP/>P! /P> P?</P>",
        "<P>a <P b <! c</P>",
        "<n:P><P></P></n:P>",
        "<P/>",
    ];
    let (blocks, error) = xml().split(format!("<L>{}</L>", records.join("\n")));
    assert_eq!((texts(&blocks), error), (records.to_vec(), None));
}

#[test]
fn nothing_inside_a_json_string_passes_for_the_end_of_its_record() {
    // The padding moves each sign through every place of the chunks that are compared at once.
    let padded = |length| format!(r#"{{"{}":"}}\"]\\","b":["{{\\\"",{{"\\":[]}}]}}"#, "x".repeat(length));
    let records: Vec<_> = (0..40).map(padded).chain(["-1.5", r#""]""#, "null", "[[]]"].map(String::from)).collect();
    let (blocks, error) = json().split(format!("[{}]", records.join(",")));
    assert_eq!(error, None);
    assert_eq!(texts(&blocks), records);
}

#[test]
fn a_fault_far_into_a_document_has_its_line_and_column() {
    for line_break in ["\n", "\r\n", "\r"] {
        let many = |record: &str| record.replace('\n', line_break).repeat(2500);
        let text = format!("<L>{}<P>é</P><P><A></B></P></L>", many("<P>\n<A>some longer text é</A></P>\n"));
        xml().fails(text, "line 5001, column 15: expected `</A>`");
        let text = format!("[{}{{}},{{\"é\" 1}}]", many("{\n\"a\":\"some longer text é\"},\n"));
        json().fails(text, "line 5001, column 9: expected `:`");
    }
}

#[test]
fn a_fault_that_hides_the_end_of_its_record_is_still_named() {
    xml().fails("<L><P><A>1</A></p></L>", "line 1, column 15: expected `</P>`, found `</p>`");
    json().fails("[{\"a\":\"1},\n{\"a\":2}]", "line 1, column 11: the string is not closed on its line");
}

#[test]
fn a_broken_row_near_the_size_limit_is_cut_alike_whatever_the_size_of_the_reads() {
    let job = Job::new("a.csv", json!({ "max_record_size": "1KB" }), &["id", "a"]);
    let text = format!("id,a\n1,x,\"{0}\n{0}\"x\n2,b\n", "x".repeat(507));
    assert_eq!(job.rows(text), ["fault unclosed_quote", "2|b"]);
}

#[test]
fn the_limit_on_xml_names_does_not_depend_on_earlier_records() {
    let job = Job::new("a.xml", json!({ "records": "P", "max_columns": 3 }), &["A"]);
    assert_eq!(job.rows("<L><P><A>1</A><B/></P><P><C/><D/></P><P><E/><A>3</A></P></L>"), ["1", "(missing)", "3"]);
    job.fails("<L><P><A/><B/></P><P><A/><B/><C/></P></L>", "line 1, column 30: a record has more than 3 columns");
}

#[test]
fn a_block_ends_only_where_namespaces_change_what_nil_means() {
    let group = |declaration: &str| format!("<G {declaration}><P><A i:nil='true'/></P></G>");
    let groups = ["", "xmlns:n='other'", "xmlns:i='w/XMLSchema-instance'", "xmlns:i='w/XMLSchema-instance'", ""];
    let text = format!("<L>{}</L>", groups.map(group).concat());
    assert_eq!(lengths(&xml().split(&text).0), [2, 2, 1]);
    assert_eq!(xml().rows(&text), ["", "", "(null)", "(null)", ""]);
}
