//! What a canonical value must pass.

use std::cmp::Ordering;

use bydawn_core::mapper::same_locale;
use bydawn_core::{Kind, shorten};
use regex::Regex;

use crate::settings::Rounding;
use crate::syntax::{Checked, decimal, invalid, quoted, same_letters};

#[derive(Debug, Default)]
pub(super) struct Rules {
    pub kind: Kind,
    /// Whether trailing zeros are dropped, so that `1.50` and `1.5` are one key.
    pub drops_trailing_zeros: bool,
    /// The locale tags that the job lists. A value that matches one is spelt as that tag is.
    pub locales: Vec<String>,
    pub scale: Option<(usize, Option<Rounding>)>,
    pub one_of: Option<Vec<String>>,
    /// The pattern as the job wrote it, and compiled to match a whole value.
    pub pattern: Option<(String, Regex)>,
    pub min_length: Option<usize>,
    pub max_length: Option<usize>,
    pub min: Option<String>,
    pub max: Option<String>,
}

impl Rules {
    /// Whether every text passes as it is.
    pub fn allow_any_text(&self) -> bool {
        let lengths = self.min_length.or(self.max_length);
        self.locales.is_empty() && self.one_of.is_none() && self.pattern.is_none() && lengths.is_none()
    }

    #[inline]
    pub fn apply<'a>(&'a self, mut value: &'a str, buffer: &'a mut String) -> Checked<&'a str> {
        if let Some((places, rounding)) = self.scale {
            if decimal::round(value, places, rounding, buffer).is_none() {
                let message =
                    format!("{} has more than {places} decimal places; `round` would round it", quoted(value));
                return invalid("scale", message);
            }
            value = buffer;
        }
        if self.drops_trailing_zeros {
            value = self.kind.essence(value);
        }
        if let Some(listed) = self.locales.iter().find(|listed| same_locale(listed, value)) {
            value = listed;
        }
        if let Some(allowed) = &self.one_of
            && !allowed.iter().any(|allowed| self.kind.same(allowed, value))
        {
            return not_one_of(value, allowed);
        }
        if let Some((written, pattern)) = &self.pattern
            && !pattern.is_match(value)
        {
            return invalid("pattern", format!("{} does not match `{written}`", quoted(value)));
        }
        if self.min_length.or(self.max_length).is_some() {
            self.check_length(value)?;
        }
        match (&self.min, &self.max) {
            (Some(min), _) if self.compare(value, min).is_lt() => {
                invalid("range", format!("{} is below the minimum, {min}", quoted(value)))
            }
            (_, Some(max)) if self.compare(value, max).is_gt() => {
                invalid("range", format!("{} is above the maximum, {max}", quoted(value)))
            }
            _ => Ok(value),
        }
    }

    fn check_length(&self, value: &str) -> Checked<()> {
        let length = value.chars().count();
        let broken = match (self.min_length, self.max_length) {
            (Some(least), _) if length < least => format!("at least {least}"),
            (_, Some(most)) if length > most => format!("at most {most}"),
            _ => return Ok(()),
        };
        invalid("length", format!("{} has {length} characters, and must have {broken}", quoted(value)))
    }

    pub fn compare(&self, a: &str, b: &str) -> Ordering {
        match self.kind {
            Kind::Integer | Kind::Decimal => decimal::compare(a, b),
            // Without the `Z`, a whole second sorts before its fractions.
            _ => a.trim_end_matches('Z').cmp(b.trim_end_matches('Z')),
        }
    }
}

#[cold]
fn not_one_of<T>(value: &str, allowed: &[String]) -> Checked<T> {
    let near = allowed.iter().any(|allowed| same_letters(allowed, value));
    let advice = if near { "; only its case differs, which `case` or `map` can mend" } else { "" };
    invalid("one_of", format!("{} is not one of {}{advice}", quoted(value), shorten(&allowed.join(", "), 200)))
}
