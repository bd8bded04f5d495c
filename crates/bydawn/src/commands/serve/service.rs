//! Gives the scheduler its clock, its files and its processes.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::process::ExitStatus;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use bydawn_console::{Order, ServedJob};
use bydawn_core::{Error, OrFail, Result, Stop};
use bydawn_engine::{RunKind, State, Status};
use bydawn_job::Heading;
use bydawn_schedule::{Action, Ending, History, LastNight, Scheduler, Window};
use jiff::Timestamp;

use super::child::{Child, End, TIME_TO_STOP};
use super::folder::Folder;
use super::post::Post;
use crate::site::Site;

/// When another scheduler starts the runs, a look at the state of every job that is due is in no hurry.
const BETWEEN_LOOKS: Duration = Duration::from_secs(20);

pub struct Service(Mutex<Inner>);

struct Inner {
    site: Site,
    /// Found at the start: after an upgrade in place, the system no longer tells it.
    program: PathBuf,
    folder: Folder,
    scheduler: Scheduler,
    /// `None` if another scheduler starts the runs.
    at_once: Option<usize>,
    next_look: Instant,
    children: BTreeMap<String, Child>,
    refusals: BTreeMap<String, String>,
    post: Post,
    stop: Stop,
}

impl Service {
    pub fn new(site: Site, folder: Folder, at_once: Option<usize>, stop: Stop) -> Result<Self> {
        let mut inner = Inner {
            program: std::env::current_exe().or_fail("finding the bydawn program")?,
            post: Post::new(site.clone(), stop.clone()),
            scheduler: Scheduler::default(),
            children: BTreeMap::new(),
            refusals: BTreeMap::new(),
            next_look: Instant::now(),
            site,
            folder,
            at_once,
            stop,
        };
        inner.take_up_edits();
        Ok(Self(Mutex::new(inner)))
    }

    fn lock(&self) -> MutexGuard<'_, Inner> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn tick(&self) {
        let inner = &mut *self.lock();
        inner.reap();
        inner.take_up_edits();
        inner.post.make_round(&inner.folder);
        if inner.at_once.is_none() && Instant::now() < inner.next_look {
            return;
        }
        inner.next_look = Instant::now() + BETWEEN_LOOKS;
        let (site, folder) = (&inner.site, &inner.folder);
        // A state that cannot be read has no history here; the run that is then started reports why.
        let history = |name: &str| history(&site.read_state(&folder.job(name)?.heading).ok()?).ok();
        // A child that was started by hand may not have taken its lock yet.
        let history = |name: &str| match history(name).unwrap_or_default() {
            past if inner.children.contains_key(name) => History { live: true, ..past },
            past => past,
        };
        let free = inner.at_once.unwrap_or(0).saturating_sub(inner.children.len());
        for (name, action) in inner.scheduler.tick(Timestamp::now(), free, &history) {
            inner.act(&name, action);
        }
    }

    pub fn shut_down(&self) {
        log::info!("stopping");
        self.lock().children.values_mut().for_each(Child::stop);
        let began = Instant::now();
        while !self.lock().children.is_empty() {
            std::thread::sleep(Duration::from_millis(50));
            let mut inner = self.lock();
            if began.elapsed() > TIME_TO_STOP {
                inner.children.values_mut().for_each(Child::kill);
            }
            inner.reap();
        }
        self.lock().post.finish();
    }
}

pub fn history(state: &State) -> Result<History> {
    let (live, latest) = (state.is_live(), state.ledger.latest_run()?);
    let last = latest.map(|run| state.ledger.find_run(run.destination, |run| run.kind == RunKind::Night));
    // A night that someone has undone stays complete here, or it would be synced again at once.
    let last = last.transpose()?.flatten().map(|run| LastNight {
        night: run.night,
        complete: run.status == Status::Complete,
        at: run.ended.unwrap_or(run.started),
    });
    Ok(History { live, last })
}

