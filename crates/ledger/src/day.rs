use jiff::civil::Date;

/// A date as the number yyyymmdd, which sorts as dates do. Zero is no date.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Day(pub u32);

impl Day {
    /// Of a row whose date is left empty: it is due, and any dated row that is due replaces it.
    pub const UNDATED: Self = Self(1);

    /// From a canonical date.
    pub fn parse(text: &str) -> Self {
        Self(text.bytes().take(10).filter(u8::is_ascii_digit).fold(0, |day, digit| day * 10 + u32::from(digit - b'0')))
    }

    pub fn date(self) -> Date {
        Date::new((self.0 / 10_000) as i16, (self.0 / 100 % 100) as i8, (self.0 % 100) as i8).unwrap_or_default()
    }
}

impl From<Date> for Day {
    fn from(date: Date) -> Self {
        Self(date.year().max(0) as u32 * 10_000 + date.month() as u32 * 100 + date.day() as u32)
    }
}
