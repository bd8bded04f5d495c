//! Text with `{{name}}` placeholders: file names, addresses, request bodies and queries.

use std::borrow::Cow;

use jiff::civil::Date;
use jiff::tz::TimeZone;
use jiff::{SignedDuration, ZonedDateTime};

use crate::settings::suggestion;
use crate::since::{Since, SinceUse};

type Fields = [(&'static str, &'static str)];
const DATE_FIELDS: &Fields = &[("yyyy", "%Y"), ("yy", "%y"), ("MM", "%m"), ("dd", "%d")];
const TIME_FIELDS: &Fields =
    &[("HH", "%H"), ("mm", "%M"), ("ss", "%S"), ("SSS", "%3f"), ("SSSSSS", "%6f"), ("XXX", "%:z"), ("T", "T")];

/// The values of the placeholders that are known everywhere. Without `since`, its placeholders are left empty.
#[derive(Clone, Copy, Debug)]
pub struct When<'a> {
    pub night: Date,
    pub since: Option<&'a Since>,
}

impl From<Date> for When<'_> {
    fn from(night: Date) -> Self {
        Self { night, since: None }
    }
}

#[derive(Clone, Debug)]
pub struct Template(Vec<Piece>);

#[derive(Clone, Debug)]
enum Piece {
    Text(String),
    Value(String),
    /// `{{night-1:yyyyMMdd}}`
    Night {
        days: i16,
        strftime: String,
    },
    /// `{{since}}`
    Since,
    /// `{{since:yyyyMMdd}}`, `{{since.local}}`
    SinceAs(TimeForm),
}

/// How an instant is written. What is finer than the form is cut off, so the result is never later than the instant.
#[derive(Clone, Debug)]
enum TimeForm {
    Utc { strftime: String },
    Local { strftime: String },
    EpochSeconds,
    EpochMillis,
}

impl TimeForm {
    fn write(&self, instant: &ZonedDateTime) -> String {
        match self {
            Self::Utc { strftime } => instant.with_time_zone(TimeZone::UTC).strftime(strftime).to_string(),
            Self::Local { strftime } => instant.strftime(strftime).to_string(),
            Self::EpochSeconds => instant.timestamp().as_second().to_string(),
            Self::EpochMillis => instant.timestamp().as_millisecond().to_string(),
        }
    }
}

/// A stretch of a filled template, for a source that binds values or spells `{{since}}` in its own way.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Filled<'a> {
    /// The template's own text.
    Text(&'a str),
    /// A plain `{{since}}`.
    Since(&'a Since),
    /// The value of any other placeholder, not yet escaped.
    Value(Cow<'a, str>),
}

impl Template {
    /// `{{night}}` and `{{since}}` are known everywhere, besides `names`, which go first. `{{{{` stands for `{{`.
    pub fn parse(mut text: &str, names: &[&str]) -> Result<Self, String> {
        let mut pieces = Vec::new();
        while let Some((before, rest)) = text.split_once("{{") {
            if let Some(after) = rest.strip_prefix("{{") {
                pieces.push(Piece::Text(format!("{before}{{{{")));
                text = after;
                continue;
            }
            let (inside, after) = rest.split_once("}}").ok_or("a `{{` is not closed by `}}`")?;
            pieces.extend([Piece::Text(before.into()), placeholder(inside.trim(), names)?]);
            text = after;
        }
        pieces.push(Piece::Text(text.into()));
        Ok(Self(pieces))
    }

    pub fn uses(&self, name: &str) -> bool {
        self.0.iter().any(|piece| matches!(piece, Piece::Value(used) if used == name))
    }

    pub fn uses_night(&self) -> bool {
        self.0.iter().any(|piece| matches!(piece, Piece::Night { .. }))
    }

    pub fn since_use(&self) -> SinceUse {
        let of_piece = |piece: &Piece| match piece {
            Piece::Since => SinceUse::Plain,
            Piece::SinceAs(_) => SinceUse::AsTime,
            _ => SinceUse::None,
        };
        self.0.iter().map(of_piece).max().unwrap_or_default()
    }

    /// How many days before the night its earliest date is, which is zero if none is before it. `None` if it has no date.
    pub fn days_back(&self) -> Option<u16> {
        let days_back = |piece: &Piece| match piece {
            Piece::Night { days, .. } => Some((*days).min(0).unsigned_abs()),
            _ => None,
        };
        self.0.iter().filter_map(days_back).max()
    }

    /// Fills in the values, each passed through `escape`.
    pub fn fill(&self, when: When<'_>, values: &[(&str, &str)], escape: fn(&str) -> String) -> String {
        let escaped = self.filled(when, values).map(|stretch| match stretch {
            Filled::Text(text) => Cow::from(text),
            Filled::Since(since) => escape(&since.to_string()).into(),
            Filled::Value(value) => escape(&value).into(),
        });
        escaped.collect()
    }

    /// The template's text and its placeholders' values, in order.
    pub fn filled<'a>(&'a self, when: When<'a>, values: &'a [(&'a str, &'a str)]) -> impl Iterator<Item = Filled<'a>> {
        self.0.iter().map(move |piece| match (piece, when.since) {
            (Piece::Text(text), _) => Filled::Text(text),
            (Piece::Value(name), _) => {
                let value = values.iter().find(|(other, _)| other == name).map_or("", |(_, value)| value);
                Filled::Value(value.into())
            }
            (Piece::Night { days, strftime }, _) => {
                let date = when.night.saturating_add(SignedDuration::from_hours(24 * i64::from(*days)));
                Filled::Value(date.strftime(strftime).to_string().into())
            }
            (Piece::SinceAs(form), Some(Since::Instant(instant))) => Filled::Value(form.write(instant).into()),
            (Piece::Since | Piece::SinceAs(_), Some(since)) => Filled::Since(since),
            (Piece::Since | Piece::SinceAs(_), None) => Filled::Value("".into()),
        })
    }
}

