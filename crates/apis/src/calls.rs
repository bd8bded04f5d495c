//! Sends a batch call by call, and keeps what surely was not sent apart from what may have landed.

use std::ops::Range;
use std::time::Instant;

use bydawn_core::target::{Batch, Change, Staged, Ticket, Verdict};
use bydawn_core::{Context, ErrorKind, Result};

/// Stages a batch for a service that has nothing to prepare, so that the commit does all the sending.
///
/// `send` settles the unsettled changes. Those that it finds [`Verdict::NotSent`] have not been tried, and those that
/// it finds [`Verdict::Open`] had a call with no answer.
pub fn stage<'a>(
    batch: &'a Batch,
    send: impl FnMut(&Context, &mut [Verdict]) -> Result<()> + 'a,
) -> Box<dyn Staged + 'a> {
    Box::new(Calls { batch, send, ticket: Ticket::default(), has_begun: false })
}

struct Calls<'a, F> {
    batch: &'a Batch,
    send: F,
    ticket: Ticket,
    has_begun: bool,
}

impl<F: FnMut(&Context, &mut [Verdict]) -> Result<()>> Staged for Calls<'_, F> {
    fn changes(&self) -> usize {
        self.batch.len()
    }

    fn ticket(&self) -> &Ticket {
        &self.ticket
    }

    fn commit(&mut self, cx: &Context, verdicts: &mut [Verdict]) -> Result<()> {
        // This comes before the first call, so that any error leaves true verdicts.
        if !self.has_begun {
            self.has_begun = true;
            verdicts.fill(Verdict::NotSent);
        }
        (self.send)(cx, verdicts)
    }
}

/// Whether a change is still to be sent, for the first time or again.
pub fn is_unsettled(verdict: &Verdict) -> bool {
    matches!(verdict, Verdict::Open | Verdict::NotSent)
}

/// Gives a run of changes the verdict of one call. If the call fails, they may have landed, unless it was throttled.
pub fn make(
    cx: &Context,
    batch: &Batch,
    run: Range<usize>,
    verdicts: &mut [Verdict],
    call: impl FnOnce() -> Result<Verdict>,
) -> Result<()> {
    cx.stop.check()?;
    let began = Instant::now();
    let outcome = call();
    if !outcome.as_ref().is_err_and(|error| error.kind() == ErrorKind::Throttled) {
        cx.meter.note_duration(batch.get(run.start).key, began.elapsed());
        verdicts[run].fill(outcome.as_ref().map_or(Verdict::Open, Verdict::clone));
    }
    outcome.map(drop)
}

/// Makes one call for each unsettled change, in order.
///
/// `call` is given the change's position, the change, and whether an earlier try may have landed.
pub fn each(
    cx: &Context,
    batch: &Batch,
    verdicts: &mut [Verdict],
    mut call: impl FnMut(usize, &Change<'_>, bool) -> Result<Verdict>,
) -> Result<()> {
    for (place, change) in batch.iter().enumerate() {
        if is_unsettled(&verdicts[place]) {
            let in_doubt = verdicts[place] == Verdict::Open;
            make(cx, batch, place..place + 1, verdicts, || call(place, &change, in_doubt))?;
        }
    }
    Ok(())
}
