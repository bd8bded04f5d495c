//! Files whose content is not what their name says.

use serde_json::json;

use crate::support::{Job, utf16};
use crate::workbook::{old_workbook, texts, workbook};

fn job(name: &'static str) -> Job {
    Job::new(name, json!({ "records": name.ends_with("xml").then_some("P") }), &["id", "v"])
}

#[test]
fn a_table_is_read_by_its_content() {
    assert_eq!(job("a.XLS").rows(utf16("List\r\n\tid\tv\r\n\t1\tx\r\n")), ["1|x"]);
    assert_eq!(job("a.csv").rows(workbook(&[("S", vec![texts(&["id", "v"]), texts(&["1", "x"])])])), ["1|x"]);
    assert_eq!(Job::new("a.csv", json!({}), &["<id>"]).rows("<id>,<v>\n1,x\n"), ["1"]);
}

#[test]
fn an_old_workbook_is_read_with_its_codes() {
    assert_eq!(job("a.xls").rows(old_workbook()), ["#2134 as 02134|#1.5"]);
}

#[test]
fn what_is_not_read_is_called_by_its_name() {
    let mtom = "\r\n--uuid:1\r\nContent-Type: application/xop+xml\r\n\r\n<L><P/></L>";
    for (name, content, words) in [
        ("a.xls", "\u{feff}<table><tr><td>id</td></tr></table>", "not a workbook, but a web page"),
        ("a.xls", "MIME-Version: 1.0\nContent-Type: multipart/related", "MHTML"),
        ("a.xls", "<?xml version='1.0'?><Workbook xmlns='urn:schemas-microsoft-com:office:spreadsheet'>", "2003"),
        ("a.csv", "<!DOCTYPE html><title>Log in</title>", "a web page"),
        ("a.csv", "[ {\"id\": 1}]", "but JSON"),
        ("a.jsonl", "<?xml version='1.0'?><L/>", "but XML"),
        ("a.xlsx", "%PDF-1.7", "PDF"),
        ("a.xml", mtom, "MTOM"),
    ] {
        job(name).fails(content, words);
    }
    job("a.json").fails([0x1f, 0x8b, 8], "gzip");
}

#[test]
fn the_end_mark_of_dos_is_not_data() {
    for (name, content) in [
        ("a.csv", "id,v\n1,\"x\"\u{1a}"),
        ("a.json", "[{\"id\":\"1\",\"v\":\"x\"}]\n\u{1a}"),
        ("a.jsonl", "{\"id\":\"1\",\"v\":\"x\"}\n\u{1a}"),
        ("a.xml", "<P><id>1</id><v>x</v></P>\u{1a}"),
    ] {
        assert_eq!(job(name).rows(content), ["1|x"], "{name}");
    }
    assert_eq!(job("a.csv").rows("id,v\n1,a\u{1a}b\n"), ["1|a\u{1a}b"]);
}
