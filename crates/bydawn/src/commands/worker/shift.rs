//! What a worker does with one turn of a job's night. The ledger decides, so a turn is safe to take twice.

use std::path::PathBuf;
use std::process::ExitStatus;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use bydawn_core::{OrFail, Result, Stop};
use bydawn_schedule::{Ending, History, Schedule, Window};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::schedules::Timetables;
use crate::commands::serve::child::{Child, End, TIME_TO_STOP};
use crate::commands::serve::folder::{Folder, Job};
use crate::commands::serve::history;
use crate::commands::serve::post::Post;
use crate::site::Site;

/// While new job files are rolled out, another worker may know a job that this one does not.
const TRIES_TO_FIND_A_JOB: u32 = 10;
const NO_STATE: &str = "its state could not be read";

/// Stored by Temporal as JSON: a field may be added, with a default.
#[derive(Serialize, Deserialize)]
pub struct Turn {
    pub job: String,
    /// When Temporal began the workflow, which names the window.
    pub woken: Timestamp,
    pub failures: u32,
    /// Why it has not started, once it has been seen waiting.
    pub obstacle: Option<String>,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Next {
    Done(String),
    GiveUp(String),
    Wait { seconds: u64, then: Turn },
}

/// Why the turn is handed back, for any worker to take.
pub struct Handed(pub &'static str);

pub struct Shift {
    site: Site,
    /// Found at the start: after an upgrade in place, the system no longer tells it.
    program: PathBuf,
    desk: Mutex<(Folder, Post)>,
    stop: Stop,
}

impl Shift {
    pub fn new(site: Site, folder: Folder, stop: Stop) -> Result<Self> {
        let program = std::env::current_exe().or_fail("finding the bydawn program")?;
        Ok(Self { desk: Mutex::new((folder, Post::new(site.clone(), stop.clone()))), site, program, stop })
    }

    fn desk(&self) -> MutexGuard<'_, (Folder, Post)> {
        self.desk.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn job(&self, name: &str) -> Option<Job> {
        self.desk().0.job(name).cloned()
    }

    pub fn is_ending(&self) -> bool {
        self.stop.reason().is_some()
    }

    /// Takes up edited job files, and sends the messages that wait.
    pub fn look_around(&self) -> Timetables {
        let (folder, post) = &mut *self.desk();
        folder.refresh(&self.site);
        post.make_round(folder);
        let timetable = |job: &Job| job.heading.schedule.as_ref().map(|it| it.timetable.clone());
        folder.jobs().map(|job| (job.heading.name.clone(), timetable(job))).collect()
    }

    /// So that a worker which could run nothing says so when it starts, and not at night.
    pub fn check_state(&self) -> Result<()> {
        let job = self.desk().0.jobs().next().map(|job| job.heading.clone());
        job.map_or(Ok(()), |job| self.site.home()?.check(&job.name).map(drop))
    }

    pub fn finish(&self) {
        self.desk().1.finish();
    }

    /// `attempt` counts how often this very turn has been handed out.
    pub fn take(&self, mut turn: Turn, attempt: u32, cancelled: &AtomicBool) -> Result<Next, Handed> {
        const UNKNOWN: &str = "the worker has no such job with a schedule";
        let found = self.job(&turn.job).and_then(|job| {
            let schedule = job.heading.schedule.clone()?;
            Some((schedule.timetable.window_of_run(turn.woken)?, schedule, job))
        });
        let Some((window, schedule, job)) = found else {
            log::error!("{}: is on Temporal, but {UNKNOWN}; mend its file, or delete its schedule there", turn.job);
            return if attempt < TRIES_TO_FIND_A_JOB { Err(Handed(UNKNOWN)) } else { Ok(Next::GiveUp(UNKNOWN.into())) };
        };
        let (past, now) = (self.history(&job), Timestamp::now());
        if past.as_ref().is_ok_and(|past| past.completes(&window)) {
            return Ok(Next::Done(format!("the night of {} is complete", window.night)));
        }
        if now >= window.close() {
            return Ok(self.close(&job, window, past, turn));
        }
        turn.obstacle = match past {
            Ok(_) if now < window.start => Some("the worker's clock was behind Temporal's".to_owned()),
            Ok(past) => schedule.obstacle(&window, &past, |name| {
                let other = self.job(name)?;
                let window = other.heading.schedule.as_ref().and_then(|it| it.timetable.window(now));
                Some((window, self.history(&other).unwrap_or_default()))
            }),
            Err(_) => Some(NO_STATE.to_owned()),
        };
        if turn.obstacle.is_some() {
            // Ever less often, so that a day of waiting fits in a workflow's history.
            let pause = if attempt > 1 { 2 } else { (now.duration_since(turn.woken).as_secs() / 20).clamp(2, 120) };
            return Ok(wait(Duration::from_secs(pause.unsigned_abs()), &window, turn));
        }
        self.run(&job, &schedule, window, turn, cancelled)
    }

    fn history(&self, job: &Job) -> Result<History> {
        let past = self.site.read_state(&job.heading).and_then(|state| history(&state));
        past.inspect_err(|error| log::error!("{}: {error}", job.heading.name))
    }

    fn close(&self, job: &Job, window: Window, past: Result<History>, turn: Turn) -> Next {
        let past = past.unwrap_or_default();
        if past.run_in(&window).is_some() {
            return Next::GiveUp(format!("the night of {} was not complete in time", window.night));
        }
        // A job that has never run owes nothing for a window from before it was put on Temporal.
        if past.last.is_none() && turn.woken >= window.close() {
            return Next::Done("no night was due".to_owned());
        }
        let reason = turn.obstacle.unwrap_or_else(|| "no worker was free to take it".to_owned());
        self.desk().1.missed(job, window, reason.clone());
        Next::GiveUp(format!("the run for the night of {} did not start: {reason}", window.night))
    }

    fn run(
        &self,
        job: &Job,
        schedule: &Schedule,
        window: Window,
        mut turn: Turn,
        cancelled: &AtomicBool,
    ) -> Result<Next, Handed> {
        const STOPPING: Handed = Handed("the worker is stopping");
        if self.is_ending() {
            return Err(STOPPING);
        }
        let started = Child::start(&self.program, &self.site, &job.heading, &["run", "--scheduled"], Some(window));
        let end = started.map_or_else(
            |error| End::Refused(error.to_string()),
            |mut child| {
                let status = self.watch(&mut child, &window, cancelled);
                child.end(&self.site, status)
            },
        );
        let past = self.history(job);
        if past.as_ref().is_ok_and(|past| past.completes(&window)) {
            return Ok(Next::Done(format!("the night of {} is complete", window.night)));
        }
        if self.is_ending() || cancelled.load(Relaxed) {
            return Err(STOPPING);
        }
        if past.is_err() {
            return Ok(wait(Duration::from_secs(5), &window, Turn { obstacle: Some(NO_STATE.to_owned()), ..turn }));
        }
        turn.obstacle = Some("it could not be started".to_owned());
        match end {
            End::Ran(Ending::Settled) => return Ok(Next::GiveUp(format!("the night of {} was stopped", window.night))),
            End::Ran(Ending::Locked) => return Ok(wait(Duration::from_secs(2), &window, turn)),
            End::Refused(why) => self.desk().1.missed(job, window, why),
            End::Died => {
                turn.failures += 1;
                self.desk().1.catch_up(job);
            }
            End::Ran(_) => turn.failures += 1,
        }
        if turn.failures >= schedule.attempts {
            return Ok(Next::GiveUp(format!("the night of {} failed; see `bydawn runs`", window.night)));
        }
        log::info!("{}: will be tried again in {} s, if its window is open", turn.job, schedule.retry_after.as_secs());
        Ok(wait(schedule.retry_after, &window, turn))
    }

    fn watch(&self, child: &mut Child, window: &Window, cancelled: &AtomicBool) -> ExitStatus {
        let mut asked: Option<Instant> = None;
        loop {
            if let Some(status) = child.status() {
                return status;
            }
            if asked.is_none() && (self.is_ending() || cancelled.load(Relaxed)) {
                child.stop();
                asked = Some(Instant::now());
            }
            if window.is_overrun(Timestamp::now()) || asked.is_some_and(|asked| asked.elapsed() > TIME_TO_STOP) {
                child.kill();
            }
            std::thread::sleep(Duration::from_millis(50));
        }
    }
}

/// No longer than the window is open, since the next night waits for this workflow to end.
fn wait(pause: Duration, window: &Window, then: Turn) -> Next {
    let left = window.close().duration_since(Timestamp::now()).as_secs().max(0).unsigned_abs();
    Next::Wait { seconds: pause.as_secs().min(left + 1), then }
}
