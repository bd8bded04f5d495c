//! bydawn's pipeline and ledger. `docs/architecture.md` is the map.

mod alerts;
mod attempt;
mod carried;
mod explain;
pub mod fail;
mod id;
pub mod job;
mod journal;
mod known;
mod ledger;
mod options;
mod pipeline;
mod plan;
mod pool;
mod prune;
mod route;
mod scratch;
mod stages;
mod state;
pub mod store;
mod summary;
mod supervise;
mod undo;
mod verify;
mod wire;
mod work;

pub use explain::{Chapter, DeliveredRow, SourceRecord, Story, Written, explain};
pub use job::{Intake, Job};
pub use ledger::finding::{Finding, FindingKind};
pub use ledger::run::{
    Alert, Counts, Effort, PartRecord, PartStatus, Run, RunKind, SlowCall, StageEffort, Status, UndoState,
};
pub use ledger::{Deed, Remark};
pub use ledger::{FindingGroup, FindingQuery, Ledger};
pub use ledger::{Told, UnsentMessage};
pub use options::{Options, Task};
pub use plan::{Plan, PlannedAction, PlannedChange, plan};
pub use stages::Budgets;
pub use state::{Moved, State};
pub use summary::{PartSummary, Summary};
pub use supervise::{Glimpse, run};
pub use undo::{LeftAlone, UndoCounts, undo, undoable_run};
pub use verify::{Drift, FieldChange, verify};
