//! All of a job's paths as one tree, so that a record is walked once however many fields it has.

use std::collections::HashMap;

use bydawn_core::Problem;
use bydawn_core::format::{Markup, Raw, RawRecord};

use super::path::{Path, Step};
use super::token::local;
use super::tree::Tree;
use super::unescape::STRAY_BRACKET;
use super::view::{A_REFERENCE, Prefixes, View, attribute_value};

/// A step that one or more paths take.
#[derive(Default)]
struct Node {
    parent: usize,
    step: Step,
    /// Whether the step has a condition or a position, so that its name alone does not make an element match.
    chooses: bool,
    has_children: bool,
    /// The inputs that end at the element's text.
    texts: Vec<(usize, Option<Markup>)>,
    /// The inputs that end at one of its attributes.
    attributes: Vec<(usize, String)>,
    /// The inputs that end here or further down.
    inputs_within: Vec<usize>,
    /// How many children of one parent element have met the step's conditions, and the visit to that parent.
    matches: usize,
    matches_visit: u64,
    /// The last visit to a parent in which the step's exact name was looked for, and whether it was there.
    exact_child: (u64, bool),
}

/// What the job wants from the elements that have one tag.
struct TagUse {
    /// The nodes that the tag may match, each with whether that depends on the element's siblings and namespace.
    nodes: Vec<(usize, bool)>,
    /// Set in the commonest case, in which one input wants the element's text and nothing else is wanted of it: the
    /// node of the element's parent, and that input.
    only_text: Option<(usize, usize)>,
}

impl TagUse {
    /// `named` are the nodes that have the tag's local name.
    fn new(tag: &str, named: &[usize], all: &[Node], tree: &Tree) -> Self {
        let mut nodes = Vec::new();
        for &index in named {
            let Node { step, parent, .. } = &all[index];
            let is_anothers =
                || named.iter().any(|&other| all[other].parent == *parent && all[other].step.written == tag);
            if step.written == tag {
                nodes.push((index, false));
            } else if !is_anothers() {
                nodes.push((index, step.has_prefix() || tree.knows(&step.written)));
            }
        }
        let only_text = match nodes[..] {
            [(only, false)] if !all[only].chooses && all[only].inputs_within.len() == 1 => match all[only].texts[..] {
                [(input, None)] => Some((all[only].parent, input)),
                _ => None,
            },
            _ => None,
        };
        Self { nodes, only_text }
    }
}

pub(super) struct Extractor {
    /// The first stands for the element at which the paths start.
    nodes: Vec<Node>,
    /// The other nodes, by their local names.
    by_name: HashMap<String, Vec<usize>>,
    /// In the order of the tree's tags.
    by_tag: Vec<TagUse>,
    /// The generation of the tree's tags that `by_tag` was made for.
    generation: u64,
    /// Numbers the visits to parent elements, so that the nodes' counts need no clearing.
    visits: u64,
    /// The nodes that passed over a reference in this record, each with whether that leaves its position unknown.
    undecided: Vec<(usize, bool)>,
    scratch: String,
}

impl Extractor {
    pub fn new(fields: impl Iterator<Item = (usize, Path, Option<Markup>)>) -> Self {
        let mut nodes = vec![Node::default()];
        let mut by_name: HashMap<_, Vec<usize>> = HashMap::new();
        for (input, path, markup) in fields {
            let mut parent = 0;
            for step in path.steps {
                nodes[parent].has_children = true;
                nodes[parent].inputs_within.push(input);
                let named = by_name.entry(step.name.clone()).or_default();
                let known =
                    named.iter().copied().find(|&node| nodes[node].parent == parent && nodes[node].step == step);
                parent = known.unwrap_or_else(|| {
                    let chooses = step.position.is_some() || !step.conditions.is_empty();
                    nodes.push(Node { parent, step, chooses, ..Node::default() });
                    *named.push_mut(nodes.len() - 1)
                });
            }
            let node = &mut nodes[parent];
            node.inputs_within.push(input);
            match path.attribute {
                Some(attribute) => node.attributes.push((input, attribute)),
                None => node.texts.push((input, markup)),
            }
        }
        Self {
            nodes,
            by_name,
            by_tag: Vec::new(),
            generation: 0,
            visits: 0,
            undecided: Vec::new(),
            scratch: String::new(),
        }
    }

