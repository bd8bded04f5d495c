//! A date and time as a feed wrote it, and the formats that need no pattern.
//!
//! Instants are civil times in UTC rather than `Timestamp`s, which end a day before SAP's favourite, 9999-12-31.

use jiff::civil::{Date, DateTime, Time};
use jiff::tz::{AmbiguousOffset, TimeZone};
use jiff::{SignedDuration, civil};

/// Why a format does not read a text.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum ParseError {
    Shape,
    /// The text has the right shape, but no such date or time exists.
    Impossible,
    /// The instant exists, but not within the years 1 to 9999 in UTC.
    OutOfRange,
    /// A datetime was wanted, and the text is an ISO date.
    NoTime,
    /// Producers of `/Date(…+0100)/` disagree on the offset's unit, and on whether it is applied already.
    ODataOffset,
    Skipped,
    Repeated,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Moment {
    pub date: Date,
    pub time: Option<Time>,
    /// Seconds east of UTC.
    pub offset: Option<i32>,
}

impl Moment {
    /// `clock` is the hour, minute, second and nanosecond. `24:00:00` is the next midnight.
    #[inline]
    pub fn at(date: Date, clock: [i32; 4], offset: Option<i32>) -> Result<Self, ParseError> {
        let [hour, minute, second, nanosecond] = clock;
        match Time::new(hour as i8, minute as i8, second as i8, nanosecond) {
            Ok(time) => Ok(Self { date, time: Some(time), offset }),
            Err(_) if clock == [24, 0, 0, 0] => {
                let date = date.tomorrow().map_err(|_| ParseError::OutOfRange)?;
                Ok(Self { date, time: Some(Time::MIN), offset })
            }
            Err(_) => Err(ParseError::Impossible),
        }
    }

    /// The instant, in UTC. `zone` stands in for a missing offset.
    pub fn instant(self, zone: &TimeZone) -> Result<DateTime, ParseError> {
        let local = self.date.to_datetime(self.time.ok_or(ParseError::NoTime)?);
        let offset = match self.offset {
            Some(offset) => offset,
            None => match zone.to_ambiguous_timestamp(local).offset() {
                AmbiguousOffset::Unambiguous { offset } => offset.seconds(),
                AmbiguousOffset::Gap { .. } => return Err(ParseError::Skipped),
                AmbiguousOffset::Fold { .. } => return Err(ParseError::Repeated),
            },
        };
        shifted(local, SignedDuration::from_secs((-offset).into()))
    }

    /// An instant, given in UTC, as the clocks of `zone` show it.
    pub fn in_zone(utc: DateTime, zone: &TimeZone) -> Result<Self, ParseError> {
        let offset = zone.to_offset(TimeZone::UTC.to_timestamp(utc).unwrap_or(jiff::Timestamp::MAX)).seconds();
        let local = shifted(utc, SignedDuration::from_secs(offset.into()))?;
        Ok(Self { date: local.date(), time: Some(local.time()), offset: Some(offset) })
    }
}

fn shifted(time: DateTime, by: SignedDuration) -> Result<DateTime, ParseError> {
    time.checked_add(by).ok().filter(|time| time.year() >= 1).ok_or(ParseError::OutOfRange)
}

#[inline]
pub(crate) fn date(year: i32, month: i32, day: i32) -> Result<Date, ParseError> {
    Date::new(year as i16, month as i8, day as i8).ok().filter(|_| year >= 1).ok_or(ParseError::Impossible)
}

/// The bytes that are still to be read.
pub(crate) struct Cursor<'a>(pub &'a [u8]);

impl Cursor<'_> {
    #[inline]
    pub fn take(&mut self, byte: u8) -> bool {
        let found = self.0.first() == Some(&byte);
        self.0 = &self.0[usize::from(found)..];
        found
    }

    #[inline]
    fn expect(&mut self, byte: u8) -> Result<(), ParseError> {
        if self.take(byte) { Ok(()) } else { Err(ParseError::Shape) }
    }

    /// Takes the word, whatever its case.
    #[inline]
    pub fn word(&mut self, word: &str) -> bool {
        let found = self.0.get(..word.len()).is_some_and(|start| start.eq_ignore_ascii_case(word.as_bytes()));
        self.0 = &self.0[if found { word.len() } else { 0 }..];
        found
    }

    /// `most` is at most 9.
    #[inline]
    pub fn number(&mut self, least: usize, most: usize) -> Result<i32, ParseError> {
        let mut value = 0;
        let mut length = 0;
        while let Some(digit @ b'0'..=b'9') = self.0.get(length).filter(|_| length < most) {
            value = value * 10 + i32::from(digit - b'0');
            length += 1;
        }
        self.0 = &self.0[length..];
        if length < least { Err(ParseError::Shape) } else { Ok(value) }
    }

    /// A fraction of a second, in nanoseconds.
    pub fn fraction(&mut self) -> Result<i32, ParseError> {
        let before = self.0.len();
        let value = self.number(1, 9)? * 10_i32.pow((9 + self.0.len() - before) as u32);
        while self.take(b'0') {}
        Ok(value)
    }

    /// `Z`, `+01`, `+0100` or `+01:00`, in seconds.
    pub fn offset(&mut self) -> Result<i32, ParseError> {
        if self.word("Z") {
            return Ok(0);
        }
        let sign = if self.take(b'-') { -1 } else { self.expect(b'+').map(|()| 1)? };
        let hours = self.number(2, 2)?;
        let has_minutes = self.take(b':') || self.0.first().is_some_and(u8::is_ascii_digit);
        let minutes = if has_minutes { self.number(2, 2)? } else { 0 };
        if hours > 18 || minutes > 59 { Err(ParseError::Impossible) } else { Ok(sign * (hours * 60 + minutes) * 60) }
    }

    #[inline]
    pub fn end(&self) -> Result<(), ParseError> {
        if self.0.is_empty() { Ok(()) } else { Err(ParseError::Shape) }
    }
}

