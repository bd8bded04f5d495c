use bydawn_core::format::Raw;
use bydawn_core::{Cell, Problem};

use crate::job::Job;

fn blanks(job: &Job) -> [String; 3] {
    [Raw::Missing, Raw::Null, Raw::Text(" ")].map(|value| job.read(value))
}

#[test]
fn missing_null_and_empty_are_each_selectable() {
    for (settings, expected) in [
        ("", ["<null>"; 3]),
        ("required = true", ["!required"; 3]),
        ("default = 'EA'", ["EA"; 3]),
        ("on_missing = 'keep', on_empty = 'empty'", ["<keep>", "<null>", ""]),
        ("default = 'EA', on_null = 'null'", ["EA", "<null>", "EA"]),
        ("default = 'EA', on_empty = 'default', on_null = 'invalid'", ["<null>", "!required", "EA"]),
        ("required = true, on_missing = 'keep'", ["<keep>", "!required", "!required"]),
        ("type = 'boolean', true_values = ['X'], false_values = ['']", ["<null>", "<null>", "false"]),
    ] {
        assert_eq!(blanks(&Job::field(settings)), expected, "{settings}");
    }
}

#[test]
fn fields_that_identify_a_record_are_required_unless_they_have_a_default() {
    for field in ["id = {}", "locale = {}", "effective = { type = 'date' }"] {
        assert_eq!(blanks(&Job::new(field)), ["!required"; 3]);
    }
    assert_eq!(blanks(&Job::new("locale = { default = 'EN_us' }")), ["en-US"; 3]);
}

#[test]
fn null_values_count_as_null() {
    let job = Job::field("type = 'date', formats = ['yyyyMMdd'], null_values = ['00000000', 'N/A'], on_null = 'keep'");
    job.reads(&[("00000000", "<keep>"), (" n/a ", "<keep>"), ("", "<null>"), ("20260301", "2026-03-01")]);
}

#[test]
fn every_problem_is_listed_and_the_row_holds_what_was_written() {
    let job = Job::new("id = {}\nn = { type = 'integer' }\nw = { type = 'decimal', on_invalid = 'null' }\nt = {}");
    let mapped = job.map(&[("n", Raw::Text(" 2.5 ")), ("w", Raw::Text("heavy")), ("t", Raw::Unreadable("a list"))]);
    let problems: Vec<_> = mapped.problems.iter().map(|problem| (problem.field.as_deref(), &*problem.code)).collect();
    assert_eq!(problems, [(Some("id"), "required"), (Some("n"), "not_integer"), (Some("t"), "unreadable")]);
    assert_eq!(mapped.row.row().collect::<Vec<_>>(), [Cell::Null, Cell::Value("2.5"), Cell::Null, Cell::Null]);
    assert_eq!(mapped.degraded, [2]);
}

#[test]
fn a_fault_is_the_only_problem_of_its_record() {
    let job = Job::new("id = {}\nname = { required = true }\n[rules]\nfilter = 'false'");
    let mut record = job.record(&[("id", Raw::Text("7"))]);
    record.fault = Some(Problem::new("ragged", "too few cells"));
    let mapped = job.map_record(&record);
    assert_eq!(mapped.problems, [Problem::new("ragged", "too few cells")]);
    assert_eq!((mapped.row.row().to_string().as_str(), mapped.filtered), ("7|", false));
}

#[test]
fn only_on_missing_lets_a_feed_lack_a_field() {
    let job = Job::new(
        "a = { default = 'x' }\nb = { on_missing = 'null' }\nc = { value = 'x' }\n\
         d = { from = 'a', on_missing = 'keep' }",
    );
    let inputs: Vec<_> = job.0.inputs().iter().map(|input| (input.path.as_str(), input.optional)).collect();
    assert_eq!(inputs, [("a", false), ("b", true)]);
    assert_eq!([0, 1, 2, 3].map(|column| job.0.needed_inputs(column)), [&[0][..], &[], &[], &[]]);
}
