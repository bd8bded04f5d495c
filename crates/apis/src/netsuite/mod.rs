//! NetSuite, through SuiteTalk REST: look-ups in bulk with SuiteQL, and then one call for each record.

mod catalog;
mod complaint;
mod external_id;
mod items;
mod settings;
mod suiteql;

use bydawn_core::target::{Batch, Change, Found, KeyPage, Pace, Presence, Target, Ticket, Verdict, WriteFacts};
use bydawn_core::{Cell, Column, Context, Result, Rows};
use bydawn_net::http::{Client, Method, Request, Url, origin, percent_encode};

use complaint::Complaint;
pub use settings::{NetSuiteSettings, NetSuiteWrite};

use crate::changes::{Calls, flag_cell, is_unsettled, may_create, value_cells, with_several_rows, without_row};
use crate::common::{self, Destination};
use crate::json::Body;
use crate::keys::locate;

/// Few, so that a run that is told to stop finishes its items within seconds.
const BATCH_ROWS: usize = 4;

type RecordType = Destination<NetSuiteWrite, catalog::Schema>;

struct NetSuite {
    client: Client,
    root: Url,
    account: String,
    types: Vec<RecordType>,
    concurrency: usize,
    calls: Calls,
}

impl RecordType {
    fn body(&self, change: &Change<'_>, with_key: bool, creating: bool) -> Vec<u8> {
        let write = &self.write;
        let flag = common::flag_column(write);
        let key = write.key.iter().zip(change.key.clone()).filter(|_| with_key);
        let cells = value_cells(write, change).chain([flag_cell(write, change.action, creating)]);
        let mut body = Body::new();
        for (column, cell) in key.chain(write.values.iter().chain(&flag).zip(cells)) {
            match cell {
                Cell::Value(id) if self.is_reference(column) => body.pointer(&column.name, "id", id),
                _ => body.cell(&column.name, self.kind(column), cell),
            }
        }
        body.finish()
    }
}

impl NetSuite {
    fn send(&self, cx: &Context, change: &Change<'_>, row: &Found) -> Result<Verdict> {
        let record_type = &self.types[change.write];
        let (write, creating) = (&record_type.write, *row == Found::Nothing);
        let by_internal_id = match row {
            Found::Several => return Ok(with_several_rows(write)),
            Found::Nothing if !may_create(write, change) => return Ok(without_row(write, change)),
            Found::Nothing => None,
            Found::Row { handle, .. } if handle.ends_with("/eid") && may_create(write, change) => None,
            Found::Row { handle, .. } => Some(handle.trim_end_matches("/eid")),
        };
        let (method, path) = match by_internal_id {
            Some(path) => (Method::PATCH, path.to_owned()),
            None => (
                Method::PUT,
                format!("{}/eid:{}", write.to, percent_encode(&external_id::of(write, change.key.clone()))),
            ),
        };
        let request = Request::new(method, common::below(&self.root, &format!("record/v1/{path}")))
            // Without it, a field that NetSuite does not know is dropped with a mere warning.
            .header("x-netsuite-propertynamevalidation", "error")
            .body("application/json", record_type.body(change, by_internal_id.is_none(), creating));
        let mut response = self.client.send(cx, &request)?;
        if !response.is_success() {
            return Complaint::read(response).verdict();
        }
        common::confirm(&mut response).map(|()| Verdict::Landed { created: Some(creating) })
    }
}

impl Target for NetSuite {
    fn identity(&self) -> String {
        format!("netsuite {} {}", self.account, origin(&self.root))
    }

    fn pace(&self) -> Pace {
        Pace {
            transactional: false,
            batch_rows: BATCH_ROWS,
            batch_bytes: 1 << 20,
            concurrency: self.concurrency,
            readable: true,
            calls_per_batch: BATCH_ROWS,
        }
    }

    fn inspect(&self, cx: &Context) -> Result<Vec<WriteFacts>> {
        self.types.iter().map(|record_type| self.inspect_type(cx, record_type)).collect()
    }

    fn collect(&self, cx: &Context, batch: &Batch, _: &Ticket, verdicts: &mut [Verdict]) -> Result<()> {
        self.calls.begin(batch, verdicts);
        let unknown =
            |place, change: &Change<'_>| is_unsettled(&verdicts[place]) && change.presence == Presence::Unknown;
        let rows = locate(batch, unknown, |keys| self.read(cx, batch.get(0).write, keys, &[]))?;
        self.calls.each(cx, batch, verdicts, |place, change, _| self.send(cx, change, &rows[place]))
    }

    fn read(&self, cx: &Context, write: usize, keys: &Rows, columns: &[Column]) -> Result<Vec<Found>> {
        self.look_up(cx, &self.types[write], keys, columns)
    }

    fn active_keys(&self, cx: &Context, write: usize, after: Option<&str>) -> Result<KeyPage> {
        self.list_active(cx, &self.types[write], after)
    }
}
