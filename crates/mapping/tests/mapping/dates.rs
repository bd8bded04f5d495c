use bydawn_core::format::Raw;
use jiff::civil::date;
use jiff::{Timestamp, ToSpan};

use crate::job::Job;

fn formats(kind: &str, formats: &str) -> Job {
    Job::field(&format!("type = '{kind}', formats = [{formats}]"))
}

#[test]
fn a_date_is_the_calendar_date_as_written() {
    let job = formats("date", "'iso', 'dd/MM/yyyy'");
    let same =
        ["2026-03-01T23:30:00.000-05:00", "2026-03-01T00:15:00+09:00", "2026-03-01+01:00", "01/03/2026", "1/3/2026"];
    job.reads(&same.map(|text| (text, "2026-03-01")));
    let bad = ["31/02/2026", "12/25/2026", "1/2/26", "2026-03-01T25:00", "2026-03-01x", "0000-01-01", "2026-3-1"];
    job.reads(&bad.map(|text| (text, "!not_date")));
}

#[test]
fn formats_that_disagree_make_a_value_invalid() {
    let job = formats("date", "'dd/MM/yyyy', 'MM/dd/yyyy'");
    job.reads(&[("03/04/2026", "!ambiguous"), ("04/04/2026", "2026-04-04"), ("12/25/2026", "2026-12-25")]);
}

#[test]
fn patterns_take_names_quotes_and_offsets() {
    for (pattern, text, expected) in [
        ("d MMMM yyyy", "1 march 2026", "2026-02-28T23:00:00Z"),
        ("EEE, dd-MMM-yyyy HH:mm Z", "Sun, 01-MAR-2026 08:30 -0130", "2026-03-01T10:00:00Z"),
        ("EEE, dd-MMM-yyyy", "Mon, 01-Mar-2026", "!not_datetime"),
        ("M/d/yyyy h:mm a", "7/4/2026 12:05 AM", "2026-07-03T22:05:00Z"),
        ("yyyy-MM-dd'T'HH:mm:ss.SSSXXX", "2026-03-01T08:30:00.120Z", "2026-03-01T08:30:00.12Z"),
        ("yyyyMMddHHmmss", "20260301083000", "2026-03-01T07:30:00Z"),
        ("yyyyMMddHHmmssSSS", "20260301083000050", "2026-03-01T07:30:00.05Z"),
        ("yyyyMMdd", "2026031", "!not_datetime"),
        ("yyyy年M月d日", "2026年3月2日", "2026-03-01T23:00:00Z"),
    ] {
        formats("datetime", &format!("\"{pattern}\"")).reads(&[(text, expected)]);
    }
}

#[test]
fn two_digit_years_follow_the_declared_century() {
    let job = Job::field("type = 'date', formats = ['dd.MM.yy'], two_digit_years_from = 1950");
    job.reads(&[("01.02.50", "1950-02-01"), ("01.02.49", "2049-02-01")]);
}

#[test]
fn a_local_time_is_never_guessed() {
    Job::field("type = 'datetime'").reads(&[
        ("2026-07-01 12:00", "2026-07-01T10:00:00Z"),
        ("2026-03-29T02:30:00", "!not_datetime"),
        ("2026-10-25T02:30:00", "!ambiguous"),
        ("2026-10-25T02:30:00+01:00[Europe/Berlin]", "2026-10-25T01:30:00Z"),
        ("2026-10-25T12:30:00[Asia/Tokyo]", "!not_datetime"),
        ("2026-03-01", "!not_datetime"),
        ("2026-03-01T00:00:00.0000000001Z", "!not_datetime"),
        ("9999-12-31T23:59:59Z", "9999-12-31T23:59:59Z"),
    ]);
    Job::field("type = 'datetime', timezone = 'Asia/Tokyo'").reads(&[("2026-03-29T02:30", "2026-03-28T17:30:00Z")]);
}

#[test]
fn counts_since_1970_are_read_when_declared() {
    formats("date", "'odata'").reads(&[
        ("/Date(1772323200000)/", "2026-03-01"),
        ("/Date(-86400000+0000)/", "1969-12-31"),
        ("/Date(253402214400000)/", "9999-12-31"),
        ("/Date(1772323200000+0060)/", "!ambiguous"),
    ]);
    assert_eq!(formats("datetime", "'epoch_millis'").read(Raw::Number("1772353800500")), "2026-03-01T08:30:00.5Z");
    formats("date", "'epoch_seconds'").reads(&[("1772319600", "2026-02-28"), ("1772353800500", "!not_date")]);
    Job::field("type = 'date', formats = ['epoch_seconds'], timezone = 'Europe/Berlin'")
        .reads(&[("1772319600", "2026-03-01")]);
}

