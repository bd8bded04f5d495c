//! Reads the job's values from one XML record.

use std::borrow::Cow;
use std::collections::HashSet;

use bydawn_core::Result;
use bydawn_core::format::{Parser, RawRecord, SourceText};

use super::namespaces::Namespaces;
use super::nesting::Xml;
use super::outline::{choose_firsts, note_leaves};
use super::tree::Tree;
use super::view::View;
use crate::leaves::Leaves;
use crate::limits::Limits;
use crate::outer::LevelParser;
use crate::picker::Picker;

pub(crate) struct XmlParser {
    namespaces: Namespaces,
    tree: Tree,
    /// For each level above the record. An extractor remembers the tags of its tree, so levels cannot share one.
    outer_trees: Vec<Tree>,
    picker: Picker<Xml>,
    limits: Limits,
}

impl XmlParser {
    pub fn new(namespaces: Namespaces, picker: Picker<Xml>, limits: Limits) -> Self {
        Self { namespaces, tree: Tree::default(), outer_trees: Vec::new(), picker, limits }
    }
}

impl LevelParser for XmlParser {
    fn inputs(&self) -> usize {
        self.picker.inputs()
    }

    #[inline]
    fn read_level(&mut self, level: usize, document: SourceText<'_>, out: &mut RawRecord) -> Result<()> {
        if self.outer_trees.len() < level {
            self.outer_trees.resize_with(level, Tree::default);
        }
        let tree = level.checked_sub(1).map_or(&mut self.tree, |outer| &mut self.outer_trees[outer]);
        tree.parse_record(document, self.limits)?;
        out.add_text(document.text);
        self.picker.read(level, View { tree, text: document.text, namespaces: &self.namespaces }, out);
        out.line = document.line;
        Ok(())
    }
}

impl Parser for XmlParser {
    fn parse(&mut self, record: SourceText<'_>, out: &mut RawRecord) -> Result<()> {
        out.reset(self.picker.inputs());
        self.read_level(0, record, out)
    }

    fn original<'a>(&mut self, record: SourceText<'a>) -> Cow<'a, str> {
        record.text.into()
    }

    fn paths(&mut self, record: SourceText<'_>, each: &mut dyn FnMut(&str)) {
        if self.tree.parse_record(record, self.limits).is_ok() {
            let mut leaves = Leaves::new(self.limits);
            let mut repeated = HashSet::new();
            let view = View { tree: &self.tree, text: record.text, namespaces: &self.namespaces };
            note_leaves(view, 0, "", &mut leaves, &mut repeated);
            leaves.finish().iter().for_each(|leaf| each(&choose_firsts(&leaf.path, &repeated)));
        }
    }
}
