//! When jobs run: cron lines, deadlines and the scheduler. Nothing here reads a clock, a file or a process.

mod calendar;
mod scheduler;
mod timetable;

pub use calendar::Calendar;
pub use scheduler::{Action, Ending, History, LastNight, Schedule, Scheduler};
pub use timetable::{CronLine, Timetable, Window, parse_deadline};
