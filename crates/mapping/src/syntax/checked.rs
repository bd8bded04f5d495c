//! How a value is refused.

use bydawn_core::{Problem, shorten};

/// A value, or why it is invalid. The problem is boxed to keep the usual outcome small.
pub(crate) type Checked<T> = Result<T, Box<Problem>>;

#[cold]
pub(crate) fn invalid<T>(code: &'static str, message: impl AsRef<str>) -> Checked<T> {
    Err(Box::new(Problem::new(code, message)))
}

/// A value as a message shows it.
pub(crate) fn quoted(value: &str) -> String {
    format!("{:?}", shorten(value, 60))
}

/// Whether a text has digits such as `１` or `١`, which no number or date is read from.
pub(super) fn has_foreign_digits(text: &str) -> bool {
    text.contains(|letter: char| letter.is_numeric() && !letter.is_ascii())
}