impl Inner {
    fn take_up_edits(&mut self) {
        for Heading { name, schedule, timezone, .. } in self.folder.refresh(&self.site) {
            match schedule.as_ref().and_then(|it| it.timetable.window(Timestamp::now())) {
                Some(it) => log::info!("{name}: next start at {}", it.next_start.to_zoned_datetime(timezone)),
                None => log::info!("{name}: has no [schedule], so it starts only by hand"),
            }
            let awaited = schedule.iter().flat_map(|it| &it.after);
            for unknown in awaited.filter(|other| self.folder.job(other).is_none()) {
                log::error!("{name}: `schedule.after` names `{unknown}`, which is not among the jobs served");
            }
            self.refusals.remove(&name);
            self.scheduler.set(&name, schedule);
        }
        self.scheduler.retain(|name| self.folder.job(name).is_some() || self.children.contains_key(name));
    }

    fn act(&mut self, name: &str, action: Action) {
        match action {
            Action::Start(window) => {
                if let Err(error) = self.start(name, &["run", "--scheduled"], Some(window)) {
                    self.refused(name, Some(window), error.to_string());
                    self.scheduler.ended(name, Ending::Refused, Timestamp::now());
                }
            }
            Action::Kill => {
                log::error!("{name}: the run did not stop at its deadline, so it is killed");
                self.children.get_mut(name).into_iter().for_each(Child::kill);
            }
            Action::Missed(window, reason) => {
                let reason = if self.at_once.is_some() { reason } else { "no worker started it".to_owned() };
                self.folder.job(name).into_iter().for_each(|job| self.post.missed(job, window, reason.clone()));
            }
        }
    }

    fn start(&mut self, name: &str, command: &[&str], window: Option<Window>) -> Result<()> {
        let job = self.folder.job(name).ok_or_else(|| Error::usage(format!("no job `{name}` is served")))?;
        self.children.insert(name.to_owned(), Child::start(&self.program, &self.site, &job.heading, command, window)?);
        self.refusals.remove(name);
        Ok(())
    }

    fn refused(&mut self, name: &str, window: Option<Window>, reason: String) {
        if let Some((job, window)) = self.folder.job(name).zip(window) {
            self.post.missed(job, window, reason.clone());
        }
        self.refusals.insert(name.to_owned(), reason);
    }

    fn reap(&mut self) {
        let ended = self.children.iter_mut().filter_map(|(name, child)| Some((name.clone(), child.status()?)));
        for (name, status) in ended.collect::<Vec<_>>() {
            let Some(child) = self.children.remove(&name) else { continue };
            let ending = self.judge(&name, child, status);
            if let Some(again) = self.scheduler.ended(&name, ending, Timestamp::now()) {
                log::info!("{name}: will be tried again at {again:.0}");
            }
        }
    }

    fn judge(&mut self, name: &str, child: Child, status: ExitStatus) -> Ending {
        let window = child.window;
        match child.end(&self.site, status) {
            End::Ran(ending) => ending,
            End::Refused(error) => {
                self.refused(name, window, error);
                Ending::Refused
            }
            End::Died => {
                self.folder.job(name).into_iter().for_each(|job| self.post.catch_up(job));
                Ending::Failed
            }
        }
    }
}

impl bydawn_console::Scheduler for Service {
    fn jobs(&self) -> Vec<ServedJob> {
        let inner = self.lock();
        let jobs = inner.folder.files.iter().map(|(path, file)| {
            let heading = file.job.as_ref().filter(|_| file.problem.is_none()).map(|job| &job.heading);
            let child = heading.and_then(|it| inner.children.get(&it.name));
            ServedJob {
                path: path.clone(),
                heading: heading.cloned().ok_or_else(|| file.problem.clone().unwrap_or_default()),
                next_start: heading
                    .and_then(|it| Some(it.schedule.as_ref()?.timetable.window(Timestamp::now())?.next_start)),
                deadline: child.and_then(|child| child.window?.deadline),
                busy: child.is_some(),
                refusal: heading.and_then(|it| inner.refusals.get(&it.name).cloned()),
            }
        });
        jobs.collect()
    }

    fn start(&self, job: &str, order: Order) -> Result<()> {
        let mut inner = self.lock();
        if inner.stop.reason().is_some() {
            return Err(Error::usage("bydawn is shutting down"));
        }
        if inner.children.contains_key(job) {
            return Err(Error::locked(job));
        }
        match order {
            Order::Run => inner.start(job, &["run"], None),
            Order::OnlyFailed => inner.start(job, &["run", "--only-failed"], None),
            Order::Approve { run } => inner.start(job, &["approve", "--yes", "--run", &run.to_string()], None),
        }
    }
}
