use bydawn_core::Result;
use bydawn_ledger::{RunKind, State, Status};
use bydawn_schedule::{History, LastNight};

/// What the scheduler needs to know of a job's past runs.
pub fn history(state: &State) -> Result<History> {
    let live = state.is_live();
    let latest = state.latest_run()?;
    let last = latest.map(|run| state.ledger.find_run(run.destination, |run| run.kind == RunKind::Night));
    // A night that someone has undone stays complete here, or it would be synced again at once.
    let last = last.transpose()?.flatten().map(|run| LastNight {
        night: run.night,
        complete: run.status == Status::Complete,
        at: run.ended.unwrap_or(run.started),
    });
    Ok(History { live, last })
}
