//! Runs a folder's jobs on this machine: drives the scheduler by the clock, starts its runs, and serves the console.

use std::collections::BTreeMap;
use std::io::Write;
use std::net::SocketAddr;
use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::process::ExitStatus;
use std::sync::Arc;
use std::time::{Duration, Instant};

use bydawn_console::{Login, ServedJob, StartRequest};
use bydawn_core::{Error, OrFail, Result, Stop};
use bydawn_job::JobInfo;
use bydawn_schedule::{Action, Ending, History, Scheduler, Window};
use jiff::Timestamp;
use parking_lot::Mutex;

use crate::child::{Child, ChildOutcome, TIME_TO_STOP};
use crate::folder::JobFolder;
use crate::history::history;
use crate::messenger::Messenger;
use crate::options::GlobalOptions;
use crate::token::console_token;

const TICK: Duration = Duration::from_millis(500);
/// When another scheduler starts the runs, only missed starts are looked for, so the jobs' states are read less often.
const WATCH_INTERVAL: Duration = Duration::from_secs(20);

pub struct ServeOptions {
    /// The folder with the job files.
    pub folder: PathBuf,
    pub listen: SocketAddr,
    /// The file of those who may log in to the console. Without it, the console takes a token.
    pub users: Option<PathBuf>,
    /// The names by which browsers reach the console, besides `localhost` and IP addresses.
    pub hosts: Vec<String>,
    /// How many scheduled runs may go at once. `None` if another scheduler starts the runs.
    pub at_once: Option<NonZeroUsize>,
}

/// Returns once `stop` says so and the runs that are under way have stopped.
pub fn serve(global: &GlobalOptions, options: ServeOptions, stop: Stop) -> Result<()> {
    let folder = JobFolder::open(&options.folder, options.users.as_deref())?;
    let login = match options.users {
        Some(file) => Login::Users(file),
        None => Login::Token(console_token(global, &options.folder)?),
    };
    let console = bydawn_console::Options {
        listen: options.listen,
        login: login.clone(),
        hosts: options.hosts,
        state: global.store()?.clone(),
        environment: global.environment()?,
    };
    let at_once = options.at_once.map(NonZeroUsize::get);
    let service = Arc::new(Service::new(global.clone(), folder, at_once, stop.clone())?);
    let address = bydawn_console::start(console, service.clone())?;
    // The link is a secret, so it is no line of the log. A closed output must not end the service.
    if let Some(link) = login.link(address) {
        drop(writeln!(std::io::stdout(), "To log in, open {link}"));
    }
    log::info!("serving {} at http://{address}", options.folder.display());
    while stop.check().is_ok() {
        service.tick();
        drop(stop.sleep(TICK));
    }
    service.shut_down();
    Ok(())
}

struct Service(Mutex<Inner>);

struct Inner {
    global: GlobalOptions,
    /// The path of this program. It is looked up at the start, since that fails after an upgrade in place.
    program: PathBuf,
    folder: JobFolder,
    scheduler: Scheduler,
    /// `None` if another scheduler starts the runs.
    at_once: Option<usize>,
    next_check: Instant,
    children: BTreeMap<String, Child>,
    refusals: BTreeMap<String, String>,
    messenger: Messenger,
    stop: Stop,
}

impl Service {
    fn new(global: GlobalOptions, folder: JobFolder, at_once: Option<usize>, stop: Stop) -> Result<Self> {
        let mut inner = Inner {
            program: std::env::current_exe().or_fail("finding the bydawn program")?,
            messenger: Messenger::new(global.clone(), stop.clone()),
            scheduler: Scheduler::default(),
            children: BTreeMap::new(),
            refusals: BTreeMap::new(),
            next_check: Instant::now(),
            global,
            folder,
            at_once,
            stop,
        };
        inner.reload_edited_jobs();
        Ok(Self(Mutex::new(inner)))
    }

