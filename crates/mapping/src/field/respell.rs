//! Changes of spelling that come before a value is translated or checked.

use crate::settings::Case;

#[derive(Debug, Default, PartialEq, Eq)]
pub(super) struct Respell {
    pub case: Option<Case>,
    pub strip_zeros: bool,
    pub pad_zeros: usize,
    /// Whether the value is a locale tag, which gets its conventional spelling.
    pub locale: bool,
}

impl Respell {
    #[inline]
    pub fn apply<'a>(&self, text: &'a str, out: &'a mut String) -> &'a str {
        if *self == Self::default() || text.is_empty() { text } else { self.change(text, out) }
    }

    fn change<'a>(&self, text: &'a str, out: &'a mut String) -> &'a str {
        out.clear();
        if text.bytes().all(|digit| digit.is_ascii_digit()) {
            let zeros = if self.strip_zeros { text.len() - text.trim_start_matches('0').len().max(1) } else { 0 };
            out.extend(std::iter::repeat_n('0', self.pad_zeros.saturating_sub(text.len() - zeros)));
            out.push_str(&text[zeros..]);
        } else if self.locale {
            push_locale(text, out);
        } else {
            out.push_str(text);
            match (self.case, text.is_ascii()) {
                (None, _) => {}
                (Some(Case::Upper), true) => out.make_ascii_uppercase(),
                (Some(Case::Lower), true) => out.make_ascii_lowercase(),
                (Some(Case::Upper), false) => *out = text.to_uppercase(),
                (Some(Case::Lower), false) => *out = text.to_lowercase(),
            }
        }
        out
    }
}

/// `fr-CA`, `zh-Hant-TW`: a region is in capitals, a script has one, and the rest is in small letters.
fn push_locale(tag: &str, out: &mut String) {
    let mut extended = false;
    for (place, subtag) in tag.split(['-', '_']).enumerate() {
        out.push_str(if place == 0 { "" } else { "-" });
        extended |= subtag.len() == 1;
        let capitals = match subtag.len() {
            2 if place > 0 && !extended => 2,
            4 if place > 0 && !extended => 1,
            _ => 0,
        };
        for (at, letter) in subtag.chars().enumerate() {
            out.push(if at < capitals { letter.to_ascii_uppercase() } else { letter.to_ascii_lowercase() });
        }
    }
}
