//! One write to an API: its settings, its calls, and what their replies mean.

use std::io::Read;
use std::num::NonZeroUsize;
use std::ops::Range;

use bydawn_core::settings::{Mistakes, redact};
use bydawn_core::target::{Action, Batch, Change, Fit, Verdict, Write, WriteFacts};
use bydawn_core::{Collation, Column, Context, KeyRule, Result, shorten};
use bydawn_net::http::{Client, Method, Request, Response, Url};
use schemars::JsonSchema;
use serde::Deserialize;

use super::reply::reported_failure;
use super::shape::Shape;
use super::template::{Template, can_be_in_path};
use crate::changes::{self, flag_cell, value_cells};
use crate::common;
use crate::json::Body;
use crate::keys::KeyKind;

const NOT_IN_PATH: &str = "a key of `.` or `..` cannot be part of an address, and neither can an empty one";

/// What only a write to an HTTP API has. Its `to` is a path, in which `{{name}}` stands for a field of the key.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default)]
pub struct RestWrite {
    /// How a record is sent. The call must create or update, and be safe to repeat. Default: `"PUT"`.
    method: Option<Verb>,
    /// How a record is deactivated: its key and the flag are sent, or with `"DELETE"` nothing. Default: `"PATCH"`.
    deactivate_method: Option<Verb>,
    /// Sends up to so many records in a call, as an array. Default: one record, as an object.
    batch_size: Option<NonZeroUsize>,
    /// Puts the record or the array under this name in an object. Default: it is the whole body.
    wrap: Option<String>,
    /// Statuses that mean something else than they usually do. Default: none.
    statuses: Statuses,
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
    /// The record is there. Default: any 2xx but 207, unless its body has `success: false` or `errors`.
    landed: Vec<u16>,
    /// The record is refused, and goes to the error queue. Default: 400, 404, 409, 410, 412, 413 and 422.
    refused: Vec<u16>,
    /// The record is sent again, and fails when the attempts are spent. Default: 423 and 500.
    try_later: Vec<u16>,
}

pub struct Endpoint {
    write: Write,
    template: Template,
    shape: Shape,
    method: Method,
    deactivate_method: Method,
    settings: RestWrite,
}

impl Endpoint {
    pub fn load(write: Write, settings: RestWrite, mistakes: &mut Mistakes) -> Option<Self> {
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

    pub fn facts(&self) -> WriteFacts {
        // Nothing says how the API compares keys. A number is sent as one, though, so its trailing zeros do not count.
        let collation = |column: &Column| KeyKind { job: column.kind, target: column.kind }.collation(Collation::EXACT);
        let in_address = self.write.key.iter().enumerate().filter(|(place, _)| self.template.has(*place));
        let fit = || Fit::new(|value| (!can_be_in_path(value)).then(|| NOT_IN_PATH.into()));
        WriteFacts {
            key_rule: KeyRule::new(self.write.key.iter().map(collation)),
            fits: in_address.map(|(_, column)| (column.name.clone(), fit())).collect(),
            ..WriteFacts::default()
        }
    }

    /// Sends a run of changes, which all deactivate or all do not, in one call.
    pub fn call(&self, client: &Client, base: &Url, cx: &Context, batch: &Batch, run: Range<usize>) -> Result<Verdict> {
        let first = batch.get(run.start);
        let Some(path) = self.template.fill(&first.key) else { return Ok(changes::refused(NOT_IN_PATH, None)) };
        let deactivates = first.action == Action::Deactivate;
        let method = if deactivates { &self.deactivate_method } else { &self.method };
        let mut request = Request::new(method.clone(), common::below(base, &path)).header("accept", "application/json");
        if method != Method::DELETE {
            request = request.body("application/json", self.body(run.map(|place| batch.get(place))));
        }
        let single = self.settings.batch_size.is_none();
        self.verdict(client.send(cx, &request)?, deactivates && self.template.has_fields(), single)
    }

    pub fn records_per_call(&self) -> usize {
        self.settings.batch_size.map_or(1, NonZeroUsize::get)
    }

    fn body<'a>(&self, changes: impl Iterator<Item = Change<'a>>) -> Vec<u8> {
        let record = |change: Change<'_>| {
            let flag = flag_cell(&self.write, change.action, false);
            let cells: Vec<_> = change.key.clone().chain(value_cells(&self.write, &change)).chain([flag]).collect();
            self.shape.write(&cells).finish()
        };
        let mut json = changes.map(record).collect::<Vec<_>>().join(&b',');
        if self.settings.batch_size.is_some() {
            json.insert(0, b'[');
            json.push(b']');
        }
        let Some(name) = &self.settings.wrap else { return json };
        let mut wrapper = Body::new();
        wrapper.nest(name, &json);
        wrapper.finish()
    }

    /// `removal` is whether the call deactivates the one record at its address, which may be gone already.
    fn verdict(&self, mut response: Response, removal: bool, single: bool) -> Result<Verdict> {
        let status = response.status();
        let listed = &self.settings.statuses;
        let judge: fn(&str) -> Verdict = match status {
            _ if listed.landed.contains(&status) => return Ok(Verdict::Landed { created: None }),
            _ if listed.refused.contains(&status) => |message| changes::refused(message, None),
            _ if listed.try_later.contains(&status) => changes::try_later,
            207 => {
                return Err(response.error().with_hint(
                    "That status hides which records were refused. Send one record a call, or list it in `statuses`",
                ));
            }
            200..=299 => {
                let created = (single && status == 201).then_some(true);
                let Some(reason) = reported_failure(&mut response)? else { return Ok(Verdict::Landed { created }) };
                return Ok(changes::refused(response.error_with(&shorten(&redact(&reason), 4096)).message(), None));
            }
            404 | 410 if removal => return Ok(Verdict::Landed { created: Some(false) }),
            // An address that is the same for all records cannot be wrong for one of them.
            404 | 410 if !self.template.has_fields() => return Err(response.error().with_hint("Check `url` and `to`")),
            400 | 404 | 409 | 410 | 412 | 413 | 422 => |message| changes::refused(message, None),
            423 | 500 => changes::try_later,
            _ => return Err(response.error()),
        };
        let mut reason = Vec::new();
        response.by_ref().take(4096).read_to_end(&mut reason)?;
        Ok(judge(response.error_with(String::from_utf8_lossy(&reason).trim()).message()))
    }
}
