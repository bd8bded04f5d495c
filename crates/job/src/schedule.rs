use bydawn_engine::Budgets;
use schemars::JsonSchema;
use serde::Deserialize;

/// When the job runs by itself.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
pub struct ScheduleSettings {
    /// When runs start, as a cron line in the job's time zone: `"0 1 * * *"`.
    pub cron: String,
    /// The time of day at which a scheduled run stops: `"05:30"`. Default: none.
    pub deadline: Option<String>,
    #[serde(default)]
    pub budget: Budgets,
}

pub type Schedule = ScheduleSettings;
