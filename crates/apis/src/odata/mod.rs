//! OData v4 services that have neither an upsert nor `$batch`, as Mendix publishes them.
//!
//! Nothing on the service's side need stop a second POST. So a POST is only ever sent on the word of a look-up made
//! in the same try, whatever the engine knew of the row before.

mod metadata;
mod query;
mod schema;
mod settings;

use std::io::Read;

use bydawn_core::settings::suggestion;
use bydawn_core::target::{Batch, Change, Found, KeyPage, Pace, Presence, Target, Ticket, Verdict, WriteFacts};
use bydawn_core::{Cell, Column, Context, Error, ErrorKind, Kind, Result, Rows};
use bydawn_net::http::{Client, Method, Request, Response, StatusError, Url, origin, percent_encode};

use metadata::Metadata;
use query::{MOST_COMPARISONS, escape_literal};
use settings::AssociationStyle;
pub use settings::{ODataSettings, ODataWrite};

use crate::changes::{self, Calls, flag_cell, is_unsettled, may_create, value_cells};
use crate::common::{self, Destination, LARGEST_REPLY};
use crate::json::Body;
use crate::keys::locate;

type EntitySet = Destination<ODataWrite, schema::Schema>;

struct OData {
    client: Client,
    root: Url,
    sets: Vec<EntitySet>,
    concurrency: usize,
    style: AssociationStyle,
    calls: Calls,
}

impl OData {
    fn metadata(&self, cx: &Context) -> Result<Option<Metadata>> {
        let request = Request::get(common::below(&self.root, "$metadata")).header("accept", "application/xml");
        let response = self.client.send(cx, &request.interruptible())?;
        if matches!(response.status(), 400 | 403..=406 | 415 | 501) {
            return Ok(None);
        }
        let mut xml = Vec::new();
        response.success()?.take(LARGEST_REPLY.0).read_to_end(&mut xml)?;
        let metadata = Metadata::parse(&xml[..]);
        if metadata.is_none() {
            log::warn!(
                "`$metadata` is not an OData schema of at most {LARGEST_REPLY}, so values are not held against it"
            );
        }
        Ok(metadata)
    }

    fn inspect_set(&self, cx: &Context, set: &EntitySet, metadata: Option<&Metadata>) -> Result<WriteFacts> {
        let (name, mut vacant) = (&set.write.to, true);
        if let Some(Metadata { sets, .. }) = metadata.filter(|metadata| !metadata.sets.contains_key(name)) {
            let hint = suggestion(name, sets.keys().map(String::as_str));
            return Err(Error::lasting(format!("the service has no entity set `{name}`{hint}")));
        }
        // A wrong address or login must show here, and not as so many missing rows.
        let probe = self.query(cx, set, "$top=1", |_| {
            vacant = false;
            Ok(())
        });
        probe.map_err(|error| match error.context(format_args!("reading `{name}`")) {
            error if error.source_as() == Some(&StatusError { status: 404 }) => {
                error.with_hint("Check `url`, `to` and `auth`: Mendix may answer so to an unknown user")
            }
            error => error,
        })?;
        let fits = metadata.map(|metadata| set.hold_against(metadata)).transpose()?.unwrap_or_default();
        Ok(WriteFacts { vacant, fits, ..WriteFacts::default() })
    }

    fn body(&self, set: &EntitySet, change: &Change<'_>, creating: bool) -> Body {
        let (write, mut body) = (&set.write, Body::new());
        let flag = common::flag_column(write);
        let key = write.key.iter().zip(change.key.clone()).filter(|_| creating);
        let cells = value_cells(write, change).chain([flag_cell(write, change.action, creating)]);
        for (column, cell) in key.chain(write.values.iter().chain(&flag).zip(cells)) {
            let field = set.field(column);
            let Some(related) = &field.association else {
                body.cell(&field.name, field.kind, cell);
                continue;
            };
            let address = cell
                .value()
                .map(|key| format!("{}({})", related.to, escape_literal(field.literal(key).as_deref().unwrap_or(key))));
            match (self.style, address.as_deref()) {
                (_, None) if creating => {}
                (AssociationStyle::Id, Some(address)) => body.pointer(&field.name, "@id", address),
                (AssociationStyle::Id, None) => body.cell(&field.name, Kind::Text, cell),
                (AssociationStyle::Bind, address) => {
                    body.cell(&format!("{}@odata.bind", field.name), Kind::Text, address.map_or(cell, Cell::Value));
                }
            }
        }
        body
    }

