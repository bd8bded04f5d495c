//! Converts between the job's instants and the wall times in a column without a time zone.
//!
//! The rest of the crate reads and writes such a column as if it were in UTC. A wall time is therefore spelt as an
//! instant is, with a `Z` that the database ignores, and is converted only where it enters or leaves a connection.

use bydawn_core::target::Fit;
use bydawn_core::{Kind, utc_time};
use jiff::civil::DateTime;
use jiff::tz::{AmbiguousOffset, Offset, TimeZone};
use jiff::{SignedDuration, Timestamp};

use crate::field::Field;
use crate::fit::objecting;
use crate::schema::Storage;

/// Whether the field puts instants into a column that keeps no zone.
pub fn needs_zone(field: &Field) -> bool {
    field.kind == Kind::Datetime && matches!(field.column.storage, Storage::Timestamp { zoned: false, .. })
}

/// Whether the zone's clocks show UTC all year, under whatever name.
pub fn is_utc(zone: &TimeZone) -> bool {
    zone.to_offset(Timestamp::UNIX_EPOCH) == Offset::UTC && zone.following(Timestamp::UNIX_EPOCH).next().is_none()
}

/// The zone of a write's wall times.
#[derive(Clone)]
pub struct WallClock(TimeZone);

impl WallClock {
    /// `None` for UTC, which needs no conversion.
    pub fn new(zone: &TimeZone) -> Option<Self> {
        (!is_utc(zone)).then(|| Self(zone.clone()))
    }

    /// `None` if the wall time would lie outside the years 1 to 9999.
    pub fn wall_time(&self, instant: &str) -> Option<String> {
        let utc = utc_time(instant)?;
        // The last day of the year 9999, a common spelling of "for ever", is past the greatest timestamp.
        let offset = self.0.to_offset(Offset::UTC.to_timestamp(utc).unwrap_or(Timestamp::MAX));
        shifted(utc, offset)
    }

    /// Of a time that the clocks show twice, the earlier instant. `None` for one that they skip.
    pub fn instant(&self, wall_time: &str) -> Option<String> {
        let wall_time = utc_time(wall_time)?;
        match self.0.to_ambiguous_timestamp(wall_time).offset() {
            AmbiguousOffset::Unambiguous { offset } | AmbiguousOffset::Fold { before: offset, .. } => {
                shifted(wall_time, -offset)
            }
            AmbiguousOffset::Gap { .. } => None,
        }
    }

    /// The instant that is read back after this one was written.
    pub fn read_back(&self, instant: &str) -> Option<String> {
        self.instant(&self.wall_time(instant)?)
    }

    /// A key must also be read back as it was, or else two keys would name one row.
    pub fn fit(&self, is_key: bool) -> Fit {
        let clock = self.clone();
        objecting(move |value| match clock.read_back(value) {
            None => Some("is outside the years 1 to 9999 in the write's `timezone`".into()),
            Some(back) if is_key && !Kind::Datetime.same(&back, value) => Some(
                "is in the hour that the write's `timezone` repeats, so the column cannot tell it from another key"
                    .into(),
            ),
            Some(_) => None,
        })
    }
}

fn shifted(time: DateTime, offset: Offset) -> Option<String> {
    let time = time.checked_add(SignedDuration::from_secs(offset.seconds().into())).ok()?;
    (time.year() >= 1).then(|| format!("{time}Z"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_hours_that_clocks_skip_and_repeat_are_not_guessed() {
        let clock = WallClock::new(&TimeZone::get("Europe/Berlin").unwrap()).unwrap();
        let [first, second] = ["2027-10-31T00:30:00Z", "2027-10-31T01:30:00Z"];
        assert_eq!(clock.wall_time(first).unwrap(), "2027-10-31T02:30:00Z");
        assert_eq!(clock.read_back(second).unwrap(), first);
        assert!(clock.fit(true).objection(first).is_none() && clock.fit(false).objection(second).is_none());
        assert!(clock.fit(true).objection(second).is_some());
        assert_eq!(clock.instant("2027-03-28T02:30:00Z"), None);
        assert_eq!(clock.read_back("9999-12-31T22:59:59Z").unwrap(), "9999-12-31T22:59:59Z");
        assert!(clock.fit(false).objection("9999-12-31T23:59:59Z").is_some());
        assert!(is_utc(&TimeZone::get("Etc/UTC").unwrap()) && !is_utc(&TimeZone::get("Europe/London").unwrap()));
    }
}
