//! The pages. maud escapes every value, and only our own style sheet and icon are inserted as they are.

mod activity;
mod approval;
mod charts;
mod frame;
mod job;
mod overview;
mod pieces;
mod plan;
mod queue;
mod run;
mod standing;
mod story;
mod words;

use crate::Console;
use crate::access::Visitor;
use crate::http::Request;

pub use activity::activity;
pub use approval::approval;
pub use frame::{login, refused};
pub use job::job;
pub use overview::overview;
pub use plan::plan;
pub use queue::queue;
pub use run::{run, run_report};
pub use story::story;

pub const STYLE: &str = include_str!("../assets/console.css");
pub const ICON: &str = include_str!("../assets/icon.svg");

/// A request for a page, by someone who may see it.
pub struct Visit<'a> {
    pub console: &'a Console,
    pub request: &'a Request,
    pub visitor: Visitor,
}
