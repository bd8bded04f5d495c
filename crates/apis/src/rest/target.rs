//! A REST API as a [`Target`].

use std::ops::Range;
use std::sync::Arc;

use bydawn_core::target::{Abilities, Batch, Connection, Pace, Schema, Staged, Target, Verdict};
use bydawn_core::{Context, Result};
use bydawn_net::http::{Client, Url, origin};

use super::endpoint::Endpoint;
use crate::calls::{self, is_unsettled};

/// How many records a batch has when each is a call of its own.
const SINGLE_CALLS: usize = 20;

/// A clone serves as a connection.
#[derive(Clone)]
pub struct Rest {
    pub client: Arc<Client>,
    pub base: Url,
    pub endpoints: Arc<[Endpoint]>,
    pub concurrency: usize,
}

impl Rest {
    /// Sends the unsettled changes, as many neighbours in a call as their endpoint takes.
    fn send_all(&self, cx: &Context, batch: &Batch, verdicts: &mut [Verdict]) -> Result<()> {
        let removal = |place| Some(batch.action(place)).filter(|action| !action.writes_values());
        let mut next = 0;
        while let Some(start) = (next..batch.len()).find(|&place| is_unsettled(&verdicts[place])) {
            let most = self.endpoints[batch.get(start).write].records_per_call();
            let alike = |&place: &usize| is_unsettled(&verdicts[place]) && removal(place) == removal(start);
            next = start + (start..batch.len()).take(most).take_while(alike).count();
            self.send(cx, batch, start..next, verdicts)?;
        }
        Ok(())
    }

    /// Sends a run of changes in one call. If that is refused, it halves the run until the bad records are alone.
    fn send(&self, cx: &Context, batch: &Batch, run: Range<usize>, verdicts: &mut [Verdict]) -> Result<()> {
        let mut refused_together = false;
        let endpoint = &self.endpoints[batch.get(run.start).write];
        calls::make(cx, batch, run.clone(), verdicts, || {
            let verdict = endpoint.call(&self.client, &self.base, cx, batch, run.clone())?;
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

impl Target for Rest {
    fn identity(&self) -> String {
        // Some APIs have their secret in the path.
        let digest = ring::digest::digest(&ring::digest::SHA256, self.base.path().as_bytes());
        let path: String = digest.as_ref()[..4].iter().map(|byte| format!("{byte:02x}")).collect();
        format!("http {} (path {path})", origin(&self.base))
    }

    fn abilities(&self) -> Abilities {
        Abilities { transactional: false, readable: false, undoable: false }
    }

    /// No call to an unknown API is sure to be harmless, so this only fetches a token if the login has one.
    fn inspect(&self, cx: &Context) -> Result<Schema> {
        self.client.token(cx)?;
        let per_call = self.endpoints.iter().map(Endpoint::records_per_call).max().unwrap_or(1);
        let calls = if per_call == 1 { SINGLE_CALLS } else { 1 };
        let pace = Pace {
            batch_rows: per_call * calls,
            batch_bytes: (4 << 20) / self.concurrency,
            concurrency: self.concurrency,
            calls_per_batch: calls,
            any_order: false,
        };
        Ok(Schema { writes: self.endpoints.iter().map(Endpoint::facts).collect(), pace })
    }

    fn connect(&self, _: &Context) -> Result<Box<dyn Connection>> {
        Ok(Box::new(self.clone()))
    }
}

impl Connection for Rest {
    fn stage<'a>(&'a mut self, _: &Context, batch: &'a Batch) -> Result<Box<dyn Staged + 'a>> {
        Ok(calls::stage(batch, move |cx, verdicts| self.send_all(cx, batch, verdicts)))
    }
}
