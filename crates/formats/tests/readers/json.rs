use fastrand::Rng;
use serde_json::{Value, json};

use crate::support::{Job, load, utf16};

fn job(paths: &[&str]) -> Job {
    Job::new("a.json", json!({}), paths)
}

fn at(records: &str) -> Job {
    Job::new("a.json", json!({ "records": records }), &["a"])
}

#[test]
fn values_keep_their_kind_and_digits() {
    let text = r#"[{"a":1.10},{"a":-12345678901234567890.5E+3},{"a":true},{"a":null},{},{"a":""},
        {"\u0061" : "\"é\u00e9\ud83d\ude00\n\/"}, {"a":{}}, {"a":[1]}, 7]"#;
    let expected = "#1.10,#-12345678901234567890.5E+3,(true),(null),(missing),,\"éé😀\n/,!an object is,!an array is";
    for bytes in [text.into(), utf16(text), format!("\u{feff}{text}\r\n").into_bytes()] {
        assert_eq!(job(&["a"]).rows(bytes).join(","), format!("{expected},fault malformed"));
    }
    let record = &job(&["a"]).read("[ {\"a\": 1} ]")[0];
    assert_eq!((record.original.as_str(), record.line), ("{\"a\": 1}", None));
}

#[test]
fn paths_lead_into_objects_and_arrays() {
    let text = r#"[{"o":{"b":1},"l":[{"k":"DE","v":2},{"v":3,"k":"EN"}],"n":null,"e":[],"s":"x",
        "@odata.etag":4,"km/h":5,"Weight [kg]":6,"x[0]":7,"one":{"v":8,"k":"EN"}}]"#;
    for (path, expected) in [
        ("o.b", "#1"),
        ("o/b", "#1"),
        ("$.o.b", "#1"),
        ("l[0].v", "#2"),
        ("l.1.v", "#3"),
        ("l[k='EN'].v", "#3"),
        ("l[2].v", "(missing)"),
        ("l.v", "!an array is"),
        ("n.b", "(null)"),
        ("e.b", "(missing)"),
        ("s.b", "!a plain value"),
        ("@odata.etag", "#4"),
        ("km/h", "#5"),
        ("Weight [kg]", "#6"),
        ("['x[0]']", "#7"),
        ("one[k='EN'].v", "#8"),
        ("one[0].v", "#8"),
    ] {
        assert_eq!(job(&[path]).rows(text), [expected], "{path}");
    }
    assert_eq!(job(&["[1]"]).rows("[[1,2]]"), ["#2"]);
    assert_eq!(
        load(json!({ "type": "json" }), &["l[*].v", "l[?(@.k=='EN')]", "l[0]v", "l[-1]"]).err().unwrap().len(),
        4
    );
}

#[test]
fn many_fields_each_find_their_key() {
    let keys: Vec<_> = (0..40).map(|n| format!("k{}", n * 37 % 120)).collect();
    let record: serde_json::Map<_, _> = (0..120).map(|n| (format!("k{n}"), format!("k{n}").into())).collect();
    let paths: Vec<_> = keys.iter().map(String::as_str).collect();
    assert_eq!(job(&paths).rows(json!([record]).to_string()), [keys.join("|")]);
}

