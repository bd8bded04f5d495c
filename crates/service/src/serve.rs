//! Runs a folder's jobs on this machine: drives the scheduler by the clock, starts its runs, and serves the console.

use std::collections::{BTreeMap, BTreeSet};
use std::io::Write;
use std::net::SocketAddr;
use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::process::ExitStatus;
use std::sync::Arc;
use std::thread::Thread;
use std::time::{Duration, Instant};

use bydawn_console::{Login, Refusal, ServedJob, StartRequest};
use bydawn_core::{Error, OrFail, Result, Stop};
use bydawn_job::JobInfo;
use bydawn_ledger::AuditEntry;
use bydawn_schedule::{Action, Ending, History, Obstacle, Scheduler, Window};
use bydawn_store::Access;
use jiff::Timestamp;
use parking_lot::Mutex;

use crate::child::{Child, ChildOutcome, TIME_TO_STOP};
use crate::folder::JobFolder;
use crate::history::history;
use crate::messenger::Messenger;
use crate::options::GlobalOptions;
use crate::token::console_token;

/// How often the clock and the job files are looked at. The end of a run is noticed at once.
const TICK: Duration = Duration::from_millis(500);
/// The exit code of a run that has stopped in order.
const STOPPED: i32 = 4;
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
        std::thread::park_timeout(service.tick());
    }
    service.shut_down();
    Ok(())
}

struct Service {
    inner: Mutex<Inner>,
    /// The jobs as of the last change, so that no page waits for a tick.
    shown: Mutex<Vec<ServedJob>>,
}

/// What the console shows of a job's earlier child processes.
#[derive(Clone, Default)]
struct Past {
    ended: u64,
    refusal: Option<Refusal>,
    undo_report: Option<String>,
}

struct Inner {
    global: GlobalOptions,
    /// The path of this program. It is looked up at the start, since that fails after an upgrade in place.
    program: PathBuf,
    folder: JobFolder,
    scheduler: Scheduler,
    /// `None` if another scheduler starts the runs.
    at_once: Option<usize>,
    next_check: Instant,
    next_reload: Instant,
    children: BTreeMap<String, (Child, StartRequest)>,
    past: BTreeMap<String, Past>,
    /// The thread that ticks, which a child's end wakes.
    ticker: Thread,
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
            past: BTreeMap::new(),
            ticker: std::thread::current(),
            next_reload: Instant::now(),
            next_check: Instant::now(),
            global,
            folder,
            at_once,
            stop,
        };
        inner.reload_edited_jobs();
        Ok(Self { shown: Mutex::new(inner.served_jobs()), inner: Mutex::new(inner) })
    }

    /// Returns how long it is until the next tick.
    fn tick(&self) -> Duration {
        let inner = &mut *self.inner.lock();
        let has_reaped = inner.reap();
        let is_time = Instant::now() >= inner.next_reload;
        if is_time {
            inner.reload_edited_jobs();
            inner.messenger.make_round(&inner.folder);
            inner.next_reload = Instant::now() + TICK;
        }
        if is_time || has_reaped {
            inner.follow_schedule();
            let jobs = inner.served_jobs();
            *self.shown.lock() = jobs;
        }
        match inner.children.values().any(|(child, _)| child.is_exiting()) {
            true => Duration::from_millis(1),
            false => inner.next_reload.saturating_duration_since(Instant::now()),
        }
    }

    fn shut_down(&self) {
        log::info!("stopping");
        self.inner.lock().children.values_mut().for_each(|(child, _)| child.stop());
        let began = Instant::now();
        while !self.inner.lock().children.is_empty() {
            std::thread::sleep(Duration::from_millis(50));
            let mut inner = self.inner.lock();
            if began.elapsed() > TIME_TO_STOP {
                inner.children.values_mut().for_each(|(child, _)| child.kill());
            }
            inner.reap();
        }
        self.inner.lock().messenger.finish();
    }
}

