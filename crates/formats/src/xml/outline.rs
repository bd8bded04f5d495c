//! Where an XML sample's records and values are.

use std::collections::{HashMap, HashSet};
use std::io::Read;

use bydawn_core::{Error, Result};

use super::path::Path;
use super::scanner::XmlScanner;
use super::statistics::Statistics;
use super::token::{Markup, is_namespace_declaration, local, markup, prefix};
use super::tree::Tree;
use super::view::{View, is_null_mark};
use super::walker::Walker;
use crate::blocks::Scanner;
use crate::doubt::Doubt;
use crate::leaves::Leaves;
use crate::options::Options;

pub(crate) fn find_records(body: impl Read, options: &Options, doubts: &mut Vec<Doubt>) -> Result<String> {
    let mut statistics = Statistics::default();
    let mut walker = Walker::new(body, None, options)?;
    walker.reach_record(&mut statistics)?;
    if let Some(error) = walker.escaped_document().filter(|_| !statistics.has_list()) {
        return Err(error);
    }
    doubts.extend(statistics.doubt().map(|text| Doubt::new("records", text)));
    statistics.likely_records().ok_or_else(|| Error::lasting("the sample has no element that looks like a record"))
}

pub(crate) fn leaves(body: impl Read, records: Option<Path>, options: &Options, leaves: &mut Leaves) -> Result<()> {
    let mut scanner = XmlScanner::new(body, records, false, options)?;
    let mut tree = Tree::default();
    let mut repeated = HashSet::new();
    while scanner.advance()? {
        let record = scanner.record();
        tree.parse_record(record, options.limits)?;
        let view = View { tree: &tree, text: record.text, namespaces: scanner.namespaces() };
        note_leaves(view, 0, "", leaves, &mut repeated);
        leaves.end_record()?;
    }
    leaves.respell(|path| choose_firsts(path, &repeated));
    Ok(())
}

/// Notes every plain value in an element, whose own path is `path`. `repeated` gets the paths of elements that repeat.
pub(super) fn note_leaves(
    view: View<'_>,
    element: usize,
    path: &str,
    leaves: &mut Leaves,
    repeated: &mut HashSet<String>,
) {
    let within = |name: &str| if path.is_empty() { name.to_owned() } else { format!("{path}/{name}") };
    let is_mixed = element > 0 && is_mixed(view, element);
    if is_mixed {
        leaves.note_markup(path);
    } else if view.tree.has_children(element) {
        leaves.note_branch(path);
    } else {
        let has_text = !view.text[view.tree.elements[element].content()].trim().is_empty();
        if has_text || element > 0 {
            leaves.note(if element > 0 { path } else { "." }, has_text);
        }
    }
    let mut is_of_schema = HashMap::new();
    let own_attributes: Vec<_> = (view.attributes(element).map(|(name, _)| name))
        .filter(|name| !is_namespace_declaration(name) && !is_null_mark(name))
        .filter(|name| !*is_of_schema.entry(prefix(name)).or_insert_with(|| view.is_schema_instance(element, name)))
        .collect();
    let shared = shared_local_names(view.attributes(element).map(|(name, _)| name));
    for name in own_attributes {
        leaves.note(&within(&format!("@{}", if shared.contains(local(name)) { name } else { local(name) })), true);
    }
    if is_mixed {
        return;
    }
    let shared = shared_local_names(view.tree.children(element).map(|child| view.tree.tag_of(child).name()));
    let mut paths = HashMap::new();
    for child in view.tree.children(element) {
        let tag = view.tree.tag_of(child);
        let name = if shared.contains(tag.local()) { tag.name() } else { tag.local() };
        let seen = paths.entry(name).and_modify(|path: &mut String| _ = repeated.insert(path.clone()));
        note_leaves(view, child, seen.or_insert_with(|| within(name)), leaves, repeated);
    }
}

/// The local names that come with more than one prefix.
fn shared_local_names<'a>(names: impl Iterator<Item = &'a str>) -> HashSet<&'a str> {
    let mut first_spellings = HashMap::new();
    names.filter(|&name| *first_spellings.entry(local(name)).or_insert(name) != name).map(local).collect()
}

/// Whether an element has text of its own beside its children.
fn is_mixed(view: View<'_>, element: usize) -> bool {
    let content = view.tree.elements[element].content();
    let mut at = content.start;
    let mut has_text = false;
    for child in view.tree.children(element).map(|child| view.tree.elements[child].content()) {
        has_text |= has_text_between_tags(&view.text[at..child.start]);
        at = child.end;
    }
    view.tree.has_children(element) && (has_text || has_text_between_tags(&view.text[at..content.end]))
}

fn has_text_between_tags(mut written: &str) -> bool {
    loop {
        written = written.trim_start();
        if !written.starts_with('<') {
            return !written.is_empty();
        }
        match markup(written.as_bytes(), 0) {
            Ok((Markup::CData, _)) | Err(_) => return true,
            Ok((_, end)) => written = &written[end..],
        }
    }
}

/// The path with `[1]` after each element that repeats.
pub(super) fn choose_firsts(path: &str, repeated: &HashSet<String>) -> String {
    let mut end = 0;
    let steps = path.split('/').map(|step| {
        end += step.len() + 1;
        if repeated.contains(&path[..end - 1]) { format!("{step}[1]") } else { step.to_owned() }
    });
    steps.collect::<Vec<_>>().join("/")
}
