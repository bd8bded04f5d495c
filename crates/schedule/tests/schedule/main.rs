//! Timetables and the scheduler, on a clock that the tests turn.

mod nights;
mod timetable;

use bydawn_schedule::{Timetable, parse_deadline};
use jiff::Timestamp;
use jiff::tz::TimeZone;

fn timetable(cron: &str, deadline: Option<&str>, zone: &str) -> Timetable {
    let deadline = deadline.map(|text| parse_deadline(text).unwrap());
    Timetable { cron: cron.parse().unwrap(), deadline, zone: TimeZone::get(zone).unwrap() }
}

/// `03-28 01:00`, in 2027 and UTC.
fn at(text: &str) -> Timestamp {
    format!("2027-{text}Z").parse().unwrap()
}
