//! Reading values out of a parsed element.

use bydawn_core::format::Raw;

use super::namespaces::{Namespaces, USUAL_PREFIX, declarations, is_schema_instance};
use super::path::{Path, Step};
use super::token::{attributes, is_namespace_declaration, local};
use super::tree::Tree;
use super::unescape;

pub(super) const HAS_CHILDREN: &str = "the element holds other elements, not a value; add the one you mean to `from`";

#[derive(Clone, Copy)]
pub(super) struct View<'a> {
    pub tree: &'a Tree,
    pub text: &'a str,
    /// What is declared around the outermost element.
    pub namespaces: &'a Namespaces,
}

impl<'a> View<'a> {
    /// An element's text or one of its attributes. `Err` says how it is badly written.
    pub fn value<'s>(
        self,
        element: usize,
        attribute: Option<&str>,
        scratch: &'s mut String,
    ) -> Result<Raw<'s>, String> {
        scratch.clear();
        if let Some(wanted) = attribute {
            let is_exact = self.attributes(element).any(|(name, _)| name == wanted);
            let mut matches = self.attributes(element).filter(|&(name, _)| match is_exact {
                true => name == wanted,
                false => local(name) == local(wanted) && !is_namespace_declaration(name),
            });
            return Ok(match (matches.next(), matches.next()) {
                (None, _) => Raw::Missing,
                (Some((_, written)), None) => {
                    unescape::attribute(written, scratch)?;
                    Raw::Text(scratch)
                }
                _ => Raw::Unreadable("several attributes have this name; write the one you mean with its prefix"),
            });
        }
        if self.tree.has_children(element) {
            return Ok(Raw::Unreadable(HAS_CHILDREN));
        }
        unescape::content(&self.text[self.tree.elements[element].content()], scratch)?;
        Ok(match self.is_nil(element) {
            false => Raw::Text(scratch),
            true if scratch.trim().is_empty() => Raw::Null,
            true => Raw::Unreadable("the element is marked `xsi:nil` and yet has a value"),
        })
    }

    /// Whether an element of the step's name meets its conditions.
    pub fn meets(self, element: usize, step: &Step, scratch: &mut String) -> bool {
        step.conditions.iter().all(|(path, wanted)| {
            let mut met = false;
            self.select(element, &path.steps, &mut |found| {
                let value = self.value(found, path.attribute.as_deref(), scratch);
                met |= matches!(value, Ok(Raw::Text(text)) if text.trim() == wanted);
            });
            met
        })
    }

    /// Calls `found` with each element that the steps lead to from `parent`.
    pub fn select(self, parent: usize, steps: &[Step], found: &mut dyn FnMut(usize)) {
        let Some((step, further)) = steps.split_first() else { return found(parent) };
        let mut scratch = String::new();
        let named = self.tree.children(parent).filter(|&child| self.tree.tag_of(child).local() == step.name);
        for (child, position) in named.filter(|&child| self.meets(child, step, &mut scratch)).zip(1..) {
            if step.position.is_none_or(|wanted| wanted == position) {
                self.select(child, further, found);
            }
        }
    }

    /// The elements at whose path's end `path` matches, in document order. The outermost element is a mere wrapper.
    pub fn search(self, path: &Path) -> Vec<usize> {
        let mut found = Vec::new();
        for parent in 0..if path.is_anchored { 1 } else { self.tree.elements.len() } {
            self.select(parent, &path.steps, &mut |element| found.push(element));
        }
        found.sort_unstable();
        found
    }

    pub fn attributes(self, element: usize) -> impl Iterator<Item = (&'a str, &'a str)> {
        attributes(&self.text[self.tree.elements[element].attributes()])
    }

    fn is_nil(self, element: usize) -> bool {
        self.attributes(element).any(|(name, value)| {
            local(name) == "nil" && matches!(value.trim(), "true" | "1") && self.is_schema_instance(element, name)
        })
    }

    /// Whether an attribute is in the `xsi` namespace.
    pub fn is_schema_instance(self, element: usize, attribute: &str) -> bool {
        let Some((prefix, _)) = attribute.split_once(':') else { return false };
        let elements = &self.tree.elements;
        let outward = std::iter::successors(Some(element), |&at| (at > 0).then(|| elements[at].parent as usize));
        let mut declared = outward.flat_map(|at| declarations(&self.text[elements[at].attributes()]));
        let within = declared.find(|&(name, _)| name == prefix).map(|(_, namespace)| namespace);
        let around = || self.namespaces.get(prefix).map(String::as_str);
        within.or_else(around).map_or(prefix == USUAL_PREFIX, is_schema_instance)
    }
}
