//! All of a job's paths as one tree, so that a record is walked once however many fields it has.

use bydawn_core::Problem;
use bydawn_core::format::{Raw, RawRecord};

use super::path::{Path, Step, pieces};
use super::tape::{Kind, unescape};
use super::view::View;
use crate::simd;

pub(super) const TWICE: &str = "several values match: a key is written twice, or more than one item meets the choice";
const AN_OBJECT: &str = "an object is here, not a value; add the key you mean to `from`";
const AN_ARRAY: &str = "an array is here; choose an item in `from`, as in `lines[0]` or `texts[lang='EN']`";
pub(super) const A_PLAIN_VALUE: &str = "a plain value is here, where `from` expects an object or an array";
pub(super) const NOT_A_NUMBER: &str =
    "the value is NaN or Infinity, which JSON does not allow; have the source write null";
pub(super) const CUT_LIST: &str = "the service cut this list short, and the rest is behind a next link that is not followed; \
                        read the list's own entity set in a job of its own";
pub(super) const BROKEN_ESCAPE: &str = "a backslash in a string starts no valid escape";

/// Up to this many keys, comparing each is quicker than a binary search.
const MOST_KEYS_WALKED: usize = 16;

/// A place that one or more paths lead through.
#[derive(Default)]
struct Node {
    /// Each key that a path takes from here, and the node that it leads to. Sorted by length and then by key.
    keys: Vec<(String, usize)>,
    /// The node that the key or position `0` leads to.
    first_item: Option<usize>,
    /// Each choice that a path makes here, such as `[lang='EN']`, and the node that it leads to.
    choices: Vec<(Step, usize)>,
    /// Whether a key with dots in it could lead further down than `keys`.
    has_grandchildren: bool,
    /// The inputs whose paths end here.
    inputs: Vec<usize>,
    /// The inputs whose paths go on from here.
    inputs_below: Vec<usize>,
}

impl Node {
    #[inline]
    fn place_of(&self, key: &str) -> Result<usize, usize> {
        self.keys.binary_search_by(|(known, _)| known.len().cmp(&key.len()).then_with(|| known.as_str().cmp(key)))
    }

    #[inline(always)]
    fn child(&self, key: &str) -> Option<usize> {
        if self.keys.len() > MOST_KEYS_WALKED {
            return self.place_of(key).ok().map(|place| self.keys[place].1);
        }
        for (known, child) in &self.keys {
            if known.len() == key.len() && simd::is_same(known.as_bytes(), key.as_bytes()) {
                return Some(*child);
            }
        }
        None
    }
}

pub(super) struct Extractor {
    /// The first stands for the value at which the paths start.
    nodes: Vec<Node>,
    /// Whether a record may be a plain value, since some input reads the record itself.
    takes_plain_record: bool,
    walk: Walk,
}

/// What changes from record to record.
#[derive(Default)]
struct Walk {
    is_visited: Vec<bool>,
    /// Nodes that were reached more than once, so that their inputs have no one value.
    repeated: Vec<usize>,
    /// Nodes whose paths could not go on, with what their inputs get if nothing else gives them a value.
    dead_ends: Vec<(usize, Raw<'static>)>,
    scratch: String,
}

impl Extractor {
    /// `reads_itself` says that an input which is not among these reads the value at which the paths start.
    pub fn new(paths: impl Iterator<Item = (usize, Path)>, reads_itself: bool) -> Self {
        let mut nodes = vec![Node::default()];
        for (input, path) in paths {
            let mut at = 0;
            let length = path.len();
            for (depth, step) in path.into_iter().enumerate() {
                let new = nodes.len();
                let node = &mut nodes[at];
                node.inputs_below.push(input);
                node.has_grandchildren |= depth + 1 < length;
                at = match step {
                    Step::Key(key) => match node.place_of(&key) {
                        Ok(place) => node.keys[place].1,
                        Err(place) => node.keys.insert_mut(place, (key, new)).1,
                    },
                    choice => node.choices.push_mut((choice, new)).1,
                };
                if at == new {
                    nodes.push(Node::default());
                }
            }
            nodes[at].inputs.push(input);
        }
        for node in &mut nodes {
            node.first_item = node.child("0");
        }
        let takes_plain_record = reads_itself || !nodes[0].inputs.is_empty();
        Self { nodes, takes_plain_record, walk: Walk::default() }
    }

