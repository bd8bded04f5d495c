//! The section `[incremental]`.

use std::time::Duration;

use bydawn_core::settings::{Mistakes, Period};
use bydawn_core::{Column, Kind, SinceUse};
use bydawn_engine::{Incremental, Stamp};
use jiff::Timestamp;
use jiff::civil::DateTime;
use jiff::tz::TimeZone;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::item::find_field;

const USUAL_OVERLAP: Duration = Duration::from_secs(15 * 60);

/// Asks the source only for what has changed since the last complete run, through `{{since}}`.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
pub(crate) struct IncrementalSettings {
    /// The datetime, date or integer field that tells when a record changed. Its highest value is the watermark.
    /// Default: none, and the watermark is the time at which the run began.
    field: Option<String>,
    /// `{{since}}` for a full read, which must be before every record: an instant, a date or, for an integer field, a
    /// number. Default: `"1970-01-01T00:00:00Z"`, or 0.
    start: Option<TextOrNumber>,
    /// How far before the watermark a read begins, which must outlast the source's longest transaction: a length of
    /// time or, for an integer field, a number. Default: `"15m"`, or 0.
    overlap: Option<TextOrNumber>,
    /// How long after the night of a full read the next is due, such as `"7d"`. Only a full read sees what was deleted.
    /// Default: never.
    full_every: Option<Period>,
}

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(untagged)]
enum TextOrNumber {
    Text(String),
    Number(i64),
}

impl IncrementalSettings {
    /// `job` is the whole file, and the scope of `mistakes` is `[incremental]`.
    pub fn load(self, job: &Value, job_zone: &TimeZone, mistakes: &mut Mistakes) -> Option<Incremental> {
        // The fields are taken as written, so that a source can be checked without them being loaded.
        let written = job["fields"].as_object().into_iter().flatten();
        let kind_of = |field: &Value| Kind::deserialize(&field["type"]).unwrap_or_default();
        let columns: Vec<_> = written.map(|(name, field)| Column::new(name, kind_of(field))).collect();
        let field = match &self.field {
            Some(name) => Some(find_field(&columns, name, &["field"], mistakes)?),
            None => None,
        };
        let own_zone = self.field.as_ref().and_then(|name| job["fields"][name]["timezone"].as_str());
        let zone = own_zone.and_then(|name| TimeZone::get(name).ok()).unwrap_or_else(|| job_zone.clone());
        let (start, overlap) = match field.map_or(Kind::Datetime, |field| columns[field].kind) {
            Kind::Integer => (integer_start(self.start), integer_overlap(self.overlap)),
            Kind::Date | Kind::Datetime => (instant_start(self.start, &zone), instant_overlap(self.overlap)),
            _ => {
                mistakes.note(&["field"], r#"the field must have type = "datetime", "date" or "integer""#);
                return None;
            }
        };
        let (start, overlap) = (mistakes.take(&["start"], start), mistakes.take(&["overlap"], overlap));
        Some(Incremental {
            field,
            start: start?,
            overlap: overlap?,
            full_every: self.full_every.map(|period| period.0),
            zone,
            full_read_is_list: job["item"]["feed"] != "changes",
            row_rules: row_rules(job),
        })
    }
}

/// The filters, and what else can give a row to a record that had none, or take one away.
fn row_rules(job: &Value) -> String {
    let pick = |section: &Value, keys: &[&str]| keys.iter().map(|&key| section[key].clone()).collect::<Value>();
    let lists = job["children"].as_object().into_iter().flatten();
    let lists = lists.map(|(name, list)| (name, pick(list, &["from", "columns", "key", "filter", "remove_if"])));
    let writes = job["target"]["write"].as_array().into_iter().flatten();
    let writes = writes.map(|write| pick(write, &["to", "each", "when", "mode", "locales", "skip_if"]));
    let item = pick(&job["item"], &["key", "locale", "effective_from", "remove_if"]);
    let mut all = json!([job["rules"]["filter"], item, lists.collect::<Value>(), writes.collect::<Value>()]);
    all.sort_all_objects();
    all.to_string()
}

const EXPECTED_NUMBER: &str = "expected a whole number without quotes, since the field is an integer";

fn integer_start(start: Option<TextOrNumber>) -> Result<Stamp, String> {
    match start {
        None => Ok(Stamp::Integer(0)),
        Some(TextOrNumber::Number(number)) => Ok(Stamp::Integer(number)),
        Some(TextOrNumber::Text(_)) => Err(EXPECTED_NUMBER.into()),
    }
}

fn integer_overlap(overlap: Option<TextOrNumber>) -> Result<u64, String> {
    match overlap {
        None => Ok(0),
        Some(TextOrNumber::Number(number)) => number.try_into().map_err(|_| "expected at least 0".into()),
        Some(TextOrNumber::Text(_)) => Err(EXPECTED_NUMBER.into()),
    }
}

fn instant_start(start: Option<TextOrNumber>, zone: &TimeZone) -> Result<Stamp, String> {
    let instant = match start {
        None => Some(Timestamp::UNIX_EPOCH),
        Some(TextOrNumber::Number(_)) => None,
        Some(TextOrNumber::Text(text)) => {
            text.parse().or_else(|_| text.parse::<DateTime>().and_then(|time| zone.to_timestamp(time))).ok()
        }
    };
    let expected = r#"expected a time such as "2000-01-01T00:00:00Z"; a number needs an integer `field`"#;
    instant.map(Stamp::Instant).ok_or_else(|| expected.into())
}

/// In nanoseconds.
fn instant_overlap(overlap: Option<TextOrNumber>) -> Result<u64, String> {
    let overlap = match overlap {
        None => USUAL_OVERLAP,
        Some(TextOrNumber::Number(0)) => Duration::ZERO,
        Some(TextOrNumber::Number(_)) => {
            return Err(r#"expected a length of time such as "15m"; a number needs an integer `field`"#.into());
        }
        Some(TextOrNumber::Text(text)) => text.parse::<Period>()?.0,
    };
    Ok(overlap.as_nanos().try_into().unwrap_or(u64::MAX))
}

/// Notes a source and an `[incremental]` that do not go together. `settings` is `None` if that section has a mistake.
pub(crate) fn check_source(job: &Value, settings: Option<&Incremental>, used: SinceUse, mistakes: &mut Mistakes) {
    let is_integer = settings.is_some_and(|settings| matches!(settings.start, Stamp::Integer(_)));
    match (job["incremental"].is_object(), used) {
        (false, SinceUse::Plain | SinceUse::AsTime) => {
            mistakes.note(&["source"], "`{{since}}` has a value only in a job with an [incremental] section");
        }
        (true, SinceUse::None) => mistakes.note(
            &["incremental"],
            "the source has no `{{since}}`, so it cannot be asked for changes; put that in its address, request or query",
        ),
        (true, SinceUse::AsTime) if is_integer => {
            mistakes.note(&["source"], "`{{since}}` is an integer here, so it takes no pattern and has no local time");
        }
        _ => {}
    }
}
