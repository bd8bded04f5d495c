//! The separators and the sign within a number. Digits are copied, never computed with, so every one of them is kept.

/// The most digits of a number, also once its exponent is written out.
pub(super) const MOST_DIGITS: usize = 1000;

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
pub(super) fn describe(settings: &[(&str, String)]) -> String {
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