    /// Sets the inputs, which must be missing, from a value. The record must have the view's text.
    pub fn fill(&mut self, view: View<'_>, value: usize, record: &mut RawRecord) {
        let nodes = &self.nodes;
        let walk = &mut self.walk;
        if value == 0 && !matches!(view.tape.values[0].kind, Kind::Object | Kind::Array) && !self.takes_plain_record {
            record.fault = Some(Problem::new("malformed", "expected an object, found a plain value"));
            return;
        }
        walk.is_visited.clear();
        walk.is_visited.resize(nodes.len(), false);
        walk.visit(nodes, &view, value, 0, record);
        for (node, value) in walk.dead_ends.drain(..) {
            for &input in &nodes[node].inputs_below {
                if record.is_missing(input) {
                    record.set(input, value);
                }
            }
        }
        for node in walk.repeated.drain(..).map(|node| &nodes[node]) {
            node.inputs.iter().chain(&node.inputs_below).for_each(|&input| record.set(input, Raw::Unreadable(TWICE)));
        }
    }
}

impl Walk {
    /// Sets the inputs at and below `node` from the value that its path leads to.
    #[inline(always)]
    fn visit(&mut self, nodes: &[Node], view: &View<'_>, value: usize, node: usize, record: &mut RawRecord) {
        if std::mem::replace(&mut self.is_visited[node], true) {
            return self.repeated.push(node);
        }
        let parsed = &view.tape.values[value];
        for &input in &nodes[node].inputs {
            match parsed.kind {
                Kind::Text => record.set_span(input, parsed.span()),
                Kind::EscapedText => self.set_unescaped(&view.text[parsed.span()], input, record),
                Kind::Number => record.set(input, Raw::Number(&view.text[parsed.span()])),
                Kind::NotANumber => record.set(input, Raw::Unreadable(NOT_A_NUMBER)),
                Kind::Boolean(truth) => record.set(input, Raw::Boolean(truth)),
                Kind::Null => record.set(input, Raw::Null),
                Kind::Object => record.set(input, Raw::Unreadable(AN_OBJECT)),
                Kind::Array => record.set(input, Raw::Unreadable(AN_ARRAY)),
            }
        }
        if !nodes[node].inputs_below.is_empty() {
            match parsed.kind {
                Kind::Object => self.enter_object(nodes, view, value, node, record),
                Kind::Array => self.enter_array(nodes, view, value, node, record),
                Kind::Null => self.dead_ends.push((node, Raw::Null)),
                Kind::Text if parsed.span().is_empty() => {}
                _ => self.dead_ends.push((node, Raw::Unreadable(A_PLAIN_VALUE))),
            }
        }
    }

    fn enter_object(&mut self, nodes: &[Node], view: &View<'_>, object: usize, node: usize, record: &mut RawRecord) {
        let here = &nodes[node];
        for member in view.tape.children(object) {
            let key = view.tape.values[member].key(view.text);
            let whole = here.child(&key);
            if let Some(child) = whole {
                self.visit(nodes, view, member, child, record);
            }
            if here.has_grandchildren
                && let Some(child) = pieces(&key).try_fold(node, |at, piece| nodes[at].child(piece))
                && Some(child) != whole
            {
                self.visit(nodes, view, member, child, record);
            }
            if here.has_grandchildren && view.tape.values[member].kind != Kind::Null {
                self.note_cut_list(here, node, &key);
            }
        }
        // Feeds converted from XML give a list of one as the item alone.
        self.choose(nodes, view, object, node, record);
        if let Some(first) = here.first_item.filter(|&first| !self.is_visited[first]) {
            self.visit(nodes, view, object, first, record);
        }
    }

    /// OData marks an expanded list that is not whole: version 4 beside the list, and version 2 in the object around it.
    /// What a path does not find in such a list may be in the rest, so it is not missing.
    fn note_cut_list(&mut self, here: &Node, node: usize, key: &str) {
        let cut = match key.strip_suffix("@odata.nextLink").or_else(|| key.strip_suffix("@nextLink")) {
            Some(list) => here.child(list),
            None => (key == "__next" && here.child("results").is_some()).then_some(node),
        };
        self.dead_ends.extend(cut.map(|list| (list, Raw::Unreadable(CUT_LIST))));
    }

    fn enter_array(&mut self, nodes: &[Node], view: &View<'_>, array: usize, node: usize, record: &mut RawRecord) {
        for (key, child) in &nodes[node].keys {
            match key.parse() {
                Ok(position) => {
                    if let Some(item) = view.tape.children(array).nth(position) {
                        self.visit(nodes, view, item, *child, record);
                    }
                }
                Err(_) if view.tape.children(array).next().is_none() => {}
                Err(_) => {
                    let inputs = nodes[*child].inputs.iter().chain(&nodes[*child].inputs_below);
                    inputs.for_each(|&input| record.set(input, Raw::Unreadable(AN_ARRAY)));
                }
            }
        }
        view.tape.children(array).for_each(|item| self.choose(nodes, view, item, node, record));
    }

    /// Visits an array's item for each of the node's choices that it meets.
    fn choose(&mut self, nodes: &[Node], view: &View<'_>, item: usize, node: usize, record: &mut RawRecord) {
        for (choice, child) in &nodes[node].choices {
            if matches!(choice, Step::Where(condition, wanted) if view.meets(item, condition, wanted)) {
                self.visit(nodes, view, item, *child, record);
            }
        }
    }

    fn set_unescaped(&mut self, written: &str, input: usize, record: &mut RawRecord) {
        self.scratch.clear();
        if unescape(written, &mut self.scratch).is_some() {
            record.set(input, Raw::Text(&self.scratch));
        } else {
            record.set(input, Raw::Unreadable(BROKEN_ESCAPE));
            record.fault = Some(Problem::new("malformed", BROKEN_ESCAPE));
        }
    }
}
