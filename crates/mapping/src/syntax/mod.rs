//! From the way a feed spells a value to the canonical spelling of its type.

mod checked;
pub(crate) mod dates;
pub(crate) mod decimal;
pub(crate) mod language;
pub(crate) mod moment;
pub(crate) mod notation;
pub(crate) mod number;
pub(crate) mod pattern;
pub(crate) mod style;

use bydawn_core::format::Raw;
use bydawn_core::{Kind, json};
use jiff::tz::TimeZone;

pub(crate) use checked::{Checked, invalid, quoted};
use dates::Dates;
use number::Numbers;

/// What a source record has at an input, as text. It is empty where there is none.
#[inline]
pub(crate) fn written(raw: Raw<'_>) -> &str {
    match raw {
        Raw::Text(text) | Raw::Number(text) | Raw::Date(text) => text,
        Raw::Code(code) => code.shown(),
        Raw::Boolean(value) => truth(value),
        Raw::Missing | Raw::Null | Raw::List(_) | Raw::Unreadable(_) => "",
    }
}

pub(crate) fn truth(value: bool) -> &'static str {
    if value { "true" } else { "false" }
}

pub(crate) fn same_letters(a: &str, b: &str) -> bool {
    if a.is_ascii() && b.is_ascii() { a.eq_ignore_ascii_case(b) } else { a.to_lowercase() == b.to_lowercase() }
}

/// A type, and how a feed spells its values.
#[derive(Debug)]
pub(crate) enum Syntax {
    Text,
    Number(Numbers),
    Boolean(Booleans),
    Date(Dates),
    Json,
}

impl Syntax {
    /// The spelling of a field that declares none.
    pub fn standard(kind: Kind, zone: &TimeZone) -> Self {
        match kind {
            Kind::Text => Self::Text,
            Kind::Json => Self::Json,
            Kind::Integer | Kind::Decimal => Self::Number(Numbers::standard(kind)),
            Kind::Boolean => Self::Boolean(Booleans::new(None, None)),
            Kind::Date | Kind::Datetime => Self::Date(Dates::standard(kind, zone)),
        }
    }

    /// The canonical spelling of `text`, which is the tidied text of `raw`.
    #[inline]
    pub fn read<'a>(&self, raw: Raw<'_>, text: &'a str, buffer: &'a mut String) -> Checked<&'a str> {
        buffer.clear();
        match (self, raw) {
            (Self::Text, _) => return Ok(text),
            (Self::Boolean(_), Raw::Boolean(value)) => return Ok(truth(value)),
            (Self::Boolean(words), _) => return words.read(text).map(truth),
            (Self::Number(numbers), Raw::Number(_)) => numbers.read_native(text, buffer)?,
            (Self::Number(numbers), Raw::Code(code)) => numbers.read_native(code.number(), buffer)?,
            (Self::Number(numbers), _) => numbers.read(text, buffer)?,
            (Self::Date(dates), Raw::Date(_)) => dates.read_native(text, buffer)?,
            (Self::Date(dates), _) => dates.read(text, buffer)?,
            (Self::Json, _) => json::compact(text, buffer)
                .or_else(|why| invalid("not_json", format!("{} is not usable as JSON: {why}", quoted(text))))?,
        }
        Ok(buffer)
    }
}

#[derive(Debug)]
pub(crate) struct Booleans {
    trues: Vec<String>,
    falses: Vec<String>,
}

impl Booleans {
    /// A declared list replaces the standard one of its side, and takes its words from the other side's.
    pub fn new(trues: Option<Vec<String>>, falses: Option<Vec<String>>) -> Self {
        let standard = |words: [&str; 6], taken: &Option<Vec<String>>| {
            let free = |word: &&str| !taken.iter().flatten().any(|other| same_letters(word, other));
            words.into_iter().filter(free).map(String::from).collect()
        };
        let standard_trues = standard(["true", "t", "yes", "y", "on", "1"], &falses);
        let standard_falses = standard(["false", "f", "no", "n", "off", "0"], &trues);
        Self { trues: trues.unwrap_or(standard_trues), falses: falses.unwrap_or(standard_falses) }
    }

    pub fn find(&self, text: &str) -> Option<bool> {
        let lists = |words: &[String]| words.iter().any(|word| same_letters(word, text));
        if lists(&self.trues) { Some(true) } else { lists(&self.falses).then_some(false) }
    }

    /// A spelling that is listed as both.
    pub fn contradiction(&self) -> Option<&String> {
        self.falses.iter().find(|word| self.find(word) == Some(true))
    }

    pub fn read(&self, text: &str) -> Checked<bool> {
        self.find(text).map(Ok).unwrap_or_else(|| {
            let text = quoted(text);
            let trues = self.trues.join(", ");
            let falses = self.falses.join(", ");
            let advice = "list other spellings in `true_values` or `false_values`";
            invalid("not_boolean", format!("{text} is neither true ({trues}) nor false ({falses}); {advice}"))
        })
    }
}
