//! The commands around a night: a look before it, a look after it, and taking it back.

mod changes;
mod compensation;
mod correct;
mod explain;
mod export;
mod find;
mod forecast;
mod forget;
mod latest;
mod plan;
mod reading;
mod spell;
mod undo;
mod verify;

pub use changes::{RowAction, RowChange, changes};
pub use correct::{Corrected, CorrectionRequest, Corrector};
pub use explain::{DeliveredRow, ItemHistory, RunHistory, SourceRecord, Written, explain};
pub use export::Export;
pub use forget::{Forgotten, allow, forget, resolve_key};
pub use latest::latest_run;
pub use plan::{Plan, PlannedAction, PlannedChange, plan};
pub use spell::spell_key;
pub use undo::{LeftAlone, UndoCounts, last_run_that_wrote, undo, undoable_run};
pub use verify::{Verified, delivered_key, verify};