fn placeholder(inside: &str, names: &[&str]) -> Result<Piece, String> {
    if names.contains(&inside) {
        return Ok(Piece::Value(inside.into()));
    }
    let (name, pattern) = match inside.split_once(':') {
        Some((name, pattern)) => (name.trim(), Some(pattern.trim())),
        None => (inside, None),
    };
    let form = match (name, pattern) {
        ("since", None) => return Ok(Piece::Since),
        ("since" | "since.local", Some("epoch_seconds")) => TimeForm::EpochSeconds,
        ("since" | "since.local", Some("epoch_millis")) => TimeForm::EpochMillis,
        ("since", Some(pattern)) => TimeForm::Utc { strftime: time_strftime(pattern)? },
        ("since.local", Some(pattern)) => TimeForm::Local { strftime: time_strftime(pattern)? },
        ("since.local", None) => TimeForm::Local { strftime: "%Y-%m-%dT%H:%M:%S%.f".into() },
        _ => {
            let Some(days) = days_after_night(name) else {
                let known = [names, &["night", "since"]].concat();
                let (list, guess) = (known.join("`, `"), suggestion(name, known.iter().copied()));
                return Err(format!("`{{{{{inside}}}}}` has no value here, where there is `{list}`{guess}"));
            };
            return Ok(Piece::Night { days, strftime: date_strftime(pattern.unwrap_or("yyyy-MM-dd"))? });
        }
    };
    Ok(Piece::SinceAs(form))
}

/// The offset in `night`, `night-1` or `night+7`.
fn days_after_night(name: &str) -> Option<i16> {
    match name.replace(' ', "").strip_prefix("night")? {
        "" => Some(0),
        days if days.starts_with(['+', '-']) => days.parse().ok(),
        _ => None,
    }
}

fn date_strftime(pattern: &str) -> Result<String, String> {
    strftime(pattern, DATE_FIELDS)
        .map_err(|run| format!("`{run}` is no part of a date: write `yyyy`, `yy`, `MM` or `dd`"))
}

