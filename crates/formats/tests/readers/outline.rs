use bydawn_formats::{FormatSettings, outline};
use serde_json::json;

use crate::support::Job;
use crate::workbook::{texts, workbook};

/// The outline in a line, with `*` after a leaf that repeats, and the first record as read through it.
fn sketch(name: &'static str, bytes: impl AsRef<[u8]>) -> [String; 2] {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join(name), &bytes).unwrap();
    let found = outline(&FormatSettings::default(), &folder.path().join(name)).unwrap();
    let FormatSettings { kind, records, sheet, .. } = found.settings;
    let paths: Vec<_> = found.leaves.iter().map(|leaf| leaf.path.as_str()).collect();
    let job = Job::new(name, json!({ "type": kind.unwrap().name(), "records": records, "sheet": sheet }), &paths);
    let leaves: Vec<_> =
        found.leaves.iter().map(|leaf| leaf.path.clone() + if leaf.repeats { "*" } else { "" }).collect();
    let place = records.or(sheet).unwrap_or_default();
    [format!("{} {place}: {}", kind.unwrap().name(), leaves.join(" ")), job.rows(bytes).remove(0)]
}

#[test]
fn xml_records_are_the_outermost_repeated_element() {
    let sample = "<E><Head><Id>1</Id></Head><Ps><P c='1'><N>a</N><T/></P>
        <P><N xsi:nil='true'/><T><L>EN</L></T><T><L>DE</L></T><T><L>FR</L></T><Late u='kg'>2</Late></P></Ps></E>";
    assert_eq!(sketch("a.xml", sample), ["xml Ps/P: @c N T[1]/L* Late Late/@u", "1|a|(missing)|(missing)|(missing)"]);
    assert_eq!(sketch("a.xml", "<E><Ps><P><A>1</A><B>2</B></P></Ps><N>1</N></E>"), ["xml Ps/P: A B", "1|2"]);
}

#[test]
fn json_records_are_the_largest_array_of_objects() {
    let sample = r#"{"links":[{"a":1}],"d":{"r":[{"a.b":1,"o":null,"x[0]":2},{"o":{"k":1},"l":[{"s":1},{"s":2}]}]}}"#;
    assert_eq!(sketch("a.json", sample), ["json d.r: a.b ['x[0]'] o.k l[0].s*", "#1|#2|(null)|(missing)"]);
    let wrapped = r#"{"data":{"id":1,"items":[{"a":1},{"a":2},{"a":3}]},"meta":{"id":2}}"#;
    assert_eq!(sketch("a.json", wrapped), ["json data.items: a", "#1"]);
    assert_eq!(sketch("a.json", "[{\"a\":1}]"), ["json : a", "#1"]);
    assert_eq!(sketch("a.json", "{\"a\":1}\n{\"b\":2}\n"), ["jsonl : a b", "#1|(missing)"]);
}

#[test]
fn a_tables_header_is_found_below_its_title() {
    assert_eq!(
        sketch("a.csv", "Prices, March\n\nid; Unit  price ;n\n1;2,5;a\n2;3,5;b\n"),
        ["csv : id Unit price n", "1|2,5|a"]
    );
    assert_eq!(sketch("a.csv", "Prices,,\nid,a,b\n1,,\n"), ["csv : id a b", "1||"]);
    assert_eq!(sketch("a.csv", "id,n\n1,a\n2,b,ragged\n3,c\n"), ["csv : id n", "1|a"]);
    assert_eq!(sketch("a.txt", "id\n1\n2\n"), ["csv : id", "1"]);
    let data = vec![texts(&["Title"]), texts(&["id", "n"]), texts(&["1", "a"])];
    assert_eq!(
        sketch("a.xlsx", workbook(&[("Notes", vec![texts(&["Hi"])]), ("Data", data)])),
        ["xlsx Data: id n", "1|a"]
    );
}

#[test]
fn records_that_the_settings_leave_out_raise_a_doubt() {
    for (name, sample, words) in [
        ("a.xml", "<r><g><i id='1'/><i id='2'/></g><i id='3'/></r>", "`r/i` has the same name"),
        ("a.csv", "id,a,b\n1,x,2\nid,b,a,c\n2,3,y,z\n", "an earlier header has fewer columns"),
    ] {
        let folder = tempfile::tempdir().unwrap();
        std::fs::write(folder.path().join(name), sample).unwrap();
        let found = outline(&FormatSettings::default(), &folder.path().join(name)).unwrap();
        assert!(found.doubts.iter().any(|doubt| doubt.text.contains(words)), "{name}");
    }
}