    /// Works out what is wanted of the tags that the tree has newly met.
    #[cold]
    fn learn_tags(&mut self, tree: &Tree) {
        let named = |tag: &str| self.by_name.get(local(tag)).map_or(&[][..], Vec::as_slice);
        let is_exact = |tag: &str| named(tag).iter().any(|&node| self.nodes[node].step.written == tag);
        // Once a step's exact name is known, the tags that stood in for it must look at their siblings.
        if self.generation != tree.generation || tree.tags[self.by_tag.len()..].iter().any(|tag| is_exact(tag.name())) {
            self.generation = tree.generation;
            self.by_tag.clear();
        }
        for tag in &tree.tags[self.by_tag.len()..] {
            self.by_tag.push(TagUse::new(tag.name(), named(tag.name()), &self.nodes, tree));
        }
    }

    /// Sets the inputs, which must be missing, from an element. The record must have the view's text.
    pub fn fill(&mut self, view: View<'_>, element: usize, record: &mut RawRecord) {
        if self.generation != view.tree.generation || self.by_tag.len() < view.tree.tags.len() {
            self.learn_tags(view.tree);
        }
        self.emit(&view, element, 0, record);
        let earlier_visits = self.visits;
        self.descend(&view, element, 0, record);
        if !self.undecided.is_empty() {
            self.refuse_undecided(earlier_visits, record);
        }
        if view.tree.has_stray_bracket && record.fault.is_none() {
            record.fault = Some(Problem::new("malformed", STRAY_BRACKET));
        }
    }

    /// Matches the children of `element` with those of the node `parent`, which it has matched.
    fn descend(&mut self, view: &View<'_>, element: usize, parent: usize, record: &mut RawRecord) {
        self.visits += 1;
        let visit = self.visits;
        for child in view.tree.children(element) {
            let parsed = &view.tree.elements[child];
            let tag = parsed.tag as usize;
            if let Some((wanted_in, input)) = self.by_tag[tag].only_text
                && wanted_in == parent
                && parsed.is_just_text()
                && record.is_missing(input)
            {
                record.set_span(input, parsed.content());
                continue;
            }
            for candidate in 0..self.by_tag[tag].nodes.len() {
                let (index, is_doubtful) = self.by_tag[tag].nodes[candidate];
                if self.nodes[index].parent != parent || (is_doubtful && !self.stands_in(view, child, index, visit)) {
                    continue;
                }
                if self.nodes[index].chooses && !self.is_chosen(view, child, index, visit) {
                    if view.is_reference(child) {
                        self.note_undecided(index, visit);
                    }
                    continue;
                }
                self.emit(view, child, index, record);
                if self.nodes[index].has_children {
                    self.descend(view, child, index, record);
                }
            }
        }
    }

    /// Whether an element is what a node means, although their prefixes differ.
    fn stands_in(&mut self, view: &View<'_>, element: usize, node: usize, visit: u64) -> bool {
        let Node { step, exact_child, .. } = &mut self.nodes[node];
        if exact_child.0 != visit {
            *exact_child = (visit, view.has_exact_child(view.tree.elements[element].parent as usize, step));
        }
        !exact_child.1 && (!step.has_prefix() || view.is_in_namespace_of(element, step))
    }

    /// Notes a reference that a node did not choose, if the conditions ask about the content that is elsewhere.
    #[cold]
    fn note_undecided(&mut self, index: usize, visit: u64) {
        let node = &self.nodes[index];
        if node.step.conditions.iter().any(|(path, _)| path.attribute.is_none() || !path.steps.is_empty()) {
            let matches = if node.matches_visit == visit { node.matches } else { 0 };
            self.undecided.push((index, node.step.position.is_some_and(|position| matches < position)));
        }
    }

