//! A turn is one activity of a night's workflow: it starts the run if that is due, and says what the workflow does
//! next.
//!
//! Whether a run is due is read from the ledger, so a turn is safe to take twice.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::process::ExitStatus;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::{Duration, Instant};

use bydawn_core::{OrFail, Result, Stop};
use bydawn_schedule::{Ending, History, Schedule, Timetable, Window};
use jiff::Timestamp;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

use crate::child::{Child, ChildOutcome, TIME_TO_STOP};
use crate::folder::{Job, JobFolder};
use crate::history::history;
use crate::messenger::Messenger;
use crate::options::GlobalOptions;

/// While new job files are rolled out, another worker may know a job that this one does not.
const TRIES_TO_FIND_A_JOB: u32 = 10;
const NO_STATE: &str = "its state could not be read";

/// Each served job, with its timetable if it has one.
pub type Timetables = BTreeMap<String, Option<Timetable>>;

/// The input of one turn. Temporal stores it as JSON: a field may be added, with a default.
#[derive(Serialize, Deserialize)]
pub struct Turn {
    pub job: String,
    /// When Temporal began the workflow. This time decides which window the turn is for.
    pub woken: Timestamp,
    pub failures: u32,
    /// Why the run has not started, if an earlier turn had to wait.
    pub obstacle: Option<String>,
    /// How many turns the workflow's history holds. The activity counts them, so a history from a release that did not
    /// is replayed as it was.
    #[serde(default)]
    pub taken: u32,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Next {
    Done(String),
    GiveUp(String),
    Wait { seconds: u64, then: Turn },
}

/// Why the turn is handed back, for any worker to take.
pub struct HandedBack(pub &'static str);

pub struct TurnRunner {
    global: GlobalOptions,
    /// The path of this program. It is looked up at the start, since that fails after an upgrade in place.
    program: PathBuf,
    folder: Mutex<JobFolder>,
    messenger: Mutex<Messenger>,
    stop: Stop,
}

impl TurnRunner {
    pub fn new(global: GlobalOptions, folder: JobFolder, stop: Stop) -> Result<Self> {
        let program = std::env::current_exe().or_fail("finding the bydawn program")?;
        let messenger = Mutex::new(Messenger::new(global.clone(), stop.clone()));
        Ok(Self { folder: Mutex::new(folder), messenger, global, program, stop })
    }

    fn job(&self, name: &str) -> Option<Job> {
        self.folder.lock().job(name).cloned()
    }

    pub fn is_ending(&self) -> bool {
        self.stop.reason().is_some()
    }

    /// Reloads edited job files, and sends the messages that wait.
    pub fn refresh(&self) -> Timetables {
        let mut folder = self.folder.lock();
        folder.refresh(&self.global);
        self.messenger.lock().make_round(&folder);
        let timetable = |job: &Job| job.info.schedule.as_ref().map(|it| it.timetable.clone());
        folder.jobs().map(|job| (job.info.name.clone(), timetable(job))).collect()
    }

    /// Reaches the shared state, so that a worker which cannot do so fails when it starts, and not at night.
    pub fn check_state(&self) -> Result<()> {
        let job = self.folder.lock().jobs().next().map(|job| job.info.clone());
        job.map_or(Ok(()), |job| self.global.store()?.check(&job.name).map(drop))
    }

    pub fn finish(&self) {
        self.messenger.lock().finish();
    }

    /// `attempt` counts how often this very turn has been handed out.
    pub fn take(&self, mut turn: Turn, attempt: u32, cancelled: &AtomicBool) -> Result<Next, HandedBack> {
        const UNKNOWN: &str = "the worker has no such job with a schedule";
        turn.taken += 1;
        let found = self.job(&turn.job).and_then(|job| {
            let schedule = job.info.schedule.clone()?;
            Some((schedule.timetable.window_of_run(turn.woken)?, schedule, job))
        });
        let Some((window, schedule, job)) = found else {
            log::error!("{}: is on Temporal, but {UNKNOWN}; mend its file, or delete its schedule there", turn.job);
            return if attempt < TRIES_TO_FIND_A_JOB {
                Err(HandedBack(UNKNOWN))
            } else {
                Ok(Next::GiveUp(UNKNOWN.into()))
            };
        };
        let past = self.history(&job);
        let now = Timestamp::now();
        if past.as_ref().is_ok_and(|past| past.completes(&window)) {
            return Ok(Next::Done(format!("the night of {} is complete", window.night)));
        }
        if now >= window.close() {
            return Ok(self.close(&job, window, past, turn));
        }
        turn.obstacle = match past {
            Ok(_) if now < window.start => Some("the worker's clock was behind Temporal's".to_owned()),
            Ok(past) => schedule
                .obstacle(&window, &past, |name| {
                    let other = self.job(name)?;
                    let window = other.info.schedule.as_ref().and_then(|it| it.timetable.window(now));
                    Some((window, self.history(&other).unwrap_or_default()))
                })
                .map(|obstacle| obstacle.to_string()),
            Err(_) => Some(NO_STATE.to_owned()),
        };
        if turn.obstacle.is_some() {
            // The pauses grow with the time waited, so that a day of waiting takes few turns.
            let pause = if attempt > 1 { 2 } else { (now.duration_since(turn.woken).as_secs() / 20).clamp(2, 120) };
            return Ok(wait(Duration::from_secs(pause.unsigned_abs()), &window, turn));
        }
        self.run(&job, &schedule, window, turn, cancelled)
    }

    fn history(&self, job: &Job) -> Result<History> {
        let past = self.global.read_state(&job.info).and_then(|state| history(&state));
        past.inspect_err(|error| log::error!("{}: {error}", job.info.name))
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
        self.messenger.lock().missed(job, window, reason.clone());
        Next::GiveUp(format!("the run for the night of {} did not start: {reason}", window.night))
    }

    fn run(
        &self,
        job: &Job,
        schedule: &Schedule,
        window: Window,
        mut turn: Turn,
        cancelled: &AtomicBool,
    ) -> Result<Next, HandedBack> {
        const STOPPING: HandedBack = HandedBack("the worker is stopping");
        if self.is_ending() {
            return Err(STOPPING);
        }
        let started =
            Child::start(&self.program, &self.global, &job.info, &["run", "--scheduled"], Some(window), || ());
        let end = started.map_or_else(
            |error| ChildOutcome::Refused(error.to_string()),
            |mut child| {
                let status = self.watch(&mut child, &window, cancelled);
                child.end(&self.global, status)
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
            ChildOutcome::Ran(Ending::Settled) => {
                return Ok(Next::GiveUp(format!("the night of {} was stopped", window.night)));
            }
            ChildOutcome::Ran(Ending::Locked) => return Ok(wait(Duration::from_secs(2), &window, turn)),
            ChildOutcome::Refused(why) => self.messenger.lock().missed(job, window, why),
            ChildOutcome::Died => {
                turn.failures += 1;
                self.messenger.lock().catch_up(job);
            }
            ChildOutcome::Ran(_) => turn.failures += 1,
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

/// The pause ends when the window closes at the latest, since the next night waits for this workflow to end.
fn wait(pause: Duration, window: &Window, then: Turn) -> Next {
    let left = window.close().duration_since(Timestamp::now()).as_secs().max(0).unsigned_abs();
    Next::Wait { seconds: pause.as_secs().min(left + 1), then }
}
