//! The engine's terms, in the words of someone who owns the data.

use bydawn_job::JobInfo;
use bydawn_ledger::{Run, RunKind, Status};
use jiff::Timestamp;
use jiff::civil::Date;
use maud::{Markup, html};

/// A count's label and meaning.
pub fn outcome(name: &str) -> (&str, &'static str) {
    match name {
        "created" => ("Added", "New in the target"),
        "updated" => ("Updated", "Changed in the target"),
        "unchanged" => ("Unchanged", "Already up to date"),
        "pending" => ("Dated later", "Goes live on its date"),
        "held" => ("Held back", "Waits for an approval, or for its item's main record"),
        "skipped" => ("Left out", "By a rule of the job"),
        "invalid" => ("Invalid", "To be mended at the source"),
        "failed" => ("Refused", "The target did not take it"),
        other => (other, ""),
    }
}

/// `unit_of_measure: missing`.
pub fn problem(code: &str, field: &str) -> String {
    let words = match code {
        "required" => "missing",
        "range" => "out of range",
        "not_decimal" => "not a number",
        "not_integer" => "not a whole number",
        "not_date" => "not a date",
        "one_of" => "not an allowed value",
        "refused" => "refused by the target",
        "unavailable" => "the target did not answer",
        "no_match" => "not found in the target",
        "does_not_fit" => "does not fit the target",
        "malformed" => "unreadable record",
        "ragged_row" => "wrong number of columns",
        "deactivation_blocked" => "no longer in the feed",
        "abnormal" => "unlike a normal night",
        other => &other.replace('_', " "),
    };
    if field.is_empty() { capitalised(words) } else { format!("{field}: {words}") }
}

/// A message as a sentence, with what it has between backticks as code.
pub fn with_code(message: &str) -> Markup {
    html! {
        @for (n, piece) in capitalised(message).split('`').enumerate() {
            @if n % 2 == 1 { code { (piece) } } @else { (piece) }
        }
    }
}

pub fn capitalised(words: &str) -> String {
    let mut letters = words.chars();
    letters.next().into_iter().flat_map(char::to_uppercase).chain(letters).collect()
}

/// The style of a run's outcome.
pub fn tone(run: &Run) -> &'static str {
    match run.status {
        Status::Running => "live",
        Status::Failed => "bad",
        _ if run.undo.is_some() => "idle",
        Status::Complete if run.alerts.is_empty() => "good",
        Status::Complete | Status::Incomplete => "warn",
    }
}

pub fn kind(run: &Run) -> &'static str {
    match run.kind {
        RunKind::Night if run.scheduled => "Scheduled run",
        RunKind::Night => "Full run",
        RunKind::Partial => "Retry",
        RunKind::Approval => "Approval",
        RunKind::Repair => "Repair",
        RunKind::Acceptance => "Accepted drift",
    }
}

/// `Sun 10 Jan 2027`.
pub fn day(date: Date) -> String {
    date.strftime("%a %-d %b %Y").to_string()
}

/// `10 Jan, 01:00 CET`, in the job's time zone.
pub fn moment(job: &JobInfo, time: Timestamp) -> String {
    time.to_zoned_datetime(job.timezone.clone()).strftime("%-d %b, %H:%M %Z").to_string()
}

/// `3 h 20 min`, from now.
pub fn time_until(time: Timestamp) -> String {
    match time.duration_since(Timestamp::now()).as_secs() / 60 {
        ..1 => "under a minute".to_owned(),
        minutes @ 1..60 => format!("{minutes} min"),
        minutes @ 60..2880 => format!("{} h {} min", minutes / 60, minutes % 60),
        minutes => format!("{} days", minutes / 1440),
    }
}

pub fn percent(part: u64, whole: u64) -> f64 {
    100.0 * part as f64 / whole.max(1) as f64
}

/// `3.0%`. What is nearly none or nearly all is not rounded to it.
pub fn share(percent: f64) -> String {
    match percent {
        small if small > 0.0 && small < 0.1 => "<0.1%".to_owned(),
        large if large > 99.9 && large < 100.0 => ">99.9%".to_owned(),
        other => format!("{other:.1}%"),
    }
}
