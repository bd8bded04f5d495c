//! How a table compares each column of a key, and how the job spells the keys that the table holds.

use std::borrow::Cow;
use std::ops::RangeInclusive;

use bydawn_core::target::Fit;
use bydawn_core::{Collation, Kind};

use crate::field::Field;
use crate::fit::objecting;
use crate::schema::{Comparison, Storage};
use crate::{stored, time_spelling};

/// The types that are written from text, and that keep any text that they accept as it is.
const VERBATIM_TYPES: [&str; 1] = ["ltree"];

/// The letters whose weights MySQL is asked for: most alphabets, signs, kana, wide forms and emoji.
pub const WEIGHED_LETTERS: [RangeInclusive<char>; 5] = [
    '\u{1}'..='\u{10ff}',
    '\u{1e00}'..='\u{27bf}',
    '\u{3000}'..='\u{30ff}',
    '\u{ff01}'..='\u{ff9f}',
    '\u{1f300}'..='\u{1f9ff}',
];
/// Every collation tells the common ideographs and Hangul's syllables apart.
const DISTINCT_LETTERS: [RangeInclusive<char>; 2] = ['一'..='龥', '가'..='힣'];

/// Which spellings of a value the column takes for one. `None` for a type whose spellings only the database knows.
pub fn collation(field: &Field) -> Option<Collation> {
    let of_text = match field.column.comparison {
        Comparison::Known(collation)
        | Comparison::ForCommonLetters(collation)
        | Comparison::ForWeighedLetters(collation) => collation,
        Comparison::Unknown(_) => return None,
    };
    // Integers, booleans, dates and instants have one canonical spelling each, which spares folding them.
    let number = if matches!(field.kind, Kind::Text | Kind::Decimal) { Collation::NUMBER } else { Collation::EXACT };
    let of_type = match field.column.storage {
        Storage::Affinity { .. } | Storage::Integer { .. } | Storage::Numeric(_) | Storage::Float { .. } => number,
        Storage::Text { padded: true, .. } => Collation::PADDED,
        Storage::Timestamp { .. } if field.kind == Kind::Text => Collation::INSTANT,
        Storage::Uuid => Collation::UUID,
        Storage::Time { .. } | Storage::Other => match field.column.base.as_str() {
            "time without time zone" | "time" => Collation::TIME_OF_DAY,
            "inet" | "cidr" | "inet4" | "inet6" => Collation::IP_ADDRESS,
            base if field.column.labels.is_some() || VERBATIM_TYPES.contains(&base) => Collation::EXACT,
            _ => return None,
        },
        _ => Collation::EXACT,
    };
    Some(of_text.loosest(of_type))
}

/// Objects to the values that fit the column, but that cannot be looked up or told apart as keys.
pub fn fit(field: &Field) -> Option<Fit> {
    if let Some(labels) = field.column.labels.clone() {
        let why = format!("is no value of the enum {}", field.column.declared);
        return Some(objecting(move |value| (!labels.iter().any(|label| label == value)).then(|| why.clone())));
    }
    let is_known: Option<fn(char) -> bool> = match field.column.comparison {
        Comparison::ForCommonLetters(_) => Some(is_common_letter),
        Comparison::ForWeighedLetters(_) => {
            Some(|c| WEIGHED_LETTERS.iter().chain(&DISTINCT_LETTERS).any(|it| it.contains(&c)))
        }
        _ => None,
    };
    if let Some(is_known) = is_known {
        return Some(objecting(move |value| {
            let rare = value.chars().find(|&c| !is_known(c))?;
            Some(format!("has {rare:?}, and bydawn cannot tell which keys the column's collation takes for the same"))
        }));
    }
    let collation = collation(field)?;
    let expected = match collation {
        Collation::TIME_OF_DAY => "is no time of day such as `08:30:00`",
        Collation::IP_ADDRESS => "is no IP address such as `10.0.0.1` or `10.0.0.0/8`",
        _ => return None,
    };
    Some(objecting(move |value| (!collation.understands(value)).then(|| expected.into())))
}

/// Whether Unicode's collation algorithm holds this character equal to nothing but itself in another case.
///
/// That rules out controls, combining accents, ligatures, wide forms and the dotted and dotless `i`.
fn is_common_letter(c: char) -> bool {
    match c {
        'İ' | 'ı' | 'Ĳ' | 'ĳ' | 'Ŀ' | 'ŀ' | 'ŉ' => false,
        ' '..='~' | 'À'..='ž' | 'Ѐ'..='џ' | '一'..='龥' | '가'..='힣' => true,
        _ => false,
    }
}

/// The value by which the job names a row whose key column holds `stored`. `None` if no value would find that row.
pub fn listed<'a>(field: &Field, stored: &'a str) -> Option<Cow<'a, str>> {
    let (letter, text) = stored::split(stored);
    if matches!(letter, stored::BLOB | stored::BROKEN_TEXT) {
        return None;
    }
    if !field.column.time_spellings.is_empty()
        && let Some(time) = time_spelling::canonical(field.kind, text)
    {
        return Some(time.into());
    }
    let in_jobs_kind = |value: Cow<'a, str>| match (field.kind, &*value) {
        (Kind::Boolean, "1") => "true".into(),
        (Kind::Boolean, "0") => "false".into(),
        _ => value,
    };
    match field.column.storage {
        // A number is not read into text that only looks like one: the row `007` is not the row `7`.
        Storage::AnyText => (field.spell(text) == text).then(|| in_jobs_kind(text.into())),
        Storage::Untyped => {
            let searched_as = if field.as_integer(text).is_some() { stored::INTEGER } else { stored::TEXT };
            (letter == searched_as).then(|| in_jobs_kind(text.into()))
        }
        Storage::Affinity { .. } | Storage::Integer { .. } | Storage::Numeric(_) | Storage::Float { .. } => {
            (field.spell(text) == text).then(|| in_jobs_kind(Collation::NUMBER.fold(text)))
        }
        Storage::Timestamp { .. } if field.kind == Kind::Text => Some(stored::canonical(Kind::Datetime, stored)),
        Storage::Boolean | Storage::Date | Storage::Timestamp { .. } => Some(stored::canonical(field.kind, stored)),
        Storage::Bytes => Some(bytes_as_text(text).map_or(text.into(), Cow::Owned)),
        Storage::Text { .. } | Storage::Time { .. } | Storage::Uuid | Storage::Other => Some(text.into()),
    }
}

/// The text that was written to a `bytea` column, from the `\x` and hexadecimal digits that it gives back.
fn bytes_as_text(hex: &str) -> Option<String> {
    let pairs = hex.strip_prefix("\\x")?.as_bytes().chunks(2);
    let bytes = pairs.map(|pair| u8::from_str_radix(str::from_utf8(pair).ok()?, 16).ok()).collect::<Option<_>>()?;
    String::from_utf8(bytes).ok().filter(|text| !text.contains(['\\', '\0']))
}