#[test]
fn a_key_written_twice_is_not_resolved() {
    let rows = job(&["a", "o.x", "b"]).rows(r#"[{"a":1,"o":{"x":1},"a":2,"o":{"y":2},"b":3,"c":1,"c":2}]"#);
    assert_eq!(rows, ["!several values match:|!several values match:|#3"]);
    at("d").fails(r#"{"d":[],"d":[]}"#, "written twice");
}

#[test]
fn records_are_found_at_their_path() {
    for path in ["d.results", "d/results"] {
        assert_eq!(at(path).rows(r#"{"results":[{"a":0}],"d":{"x":[[]],"results":[{"a":1}],"y":1}}"#), ["#1"]);
        assert_eq!(at(path).read(r#"{"d":{"results":[]}}"#), []);
    }
}

#[test]
fn a_missing_records_path_is_not_an_empty_feed() {
    let text = r#"{"tags":["a"],"d":{"results":[{"a":1,"l":[{}]}]}}"#;
    at("value").fails(text, "Did you mean `records = \"d.results\"`");
    job(&["a"]).fails(text, "Did you mean `records = \"d.results\"`");
    at("value").fails(r#"[{"a":1}]"#, "leave out `records`");
    for text in [r#"{"error":"down"}"#, r#"{"value":{}}"#, ""] {
        assert!(at("value").try_read(text).is_err() && at("value").survey(text, &[]).is_err(), "{text}");
    }
    // A survey leaves a null to the source, which knows whether the page says that the list has ended.
    at("value").fails(r#"{"value":null}"#, "leads to no array");
    assert!(at("value").survey(r#"{"value":null}"#, &[]).unwrap().has_null_records);
}

#[test]
fn a_broken_array_fails_with_its_place() {
    job(&["a"]).fails("[\n{\"a\":1},\n{\"é\":1 \"b\":2}]", "line 3, column 8: expected `,` or `}`");
    job(&["a"]).fails("[{},\n]", "line 2, column 1: expected a value, found a closing bracket");
    job(&["a"]).fails("[{}] []", "more after the end");
    let whole = r#"{"d":[{"a":-1.5e3},{"a":"\u00e9"}],"z":true}"#;
    assert!((0..whole.len()).all(|end| at("d").try_read(&whole[..end]).is_err()));
}

#[test]
fn a_broken_escape_costs_one_record() {
    assert_eq!(
        job(&["a"]).rows(r#"[{"a":"\x"},{"a":"\ud83d"},{"a":"b"}]"#),
        ["fault malformed", "fault malformed", "b"]
    );
}

#[test]
fn a_broken_line_costs_that_line() {
    let text = "{\"a\":1}\r\n\r\n{\"a\":\"x\n{\"a\":3}{}\n{\"a\":4}";
    let job = Job::new("a.ndjson", json!({}), &["a"]);
    assert_eq!(job.rows(text), ["#1", "fault malformed", "fault malformed", "#4"]);
    assert_eq!(job.read(text).iter().map(|record| record.line.unwrap()).collect::<Vec<_>>(), [1, 3, 4, 5]);
    assert_eq!(job.survey(text, &[]).unwrap().records, 4);
}

#[test]
fn the_other_kind_of_json_is_recognised() {
    job(&["a"]).fails("{\"a\":1}\n{\"a\":2}\n", "sequence of objects, not one document. If it has one record a line");
    Job::new("a.jsonl", json!({}), &["a"]).fails("[\n{\"a\":1}\n]", "type = \"json\"");
}

#[test]
fn probes_find_values_before_and_after_the_records() {
    let text = r#"{"@odata.count":2,"m":[{"t":"E","x":" a "},{"t":"S","x":"b"}],"d":{"r":[{"a":1},{"a":2}],
        "next":null,"more":false},"@odata.nextLink":"u\/2"}"#;
    let probes = ["@odata.count", "@odata.nextLink", "d/more", "d.next", "m.x", "m[t='E']/x", "m", "d", "d.r.a"];
    let found: Vec<_> =
        at("d.r").survey(text, &probes).unwrap().found.iter().map(|found| format!("{found:?}")).collect();
    assert_eq!(found.concat(), r#"["2"]["u/2"]["false"][]["a", "b"]["a"][""][""][]"#);
}

#[test]
fn limits_are_named_when_passed() {
    let small = Job::new("a.json", json!({ "max_record_size": "1KB" }), &[]);
    small.fails(format!("[[{}0]]", "0,".repeat(200)), "more than 128 values");
    job(&["a"]).fails("[".repeat(101), "`max_depth`");
    at("d").fails("{\"x\":".repeat(101), "`max_depth`");
    let deepest = Job::new("a.json", json!({ "max_depth": 1000 }), &["a"]);
    assert_eq!(deepest.read("[".repeat(1000) + &"]".repeat(1000)).len(), 1);
    deepest.fails("[".repeat(1001), "`max_depth`");
    small.fails(format!("[\"{}\"]", "x".repeat(1024)), "1KB");
}

#[test]
fn well_formed_means_what_it_means_to_serde_json() {
    const PIECES: [&str; 20] = [
        "{", "}", "[", "]", ",", ":", "\"a\"", "\"a\":", "{\"a\":", "0", "1", "-", ".5", "e1", "true", "nul", " ",
        "{}", "[]", "\"",
    ];
    let (job, mut rng, mut accepted) = (job(&["a"]), Rng::with_seed(1), 0);
    for _ in 0..8000 {
        let text = format!("[{}]", (0..rng.usize(1..6)).map(|_| rng.choice(PIECES).unwrap()).collect::<String>());
        let expected = serde_json::from_str::<Vec<Value>>(&text).ok().map(|items| items.len());
        assert_eq!(job.try_read(&text).ok().map(|records| records.len()), expected, "{text}");
        accepted += usize::from(expected.is_some());
    }
    assert!(accepted > 400, "{accepted}");
}

#[test]
fn the_values_of_an_object_are_records_with_their_keys() {
    let job = Job::new("a.json", json!({ "records": "p.*" }), &["$key", "v"]);
    let page = r#"{"n": 2, "p": {"A\u0031" : {"v": 1}, "A2": {"v": "}"}}, "m": {"A3": {}}}"#;
    assert_eq!(job.rows(page), ["A1|#1", "A2|}"]);
    assert_eq!(job.survey(page, &[]).unwrap().records, 2);
    assert_eq!(job.read(r#"{"p": []}"#), []);
    job.fails("{\"p\": {\n\"A1\": {\"v\": x}}}", "line 2, column 13");
    assert_eq!(
        Job::new("a.json", json!({ "records": "*" }), &["$key", "."]).rows(r#"{"A1":4,"A2":5}"#),
        ["A1|#4", "A2|#5"]
    );
    Job::new("a.json", json!({ "records": "p" }), &[]).fails(page, "records = \"p.*\"");
}

#[test]
fn nan_costs_only_the_records_that_read_it() {
    let rows =
        Job::new("a.json", json!({}), &["v"]).rows(r#"[{"v": NaN}, {"v": -Infinity}, {"v": -1, "w": Infinity}]"#);
    assert_eq!(rows, ["!the value is", "!the value is", "#-1"]);
}

#[test]
fn a_line_past_the_size_limit_costs_one_record() {
    let job = Job::new("a.jsonl", json!({ "max_record_size": "1KB" }), &["v"]);
    for length in [1024, 70_000] {
        let long = format!(r#"{{"v": "{}"}}"#, "é".repeat(length / 2));
        let records = job.read(format!("{{\"v\": 1}}\r\n{long}\r\n{{\"v\": 3}}\n{long}"));
        let seen: Vec<_> = records.iter().map(|it| (it.line.unwrap(), it.fault.is_some())).collect();
        assert_eq!(seen, [(1, false), (2, true), (3, false), (4, true)]);
        assert!(records[1].fault.as_ref().unwrap().contains("`max_record_size`"));
    }
}
