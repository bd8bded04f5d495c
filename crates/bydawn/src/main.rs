//! The `bydawn` command.

mod commands;
mod logging;
mod progress;
mod site;
mod terminal;

use std::process::ExitCode;

use bydawn_core::ErrorKind;
use clap::Parser;

/// Keeps one business system in step with another, overnight and unattended.
#[derive(Parser)]
#[command(version, after_help = AFTER_HELP)]
struct Cli {
    #[command(subcommand)]
    command: commands::Command,
    #[command(flatten)]
    site: site::Site,
}

const AFTER_HELP: &str = "\
Exit codes:
  0  complete            3  complete, with an alert (verify: drift was found)
  1  failed; resumable   4  stopped in order; resumable
  2  wrong usage or job  5  another run of the job is live";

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
    let cli = Cli::parse();
    logging::start(cli.site.log_format);
    ExitCode::from(cli.command.execute(&cli.site).unwrap_or_else(|error| {
        if terminal::reader_has_left() {
            return 0;
        }
        log::error!("{error}");
        match error.kind() {
            ErrorKind::Usage => 2,
            ErrorKind::Stopped => 4,
            ErrorKind::Locked => 5,
            _ => 1,
        }
    }))
}
