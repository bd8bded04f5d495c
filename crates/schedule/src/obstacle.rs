use std::fmt;

/// What keeps a run that is due from starting. It is displayed as the reason for a missed night.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Obstacle {
    /// Another run of the same job is live.
    OwnRun,
    /// The job of this name must be complete first.
    OtherJob(String),
    /// `after` names this job, which is not served.
    UnknownJob(String),
    /// As many runs are going as may go at once.
    NoPlace,
    /// The last try ended before a run began.
    NotStarted,
    /// The window had closed when the scheduler first saw it. The job that is named would have been waited for.
    Unwatched { awaited: Option<String> },
}

impl fmt::Display for Obstacle {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::OwnRun => f.write_str("another run of the job was live"),
            Self::OtherJob(name) => write!(f, "it waited for `{name}`, which was not complete"),
            Self::UnknownJob(name) => write!(f, "it waited for `{name}`, which is not among the jobs served"),
            Self::NoPlace => f.write_str("other jobs took every place"),
            Self::NotStarted => f.write_str("it could not be started"),
            Self::Unwatched { .. } => f.write_str("the scheduler was not running"),
        }
    }
}
