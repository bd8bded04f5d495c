//! The index: each item's [`RowState`](crate::RowState)s and the places of their values, in pages that are sorted by key.
//!
//! It is derived from the log, and can be dropped at any time. A run adds one segment with the items that it touched.
//! Of the segments that have an item, the newest is right. Segments of a similar size are merged, so there are few.

mod item;
mod lookup;
mod page;
mod segment;
mod sources;
mod stored;
mod update;

pub use item::{ItemState, KnownRow};
pub use lookup::Index;