    /// Updates the entity with this handle, or else creates one.
    fn write(&self, cx: &Context, change: &Change<'_>, handle: Option<&str>) -> Result<Response> {
        let set = &self.sets[change.write];
        let name = percent_encode(&set.write.to);
        let request = match handle {
            // `If-Match` keeps a service that does upsert from creating, and satisfies one that demands ETags.
            Some(key) => Request::new(Method::PATCH, common::below(&self.root, &format!("{name}({key})")))
                .header("if-match", "*"),
            None => Request::post(common::below(&self.root, &name)),
        };
        let body = self.body(set, change, handle.is_none()).finish();
        self.client.send(cx, &request.header("accept", "application/json").body("application/json", body))
    }

    fn send(&self, cx: &Context, change: &Change<'_>, row: &Found, in_doubt: bool) -> Result<Verdict> {
        let write = &self.sets[change.write].write;
        let handle = match row {
            Found::Several => return Ok(changes::with_several_rows(write)),
            Found::Nothing if !may_create(write, change) => return Ok(changes::without_row(write, change)),
            Found::Nothing => None,
            Found::Row { handle, .. } => Some(handle.as_str()),
        };
        let mut response = self.write(cx, change, handle)?;
        if response.is_success() {
            common::confirm(&mut response)?;
            // The row that a look-up finds after a lost reply may be the one that the lost call made.
            return Ok(Verdict::Landed { created: (handle.is_none() || !in_doubt).then_some(handle.is_none()) });
        }
        let complaint = common::complaint(&mut response);
        // Either the row was deleted since the look-up, or it is a related entity that is missing.
        if handle.is_some() && matches!(response.status(), 404 | 412) {
            let mut key = Rows::default();
            key.push(&change.key);
            if self.read(cx, change.write, &key, &[])? == [Found::Nothing] {
                return self.send(cx, change, &Found::Nothing, in_doubt);
            }
        }
        verdict(&response, &complaint["error"])
    }
}

fn verdict(response: &Response, error: &serde_json::Value) -> Result<Verdict> {
    let details = || [error].into_iter().chain(error["details"].as_array().into_iter().flatten());
    let all = |key: &'static str| details().filter_map(move |detail| detail[key].as_str());
    let reason = all("message").collect::<Vec<_>>().join("; ");
    let message = if reason.is_empty() { response.error().message().to_owned() } else { reason };
    match response.status() {
        423 | 500 => Ok(changes::try_later(&message)),
        400 | 403 | 404 | 409 | 412..=414 | 422 => Ok(changes::refused(&message, all("target").next())),
        405 | 501 => Err(response
            .error()
            .with_kind(ErrorKind::Lasting)
            .with_hint("Publish the entity as insertable and updatable")),
        _ => Err(response.error()),
    }
}

impl Target for OData {
    fn identity(&self) -> String {
        let client = self.root.query_pairs().find(|(name, _)| name == "sap-client");
        let client = client.map(|(_, number)| format!(" client {number}")).unwrap_or_default();
        format!("odata {}{}{client}", origin(&self.root), self.root.path().trim_end_matches('/'))
    }

    fn pace(&self) -> Pace {
        Pace {
            transactional: false,
            batch_rows: MOST_COMPARISONS,
            batch_bytes: 1 << 20,
            concurrency: self.concurrency,
            readable: true,
            calls_per_batch: MOST_COMPARISONS + 1,
        }
    }

    fn inspect(&self, cx: &Context) -> Result<Vec<WriteFacts>> {
        let metadata = self.metadata(cx)?;
        self.sets.iter().map(|set| self.inspect_set(cx, set, metadata.as_ref())).collect()
    }

    fn collect(&self, cx: &Context, batch: &Batch, _: &Ticket, verdicts: &mut [Verdict]) -> Result<()> {
        self.calls.begin(batch, verdicts);
        let unsure = |place, change: &Change<'_>| {
            is_unsettled(&verdicts[place]) && !matches!(change.presence, Presence::Present(_))
        };
        let rows = locate(batch, unsure, |keys| self.read(cx, batch.get(0).write, keys, &[]))?;
        self.calls.each(cx, batch, verdicts, |place, change, in_doubt| self.send(cx, change, &rows[place], in_doubt))
    }

    fn read(&self, cx: &Context, write: usize, keys: &Rows, columns: &[Column]) -> Result<Vec<Found>> {
        self.look_up(cx, &self.sets[write], keys, columns)
    }

    fn active_keys(&self, cx: &Context, write: usize, after: Option<&str>) -> Result<KeyPage> {
        self.list_active(cx, &self.sets[write], after)
    }
}
