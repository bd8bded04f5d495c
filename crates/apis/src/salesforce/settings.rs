use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use bydawn_core::settings::{Mistakes, Period, Secret};
use bydawn_core::target::{Mode, Target, TargetSettings, Write};
use bydawn_core::{Context, ErrorKind, Result};
use bydawn_net::http::{HttpSettings, Login, Request, Token, TokenRefusal, Transport, Url};
use jiff::Timestamp;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;

use super::describe::Path as FieldPath;
use super::org::{Org, PASSING_STATUSES};
use super::target::Salesforce;
use crate::common::{self, Destination};
use crate::jwt::{Padding, SigningKey};

/// A Salesforce org, through Bulk API 2.0.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
pub struct SalesforceSettings {
    /// The org's My Domain address, such as `https://acme.my.salesforce.com`.
    url: String,
    /// How to log in.
    auth: SalesforceAuth,
    /// The version of the API. Default: `"66.0"`.
    api_version: Option<String>,
    /// The most rows in one Bulk job. Wide rows make smaller jobs. Default: 5000.
    batch_size: Option<NonZeroUsize>,
    /// How many Bulk jobs may be under way at once. Default: 3.
    concurrency: Option<NonZeroUsize>,
    /// How often to ask whether a job has ended. A job that takes long is asked less often. Default: `"2s"`.
    poll: Option<Period>,
    #[serde(flatten)]
    http: HttpSettings,
}

/// How to log in to Salesforce.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(tag = "type", rename_all = "snake_case")]
enum SalesforceAuth {
    /// The OAuth 2.0 client credentials flow, which runs as the app's "Run As" user.
    ClientCredentials {
        /// The app's consumer key.
        client_id: String,
        /// The app's consumer secret.
        client_secret: Secret,
    },
    /// The OAuth 2.0 JWT bearer flow.
    Jwt {
        /// The app's consumer key.
        client_id: String,
        /// The name of a user who is approved for the app.
        user: String,
        /// A PEM file with the RSA key of the app's certificate, without a passphrase.
        private_key: PathBuf,
        /// Default: `"https://test.salesforce.com"` if `url` is a sandbox's, and else `"https://login.salesforce.com"`.
        audience: Option<String>,
    },
}

/// A write to Salesforce has no keys of its own.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
pub struct SalesforceWrite {}

impl TargetSettings for SalesforceSettings {
    type WriteSettings = SalesforceWrite;

    fn load(
        self,
        writes: Vec<(Write, SalesforceWrite)>,
        folder: &Path,
        mistakes: &mut Mistakes,
    ) -> Option<Box<dyn Target>> {
        let before = mistakes.found().len();
        let url = common::base_url(&self.url, mistakes);
        let version = self.api_version.unwrap_or_else(|| "66.0".into());
        if !version.strip_suffix(".0").is_some_and(|major| major.parse::<u16>().is_ok_and(|major| major >= 41)) {
            mistakes.note(&["api_version"], r#"expected a version such as "66.0", and "41.0" or later"#);
        }
        let poll = self.poll.unwrap_or(Period::seconds(2)).0;
        if poll.is_zero() {
            mistakes.note(&["poll"], "must be more than zero, since every poll counts against the org's API calls");
        }
        let concurrency = common::concurrency(self.concurrency, 3, mistakes);
        let writes = writes.into_iter().map(|(write, SalesforceWrite {})| (write, ())).collect();
        let objects = Destination::load(writes, mistakes, |write, _, mistakes| {
            common::check_names(write, "Salesforce", |name| FieldPath::parse(name).is_some(), mistakes);
            if write.mode == Mode::Upsert && write.key.len() != 1 {
                let advice = "join the key's parts (and the locale) in a computed field, or use `mode = \"update\"`";
                mistakes.note(&[], format!("Salesforce upserts by one external id field; {advice}"));
            }
            for column in write.key.iter().filter(|column| column.name.contains('.')) {
                mistakes.note(&["fields", &column.name], "a key must be a field of the object itself, not of a parent");
            }
        });
        let mut http = self.http;
        http.note_credentials();
        let client = http.load(url.as_ref(), None, folder, mistakes)?;
        let url = url?;
        let login = SalesforceLogin { url: url.clone(), auth: self.auth, folder: folder.to_owned() };
        let org = Org::new(client.with_login(login), url, &version);
        let batch_rows = self.batch_size.map_or(5000, NonZeroUsize::get);
        let target = Salesforce { org: Arc::new(org), objects: objects.into(), batch_rows, concurrency, poll };
        (mistakes.found().len() == before).then(|| Box::new(target) as _)
    }
}

struct SalesforceLogin {
    url: Url,
    auth: SalesforceAuth,
    folder: PathBuf,
}

impl Login for SalesforceLogin {
    fn log_in(&self, transport: &Transport, cx: &Context) -> Result<Token> {
        let request = Request::post(common::below(&self.url, "services/oauth2/token"));
        let request = match &self.auth {
            SalesforceAuth::ClientCredentials { client_id, client_secret } => request.form(&[
                ("grant_type", "client_credentials"),
                ("client_id", client_id),
                ("client_secret", client_secret.expose()),
            ]),
            SalesforceAuth::Jwt { client_id, user, private_key, audience } => {
                let host = self.url.host_str().unwrap_or_default();
                let sandbox = host == "test.salesforce.com" || host.contains(".sandbox.") || host.contains(".scratch.");
                let usual = if sandbox { "https://test.salesforce.com" } else { "https://login.salesforce.com" };
                let audience = audience.as_deref().unwrap_or(usual);
                let expiry = Timestamp::now().as_second() + 180;
                let claims = json!({ "iss": client_id, "sub": user, "aud": audience, "exp": expiry });
                let assertion =
                    SigningKey::read(&self.folder.join(private_key))?.sign(Padding::Pkcs1, None, &claims)?;
                request
                    .form(&[("grant_type", "urn:ietf:params:oauth:grant-type:jwt-bearer"), ("assertion", &assertion)])
            }
        };
        // Now and then, Salesforce answers a sound login with `unknown_error` and "retry your request".
        let may_pass =
            |refusal: &TokenRefusal| refusal.code == "unknown_error" || PASSING_STATUSES.contains(&refusal.status);
        transport.request_token(cx, request).map_err(|error| match error.kind() {
            ErrorKind::Lasting if error.source_as().is_some_and(may_pass) => error.with_kind(ErrorKind::Passing),
            ErrorKind::Lasting => error.with_hint(
                "Check `auth`, that `url` is the org's My Domain address, and that the app allows this flow and user",
            ),
            _ => error,
        })
    }
}
