//! Where two texts differ, so that a change deep inside a long one can be seen.

use bydawn_core::shorten;
use bydawn_engine::FieldChange;

/// How many characters are kept on each side of a difference, and of the difference itself.
const CONTEXT: usize = 80;
const LONGEST_DIFFERENCE: usize = 300;
/// Texts up to this length are compared at a glance, and are not marked.
const SHORT: usize = 24;

/// One of two texts, cut down to the surroundings of the stretch in which they differ.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Excerpt {
    pub before: String,
    pub marked: String,
    pub after: String,
}

/// A field's old and new value, of a bounded size. `None` is null.
#[derive(Clone, Debug)]
pub struct FieldDiff {
    pub field: String,
    pub old: Option<Excerpt>,
    pub new: Option<Excerpt>,
    pub old_is_unknown: bool,
}

impl From<&FieldChange> for FieldDiff {
    fn from(change: &FieldChange) -> Self {
        let (old, new) = compare(change.old.as_deref(), change.new.as_deref());
        Self { field: change.field.clone(), old, new, old_is_unknown: change.old_is_unknown }
    }
}

pub fn compare(old: Option<&str>, new: Option<&str>) -> (Option<Excerpt>, Option<Excerpt>) {
    let plain = |text: &str| Excerpt { before: shorten(text, LONGEST_DIFFERENCE).into_owned(), ..Excerpt::default() };
    let needs_mark = |(old, new): &(&str, &str)| {
        old.len().max(new.len()) > SHORT || old.split_whitespace().eq(new.split_whitespace())
    };
    let Some((old, new)) = old.zip(new).filter(needs_mark) else { return (old.map(plain), new.map(plain)) };
    let start = common_length(old.chars(), new.chars());
    let end = common_length(old[start..].chars().rev(), new[start..].chars().rev());
    let excerpt = |text: &str| Excerpt {
        before: last_characters(&text[..start]),
        marked: shorten(&text[start..text.len() - end], LONGEST_DIFFERENCE).into_owned(),
        after: shorten(&text[text.len() - end..], CONTEXT).into_owned(),
    };
    (Some(excerpt(old)), Some(excerpt(new)))
}

/// In bytes.
fn common_length(one: impl Iterator<Item = char>, other: impl Iterator<Item = char>) -> usize {
    one.zip(other).take_while(|(one, other)| one == other).map(|(character, _)| character.len_utf8()).sum()
}

fn last_characters(text: &str) -> String {
    match text.char_indices().nth_back(CONTEXT) {
        Some((at, _)) if at > 0 => format!("…{}", &text[at..]),
        _ => text.to_owned(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_difference_is_marked() {
        let long = "ö".repeat(400);
        let cases = [("aé", "aè", "é", "è"), ("aa", "aaa", "", "a"), ("x", "", "x", "")];
        for (old, new, old_mark, new_mark) in cases {
            let (old, new) = compare(Some(&format!("{long}{old}{long}")), Some(&format!("{long}{new}{long}")));
            let (old, new) = (old.unwrap(), new.unwrap());
            assert_eq!((&*old.marked, &*new.marked), (old_mark, new_mark));
            assert!(old.before.starts_with('…') && old.before.len() < 200 && old.after.len() < 200);
        }
        assert_eq!(compare(Some("a"), Some("a ")).1.unwrap().marked, " ");
        assert_eq!(compare(Some("1.50"), Some("1.70")).1.unwrap().before, "1.70");
    }
}