impl Inner {
    fn reload_edited_jobs(&mut self) {
        for job in self.folder.refresh(&self.global) {
            let JobInfo { name, schedule, timezone, .. } = &*job;
            match schedule.as_ref().and_then(|it| it.timetable.window(Timestamp::now())) {
                Some(it) => log::info!("{name}: next start at {}", it.next_start.to_zoned_datetime(timezone.clone())),
                None => log::info!("{name}: has no [schedule], so it starts only by hand"),
            }
            let awaited = schedule.iter().flat_map(|it| &it.after);
            for unknown in awaited.filter(|other| self.folder.job(other).is_none()) {
                log::error!("{name}: `schedule.after` names `{unknown}`, which is not among the jobs served");
            }
            self.past_of(name).refusal = None;
            self.scheduler.set(name, schedule.clone());
        }
        let served: BTreeSet<_> = self.folder.jobs().map(|job| job.info.name.as_str()).collect();
        self.scheduler.retain(|name| served.contains(name) || self.children.contains_key(name));
    }

    fn past_of(&mut self, name: &str) -> &mut Past {
        self.past.entry(name.to_owned()).or_default()
    }

    fn follow_schedule(&mut self) {
        if self.at_once.is_none() && Instant::now() < self.next_check {
            return;
        }
        self.next_check = Instant::now() + WATCH_INTERVAL;
        // A state that cannot be read has no history here; the run that is then started reports why.
        let stored = |name: &str| history(&self.global.read_state(&self.folder.job(name)?.info).ok()?).ok();
        // A child that was started by hand may not have taken its lock yet.
        let history = |name: &str| match stored(name).unwrap_or_default() {
            past if self.children.contains_key(name) => History { live: true, ..past },
            past => past,
        };
        let free = self.at_once.unwrap_or(0).saturating_sub(self.children.len());
        for (name, action) in self.scheduler.tick(Timestamp::now(), free, &history) {
            self.act(&name, action);
        }
    }

    fn act(&mut self, name: &str, action: Action) {
        match action {
            Action::Start(window) => {
                if let Err(error) = self.start(name, StartRequest::Run { night: window.night }, Some(window)) {
                    self.refused(name, Some(window), error.to_string());
                    self.scheduler.ended(name, Ending::Refused, Timestamp::now());
                }
            }
            Action::Kill => {
                log::error!("{name}: the run did not stop at its deadline, so it is killed");
                self.children.get_mut(name).into_iter().for_each(|(child, _)| child.kill());
            }
            Action::Missed(window, obstacle) => {
                let is_told = self.at_once.is_some() || matches!(obstacle, Obstacle::OtherJob(_));
                let reason = if is_told { obstacle.to_string() } else { "no worker started it".to_owned() };
                self.folder.job(name).into_iter().for_each(|job| self.messenger.missed(job, window, reason.clone()));
            }
        }
    }

    /// `window` is that of a scheduled run.
    fn start(&mut self, name: &str, request: StartRequest, window: Option<Window>) -> Result<()> {
        let job = self.folder.job(name).ok_or_else(|| Error::usage(format!("no job `{name}` is served")))?;
        let command = if window.is_some() { vec!["run".into(), "--scheduled".into()] } else { command_of(&request) };
        let command: Vec<_> = command.iter().map(String::as_str).collect();
        let ticker = self.ticker.clone();
        let child = Child::start(&self.program, &self.global, &job.info, &command, window, move || ticker.unpark())?;
        self.children.insert(name.to_owned(), (child, request));
        let past = self.past_of(name);
        *past = Past { ended: past.ended, ..Past::default() };
        Ok(())
    }

    fn refused(&mut self, name: &str, window: Option<Window>, reason: String) {
        if let Some((job, window)) = self.folder.job(name).zip(window) {
            self.messenger.missed(job, window, reason.clone());
        }
        self.past_of(name).refusal = Some(Refusal { at: Timestamp::now(), was_scheduled: window.is_some(), reason });
    }