    fn tick(&self) {
        let inner = &mut *self.0.lock();
        inner.reap();
        inner.reload_edited_jobs();
        inner.messenger.make_round(&inner.folder);
        if inner.at_once.is_none() && Instant::now() < inner.next_check {
            return;
        }
        inner.next_check = Instant::now() + WATCH_INTERVAL;
        let global = &inner.global;
        let folder = &inner.folder;
        // A state that cannot be read has no history here; the run that is then started reports why.
        let history = |name: &str| history(&global.read_state(&folder.job(name)?.info).ok()?).ok();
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

    fn shut_down(&self) {
        log::info!("stopping");
        self.0.lock().children.values_mut().for_each(Child::stop);
        let began = Instant::now();
        while !self.0.lock().children.is_empty() {
            std::thread::sleep(Duration::from_millis(50));
            let mut inner = self.0.lock();
            if began.elapsed() > TIME_TO_STOP {
                inner.children.values_mut().for_each(Child::kill);
            }
            inner.reap();
        }
        self.0.lock().messenger.finish();
    }
}

impl Inner {
    fn reload_edited_jobs(&mut self) {
        for JobInfo { name, schedule, timezone, .. } in self.folder.refresh(&self.global) {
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
                self.folder.job(name).into_iter().for_each(|job| self.messenger.missed(job, window, reason.clone()));
            }
        }
    }

    fn start(&mut self, name: &str, command: &[&str], window: Option<Window>) -> Result<()> {
        let job = self.folder.job(name).ok_or_else(|| Error::usage(format!("no job `{name}` is served")))?;
        self.children.insert(name.to_owned(), Child::start(&self.program, &self.global, &job.info, command, window)?);
        self.refusals.remove(name);
        Ok(())
    }

    fn refused(&mut self, name: &str, window: Option<Window>, reason: String) {
        if let Some((job, window)) = self.folder.job(name).zip(window) {
            self.messenger.missed(job, window, reason.clone());
        }
        self.refusals.insert(name.to_owned(), reason);
    }

    fn reap(&mut self) {
        let ended = self.children.iter_mut().filter_map(|(name, child)| Some((name.clone(), child.status()?)));
        for (name, status) in ended.collect::<Vec<_>>() {
            let Some(child) = self.children.remove(&name) else { continue };
            let ending = self.ending_of(&name, child, status);
            if let Some(again) = self.scheduler.ended(&name, ending, Timestamp::now()) {
                log::info!("{name}: will be tried again at {again:.0}");
            }
        }
    }

    fn ending_of(&mut self, name: &str, child: Child, status: ExitStatus) -> Ending {
        let window = child.window;
        match child.end(&self.global, status) {
            ChildOutcome::Ran(ending) => ending,
            ChildOutcome::Refused(error) => {
                self.refused(name, window, error);
                Ending::Refused
            }
            ChildOutcome::Died => {
                self.folder.job(name).into_iter().for_each(|job| self.messenger.catch_up(job));
                Ending::Failed
            }
        }
    }
}

impl bydawn_console::Scheduler for Service {
    fn jobs(&self) -> Vec<ServedJob> {
        let inner = self.0.lock();
        let jobs = inner.folder.files.iter().map(|(path, file)| {
            let info = file.job.as_ref().filter(|_| file.problem.is_none()).map(|job| &job.info);
            let child = info.and_then(|it| inner.children.get(&it.name));
            ServedJob {
                path: path.clone(),
                info: info.cloned().ok_or_else(|| file.problem.clone().unwrap_or_default()),
                next_start: info
                    .and_then(|it| Some(it.schedule.as_ref()?.timetable.window(Timestamp::now())?.next_start)),
                deadline: child.and_then(|child| child.window?.deadline),
                busy: child.is_some(),
                refusal: info.and_then(|it| inner.refusals.get(&it.name).cloned()),
            }
        });
        jobs.collect()
    }

    fn start(&self, job: &str, request: StartRequest) -> Result<()> {
        let mut inner = self.0.lock();
        if inner.stop.reason().is_some() {
            return Err(Error::usage("bydawn is shutting down"));
        }
        if inner.children.contains_key(job) {
            return Err(Error::locked(job));
        }
        match request {
            StartRequest::Run => inner.start(job, &["run"], None),
            StartRequest::OnlyFailed => inner.start(job, &["run", "--only-failed"], None),
            StartRequest::Approve { run, except } => {
                let run = run.to_string();
                let except: Vec<_> = except.iter().map(|field| format!("--except={field}")).collect();
                let words = ["approve", "--yes", "--run", &run].into_iter().chain(except.iter().map(String::as_str));
                inner.start(job, &words.collect::<Vec<_>>(), None)
            }
        }
    }
}
