//! Lists and children in XML: elements that repeat.

use bydawn_core::format::{Raw, RawListBuf, RawRecord, Shape};

use super::extractor::Extractor;
use super::path::{Path, Step};
use super::view::{A_REFERENCE, Prefixes, View};
use crate::picker::{Listed, Nesting, Wanted};

pub(crate) struct Xml;

/// Reads plain values in one walk, and then each list of values by itself.
pub(crate) struct Values {
    plain: Extractor,
    lists: Vec<Wanted<Xml>>,
    elements: RawListBuf,
    scratch: String,
}

impl Nesting for Xml {
    type Path = Path;
    type Extractor = Values;
    type View<'a> = View<'a>;

    const TELLS_MISSING_LISTS: bool = false;

    fn path(text: &str) -> Result<Path, String> {
        Path::field(text)
    }

    fn depth(path: &Path) -> usize {
        path.steps.len() + usize::from(path.attribute.is_some())
    }

    fn itself(list: &Path) -> Path {
        Path { attribute: list.attribute.clone(), ..Path::default() }
    }

    fn names(path: &Path) -> Vec<String> {
        path.names().into_iter().map(String::from).collect()
    }

    fn extractor(wanted: Vec<Wanted<Self>>) -> Values {
        let (lists, plain): (Vec<_>, Vec<_>) = wanted.into_iter().partition(|it| it.settings.shape == Shape::List);
        let plain = Extractor::new(plain.into_iter().map(|it| (it.input, it.path, it.settings.markup)));
        Values { plain, lists, elements: RawListBuf::default(), scratch: String::new() }
    }

    #[inline]
    fn extract(values: &mut Values, view: View<'_>, element: usize, record: &mut RawRecord) {
        let Values { plain, lists, elements, scratch } = values;
        plain.fill(view, element, record);
        for Wanted { input, path, settings } in lists {
            elements.clear();
            let listed = walk(view, &mut vec![element], &path.steps, path, &mut |trail| {
                let element = trail[trail.len() - 1];
                let value = match settings.markup.filter(|_| path.attribute.is_none()) {
                    Some(markup) => view.mixed_value(element, markup, scratch),
                    None => view.value(element, path.attribute.as_deref(), scratch),
                };
                elements.push(value.as_ref().map_or_else(|why| Raw::Unreadable(why), |value| *value));
            });
            match listed {
                Ok(true) => record.set(*input, Raw::List(elements.list())),
                Ok(false) => {}
                Err(why) => record.set(*input, Raw::Unreadable(why)),
            }
        }
    }

    fn children(view: View<'_>, path: &Path, each: &mut dyn FnMut(&[usize])) -> Listed {
        walk(view, &mut vec![0], &path.steps, path, each)
    }

    fn members(view: View<'_>, each: &mut dyn FnMut(&str, usize, bool)) {
        let mut scratch = String::new();
        for child in view.tree.children(0) {
            let is_empty = match view.value(child, None, &mut scratch) {
                Ok(Raw::Text(text)) => text.trim().is_empty(),
                other => other == Ok(Raw::Null),
            };
            each(view.tree.tag_of(child).local(), child, is_empty);
        }
    }
}

/// Follows the `steps` that are left of a path from the last element of `trail`, and calls `each` at their ends.
fn walk(view: View<'_>, trail: &mut Vec<usize>, steps: &[Step], path: &Path, each: &mut dyn FnMut(&[usize])) -> Listed {
    let element = trail[trail.len() - 1];
    let Some((step, further)) = steps.split_first() else {
        match &path.attribute {
            Some(name) if view.value(element, Some(name), &mut String::new()) == Ok(Raw::Missing) => return Ok(false),
            Some(_) => {
                trail.push(element);
                each(trail);
                trail.pop();
            }
            // SOAP services write an empty list as one element that is nil.
            None if view.is_empty_nil(element) => {}
            None if view.is_reference(element) => return Err(A_REFERENCE),
            None => each(trail),
        }
        return Ok(true);
    };
    if view.is_reference(element) || (!step.conditions.is_empty() && view.has_reference_named(element, step)) {
        return Err(A_REFERENCE);
    }
    let mut listed = Ok(false);
    view.select(element, std::slice::from_ref(step), Prefixes::Binding, &mut |child| {
        trail.push(child);
        listed = listed.and_then(|earlier| Ok(walk(view, trail, further, path, each)? || earlier));
        trail.pop();
    });
    listed
}
