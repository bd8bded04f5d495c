//! A field with `list = true` in a PostgreSQL array or a MySQL `set`. In any other column a list is its JSON text.

use std::borrow::Cow;

use bydawn_core::target::{Batch, Change, Fit};
use bydawn_core::{Cell, Kind, RowBuf, list};

use crate::array;
use crate::field::Field;
use crate::fit::{self, objecting};
use crate::name::join;

/// A list in the spelling `{"a","b"}`, or `a,b` for a `set`. `element` is the column's [`Field::element`].
pub fn as_array(element: &Field, list: &str) -> String {
    if element.column.is_set() {
        return join(list::elements(list), ",");
    }
    let mut array = String::from("{");
    for (place, value) in list::elements(list).enumerate() {
        array.push_str(if place == 0 { "\"" } else { ",\"" });
        for letter in element.spell(&value).chars() {
            if matches!(letter, '"' | '\\') {
                array.push('\\');
            }
            array.push(letter);
        }
        array.push('"');
    }
    array + "}"
}

/// The list in an array as the server prints it. `None` if no list equals it, as when it has a null or two dimensions.
///
/// `canonical` gives an element's canonical spelling.
pub fn of_array(element: &Field, array: &str, canonical: impl Fn(&str) -> String) -> Option<String> {
    let kind = element.kind;
    let elements = if element.column.is_set() {
        array.split_terminator(',').map(|member| Some(member.to_owned())).collect()
    } else if array.starts_with('{') && !array.starts_with("{{") {
        array::elements(array)
    } else {
        return None;
    };
    let value = |element: Option<String>| Some(canonical(&element?)).filter(|value| is_element(kind, value));
    let values: Option<Vec<_>> = elements.into_iter().map(value).collect();
    Some(list::of(kind, values?))
}

/// A list has its numbers and booleans without quotes, so `1,2` must not pass for one of them.
fn is_element(kind: Kind, value: &str) -> bool {
    match kind {
        Kind::Integer | Kind::Decimal => bydawn_core::plain_number(value).is_some(),
        Kind::Boolean => kind.is_canonical(value),
        _ => true,
    }
}

/// Objects to a list with an element that the array would not keep exactly.
pub fn elements_fit(element: &Field) -> Option<Fit> {
    let has_comma = |value: &str| value.contains(',').then(|| "has a comma, which would make two members of it".into());
    let of_set = element.column.is_set().then(|| objecting(has_comma));
    let of_element = fit::of_field(element).into_iter().chain(of_set).reduce(Fit::and)?;
    Some(Fit::new(move |list| {
        let objection = list::elements(list).find_map(|value| of_element.objection(&value));
        objection.map(|why| format!("in the list, {why}"))
    }))
}

/// The batch with arrays in place of lists, wherever their columns are arrays. `writes` gives each write's values.
pub fn with_arrays<'a, 'b>(writes: impl Iterator<Item = &'b [Field]> + Clone, batch: Cow<'a, Batch>) -> Cow<'a, Batch> {
    if writes.clone().flatten().all(|field| field.element.is_none()) {
        return batch;
    }
    let writes: Vec<_> = writes.collect();
    let mut converted = Batch::default();
    let mut values = RowBuf::default();
    for change in batch.iter() {
        values.clear();
        for (field, cell) in writes[change.write].iter().zip(change.values.clone()) {
            let array = field.element.as_ref().zip(cell.value()).map(|(element, list)| as_array(element, list));
            values.push(array.as_deref().map_or(cell, Cell::Value));
        }
        converted.push(&Change { values: values.row(), ..change });
    }
    Cow::Owned(converted)
}
