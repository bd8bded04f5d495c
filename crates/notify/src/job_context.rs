use std::path::Path;

use bydawn_engine::job::AlertSettings;

/// What messages need to know of the rest of the job.
pub struct JobContext<'a> {
    pub name: &'a str,
    pub path: &'a Path,
    pub folder: &'a Path,
    pub alerts: &'a AlertSettings,
    pub console_url: Option<&'a str>,
}
