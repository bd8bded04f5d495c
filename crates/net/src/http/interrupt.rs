//! Lets a signal end the wait for a slow reply.
//!
//! Pooled connections outlive calls, so a connection learns which run's stop applies from the thread that is reading
//! it.

use std::cell::RefCell;
use std::time::{Duration, Instant};

use bydawn_core::{Result, Stop};
use ureq::Timeout;
use ureq::unversioned::transport::{Buffers, ConnectionDetails, Connector, NextTimeout, Transport};

const POLL_INTERVAL: Duration = Duration::from_millis(100);

thread_local! {
    static CURRENT_STOP: RefCell<Option<Stop>> = const { RefCell::new(None) };
}

/// Runs `step`, whose waits for the network end when `stop` says so.
pub(crate) fn on<T>(stop: Option<&Stop>, step: impl FnOnce() -> T) -> Result<T> {
    let Some(stop) = stop else { return Ok(step()) };
    stop.check()?;
    CURRENT_STOP.set(Some(stop.clone()));
    let outcome = step();
    CURRENT_STOP.set(None);
    stop.check().map(|()| outcome)
}

#[derive(Debug)]
pub(crate) struct Interruptible<T>(pub T);

impl<In: Transport> Connector<In> for Interruptible<()> {
    type Out = Interruptible<In>;

    fn connect(&self, _: &ConnectionDetails, chained: Option<In>) -> Result<Option<Self::Out>, ureq::Error> {
        Ok(chained.map(Interruptible))
    }
}

impl<T: Transport> Transport for Interruptible<T> {
    fn await_input(&mut self, timeout: NextTimeout) -> Result<bool, ureq::Error> {
        let Some(stop) = CURRENT_STOP.with_borrow(Clone::clone) else { return self.0.await_input(timeout) };
        let began = Instant::now();
        loop {
            let after = timeout.after.saturating_sub(began.elapsed()).into();
            match self.0.await_input(NextTimeout { after, per_read: Some(POLL_INTERVAL.into()), ..timeout }) {
                Err(ureq::Error::Timeout(Timeout::PerRead)) if stop.reason().is_none() => {}
                outcome => return outcome,
            }
        }
    }

    fn buffers(&mut self) -> &mut dyn Buffers {
        self.0.buffers()
    }

    fn transmit_output(&mut self, amount: usize, timeout: NextTimeout) -> Result<(), ureq::Error> {
        self.0.transmit_output(amount, timeout)
    }

    fn is_open(&mut self) -> bool {
        self.0.is_open()
    }

    fn is_tls(&self) -> bool {
        self.0.is_tls()
    }
}
