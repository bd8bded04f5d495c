//! Files in a bucket.

use std::collections::BTreeMap;
use std::io::Read;
use std::path::Path;

use bydawn_core::settings::Mistakes;
use bydawn_core::{Context, Error, Result};
use bydawn_net::s3::{Access, Bucket, Location, Settings, is_access_denied};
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
    #[serde(flatten)]
    access: Access,
    #[serde(flatten)]
    files: FileSettings,
}

impl S3Settings {
    pub(crate) fn files(&self) -> &FileSettings {
        &self.files
    }

    pub(crate) fn inherit(&mut self, variables: BTreeMap<String, String>) {
        self.access.inherit(variables);
    }

    pub(crate) fn load(self, folder: &Path, mistakes: &mut Mistakes) -> Option<Files<S3>> {
        let (settings, server) = self.access.load(folder, mistakes);
        let Location { bucket: name, path } = mistakes.take(&["url"], Location::parse(&self.url))?;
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
