//! The formats of a date or datetime field, and what to say when none of them reads a value.

use std::sync::LazyLock;

use bydawn_core::Kind;
use bydawn_core::settings::suggestion;
use jiff::SignedDuration;
use jiff::civil::{DateTime, Time};
use jiff::tz::TimeZone;

use super::checked::{Checked, has_foreign_digits, invalid, quoted};
use super::language::{LANGUAGES, Language};
use super::moment::{self, Moment, ParseError};
use super::pattern::Pattern;

/// The formats that feeds often use, to propose to those who have not declared theirs.
pub(crate) static USUAL: LazyLock<Vec<Format>> = LazyLock::new(|| {
    let dates = "dd/MM/yyyy|MM/dd/yyyy|dd.MM.yyyy|dd-MM-yyyy|MM-dd-yyyy|yyyy/MM/dd".split('|');
    let times = ["", " HH:mm", " HH:mm:ss", " h:mm a", " h:mm:ss a"];
    let others = "yyyyMMdd|yyyyMMddHHmmss|yyyy.MM.dd|d MMM yyyy|dd-MMM-yyyy|MMM d, yyyy|odata".split('|');
    let names = dates.flat_map(|date| times.map(|time| format!("{date}{time}"))).chain(others.map(String::from));
    std::iter::once("iso".into()).chain(names).filter_map(|name| Format::new(&name, None).ok()).collect()
});

#[derive(Clone, Debug)]
enum Shape {
    Iso,
    OData,
    Epoch(fn(i64) -> SignedDuration),
    Pattern(Pattern),
}

#[derive(Clone, Debug)]
pub(crate) struct Format {
    pub name: String,
    shape: Shape,
}

impl Format {
    pub fn new(name: &str, two_digit_years_from: Option<u16>) -> Result<Self, String> {
        let shape = match name.to_ascii_lowercase().as_str() {
            "iso" => Shape::Iso,
            "odata" => Shape::OData,
            "epoch_seconds" => Shape::Epoch(SignedDuration::from_secs),
            "epoch_millis" => Shape::Epoch(SignedDuration::from_millis),
            _ => Shape::Pattern(Pattern::for_reading(name, two_digit_years_from).map_err(|objection| {
                objection + &suggestion(name, ["iso", "odata", "epoch_seconds", "epoch_millis"])
            })?),
        };
        Ok(Self { name: name.into(), shape })
    }

    /// The same format, with the names of months and weekdays in `language`.
    pub fn in_language(mut self, language: &'static Language) -> Self {
        if let Shape::Pattern(pattern) = &mut self.shape {
            pattern.language = language;
        }
        self
    }

    /// A count since 1970 has no calendar date of its own, and takes that of `calendar`.
    #[inline]
    pub fn read(&self, text: &str, calendar: &TimeZone) -> Result<Moment, ParseError> {
        match &self.shape {
            Shape::Iso => moment::iso(text),
            Shape::Pattern(pattern) => pattern.read(text),
            Shape::OData => Moment::in_zone(moment::odata(text)?, calendar),
            Shape::Epoch(unit) => Moment::in_zone(moment::epoch(text, *unit)?, calendar),
        }
    }
}

/// The spelling of a date or datetime field.
#[derive(Debug)]
pub(crate) struct Dates {
    pub kind: Kind,
    pub formats: Vec<Format>,
    /// The zone of times without an offset.
    pub zone: TimeZone,
    /// The zone in which a count since 1970 becomes a date.
    pub calendar: TimeZone,
}

impl Dates {
    pub fn standard(kind: Kind, zone: &TimeZone) -> Self {
        let formats = vec![Format { name: "iso".into(), shape: Shape::Iso }];
        Self { kind, formats, zone: zone.clone(), calendar: TimeZone::UTC }
    }

    #[inline]
    pub fn read(&self, text: &str, out: &mut String) -> Checked<()> {
        self.value(text).map(|value| self.push(value, out))
    }

    /// Reads a spreadsheet's date cell, which shows midnight as a plain date.
    pub fn read_native(&self, text: &str, out: &mut String) -> Checked<()> {
        let moment = moment::iso(text).map(|moment| Moment { time: moment.time.or(Some(Time::MIN)), ..moment });
        let value = moment.and_then(|moment| self.settle(moment)).or_else(|error| self.refuse(text, error))?;
        self.push(value, out);
        Ok(())
    }

    /// A date at midnight, or an instant in UTC.
    #[inline]
    pub fn value(&self, text: &str) -> Checked<DateTime> {
        let mut found = None;
        let mut nearest = ParseError::Shape;
        for format in &self.formats {
            match (format.read(text, &self.calendar).and_then(|moment| self.settle(moment)), found) {
                (Ok(value), None) => found = Some((value, format)),
                (Ok(value), Some(first)) if value != first.0 => return self.disagree(text, [first, (value, format)]),
                (Ok(_), Some(_)) => {}
                (Err(error @ (ParseError::Skipped | ParseError::Repeated)), _) => return self.refuse(text, error),
                (Err(error), _) => nearest = nearest.max(error),
            }
        }
        found.map_or_else(|| self.refuse(text, nearest), |(value, _)| Ok(value))
    }

