//! Reading values out of a parsed element.

use bydawn_core::format::{Markup, Raw};

use super::mixed;
use super::namespaces::{Namespaces, USUAL_PREFIX, declarations, is_schema_instance};
use super::path::{Path, Step};
use super::token::{attributes, is_namespace_declaration, local, prefix};
use super::tree::Tree;
use super::unescape;

const HAS_CHILDREN: &str = "the element holds other elements, not a value; add the one you mean to `from`, \
                            or for a text with tags in it set `markup` to \"keep\" or \"strip\"";
const AN_ATTACHMENT: &str = "the element refers to an MTOM attachment (`xop:Include`), which is not read";
pub(super) const A_REFERENCE: &str = "the element only refers to its value (`href`, as SOAP encoding writes with `multiRef`), \
                                      and references are not followed; have the service send values in place";

/// The value of the attribute `wanted`, given those of an element's attributes that have its local name.
pub(super) fn attribute_value<'a, 's>(
    candidates: impl Iterator<Item = (&'a str, &'a str)>,
    wanted: &str,
    scratch: &'s mut String,
) -> Result<Raw<'s>, String> {
    // For the exact name and for the others: how many there are, and the last one's value.
    let mut found = [(0, ""); 2];
    for (name, written) in candidates.filter(|&(name, _)| name == wanted || !is_namespace_declaration(name)) {
        let (count, value) = &mut found[usize::from(name != wanted)];
        *count += 1;
        *value = written;
    }
    scratch.clear();
    Ok(match found {
        [(0, _), (0, _)] => Raw::Missing,
        [(1, written), _] | [(0, _), (1, written)] => {
            unescape::attribute(written, scratch)?;
            Raw::Text(scratch)
        }
        _ => Raw::Unreadable("several attributes have this name; write the one you mean with its prefix"),
    })
}

/// What a prefix in a path means where no element is spelt with it.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Prefixes {
    /// The element must be in its namespace, as for a field.
    Binding,
    /// Any element of the name will do, so that a probe overlooks no fault.
    Ignored,
}

