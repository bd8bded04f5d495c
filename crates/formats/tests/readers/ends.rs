//! What a part shows of its own end: its last line, and the values around a page's records.

use std::io::Cursor;

use bydawn_core::format::Block;
use serde_json::json;

use super::support::{Job, utf16};

/// The records' first values or faults, each parsed as a stored one is, and whether the last line has its end.
fn read(name: &'static str, bytes: impl AsRef<[u8]>, requires_end: bool) -> (String, Option<bool>) {
    let job = Job::new(name, json!({}), &["id"]);
    let mut splitter = job.format.split(name, Box::new(Cursor::new(bytes.as_ref().to_vec()))).unwrap();
    if requires_end {
        splitter.require_line_end();
    }
    let mut block = Block::default();
    let mut shown = Vec::new();
    while splitter.next(&mut block).unwrap() {
        for index in 0..block.len() {
            let record = job.parse_stored(block.context(), block.get(index).text, None).unwrap();
            shown.push(record.fault.map_or(record.values[0].clone(), |fault| fault.split(':').next().unwrap().into()));
        }
    }
    (shown.join(" "), splitter.has_line_end())
}

#[test]
fn a_last_line_without_its_end_is_cut_only_where_an_end_is_required() {
    for (name, text) in [("a.csv", "id\na\nb"), ("a.jsonl", "{\"id\":\"a\"}\n{\"id\":\"b\"}")] {
        assert_eq!(read(name, text, false), ("a b".into(), Some(false)));
        assert_eq!(read(name, text, true), ("a cut".into(), Some(false)));
        assert_eq!(read(name, utf16(text), true), ("a cut".into(), Some(false)));
        for end in ["\n", "\r", "\r\n", "\n  "] {
            assert_eq!(read(name, format!("{text}{end}"), true), ("a b".into(), Some(true)), "{end:?}");
        }
    }
}

#[test]
fn a_header_is_a_line_and_a_document_has_none() {
    assert_eq!(read("a.csv", "id", true), (String::new(), Some(false)));
    assert_eq!(read("a.jsonl", "", true), (String::new(), None));
    assert_eq!(read("a.json", r#"[{"id":"a"}]"#, true), ("a".into(), None));
}

fn outer_values(job: &Job, page: &str, probes: &[&str]) -> String {
    let values = job.survey(page, probes).unwrap().outer_values;
    values.iter().map(|value| format!("{}={}", value.path, value.text)).collect::<Vec<_>>().join(" ")
}

#[test]
fn a_survey_gives_the_values_outside_the_records_whether_probed_or_not() {
    let job = Job::new("a.json", json!({"records": "items"}), &[]);
    let page = r#"{"next": null, "items": [{"total": 1}], "meta": {"total": 2, "links": [{"rel": "next"}]}}"#;
    for probes in [&[][..], &["meta.total"]] {
        assert_eq!(outer_values(&job, page, probes), "next= meta.total=2 meta.links.0.rel=next");
    }
    let job = Job::new("a.xml", json!({"records": "item"}), &[]);
    let page = "<n:r xmlns:n='n' count='2'><list><item><total>1</total></item></list><next> a&amp;b </next><e/></n:r>";
    assert_eq!(outer_values(&job, page, &[]), "r/@count=2 r/next=a&b r/e=");
}
