//! Decides whether two keys name one row, in the way that the target compares each of the key's columns.

use std::borrow::Cow;
use std::net::IpAddr;

use jiff::civil::{Date, Time};
use serde::{Deserialize, Serialize};

use crate::letters::{Equivalents, Letters};
use crate::row::{Cell, Row, RowBuf};
use crate::spelling::{plain_number, utc_time};
use crate::value::Kind;

/// One [`Collation`] for each column of a key. Columns past its end are exact, as all are by default.
///
/// The ledger stores rules as JSON, and hashes of folded keys, so neither form may change.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct KeyRule(Vec<Collation>);

impl KeyRule {
    /// Rules that fold all keys alike are equal.
    pub fn new(columns: impl IntoIterator<Item = Collation>) -> Self {
        let mut columns: Vec<Collation> = columns.into_iter().collect();
        while columns.last() == Some(&Collation::EXACT) {
            columns.pop();
        }
        Self(columns)
    }

    /// The same packed row for all keys that name one row. It is borrowed if that is the key itself.
    #[inline]
    pub fn fold<'a>(&self, key: &Row<'a>) -> Cow<'a, str> {
        if self.0.is_empty() { Cow::Borrowed(key.packed()) } else { self.fold_columns(key) }
    }

    fn fold_columns<'a>(&self, key: &Row<'a>) -> Cow<'a, str> {
        let packed = key.packed();
        let mut rest = key.clone();
        // Stays `None` until a value changes.
        let mut folded: Option<RowBuf> = None;
        for collation in &self.0 {
            let earlier = Row::from_packed(&packed[..packed.len() - rest.packed().len()]);
            let Some(cell) = rest.next() else { break };
            let value = cell.value().map(|value| collation.fold(value));
            if folded.is_none() && value.as_deref() != cell.value() {
                folded = Some(earlier.to_buf());
            }
            if let Some(folded) = &mut folded {
                folded.push(value.as_deref().map_or(cell, Cell::Value));
            }
        }
        let Some(mut folded) = folded else { return Cow::Borrowed(packed) };
        folded.append(&rest);
        Cow::Owned(folded.into_packed())
    }

    /// How the column at `index` is compared.
    pub fn column(&self, index: usize) -> Collation {
        self.0.get(index).copied().unwrap_or_default()
    }

    /// The rule of the key's first columns.
    pub fn first(&self, columns: usize) -> KeyRule {
        Self::new(self.0.iter().copied().take(columns))
    }

    /// The rule by which two values of a column are one if either rule says so.
    pub fn loosest(&self, other: &KeyRule) -> KeyRule {
        let columns = self.0.len().max(other.0.len());
        Self::new((0..columns).map(|index| self.column(index).loosest(other.column(index))))
    }
}

/// Which differences in spelling a target ignores when it compares the values of one column.
///
/// Combine the constants with [`loosest`](Self::loosest).
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Collation {
    #[serde(skip_serializing_if = "is_default")]
    case: Case,
    #[serde(skip_serializing_if = "is_default")]
    spaces: Spaces,
    #[serde(skip_serializing_if = "is_default")]
    number: bool,
    #[serde(skip_serializing_if = "is_default")]
    instant: bool,
    #[serde(skip_serializing_if = "is_default")]
    time: bool,
    #[serde(skip_serializing_if = "is_default")]
    uuid: bool,
    #[serde(skip_serializing_if = "is_default")]
    address: bool,
    #[serde(skip_serializing_if = "is_default")]
    letters: Option<Letters>,
}

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

/// Which letters lose their case, from the strictest to the loosest.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Case {
    #[default]
    Kept,
    Ascii,
    ByLetter,
    Unicode,
}

/// Which spaces are ignored, from the strictest to the loosest.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Spaces {
    #[default]
    Kept,
    Trailing,
    Around,
}

impl Collation {
    /// Every byte counts.
    pub const EXACT: Self = Self {
        case: Case::Kept,
        spaces: Spaces::Kept,
        number: false,
        instant: false,
        time: false,
        uuid: false,
        address: false,
        letters: None,
    };
    /// `a` is `A`, but `ä` is not `Ä`.
    pub const ASCII_CASELESS: Self = Self { case: Case::Ascii, ..Self::EXACT };
    /// Values are compared in Unicode's lower case.
    pub const CASELESS: Self = Self { case: Case::Unicode, ..Self::EXACT };
    /// Each letter is put in lower case by itself, as the C library does: `Σ` is always `σ`, and `İ` is `i`.
    pub const CASELESS_BY_LETTER: Self = Self { case: Case::ByLetter, ..Self::EXACT };
    /// Spaces at the end are ignored.
    pub const PADDED: Self = Self { spaces: Spaces::Trailing, ..Self::EXACT };
    /// White space at either end is ignored.
    pub const TRIMMED: Self = Self { spaces: Spaces::Around, ..Self::EXACT };
    /// `7`, `007`, `7.00` and `0.7e1` are one number.
    pub const NUMBER: Self = Self { number: true, ..Self::EXACT };
    /// Instants are compared in UTC, and a date stands for its midnight.
    pub const INSTANT: Self = Self { instant: true, ..Self::EXACT };
    /// `08:30` is `08:30:00.0`.
    pub const TIME_OF_DAY: Self = Self { time: true, ..Self::EXACT };
    /// A UUID's case, hyphens and braces are ignored.
    pub const UUID: Self = Self { uuid: true, ..Self::EXACT };
    /// `::1` is `0:0::1/128`.
    pub const IP_ADDRESS: Self = Self { address: true, ..Self::EXACT };

