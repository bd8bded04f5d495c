use std::time::{Duration, Instant};

use bydawn_core::{Result, Stop};
use parking_lot::Mutex;

/// Keeps the starts of calls a fixed time apart, across threads.
pub(crate) struct Pace {
    gap: Duration,
    next: Mutex<Instant>,
}

impl Pace {
    pub fn new(gap: Duration) -> Self {
        Self { gap, next: Mutex::new(Instant::now()) }
    }

    pub fn wait_for_turn(&self, stop: &Stop) -> Result<()> {
        let now = Instant::now();
        let turn = {
            let mut next = self.next.lock();
            let turn = now.max(*next);
            *next = turn + self.gap;
            turn
        };
        if turn > now { stop.sleep(turn - now) } else { Ok(()) }
    }
}
