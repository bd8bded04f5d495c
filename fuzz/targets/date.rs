//! Dates and times. An input is a value and, on a second line, maybe its format.
//!
//! An accepted value reads again as itself, and ISO text means what it means to jiff's parser.
#![no_main]

use std::sync::LazyLock;

use bydawn_core::format::Raw;
use bydawn_fuzz::fields::{Job, ZONE, guess};
use jiff::Timestamp;
use jiff::civil::{Date, DateTime};
use serde_json::json;

const KINDS: [&str; 2] = ["date", "datetime"];

static ISO: LazyLock<[Job; 2]> = LazyLock::new(|| KINDS.map(|kind| Job::field(json!({ "type": kind }))));

libfuzzer_sys::fuzz_target!(|data: &str| {
    let (text, format) = data.split_once('\n').unwrap_or((data, "iso"));
    guess(text);
    let language = ["en", "de", "fr", "pl"][data.len() % 4];
    for (kind, iso) in KINDS.into_iter().zip(&*ISO) {
        let field = json!({ "type": kind, "formats": [format], "two_digit_years_from": 1950, "language": language });
        let declared = [field, json!({ "type": kind, "formats": [format] })].map(|it| Job::load(json!({ "x": it })));
        let values = declared.iter().flatten().map(|job| job.read(Raw::Text(text)));
        for value in values.chain([iso.read(Raw::Text(text)), iso.read(Raw::Date(text))]).flatten() {
            assert_eq!(iso.read(Raw::Text(&value)).as_ref(), Some(&value));
            assert_eq!(value[..10].parse::<Date>().unwrap().to_string(), value[..10]);
        }
    }
    if let (Some(value), Ok(date)) = (ISO[0].read(Raw::Text(text)), text.parse::<Date>()) {
        assert_eq!(value, date.to_string());
    }
    if let (Some(value), Some(instant)) = (ISO[1].read(Raw::Text(text)), instant(text)) {
        assert_eq!(value, instant.to_string());
    }
});

/// The text's own offset counts first, then a zone in brackets, and then the job's zone.
fn instant(text: &str) -> Option<Timestamp> {
    if let Ok(instant) = text.parse() {
        return Some(instant);
    }
    let pieces = jiff::fmt::temporal::Pieces::parse(text).ok().filter(|pieces| pieces.offset().is_none())?;
    let local = DateTime::from_parts(pieces.date(), pieces.time()?);
    let zone = pieces.to_time_zone().ok()?.or_else(|| jiff::tz::TimeZone::get(ZONE).ok())?;
    zone.to_timestamp(local).ok()
}
