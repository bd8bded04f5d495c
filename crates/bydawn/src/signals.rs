//! Turns signals into a request to stop.

use std::sync::atomic::AtomicBool;
use std::sync::{Arc, LazyLock};

use bydawn_core::{OrFail, Result};
use signal_hook::consts::{SIGINT, SIGTERM};

/// A flag that SIGINT and SIGTERM set. A second signal ends the process at once, which is as safe as any kill.
pub fn stop_signal() -> Result<Arc<AtomicBool>> {
    static FLAG: LazyLock<Result<Arc<AtomicBool>>> = LazyLock::new(listen);
    FLAG.clone()
}

fn listen() -> Result<Arc<AtomicBool>> {
    let flag = Arc::new(AtomicBool::new(false));
    for signal in [SIGINT, SIGTERM] {
        signal_hook::flag::register_conditional_shutdown(signal, 4, flag.clone())
            .and_then(|_| signal_hook::flag::register(signal, flag.clone()))
            .or_fail("listening for signals")?;
    }
    Ok(flag)
}
