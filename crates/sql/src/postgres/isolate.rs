//! Finds the items that the database refuses, and writes the others.
//!
//! Only a statement of its own gives an item its reason. Such statements are pipelined, so they cost no round trip
//! each. But thousands of subtransactions that are kept slow every session on the server down, and those that are
//! rolled back do not. So suspects are first rehearsed and rolled back, and those that pass go in bulk after all.

use std::collections::HashMap;
use std::error::Error;

use bydawn_core::{Problem, Result};
use bytes::BytesMut;
use futures_util::future::LocalBoxFuture;
use futures_util::stream::FuturesOrdered;
use futures_util::{FutureExt, StreamExt};
use tokio_postgres::types::{Format, IsNull, ToSql, Type, to_sql_checked};
use tokio_postgres::{Client, Statement};

use super::bulk::{attempt, texts};
use super::cast;
use super::fault::{SKIPPED, classify};
use super::link::{CHECK_DEFERRED, Link, Reply};
use crate::field::Field;
use crate::refusal::naming_child;
use crate::schema::Storage;
use crate::script::{Item, Script, Shape};
use crate::session::Fault;

/// Two rounds of so many parts keep fewer subtransactions than the 64 that PostgreSQL tracks cheaply.
const PARTS: usize = 24;
/// How many items are sent before their answers are awaited, and how many statements stay prepared.
const WINDOW: usize = 256;

