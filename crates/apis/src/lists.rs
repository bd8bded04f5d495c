//! Columns that hold several values: a list of one type, or a whole list of children as lines.

use std::borrow::Cow;
use std::collections::BTreeSet;

use bydawn_core::target::Fit;
use bydawn_core::{Cell, Column, Kind, list};

use crate::json::{Body, Record};
use crate::spelling::canonical;

/// The list of what a service sent, each element in the canonical spelling of `kind`. If one has none, all stay text.
pub fn from_elements<'a>(kind: Kind, elements: impl Iterator<Item = &'a str> + Clone) -> String {
    match elements.clone().map(|element| canonical(kind, element)).collect::<Option<Vec<_>>>() {
        Some(spelt) => list::of(kind, spelt),
        None => list::of(Kind::Text, elements),
    }
}

/// Whether two lists have the same elements, in any order and however often. A null is an empty list.
pub fn is_same_set(one: Option<&str>, other: Option<&str>) -> bool {
    let set = |list: Option<&str>| -> BTreeSet<String> {
        list::elements(list.unwrap_or_default()).map(|element| element.trim().to_owned()).collect()
    };
    set(one) == set(other)
}

/// Objects to a list that has an element which `fit` objects to.
pub fn fit_of_elements(fit: Fit) -> Fit {
    Fit::new(move |value| list::elements(value).find_map(|element| fit.objection(&element)))
}

/// The objects of a nested column's value.
pub fn lines(value: &str) -> Vec<Record<'_>> {
    serde_json::from_str(value).unwrap_or_default()
}

/// Objects to lines of which one has a member that its fit objects to.
pub fn fit_of_lines(fits: Vec<(String, Fit)>) -> Option<Fit> {
    (!fits.is_empty()).then(|| {
        Fit::new(move |value| {
            lines(value).iter().zip(1..).find_map(|(line, number)| {
                let objection = |(name, fit): &(String, Fit)| {
                    Some(format!("in line {number}, `{name}`: {}", fit.objection(&line.text(name)?)?))
                };
                fits.iter().find_map(objection)
            })
        })
    })
}

/// A line's members, as the cells of a row.
pub fn with_cells<T>(line: &Record<'_>, members: &[Column], take: impl FnOnce(&[Cell<'_>]) -> T) -> T {
    let texts: Vec<_> = members.iter().map(|member| line.value(member)).collect();
    let cells = members.iter().zip(&texts).map(|(member, text)| match text {
        Some(text) => Cell::Value(text),
        None if line.has(&member.name) => Cell::Null,
        None => Cell::Keep,
    });
    take(&cells.collect::<Vec<_>>())
}

/// A JSON array of objects that are already written.
pub fn array(objects: impl IntoIterator<Item = Body>) -> Vec<u8> {
    let objects: Vec<_> = objects.into_iter().map(Body::finish).collect();
    [b"[", &objects.join(&b',')[..], b"]"].concat()
}

/// A service's lines in the form of a nested column. `text` reads a member, given its place, from one of them.
pub fn from_lines(
    lines: &[Record<'_>],
    members: &[Column],
    text: impl Fn(&Record<'_>, usize, &Column) -> Option<String>,
) -> String {
    let object = |line| {
        let mut body = Body::new();
        for (place, member) in members.iter().enumerate() {
            let text = text(line, place, member);
            body.cell(&member.name, member.whole_kind(), text.as_deref().map_or(Cell::Null, Cell::Value));
        }
        body
    };
    String::from_utf8_lossy(&array(lines.iter().map(object))).into_owned()
}

/// Whether the `found` lines are the `delivered` ones, in any order. A member that was not delivered does not count.
pub fn are_same_lines(members: &[Column], delivered: Option<&str>, found: Option<&str>) -> bool {
    let (delivered, mut found) = (lines(delivered.unwrap_or_default()), lines(found.unwrap_or_default()));
    let holds = |theirs: &Record<'_>, ours: &Record<'_>| {
        members.iter().filter(|member| ours.has(&member.name)).all(|member| {
            let kind = member.whole_kind();
            let spelt = |text: String| canonical(kind, &text).map(Cow::into_owned).unwrap_or(text);
            match (ours.value(member), theirs.value(member).map(spelt)) {
                (Some(ours), Some(theirs)) => kind.same(&ours, &theirs),
                // A check box is never null.
                (None, Some(theirs)) => kind == Kind::Boolean && theirs == "false",
                (ours, None) => ours.is_none(),
            }
        })
    };
    let is_found = |ours: &Record<'_>| found.iter().position(|theirs| holds(theirs, ours)).map(|at| found.remove(at));
    delivered.iter().map(is_found).all(|line| line.is_some()) && found.is_empty()
}
