//! Holds the XML reader against quick-xml on random documents.

use fastrand::Rng;
use quick_xml::escape::unescape;
use quick_xml::events::Event;
use serde_json::json;

use crate::support::Job;

const NAMES: [&str; 6] = ["A", "AB", "n:A", "B", "P", "é"];
const TEXTS: [&str; 10] =
    ["x", "Größe", " ", "&amp;", "&#x20AC;", "\r\n", "\r.", ">", "<![CDATA[</A>&]]]>", "<!-- <B> -->"];
const PATHS: [&str; 9] = ["A", "AB", "B", "é", "A/B", "P/A", "B/B/A", "@k", "A/@k"];

fn element(rng: &mut Rng, name: &str, depth: usize) -> String {
    let attribute = rng.choice(["", "", "", " ", " k='a>b'", "\nj=\"'\" k = \"&lt;\" "]).unwrap();
    let content: String = match rng.usize(..6) {
        0 => return format!("<{name}{attribute}/>"),
        kind if depth == 0 || (kind < 3 && depth < 3) => (0..rng.usize(..5))
            .map(|_| {
                let name = rng.choice(NAMES).unwrap();
                element(rng, name, depth + 1) + rng.choice(["", "", "\n ", "<?pi ?>"]).unwrap()
            })
            .collect(),
        _ => (0..rng.usize(..4)).map(|_| rng.choice(TEXTS).unwrap()).collect(),
    };
    format!("<{name}{attribute}>{content}</{name}{}>", rng.choice(["", "", "", " "]).unwrap())
}

/// Each record's values at `PATHS`, by quick-xml's events.
fn expected(document: &str) -> Vec<String> {
    let mut reader = quick_xml::Reader::from_str(document);
    reader.config_mut().expand_empty_elements = true;
    let (mut rows, mut found, mut open) = (Vec::new(), Vec::new(), Vec::<(String, Option<String>)>::new());
    let mut starts = Vec::new();
    loop {
        let text = match reader.read_event().unwrap() {
            Event::Start(start) => {
                let name = start.name().as_ref().to_owned();
                let path = open.last().map_or(String::new(), |(parent, _)| format!("{parent}/{name}"));
                if let Some(attribute) = start.try_get_attribute("k").unwrap() {
                    found.push((format!("{path}/@k"), unescape(&attribute.value).unwrap().into_owned()));
                }
                open.iter_mut().for_each(|(_, text)| *text = None);
                starts.push(found.len());
                open.push((path, Some(String::new())));
                continue;
            }
            Event::End(_) => {
                let (path, text) = open.pop().unwrap();
                let start = starts.pop().unwrap().min(found.len());
                let_prefixed_stand_in(&mut found[start..], &path);
                found.push((path, text.unwrap_or("!the element holds".into())));
                if open.len() == 1 {
                    rows.push(PATHS.map(|path| only_match(&found, &format!("/P/{path}"))).join("|"));
                    found.clear();
                }
                continue;
            }
            Event::Text(text) => text.xml10_content().into_owned(),
            Event::CData(text) => text.xml10_content().into_owned(),
            Event::GeneralRef(name) => unescape(&format!("&{};", name.xml10_content())).unwrap().into_owned(),
            Event::Eof => return rows,
            _ => continue,
        };
        if let Some((_, Some(so_far))) = open.last_mut() {
            so_far.push_str(&text);
        }
    }
}

/// Within one parent, `n:A` counts as `A` unless that parent has a plain `A` too.
fn let_prefixed_stand_in(within: &mut [(String, String)], parent: &str) {
    let (plain, prefixed) = (format!("{parent}/A"), format!("{parent}/n:A"));
    if within.iter().all(|(path, _)| *path != plain) {
        for (path, _) in within.iter_mut().filter(|(path, _)| path.starts_with(&prefixed)) {
            *path = path.replacen(&prefixed, &plain, 1);
        }
    }
}

fn only_match(found: &[(String, String)], wanted: &str) -> String {
    match found.iter().filter(|(path, _)| path == wanted).collect::<Vec<_>>()[..] {
        [] => "(missing)".into(),
        [(_, value)] => value.clone(),
        _ => "!several elements match;".into(),
    }
}

#[test]
fn random_documents_read_as_quick_xml_reads_them() {
    let job = Job::new("a.xml", json!({ "records": "List/P" }), &PATHS);
    for seed in 0..400 {
        let mut rng = Rng::with_seed(seed);
        let document = format!("<List>{}</List>", (0..12).map(|_| element(&mut rng, "P", 0)).collect::<String>());
        assert_eq!(job.rows(&document), expected(&document), "seed {seed}: {document}");
    }
}
