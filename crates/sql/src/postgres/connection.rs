//! Transactions and reads.

use std::ops::Range;
use std::pin::pin;

use bydawn_core::{Cell, Context, Problem, Result, Row, RowBuf, Rows, StopGrace};
use futures_util::TryStreamExt;
use tokio_postgres::types::Type;

use super::bulk::{Arrays, unnested};
use super::link::Link;
use super::{bulk, catalog, isolate};
use crate::binding::{Binding, Place};
use crate::name::{TableName, join};
use crate::plan::{Item, Plan, Step, matching, page_query};
use crate::schema::Holds;
use crate::session::{Access, Fault, Images, Lookup, Session};
use crate::stored;

/// All local to the transaction, so they are safe behind a pooler. The time zone is left alone, since the table's own
/// defaults and triggers depend on it. The planner's settings keep a large batch on the key's index.
const SETTINGS: &str = "
    SET LOCAL DateStyle = ISO; SET LOCAL extra_float_digits = 3; SET LOCAL jit = off; SET LOCAL random_page_cost = 1.1;
    SET CONSTRAINTS ALL DEFERRED;
    SELECT set_config('synchronous_commit', 'on', true) WHERE current_setting('synchronous_commit') = 'off'";

/// The column as a stored cell, given `value` of its type.
fn as_stored(place: &Place, value: &str) -> String {
    let plain = if place.column.base == "money" { "::numeric" } else { "" };
    format!("'{}' || {value}{plain}::text", stored::TEXT)
}

fn select(places: &[&Place]) -> Vec<String> {
    places.iter().map(|place| as_stored(place, &format!("t.{}", place.sql))).collect()
}

fn cells(row: &tokio_postgres::Row, count: usize, out: &mut RowBuf) -> Result<(), tokio_postgres::Error> {
    out.clear();
    for n in 0..count {
        out.push(row.try_get::<_, Option<&str>>(n)?.map_or(Cell::Null, Cell::Value));
    }
    Ok(())
}

struct Search<'a> {
    sql: String,
    binding: &'a Binding,
    keys: &'a [Row<'a>],
    columns: usize,
}

impl Link {
    /// Zero would mean for ever.
    fn lock_millis(&self) -> u128 {
        self.timeouts.lock.as_millis().clamp(1, i32::MAX as u128)
    }

    /// A key that its column's type cannot parse fails the whole query. It is found by halving, and names no row.
    fn search(&self, search: &Search<'_>, range: Range<usize>, images: &mut Images) -> Result<()> {
        let mut arrays = Arrays::new(search.binding.key.len());
        for key in &search.keys[range.clone()] {
            arrays.push(key.clone().zip(&search.binding.key).map(|(cell, place)| Some(place.spell(cell.value()?))));
        }
        let query = async {
            let parameters = arrays.columns.iter().map(|column| (column, Type::TEXT_ARRAY));
            let (mut rows, mut buffer) =
                (pin!(self.client().query_typed_raw(&search.sql, parameters).await?), RowBuf::default());
            while let Some(row) = rows.try_next().await? {
                cells(&row, search.columns, &mut buffer)?;
                let ordinal = usize::try_from(row.try_get::<_, i64>(search.columns)?).ok();
                if let Some(key) = ordinal.and_then(|ordinal| range.clone().nth(ordinal)) {
                    images.add(key, &buffer.row());
                }
            }
            Ok(())
        };
        if self.tentatively(|| self.ask(query))? {
            return Ok(());
        }
        images.forget(range.clone());
        if range.len() > 1 {
            let middle = range.start.midpoint(range.end);
            self.search(search, range.start..middle, images)?;
            self.search(search, middle..range.end, images)?;
        }
        Ok(())
    }
}

impl Session for Link {
    fn watch(&mut self, cx: &Context) -> Result<()> {
        self.connection.set_stop(StopGrace::new(&cx.stop));
        self.lease.clone_from(&cx.lease);
        Ok(())
    }

