//! NetSuite as a [`Target`].

use std::num::NonZeroUsize;
use std::sync::Arc;

use bydawn_core::target::{
    Abilities, Action, Batch, Change, Connection, Found, KeyPage, Lookup, Pace, Presence, Schema, Staged, Target,
    Verdict,
};
use bydawn_core::{Column, Context, Kind, Result, Rows};
use bydawn_net::http::{Method, Request, origin};

use super::account::Account;
use super::error_reply::ErrorReply;
use super::record_type::RecordType;
use super::{catalog, external_id, multi_select, suiteql};
use crate::changes::{may_create, refused, with_several_rows, without_row};
use crate::keys::locate;
use crate::{calls, common, lists};

/// Few, so that a run that is told to stop finishes its items within seconds.
const BATCH_ROWS: usize = 4;

/// A clone serves as a connection.
#[derive(Clone)]
pub struct NetSuite {
    pub account: Arc<Account>,
    pub types: Arc<[RecordType]>,
    pub concurrency: usize,
    pub forbidden_limit: Option<NonZeroUsize>,
}

impl NetSuite {
    fn send(&self, cx: &Context, change: &Change<'_>, row: &Found) -> Result<Verdict> {
        let record_type = &self.types[change.write];
        let write = &record_type.write;
        let deletes = change.action == Action::Delete;
        let creating = *row == Found::Nothing;
        // Without `replace`, which a PUT is not known to take, a multi-select or sublist keeps its old items beside the new.
        let replaced = record_type.collections_set_by(change);
        let by_internal_id = match row {
            Found::Several => return Ok(with_several_rows(write)),
            Found::Nothing if !may_create(write, change) => return Ok(without_row(write, change)),
            Found::Nothing => None,
            Found::Row { handle, .. }
                if handle.ends_with("/eid") && may_create(write, change) && replaced.is_empty() =>
            {
                None
            }
            Found::Row { handle, .. } => Some(handle.trim_end_matches("/eid")),
        };
        let (method, path) = match by_internal_id {
            Some(path) if deletes => (Method::DELETE, path.to_owned()),
            Some(path) if replaced.is_empty() => (Method::PATCH, path.to_owned()),
            Some(path) => (Method::PATCH, format!("{path}?replace={}", replaced.join(","))),
            None => {
                let id = external_id::of(write, change.key.clone());
                if let Some(objection) = external_id::objection(&id) {
                    return Ok(refused(&objection, Some(&write.key[0].name)));
                }
                (Method::PUT, format!("{}/eid:{id}", write.to))
            }
        };
        let mut request = Request::new(method, common::below(&self.account.root, &format!("record/v1/{path}")));
        if !deletes {
            request = request
                // Without it, a field that NetSuite does not know is dropped with a mere warning.
                .header("x-netsuite-propertynamevalidation", "error")
                .body("application/json", record_type.body(change, by_internal_id.is_none(), creating));
        }
        let mut response = self.account.client.send(cx, &request)?;
        if !response.is_success() {
            let reply = ErrorReply::read(response);
            return match reply.forbidden() {
                Some(problem) => {
                    record_type.forbidden.judge(&change.key, problem, reply.explained(), self.forbidden_limit)
                }
                None if deletes && reply.is_about_a_missing_record() => Ok(without_row(write, change)),
                None => reply.verdict(),
            };
        }
        common::confirm(&mut response)?;
        record_type.forbidden.note_written();
        // The record that a look-up finds after a lost reply is the one that the lost call made.
        Ok(Verdict::Landed { created: Some(creating || change.presence == Presence::Absent) })
    }
}

impl Target for NetSuite {
    fn identity(&self) -> String {
        format!("netsuite {} {}", self.account.id, origin(&self.account.root))
    }

    fn abilities(&self) -> Abilities {
        Abilities { transactional: false, readable: true, undoable: false }
    }

    fn inspect(&self, cx: &Context) -> Result<Schema> {
        let writes = self.types.iter().map(|record_type| catalog::inspect(&self.account, cx, record_type));
        let pace = Pace {
            batch_rows: BATCH_ROWS,
            batch_bytes: 1 << 20,
            concurrency: self.concurrency,
            calls_per_batch: BATCH_ROWS,
            any_order: false,
        };
        Ok(Schema { writes: writes.collect::<Result<_>>()?, pace })
    }

    fn warnings(&self) -> Vec<String> {
        self.types.iter().filter_map(RecordType::unreadable_warning).collect()
    }

    fn is_stored_form(&self, write: usize, column: &str, delivered: Option<&str>, found: Option<&str>) -> bool {
        let record_type = &self.types[write];
        let schema = record_type.schema();
        if schema.unreadable.iter().any(|name| name == column) {
            return true;
        }
        if let Some(nested) = common::nested(&record_type.write, column) {
            return lists::are_same_lines(&nested.members, delivered, found);
        }
        if record_type.is_multi_select(column) {
            let is_list = common::is_list(&record_type.write, column);
            let ids = |value: Option<&str>| multi_select::ids(value.unwrap_or_default(), is_list);
            return ids(delivered) == ids(found);
        }
        // A check box is never null.
        schema.kinds.get(column) == Some(&Kind::Boolean) && (delivered, found) == (None, Some("false"))
    }

    fn connect(&self, _: &Context) -> Result<Box<dyn Connection>> {
        Ok(Box::new(self.clone()))
    }
}

impl Connection for NetSuite {
    fn stage<'a>(&'a mut self, _: &Context, batch: &'a Batch) -> Result<Box<dyn Staged + 'a>> {
        Ok(calls::stage(batch, move |cx, verdicts| {
            let has_sublists =
                batch.iter().next().is_some_and(|first| !self.types[first.write].write.nested.is_empty());
            let unknown = |place, change: &Change<'_>| {
                // A second PUT would add its lines to those of the first, so an earlier look-up is not enough for one.
                let may_double = change.presence == Presence::Absent && has_sublists;
                calls::is_unsettled(&verdicts[place]) && (change.presence == Presence::Unknown || may_double)
            };
            let rows = locate(batch, unknown, |keys| self.read(cx, batch.get(0).write, keys, &[]))?;
            calls::each(cx, batch, verdicts, |place, change, _| self.send(cx, change, &rows[place]))
        }))
    }

    fn lookup(&mut self) -> Option<&mut dyn Lookup> {
        Some(self)
    }
}

impl Lookup for NetSuite {
    fn read(&mut self, cx: &Context, write: usize, keys: &Rows, columns: &[Column]) -> Result<Vec<Found>> {
        suiteql::read_with_sublists(&self.account, cx, &self.types[write], keys, columns)
    }

    fn active_keys(&mut self, cx: &Context, write: usize, after: Option<&str>) -> Result<KeyPage> {
        suiteql::active_keys(&self.account, cx, &self.types[write], after)
    }
}