#[derive(Clone, Copy)]
pub(crate) struct View<'a> {
    pub(super) tree: &'a Tree,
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
        if let Some(wanted) = attribute {
            let candidates = self.attributes(element).filter(|(name, _)| local(name) == local(wanted));
            return attribute_value(candidates, wanted, scratch);
        }
        if let Some(child) = self.tree.children(element).next() {
            let is_attachment = self.tree.tag_of(child).local() == "Include" && self.is_reference(child);
            return Ok(Raw::Unreadable(if is_attachment { AN_ATTACHMENT } else { HAS_CHILDREN }));
        }
        if self.is_reference(element) {
            return Ok(Raw::Unreadable(A_REFERENCE));
        }
        scratch.clear();
        unescape::content(&self.text[self.tree.elements[element].content()], scratch)?;
        Ok(match self.is_nil(element) {
            false => Raw::Text(scratch),
            true if scratch.trim().is_empty() => Raw::Null,
            true => Raw::Unreadable("the element is marked as null and yet has a value"),
        })
    }

    /// An element's content, which may have tags in it.
    pub fn mixed_value<'s>(self, element: usize, markup: Markup, scratch: &'s mut String) -> Result<Raw<'s>, String> {
        let written = &self.text[self.tree.elements[element].content()];
        if written.trim_ascii().is_empty() {
            return self.value(element, None, scratch);
        }
        scratch.clear();
        mixed::content(written, markup, scratch)?;
        Ok(Raw::Text(scratch))
    }

    /// Whether an element is empty, and has nothing but the address of its content elsewhere in the message.
    #[inline]
    pub fn is_reference(self, element: usize) -> bool {
        let parsed = &self.tree.elements[element];
        !parsed.attributes().is_empty()
            && self.text[parsed.content()].trim_ascii_start().is_empty()
            && self.only_refers(element)
    }

    fn only_refers(self, element: usize) -> bool {
        let is_own = |name: &str| !is_namespace_declaration(name) && (prefix(name).is_empty() || local(name) != "type");
        let mut own = self.attributes(element).filter(|(name, _)| is_own(name));
        let refers = own.next().is_some_and(|(name, value)| match local(name) {
            "href" => (value.len() > 1 && value.starts_with('#')) || value.starts_with("cid:"),
            // SOAP 1.2 writes `enc:ref`.
            "ref" => !prefix(name).is_empty(),
            _ => false,
        });
        refers && own.next().is_none()
    }

    /// Whether an element with the step's local name, but another prefix, is in the namespace that the step means.
    ///
    /// A prefix that the document does not declare is the job's own, and stands for any namespace.
    pub(super) fn is_in_namespace_of(self, element: usize, step: &Step) -> bool {
        let own_prefix = prefix(self.tree.tag_of(element).name());
        let own = self.namespace(element, own_prefix).filter(|namespace| !namespace.is_empty());
        match self.namespace(element, prefix(&step.written)) {
            Some(wanted) => own == Some(wanted),
            None => own.is_some() || !own_prefix.is_empty(),
        }
    }

    /// Whether some child's name is spelt just as the step spells it. The step then means no other.
    pub(super) fn has_exact_child(self, parent: usize, step: &Step) -> bool {
        self.tree.children(parent).any(|child| self.tree.tag_of(child).name() == step.written)
    }

    /// Whether an element of the step's name meets its conditions.
    pub(super) fn meets(self, element: usize, step: &Step, prefixes: Prefixes, scratch: &mut String) -> bool {
        step.conditions.iter().all(|(path, wanted)| {
            let mut met = false;
            self.select(element, &path.steps, prefixes, &mut |found| {
                let value = self.value(found, path.attribute.as_deref(), scratch);
                met |= matches!(value, Ok(Raw::Text(text)) if text.trim() == wanted);
            });
            met
        })
    }

    /// Calls `found` with each element that the steps lead to from `parent`.
    pub(super) fn select(self, parent: usize, steps: &[Step], prefixes: Prefixes, found: &mut dyn FnMut(usize)) {
        let Some((step, further)) = steps.split_first() else { return found(parent) };
        let mut scratch = String::new();
        let has_exact = self.has_exact_child(parent, step);
        let needs_namespace = prefixes == Prefixes::Binding && step.has_prefix();
        let named = self.tree.children(parent).filter(|&child| {
            let tag = self.tree.tag_of(child);
            if has_exact {
                return tag.name() == step.written;
            }
            tag.local() == step.name && (!needs_namespace || self.is_in_namespace_of(child, step))
        });
        for (child, position) in named.filter(|&child| self.meets(child, step, prefixes, &mut scratch)).zip(1..) {
            if step.position.is_none_or(|wanted| wanted == position) {
                self.select(child, further, prefixes, found);
            }
        }
    }

    /// The elements at whose path's end `path` matches, in document order. The outermost element is a mere wrapper.
    pub fn search(self, path: &Path) -> Vec<usize> {
        let mut found = Vec::new();
        for parent in 0..if path.is_anchored { 1 } else { self.tree.elements.len() } {
            self.select(parent, &path.steps, Prefixes::Ignored, &mut |element| found.push(element));
        }
        found.sort_unstable();
        found
    }

    pub fn attributes(self, element: usize) -> impl Iterator<Item = (&'a str, &'a str)> {
        attributes(&self.text[self.tree.elements[element].attributes()])
    }

    pub(super) fn is_empty_nil(self, element: usize) -> bool {
        self.text[self.tree.elements[element].content()].trim_ascii_start().is_empty() && self.is_nil(element)
    }

    /// Whether some child with the step's name is a mere reference, so that no condition can judge it.
    pub(super) fn has_reference_named(self, parent: usize, step: &Step) -> bool {
        self.tree.children(parent).any(|child| self.tree.tag_of(child).local() == step.name && self.is_reference(child))
    }

    /// Atom feeds of OData services write `m:null` where others write `xsi:nil`.
    fn is_nil(self, element: usize) -> bool {
        self.attributes(element).any(|(name, value)| {
            matches!(value.trim(), "true" | "1")
                && (is_null_mark(name) || (local(name) == "nil" && self.is_schema_instance(element, name)))
        })
    }

    /// Whether an attribute is in the `xsi` namespace.
    pub fn is_schema_instance(self, element: usize, attribute: &str) -> bool {
        let Some((prefix, _)) = attribute.split_once(':') else { return false };
        self.namespace(element, prefix).map_or(prefix == USUAL_PREFIX, is_schema_instance)
    }

    /// The namespace that a prefix stands for at an element.
    fn namespace(self, element: usize, prefix: &str) -> Option<&'a str> {
        let elements = &self.tree.elements;
        let outward = std::iter::successors(Some(element), |&at| (at > 0).then(|| elements[at].parent as usize));
        let mut declared = outward.flat_map(|at| declarations(&self.text[elements[at].attributes()]));
        let within = declared.find(|&(name, _)| name == prefix).map(|(_, namespace)| namespace);
        within.or_else(|| self.namespaces.get(prefix).map(String::as_str))
    }
}

pub(super) fn is_null_mark(attribute: &str) -> bool {
    attribute.ends_with(":null") && !is_namespace_declaration(attribute)
}
