use std::num::NonZeroU32;

use bydawn_core::settings::{Mistakes, Period};
use bydawn_engine::Budgets;
use bydawn_schedule::{Schedule, Timetable, parse_deadline};
use jiff::tz::TimeZone;
use schemars::JsonSchema;
use serde::Deserialize;

/// When the job runs by itself.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
pub struct ScheduleSettings {
    /// When runs start, as a cron line of five fields in the job's time zone: `"0 1 * * *"`.
    cron: String,
    /// The time of day at which a scheduled run stops: `"05:30"`. Default: none.
    deadline: Option<String>,
    /// The names of the jobs whose night must be complete before `serve`, or a run of several jobs, starts this one. Default: none.
    #[serde(default)]
    after: Vec<String>,
    /// How often `serve` tries a run that fails, the first try included. Default: 3.
    attempts: Option<NonZeroU32>,
    /// The wait before a run that failed is tried again. Default: `"15m"`.
    retry_after: Option<Period>,
    #[serde(default)]
    pub budget: Budgets,
}

impl ScheduleSettings {
    pub fn load(self, job: &str, zone: &TimeZone, mistakes: &mut Mistakes) -> Option<Schedule> {
        let deadline = mistakes.take(&["deadline"], self.deadline.as_deref().map(parse_deadline).transpose());
        if self.after.iter().any(|other| other == job) {
            mistakes.note(&["after"], "a job cannot wait for itself");
        }
        let retry_after = self.retry_after.unwrap_or(Period::seconds(15 * 60)).0;
        if retry_after.as_secs() == 0 {
            mistakes.note(&["retry_after"], "must be a second or more");
        }
        let cron = mistakes.take(&["cron"], self.cron.parse())?;
        Some(Schedule {
            timetable: Timetable { cron, deadline: deadline?, zone: zone.clone() },
            after: self.after,
            attempts: self.attempts.map_or(3, NonZeroU32::get),
            retry_after,
        })
    }
}
