//! Which elements of an array, written as PostgreSQL's `{1.25,2.50}`, its column would not keep exactly.

use bydawn_core::target::Fit;
use bydawn_core::{Kind, plain_number};

use crate::fit::fit;
use crate::schema::Storage;

/// `None` where the server refuses every element that it cannot keep.
pub fn elements_fit(storage: Storage) -> Option<Fit> {
    let kind = match storage {
        Storage::Numeric(_) | Storage::Float { .. } => Kind::Decimal,
        Storage::Timestamp { .. } | Storage::Time { .. } => Kind::Datetime,
        Storage::Text { length: Some(_), .. } | Storage::Date => Kind::Text,
        _ => return None,
    };
    let of_element = fit(storage, kind)?;
    Some(Fit::new(move |array| {
        elements(array).iter().flatten().find_map(|element| {
            let objection = match kind {
                Kind::Decimal => of_element.objection(&plain_number(element.trim().trim_start_matches('+'))?),
                _ => of_element.objection(element),
            };
            objection.map(|why| format!("in the array, {why}"))
        })
    }))
}

/// The elements at any depth, with `None` for a null. The server judges whether the array is well-formed.
pub fn elements(array: &str) -> Vec<Option<String>> {
    let mut elements = Vec::new();
    let mut element = String::new();
    let mut is_in_quotes = false;
    let mut was_quoted = false;
    let mut letters = array.chars().skip_while(|&letter| letter != '{');
    while let Some(letter) = letters.next() {
        match letter {
            '\\' => element.extend(letters.next()),
            '"' => {
                is_in_quotes = !is_in_quotes;
                was_quoted = true;
            }
            _ if is_in_quotes => element.push(letter),
            '{' | '}' | ',' => {
                let bare = element.trim_end();
                if was_quoted {
                    elements.push(Some(element.clone()));
                } else if !bare.is_empty() {
                    elements.push((!bare.eq_ignore_ascii_case("null")).then(|| bare.to_owned()));
                }
                element.clear();
                was_quoted = false;
            }
            _ if letter.is_whitespace() && (element.is_empty() || was_quoted) => {}
            _ => element.push(letter),
        }
    }
    elements
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn elements_are_found_within_quotes_and_dimensions() {
        let expected = [Some("a b"), Some("c,\"} "), None, Some("null")].map(|element| element.map(String::from));
        assert_eq!(elements(r#"[0:1][1:2]={{ a b , "c,\"} "},{NULL,"null"}}"#), expected);
    }

    #[test]
    fn a_number_in_any_spelling_is_not_rounded() {
        let fit = elements_fit(Storage::Numeric(Some((8, 2)))).unwrap();
        let misfits = ["{1.25,2.500,NULL,NaN}", "{1,1.005}", "{\"+1005e-3\"}"].map(|it| fit.objection(it).is_some());
        assert_eq!(misfits, [false, true, true]);
    }
}
