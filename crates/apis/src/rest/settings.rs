use std::num::NonZeroUsize;
use std::path::Path;

use bydawn_core::settings::Mistakes;
use bydawn_core::target::{Target, TargetSettings, Write};
use bydawn_net::http::{Auth, HttpSettings, Method};
use schemars::JsonSchema;
use serde::Deserialize;

use super::shape::Shape;
use super::template::Template;
use super::{Endpoint, Rest};
use crate::common;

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

/// What only a write to an HTTP API has. Its `to` is a path, in which `{{name}}` stands for a field of the key.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default)]
pub struct RestWrite {
    /// How a record is sent. The call must create or update, and be safe to repeat. Default: `"PUT"`.
    method: Option<Verb>,
    /// How a record is deactivated: its key and the flag are sent, or with `"DELETE"` nothing. Default: `"PATCH"`.
    deactivate_method: Option<Verb>,
    /// Sends up to so many records in a call, as an array. Default: one record, as an object.
    pub(super) batch_size: Option<NonZeroUsize>,
    /// Puts the record or the array under this name in an object. Default: it is the whole body.
    pub(super) wrap: Option<String>,
    /// Statuses that mean something else than they usually do. Default: none.
    pub(super) statuses: Statuses,
}

/// An HTTP method.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "UPPERCASE")]
enum Verb {
    Put,
    Patch,
    Post,
    Delete,
}

impl From<Verb> for Method {
    fn from(verb: Verb) -> Self {
        match verb {
            Verb::Put => Self::PUT,
            Verb::Patch => Self::PATCH,
            Verb::Post => Self::POST,
            Verb::Delete => Self::DELETE,
        }
    }
}

/// What an API means by its statuses.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Statuses {
    /// The record is there. Default: any 2xx but 207.
    pub(super) landed: Vec<u16>,
    /// The record is refused, and goes to the error queue. Default: 400, 404, 409, 410, 412, 413 and 422.
    pub(super) refused: Vec<u16>,
    /// The record is sent again, and fails when the attempts are spent. Default: 423 and 500.
    pub(super) try_later: Vec<u16>,
}

impl Endpoint {
    fn load(write: Write, settings: RestWrite, mistakes: &mut Mistakes) -> Option<Self> {
        let template = mistakes.take(&["to"], Template::parse(&write.to, &write.key));
        let shape =
            mistakes.take(&["fields"], Shape::of(&[write.key.clone(), common::written_columns(&write)].concat()));
        let Statuses { landed, refused, try_later } = &settings.statuses;
        let listed = [&landed[..], refused, try_later].concat();
        for (place, status) in listed.iter().enumerate() {
            if !(200..600).contains(status) || listed[..place].contains(status) {
                mistakes.note(&["statuses"], format!("{status} is listed twice, or is no status from 200 to 599"));
            }
        }
        if settings.method == Some(Verb::Delete) {
            mistakes.note(&["method"], "DELETE carries no values, so it can only be the `deactivate_method`");
        }
        let template = template?;
        if settings.batch_size.is_some() && template.has_fields() {
            mistakes.note(&["batch_size"], "a call for several records cannot have the key of one in `to`");
        }
        if settings.deactivate_method == Some(Verb::Delete) && !template.has_all(write.key.len()) {
            mistakes
                .note(&["deactivate_method"], "DELETE needs the whole key in `to`, or it might delete other records");
        }
        let method = settings.method.unwrap_or(Verb::Put).into();
        let deactivate_method = settings.deactivate_method.unwrap_or(Verb::Patch).into();
        Some(Self { write, template, shape: shape?, method, deactivate_method, settings })
    }
}

impl TargetSettings for RestSettings {
    type WriteSettings = RestWrite;

    fn load(self, writes: Vec<(Write, RestWrite)>, folder: &Path, mistakes: &mut Mistakes) -> Option<Box<dyn Target>> {
        let before = mistakes.found().len();
        let base = common::base_url(&self.url, mistakes);
        let concurrency = common::concurrency(self.concurrency, 4, mistakes);
        let load = |(write, settings): (Write, RestWrite)| {
            mistakes
                .within(&["write", &write.position.to_string()], |mistakes| Endpoint::load(write, settings, mistakes))
        };
        let endpoints = writes.into_iter().filter_map(load).collect();
        let client = self.http.load(base.as_ref(), self.auth, folder, mistakes)?;
        let target = Rest { client, base: base?, endpoints, concurrency, calls: Default::default() };
        (mistakes.found().len() == before).then(|| Box::new(target) as _)
    }
}
