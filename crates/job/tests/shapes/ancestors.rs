use std::io::Cursor;

use bydawn_core::format::{Block, RawRecord, SourceText};
use bydawn_core::mapper::Mapped;

use crate::job::{Job, show};

fn job(file_name: &str, records: &str, fields: &str) -> Job {
    Job::new(file_name, &format!("[format]\nrecords = '{records}'\n[fields]\nid = '.'\n{fields}"))
}

#[test]
fn a_record_reads_its_own_ancestors_wherever_their_values_stand() {
    let job = job("a.xml", "p", "group = '../name'\ncode = '../@code'\ncurrency = '../../head/currency'");
    let groups = "<g code='x'><name>A</name><p>1</p><p>2</p></g> <g code='y'><p>3</p><name>B &amp; C</name></g>\
                  <g><other><name>no</name></other><p>4</p></g>";
    let head = "<head><currency>EUR</currency></head>";
    let expected = ["1 A x EUR", "2 A x EUR", "3 B & C y EUR", "4 - - EUR"];
    assert_eq!(job.read(&format!("<all>{head}{groups}</all>")), expected);
    assert_eq!(job.read(&format!("<all>{groups}{head}</all>")), expected);
    assert_eq!(job.read(&format!("<all>{groups}</all>"))[0], "1 A x -");
}

#[test]
fn nested_groups_each_give_their_own_value() {
    let file = "<g><p>1</p><g><name>inner</name><p>2</p></g><p>3</p><g><p>4</p></g><name>outer</name></g>";
    assert_eq!(
        job("a.xml", "p", "group = '../name'\ntop = '../../name'").read(file),
        ["1 outer -", "2 inner outer", "3 outer -", "4 - outer"]
    );
}

#[test]
fn a_json_head_is_read_before_or_after_the_records() {
    let job = job(
        "a.json",
        "data.items",
        "page = '../page'\ncurrency = '../../meta/currency'\ntags = { from = '../../tags', list = true }",
    );
    let expected = [r#"1 7 EUR ["a","b"]"#, r#"2 7 EUR ["a","b"]"#];
    let head = r#""meta": {"currency": "EUR", "page": 0}, "tags": ["a", "b"]"#;
    assert_eq!(job.read(&format!(r#"{{{head}, "data": {{"page": 7, "items": [1, 2]}}}}"#)), expected);
    assert_eq!(job.read(&format!(r#"{{"data": {{"items": [1, 2], "page": 7}}, {head}}}"#)), expected);
    let members = self::job("a.json", "items.*", "key = '$key'\nday = '../day'");
    assert_eq!(members.read(r#"{"items": {"a": 1, "day": 2}, "day": "Monday"}"#), ["1 a Monday", "2 day Monday"]);
}

#[test]
fn many_records_can_wait_for_a_value_at_the_end() {
    let groups: String = (0..20_000).map(|n| format!("<g><p>{n}</p><name>n{n}</name></g>")).collect();
    let found = job("a.xml", "p", "group = '../name'\nend = '../../end'").read(&format!("<a>{groups}<end>z</end></a>"));
    assert_eq!(found, (0..20_000).map(|n| format!("{n} n{n} z")).collect::<Vec<_>>());
}

#[test]
fn a_value_that_comes_twice_is_never_taken_for_the_records_own() {
    let xml = job("a.xml", "p", "day = '../day'");
    for file in ["<a><day>1</day><p>1</p><day>2</day><p>2</p></a>", "<a><day>1</day><p>1</p><day>2</day></a>"] {
        assert!(xml.try_map(file).unwrap_err().contains("`../day` has a second value"), "{file}");
    }
    assert_eq!(xml.read("<a><day>1</day><day>2</day><p>1</p></a>"), ["!day unreadable"]);
    assert!(job("a.json", "p", "day = '../day'").try_map(r#"{"day": 1, "p": [1], "day": 2}"#).is_err());
}

#[test]
fn children_reach_past_their_item_and_may_stand_in_the_head() {
    let children = "[children.lines]\nfrom = 'l'\nfields = { no = '.', doc = '../../head/no' }\n\
                    [children.partners]\nfrom = '../head/partner'\nfields = { role = '@role', name = 'name' }";
    let job = Job::new("a.xml", &format!("[format]\nrecords = 'p'\n[fields]\nid = '@id'\n{children}"));
    let file = "<a><head><no>9</no><partner role='x'><name>X</name></partner></head><p id='1'><l>a</l></p></a>";
    assert_eq!(job.read(file), ["1 (a 9 1) (x X 1)"]);
}

#[test]
fn a_stored_record_keeps_its_ancestors_values_and_shows_only_itself() {
    let job = job("a.xml", "p", "day = '../day'");
    let format = &job.intake.format;
    let mut block = Block::default();
    let file = "<a><g><day>1</day><p>x</p></g><g><day>2</day><p>y</p></g></a>";
    assert!(format.split("a.xml", Box::new(Cursor::new(file))).unwrap().next(&mut block).unwrap());
    let mut parser = format.parser(block.context()).unwrap();
    let (stored, mut raw, mut mapped) =
        (SourceText::new(block.get(1).text, None), RawRecord::default(), Mapped::default());
    parser.parse(stored, &mut raw).unwrap();
    job.intake.mapper.map(&raw, Default::default(), &mut mapped);
    assert_eq!((show(&mapped).as_str(), &*parser.original(stored)), ("y 2", "<p>y</p>"));
}

#[test]
fn what_is_kept_of_the_head_is_bounded() {
    let job = Job::new("a.xml", "[format]\nrecords = 'p'\nmax_record_size = '1KB'\n[fields]\nid = '.'\nx = '../x[1]'");
    let many = |element: &str| job.try_map(&format!("<a><x>1</x>{}<p>1</p></a>", element.repeat(500)));
    assert!(many("<y>1</y> ").is_ok());
    assert!(many("<x>1</x>").unwrap_err().contains("what `../` reads outside the records is larger"));
}
