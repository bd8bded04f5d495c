//! A timetable as plain sets of times, to be given to another scheduler, since schedulers read cron lines differently.

use std::collections::BTreeSet;
use std::iter::successors;

use jiff::civil::{DateTime, date};
use jiff::{SignedDuration, Timestamp};

use crate::Timetable;

const STARTS_IN_A_PASS: usize = 4;

/// The clock times that match all five sets, and the `extra` moments. They include every start of the timetable. For an
/// unusual cron line, such as one for the last day of the month, they include other times too.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Calendar {
    pub minutes: BTreeSet<i8>,
    pub hours: BTreeSet<i8>,
    pub days: BTreeSet<i8>,
    pub months: BTreeSet<i8>,
    /// Sunday is 0.
    pub weekdays: BTreeSet<i8>,
    /// The starts at the next ten years' changes of the clocks, where schedulers differ: the one that stands in for
    /// a skipped time, and the first few of each pass through a repeated hour.
    pub extra: Vec<Timestamp>,
}

impl Timetable {
    pub fn calendar(&self, now: Timestamp) -> Calendar {
        let from = |time: DateTime| self.cron.0.find_next_occurrence(&time, true).ok();
        let mut calendar = Calendar::default();
        // Weekdays and leap years come round together every 28 years.
        let first = from(date(2001, 1, 1).at(0, 0, 0, 0));
        let days = successors(first, |start| from(start.date().tomorrow().ok()?.at(0, 0, 0, 0)));
        for day in days.take_while(|day| day.year() < 2029) {
            calendar.days.insert(day.day());
            calendar.months.insert(day.month());
            calendar.weekdays.insert(day.weekday().to_sunday_zero_offset());
            if (calendar.days.len(), calendar.months.len(), calendar.weekdays.len()) == (31, 12, 7) {
                break;
            }
        }
        let times = successors(first, |start| self.cron.0.find_next_occurrence(start, false).ok());
        for time in times.take_while(|time| Some(time.date()) == first.map(|first| first.date())) {
            calendar.hours.insert(time.hour());
            calendar.minutes.insert(time.minute());
        }
        let is_near = |time: &Timestamp| time.duration_since(now) < SignedDuration::from_hours(10 * 366 * 24);
        let second = SignedDuration::from_secs(1);
        for change in self.zone.following(now).map(|change| change.timestamp()).take_while(is_near) {
            let set_back = self.zone.to_offset(change - second).duration_since(self.zone.to_offset(change));
            for (from, until) in [(change - set_back, change), (change, change + set_back.max(second))] {
                let starts = successors(Some(from - second), |time| Some(self.window(*time)?.next_start)).skip(1);
                calendar.extra.extend(starts.take_while(|start| *start < until).take(STARTS_IN_A_PASS));
            }
        }
        calendar
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn timetable(line: &str, zone: &str) -> Timetable {
        Timetable { cron: line.parse().unwrap(), deadline: None, zone: jiff::tz::TimeZone::get(zone).unwrap() }
    }

    /// As a scheduler would that never matches a time which the clocks skip or repeat.
    fn matches(calendar: &Calendar, zone: &jiff::tz::TimeZone, start: Timestamp) -> bool {
        let time = zone.to_datetime(start);
        let sets = [&calendar.minutes, &calendar.hours, &calendar.days, &calendar.months, &calendar.weekdays];
        let fields = [time.minute(), time.hour(), time.day(), time.month(), time.weekday().to_sunday_zero_offset()];
        let is_plain = !zone.to_ambiguous_timestamp(time).is_ambiguous();
        is_plain && sets.iter().zip(fields).all(|(set, field)| set.contains(&field)) || calendar.extra.contains(&start)
    }

    #[test]
    fn every_start_of_a_year_is_in_the_calendar() {
        let now: Timestamp = "2027-01-01T00:00Z".parse().unwrap();
        for zone in ["UTC", "Europe/Berlin", "America/Santiago", "Australia/Lord_Howe"] {
            for line in [
                "30 2 * * *",
                "15 0,2 * * SUN",
                "0 1 L * *",
                "0 6 13 * FRI",
                "20 */5 * 3,9,10 *",
                "*/15 23,1,2 * 4,10 SAT,SUN",
                "@weekly",
            ] {
                let timetable = timetable(line, zone);
                let calendar = timetable.calendar(now);
                let starts = successors(Some(now), |start| Some(timetable.window(*start)?.next_start)).skip(1);
                for start in starts.take_while(|start| start.duration_since(now).as_hours() < 366 * 24) {
                    assert!(matches(&calendar, &timetable.zone, start), "{line} in {zone}: {start}");
                }
            }
        }
    }

    #[test]
    fn a_usual_line_has_no_other_times() {
        let calendar = timetable("30 2 * * SUN,SAT", "Europe/Berlin").calendar("2027-01-01T00:00Z".parse().unwrap());
        assert_eq!([calendar.minutes, calendar.hours, calendar.weekdays], [[30].into(), [2].into(), [0, 6].into()]);
        let first_year = ["2027-03-28T01:00Z", "2027-10-31T00:30Z"].map(|time| time.parse::<Timestamp>().unwrap());
        assert_eq!((&calendar.extra[..2], calendar.extra.len()), (&first_year[..], 20));
    }
}
