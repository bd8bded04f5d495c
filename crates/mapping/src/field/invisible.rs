//! Characters that nobody sees, and that exports and pasted text leave in values.

use bydawn_core::format::Raw;

use crate::syntax::written;

/// A text without the white space, byte-order marks, zero-width spaces and end-of-file marks around it.
#[inline]
pub(crate) fn trimmed(text: &str) -> &str {
    match text.as_bytes() {
        [b'!'..=b'~', .., b'!'..=b'~'] | [b'!'..=b'~'] => text,
        _ => text.trim_matches(|letter: char| letter.is_whitespace() || is_stray_mark(letter)),
    }
}

/// Whether every character is visible ASCII or a space.
#[inline]
pub(crate) fn is_printable(text: &str) -> bool {
    // With no early exit, the compiler checks many bytes at once.
    text.bytes().fold(true, |all, byte| all & matches!(byte, b' '..=b'~'))
}

/// A key without its invisible characters, so that two keys which look the same are the same.
#[inline]
pub(crate) fn visible<'a>(text: &'a str, out: &'a mut String) -> &'a str {
    if is_printable(text) {
        return text;
    }
    out.clear();
    for (at, letter) in text.char_indices() {
        let is_dropped = match letter {
            // Between the letters of scripts such as Persian, a joiner is part of the spelling.
            '\u{200c}' | '\u{200d}' => {
                let neighbours = [text[..at].chars().next_back(), text[at..].chars().nth(1)];
                neighbours.iter().any(|neighbour| neighbour.is_none_or(|letter| letter.is_ascii()))
            }
            // A soft hyphen, and the marks that set the direction of writing.
            '\u{ad}' | '\u{200e}' | '\u{200f}' | '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}' => true,
            _ => is_stray_mark(letter),
        };
        if !is_dropped {
            out.push(letter);
        }
    }
    out
}

/// The text that a key field makes of a value. `scratch` is overwritten.
pub fn key_text<'a>(value: Raw<'a>, scratch: &'a mut String) -> &'a str {
    trimmed(visible(written(value), scratch))
}

fn is_stray_mark(letter: char) -> bool {
    matches!(letter, '\u{1a}' | '\u{200b}' | '\u{2060}' | '\u{feff}')
}
