//! One file per command. Each gives its exit code.

mod approve;
mod check;
mod editing;
mod errors;
mod explain;
mod init;
mod moving;
mod night;
mod notify;
mod plan;
mod preview;
mod report;
mod run;
mod runs;
mod serve;
mod summary;
mod undo;
mod user;
mod verify;
mod worker;

use bydawn_core::Result;

use crate::site::Site;

#[derive(clap::Subcommand)]
pub enum Command {
    Init(init::Init),
    Check(check::Check),
    Preview(preview::Preview),
    Run(run::Run),
    Plan(plan::Plan),
    Runs(runs::Runs),
    Errors(errors::Errors),
    Explain(explain::Explain),
    Approve(approve::Approve),
    Undo(undo::Undo),
    Verify(verify::Verify),
    Report(report::Report),
    User(user::User),
    Serve(serve::Serve),
    Worker(worker::Worker),
    Move(moving::Move),
    Notify(notify::Notify),
    Schema(editing::Schema),
    Completions(editing::Completions),
}

impl Command {
    pub fn execute(self, site: &Site) -> Result<u8> {
        match self {
            Self::Init(command) => command.execute(),
            Self::Check(command) => command.execute(site),
            Self::Preview(command) => command.execute(site),
            Self::Schema(command) => command.execute(),
            Self::Completions(command) => command.execute(),
            Self::Run(command) => command.execute(site),
            Self::Plan(command) => command.execute(site),
            Self::Runs(command) => command.execute(site),
            Self::Errors(command) => command.execute(site),
            Self::Explain(command) => command.execute(site),
            Self::Approve(command) => command.execute(site),
            Self::Undo(command) => command.execute(site),
            Self::Verify(command) => command.execute(site),
            Self::Report(command) => command.execute(site),
            Self::User(command) => command.execute(),
            Self::Serve(command) => command.execute(site),
            Self::Worker(command) => command.execute(site),
            Self::Move(command) => command.execute(site),
            Self::Notify(command) => command.execute(site),
        }
    }
}
