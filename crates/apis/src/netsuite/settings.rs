use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use bydawn_core::settings::{Mistakes, suggestion};
use bydawn_core::target::{Mode, Target, TargetSettings, Write};
use bydawn_core::{Context, ErrorKind, Result};
use bydawn_net::http::{HttpSettings, Login, Request, Token, Transport, Url};
use jiff::Timestamp;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;

use super::account::Account;
use super::external_id;
use super::record_type::NetSuiteWrite;
use super::target::NetSuite;
use crate::common::{self, Destination, is_identifier};
use crate::jwt::{Padding, SigningKey};

/// A NetSuite account, through SuiteTalk REST.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
pub struct NetSuiteSettings {
    /// The account id, such as `123456` or `123456_SB1`.
    account: String,
    /// Where the account is reached. Default: `https://ACCOUNT.suitetalk.api.netsuite.com`.
    url: Option<String>,
    /// How to log in.
    auth: NetSuiteAuth,
    /// The most calls in flight. All integrations share the account's limit, which is 5 or more. Default: 3.
    concurrency: Option<NonZeroUsize>,
    /// The run stops when so many of a write's records have been answered with 403, and none has landed. Default: 40.
    forbidden_limit: Option<NonZeroUsize>,
    #[serde(flatten)]
    http: HttpSettings,
}

/// How to log in to NetSuite.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(tag = "type", rename_all = "snake_case")]
enum NetSuiteAuth {
    /// The OAuth 2.0 client credentials flow (machine to machine).
    Certificate {
        /// The integration record's client id.
        client_id: String,
        /// The id that NetSuite gave the certificate when it was mapped.
        certificate_id: String,
        /// A PEM file with the certificate's key, without a passphrase: RSA of 3072 or 4096 bits, or EC P-256 or P-384.
        private_key: PathBuf,
    },
}

fn check(write: &Write, settings: &NetSuiteWrite, mistakes: &mut Mistakes) {
    common::check_names(write, "NetSuite", is_identifier, mistakes);
    if settings.table.as_deref().is_some_and(|table| !is_identifier(table)) {
        mistakes.note(&["table"], "expected the name of a SuiteQL table");
    }
    let columns = common::all_columns(write);
    let names = || columns.iter().map(|column| column.name.as_str());
    let references = settings.references.iter().map(|name| ("references", name));
    let multi_selects = settings.multi_selects.iter().map(|name| ("multi_selects", name));
    let renamed = settings.columns.keys().map(|name| ("columns", name));
    for (key, name) in references.chain(multi_selects).chain(renamed) {
        if !names().any(|known| known == name) {
            mistakes.note(&[key], format!("the write has no field `{name}`{}", suggestion(name, names())));
        }
    }
    for (name, _) in settings.columns.iter().filter(|(_, column)| !is_identifier(column)) {
        mistakes.note(&["columns", name], "expected the name of a SuiteQL column");
    }
    if write.mode == Mode::Update {
        return;
    }
    if write.to.eq_ignore_ascii_case("item") {
        mistakes.note(&["to"], r#"name the type to create, such as `inventoryItem`, or set `mode = "update"`"#);
    }
    if write.key.iter().any(|column| column.name.eq_ignore_ascii_case("id")) {
        mistakes.note(&["mode"], r#"only NetSuite can make up an internal id, so a key `id` needs `mode = "update"`"#);
    }
    if !external_id::is_key(write) && write.key.iter().chain(&write.values).any(external_id::is_column) {
        mistakes.note(&["fields"], "records are created by `externalId`, so it is either the whole key or left out");
    }
}

impl TargetSettings for NetSuiteSettings {
    type WriteSettings = NetSuiteWrite;

    fn load(
        self,
        writes: Vec<(Write, NetSuiteWrite)>,
        folder: &Path,
        mistakes: &mut Mistakes,
    ) -> Option<Box<dyn Target>> {
        let before = mistakes.found().len();
        let account = self.account.to_ascii_lowercase().replace('_', "-");
        let home = if account.is_empty() || !account.chars().all(|c| c.is_ascii_alphanumeric() || c == '-') {
            mistakes.note(&["account"], r#"expected an account id such as "123456" or "123456_SB1""#);
            None
        } else {
            let implied = format!("https://{account}.suitetalk.api.netsuite.com");
            let url = self.url.as_deref().unwrap_or(&implied);
            common::base_url(url.trim_end_matches('/').trim_end_matches("/services/rest"), mistakes)
        };
        let concurrency = common::concurrency(self.concurrency, 3, mistakes);
        let types = Destination::load(writes, mistakes, check);
        let mut http = self.http;
        http.note_credentials();
        let client = http.load(home.as_ref(), None, folder, mistakes)?;
        let root = common::below(&home?, "services/rest/");
        let token_url = common::below(&root, "auth/oauth2/v1/token");
        let client = client.with_login(NetSuiteLogin { token_url, auth: self.auth, folder: folder.to_owned() });
        let account = Arc::new(Account { id: account, client, root });
        let target = NetSuite { account, types: types.into(), concurrency, forbidden_limit: self.forbidden_limit };
        (mistakes.found().len() == before).then(|| Box::new(target) as _)
    }
}

struct NetSuiteLogin {
    token_url: Url,
    auth: NetSuiteAuth,
    folder: PathBuf,
}

impl Login for NetSuiteLogin {
    fn log_in(&self, transport: &Transport, cx: &Context) -> Result<Token> {
        let NetSuiteAuth::Certificate { client_id, certificate_id, private_key } = &self.auth;
        let now = Timestamp::now().as_second();
        let claims = json!({
            "iss": client_id, "scope": ["rest_webservices"], "aud": self.token_url.as_str(), "iat": now, "exp": now + 600,
        });
        let key = SigningKey::read(&self.folder.join(private_key))?;
        let request = Request::post(self.token_url.clone()).form(&[
            ("grant_type", "client_credentials"),
            ("client_assertion_type", "urn:ietf:params:oauth:client-assertion-type:jwt-bearer"),
            ("client_assertion", &key.sign(Padding::Pss, Some(certificate_id), &claims)?),
        ]);
        transport.request_token(cx, request).map_err(|error| match error.kind() {
            ErrorKind::Lasting => error.with_hint(
                "Check `auth` and this machine's clock. An RSA key needs 3072 or 4096 bits, a certificate expires, and a \
                 sandbox's refresh removes its mapping",
            ),
            _ => error,
        })
    }
}