    /// Refuses the values of each node that may have meant a reference: it chose no other element, or counted past it.
    #[cold]
    fn refuse_undecided(&mut self, earlier_visits: u64, record: &mut RawRecord) {
        for (index, is_position_unknown) in self.undecided.drain(..) {
            let node = &self.nodes[index];
            if is_position_unknown || node.matches_visit <= earlier_visits {
                node.inputs_within.iter().for_each(|&input| record.set(input, Raw::Unreadable(A_REFERENCE)));
            }
        }
    }

    /// Keeps the values within a mere reference from passing for missing ones.
    #[cold]
    fn refuse_reference(&self, node: usize, record: &mut RawRecord) {
        for &input in &self.nodes[node].inputs_within {
            if record.is_missing(input) {
                record.set(input, Raw::Unreadable(A_REFERENCE));
            }
        }
    }

    fn is_chosen(&mut self, view: &View<'_>, element: usize, node: usize, visit: u64) -> bool {
        let node = &mut self.nodes[node];
        if !view.meets(element, &node.step, Prefixes::Binding, &mut self.scratch) {
            return false;
        }
        if node.matches_visit != visit {
            node.matches_visit = visit;
            node.matches = 0;
        }
        node.matches += 1;
        node.step.position.is_none_or(|position| position == node.matches)
    }

    /// Sets the inputs that end at `node` from the element that has matched it.
    #[inline(always)]
    fn emit(&mut self, view: &View<'_>, element: usize, node: usize, record: &mut RawRecord) {
        let parsed = &view.tree.elements[element];
        for &(input, markup) in &self.nodes[node].texts {
            if parsed.is_just_text() && record.is_missing(input) {
                record.set_span(input, parsed.content());
                continue;
            }
            let value = match markup {
                Some(markup) => view.mixed_value(element, markup, &mut self.scratch),
                None => view.value(element, None, &mut self.scratch),
            };
            store(value, view.tree.tag_of(element).name(), input, record);
        }
        if !parsed.attributes().is_empty() {
            self.emit_attributes(view, element, node, record);
            if view.is_reference(element) {
                self.refuse_reference(node, record);
            }
        }
    }

    fn emit_attributes(&mut self, view: &View<'_>, element: usize, node: usize, record: &mut RawRecord) {
        let name = view.tree.tag_of(element).name();
        match &self.nodes[node].attributes[..] {
            [] => {}
            [(input, wanted)] => store(view.value(element, Some(wanted), &mut self.scratch), name, *input, record),
            several => {
                // The start tag is read once, however many of its attributes are wanted.
                let mut all: Vec<_> =
                    view.attributes(element).map(|attribute| (local(attribute.0), attribute)).collect();
                all.sort_by_key(|(local_name, _)| *local_name);
                for (input, wanted) in several {
                    let wanted_local = local(wanted);
                    let from_first = &all[all.partition_point(|(other, _)| *other < wanted_local)..];
                    let candidates =
                        from_first.iter().take_while(|(other, _)| *other == wanted_local).map(|(_, it)| *it);
                    store(attribute_value(candidates, wanted, &mut self.scratch), name, *input, record);
                }
            }
        }
    }
}

fn store(value: Result<Raw<'_>, String>, element: &str, input: usize, record: &mut RawRecord) {
    const SEVERAL: &str = "several elements match; choose one in `from` by an attribute (`Name[@lang='EN']`), \
                           by a child (`Text[Language='EN']/Name`) or by position (`Name[1]`)";
    match value {
        Ok(Raw::Missing) => {}
        Ok(_) if !record.is_missing(input) => record.set(input, Raw::Unreadable(SEVERAL)),
        Ok(value) => record.set(input, value),
        Err(why) => {
            record.set(input, Raw::Unreadable(&why));
            record.fault.get_or_insert_with(|| Problem::new("malformed", format!("in `<{element}>`, {why}")));
        }
    }
}
