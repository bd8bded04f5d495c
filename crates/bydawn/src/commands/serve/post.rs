//! The messages that no run is there to send. They go on threads of their own, so that no start waits for them.

use std::thread::JoinHandle;

use bydawn_core::{Result, Stop};
use bydawn_engine::Status;
use bydawn_job::{Heading, JobFile};
use bydawn_notify::Notifier;
use bydawn_schedule::Window;

use super::folder::Job;
use crate::commands::run::tell_missed;
use crate::site::Site;

pub struct Post {
    site: Site,
    stop: Stop,
    errands: Vec<JoinHandle<()>>,
}

impl Post {
    pub fn new(site: Site, stop: Stop) -> Self {
        Self { site, stop, errands: Vec::new() }
    }

    pub fn missed(&mut self, job: &Job, window: Window, reason: String) {
        log::error!("{}: the run for the night of {} did not start: {reason}", job.heading.name, window.night);
        self.send(job, move |site, heading, notifier, stop| {
            tell_missed(site, heading, notifier, Some(window), &reason, stop)
        });
    }

    /// Tells of a run that died, and sends what waits in the outbox.
    pub fn catch_up(&mut self, job: &Job) {
        self.send(job, |site, heading, notifier, stop| {
            let state = site.read_state(heading)?;
            if state.ledger.latest_run()?.is_some_and(|run| run.status == Status::Running) && !state.is_live() {
                site.lock_state(heading).iter().for_each(|locked| notifier.catch_up(locked));
            }
            notifier.send_waiting(&state, stop);
            Ok(())
        });
    }

    pub fn finish(&mut self) {
        self.errands.drain(..).for_each(|errand| drop(errand.join()));
    }

    fn send(
        &mut self,
        job: &Job,
        errand: impl FnOnce(&Site, &Heading, &Notifier, &Stop) -> Result<()> + Send + 'static,
    ) {
        let (site, stop, Job { heading, notifier }) = (self.site.clone(), self.stop.clone(), job.clone());
        self.errands.retain(|errand| !errand.is_finished());
        self.errands.push(std::thread::spawn(move || {
            // Read again, since a secret's own file may have changed.
            let notifier = site.load(&heading.path, JobFile::notifier).ok().map(|loaded| loaded.1).or(notifier);
            if let Some(Err(error)) =
                notifier.filter(Notifier::has_channels).map(|it| errand(&site, &heading, &it, &stop))
            {
                log::warn!("{}: messages could not be sent: {error}", heading.name);
            }
        }));
    }
}
