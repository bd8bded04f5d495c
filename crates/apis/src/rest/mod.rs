//! Any other API that takes JSON: one record or an array of them a call, judged by the reply's status.

mod settings;
mod shape;
mod template;

use std::io::Read;
use std::num::NonZeroUsize;
use std::ops::Range;

use bydawn_core::target::{Action, Batch, Change, Found, KeyPage, Pace, Target, Ticket, Verdict, Write, WriteFacts};
use bydawn_core::{Column, Context, Error, Problem, Result, Rows};
use bydawn_net::http::{Client, Method, Request, Response, Url, origin};

pub use settings::{RestSettings, RestWrite};
use shape::Shape;
use template::Template;

use crate::changes::{self, Calls, flag_cell, is_unsettled, value_cells};
use crate::common;
use crate::json::Body;

/// How many records a lane takes at once when each is a call of its own.
const SINGLE_CALLS: usize = 20;

struct Rest {
    client: Client,
    base: Url,
    endpoints: Vec<Endpoint>,
    concurrency: usize,
    calls: Calls,
}

struct Endpoint {
    write: Write,
    template: Template,
    shape: Shape,
    method: Method,
    deactivate_method: Method,
    settings: RestWrite,
}

impl Endpoint {
    fn records_per_call(&self) -> usize {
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
        let (status, listed) = (response.status(), &self.settings.statuses);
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
                return common::confirm(&mut response).map(|()| Verdict::Landed { created });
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

impl Rest {
    fn call(&self, cx: &Context, batch: &Batch, run: Range<usize>) -> Result<Verdict> {
        let first = batch.get(run.start);
        let endpoint = &self.endpoints[first.write];
        let Some(path) = endpoint.template.fill(&first.key) else {
            return Ok(Verdict::Refused(Problem::new("refused", "a key of `.` or `..` cannot be part of an address")));
        };
        let deactivates = first.action == Action::Deactivate;
        let method = if deactivates { &endpoint.deactivate_method } else { &endpoint.method };
        let mut request =
            Request::new(method.clone(), common::below(&self.base, &path)).header("accept", "application/json");
        if method != Method::DELETE {
            request = request.body("application/json", endpoint.body(run.map(|place| batch.get(place))));
        }
        let single = endpoint.settings.batch_size.is_none();
        endpoint.verdict(self.client.send(cx, &request)?, deactivates && endpoint.template.has_fields(), single)
    }

    /// Sends a run of changes in one call. If that is refused, it halves the run until the bad records are alone.
    fn send(&self, cx: &Context, batch: &Batch, run: Range<usize>, verdicts: &mut [Verdict]) -> Result<()> {
        let mut refused_together = false;
        self.calls.make(cx, (batch, run.clone()), verdicts, || {
            let verdict = self.call(cx, batch, run.clone())?;
            refused_together = run.len() > 1 && matches!(verdict, Verdict::Refused(_));
            // Part of a refused call may have landed.
            Ok(if refused_together { Verdict::Open } else { verdict })
        })?;
        if refused_together {
            let middle = run.start + run.len() / 2;
            self.send(cx, batch, run.start..middle, verdicts)?;
            self.send(cx, batch, middle..run.end, verdicts)?;
        }
        Ok(())
    }
}

fn unreadable() -> Error {
    Error::usage("an `http` target cannot be read")
}

impl Target for Rest {
    fn identity(&self) -> String {
        // Some APIs have their secret in the path.
        let digest = ring::digest::digest(&ring::digest::SHA256, self.base.path().as_bytes());
        let path: String = digest.as_ref()[..4].iter().map(|byte| format!("{byte:02x}")).collect();
        format!("http {} (path {path})", origin(&self.base))
    }

    fn pace(&self) -> Pace {
        let per_call = self.endpoints.iter().map(Endpoint::records_per_call).max().unwrap_or(1);
        let calls = if per_call == 1 { SINGLE_CALLS } else { 1 };
        Pace {
            transactional: false,
            batch_rows: per_call * calls,
            batch_bytes: (4 << 20) / self.concurrency,
            concurrency: self.concurrency,
            readable: false,
            calls_per_batch: calls,
        }
    }

    /// No call to an unknown API is sure to be harmless, so this only fetches a token if the login has one.
    fn inspect(&self, cx: &Context) -> Result<Vec<WriteFacts>> {
        self.client.token(cx)?;
        Ok(self.endpoints.iter().map(|_| WriteFacts::default()).collect())
    }

    fn collect(&self, cx: &Context, batch: &Batch, _: &Ticket, verdicts: &mut [Verdict]) -> Result<()> {
        self.calls.begin(batch, verdicts);
        let deactivates = |place| batch.get(place).action == Action::Deactivate;
        let mut next = 0;
        while let Some(start) = (next..batch.len()).find(|&place| is_unsettled(&verdicts[place])) {
            let most = self.endpoints[batch.get(start).write].records_per_call();
            let alike = |&place: &usize| is_unsettled(&verdicts[place]) && deactivates(place) == deactivates(start);
            next = start + (start..batch.len()).take(most).take_while(alike).count();
            self.send(cx, batch, start..next, verdicts)?;
        }
        Ok(())
    }

    fn read(&self, _: &Context, _: usize, _: &Rows, _: &[Column]) -> Result<Vec<Found>> {
        Err(unreadable())
    }

    fn active_keys(&self, _: &Context, _: usize, _: Option<&str>) -> Result<KeyPage> {
        Err(unreadable())
    }
}
