//! Runs an asynchronous client behind calls that block, and that can be given up.

use std::io;
use std::pin::pin;
use std::time::Duration;

use tokio::runtime::{Builder, Runtime};
use tokio::time::timeout;

const POLL_INTERVAL: Duration = Duration::from_millis(100);

/// The runtime of one client. Dropping the driver closes the client's sockets.
pub struct Driver(Option<Runtime>);

impl Driver {
    /// The client runs only while its caller waits.
    pub fn on_callers_thread() -> io::Result<Self> {
        Self::of(&mut Builder::new_current_thread())
    }

    /// The client also runs between calls.
    pub fn on_own_thread() -> io::Result<Self> {
        Self::of(Builder::new_multi_thread().worker_threads(1))
    }

    fn of(builder: &mut Builder) -> io::Result<Self> {
        builder.enable_all().build().map(|runtime| Self(Some(runtime)))
    }

    /// Runs `work` until it is done or `may_go_on` fails. `may_go_on` is called first, and then ten times a second.
    pub fn wait<T, E>(
        &self,
        work: impl Future<Output = T>,
        mut may_go_on: impl FnMut() -> Result<(), E>,
    ) -> Result<T, E> {
        let Some(runtime) = &self.0 else { unreachable!("only `drop` takes the runtime") };
        let mut work = pin!(work);
        loop {
            may_go_on()?;
            if let Ok(outcome) = runtime.block_on(async { timeout(POLL_INTERVAL, &mut work).await }) {
                return Ok(outcome);
            }
        }
    }
}

impl Drop for Driver {
    /// An ordinary drop would wait for a name look-up that hangs.
    fn drop(&mut self) {
        self.0.take().into_iter().for_each(Runtime::shutdown_background);
    }
}
