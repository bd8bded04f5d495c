//! All of a job's paths as one tree, so that a record is walked once however many fields it has.

use bydawn_core::Problem;
use bydawn_core::format::{Raw, RawRecord};

use super::path::{Path, Step};
use super::unescape::STRAY_BRACKET;
use super::view::View;

/// A step that one or more paths take.
#[derive(Default)]
struct Node {
    parent: usize,
    step: Step,
    /// Whether the step has a condition or a position, so that its name alone does not make an element match.
    chooses: bool,
    has_children: bool,
    /// The inputs that end here, each at the element's text or at an attribute.
    outputs: Vec<(usize, Option<String>)>,
    /// How many children of one parent element have met the step's conditions, and the visit to that parent.
    matches: usize,
    matches_visit: u64,
}

/// What the job wants from the elements that have one tag.
struct TagUse {
    /// The nodes that have the tag's local name.
    nodes: Vec<usize>,
    /// Set in the commonest case, in which one input wants the element's text and nothing else is wanted of it: the
    /// node of the element's parent, and that input.
    only_text: Option<(usize, usize)>,
}

impl TagUse {
    fn new(name: &str, all: &[Node]) -> Self {
        let nodes: Vec<_> = (1..all.len()).filter(|&node| all[node].step.name == name).collect();
        let only_text = match nodes[..] {
            [only] if !all[only].chooses && !all[only].has_children => match all[only].outputs[..] {
                [(input, None)] => Some((all[only].parent, input)),
                _ => None,
            },
            _ => None,
        };
        Self { nodes, only_text }
    }
}

pub(super) struct Extractor {
    /// The first stands for the record itself.
    nodes: Vec<Node>,
    /// In the order of the tree's tags.
    by_tag: Vec<TagUse>,
    /// The generation of the tree's tags that `by_tag` was made for.
    generation: u64,
    inputs: usize,
    /// Numbers the visits to parent elements, so that the nodes' counts need no clearing.
    visits: u64,
    scratch: String,
}

impl Extractor {
    pub fn new(paths: Vec<Path>) -> Self {
        let mut nodes = vec![Node::default()];
        let inputs = paths.len();
        for (input, path) in paths.into_iter().enumerate() {
            let mut parent = 0;
            for step in path.steps {
                nodes[parent].has_children = true;
                let known = nodes.iter().position(|node| node.parent == parent && node.step == step);
                parent = known.unwrap_or_else(|| {
                    let chooses = step.position.is_some() || !step.conditions.is_empty();
                    nodes.push(Node { parent, step, chooses, ..Node::default() });
                    nodes.len() - 1
                });
            }
            nodes[parent].outputs.push((input, path.attribute));
        }
        Self { nodes, by_tag: Vec::new(), generation: 0, inputs, visits: 0, scratch: String::new() }
    }

    pub fn fill(&mut self, view: View<'_>, record: &mut RawRecord) {
        if self.generation != view.tree.generation {
            self.generation = view.tree.generation;
            self.by_tag.clear();
        }
        for tag in &view.tree.tags[self.by_tag.len()..] {
            self.by_tag.push(TagUse::new(tag.local(), &self.nodes));
        }
        record.reset_with(self.inputs, view.text);
        self.emit(&view, 0, 0, record);
        self.descend(&view, 0, 0, record);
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
                let index = self.by_tag[tag].nodes[candidate];
                let node = &self.nodes[index];
                if node.parent != parent || (node.chooses && !self.is_chosen(view, child, index, visit)) {
                    continue;
                }
                self.emit(view, child, index, record);
                if self.nodes[index].has_children {
                    self.descend(view, child, index, record);
                }
            }
        }
    }

    fn is_chosen(&mut self, view: &View<'_>, element: usize, node: usize, visit: u64) -> bool {
        let node = &mut self.nodes[node];
        if !view.meets(element, &node.step, &mut self.scratch) {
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
        for (input, attribute) in &self.nodes[node].outputs {
            if attribute.is_none() && parsed.is_just_text() && record.is_missing(*input) {
                record.set_span(*input, parsed.content());
            } else {
                let value = view.value(element, attribute.as_deref(), &mut self.scratch);
                store(value, view.tree.tag_of(element).name(), *input, record);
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
