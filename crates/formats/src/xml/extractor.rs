//! All of a job's paths as one tree, so that a record is walked once however many fields it has.

use bydawn_core::Problem;
use bydawn_core::format::{Raw, RawRecord};

use super::path::{Path, Step};
use super::unescape::STRAY_BRACKET;
use super::view::View;

#[derive(Default)]
struct Node {
    parent: usize,
    step: Step,
    chooses: bool,
    has_children: bool,
    /// The inputs that end here, each at the element's text or at an attribute.
    outputs: Vec<(usize, Option<String>)>,
    /// How many children of the current parent element have met the step's conditions.
    count: (u64, usize),
}

pub(super) struct Extractor {
    /// The first stands for the record itself.
    nodes: Vec<Node>,
    /// For each tag of the tree, the nodes that have its local name.
    by_tag: Vec<Vec<usize>>,
    /// The generation of the tree's tags that `by_tag` was made for.
    generation: u64,
    inputs: usize,
    visits: u64,
    scratch: String,
}

impl Extractor {
    pub fn new(paths: Vec<Path>) -> Self {
        let (mut nodes, inputs) = (vec![Node::default()], paths.len());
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
            self.by_tag.push((1..self.nodes.len()).filter(|&node| self.nodes[node].step.name == tag.local()).collect());
        }
        record.reset_with(self.inputs, view.text);
        self.emit(&view, 0, 0, record);
        self.descend(&view, 0, 0, record);
        if view.tree.has_stray_bracket && record.fault.is_none() {
            record.fault = Some(Problem::new("malformed", STRAY_BRACKET));
        }
    }

    fn descend(&mut self, view: &View<'_>, element: usize, parent: usize, record: &mut RawRecord) {
        self.visits += 1;
        let visit = self.visits;
        for child in view.tree.children(element) {
            let tag = view.tree.elements[child].tag as usize;
            for candidate in 0..self.by_tag[tag].len() {
                let index = self.by_tag[tag][candidate];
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
        node.count = (visit, if node.count.0 == visit { node.count.1 + 1 } else { 1 });
        node.step.position.is_none_or(|position| position == node.count.1)
    }

    #[inline(always)]
    fn emit(&mut self, view: &View<'_>, element: usize, node: usize, record: &mut RawRecord) {
        let parsed = &view.tree.elements[element];
        for (input, attribute) in &self.nodes[node].outputs {
            if parsed.is_plain && attribute.is_none() && parsed.attributes().is_empty() && record.is_missing(*input) {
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
