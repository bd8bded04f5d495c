//! Between the canonical spelling of values and the spellings that services use.

use std::borrow::Cow;

use bydawn_core::settings::suggestion;
use bydawn_core::target::Fit;
use bydawn_core::{Kind, plain_number, shorten, utc_time};
use jiff::civil::{Date, Time};

/// `text` in the canonical spelling of `kind`, if it means exactly one value of that kind.
///
/// A date and the instant of its midnight in UTC stand for each other, as in services that have only one of the types.
pub fn canonical(kind: Kind, text: &str) -> Option<Cow<'_, str>> {
    let date = || text.parse::<Date>().ok().filter(|_| text.len() == 10);
    Some(match kind {
        Kind::Text | Kind::Json => text.into(),
        Kind::Decimal => plain_number(text)?,
        Kind::Integer => {
            let number = plain_number(text)?;
            if !number.contains('.') {
                return Some(number);
            }
            Some(Kind::Integer.essence(&number)).filter(|whole| !whole.contains('.'))?.to_owned().into()
        }
        Kind::Boolean => match text {
            "true" | "T" => "true".into(),
            "false" | "F" => "false".into(),
            _ => return None,
        },
        Kind::Date if date().is_some() => text.into(),
        Kind::Date => {
            let moment = utc_time(text)?;
            (moment.time() == Time::midnight()).then(|| moment.date().to_string())?.into()
        }
        Kind::Datetime if date().is_some() => format!("{text}T00:00:00Z").into(),
        Kind::Datetime => format!("{}Z", utc_time(text)?).into(),
    })
}

/// Objects to values of the job's kind that a column of the target's kind would refuse or change, and then asks `more`.
pub fn fit(job: Kind, target: Kind, more: Vec<Fit>) -> Option<Fit> {
    let converts = job != target && target != Kind::Text;
    (converts || !more.is_empty()).then(|| {
        Fit::new(move |value| {
            if converts && canonical(target, value).is_none_or(|kept| job == Kind::Text && kept != value) {
                let value = shorten(value, 40);
                let job = job.name();
                let target = target.name();
                return Some(format!(
                    "`{value}` is {job} in the job, and the target's {target} would not keep it as it is; set the field's `type`"
                ));
            }
            more.iter().find_map(|fit| fit.objection(value))
        })
    })
}

/// Objects to a value that is not in a closed list. With a `separator`, a value may name several.
pub fn one_of(allowed: Vec<String>, separator: Option<char>) -> Fit {
    Fit::new(move |value| {
        let unknown = value.split(|c| Some(c) == separator).find(|part| !allowed.iter().any(|known| known == part))?;
        let unknown = shorten(unknown, 40);
        let hint = suggestion(&unknown, allowed.iter().map(String::as_str));
        Some(format!("`{unknown}` is not among the {} values that the target allows{hint}", allowed.len()))
    })
}

/// Objects to an instant with more than `places` decimal places of a second.
pub fn second_places(places: usize) -> Fit {
    Fit::new(move |value| {
        let found = value.split_once('.')?.1.trim_end_matches('Z').len();
        (found > places)
            .then(|| format!("{value} has {found} decimal places of a second, and the target keeps {places}"))
    })
}

pub fn count_significant_digits(number: &str) -> usize {
    number.trim_matches(['-', '0', '.']).bytes().filter(u8::is_ascii_digit).count()
}

/// Objects to a number that a binary float with so many sure digits may round.
pub fn significant_digits(most: usize) -> Fit {
    Fit::new(move |value| {
        let found = count_significant_digits(value);
        (found > most).then(|| format!("{value} has {found} significant digits, and the target keeps {most}"))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_services_send_is_read_exactly() {
        for (kind, sent, meant) in [
            (Kind::Decimal, "1.2345678E7", "12345678"),
            (Kind::Decimal, "1.2345678901E+7", "12345678.901"),
            (Kind::Decimal, "-2.5e-3", "-0.0025"),
            (Kind::Decimal, "5E3", "5000"),
            (Kind::Decimal, "-.50", "-0.50"),
            (Kind::Decimal, "12345678901234567890.123456789", "12345678901234567890.123456789"),
            (Kind::Integer, "640.0", "640"),
            (Kind::Boolean, "T", "true"),
            (Kind::Date, "2026-03-01T00:00:00.000Z", "2026-03-01"),
            (Kind::Datetime, "2026-03-01T08:30:00.000+0000", "2026-03-01T08:30:00Z"),
            (Kind::Datetime, "9999-12-31T23:59:59.000+0000", "9999-12-31T23:59:59Z"),
            (Kind::Datetime, "2026-03-01", "2026-03-01T00:00:00Z"),
        ] {
            assert_eq!(canonical(kind, sent).as_deref(), Some(meant), "{sent}");
        }
    }

    #[test]
    fn nothing_is_rounded_or_cut_to_fit_a_kind() {
        for (kind, text) in [
            (Kind::Integer, "1.5"),
            (Kind::Decimal, "1 OR 1=1"),
            (Kind::Decimal, "1e999999999"),
            (Kind::Decimal, "."),
            (Kind::Date, "2026-03-01T08:30:00Z"),
            (Kind::Datetime, "2026-03-01T08:30:00"),
        ] {
            assert_eq!(canonical(kind, text), None, "{text}");
        }
    }

    #[test]
    fn text_does_not_lose_its_leading_zeros_in_a_number_column() {
        let fit = fit(Kind::Text, Kind::Integer, Vec::new()).unwrap();
        assert_eq!(["7", "007", "seven"].map(|value| fit.objection(value).is_some()), [false, true, true]);
    }
}
