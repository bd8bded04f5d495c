//! An OData service as a [`Target`].

use std::num::NonZeroUsize;
use std::sync::Arc;

use bydawn_core::target::{
    Abilities, Action, Batch, Change, Connection, Found, KeyPage, Lookup, Pace, Presence, Schema, Staged, Target,
    Verdict,
};
use bydawn_core::{Column, Context, ErrorKind, Kind, Result, Rows};
use bydawn_net::http::origin;

use super::content::{AssociationStyle, Content};
use super::csrf::{Csrf, demands_token};
use super::drafts;
use super::inspect::inspect;
use super::query::{MOST_COMPARISONS, Service};
use super::reply::Reply;
use super::schema::EntitySet;
use super::writer::Writer;
use crate::changes::{self, may_create};
use crate::keys::locate;
use crate::{calls, common, lists, set_once};

const BIND_HINT: &str =
    r#"unless it is a Mendix app, an OData 4.0 service needs `association_style = "bind"` under [target]"#;

/// A clone serves as a connection.
#[derive(Clone)]
pub struct OData {
    pub service: Arc<Service>,
    pub csrf: Arc<Csrf>,
    pub sets: Arc<[EntitySet]>,
    pub concurrency: usize,
    /// `None` if the job leaves it at its default.
    pub style: Option<AssociationStyle>,
    pub forbidden_limit: Option<NonZeroUsize>,
}

impl OData {
    /// `row` has the present values of the columns that are set only once.
    fn send(&self, cx: &Context, change: &Change<'_>, row: &Found, in_doubt: bool) -> Result<Verdict> {
        let set = &self.sets[change.write];
        let write = &set.write;
        let handle = match row {
            Found::Several => return Ok(changes::with_several_rows(write)),
            Found::Nothing if !may_create(write, change) => return Ok(changes::without_row(write, change)),
            Found::Nothing => None,
            Found::Row { handle, values } => {
                let is_stored_form = |name: &str, sent: Option<&str>, found: Option<&str>| {
                    self.is_stored_form(change.write, name, sent, found)
                };
                if let Some(refusal) =
                    set_once::refusal(write, change, (&set.schema().set_once, values), is_stored_form)
                {
                    return Ok(refusal);
                }
                Some(handle.as_str())
            }
        };
        let writer = Writer { service: &self.service, csrf: &self.csrf, set, cx };
        let mut content = Content::new(set, change, handle.is_none(), self.style.unwrap_or_default());
        let reply = match handle.filter(|_| change.action == Action::Delete) {
            Some(handle) => writer.delete(handle)?,
            None => drafts::save(&writer, change.key.clone(), handle, &mut content)?,
        };
        if reply.is_success() {
            set.forbidden.note_written();
            // The row holds neither its old values nor the new ones, so it must stay in doubt and cannot be refused.
            if let Some(problem) = reply.entity().and_then(|entity| content.altered_value(&entity)) {
                return Ok(Verdict::TryLater(problem));
            }
            // The row that a look-up finds after a lost reply may be the one that the lost call made.
            let is_sure = handle.is_none() || !in_doubt || !change.action.writes_values();
            return Ok(Verdict::Landed { created: is_sure.then_some(handle.is_none()) });
        }
        // Either the row was deleted since the look-up, or it is a related entity that is missing.
        if handle.is_some() && matches!(reply.head.status(), 404 | 412) {
            let mut key = Rows::default();
            key.push(&change.key);
            if self.service.read(cx, set, &key, &[])? == [Found::Nothing] {
                return self.send(cx, change, &Found::Nothing, in_doubt);
            }
        }
        self.verdict_on_failure(change, &content, &reply)
    }

    fn verdict_on_failure(&self, change: &Change<'_>, content: &Content<'_>, reply: &Reply) -> Result<Verdict> {
        let set = &self.sets[change.write];
        let mut problem = reply.problem();
        match reply.head.status() {
            423 | 500 => Ok(changes::try_later(&problem.message)),
            403 if demands_token(&reply.head) => Err(reply.error().with_hint(
                "The service takes no CSRF token that it gives. Check that nothing on the way drops its cookies",
            )),
            403 => set.forbidden.judge(&change.key, problem, reply.error(), self.forbidden_limit),
            400 if content.sets_association() && self.may_need_bind(set) => {
                problem.message = format!("{} ({BIND_HINT})", problem.message);
                Ok(Verdict::Refused(problem))
            }
            400 | 404 | 409 | 412..=414 | 422 => Ok(Verdict::Refused(problem)),
            405 | 501 => {
                Err(reply.error().with_kind(ErrorKind::Lasting).with_hint(if change.action == Action::Delete {
                    "Publish the entity as deletable"
                } else {
                    "Publish the entity as insertable and updatable"
                }))
            }
            _ => Err(reply.error()),
        }
    }

    fn may_need_bind(&self, set: &EntitySet) -> bool {
        self.style.is_none() && set.schema().may_need_bind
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

    fn warnings(&self) -> Vec<String> {
        let concerned = self.sets.iter().filter(|set| self.may_need_bind(set));
        concerned.map(|set| format!("`{}` has an association: {BIND_HINT}", set.write.to)).collect()
    }

    /// A GUID comes back in the service's own case, children in its own order, and a null collection empty.
    fn is_stored_form(&self, write: usize, column: &str, delivered: Option<&str>, found: Option<&str>) -> bool {
        let own = &self.sets[write].write;
        if let Some(nested) = common::nested(own, column) {
            return lists::are_same_lines(&nested.members, delivered, found);
        }
        if common::is_list(own, column) && delivered.unwrap_or("[]") == found.unwrap_or("[]") {
            return true;
        }
        let is_guid = self.sets[write].field(&Column::new(column, Kind::Text)).is_guid();
        is_guid && delivered.zip(found).is_some_and(|(delivered, found)| delivered.eq_ignore_ascii_case(found))
    }

    fn connect(&self, _: &Context) -> Result<Box<dyn Connection>> {
        Ok(Box::new(self.clone()))
    }
}

impl Connection for OData {
    fn stage<'a>(&'a mut self, _: &Context, batch: &'a Batch) -> Result<Box<dyn Staged + 'a>> {
        Ok(calls::stage(batch, move |cx, verdicts| {
            let set = &self.sets[batch.iter().next().map_or(0, |change| change.write)];
            let set_once = &set.schema().set_once;
            let unsure = |place, change: &Change<'_>| {
                let is_known = matches!(change.presence, Presence::Present(_)) && set_once.is_empty();
                calls::is_unsettled(&verdicts[place]) && !is_known
            };
            let rows = locate(batch, unsure, |keys| self.service.read(cx, set, keys, set_once))?;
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