    /// Each letter is taken for its equivalent, as in MySQL, where `é` may be `E`.
    pub fn of_letters(equivalents: Equivalents) -> Self {
        Self { letters: Some(Letters::new(equivalents)), ..Self::EXACT }
    }

    /// The collation that ignores all that either one ignores. Of two tables of letters, it has only the looser one.
    pub fn loosest(self, other: Self) -> Self {
        Self {
            case: self.case.max(other.case),
            spaces: self.spaces.max(other.spaces),
            number: self.number || other.number,
            instant: self.instant || other.instant,
            time: self.time || other.time,
            uuid: self.uuid || other.uuid,
            address: self.address || other.address,
            letters: self.letters.into_iter().chain(other.letters).reduce(Letters::looser),
        }
    }

    /// The same text for all spellings of one value.
    pub fn fold(self, value: &str) -> Cow<'_, str> {
        match self.letters.map(|letters| letters.fold(value)) {
            Some(Cow::Owned(folded)) => self.fold_spelling(&folded).into_owned().into(),
            _ => self.fold_spelling(value),
        }
    }

    fn fold_spelling(self, value: &str) -> Cow<'_, str> {
        let value = match self.spaces {
            Spaces::Kept => value,
            Spaces::Trailing => value.trim_end_matches(' '),
            Spaces::Around => value.trim(),
        };
        self.typed(value).unwrap_or_else(|| self.case.fold(value))
    }

    /// Whether the value is a number, instant, time, UUID or address, and this collation compares it as one.
    pub fn understands(self, value: &str) -> bool {
        self.typed(value).is_some()
    }

    fn typed(self, value: &str) -> Option<Cow<'_, str>> {
        let read = |applies: bool, fold: fn(&str) -> Option<Cow<'_, str>>| if applies { fold(value) } else { None };
        read(self.uuid, uuid)
            .or_else(|| read(self.number, number))
            .or_else(|| read(self.instant, instant))
            .or_else(|| read(self.time, time_of_day))
            .or_else(|| read(self.address, ip_address))
    }
}

impl Case {
    fn fold(self, value: &str) -> Cow<'_, str> {
        let may_change = |byte: u8| byte.is_ascii_uppercase() || (self != Case::Ascii && !byte.is_ascii());
        match self {
            Case::Kept => value.into(),
            _ if !value.bytes().any(may_change) => value.into(),
            Case::ByLetter if !value.is_ascii() => value.chars().filter_map(|c| c.to_lowercase().next()).collect(),
            Case::Ascii | Case::ByLetter => value.to_ascii_lowercase().into(),
            Case::Unicode => value.to_lowercase().into(),
        }
    }
}

fn number(value: &str) -> Option<Cow<'_, str>> {
    let bare = value.trim_ascii();
    let bare = bare.strip_prefix('+').filter(|rest| !rest.starts_with('-')).unwrap_or(bare);
    let folded: Cow<'_, str> = match plain_number(bare)? {
        Cow::Borrowed(plain) => Kind::Decimal.essence(plain).into(),
        Cow::Owned(plain) => Kind::Decimal.essence(&plain).to_owned().into(),
    };
    Some(if folded == "-0" { "0".into() } else { folded })
}

fn instant(value: &str) -> Option<Cow<'_, str>> {
    if value.len() == "2026-03-01".len() {
        return Some(format!("{}T00:00:00Z", value.parse::<Date>().ok()?).into());
    }
    Some(format!("{}Z", utc_time(value)?).into())
}

fn time_of_day(value: &str) -> Option<Cow<'_, str>> {
    if !value.bytes().all(|byte| byte.is_ascii_digit() || matches!(byte, b':' | b'.')) || value.contains(":60") {
        return None;
    }
    let padding = if value.find(':')? == 1 { "0" } else { "" };
    Some(format!("{padding}{value}").parse::<Time>().ok()?.to_string().into())
}

fn uuid(value: &str) -> Option<Cow<'_, str>> {
    let bare = value.strip_prefix('{').and_then(|rest| rest.strip_suffix('}')).unwrap_or(value);
    let digits = || bare.bytes().filter(|&byte| byte != b'-');
    if digits().count() != 32 || !digits().all(|byte| byte.is_ascii_hexdigit()) {
        return None;
    }
    if bare.split('-').map(str::len).eq([8, 4, 4, 4, 12]) {
        return Some(Case::Ascii.fold(bare));
    }
    let hex = bare.replace('-', "").to_ascii_lowercase();
    Some([&hex[..8], &hex[8..12], &hex[12..16], &hex[16..20], &hex[20..]].join("-").into())
}

