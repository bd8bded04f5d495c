//! How a table's columns are named, and how a job's `from` spells them.

use std::collections::HashMap;

use unicode_normalization::UnicodeNormalization;

/// Whether a character is one of those that exports leave in a text, and that nobody sees.
pub(super) fn is_invisible(letter: char) -> bool {
    matches!(letter, '\u{1a}' | '\u{ad}' | '\u{200b}' | '\u{200e}' | '\u{200f}' | '\u{2060}' | '\u{feff}')
}

/// A column's name without stray spaces, line breaks and invisible marks, and with its accents composed.
pub(super) fn tidy(name: &str) -> String {
    let visible: String = name.chars().filter(|&letter| !is_invisible(letter)).nfc().collect();
    visible.split_whitespace().collect::<Vec<_>>().join(" ")
}

pub(super) fn comparable(name: &str) -> String {
    tidy(name).to_lowercase()
}

pub(super) fn is_blank(cell: &str) -> bool {
    cell.chars().all(|letter| letter.is_whitespace() || is_invisible(letter))
}

/// Whether a cell is a number, a date or a mail address, which columns are seldom called.
pub(super) fn is_value(cell: &str) -> bool {
    let is_number = cell.chars().all(|letter| letter.is_ascii_digit() || "+-.,/: TZ".contains(letter));
    (is_number && has_digit(cell)) || (cell.contains('@') && cell.contains('.') && !cell.starts_with('@'))
}

pub(super) fn has_digit(cell: &str) -> bool {
    cell.contains(|letter: char| letter.is_ascii_digit())
}

/// The column, from 0, that a path such as `#3` stands for.
pub(crate) fn position(path: &str) -> Option<usize> {
    path.trim().strip_prefix('#')?.parse::<usize>().ok()?.checked_sub(1)
}

/// The names of the columns of a table without a header.
pub(super) fn numbered(width: usize) -> Vec<String> {
    (1..=width).map(|number| format!("#{number}")).collect()
}

/// The name in a path such as `Unit[2]`, and which of the columns of that name it means, from 0.
pub(super) fn occurrence(path: &str) -> Option<(&str, usize)> {
    let (name, number) = path.strip_suffix(']')?.rsplit_once('[')?;
    Some((name.trim_end(), number.parse::<usize>().ok()?.checked_sub(1)?))
}

/// The path that reads each column: its name, with a number if others have it too. It is empty for an unnamed one.
pub(super) fn paths(names: &[String]) -> Vec<String> {
    let mut counts: HashMap<String, (usize, usize)> = HashMap::new();
    for name in names {
        counts.entry(comparable(name)).or_default().0 += 1;
    }
    let path = |name: &String| {
        let (total, passed) = counts.entry(comparable(name)).or_default();
        *passed += 1;
        if *total > 1 && !name.is_empty() { format!("{name}[{passed}]") } else { name.clone() }
    };
    names.iter().map(path).collect()
}

/// The names that a header of several rows gives its columns, such as `Price/net`.
///
/// If `spreads`, a cell of an upper row also stands above the unlabelled columns to its right, as in a text export of
/// merged cells.
pub(super) fn combined(rows: &[Vec<String>], spreads: bool) -> Vec<String> {
    let width = rows.iter().map(Vec::len).max().unwrap_or(0);
    let mut names = Vec::new();
    let mut left: Vec<String> = Vec::new();
    for column in 0..width {
        let mut parts: Vec<_> =
            rows.iter().map(|row| row.get(column).map_or(String::new(), |cell| tidy(cell))).collect();
        if let Some(first) = parts.iter().position(|part| !part.is_empty()).filter(|_| spreads && column > 0) {
            parts[..first].clone_from_slice(&left[..first]);
        }
        left = parts.clone();
        parts.retain(|part| !part.is_empty());
        parts.dedup();
        names.push(parts.join("/"));
    }
    names
}
