//! The `bydawn` command.

mod cli;
mod commands;
mod logging;
mod progress;
mod signals;
mod terminal;

use std::process::ExitCode;

use bydawn_core::ErrorKind;
use clap::Parser;

/// Buffers pass from thread to thread, and glibc would keep a heap of freed ones for each.
#[cfg(all(target_os = "linux", target_env = "gnu"))]
#[allow(unsafe_code, reason = "only this call, or a variable set before the start, can choose it")]
fn share_one_heap() {
    // SAFETY: it takes two numbers, and no other thread runs yet.
    unsafe { libc::mallopt(libc::M_ARENA_MAX, 1) };
}

fn main() -> ExitCode {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    share_one_heap();
    let cli = cli::Cli::parse();
    logging::start(cli.log_format());
    ExitCode::from(cli.execute().unwrap_or_else(|error| {
        log::error!("{error}");
        match error.kind() {
            ErrorKind::Usage => 2,
            ErrorKind::Stopped => 4,
            ErrorKind::Locked => 5,
            _ => 1,
        }
    }))
}
