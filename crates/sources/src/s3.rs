//! Files in a bucket.

use std::collections::BTreeMap;
use std::io::Read;
use std::path::{Path, PathBuf};

use bydawn_core::settings::{Mistakes, Period, Secret};
use bydawn_core::{Context, Error, Result};
use bydawn_net::http::{origin, parse_url};
use bydawn_net::s3::{Bucket, Location, Settings, is_access_denied};
use schemars::JsonSchema;
use serde::Deserialize;
use xxhash_rust::xxh3::xxh3_64;

use crate::files::{FileSettings, FileSystem, Files, MaybeAbsent, Stat};

/// Files in a bucket of Amazon S3, or of a server that speaks its protocol.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
pub struct S3Settings {
    /// `s3://bucket/path`. The path may hold the wildcards `*` and `?`, and the night's date, as in
    /// `products_{{night:yyyyMMdd}}.csv`. A `.gz` or `.zip` is unpacked.
    url: String,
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
    #[serde(flatten)]
    files: FileSettings,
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

impl S3Settings {
    pub(crate) fn files(&self) -> &FileSettings {
        &self.files
    }

    pub(crate) fn inherit(&mut self, variables: BTreeMap<String, String>) {
        self.environment = variables;
    }

    pub(crate) fn load(self, folder: &Path, mistakes: &mut Mistakes) -> Option<Files<S3>> {
        let endpoint = self.endpoint.and_then(|url| mistakes.take(&["endpoint"], parse_url(&url)));
        let Location { bucket: name, path } = mistakes.take(&["url"], Location::parse(&self.url))?;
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
        self.files.load(S3 { name, server, settings, bucket: None }, "url", &path, mistakes)
    }
}

pub(crate) struct S3 {
    name: String,
    server: String,
    settings: Settings,
    bucket: Option<Bucket>,
}

impl S3 {
    fn call<'a, T>(&'a mut self, cx: &Context, path: &str, call: impl FnOnce(&'a Bucket) -> Result<T>) -> Result<T> {
        let place = self.describe(path);
        let bucket = self.bucket.take().map_or_else(|| self.settings.open(&self.name), Ok)?;
        cx.meter.count_call();
        call(self.bucket.insert(bucket)).map_err(|error| error.context(place))
    }
}

fn explain_denial(error: Error) -> Error {
    if !is_access_denied(&error) {
        return error;
    }
    Error::lasting(format!("{}, so the file is not there or may not be read", error.message()))
        .with_hint("S3 tells the two apart only for a key that may list the bucket (`s3:ListBucket`)")
        .with_source(MaybeAbsent(error))
}

impl FileSystem for S3 {
    fn describe(&self, path: &str) -> String {
        format!("s3://{}/{path}{}", self.name, self.server)
    }

    fn list(&mut self, cx: &Context, folder: &str) -> Result<Vec<String>> {
        self.call(cx, folder, |bucket| bucket.list(&cx.stop, folder))
    }

    fn stat(&mut self, cx: &Context, path: &str) -> Result<Option<Stat>> {
        let found = self.call(cx, path, |bucket| bucket.metadata(&cx.stop, path));
        Ok(found.map_err(explain_denial)?.map(|metadata| Stat {
            is_folder: false,
            size: Some(metadata.size),
            modified: Some(metadata.modified),
            version: metadata.tag.map(|tag| [xxh3_64(tag.as_bytes()).cast_signed(), 0, 0]),
        }))
    }

    fn open<'a>(&'a mut self, cx: &'a Context, path: &str) -> Result<Box<dyn Read + 'a>> {
        let download =
            self.call(cx, path, |bucket| bucket.get(&cx.stop, path)?.ok_or_else(|| Error::passing("it is gone")));
        Ok(Box::new(download?))
    }
}
