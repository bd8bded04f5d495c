//! Text with `{{name}}` placeholders: file names, addresses and request bodies.

use std::borrow::Cow;

use bydawn_core::settings::suggestion;
use jiff::SignedDuration;
use jiff::civil::Date;

const DATE_FIELDS: [(&str, &str); 4] = [("yyyy", "%Y"), ("yy", "%y"), ("MM", "%m"), ("dd", "%d")];

#[derive(Clone, Debug)]
pub(crate) struct Template(Vec<Piece>);

#[derive(Clone, Debug)]
enum Piece {
    Text(String),
    Value(String),
    /// `{{night-1:yyyyMMdd}}`
    Night {
        days: i16,
        strftime: String,
    },
}

impl Template {
    /// `{{night}}` is known everywhere, besides `names`.
    pub fn parse(mut text: &str, names: &[&str]) -> Result<Self, String> {
        let mut pieces = Vec::new();
        while let Some((before, rest)) = text.split_once("{{") {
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

    /// How many days before the night its earliest date is, which is zero if none is before it. `None` if it has no date.
    pub fn days_back(&self) -> Option<u16> {
        let days_back = |piece: &Piece| match piece {
            Piece::Night { days, .. } => Some((*days).min(0).unsigned_abs()),
            _ => None,
        };
        self.0.iter().filter_map(days_back).max()
    }

    /// Fills in the values, each passed through `escape`.
    pub fn fill(&self, night: Date, values: &[(&str, &str)], escape: fn(&str) -> String) -> String {
        let filled = self.0.iter().map(|piece| match piece {
            Piece::Text(text) => Cow::from(text),
            Piece::Value(name) => {
                values.iter().find(|(other, _)| other == name).map_or("".into(), |(_, value)| escape(value).into())
            }
            Piece::Night { days, strftime } => {
                let date = night.saturating_add(SignedDuration::from_hours(24 * i64::from(*days)));
                escape(&date.strftime(strftime).to_string()).into()
            }
        });
        filled.collect()
    }
}

fn placeholder(inside: &str, names: &[&str]) -> Result<Piece, String> {
    if names.contains(&inside) {
        return Ok(Piece::Value(inside.into()));
    }
    let (name, pattern) = inside.split_once(':').unwrap_or((inside, "yyyy-MM-dd"));
    let days = match name.replace(' ', "").strip_prefix("night") {
        Some("") => Some(0),
        Some(days) if days.starts_with(['+', '-']) => days.parse().ok(),
        _ => None,
    };
    let Some(days) = days else {
        let known = [names, &["night"]].concat();
        let (list, guess) = (known.join("`, `"), suggestion(name, known.iter().copied()));
        return Err(format!("`{{{{{inside}}}}}` has no value here, where there is `{list}`{guess}"));
    };
    Ok(Piece::Night { days, strftime: strftime(pattern.trim())? })
}

fn strftime(pattern: &str) -> Result<String, String> {
    let mut converted = String::new();
    let characters: Vec<char> = pattern.chars().collect();
    for run in characters.chunk_by(|a, b| a == b).map(String::from_iter) {
        match DATE_FIELDS.iter().find(|(field, _)| *field == run) {
            Some((_, directive)) => converted.push_str(directive),
            None if run.starts_with(char::is_alphabetic) => {
                return Err(format!("`{run}` is no part of a date: write `yyyy`, `yy`, `MM` or `dd`"));
            }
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
        Ok(template.fill(jiff::civil::date(2027, 1, 1), &[("page", "{{night}}")], str::to_owned))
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
    }

    #[test]
    fn a_wrong_placeholder_is_named() {
        assert!(fill("{{pgae}}").unwrap_err().ends_with("did you mean `page`?"));
        assert!(fill("{{night:yyyymmdd}}").unwrap_err().starts_with("`mm` is no part of a date"));
        assert!(fill("{{page").is_err());
    }
}