pub fn isolate(link: &Link, script: &Script<'_>, items: &[Item<'_>]) -> Result<Vec<(usize, Problem)>> {
    let mut pipeline = Pipeline { link, script, statements: HashMap::new() };
    let suspects = write_in_parts(link, script, items)?;
    let mut refusals = pipeline.one_by_one(&suspects, false)?;
    if refusals.len() < suspects.len() {
        let failed: HashMap<usize, Problem> = refusals.into_iter().collect();
        let (mut rest, passed): (Vec<Item<'_>>, Vec<_>) =
            suspects.iter().partition(|item| failed.contains_key(&item[0].item));
        // An item may clash with another that passed, or may have failed only for want of one.
        rest.extend(write_in_parts(link, script, &passed)?);
        let positions: HashMap<usize, usize> = items.iter().map(|item| item[0].item).zip(0..).collect();
        rest.sort_by_key(|item| positions[&item[0].item]);
        refusals = pipeline.one_by_one(&rest, true)?;
    }
    Ok(refusals)
}

/// Writes the items in a few parts, and returns those of the parts that were refused.
fn write_in_parts<'a>(link: &Link, script: &Script<'_>, items: &[Item<'a>]) -> Result<Vec<Item<'a>>> {
    let mut suspects = Vec::new();
    for part in items.chunks(items.len().div_ceil(PARTS).max(1)) {
        if !attempt(link, script, &script.in_bulk_order(part.iter().copied().flatten()))? {
            suspects.extend(part);
        }
    }
    Ok(suspects)
}

struct Pipeline<'a> {
    link: &'a Link,
    script: &'a Script<'a>,
    statements: HashMap<usize, RowStatement>,
}

/// The statement for one row of a shape.
enum RowStatement {
    Prepared(Statement),
    /// To prepare a statement with a parameter of a user's type, the client prepares a query of its own, and never
    /// closes it. Behind a transaction pooler, that query would be lost to this client and be in the way of others.
    Unnamed(String),
}

impl RowStatement {
    fn new(link: &Link, shape: &Shape<'_>) -> Result<Self> {
        let sql = one_row_statement(shape);
        let may_be_custom =
            |field: &&Field| field.column.storage == Storage::Other || field.column.base.ends_with("citext");
        if shape.fields.iter().any(may_be_custom) {
            return Ok(Self::Unnamed(sql));
        }
        Ok(Self::Prepared(link.ask(link.client().prepare(&sql))?))
    }

    async fn execute(&self, client: &Client, values: Vec<Unparsed<'_>>) -> Reply<()> {
        match self {
            Self::Prepared(statement) => client.execute_raw(statement, values).await.map(drop),
            Self::Unnamed(sql) => {
                let values: Vec<_> = values.iter().map(|value| (value as _, Type::UNKNOWN)).collect();
                client.execute_typed(sql, &values).await.map(drop)
            }
        }
    }
}

impl Pipeline<'_> {
    /// Each item is followed by a rollback to the savepoint. To `keep` it, the savepoint is first moved past it,
    /// which a transaction that has failed does not do.
    fn one_by_one(&mut self, items: &[Item<'_>], keep: bool) -> Result<Vec<(usize, Problem)>> {
        let client = self.link.client();
        let script = self.script;
        let mut refusals = Vec::new();
        let close = format!("{CHECK_DEFERRED}{}", if keep { "; RELEASE item; SAVEPOINT item" } else { "" });
        self.link.execute("SAVEPOINT item")?;
        for window in items.chunks(WINDOW) {
            self.prepare(window)?;
            // A request is sent when it is first polled, which is in the order of pushing.
            let mut requests = FuturesOrdered::<LocalBoxFuture<'_, Reply<()>>>::new();
            for item in window {
                for step in *item {
                    let values: Vec<_> = texts(script, step).map(Unparsed).collect();
                    requests.push_back(self.statements[&step.shape].execute(client, values).boxed_local());
                }
                requests.push_back(client.batch_execute(&close).boxed_local());
                requests.push_back(client.batch_execute("ROLLBACK TO item").boxed_local());
            }
            let mut replies = self.link.wait(requests.collect::<Vec<_>>())?.into_iter();
            for item in window {
                let own: Vec<_> = replies.by_ref().take(item.len() + 1).collect();
                // What follows the first failure says only that the transaction has failed.
                if let Some((n, error)) = own.into_iter().enumerate().find_map(|(n, reply)| Some((n, reply.err()?))) {
                    let shape = &script.shapes[item[n.min(item.len() - 1)].shape];
                    let problem = Fault::refusal(Err(classify(error, Some(shape))))?;
                    // A deferred constraint fails after the last step, and may be about any of them.
                    let named = |why| {
                        item.get(n).into_iter().fold(why, |why, step| naming_child(shape.binding, &step.key, why))
                    };
                    refusals.extend(problem.map(|why| (item[0].item, named(why))));
                }
                replies.next().transpose().map_err(|error| classify(error, None))?;
            }
        }
        self.link.execute("RELEASE item")?;
        Ok(refusals)
    }

    fn prepare(&mut self, items: &[Item<'_>]) -> Result<()> {
        if self.statements.len() > WINDOW {
            self.statements.clear();
        }
        for step in items.iter().copied().flatten() {
            if !self.statements.contains_key(&step.shape) {
                self.statements.insert(step.shape, RowStatement::new(self.link, &self.script.shapes[step.shape])?);
            }
        }
        Ok(())
    }
}

/// The statement for one row, made to fail unless it changes one.
fn one_row_statement(shape: &Shape<'_>) -> String {
    let statement = shape.statement("", None, |n| cast::from_text(shape.fields[n], &format!("${}", n + 1)));
    format!(
        "WITH changed AS ({statement} RETURNING 1) SELECT (CASE count(*) WHEN 1 THEN '1' ELSE '{SKIPPED}' END)::int FROM changed"
    )
}

/// A parameter of any type, which the server parses from text.
#[derive(Debug)]
pub struct Unparsed<'a>(pub Option<&'a str>);

impl ToSql for Unparsed<'_> {
    fn to_sql(&self, _: &Type, out: &mut BytesMut) -> Result<IsNull, Box<dyn Error + Sync + Send>> {
        let Some(text) = self.0 else { return Ok(IsNull::Yes) };
        out.extend_from_slice(text.as_bytes());
        Ok(IsNull::No)
    }

    fn accepts(_: &Type) -> bool {
        true
    }

    fn encode_format(&self, _: &Type) -> Format {
        Format::Text
    }

    to_sql_checked!();
}
