//! Sends on all channels at once, within a time limit.

use std::num::NonZeroU32;
use std::sync::{Arc, mpsc};
use std::time::{Duration, Instant};

use bydawn_core::settings::{Period, redact};
use bydawn_core::{Context, Error, Result, Retry, Stop};
use bydawn_ledger::Ledger;

use crate::channel::Channel;
use crate::notice::Notice;

const RETRY: Retry = Retry { attempts: NonZeroU32::MIN.saturating_add(1), backoff: Period(Duration::from_millis(500)) };
const LONGEST: Duration = Duration::from_secs(30);
/// How long sending may go on after a deadline or a signal: the message about the stop must still be sent.
const GRACE: Duration = Duration::from_secs(4);

/// A message, with its id in the outbox if it was queued.
pub(crate) type OutgoingMessage = (Option<u64>, Notice);

/// Sends each channel its messages in order, up to the first that fails. A thread whose call hangs is abandoned.
pub(crate) fn send(
    rounds: Vec<(Arc<Channel>, Vec<OutgoingMessage>)>,
    ledger: &Ledger,
    stop: &Stop,
) -> Vec<(String, Result<()>)> {
    let mut end = Instant::now() + LONGEST;
    let cx = Context { stop: Stop::new(Some(end), Arc::default()), ..Context::new(Default::default()) };
    let (report, reports) = mpsc::channel();
    let mut outcomes = Vec::new();
    for (number, (channel, items)) in rounds.into_iter().enumerate() {
        outcomes.push((channel.name.clone(), Err(Error::passing("there was no answer in time"))));
        let cx = cx.clone();
        let ledger = ledger.clone();
        let report = report.clone();
        std::thread::spawn(move || {
            let outcome = items.iter().try_for_each(|(id, notice)| {
                RETRY.run(&cx, || channel.send(&cx, notice, &ledger))?;
                bydawn_ledger::fail::point("message sent");
                id.map_or(Ok(()), |id| ledger.remove_message(id))
            });
            report.send((number, outcome))
        });
    }
    drop(report);
    while Instant::now() < end {
        if stop.reason().is_some() {
            end = end.min(Instant::now() + GRACE);
        }
        match reports.recv_timeout(Duration::from_millis(50)) {
            Ok((number, outcome)) => outcomes[number].1 = outcome,
            Err(mpsc::RecvTimeoutError::Timeout) => {}
            Err(mpsc::RecvTimeoutError::Disconnected) => break,
        }
    }
    cx.stop.request(bydawn_core::StopReason::Deadline);
    // The error is stored and shown, so it is reduced to its redacted text.
    let hide = |error: Error| Error::lasting(redact(&error.to_string()));
    outcomes.into_iter().map(|(name, outcome)| (name, outcome.map_err(hide))).collect()
}
