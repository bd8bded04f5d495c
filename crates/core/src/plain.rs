//! Splits a record's problem into what anyone can understand, and what only the job's author can act on.

use crate::problem::shorten;

/// The codes whose messages come from a target or from the job itself, and so are shown as they are.
const QUOTED_CODES: [&str; 4] = ["refused", "unavailable", "deactivation_refused", "check"];

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct PlainWords {
    /// What is wrong. It names no setting.
    pub problem: String,
    /// The settings that bear on it, between backticks.
    pub advice: Option<String>,
}

impl PlainWords {
    /// A message's first clause says what is wrong. A later one that has a setting between backticks is advice.
    pub fn of(code: &str, message: &str) -> Self {
        if QUOTED_CODES.contains(&code) {
            return Self { problem: message.to_owned(), advice: None };
        }
        let (first, mut rest) = split_unquoted(message, "; ");
        let (problem, setting) = reword(code, first);
        let (mut problem, mut advice) = (vec![problem], Vec::from_iter(setting));
        while let Some((clause, more)) = rest.map(|rest| split_unquoted(rest, "; ")) {
            // A clause that follows advice may lean on it, as in "if not, …".
            let is_advice = split_unquoted(clause, "`").1.is_some() || !advice.is_empty();
            if is_advice {
                advice.push(clause.to_owned())
            } else {
                problem.push(clause.to_owned())
            }
            rest = more;
        }
        Self { problem: problem.join("; "), advice: (!advice.is_empty()).then(|| advice.join("; ")) }
    }

    /// The problem, which begins with the value if it has no subject of its own: `"Canada" has 6 characters`.
    pub fn about(self, value: Option<&str>) -> String {
        match value {
            Some(value) if self.problem.starts_with("has ") => format!("{:?} {}", shorten(value, 60), self.problem),
            _ if self.problem.starts_with("is required") => format!("a value {}", self.problem),
            _ => self.problem,
        }
    }
}

/// A first clause without its setting, and that setting as advice.
fn reword(code: &str, clause: &str) -> (String, Option<String>) {
    let around = |words| {
        let (before, after) = split_unquoted(clause, words);
        Some((before, after?))
    };
    if let Some((value, pattern)) = around(" does not match ").filter(|_| code == "pattern") {
        (format!("{value} does not have the expected form"), Some(format!("its `pattern` is {pattern}")))
    } else if let Some((value, _)) = around(" is one of `null_values`") {
        (format!("{value} stands for no value"), Some("it is one of `null_values`".to_owned()))
    } else if let Some((value, _)) = around(" is not in `map`") {
        (format!("{value} is not one of the known values"), Some("it is not in `map`".to_owned()))
    } else if let Some((value, style)) = around(" is not a number under ") {
        (format!("{value} is not a number as this feed writes them"), Some(format!("the field has {style}")))
    } else if let Some((value, "")) = around(" is not written as iso") {
        let example = if code == "not_date" { "2027-01-31" } else { "2027-01-31T08:30:00" };
        (format!("{value} is not written like {example}"), None)
    } else {
        (without_backticks(clause), None)
    }
}

fn without_backticks(text: &str) -> String {
    let (mut plain, mut rest) = (String::new(), Some(text));
    while let Some((piece, more)) = rest.map(|rest| split_unquoted(rest, "`")) {
        plain.push_str(piece);
        rest = more;
    }
    plain
}

/// Splits at the first `separator` that is not within a quoted value or between backticks.
fn split_unquoted<'a>(text: &'a str, separator: &str) -> (&'a str, Option<&'a str>) {
    let (mut open, mut is_escaped) = (None, false);
    for (at, letter) in text.char_indices() {
        match (open, letter) {
            (None, _) if text[at..].starts_with(separator) => {
                return (&text[..at], Some(&text[at + separator.len()..]));
            }
            (None, '"' | '`') => open = Some(letter),
            (Some(quote), _) if letter == quote && !is_escaped => open = None,
            _ => {}
        }
        is_escaped = open == Some('"') && letter == '\\' && !is_escaped;
    }
    (text, None)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn split(code: &str, message: &str) -> String {
        let PlainWords { problem, advice } = PlainWords::of(code, message);
        format!("{problem} | {}", advice.unwrap_or_default())
    }

    #[test]
    fn settings_become_advice() {
        assert_eq!(
            split("not_decimal", r#""ask" is not a number; if it stands for no value, list it in `null_values`"#),
            r#""ask" is not a number | if it stands for no value, list it in `null_values`"#
        );
        assert_eq!(
            split("pattern", r#""x" does not match `[A-Z]; "+`"#),
            r#""x" does not have the expected form | its `pattern` is `[A-Z]; "+`"#
        );
        assert_eq!(split("no_match", "`items` has no row; ask again"), "items has no row; ask again | ");
    }

    #[test]
    fn a_value_and_a_targets_words_stay_as_they_are() {
        let message = r#""a\"; `b` does not match \\" is not a number"#;
        assert_eq!(split("not_decimal", message), format!("{message} | "));
        assert_eq!(split("refused", "no `x`; see `y`"), "no `x`; see `y` | ");
    }
}