    /// Returns whether any child had ended.
    fn reap(&mut self) -> bool {
        let ended = self.children.iter_mut().filter_map(|(name, (child, _))| Some((name.clone(), child.status()?)));
        let ended: Vec<_> = ended.collect();
        for (name, status) in &ended {
            let Some((child, request)) = self.children.remove(name) else { continue };
            self.past_of(name).ended += 1;
            if let StartRequest::Undo { run } = request {
                self.end_undo(name, run, child.output(*status));
                continue;
            }
            let ending = self.ending_of(name, child, *status);
            if let Some(again) = self.scheduler.ended(name, ending, Timestamp::now()) {
                log::info!("{name}: will be tried again at {again:.0}");
            }
        }
        !ended.is_empty()
    }

    fn ending_of(&mut self, name: &str, child: Child, status: ExitStatus) -> Ending {
        let window = child.window;
        if self.stop.reason().is_some()
            && status.code() == Some(STOPPED)
            && let Err(error) = child.note_shutdown(&self.global)
        {
            log::warn!("{name}: the cause of the stop was not noted: {error}");
        }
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

    /// An undo is no run, so its outcome goes into the audit trail. The keys that it names stay out of there.
    fn end_undo(&mut self, name: &str, run: u64, outcome: Result<String, String>) {
        let detail = match &outcome {
            Ok(report) => {
                report.lines().find(|line| line.contains(" is undone")).unwrap_or("The undo has ended").into()
            }
            Err(why) => format!("The undo of run {run} failed: {why}"),
        };
        let entry = AuditEntry { at: Timestamp::now(), by: "bydawn".into(), action: "undo".into(), detail };
        let state = self.folder.job(name).map(|job| self.global.open_state(&job.info, Access::Annotate));
        if let Some(Err(error)) = state.map(|state| state?.ledger.add_audit_entry(&entry)) {
            log::warn!("{name}: the outcome of the undo was not noted: {error}");
        }
        self.past_of(name).undo_report = Some(outcome.unwrap_or(entry.detail));
    }

    fn served_jobs(&self) -> Vec<ServedJob> {
        let now = Timestamp::now();
        let jobs = self.folder.files.values().filter_map(|file| {
            let info = file.job.as_ref().map(|job| &job.info).or(file.outline.as_ref())?;
            let child = self.children.get(&info.name);
            let Past { ended, refusal, undo_report } = self.past.get(&info.name).cloned().unwrap_or_default();
            Some(ServedJob {
                info: info.clone(),
                problem: file.problem.clone(),
                outlook: self.scheduler.outlook(&info.name, now),
                deadline: child.and_then(|(child, _)| child.window?.deadline),
                child: child.map(|(_, request)| request.clone()),
                children_ended: ended,
                refusal,
                undo_report,
            })
        });
        jobs.collect()
    }
}

/// What goes before the job file, on the command line of a child that a person has asked for.
fn command_of(request: &StartRequest) -> Vec<String> {
    match request {
        StartRequest::Run { night } => vec!["run".into(), format!("--as-of={night}")],
        StartRequest::OnlyFailed { night } => vec!["run".into(), "--only-failed".into(), format!("--as-of={night}")],
        StartRequest::Approve { run, except } => {
            let except = except.iter().map(|field| format!("--except={field}"));
            ["approve".into(), "--yes".into(), format!("--run={run}")].into_iter().chain(except).collect()
        }
        StartRequest::Undo { run } => vec!["undo".into(), "--yes".into(), format!("--run={run}")],
    }
}

impl bydawn_console::Scheduler for Service {
    fn jobs(&self) -> Vec<ServedJob> {
        self.shown.lock().clone()
    }

    fn start(&self, job: &str, request: StartRequest) -> Result<()> {
        let mut inner = self.inner.lock();
        if inner.stop.reason().is_some() {
            return Err(Error::usage("bydawn is shutting down"));
        }
        if inner.children.contains_key(job) {
            return Err(Error::locked(job));
        }
        inner.start(job, request, None)?;
        *self.shown.lock() = inner.served_jobs();
        Ok(())
    }
}
