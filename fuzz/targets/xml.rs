//! The XML reader and its paths. A well-formed document must read as roxmltree reads it.
#![no_main]

use bydawn_core::format::Raw;
use bydawn_formats::{FormatSettings, FormatType};
use bydawn_fuzz::readers::{Job, settings, split};
use roxmltree::{Document, Node};
use xml_rs::EventReader;

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    let Some((paths, body)) = split(data) else { return };
    if let Some(job) = job(paths[0], &paths[1..]) {
        job.check(body);
    }
    // roxmltree heeds no declared encoding, and knows nothing of nulls and references.
    let is_plain = |text: &&str| ["encoding", "nil", "null", "ref"].iter().all(|word| !text.contains(word));
    if let Some(text) = str::from_utf8(body).ok().filter(is_plain) {
        compare(text);
    }
});

fn job(records: &str, paths: &[&str]) -> Option<Job> {
    Job::load(FormatSettings { records: Some(records.into()), ..settings(FormatType::Xml) }, paths)
}

fn children<'a>(parent: Node<'a, 'a>, name: &'a str) -> impl Iterator<Item = Node<'a, 'a>> {
    let named = move || parent.children().filter(move |child| child.is_element() && child.tag_name().name() == name);
    let is_unprefixed = |child: &Node<'_, '_>| {
        let tag = &child.document().input_text()[child.range()];
        !tag.split(['>', '/', ' ', '\t', '\n']).next().unwrap_or_default().contains(':')
    };
    // Within a record, an element with a prefix stands in only where none is spelt as the path is.
    let is_strict = name != "P" && named().any(|child| is_unprefixed(&child));
    named().filter(move |child| !is_strict || is_unprefixed(child))
}

fn compare(text: &str) {
    // XML reads every line end as a line feed, but roxmltree keeps a carriage return that a reference follows.
    let normalised = text.replace("\r\n", "\n").replace('\r', "\n");
    let Ok(document) = Document::parse(&normalised) else { return };
    let is_shallow = document.descendants().all(|node| node.ancestors().count() < 100);
    let expected: Vec<_> = children(document.root_element(), "P").collect();
    if !is_shallow || document.root_element().tag_name().name() != "L" || expected.is_empty() {
        return;
    }
    // roxmltree lets some malformed documents pass, such as one whose `<L>` is closed by `</:L>`.
    if EventReader::from_str(text).into_iter().any(|event| event.is_err()) {
        return;
    }
    let records = job("/L/P", &["A", "B/A", "@k"]).unwrap().read(text.as_bytes()).unwrap();
    assert_eq!(records.len(), expected.len());
    for (record, element) in records.iter().zip(expected).filter(|(record, _)| record.fault.is_none()) {
        agree(record.get(0), children(element, "A").map(content).collect());
        agree(record.get(1), children(element, "B").flat_map(|it| children(it, "A")).map(content).collect());
        if element.attributes().all(|it| it.namespace().is_none()) {
            agree(record.get(2), element.attribute("k").map(|value| Some(value.into())).into_iter().collect());
        }
    }
}

/// The text of an element that holds no others.
fn content(element: Node<'_, '_>) -> Option<String> {
    let is_plain = element.first_element_child().is_none();
    is_plain.then(|| element.children().filter(Node::is_text).filter_map(|child| child.text()).collect())
}

fn agree(read: Raw<'_>, matches: Vec<Option<String>>) {
    match &matches[..] {
        [] => assert_eq!(read, Raw::Missing),
        [Some(text)] => assert_eq!(read, Raw::Text(text)),
        _ => assert!(matches!(read, Raw::Unreadable(_)), "{read:?} from {matches:?}"),
    }
}
