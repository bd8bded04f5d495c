//! The log of deliveries, and the one fold that turns it into what each row holds.

mod changes;
mod deliveries;
mod delivery;
mod erase;
mod fold;
mod history;
mod observations;
mod rows;
mod sample;
mod thin;
mod values;

pub use changes::{ChangedRow, RowVersion};
pub use deliveries::{Log, Logged};
pub use delivery::{Delivery, Layout, Mark, Outcome, PackedDelivery};
pub use erase::Traces;
pub use fold::{DeliveredValues, Event, RowState};
pub use observations::Observations;
pub use rows::{DeliveredRow, RowOrder};
pub use values::{ValueReader, ValuesAt, WantedValues};
