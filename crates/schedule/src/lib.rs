//! When jobs run: cron lines, deadlines and the scheduler. Nothing here reads a clock, a file or a process.

mod calendar;
mod obstacle;
mod scheduler;
mod timetable;

pub use calendar::Calendar;
pub use obstacle::Obstacle;
pub use scheduler::{Action, Delay, Ending, History, LastNight, Outlook, Schedule, Scheduler};
pub use timetable::{CronLine, Timetable, Window, parse_deadline};
