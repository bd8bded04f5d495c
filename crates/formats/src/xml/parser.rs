//! Reads the job's values from one XML record.

use std::borrow::Cow;
use std::collections::HashSet;

use bydawn_core::Result;
use bydawn_core::format::{Markup, Parser, RawRecord, SourceText};

use super::extractor::Extractor;
use super::namespaces::Namespaces;
use super::outline::{choose_firsts, note_leaves};
use super::path::Path;
use super::tree::Tree;
use super::view::View;
use crate::leaves::Leaves;
use crate::limits::Limits;

pub(crate) struct XmlParser {
    namespaces: Namespaces,
    tree: Tree,
    extractor: Extractor,
    limits: Limits,
}

impl XmlParser {
    pub fn new(namespaces: Namespaces, fields: Vec<(Path, Option<Markup>)>, limits: Limits) -> Self {
        Self { namespaces, tree: Tree::default(), extractor: Extractor::new(fields), limits }
    }
}

impl Parser for XmlParser {
    fn parse(&mut self, record: SourceText<'_>, out: &mut RawRecord) -> Result<()> {
        self.tree.parse_record(record, self.limits)?;
        self.extractor.fill(View { tree: &self.tree, text: record.text, namespaces: &self.namespaces }, out);
        out.line = record.line;
        Ok(())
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
