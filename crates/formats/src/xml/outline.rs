//! Where an XML sample's records and values are.

use std::collections::{HashMap, HashSet};
use std::io::Read;

use bydawn_core::{Error, Result};

use super::path::Path;
use super::scanner::XmlScanner;
use super::statistics::Statistics;
use super::token::{is_namespace_declaration, local};
use super::tree::Tree;
use super::view::View;
use super::walker::Walker;
use crate::blocks::Scanner;
use crate::leaves::Leaves;
use crate::options::Options;

pub(crate) fn find_records(body: impl Read, options: &Options) -> Result<String> {
    let mut statistics = Statistics::default();
    Walker::new(body, None, options)?.reach_record(&mut statistics)?;
    statistics.likely_records().ok_or_else(|| Error::lasting("the sample has no element that looks like a record"))
}

pub(crate) fn leaves(body: impl Read, records: Option<Path>, options: &Options, leaves: &mut Leaves) -> Result<()> {
    let mut scanner = XmlScanner::new(body, records, options)?;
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
    if view.tree.has_children(element) {
        leaves.note_branch(path);
    } else {
        let has_text = !view.text[view.tree.elements[element].content()].trim().is_empty();
        if has_text || element > 0 {
            leaves.note(if element > 0 { path } else { "." }, has_text);
        }
    }
    for (name, _) in view.attributes(element) {
        if !is_namespace_declaration(name) && !view.is_schema_instance(element, name) {
            let is_unique = view.attributes(element).filter(|(other, _)| local(other) == local(name)).count() == 1;
            leaves.note(&within(&format!("@{}", if is_unique { local(name) } else { name })), true);
        }
    }
    let mut paths = HashMap::new();
    for child in view.tree.children(element) {
        let name = view.tree.tag_of(child).local();
        let seen = paths.entry(name).and_modify(|path: &mut String| _ = repeated.insert(path.clone()));
        note_leaves(view, child, seen.or_insert_with(|| within(name)), leaves, repeated);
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
