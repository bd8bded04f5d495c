//! Records as the ledger keeps them: a context and a text, parsed on a later night by the job as it is then.

use serde_json::json;

use crate::support::Job;
use crate::workbook::{texts, workbook};

/// The context and text of a file's first record.
fn stored(job: &Job, bytes: impl AsRef<[u8]>) -> (String, String) {
    let (blocks, _) = job.split(bytes);
    (blocks[0].context().to_string(), blocks[0].get(0).text.to_owned())
}

fn paths(job: &Job, bytes: impl AsRef<[u8]>) -> Vec<String> {
    let (blocks, _) = job.split(bytes);
    let mut paths = Vec::new();
    let mut parser = job.format.parser(blocks[0].context()).unwrap();
    parser.paths(blocks[0].get(0), &mut |path| paths.push(path.to_owned()));
    paths
}

fn typed_workbook() -> Vec<u8> {
    let cells = "<c><v>1.5</v></c><c/><c s='1'><v>46082</v></c><c t='b'><v>1</v></c><c t='e'><v>#N/A</v></c>";
    workbook(&[("S", vec![texts(&["a", "b", "", "d", "e", "f"]), texts(&["x\"y"]) + cells])])
}

/// Users' ledgers hold these forms. A new release may write others, but must still read these.
#[test]
fn the_stored_forms_are_fixed() {
    let xml = "<L xmlns='d' xmlns:n='n' xmlns:i='w/XMLSchema-instance'><P><a i:nil='1'/></P></L>";
    let sheet = r#"[[0,"text","x\"y"],[1,"number","1.5"],[3,"date","2026-03-01"],[4,"boolean","true"],[5,"unreadable","the cell holds the error #N/A"]]"#;
    let cases = [
        (
            "a.xml",
            json!({ "records": "P" }),
            xml.into(),
            r#"{"format":"xml","namespaces":{"i":"w/XMLSchema-instance"}}"#,
            "<P><a i:nil='1'/></P>",
            "(null)",
        ),
        ("a.xml", json!({ "records": "P" }), "<P><a>1</a></P>".into(), r#"{"format":"xml"}"#, "<P><a>1</a></P>", "1"),
        ("a.json", json!({}), r#"[ {"a": 1} ]"#.into(), r#"{"format":"json"}"#, r#"{"a": 1}"#, "#1"),
        ("a.jsonl", json!({}), " {\"a\":1}\r\n".into(), r#"{"format":"jsonl"}"#, r#"{"a":1}"#, "#1"),
        (
            "a.csv",
            json!({}),
            "Title\n\" A \";b\0;\n\"1\";2;\n".into(),
            r#"{"format":"csv","delimiter":";","header":["A","b\u0000",""]}"#,
            "\"1\";2;",
            "1",
        ),
        (
            "a.csv",
            json!({ "multiline": false }),
            "a\tb\n1\t2".into(),
            r#"{"format":"csv","delimiter":"\t","header":["a","b"],"single_line":true}"#,
            "1\t2",
            "1",
        ),
        (
            "a.xlsx",
            json!({}),
            typed_workbook(),
            r#"{"format":"xlsx","header":["a","b","","d","e","f"]}"#,
            sheet,
            "x\"y",
        ),
    ];
    for (file_name, settings, bytes, context, text, value) in cases {
        assert_eq!(stored(&Job::new(file_name, settings, &["a"]), bytes), (context.into(), text.into()));
        let later_job = Job::new("other", json!({}), &["a"]);
        assert_eq!(later_job.parse_stored(context, text, None).unwrap().values, [value]);
    }
}

#[test]
fn a_stored_row_keeps_its_cells_kinds_and_shows_as_plain_text() {
    let (context, text) = stored(&Job::new("a.xlsx", json!({}), &["a"]), typed_workbook());
    let record = Job::new("a.xlsx", json!({}), &["b", "d", "e", "f"]).parse_stored(&context, &text, Some(2)).unwrap();
    assert_eq!(record.values, ["#1.5", "@2026-03-01", "(true)", "!the cell holds"]);
    assert_eq!(record.original, "x\"y\t1.5\t\t2026-03-01\ttrue\tthe cell holds the error #N/A");
    assert_eq!(record.line, Some(2));
}

#[test]
fn a_changed_job_reads_other_columns_of_a_stored_row_if_it_has_them() {
    let (context, text) = stored(&Job::new("a.csv", json!({}), &["id"]), "id;name;size\n1;pipe;5\n");
    let parse = |paths| Job::new("a.csv", json!({ "delimiter": "," }), paths).parse_stored(&context, &text, None);
    assert_eq!(parse(&["size", "NAME", "colour?"]).unwrap().values, ["5", "pipe", "(missing)"]);
    // The row is older than the job, so what a column's absence means is left to the caller.
    assert_eq!(parse(&["id", "colour"]).unwrap().values, ["1", "(missing)"]);
}

#[test]
fn a_context_may_have_further_keys_but_must_be_known() {
    let job = Job::new("a.json", json!({}), &["a"]);
    assert_eq!(job.parse_stored(r#"{"format":"json","later":[]}"#, r#"{"a":1}"#, None).unwrap().values, ["#1"]);
    for context in ["", r#"{"format":"yaml"}"#, r#"{"format":"csv","delimiter":"é","header":["a"]}"#] {
        assert!(job.parse_stored(context, "1", None).unwrap_err().contains("stored"), "{context}");
    }
}

#[test]
fn a_records_paths_are_spelt_as_from_spells_them() {
    let xml = "<L><P id='1'><A>a</A><B><C k='x'>c</C><C>d</C></B><E/></P></L>";
    let json = r#"[{"a":null,"b":{"c":[{"d":1}]},"e[0]":""}]"#;
    let cases: [(_, _, Vec<u8>, &[&str]); 4] = [
        ("a.xml", json!({ "records": "P" }), xml.into(), &["@id", "A", "B/C[1]", "B/C[1]/@k", "E"]),
        ("a.json", json!({}), json.into(), &["a", "b.c[0].d", "['e[0]']"]),
        ("a.csv", json!({}), "a,,Unit  Price\n1,2,\n".into(), &["a", "Unit Price"]),
        ("a.xlsx", json!({}), typed_workbook(), &["a", "b", "d", "e", "f"]),
    ];
    for (file_name, settings, bytes, expected) in cases {
        let job = Job::new(file_name, settings, expected);
        assert_eq!(paths(&job, &bytes), expected);
        assert!(job.read(&bytes)[0].values.iter().all(|value| value != "(missing)"), "{file_name}");
    }
    assert_eq!(paths(&Job::new("a.jsonl", json!({}), &[]), "{\"a\":"), [""; 0]);
}
