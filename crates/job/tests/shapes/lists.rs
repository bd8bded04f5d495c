use crate::job::{Job, assert_mistake};

/// What becomes of `x` in a record of JSON.
fn of_json(field: &str, value: &str) -> String {
    let job = Job::new("a.jsonl", &format!("[fields]\nid = {{}}\nx = {{ {field} }}"));
    job.read(&format!(r#"{{"id": 1, "x": {value}}}"#))[0].trim_start_matches("1 ").into()
}

#[test]
fn each_element_is_read_and_checked_as_a_value_of_the_field() {
    for (field, value, expected) in [
        ("", r#"["a,b", " \"c\" ", 7]"#, r#"["a,b","\"c\"","7"]"#),
        ("", "[]", "[]"),
        ("", "null", "-"),
        ("", r#""""#, "-"),
        (", on_empty = 'empty', type = 'integer'", r#""""#, "[]"),
        (", default = 'none'", "null", r#"["none"]"#),
        ("", r#"["a", null]"#, "!x required"),
        ("", r#"["a", ""]"#, "!x required"),
        ("", r#"[["a"]]"#, "!x unreadable"),
        (", required = true", "[]", "!x required"),
        (", max_length = 2", r#"["ab", "abc"]"#, "!x length"),
        (", type = 'integer', split = ';'", r#""06; 12;""#, "[6,12]"),
        (", type = 'integer', split = ';'", r#""6;2.5""#, "!x not_integer"),
        (", type = 'decimal'", "[1.10, 2e2]", "[1.10,200]"),
        (", type = 'date', formats = ['dd.MM.yyyy']", r#"["01.02.2027"]"#, r#"["2027-02-01"]"#),
        (", map = { a = 'A' }, on_unlisted = 'null'", r#"["a", "b"]"#, r#"["A"]"#),
        (", map = { a = 'A' }, on_unlisted = 'keep'", r#"["a", "b"]"#, "keep"),
    ] {
        assert_eq!(of_json(&format!("list = true{field}"), value), expected, "{field}: {value}");
    }
}

#[test]
fn a_list_gathers_values_from_repeated_elements_and_from_objects() {
    let fields = "[fields]\nid = {}\ncodes = { from = 'c/@code', list = true }\n\
                  [children.f]\nfields = { values = { from = 'v', list = true } }";
    let xml = "<p><id>1</id><c code='a'/><c/><c code='b'/><f><v>x</v><v>y</v></f><f/></p>";
    let found = Job::new("a.xml", &format!("[format]\nrecords = 'p'\n{fields}")).read(xml);
    assert_eq!(found, [r#"1 ["a","b"] (["x","y"] 1, - 2)"#]);
    assert_eq!(of_json("list = true, from = 'x.code'", r#"[{"code": "a"}, {"code": "b"}]"#), r#"["a","b"]"#);
}

#[test]
fn expressions_read_lists_and_give_them() {
    let job = "[fields]\nid = {}\nx = { list = true, split = '|', type = 'integer' }\n\
               count = { type = 'integer', expr = 'size(x)' }\nhas = { type = 'boolean', expr = '2 in x' }\n\
               large = { list = true, type = 'integer', max = 99, expr = 'x.filter(n, n > 1).map(n, n * 10)' }";
    assert_eq!(Job::new("a.csv", job).read("id,x\n1,1|2|3\n2,10\n"), ["1 [1,2,3] 3 true [20,30]", "!large range"]);
}

#[test]
fn a_subtree_keeps_every_digit() {
    for (value, expected) in [
        (
            r#"{ "b": [1.10, 123456789012345678901234567890, null], "a": "\u00e9" }"#,
            r#"{"b":[1.10,123456789012345678901234567890,null],"a":"é"}"#,
        ),
        (r#""{}""#, r#""{}""#),
        ("null", "-"),
        (r#"{"a": 1, "a": 2}"#, "!x not_json"),
        ("[NaN]", "!x unreadable"),
    ] {
        assert_eq!(of_json("type = 'json'", value), expected, "{value}");
    }
}

#[test]
fn a_cell_or_an_element_must_hold_json_text() {
    let fields = "[fields]\nid = {}\nx = { type = 'json' }";
    assert_eq!(Job::new("a.csv", fields).read("id,x\n1,[ 1.10 ]\n2,red\n"), ["1 [1.10]", "!x not_json"]);
    let xml = "<a><p><id>1</id><x>{\"a\": 1}</x></p><p><id>2</id><x><a>1</a></x></p></a>";
    assert_eq!(
        Job::new("a.xml", &format!("[format]\nrecords = 'p'\n{fields}")).read(xml),
        [r#"1 {"a":1}"#, "!x unreadable"]
    );
}

#[test]
fn settings_that_cannot_work_are_mistakes() {
    for (field, words) in [
        ("split = ','", "needs `list = true`"),
        ("list = true", "set `split`"),
        ("list = true, type = 'json'", "needs no `list`"),
    ] {
        assert_mistake("a.csv", &format!("[fields]\nid = {{}}\nx = {{ {field} }}"), words);
    }
}
