//! When jobs run: cron lines, deadlines and the scheduler. Nothing here reads a clock, a file or a process.

mod scheduler;
mod timetable;

pub use scheduler::{Action, Ending, History, LastNight, Schedule, Scheduler};
pub use timetable::{CronLine, Timetable, Window, parse_deadline};
