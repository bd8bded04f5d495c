//! Which messages a channel gets.

use schemars::JsonSchema;
use serde::Deserialize;

/// `"attention"` is a run that did not complete or raised an alert, and the first good night after it.
#[derive(Clone, Copy, Debug, Default, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub(crate) enum When {
    #[default]
    Always,
    Attention,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Audience {
    Always,
    Attention,
    Escalation,
    /// A heartbeat. It is never kept for later, when it would no longer be true.
    Monitor,
}

impl From<When> for Audience {
    fn from(when: When) -> Self {
        match when {
            When::Always => Self::Always,
            When::Attention => Self::Attention,
        }
    }
}
