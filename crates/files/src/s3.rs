use std::collections::BTreeMap;
use std::io::Read;
use std::path::Path;

use bydawn_core::settings::Mistakes;
use bydawn_core::target::{Address, Target, TargetSettings, Write};
use bydawn_core::{Context, Result};
use bydawn_net::s3::{Access, Bucket, Location, Settings, is_access_denied};
use parking_lot::Mutex;
use schemars::JsonSchema;
use serde::Deserialize;

use crate::folder::{Folder, check_is_fixed, join};
use crate::settings::FileWriteSettings;
use crate::target::FileTarget;

/// Files in a bucket of Amazon S3, or of a server that speaks its protocol.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
pub struct S3Settings {
    /// The folder, as `s3://bucket/path`.
    url: String,
    #[serde(flatten)]
    access: Access,
}

impl S3Settings {
    /// Gives the environment's variables, for a login that reads them.
    pub fn inherit(&mut self, variables: BTreeMap<String, String>) {
        self.access.inherit(variables);
    }
}

impl TargetSettings for S3Settings {
    type WriteSettings = FileWriteSettings;

    fn load(
        self,
        writes: Vec<(Write, FileWriteSettings)>,
        folder: &Path,
        mistakes: &mut Mistakes,
    ) -> Option<Box<dyn Target>> {
        mistakes.take(&["url"], check_is_fixed(&self.url));
        let (settings, server) = self.access.load(folder, mistakes);
        let location = mistakes.take(&["url"], Location::parse(&self.url))?;
        FileTarget::load(S3 { location, server, settings, bucket: Mutex::default() }, writes, mistakes)
    }
}

struct S3 {
    location: Location,
    server: String,
    settings: Settings,
    bucket: Mutex<Option<Bucket>>,
}

impl S3 {
    fn describe(&self, name: &str) -> String {
        format!("s3://{}/{}{}", self.location.bucket, join(&self.location.path, name), self.server)
    }

    /// `call` gets the object's whole key.
    fn call<T>(&self, cx: &Context, name: &str, call: impl FnOnce(&Bucket, &str) -> Result<T>) -> Result<T> {
        let mut open = self.bucket.lock();
        let bucket = open.take().map_or_else(|| self.settings.open(&self.location.bucket), Ok)?;
        cx.meter.count_call();
        call(open.insert(bucket), &join(&self.location.path, name))
    }
}

impl Folder for S3 {
    fn address(&self) -> Address {
        Address::named(self.describe(""))
    }

    /// Only a listing tells a missing bucket from a missing object. A key that may only write is enough, though.
    fn check(&self, cx: &Context) -> Result<()> {
        match self.call(cx, ".bydawn", |bucket, empty_folder| bucket.list(&cx.stop, empty_folder)) {
            Err(error) if !is_access_denied(&error) => Err(error.context(self.describe(""))),
            _ => Ok(()),
        }
    }

    fn exists(&self, cx: &Context, name: &str) -> Result<bool> {
        match self.call(cx, name, |bucket, key| bucket.metadata(&cx.stop, key)) {
            Ok(found) => Ok(found.is_some()),
            Err(error) if is_access_denied(&error) => Ok(true),
            Err(error) => Err(error.context(self.describe(name))),
        }
    }

    fn replace(&self, cx: &Context, name: &str, _temporary: &str, content: &mut dyn Read) -> Result<()> {
        cx.confirm_lease()?;
        let outcome = self.call(cx, name, |bucket, key| bucket.put(&cx.stop, key, content));
        outcome.map_err(|error| error.context(self.describe(name)))
    }
}