    #[inline]
    fn settle(&self, moment: Moment) -> Result<DateTime, ParseError> {
        if self.kind == Kind::Date { Ok(moment.date.into()) } else { moment.instant(&self.zone) }
    }

    #[inline]
    fn push(&self, value: DateTime, out: &mut String) {
        if self.kind == Kind::Date { moment::push_date(out, value.date()) } else { moment::push_instant(out, value) }
    }

    fn reading(&self, value: DateTime, format: &Format) -> String {
        let mut text = String::new();
        self.push(value, &mut text);
        format!("{text} as \"{}\"", format.name)
    }

    #[cold]
    fn disagree<T>(&self, text: &str, readings: [(DateTime, &Format); 2]) -> Checked<T> {
        let [first, second] = readings.map(|(value, format)| self.reading(value, format));
        invalid("ambiguous", format!("{} is {first} but {second}; keep only one of them in `formats`", quoted(text)))
    }

    #[cold]
    fn refuse<T>(&self, text: &str, error: ParseError) -> Checked<T> {
        let code = if self.kind == Kind::Date { "not_date" } else { "not_datetime" };
        let shown = quoted(text);
        let zone = self.zone.iana_name().unwrap_or("the time zone");
        let mend = "the feed must give an offset, or the field another `timezone`";
        match error {
            ParseError::Skipped => invalid(code, format!("the clocks of {zone} skipped {shown}; {mend}")),
            ParseError::Repeated => invalid("ambiguous", format!("the clocks of {zone} showed {shown} twice; {mend}")),
            ParseError::ODataOffset => {
                invalid("ambiguous", format!("services differ on what the offset in {shown} means; ask for UTC"))
            }
            ParseError::OutOfRange => {
                let advice = "list it in `null_values`, or have `map` replace it with a time in UTC";
                invalid(code, format!("{shown} is out of range, as it leaves the years 1 to 9999 in UTC; {advice}"))
            }
            ParseError::NoTime => {
                let advice = r#"use `type = "date"`, or add "yyyy-MM-dd" to `formats` for the start of the day"#;
                invalid(code, format!("{shown} has no time; {advice}"))
            }
            ParseError::Shape | ParseError::Impossible => {
                let names: Vec<_> = self.formats.iter().map(|format| format.name.as_str()).collect();
                let fault =
                    if error == ParseError::Shape { "is not written as" } else { "does not exist when read as" };
                invalid(code, format!("{shown} {fault} {}{}", names.join(" or "), self.advice(text)))
            }
        }
    }

    /// Whether listing `other` too would make dates ambiguous, as `MM/dd/yyyy` does beside `dd/MM/yyyy`.
    fn is_contradicted_by(&self, other: &Format) -> bool {
        let Shape::Pattern(pattern) = &other.shape else { return false };
        let probe = Moment { date: jiff::civil::date(2001, 2, 3), time: None, offset: None };
        let mut text = String::new();
        pattern.write(probe, &mut text);
        let mut readings = self.formats.iter().filter_map(|format| format.read(&text, &self.calendar).ok());
        readings.any(|moment| moment.date != probe.date)
    }

    /// A language in which one of the field's formats reads the text.
    fn language_of(&self, text: &str) -> Option<&'static Language> {
        let reads = |format: &Format, language| format.clone().in_language(language).read(text, &self.calendar).is_ok();
        let has_name = text.contains(char::is_alphabetic);
        LANGUAGES.iter().find(|&language| has_name && self.formats.iter().any(|format| reads(format, language)))
    }

    fn advice(&self, text: &str) -> String {
        let read = |format| self.settle(Format::read(format, text, &self.calendar).ok()?).ok();
        let fitting: Vec<_> = USUAL.iter().filter_map(|format| Some((read(format)?, format))).collect();
        let readings: Vec<_> = fitting.iter().map(|(value, format)| self.reading(*value, format)).collect();
        let groups: Vec<_> = text.split(' ').next().unwrap_or_default().split(['/', '.', '-']).collect();
        if let Some(language) = self.language_of(text) {
            format!("; `language = \"{}\"` reads its names", language.tag)
        } else if !fitting.is_empty() && fitting.iter().all(|(_, format)| self.is_contradicted_by(format)) {
            "; its day and month seem to be the other way round. Have it mended at the source: \
             a format for each order would make other dates ambiguous"
                .into()
        } else if !readings.is_empty() {
            format!("; it would be {}: list the one that the feed uses in `formats`", readings.join(", or "))
        } else if has_foreign_digits(text) {
            "; only the digits 0 to 9 are read".into()
        } else if text.bytes().all(|letter| !matches!(letter, b'1'..=b'9')) {
            "; if it stands for no date, list it in `null_values`".into()
        } else if groups.len() == 3 && groups.iter().all(|group| group.len() < 4) {
            "; a two-digit year needs `yy` in `formats`, and `two_digit_years_from`".into()
        } else if text.parse().is_ok_and(|days: f64| (10_000.0..100_000.0).contains(&days)) {
            "; it may be a spreadsheet's count of days: format the column as dates there".into()
        } else {
            String::new()
        }
    }
}
