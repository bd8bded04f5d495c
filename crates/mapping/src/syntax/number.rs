//! Numbers as feeds write them. Digits are copied, never computed with, so every one of them is kept.

use bydawn_core::Kind;

use super::checked::{Checked, has_foreign_digits, invalid, quoted};
use super::notation::Notation;

/// The most digits of a number, also once its exponent is written out.
const MOST_DIGITS: usize = 1000;

/// A thousands separator, with the characters that programs put in its place.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Grouping {
    Comma,
    Point,
    Space,
    Apostrophe,
}

impl Grouping {
    pub fn named(name: &str) -> Option<Self> {
        let all = [Self::Comma, Self::Point, Self::Space, Self::Apostrophe];
        all.into_iter().find(|grouping| grouping.spellings().contains(&name))
    }

    pub fn spellings(self) -> &'static [&'static str] {
        match self {
            Self::Comma => &[","],
            Self::Point => &["."],
            Self::Space => &[" ", "\u{a0}", "\u{202f}", "\u{2009}"],
            Self::Apostrophe => &["'", "’"],
        }
    }

    fn skip(self, text: &str) -> Option<&str> {
        self.spellings().iter().find_map(|spelling| text.strip_prefix(spelling))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Style {
    pub thousands: Option<Grouping>,
    pub mark: char,
    pub trailing_minus: bool,
}

impl Style {
    pub const PLAIN: Self = Self::new(None, '.');

    /// The usual styles, the likelier first.
    pub const KNOWN: [Self; 8] = [
        Self::PLAIN,
        Self::new(Some(Grouping::Comma), '.'),
        Self::new(None, ','),
        Self::new(Some(Grouping::Point), ','),
        Self::new(Some(Grouping::Space), ','),
        Self::new(Some(Grouping::Space), '.'),
        Self::new(Some(Grouping::Apostrophe), '.'),
        Self::new(Some(Grouping::Apostrophe), ','),
    ];

    const fn new(thousands: Option<Grouping>, mark: char) -> Self {
        Self { thousands, mark, trailing_minus: false }
    }

    /// The style of a field's `thousands` and `decimal_mark`.
    pub fn declared(thousands: Option<&str>, mark: Option<&str>) -> Result<Self, (&'static str, &'static str)> {
        let unknown = ("thousands", r#"the thousands separator is ",", ".", "'" or " ""#);
        let grouping = thousands.map(|name| Grouping::named(name).ok_or(unknown)).transpose()?;
        match mark {
            None if grouping == Some(Grouping::Point) => Ok(Self::new(grouping, ',')),
            None => Ok(Self::new(grouping, '.')),
            Some(_) if mark == thousands => Err(("decimal_mark", "the decimal mark is also the thousands separator")),
            Some(".") => Ok(Self::new(grouping, '.')),
            Some(",") => Ok(Self::new(grouping, ',')),
            Some(_) => Err(("decimal_mark", r#"the decimal mark is "." or ",""#)),
        }
    }

    /// The keys and TOML values that declare this style.
    pub fn settings(self) -> Vec<(&'static str, String)> {
        let thousands = self.thousands.map(|grouping| ("thousands", format!("\"{}\"", grouping.spellings()[0])));
        let mark = (self.mark == ',').then(|| ("decimal_mark", "\",\"".into()));
        let minus = self.trailing_minus.then(|| ("trailing_minus", "true".into()));
        [thousands, mark, minus].into_iter().flatten().collect()
    }

    /// This style in a message.
    pub fn describe(self) -> String {
        describe(&self.settings())
    }

    /// Appends the canonical decimal. After `None`, what was appended is of no use.
    #[inline]
    pub fn read(self, text: &str, out: &mut String) -> Option<()> {
        let (negative, text) = match text.as_bytes() {
            [b'-', ..] => (true, &text[1..]),
            [b'+', ..] => (false, &text[1..]),
            [0xe2, 0x88, 0x92, ..] => (true, &text['−'.len_utf8()..]),
            [.., b'-'] if self.trailing_minus => (true, &text[..text.len() - 1]),
            _ => (false, text),
        };
        if negative && text.bytes().any(|digit| matches!(digit, b'1'..=b'9')) {
            out.push('-');
        }
        let (first, mut rest) = split_digits(text);
        let significant = &first[first.bytes().take_while(|&digit| digit == b'0').count()..];
        out.push_str(if significant.is_empty() { "0" } else { significant });
        while let Some(after) = self.thousands.and_then(|grouping| grouping.skip(rest)) {
            let (group, after) = split_digits(after);
            if group.len() != 3 || !(1..=3).contains(&first.len()) || first.starts_with('0') {
                return None;
            }
            out.push_str(group);
            rest = after;
        }
        let (fraction, rest) = rest.strip_prefix(self.mark).map_or(("", rest), split_digits);
        if !fraction.is_empty() {
            out.push('.');
            out.push_str(fraction);
        }
        (rest.is_empty() && first.len() + fraction.len() > 0 && text.len() <= MOST_DIGITS).then_some(())
    }
}

/// A number's settings in a message.
fn describe(settings: &[(&str, String)]) -> String {
    let settings: Vec<_> = settings.iter().map(|(key, value)| format!("`{key} = {value}`")).collect();
    if settings.is_empty() { "`decimal_mark = \".\"`".into() } else { settings.join(" and ") }
}

#[inline]
fn split_digits(text: &str) -> (&str, &str) {
    text.split_at(text.bytes().take_while(u8::is_ascii_digit).count())
}

/// Appends the canonical decimal of a number in JSON's spelling.
pub(crate) fn read_scientific(text: &str, out: &mut String) -> Option<()> {
    let Some(e) = text.bytes().rposition(|letter| letter | 0x20 == b'e') else { return Style::PLAIN.read(text, out) };
    let exponent = isize::from(text[e + 1..].parse::<i16>().ok()?);
    let (sign, mantissa) = text[..e].split_at(usize::from(text.starts_with('-')));
    let (whole, rest) = split_digits(mantissa);
    let (fraction, rest) = rest.strip_prefix('.').map_or(("", rest), split_digits);
    if !rest.is_empty() || whole.is_empty() {
        return None;
    }
    let point = whole.len() as isize + exponent;
    let zeros = |count: isize| "0".repeat(count.max(0).unsigned_abs());
    let mut plain = format!("{sign}{}{whole}{fraction}{}", zeros(-point), zeros(exponent - fraction.len() as isize));
    plain.insert(sign.len() + point.max(0).unsigned_abs(), '.');
    Style::PLAIN.read(&plain, out)
}

/// The spelling of an integer or decimal field.
#[derive(Debug)]
pub(crate) struct Numbers {
    pub kind: Kind,
    /// `None` if the field says nothing of separators.
    pub style: Option<Style>,
    pub trailing_minus: bool,
    /// `None` if the field allows no signs around the number.
    pub notation: Option<Box<Notation>>,
}

impl Numbers {
    pub fn standard(kind: Kind) -> Self {
        Self { kind, style: None, trailing_minus: false, notation: None }
    }

    fn style(&self) -> Style {
        Style { trailing_minus: self.trailing_minus, ..self.style.unwrap_or(Style::PLAIN) }
    }

    /// Reads text into the empty `out`.
    #[inline]
    pub fn read(&self, text: &str, out: &mut String) -> Checked<()> {
        if let Some(notation) = &self.notation {
            self.read_amount(notation, text, out)?;
        } else if self.style().read(text, out).is_none() {
            return self.refuse(text);
        }
        if self.kind == Kind::Integer && self.style.is_none() && looks_grouped(out) {
            let advice = r#"set `thousands = "."` or `decimal_mark = "."`"#;
            return invalid("ambiguous", format!("the point in {} may separate thousands; {advice}", quoted(text)));
        }
        self.narrow(text, out)
    }

    fn read_amount(&self, notation: &Notation, text: &str, out: &mut String) -> Checked<()> {
        let amount = notation.split(text);
        if amount.read(self.style(), out).is_none() {
            return self.refuse(text);
        }
        if notation.percent && !amount.is_percent && Kind::Decimal.essence(out) != "0" {
            let message = format!("{} has no % sign, so it may be a percentage or a fraction", quoted(text));
            return invalid("ambiguous", message);
        }
        Ok(())
    }

    /// Reads what the format calls a number, to which no separators apply.
    #[inline]
    pub fn read_native(&self, text: &str, out: &mut String) -> Checked<()> {
        match read_scientific(text, out) {
            Some(()) => self.narrow(text, out),
            None => self.not_a_number(text, &format!(" of at most {MOST_DIGITS} digits")),
        }
    }

    #[inline]
    fn narrow(&self, text: &str, out: &mut String) -> Checked<()> {
        if self.kind == Kind::Decimal {
            return Ok(());
        }
        out.truncate(Kind::Decimal.essence(out).len());
        if out.contains('.') {
            invalid("not_integer", format!("{} is not a whole number; `type = \"decimal\"` allows that", quoted(text)))
        } else if out.len() > 18 && out.parse::<i64>().is_err() {
            invalid("not_integer", format!("{} does not fit 64 bits; `type = \"decimal\"` allows that", quoted(text)))
        } else {
            Ok(())
        }
    }

    fn not_a_number(&self, text: &str, detail: &str) -> Checked<()> {
        let code = if self.kind == Kind::Integer { "not_integer" } else { "not_decimal" };
        invalid(code, format!("{} is not a number{detail}", quoted(text)))
    }

    /// Names the settings under which the text would be a number, if there are any.
    #[cold]
    fn refuse(&self, text: &str) -> Checked<()> {
        let amount = Notation::any().split(text);
        let mut needed = Notation::default();
        needed.allow(amount);
        let mut values = Vec::new();
        let mut readings = Vec::new();
        for style in Style::KNOWN {
            let style = Style { trailing_minus: amount.digits.ends_with('-'), ..style };
            let mut value = String::new();
            if amount.read(style, &mut value).is_some() && !values.contains(&value) {
                let settings = [style.settings(), needed.settings()].concat();
                readings.push(format!("{value} with {}", describe(&settings)));
                values.push(value);
            }
        }
        let declared = self.style.map(|_| format!(" under {}", self.style().describe())).unwrap_or_default();
        let detail = if text.len() > MOST_DIGITS {
            format!(" of at most {MOST_DIGITS} digits")
        } else if !readings.is_empty() && amount.may_be_a_rounded_code(text) {
            " in full digits: spreadsheets round long numbers to this form. If one did, export the column as text; \
             if not, set `exponent = true`"
                .into()
        } else if !readings.is_empty() {
            format!("{declared}; it would be {}", readings.join(", or "))
        } else if has_indian_groups(amount.digits) {
            " in groups of three: it has Indian digit groups (lakh, crore), which `thousands` does not read; \
             an `expr` can remove the commas"
                .into()
        } else if has_foreign_digits(text) {
            " in the digits 0 to 9".into()
        } else if text.bytes().any(|letter| letter.is_ascii_digit()) {
            declared
        } else {
            "; if it stands for no value, list it in `null_values`".into()
        };
        self.not_a_number(text, &detail)
    }
}

/// Whether a number is grouped like `12,34,567.50`.
fn has_indian_groups(text: &str) -> bool {
    let whole = text.trim_start_matches('-').split('.').next().unwrap_or_default();
    let lengths: Vec<_> = whole.split(',').map(str::len).collect();
    let is_number = whole.bytes().all(|byte| byte.is_ascii_digit() || byte == b',');
    match &lengths[..] {
        [1 | 2, pairs @ .., 3] => is_number && !pairs.is_empty() && pairs.iter().all(|&length| length == 2),
        _ => false,
    }
}

/// Whether a canonical decimal is like `1.234`, which much of the world reads as a whole number.
pub(crate) fn looks_grouped(value: &str) -> bool {
    let digits = value.strip_prefix('-').unwrap_or(value).as_bytes();
    matches!(digits, [b'1'..=b'9', .., b'.', _, _, _] if digits.len() <= 7)
}
