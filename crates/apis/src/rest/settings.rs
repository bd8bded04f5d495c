use std::num::NonZeroUsize;
use std::path::Path;
use std::sync::Arc;

use bydawn_core::settings::Mistakes;
use bydawn_core::target::{Target, TargetSettings, Write};
use bydawn_net::http::{Auth, HttpSettings};
use schemars::JsonSchema;
use serde::Deserialize;

use super::endpoint::{Endpoint, RestWrite};
use super::target::Rest;
use crate::common;
use crate::translated;

/// Any other API that takes JSON over HTTP.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
pub struct RestSettings {
    /// The address that each write's `to` is added to, such as `https://api.example.com/v2`.
    url: String,
    /// How to log in. Default: no login.
    auth: Option<Auth>,
    /// The most calls in flight. Default: 4.
    concurrency: Option<NonZeroUsize>,
    #[serde(flatten)]
    http: HttpSettings,
}

impl TargetSettings for RestSettings {
    type WriteSettings = RestWrite;

    fn load(self, writes: Vec<(Write, RestWrite)>, folder: &Path, mistakes: &mut Mistakes) -> Option<Box<dyn Target>> {
        translated::load(writes, |writes| self.load_plain(writes, folder, mistakes))
    }
}

impl RestSettings {
    fn load_plain(
        self,
        writes: Vec<(Write, RestWrite)>,
        folder: &Path,
        mistakes: &mut Mistakes,
    ) -> Option<Box<dyn Target>> {
        let before = mistakes.found().len();
        let base = common::base_url(&self.url, mistakes);
        let concurrency = common::concurrency(self.concurrency, 4, mistakes);
        let load = |(write, settings): (Write, RestWrite)| {
            mistakes
                .within(&["write", &write.position.to_string()], |mistakes| Endpoint::load(write, settings, mistakes))
        };
        let endpoints = writes.into_iter().filter_map(load).collect();
        let client = self.http.load(base.as_ref(), self.auth, folder, mistakes)?;
        let target = Rest { client: Arc::new(client), base: base?, endpoints, concurrency };
        (mistakes.found().len() == before).then(|| Box::new(target) as _)
    }
}
