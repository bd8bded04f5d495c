use bydawn_schedule::{CronLine, Window, parse_deadline};
use jiff::SignedDuration;

use crate::{at, timetable};

/// The windows that a clock meets in the days from `first`.
fn windows(cron: &str, zone: &str, first: &str, days: i64) -> Vec<Window> {
    let timetable = timetable(cron, Some("05:30"), zone);
    let moments = (0..days * 24 * 12).map(|step| at(first) + SignedDuration::from_mins(5 * step));
    let mut windows: Vec<_> = moments.map(|now| timetable.window(now).unwrap()).collect();
    windows.dedup();
    assert!(windows.windows(2).all(|pair| pair[0].next_start == pair[1].start), "{cron} in {zone}: {windows:?}");
    windows
}

#[test]
fn a_nightly_job_starts_once_on_the_nights_when_the_clocks_change() {
    let changes = [
        ("Europe/Berlin", "03-26 12:00"),
        ("Europe/Berlin", "10-29 12:00"),
        ("America/New_York", "03-12 12:00"),
        ("America/New_York", "11-05 12:00"),
        ("America/Santiago", "04-02 12:00"),
        ("America/Santiago", "09-03 12:00"),
    ];
    for (zone, first) in changes {
        for cron in ["0 0 * * *", "0 1 * * *", "0 2 * * *", "30 2 * * *", "0 3 * * *", "30 23 * * *"] {
            let windows = windows(cron, zone, first, 4);
            let is_daily = windows.windows(2).all(|pair| pair[0].night.tomorrow().unwrap() == pair[1].night);
            assert!(is_daily && windows.len() == 5, "{cron} in {zone}: {windows:?}");
        }
    }
}

#[test]
fn an_hourly_job_also_runs_in_the_repeated_hour() {
    assert_eq!(windows("0 * * * *", "Europe/Berlin", "10-30 12:00", 1).len(), 24);
}

#[test]
fn a_night_that_crosses_midnight_is_one_night() {
    let timetable = timetable("0 23 * * *", Some("5:30"), "Europe/Berlin");
    let window = timetable.window(at("01-11 02:00")).unwrap();
    assert_eq!((window.night.to_string().as_str(), window.deadline), ("2027-01-10", Some(at("01-11 04:30"))));
    assert_eq!(timetable.window_of_run(at("01-10 21:59:59")), Some(window));
}

#[test]
fn lines_that_could_be_misread_are_refused() {
    let objection = |text: &str| text.parse::<CronLine>().unwrap_err();
    assert!(objection("0 0 1 ? * 2").contains("Quartz"));
    assert!(objection("0 1 30 2 *").contains("never run"));
    assert!(["", "0 25 * * *", "1:00", "0 1 * *"].iter().all(|text| objection(text).contains("0 1 * * *")));
    assert!(["@daily", " 0 1 * * MON-FRI ", "0 1 29 2 *"].iter().all(|text| text.parse::<CronLine>().is_ok()));
    assert!(["5:30pm", "24:00", "0530", "05:30+01:00"].iter().all(|text| parse_deadline(text).is_err()));
}

#[test]
fn a_start_that_the_clocks_skip_keeps_its_deadline_and_its_night() {
    for (deadline, expected) in [("03:00", "03-28 01:30"), ("03:15", "03-28 01:15"), ("05:30", "03-28 03:30")] {
        let window = timetable("30 2 * * *", Some(deadline), "Europe/Berlin").window(at("03-28 01:05")).unwrap();
        assert_eq!((window.start, window.deadline), (at("03-28 01:00"), Some(at(expected))), "{deadline}");
    }
    // Here the clocks go from 23:00 to midnight.
    let nights: Vec<_> =
        windows("30 23 * * *", "America/Nuuk", "03-26 12:00", 4).iter().map(|it| it.night.day()).collect();
    assert_eq!(nights, [25, 26, 27, 28, 29]);
}

#[test]
fn two_day_fields_are_joined_as_cron_joins_them() {
    let days = |cron| windows(cron, "UTC", "01-01 00:00", 20)[1..].iter().map(|it| it.night.day()).collect::<Vec<_>>();
    assert_eq!(days("0 1 */2 * MON"), [11]);
    assert_eq!(days("0 1 1-5 * */2"), [2, 3, 5]);
    assert_eq!(days("0 1 13 * MON"), [4, 11, 13, 18]);
    assert_eq!(days("0 1 * * MON"), [4, 11, 18]);
}
