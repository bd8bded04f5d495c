//! How a bucket is reached, as a job file gives it beside the `url`.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use bydawn_core::settings::{Mistakes, Period, Secret};
use schemars::JsonSchema;
use serde::Deserialize;

use super::settings::Settings;
use crate::http::{origin, parse_url};

#[derive(Clone, Debug, Deserialize, JsonSchema)]
pub struct Access {
    /// How to log in.
    auth: S3Auth,
    /// The bucket's region. Default: `"us-east-1"`.
    region: Option<String>,
    /// The address of a server that is not Amazon's, as `https://storage.example.com`. Default: Amazon's.
    endpoint: Option<String>,
    /// Lets credentials go over `http://` to another machine, where anyone on the way can read them. Default: `false`.
    #[serde(default)]
    allow_plain_http: bool,
    /// A PEM file of certificate authorities to trust besides the system's. Default: none.
    ca: Option<PathBuf>,
    /// The longest wait for the server's next bytes. Default: `"60s"`.
    timeout: Option<Period>,
    #[serde(skip)]
    environment: BTreeMap<String, String>,
}

/// How to log in to S3.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(tag = "type", rename_all = "snake_case")]
enum S3Auth {
    /// An access key.
    Key {
        /// The key's id.
        access_key_id: String,
        /// The key's secret.
        secret_access_key: Secret,
        /// For a temporary key. Default: none.
        session_token: Option<Secret>,
    },
    /// The `AWS_…` variables, also those of `--env-file`, or else the role of the pod, task or machine.
    Environment,
    /// No login, for a public bucket.
    None,
}

impl S3Auth {
    fn variables(self, environment: &BTreeMap<String, String>) -> Vec<(String, String)> {
        let pair = |name: &str, value: &str| (name.to_owned(), value.to_owned());
        match self {
            Self::Key { access_key_id, secret_access_key, session_token } => {
                let token = session_token.map(|token| pair("AWS_SESSION_TOKEN", token.expose()));
                let id = pair("AWS_ACCESS_KEY_ID", &access_key_id);
                [id, pair("AWS_SECRET_ACCESS_KEY", secret_access_key.expose())].into_iter().chain(token).collect()
            }
            Self::Environment => environment.iter().map(|(name, value)| pair(name, value)).collect(),
            Self::None => vec![pair("AWS_SKIP_SIGNATURE", "true")],
        }
    }
}

impl Access {
    /// Gives the environment's variables, for a login that reads them.
    pub fn inherit(&mut self, variables: BTreeMap<String, String>) {
        self.environment = variables;
    }

    /// Also returns what follows a bucket's URL in messages: ` at ` and the server, unless that is Amazon's.
    pub fn load(self, folder: &Path, mistakes: &mut Mistakes) -> (Settings, String) {
        let endpoint = self.endpoint.and_then(|url| mistakes.take(&["endpoint"], parse_url(&url)));
        let mut variables = self.auth.variables(&self.environment);
        variables.extend(self.region.map(|region| ("AWS_REGION".to_owned(), region)));
        variables.extend(endpoint.as_ref().map(|url| ("AWS_ENDPOINT_URL_S3".to_owned(), url.to_string())));
        variables.extend(self.ca.map(|ca| ("AWS_CA_BUNDLE".to_owned(), folder.join(ca).display().to_string())));
        let timeout = self.timeout.unwrap_or(Period::seconds(60)).0;
        let server = endpoint.map(|url| format!(" at {}", origin(&url))).unwrap_or_default();
        variables.extend(self.allow_plain_http.then(|| ("AWS_ALLOW_HTTP".to_owned(), "true".to_owned())));
        let settings = Settings { variables, timeout, retries: 0 };
        if let Some(server) = settings.exposed_endpoint() {
            let advice = "use https://, or add `allow_plain_http = true` beside `url`";
            mistakes.note(&["endpoint"], format!("credentials would go to {server} unencrypted; {advice}"));
        }
        (settings, server)
    }
}
