use std::str::FromStr;

use croner::Cron;
use croner::parser::{CronParser, FixedTimeRule, Seconds, Year};
use jiff::civil::{Date, DateTime, Time, date};
use jiff::tz::TimeZone;
use jiff::{SignedDuration, Timestamp};

/// A cron line of five fields that matches at least one date.
#[derive(Clone, Debug, PartialEq)]
pub struct CronLine(pub(crate) Cron);

impl FromStr for CronLine {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        const EXPECTED: &str = r#"expected minute, hour, day, month and weekday, such as "0 1 * * *""#;
        // Quartz counts weekdays from 1, so its lines would be misread by a day.
        if text.split_whitespace().count() > 5 {
            return Err(format!("{EXPECTED}; of a Quartz line, drop the seconds and the year, and name the weekdays"));
        }
        // To cron, a date must fit both day fields if either starts with `*`, as `*/2` does, and else only one.
        let needs_both_days = text.split_whitespace().skip(2).step_by(2).any(|field| field.starts_with('*'));
        let parser = CronParser::builder().seconds(Seconds::Disallowed).year(Year::Disallowed);
        let parser = parser.dom_and_dow(needs_both_days);
        let cron = parser.fixed_time_rule(FixedTimeRule::NoWildcard).build().parse(text.trim());
        let cron = cron.map_err(|error| format!("{EXPECTED} ({error})"))?;
        match cron.find_next_occurrence(&date(2001, 1, 1).at(0, 0, 0, 0), true) {
            Ok(_) => Ok(Self(cron)),
            Err(_) => Err("no date fits this line, so the job would never run".to_owned()),
        }
    }
}

/// Reads `05:30` or `5:30`, with seconds if they are given.
pub fn parse_deadline(text: &str) -> Result<Time, String> {
    let time = ["%H:%M", "%H:%M:%S"].into_iter().find_map(|format| Time::strptime(format, text.trim()).ok());
    time.ok_or_else(|| r#"expected a time of day from "00:00" to "23:59", in the job's time zone"#.to_owned())
}

/// A job's starts and deadlines.
#[derive(Clone, Debug, PartialEq)]
pub struct Timetable {
    pub cron: CronLine,
    pub deadline: Option<Time>,
    pub zone: TimeZone,
}

/// One start, and the time that its run has.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Window {
    pub start: Timestamp,
    /// The date of the start, also after midnight.
    pub night: Date,
    /// When the clock first shows the deadline after the start.
    pub deadline: Option<Timestamp>,
    pub next_start: Timestamp,
}

impl Window {
    /// The time from which no run is started for this window.
    pub fn close(&self) -> Timestamp {
        self.deadline.map_or(self.next_start, |deadline| deadline.min(self.next_start))
    }
}

impl Timetable {
    /// The window of the latest start up to `now`. `None` only beyond the calendar's ends.
    pub fn window(&self, now: Timestamp) -> Option<Window> {
        let now = Timestamp::from_second(now.as_second()).ok()?;
        let start = self.cron.0.find_previous_occurrence(&now.to_zoned_datetime(self.zone.clone()), true).ok()?;
        let next_start = self.cron.0.find_next_occurrence(&start, false).ok()?.timestamp();
        // This is earlier than the start if the clocks skipped it, and may then be on the day before.
        let planned = self.cron.0.find_previous_occurrence(&start.datetime(), true).ok()?;
        let start = start.timestamp();
        let deadline = self.deadline.and_then(|time| self.deadline_after(planned, start, time));
        Some(Window { start, night: planned.date(), deadline, next_start })
    }

    /// A start that a change of the clocks has put at or past its deadline gets as much time as on any other night.
    fn deadline_after(&self, planned: DateTime, start: Timestamp, time: Time) -> Option<Timestamp> {
        let day = if time > planned.time() { planned.date() } else { planned.date().tomorrow().ok()? };
        let on_the_clock = day.to_datetime(time);
        let deadline = self.zone.to_timestamp(on_the_clock).ok()?;
        if deadline > start { Some(deadline) } else { start.checked_add(on_the_clock.duration_since(planned)).ok() }
    }

    /// The window of a run that is started now. Another scheduler's clock may be a little ahead of ours.
    pub fn window_of_run(&self, now: Timestamp) -> Option<Window> {
        self.window(now.checked_add(SignedDuration::from_secs(2)).ok()?)
    }
}
