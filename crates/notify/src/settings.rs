//! The `[[notify]]` sections of a job file.

use std::path::Path;

use bydawn_core::settings::{Mistakes, Secret};
use bydawn_engine::job::AlertSettings;
use bydawn_net::http::{Auth, HttpSettings, parse_url};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::channel::{Audience, Channel, Dialect, Way};
use crate::email::EmailSettings;

/// Where messages about runs go.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum NotifySettings {
    /// A mail in HTML and text, with the errors attached.
    Email(EmailSettings),
    /// A post to a Slack incoming webhook.
    Slack(PostSettings),
    /// A card for a Teams workflow.
    Teams(PostSettings),
    /// The run's summary, posted as JSON.
    Webhook(PostSettings),
    /// A GET after each complete night, for an outside monitor that raises the alarm when it stays away.
    Heartbeat(Endpoint),
}

#[derive(Clone, Debug, Deserialize, JsonSchema)]
pub struct PostSettings {
    #[serde(flatten)]
    endpoint: Endpoint,
    /// Which runs are told of. Default: `"always"`.
    #[serde(default)]
    when: When,
}

#[derive(Clone, Debug, Deserialize, JsonSchema)]
pub struct Endpoint {
    /// The address. It is kept out of logs, since it often holds a secret.
    url: Secret,
    /// How to log in. Default: no login.
    auth: Option<Auth>,
    #[serde(flatten)]
    http: HttpSettings,
}

/// `"attention"` is a run that did not complete or raised an alert, and the first good night after it.
#[derive(Clone, Copy, Debug, Default, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub(crate) enum When {
    #[default]
    Always,
    Attention,
}

impl From<When> for Audience {
    fn from(when: When) -> Self {
        match when {
            When::Always => Self::Always,
            When::Attention => Self::Attention,
        }
    }
}

/// What messages need to know of the rest of the job.
pub struct Surroundings<'a> {
    pub name: &'a str,
    pub path: &'a Path,
    pub folder: &'a Path,
    pub alerts: &'a AlertSettings,
    pub console_url: Option<&'a str>,
}

impl NotifySettings {
    pub(crate) fn load(self, job: &Surroundings<'_>, mistakes: &mut Mistakes) -> Option<Vec<Channel>> {
        let channel = |name: &str, audience, way| Channel { name: name.to_owned(), audience, way };
        let (name, dialect, endpoint, audience) = match self {
            Self::Email(settings) => {
                let audience = settings.when.into();
                let (usual, escalations) = settings.load(job, mistakes)?;
                let usual = channel("email", audience, Way::Mail(Box::new(usual)));
                let escalations =
                    escalations.map(|it| channel("escalation email", Audience::Escalation, Way::Mail(Box::new(it))));
                return Some(std::iter::once(usual).chain(escalations).collect());
            }
            Self::Slack(it) => ("slack", Dialect::Slack, it.endpoint, it.when.into()),
            Self::Teams(it) => ("teams", Dialect::Teams, it.endpoint, it.when.into()),
            Self::Webhook(it) => ("webhook", Dialect::Json, it.endpoint, it.when.into()),
            Self::Heartbeat(endpoint) => ("heartbeat", Dialect::Ping, endpoint, Audience::Monitor),
        };
        let url = mistakes.take(&["url"], parse_url(endpoint.url.expose()));
        let client = Box::new(endpoint.http.load(url.as_ref(), endpoint.auth, job.folder, mistakes)?);
        Some(vec![channel(name, audience, Way::Web { client, url: url?, dialect })])
    }
}