#[test]
fn formats_do_not_apply_to_a_spreadsheet_date() {
    assert_eq!(formats("date", "'dd/MM/yyyy'").read(Raw::Date("2026-03-01T08:30:00")), "2026-03-01");
    assert_eq!(formats("datetime", "'dd/MM/yyyy'").read(Raw::Date("2026-03-02")), "2026-03-01T23:00:00Z");
}

#[test]
fn a_refusal_names_the_formats_that_would_read_the_value() {
    let job = Job::field("type = 'date'");
    job.advises("03/04/2026", r#"2026-04-03 as "dd/MM/yyyy", or 2026-03-04 as "MM/dd/yyyy""#);
    job.advises("00000000", "`null_values`");
    job.advises("２０２６-０３-１４", "the digits 0 to 9");
    job.advises("46095", "a spreadsheet's count of days");
    job.advises("3/4/26", "`two_digit_years_from`");
}

#[test]
fn a_fraction_of_a_second_is_past_a_whole_one() {
    let job = Job::field("type = 'datetime', max = '2026-03-01T00:00:00Z'");
    job.reads(&[("2026-03-01T00:00:00.5Z", "!range"), ("2026-03-01T01:00", "2026-03-01T00:00:00Z")]);
}

#[test]
fn dates_and_instants_come_back_from_every_spelling() {
    let mut random = fastrand::Rng::with_seed(2);
    for (pattern, written) in
        [("iso", "%F"), ("yyyyMMdd", "%Y%m%d"), ("M/d/yyyy", "%-m/%-d/%Y"), ("d MMM yyyy", "%d %B %Y")]
    {
        let job = formats("date", &format!("'{pattern}'"));
        for _ in 0..2000 {
            let day = date(1000, 1, 1) + random.i32(0..3_200_000).days();
            assert_eq!(job.read(Raw::Text(&day.strftime(written).to_string())), day.to_string());
        }
    }
    let job = Job::field("type = 'datetime'");
    for _ in 0..2000 {
        let instant = Timestamp::from_microsecond(random.i64(-1 << 55..1 << 57)).unwrap();
        let offset = jiff::tz::Offset::from_seconds(random.i32(-48..=56) * 900).unwrap();
        assert_eq!(job.read(Raw::Text(&instant.display_with_offset(offset).to_string())), instant.to_string());
    }
}

#[test]
fn names_are_read_in_the_fields_language() {
    Job::field("type = 'date', formats = ['dd MMM yyyy', 'EEE, d.MMM.yyyy'], language = 'de-AT'").reads(&[
        ("03 Mär 2027", "2027-03-03"),
        ("03 MÄRZ 2027", "2027-03-03"),
        ("12 Okt. 2027", "2027-10-12"),
        ("Fr., 24.Dez.2027", "2027-12-24"),
        ("12 Oct 2027", "!not_date"),
    ]);
    Job::field("type = 'date', formats = ['d MMM yyyy'], language = 'fr'")
        .reads(&[("1 juil. 2027", "2027-07-01"), ("1 juin 2027", "2027-06-01")]);
    Job::field("type = 'date', formats = ['d MMM yyyy']").advises("3 Dezember 2027", r#"`language = "de"`"#);
}

#[test]
fn hour_24_is_the_next_midnight() {
    Job::field("type = 'datetime', formats = ['iso', 'yyyyMMddHHmmss']").reads(&[
        ("2027-02-28T24:00:00Z", "2027-03-01T00:00:00Z"),
        ("20271231240000", "2027-12-31T23:00:00Z"),
        ("2027-02-28T24:00:01Z", "!not_datetime"),
    ]);
}

#[test]
fn a_time_past_9999_in_utc_is_told_a_way_out() {
    Job::field("type = 'datetime', timezone = 'America/New_York'").advises("9999-12-31 23:59:59", "`null_values`");
}

#[test]
fn no_format_is_advised_that_would_make_other_dates_ambiguous() {
    Job::field("type = 'date', formats = ['dd/MM/yyyy']").advises("12/25/2026", "the other way round");
}
