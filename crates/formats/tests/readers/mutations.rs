//! No damage to a file makes a reader panic, or makes its result depend on how the bytes arrive.

use fastrand::Rng;
use serde_json::json;

use crate::support::{Job, load};
use crate::workbook::{old_workbook, texts, workbook};

const SIGNS: [&str; 24] = [
    "<",
    ">",
    "</",
    "/>",
    "&",
    "&#",
    "<![CDATA[",
    "<!--",
    "<!DOCTYPE",
    "\"",
    "'",
    "\\",
    "\\u",
    "{",
    "}",
    "[",
    "]",
    ",",
    "\r",
    "\n",
    "é",
    "\u{feff}",
    " ",
    "=",
];

fn mutate(rng: &mut Rng, sample: &[u8]) -> Vec<u8> {
    let mut bytes = sample.to_vec();
    for _ in 0..rng.usize(1..4) {
        let at = rng.usize(..=bytes.len());
        let span = at..(at + rng.usize(..6)).min(bytes.len());
        match rng.u8(..10) {
            0 => bytes.insert(at, rng.u8(..)),
            1 => bytes.truncate(at),
            2 | 3 => drop(bytes.drain(span)),
            4 => drop(bytes.splice(at..at, bytes[span].to_vec())),
            _ => drop(bytes.splice(at..at, rng.choice(SIGNS).unwrap().bytes())),
        }
    }
    bytes
}

fn survives(job: &Job, make: impl Fn(&mut Rng) -> Vec<u8>, rounds: u64) {
    let outcomes = (0..rounds).map(|seed| {
        let bytes = make(&mut Rng::with_seed(seed));
        let (read, survey) = (job.try_read(&bytes), job.survey(&bytes, &["n", "n/@a"]));
        if let (Ok(records), Ok(survey)) = (&read, survey) {
            assert_eq!(records.len() as u64, survey.records, "seed {seed}");
        }
        read.is_ok()
    });
    let accepted = outcomes.filter(|&is_read| is_read).count() as u64;
    assert!(0 < accepted && accepted < rounds, "{accepted} of {rounds} were read");
}

#[test]
fn damaged_xml_is_survived() {
    let sample = "<?xml version='1.0'?><L><n a='é'>1</n><P a='&lt;'><A>é&amp;<![CDATA[x]]></A><B k='1'><A/></B></P>\r\n\
                  <P><A xsi:nil='true'/><!-- c --></P></L>";
    let job = Job::new("a.xml", json!({ "records": "P" }), &["A", "@a", "B[@k='1']/A"]);
    survives(&job, |rng| mutate(rng, sample.as_bytes()), 2000);
}

#[test]
fn damaged_json_is_survived() {
    let record = r#"{"a":"é\n\ud83d\ude00","b":[-1.5e3,{"c":null}],"\u0063":true}"#;
    let (document, lines) = (format!(r#"{{"n":"\t","d":[{record},{record}]}}"#), format!("{record}\r\n{record}"));
    let paths = ["a", "b[1].c", "b[c='x']"];
    survives(&Job::new("a.json", json!({ "records": "d" }), &paths), |rng| mutate(rng, document.as_bytes()), 2000);
    survives(&Job::new("a.jsonl", json!({}), &paths), |rng| mutate(rng, lines.as_bytes()), 1000);
}

#[test]
fn damaged_csv_is_survived() {
    let sample = "sep=,\nid,a,b\r\n1,\"é\r\n\"\"x\"\"\",\r\n2, \"y\" ,3\"\n3,,\"\"";
    survives(&Job::new("a.csv", json!({}), &["id", "a", "b?"]), |rng| mutate(rng, sample.as_bytes()), 3000);
}

#[test]
fn damaged_reports_are_survived() {
    let sample = "id;A;\n;b;c\n---\n=\"1\";\"a\\\"\nb\";\\;;\n2\nA;id\nTotal\n";
    for settings in
        [json!({ "escape": "\\", "short_rows": "pad", "skip_footer": 1 }), json!({ "quote": "none", "header": 2 })]
    {
        survives(&Job::new("a.csv", settings, &["id", "A/b?"]), |rng| mutate(rng, sample.as_bytes()), 200);
    }
    survives(&Job::new("a.csv", json!({ "header": false }), &["#2"]), |rng| mutate(rng, sample.as_bytes()), 200);
}

#[test]
fn damaged_old_workbooks_are_survived() {
    let job = Job::new("a.xls", json!({}), &["id", "v"]);
    let whole = old_workbook();
    let records = whole.windows(4).position(|bytes| bytes == [9, 8, 16, 0]).unwrap();
    for seed in 0..100 {
        let mut rng = Rng::with_seed(seed);
        let mut bytes = whole.clone();
        bytes[records + rng.usize(..200)] = rng.u8(..);
        let read = job.format.survey("a.xls", &mut &bytes[..], &[]);
        assert!(read.is_err() || read.is_ok_and(|survey| survey.records <= 2), "seed {seed}");
    }
}

#[test]
fn damaged_sheets_are_survived() {
    let cells = "<c r='A2' s='1'><v>46082.5</v></c><c r='B2' s='2'><f>1</f><v>12</v></c>";
    let damaged = |rng: &mut Rng| String::from_utf8_lossy(&mutate(rng, cells.as_bytes())).into_owned();
    let job = Job::new("a.xlsx", json!({}), &["id", "a"]);
    survives(&job, |rng| workbook(&[("S", vec![texts(&["id", "a"]), damaged(rng)])]), 60);
}

#[test]
fn damaged_stored_records_are_parsed_or_refused() {
    let job = Job::new("a.csv", json!({}), &["a"]);
    for (context, text) in [
        (r#"{"format":"xml"}"#, "<P b='é'><a>1</a><!-- c --></P>"),
        (r#"{"format":"json"}"#, r#"{"a":"é\n","b":[1]}"#),
        (r#"{"format":"xlsx","header":["a"]}"#, r#"[[0,"text","é"],[1,"number","1"]]"#),
    ] {
        let outcomes = (0..1000).map(|seed| {
            let text = String::from_utf8_lossy(&mutate(&mut Rng::with_seed(seed), text.as_bytes())).into_owned();
            job.parse_stored(context, &text, None).is_ok()
        });
        assert!((1..1000).contains(&outcomes.filter(|&is_parsed| is_parsed).count()));
    }
}

#[test]
fn damaged_paths_are_loaded_or_noted() {
    for (kind, path) in [("xml", "n:A[B/@c='é' and D=\"x\"][2]/@e"), ("json", "$.a['é'][0]/b[c.d='x'].e")] {
        let outcomes = (0..2000).map(|seed| {
            let path = String::from_utf8_lossy(&mutate(&mut Rng::with_seed(seed), path.as_bytes())).into_owned();
            load(json!({ "type": kind }), &[&path]).is_ok()
        });
        assert!((1..2000).contains(&outcomes.filter(|&is_loaded| is_loaded).count()));
    }
}
