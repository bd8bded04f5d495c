//! A job's target once it has been inspected.

use std::sync::Arc;

use bydawn_core::target::{Abilities, Pace, WriteFacts};
use bydawn_core::{Context, Result};
use bydawn_ledger::{Destination, Ledger};

use super::pool::Pool;
use crate::job::Job;
use crate::writes::Writes;

/// What the target has said about itself, and the way to call it. Clones share their connections.
#[derive(Clone)]
pub(crate) struct Connected {
    pub writes: Arc<Writes>,
    pub abilities: Abilities,
    pub pace: Pace,
    pub pool: Arc<Pool>,
}

impl Connected {
    /// Also gives what the target said about each write.
    pub fn inspect(job: &Job, cx: &Context) -> Result<(Self, Vec<WriteFacts>)> {
        let schema = job.target_retry.run(cx, || job.target.inspect(cx))?;
        let key_rules = schema.writes.iter().map(|facts| facts.key_rule.clone()).collect();
        let connected = Self {
            writes: Arc::new(Writes::new(&job.item, job.mapper.columns(), &job.routes, key_rules)),
            abilities: job.target.abilities(),
            pace: schema.pace,
            pool: Arc::new(Pool::new(&job.target, job.target_retry, schema.pace.concurrency)),
        };
        Ok((connected, schema.writes))
    }

    /// The ledger's destination for this target, with the key rules that the target has now.
    pub fn destination(&self, job: &Job, ledger: &Ledger) -> Result<Destination> {
        Ok(Destination { key_rules: self.writes.keys.clone(), ..ledger.destination(&job.target.identity())? })
    }
}