/// Text between single quotes stands for itself, as in the patterns of fields.
fn time_strftime(pattern: &str) -> Result<String, String> {
    if !pattern.matches('\'').count().is_multiple_of(2) {
        return Err(format!("a quote in `{pattern}` is not closed"));
    }
    let fields = [DATE_FIELDS, TIME_FIELDS].concat();
    let convert = |(n, stretch): (usize, &str)| match n % 2 {
        0 => strftime(stretch, &fields),
        _ => Ok(stretch.replace('%', "%%")),
    };
    pattern.split('\'').enumerate().map(convert).collect::<Result<_, _>>().map_err(|run| {
        format!(
            "`{run}` is no part of a time: write `yyyy`, `yy`, `MM`, `dd`, `HH`, `mm`, `ss`, `SSS`, `SSSSSS` or `XXX`, \
             and other letters in quotes, as in `'Z'`"
        )
    })
}

/// Fails with the first run of letters that is none of the `fields`.
fn strftime(pattern: &str, fields: &Fields) -> Result<String, String> {
    let mut converted = String::new();
    let characters: Vec<char> = pattern.chars().collect();
    for run in characters.chunk_by(|a, b| a == b).map(String::from_iter) {
        match fields.iter().find(|(field, _)| *field == run) {
            Some((_, directive)) => converted.push_str(directive),
            None if run.starts_with(char::is_alphabetic) => return Err(run),
            None => converted.push_str(&run.replace('%', "%%")),
        }
    }
    Ok(converted)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn fill(text: &str) -> Result<String, String> {
        let template = Template::parse(text, &["page"])?;
        Ok(template.fill(jiff::civil::date(2027, 1, 1).into(), &[("page", "{{night}}")], str::to_owned))
    }

    #[test]
    fn the_night_is_written_as_asked() {
        assert_eq!(
            fill("{{night}} {{ night-1 : dd.MM.yy }} {{night:yyyyMMdd%}}").unwrap(),
            "2027-01-01 31.12.26 20270101%"
        );
    }

    #[test]
    fn a_value_is_not_read_as_a_template() {
        assert_eq!(fill("<{{page}}>").unwrap(), "<{{night}}>");
        assert_eq!(fill("{{{{.Name}} {{night:yy}}").unwrap(), "{{.Name}} 27");
    }

    #[test]
    fn a_wrong_placeholder_is_named() {
        assert!(fill("{{pgae}}").unwrap_err().ends_with("did you mean `page`?"));
        assert!(fill("{{night:yyyymmdd}}").unwrap_err().starts_with("`mm` is no part of a date"));
        assert!(fill("{{page").is_err());
    }

    fn fill_since(text: &str, since: &Since) -> String {
        let when = When { night: Date::ZERO, since: Some(since) };
        Template::parse(text, &[]).unwrap().fill(when, &[], str::to_owned)
    }

    #[test]
    fn since_is_in_utc_unless_local_time_is_asked_for() {
        let since = Since::Instant("2027-01-01T00:30:05.000250+01:00[+01:00]".parse().unwrap());
        for (text, filled) in [
            ("{{since}}", "2026-12-31T23:30:05.00025Z"),
            ("{{since:yyyyMMdd HH:mm}}", "20261231 23:30"),
            ("{{since:yyyy-MM-dd'T'HH:mm:ss.SSS'Z'}}", "2026-12-31T23:30:05.000Z"),
            ("{{since:yyyy-MM-ddTHH:mm:ss.SSSSSSXXX}}", "2026-12-31T23:30:05.000250+00:00"),
            ("{{since:epoch_seconds}} {{since:epoch_millis}}", "1798759805 1798759805000"),
            ("{{since.local}}", "2027-01-01T00:30:05.00025"),
            ("{{since.local:dd.MM.yy HHXXX}}", "01.01.27 00+01:00"),
        ] {
            assert_eq!(fill_since(text, &since), filled);
        }
        assert_eq!(fill_since("{{ since }}", &Since::Integer(-7)), "-7");
    }

    #[test]
    fn the_use_of_since_is_told() {
        let used = |text| Template::parse(text, &[]).unwrap().since_use();
        let uses = ["{{night}}", "{{since}}", "{{since}}{{since:yy}}", "{{since.local}}"].map(used);
        assert_eq!(uses, [SinceUse::None, SinceUse::Plain, SinceUse::AsTime, SinceUse::AsTime]);
        assert!(fill("{{since:hh}}").unwrap_err().starts_with("`hh` is no part of a time"));
        assert!(fill("{{night:HH}}").unwrap_err().starts_with("`HH` is no part of a date"));
    }
}