/// `2026-03-01`, with or without a time and an offset.
#[inline]
pub(crate) fn iso(text: &str) -> Result<Moment, ParseError> {
    let mut cursor = Cursor(text.as_bytes());
    let year = cursor.number(4, 4)?;
    let month = cursor.expect(b'-').and_then(|()| cursor.number(2, 2))?;
    let day = cursor.expect(b'-').and_then(|()| cursor.number(2, 2))?;
    let mut clock = None;
    let mut offset = None;
    if cursor.word("T") || cursor.take(b' ') {
        let hour = cursor.number(2, 2)?;
        let minute = cursor.expect(b':').and_then(|()| cursor.number(2, 2))?;
        let mut second = 0;
        let mut nanosecond = 0;
        if cursor.take(b':') {
            second = cursor.number(2, 2)?;
            if cursor.take(b'.') || cursor.take(b',') {
                nanosecond = cursor.fraction()?;
            }
        }
        clock = Some([hour, minute, second, nanosecond]);
    }
    if !cursor.0.is_empty() {
        cursor.take(b' ');
        offset = Some(if cursor.word("UTC") { 0 } else { cursor.offset()? });
    }
    // Java adds the zone's name after the offset, which has settled the instant already.
    if !matches!(cursor.0, [b'[', .., b']']) {
        cursor.end()?;
    }
    let date = date(year, month, day)?;
    match clock {
        Some(clock) => Moment::at(date, clock, offset),
        None => Ok(Moment { date, time: None, offset }),
    }
}

/// A count of units since 1970, as an instant in UTC.
pub(crate) fn epoch(text: &str, unit: fn(i64) -> SignedDuration) -> Result<DateTime, ParseError> {
    shifted(civil::datetime(1970, 1, 1, 0, 0, 0, 0), unit(text.parse().map_err(|_| ParseError::Shape)?))
}

/// OData version 2's `/Date(1772353800000)/`, as an instant in UTC.
pub(crate) fn odata(text: &str) -> Result<DateTime, ParseError> {
    let inner = text.strip_prefix("/Date(").and_then(|rest| rest.strip_suffix(")/")).ok_or(ParseError::Shape)?;
    let (millis, offset) = inner.split_at(inner.rfind(['+', '-']).filter(|&at| at > 0).unwrap_or(inner.len()));
    let instant = epoch(millis, SignedDuration::from_millis)?;
    if offset.bytes().skip(1).all(|digit| digit == b'0') { Ok(instant) } else { Err(ParseError::ODataOffset) }
}

/// Appends the last `width` digits of a number that is not negative.
#[inline]
pub(crate) fn push_digits(out: &mut String, value: impl Into<i32>, width: u32) {
    let value = value.into().unsigned_abs();
    for place in (0..width).rev() {
        out.push(char::from(b'0' + (value / 10_u32.pow(place) % 10) as u8));
    }
}

#[inline]
pub(crate) fn push_date(out: &mut String, date: Date) {
    push_digits(out, date.year(), 4);
    for part in [date.month(), date.day()] {
        out.push('-');
        push_digits(out, part, 2);
    }
}

pub(crate) fn push_instant(out: &mut String, utc: DateTime) {
    push_date(out, utc.date());
    for (before, part) in [('T', utc.hour()), (':', utc.minute()), (':', utc.second())] {
        out.push(before);
        push_digits(out, part, 2);
    }
    if utc.subsec_nanosecond() != 0 {
        out.push('.');
        push_digits(out, utc.subsec_nanosecond(), 9);
        out.truncate(out.trim_end_matches('0').len());
    }
    out.push('Z');
}