fn ip_address(value: &str) -> Option<Cow<'_, str>> {
    let (address, prefix) = value.split_once('/').map_or((value, None), |(address, prefix)| (address, Some(prefix)));
    let address: IpAddr = address.parse().ok()?;
    let all_bits = if address.is_ipv4() { 32 } else { 128 };
    let prefix: u8 = prefix.map_or(Ok(all_bits), str::parse).ok()?;
    (prefix <= all_bits).then(|| format!("{address}/{prefix}").into())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn row(values: &[&str]) -> RowBuf {
        values.iter().map(|value| Cell::Value(value)).collect()
    }

    #[test]
    fn each_collation_joins_the_spellings_of_one_value_and_no_others() {
        let uuid = "a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11";
        let cases: [(Collation, &str, &[&str], &[&str]); 12] = [
            (Collation::EXACT, "Ab", &[], &["ab", "Ab "]),
            (Collation::ASCII_CASELESS, "aÄ", &["AÄ"], &["aä"]),
            (Collation::CASELESS, "äς", &["ÄΣ"], &["aς", "äσ"]),
            (Collation::CASELESS_BY_LETTER, "iäσ", &["İÄΣ"], &["iäς"]),
            (Collation::PADDED, "a", &["a  "], &[" a", "a\t"]),
            (Collation::TRIMMED, "a b", &["\ta b "], &["ab"]),
            (Collation::NUMBER, "70", &["070", "70.00", "+7E1", " 70 ", "70."], &["7", "-70", "70.01", "70A", "+-70"]),
            (Collation::NUMBER, "0", &["-0.00", ".0"], &["", "A.0"]),
            (Collation::INSTANT, "9999-12-31T00:00:00Z", &["9999-12-31", "9999-12-31 01:00:00.0+01"], &["9999-12-30"]),
            (Collation::TIME_OF_DAY, "08:30:00", &["8:30", "08:30:00.00"], &["08:30:00.5", "08:30+01"]),
            (Collation::UUID, uuid, &["{A0EEBC999C0B4EF8BB6D6BB9BD380A11}"], &["a0eebc99"]),
            (Collation::IP_ADDRESS, "::a/128", &["0:0::A"], &["::a/64"]),
        ];
        for (collation, folded, same, different) in cases {
            for value in [folded].iter().chain(same) {
                assert_eq!(collation.fold(value), folded, "{collation:?}");
            }
            for value in different {
                assert_ne!(collation.fold(value), folded, "{collation:?} on {value}");
            }
        }
    }

    #[test]
    fn each_column_is_folded_by_its_own_collation() {
        let rule = KeyRule::new([Collation::EXACT, Collation::CASELESS, Collation::NUMBER]);
        let folded = row(&["Ab", "cd", "1.5", "Ef"]);
        assert_eq!(rule.fold(&row(&["Ab", "Cd", "1.50", "Ef"]).row()), folded.row().packed());
        assert_eq!(rule.fold(&row(&["Ab", "Cd"]).row()), row(&["Ab", "cd"]).row().packed());
        assert!(matches!(rule.fold(&folded.row()), Cow::Borrowed(same) if same == folded.row().packed()));
    }

    #[test]
    fn rules_that_fold_alike_are_equal() {
        let second = KeyRule::new([Collation::EXACT, Collation::ASCII_CASELESS, Collation::EXACT]);
        assert_eq!(second.first(1), KeyRule::default());
        let both = second.loosest(&KeyRule::new([Collation::PADDED, Collation::CASELESS]));
        assert_eq!(both, KeyRule::new([Collation::PADDED, Collation::CASELESS]));
    }

    #[test]
    fn the_stored_form_is_fixed() {
        let text = Collation::ASCII_CASELESS.loosest(Collation::PADDED);
        let rule = KeyRule::new([Collation::EXACT, text, Collation::NUMBER]);
        let stored = r#"[{},{"case":"ascii","spaces":"trailing"},{"number":true}]"#;
        assert_eq!(serde_json::to_string(&rule).unwrap(), stored);
        assert_eq!(serde_json::from_str::<KeyRule>(stored).unwrap(), rule);

        let stored = r#"[{"spaces":"trailing","letters":{"":"-","e":"Eé","ss":"ß"}}]"#;
        let rule = serde_json::from_str::<KeyRule>(stored).unwrap();
        assert_eq!(rule.column(0).fold("Eßé-x -"), "essex");
        assert_eq!(serde_json::to_string(&rule).unwrap(), stored);
        assert_eq!(serde_json::from_str::<KeyRule>(stored).unwrap(), rule);
    }
}
