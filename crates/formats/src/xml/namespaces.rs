//! Keeps track of the namespaces that are declared around the records.
//!
//! A name without a prefix matches in any namespace. So unless a job's paths have prefixes, only the declarations that
//! decide what `nil` means are of interest.

use std::collections::BTreeMap;

use super::token::attributes;

/// Each prefix, and the namespace that it stands for.
pub(crate) type Namespaces = BTreeMap<String, String>;

/// The prefix that means the schema instance namespace unless it is declared. Fragments often leave that out.
pub(super) const USUAL_PREFIX: &str = "xsi";

pub(super) fn is_schema_instance(namespace: &str) -> bool {
    namespace.ends_with("/XMLSchema-instance")
}

/// The declarations in a start tag's attributes, as prefix and namespace. The default namespace has an empty prefix.
pub(super) fn declarations(written: &str) -> impl Iterator<Item = (&str, &str)> {
    attributes(written).filter_map(|(name, namespace)| {
        let prefix = if name == "xmlns" { "" } else { name.strip_prefix("xmlns:")? };
        Some((prefix, namespace))
    })
}

/// The declarations of interest that hold inside some nested elements, given their attributes from the inside out.
pub(super) fn in_scope<'a>(attributes_outward: impl Iterator<Item = &'a str>, keeps_all: bool) -> Namespaces {
    let mut all = BTreeMap::new();
    for (prefix, namespace) in attributes_outward.flat_map(declarations) {
        all.entry(prefix).or_insert(namespace);
    }
    all.retain(|prefix, namespace| keeps_all || *prefix == USUAL_PREFIX || is_schema_instance(namespace));
    all.into_iter().map(|(prefix, namespace)| (prefix.to_owned(), namespace.to_owned())).collect()
}
