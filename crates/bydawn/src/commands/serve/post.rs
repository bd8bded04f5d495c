//! The messages that no run is there to send. They go on threads of their own, so that no start waits for them.

use std::sync::{Arc, Mutex, PoisonError, mpsc};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use bydawn_core::{Result, Stop};
use bydawn_engine::Status;
use bydawn_job::{Heading, JobFile};
use bydawn_notify::Notifier;
use bydawn_schedule::Window;

use super::folder::{Folder, Job};
use crate::commands::run::tell_missed;
use crate::site::Site;

const BETWEEN_ROUNDS: Duration = Duration::from_secs(5 * 60);
/// Few, since each may hold connections to a shared state.
const THREADS: usize = 4;

type Errand = Box<dyn FnOnce() + Send>;

pub struct Post {
    site: Site,
    stop: Stop,
    next_round: Instant,
    errands: Option<mpsc::Sender<Errand>>,
    threads: Vec<JoinHandle<()>>,
    /// Each errand of the latest round holds a clone.
    round: Arc<()>,
}

impl Post {
    pub fn new(site: Site, stop: Stop) -> Self {
        let (errands, waiting) = mpsc::channel::<Errand>();
        let waiting = Arc::new(Mutex::new(waiting));
        let next = move || waiting.lock().unwrap_or_else(PoisonError::into_inner).recv().ok();
        let start = |next| std::thread::spawn(move || std::iter::from_fn(next).for_each(|errand: Errand| errand()));
        let threads = std::iter::repeat_n(next, THREADS).map(start).collect();
        Self { site, stop, next_round: Instant::now(), errands: Some(errands), threads, round: Arc::default() }
    }

    pub fn missed(&self, job: &Job, window: Window, reason: String) {
        log::error!("{}: the run for the night of {} did not start: {reason}", job.heading.name, window.night);
        self.send(job, move |site, heading, notifier, stop| {
            tell_missed(site, heading, notifier, Some(window), &reason, stop)
        });
    }

    /// Tells of a run that died, and sends what waits in the outbox.
    pub fn catch_up(&self, job: &Job) {
        self.send(job, catch_up);
    }

    /// Catches up with every job, if it is time for that and the last round has ended.
    pub fn make_round(&mut self, folder: &Folder) {
        if Instant::now() < self.next_round || Arc::strong_count(&self.round) > 1 {
            return;
        }
        self.next_round = Instant::now() + BETWEEN_ROUNDS;
        for job in folder.jobs() {
            let round = self.round.clone();
            self.send(job, move |site, heading, notifier, stop| {
                let _round = round;
                stop.reason().map_or_else(|| catch_up(site, heading, notifier, stop), |_| Ok(()))
            });
        }
    }

    pub fn finish(&mut self) {
        self.errands = None;
        self.threads.drain(..).for_each(|thread| drop(thread.join()));
    }

    fn send(&self, job: &Job, errand: impl FnOnce(&Site, &Heading, &Notifier, &Stop) -> Result<()> + Send + 'static) {
        let (site, stop, Job { heading, notifier }) = (self.site.clone(), self.stop.clone(), job.clone());
        let errand = Box::new(move || {
            // Read again, since a secret's own file may have changed.
            let notifier = site.load(&heading.path, JobFile::notifier).ok().map(|loaded| loaded.1).or(notifier);
            if let Some(Err(error)) =
                notifier.filter(Notifier::has_channels).map(|it| errand(&site, &heading, &it, &stop))
            {
                log::warn!("{}: messages could not be sent: {error}", heading.name);
            }
        });
        drop(self.errands.as_ref().map(|errands| errands.send(errand)));
    }
}

fn catch_up(site: &Site, job: &Heading, notifier: &Notifier, stop: &Stop) -> Result<()> {
    let state = site.read_state(job)?;
    if state.ledger.latest_run()?.is_some_and(|run| run.status == Status::Running) && !state.is_live() {
        site.lock_state(job).iter().for_each(|locked| notifier.catch_up(locked));
    }
    notifier.send_waiting(&state, stop);
    Ok(())
}