    fn evict(&mut self, key: i64) -> Result<()> {
        self.connection.end_holders(key, "true")?;
        let wait = format!(
            "BEGIN; SET LOCAL lock_timeout = {}; SELECT pg_advisory_xact_lock({key}); COMMIT",
            self.lock_millis()
        );
        Ok(self.execute(&wait)?)
    }

    fn describe(&mut self, name: &TableName) -> Result<Lookup> {
        catalog::describe(self, name)
    }

    fn begin(&mut self, access: Access) -> Result<()> {
        let lease = self.lease.as_ref().filter(|_| access == Access::Write);
        let access = if access == Access::Write { "READ WRITE" } else { "READ ONLY" };
        let lock = self.lock_millis();
        let begin =
            format!("BEGIN ISOLATION LEVEL READ COMMITTED {access}; SET LOCAL lock_timeout = {lock}; {SETTINGS}");
        let Some(lease) = lease else { return Ok(self.execute(&begin)?) };
        self.execute(&format!("{begin}; SELECT pg_advisory_xact_lock_shared({})", lease.key()))?;
        lease.confirm()
    }

    fn run(&mut self, sql: &str) -> Result<(), Fault> {
        self.execute(sql)
    }

    fn fetch(&mut self, binding: &Binding, keys: &[Row<'_>], places: &[&Place], access: Access) -> Result<Images> {
        let (source, value) = unnested(binding.key.iter().collect(), true);
        let lock = if access == Access::Write { "FOR NO KEY UPDATE" } else { "" };
        let sql = format!(
            "SELECT found.*, s.ordinality - 1 FROM {source}, LATERAL (SELECT {} FROM {} AS t WHERE {} LIMIT 2 {lock}) found",
            select(places).join(", "),
            binding.table.sql,
            matching(binding, value),
        );
        let mut images = Images::new(keys.len());
        self.search(&Search { sql, binding, keys, columns: places.len() }, 0..keys.len(), &mut images)?;
        Ok(images)
    }

    fn page(&mut self, binding: &Binding, places: &[&Place], after: Option<Row<'_>>, limit: usize) -> Result<Rows> {
        let parameter = |n: usize| format!("${}::{}", n + 1, binding.key[n].column.base);
        let sql = page_query(binding, &join(select(places), ", "), after.as_ref().map(|_| &parameter as _), limit);
        let after = after.unwrap_or_default().take(binding.key.len());
        let parameters = after.map(|cell| (cell.value().map(|value| stored::split(value).1), Type::TEXT));
        Ok(self.ask(async {
            let (mut page, mut buffer) = (Rows::default(), RowBuf::default());
            let mut rows = pin!(self.client().query_typed_raw(&sql, parameters).await?);
            while let Some(row) = rows.try_next().await? {
                cells(&row, places.len(), &mut buffer)?;
                page.push(&buffer.row());
            }
            Ok(page)
        })?)
    }

    fn attempt(&mut self, plan: &Plan<'_>, steps: &[&Step<'_>]) -> Result<bool> {
        bulk::attempt(self, plan, steps)
    }

    fn isolate(&mut self, plan: &Plan<'_>, items: &[Item<'_>]) -> Result<Vec<(usize, Problem)>> {
        isolate::isolate(self, plan, items)
    }

    fn respell(&mut self, place: &Place, mut values: Vec<String>) -> Result<Vec<String>> {
        if matches!(place.column.holds, Holds::Text { .. }) {
            return Ok(values);
        }
        let value = as_stored(place, &format!("v::{}", place.column.declared));
        let sql = format!("SELECT {value} FROM unnest($1) WITH ORDINALITY AS s(v, n) ORDER BY n");
        let query = async {
            let rows = self.client().query_typed(&sql, &[(&values, Type::TEXT_ARRAY)]).await?;
            for (value, row) in values.iter_mut().zip(rows) {
                stored::split(row.try_get(0)?).1.clone_into(value);
            }
            Ok(())
        };
        self.tentatively(|| self.ask(query))?;
        Ok(values)
    }
}
