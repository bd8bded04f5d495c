//! Sends the messages that no run can send: about a run that never started or that died, and those left in an outbox.
//!
//! Sending has threads of its own, so that a slow channel never delays the start of a run.

use std::sync::{Arc, mpsc};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use bydawn_core::{Result, Stop};
use bydawn_job::{JobFile, JobInfo};
use bydawn_ledger::{State, Status};
use bydawn_notify::Notifier;
use bydawn_schedule::Window;
use bydawn_store::Access;
use jiff::Timestamp;
use parking_lot::Mutex;

use crate::folder::{Job, JobFolder};
use crate::options::GlobalOptions;

const BETWEEN_ROUNDS: Duration = Duration::from_secs(5 * 60);
/// There are few threads, since each may hold connections to a shared state.
const THREADS: usize = 4;

type Task = Box<dyn FnOnce() + Send>;

pub struct Messenger {
    global: GlobalOptions,
    stop: Stop,
    next_round: Instant,
    tasks: Option<mpsc::Sender<Task>>,
    threads: Vec<JoinHandle<()>>,
    /// Each task of the latest round holds a clone, so the round has ended when only this one is left.
    round: Arc<()>,
}

impl Messenger {
    pub fn new(global: GlobalOptions, stop: Stop) -> Self {
        let (tasks, waiting) = mpsc::channel::<Task>();
        let waiting = Arc::new(Mutex::new(waiting));
        let next = move || waiting.lock().recv().ok();
        let start = |next| std::thread::spawn(move || std::iter::from_fn(next).for_each(|task: Task| task()));
        let threads = std::iter::repeat_n(next, THREADS).map(start).collect();
        Self { global, stop, next_round: Instant::now(), tasks: Some(tasks), threads, round: Arc::default() }
    }

    pub fn missed(&self, job: &Job, window: Window, reason: String) {
        log::error!("{}: the run for the night of {} did not start: {reason}", job.info.name, window.night);
        self.send(job, move |global, info, notifier, stop| {
            notify_missed(global, info, notifier, Some(window), &reason, stop)
        });
    }

    /// Reports a run that died, and sends what waits in the outbox.
    pub fn catch_up(&self, job: &Job) {
        self.send(job, catch_up);
    }

    /// Catches up with every job, if it is time for that and the last round has ended.
    pub fn make_round(&mut self, folder: &JobFolder) {
        if Instant::now() < self.next_round || Arc::strong_count(&self.round) > 1 {
            return;
        }
        self.next_round = Instant::now() + BETWEEN_ROUNDS;
        for job in folder.jobs() {
            let round = self.round.clone();
            self.send(job, move |global, info, notifier, stop| {
                let _round = round;
                stop.reason().map_or_else(|| catch_up(global, info, notifier, stop), |_| Ok(()))
            });
        }
    }

    /// Waits until every queued message has been tried.
    pub fn finish(&mut self) {
        self.tasks = None;
        self.threads.drain(..).for_each(|thread| drop(thread.join()));
    }

    fn send(
        &self,
        job: &Job,
        task: impl FnOnce(&GlobalOptions, &JobInfo, &Notifier, &Stop) -> Result<()> + Send + 'static,
    ) {
        let global = self.global.clone();
        let stop = self.stop.clone();
        let Job { info, notifier } = job.clone();
        let task = Box::new(move || {
            // The channels are loaded again, since a secret's own file may have changed.
            let notifier = global.load(&info.path, JobFile::notifier).ok().map(|loaded| loaded.1).or(notifier);
            if let Some(Err(error)) = notifier.filter(Notifier::has_channels).map(|it| task(&global, &info, &it, &stop))
            {
                log::warn!("{}: messages could not be sent: {error}", info.name);
            }
        });
        drop(self.tasks.as_ref().map(|tasks| tasks.send(task)));
    }
}

/// Reports a scheduled run that did not begin, even if the job's state cannot be written.
pub fn notify_missed(
    global: &GlobalOptions,
    job: &JobInfo,
    notifier: &Notifier,
    window: Option<Window>,
    reason: &str,
    stop: &Stop,
) -> Result<()> {
    if notifier.has_channels() {
        let state = global.open_state(job, Access::Annotate).or_else(|_| State::temporary())?;
        let due = window.map_or_else(|| (Timestamp::now(), job.today()), |window| (window.start, window.night));
        notifier.missed(&state, due, reason, stop);
    }
    Ok(())
}

fn catch_up(global: &GlobalOptions, job: &JobInfo, notifier: &Notifier, stop: &Stop) -> Result<()> {
    let state = global.read_state(job)?;
    if state.ledger.latest_run()?.is_some_and(|run| run.status == Status::Running) && !state.is_live() {
        global.lock_state(job).iter().for_each(|locked| notifier.catch_up(locked));
    }
    notifier.send_waiting(&state, stop);
    Ok(())
}
