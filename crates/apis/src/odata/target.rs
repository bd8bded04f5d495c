//! An OData service as a [`Target`].

use std::sync::Arc;

use bydawn_core::target::{
    Abilities, Batch, Change, Connection, Found, KeyPage, Lookup, Pace, Presence, Schema, Staged, Target, Verdict,
};
use bydawn_core::{Cell, Column, Context, ErrorKind, Kind, Result, Rows};
use bydawn_net::http::{Method, Request, Response, origin, percent_encode};
use schemars::JsonSchema;
use serde::Deserialize;

use super::inspect::inspect;
use super::query::{MOST_COMPARISONS, Service, escape_literal};
use super::schema::EntitySet;
use crate::changes::{self, flag_cell, may_create, value_cells};
use crate::json::Body;
use crate::keys::locate;
use crate::{calls, common};

/// How an association is written.
#[derive(Clone, Copy, Debug, Default, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum AssociationStyle {
    /// `"Unit": {"@id": "Units('EA')"}`, as Mendix and OData 4.01 have it.
    #[default]
    Id,
    /// `"Unit@odata.bind": "Units('EA')"`, as OData 4.0 has it.
    Bind,
}

/// A clone serves as a connection.
#[derive(Clone)]
pub struct OData {
    pub service: Arc<Service>,
    pub sets: Arc<[EntitySet]>,
    pub concurrency: usize,
    pub style: AssociationStyle,
}

impl OData {
    fn body(&self, set: &EntitySet, change: &Change<'_>, creating: bool) -> Body {
        let write = &set.write;
        let mut body = Body::new();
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
            Some(key) => Request::new(Method::PATCH, common::below(&self.service.root, &format!("{name}({key})")))
                .header("if-match", "*"),
            None => Request::post(common::below(&self.service.root, &name)),
        };
        let body = self.body(set, change, handle.is_none()).finish();
        self.service.client.send(cx, &request.header("accept", "application/json").body("application/json", body))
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
        let body = common::error_body(&mut response);
        // Either the row was deleted since the look-up, or it is a related entity that is missing.
        if handle.is_some() && matches!(response.status(), 404 | 412) {
            let mut key = Rows::default();
            key.push(&change.key);
            if self.service.read(cx, &self.sets[change.write], &key, &[])? == [Found::Nothing] {
                return self.send(cx, change, &Found::Nothing, in_doubt);
            }
        }
        verdict(&response, &body["error"])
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
        let root = &self.service.root;
        let client = root.query_pairs().find(|(name, _)| name == "sap-client");
        let client = client.map(|(_, number)| format!(" client {number}")).unwrap_or_default();
        format!("odata {}{}{client}", origin(root), root.path().trim_end_matches('/'))
    }

    fn abilities(&self) -> Abilities {
        Abilities { transactional: false, readable: true, undoable: false }
    }

    fn inspect(&self, cx: &Context) -> Result<Schema> {
        let pace = Pace {
            batch_rows: MOST_COMPARISONS,
            batch_bytes: 1 << 20,
            concurrency: self.concurrency,
            calls_per_batch: MOST_COMPARISONS + 1,
            any_order: false,
        };
        Ok(Schema { writes: inspect(&self.service, cx, &self.sets)?, pace })
    }

    fn connect(&self, _: &Context) -> Result<Box<dyn Connection>> {
        Ok(Box::new(self.clone()))
    }
}

impl Connection for OData {
    fn stage<'a>(&'a mut self, _: &Context, batch: &'a Batch) -> Result<Box<dyn Staged + 'a>> {
        Ok(calls::stage(batch, move |cx, verdicts| {
            let unsure = |place, change: &Change<'_>| {
                calls::is_unsettled(&verdicts[place]) && !matches!(change.presence, Presence::Present(_))
            };
            let rows = locate(batch, unsure, |keys| self.read(cx, batch.get(0).write, keys, &[]))?;
            calls::each(cx, batch, verdicts, |place, change, in_doubt| self.send(cx, change, &rows[place], in_doubt))
        }))
    }

    fn lookup(&mut self) -> Option<&mut dyn Lookup> {
        Some(self)
    }
}

impl Lookup for OData {
    fn read(&mut self, cx: &Context, write: usize, keys: &Rows, columns: &[Column]) -> Result<Vec<Found>> {
        self.service.read(cx, &self.sets[write], keys, columns)
    }

    fn active_keys(&mut self, cx: &Context, write: usize, after: Option<&str>) -> Result<KeyPage> {
        self.service.active_keys(cx, &self.sets[write], after)
    }
}
