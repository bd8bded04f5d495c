//! Decides what to start. It is told the time and what became of each run, and answers with actions.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::time::Duration;

use jiff::civil::Date;
use jiff::{SignedDuration, Timestamp};

use crate::obstacle::Obstacle;
use crate::{Timetable, Window};

/// How long after its deadline a run that has not stopped by itself is killed.
const KILL_AFTER: SignedDuration = SignedDuration::from_secs(60);
/// A time that lies further in the future than this must have come from a wrong clock, and is not trusted.
const CLOCK_JUMP: SignedDuration = SignedDuration::from_hours(48);

/// When a job runs by itself.
#[derive(Clone, Debug, PartialEq)]
pub struct Schedule {
    pub timetable: Timetable,
    /// The jobs that must be complete first.
    pub after: Vec<String>,
    /// Tries in one window, the first included.
    pub attempts: u32,
    pub retry_after: Duration,
}

impl Schedule {
    /// What keeps the window's run from starting now. `other` gives a served job's present window and its history.
    pub fn obstacle(
        &self,
        own: &Window,
        history: &History,
        other: impl Fn(&str) -> Option<(Option<Window>, History)>,
    ) -> Option<Obstacle> {
        if history.live { Some(Obstacle::OwnRun) } else { self.awaited(own, other) }
    }

    /// The first job of `after` that the window's run has to wait for.
    fn awaited(&self, own: &Window, other: impl Fn(&str) -> Option<(Option<Window>, History)>) -> Option<Obstacle> {
        self.after.iter().find_map(|name| {
            let Some((window, past)) = other(name) else {
                return Some(Obstacle::UnknownJob(name.clone()));
            };
            let is_done = match window {
                Some(window) => {
                    // This job waits for the other job's start that is nearest to its own, even if that start is later.
                    let is_to_come = window.next_start < own.close()
                        && window.next_start.duration_since(own.start) < own.start.duration_since(window.start);
                    !is_to_come && past.completes(&window)
                }
                None => past.last.is_some_and(|last| last.complete && last.night >= own.night),
            };
            (!is_done || past.live).then(|| Obstacle::OtherJob(name.clone()))
        })
    }
}

impl Window {
    /// Whether a run that is still going should be killed.
    pub fn is_overrun(&self, now: Timestamp) -> bool {
        self.deadline.is_some_and(|deadline| now.duration_since(deadline) >= KILL_AFTER)
    }
}

/// What a job's ledger says of its runs. It survives a restart of the scheduler, and includes runs started by hand.
#[derive(Clone, Copy, Debug, Default)]
pub struct History {
    pub live: bool,
    pub last: Option<LastNight>,
}

/// The latest run that set out to read the whole feed.
#[derive(Clone, Copy, Debug)]
pub struct LastNight {
    pub night: Date,
    pub complete: bool,
    /// When the run ended, or else when it began.
    pub at: Timestamp,
}

impl History {
    /// The latest run, if it was made for this window.
    pub fn run_in(&self, window: &Window) -> Option<LastNight> {
        let is_from_wrong_clock = |last: &LastNight| last.at.duration_since(window.next_start) > CLOCK_JUMP;
        self.last.filter(|last| last.night >= window.night && last.at >= window.start && !is_from_wrong_clock(last))
    }

    pub fn completes(&self, window: &Window) -> bool {
        self.run_in(window).is_some_and(|last| last.complete)
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Action {
    /// Start `run --scheduled`, and report its end with [`Scheduler::ended`].
    Start(Window),
    /// The run hangs past its deadline.
    Kill,
    /// The window closed without a run, for this reason.
    Missed(Window, Obstacle),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ending {
    /// Complete, or stopped on purpose: by its deadline, a budget or a person.
    Settled,
    /// It failed or died.
    Failed,
    /// No run began, because the job file or its secrets are wrong.
    Refused,
    /// No run began, because another was live.
    Locked,
}

/// What is ahead of a job, for people to see. A run by hand may have made a retry or a delay obsolete.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Outlook {
    pub next_start: Option<Timestamp>,
    /// When a run that failed is tried again.
    pub retry_at: Option<Timestamp>,
    /// A run that is due, and has not started yet.
    pub waiting: Option<Delay>,
    /// The latest window that closed without a run, unless one has been started since.
    pub missed: Option<Delay>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Delay {
    pub window: Window,
    pub obstacle: Obstacle,
}

/// A job's progress in one window.
struct Turn {
    window: Window,
    phase: Phase,
    failures: u32,
    /// Why the run has not started, if an earlier tick found it waiting.
    obstacle: Option<Obstacle>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Phase {
    DueAt(Timestamp),
    Running,
    Over,
}

struct Entry {
    schedule: Option<Schedule>,
    turn: Option<Turn>,
    /// Whether the timetable was edited since the turn began. A start of the new timetable that lies in the past is
    /// then not reported as missed.
    edited: bool,
    missed: Option<Delay>,
}

impl Entry {
    fn running(&self) -> Option<&Turn> {
        self.turn.as_ref().filter(|turn| turn.phase == Phase::Running)
    }
}

#[derive(Default)]
pub struct Scheduler {
    jobs: BTreeMap<String, Entry>,
}

impl Scheduler {
    /// Adds a job, or replaces its schedule after an edit.
    pub fn set(&mut self, job: &str, schedule: Option<Schedule>) {
        let Some(entry) = self.jobs.get_mut(job) else {
            self.jobs.insert(job.to_owned(), Entry { schedule, turn: None, edited: false, missed: None });
            return;
        };
        entry.edited |= entry.schedule.as_ref().map(|it| &it.timetable) != schedule.as_ref().map(|it| &it.timetable);
        entry.schedule = schedule;
        // The edit may have fixed what made the run fail, so a waiting retry is due at once.
        if let Some(Turn { phase: phase @ Phase::DueAt(_), window, .. }) = &mut entry.turn {
            *phase = Phase::DueAt(window.start);
        }
    }

    pub fn retain(&mut self, keep: impl Fn(&str) -> bool) {
        self.jobs.retain(|job, _| keep(job));
    }

    /// What to do now. At most `free` runs are started, the one whose window closes first before the others.
    pub fn tick(&mut self, now: Timestamp, free: usize, history: &dyn Fn(&str) -> History) -> Vec<(String, Action)> {
        // Reading a history is slow, and many jobs may wait for the same one.
        let known = RefCell::new(BTreeMap::new());
        let history = |job: &str| *known.borrow_mut().entry(job.to_owned()).or_insert_with(|| history(job));
        let mut actions = Vec::new();
        for (job, entry) in &mut self.jobs {
            actions.extend(advance(entry, now, || history(job)).into_iter().map(|action| (job.clone(), action)));
        }
        for (job, action) in &actions {
            if let Action::Missed(window, obstacle) = action {
                self.note_missed(job, Delay { window: *window, obstacle: obstacle.clone() }, &history);
            }
        }
        let is_due = |turn: &&Turn| matches!(turn.phase, Phase::DueAt(due) if due <= now);
        let due = self.jobs.iter().filter_map(|(job, it)| Some((it.turn.as_ref().filter(is_due)?.window, job.clone())));
        let mut due: Vec<_> = due.collect();
        due.sort_by_key(|(window, _)| window.close());
        let mut started = 0;
        for (window, job) in due {
            let obstacle = self.awaited(&job, &window, &history).or((started >= free).then_some(Obstacle::NoPlace));
            let Some(Entry { turn: Some(turn), missed, .. }) = self.jobs.get_mut(&job) else { continue };
            // A job's own history is read only once nothing else stands in its way.
            if obstacle.is_some() {
                turn.obstacle = obstacle;
            } else if history(&job).completes(&window) {
                turn.phase = Phase::Over;
            } else if history(&job).live {
                turn.obstacle = Some(Obstacle::OwnRun);
            } else {
                turn.phase = Phase::Running;
                *missed = None;
                started += 1;
                actions.push((job, Action::Start(window)));
            }
        }
        actions
    }

    fn awaited(&self, job: &str, window: &Window, history: &dyn Fn(&str) -> History) -> Option<Obstacle> {
        let other = |name: &str| Some((self.jobs.get(name)?.turn.as_ref().map(|it| it.window), history(name)));
        self.jobs.get(job)?.schedule.as_ref()?.awaited(window, other)
    }

    fn note_missed(&mut self, job: &str, mut delay: Delay, history: &dyn Fn(&str) -> History) {
        if let Obstacle::Unwatched { awaited } = &mut delay.obstacle
            && let Some(Obstacle::OtherJob(name)) = self.awaited(job, &delay.window, history)
        {
            *awaited = Some(name);
        }
        if let Some(entry) = self.jobs.get_mut(job) {
            entry.missed = Some(delay);
        }
    }

    pub fn outlook(&self, job: &str, now: Timestamp) -> Outlook {
        let Some(entry @ Entry { schedule: Some(schedule), .. }) = self.jobs.get(job) else {
            return Outlook::default();
        };
        let turn = entry.turn.as_ref().filter(|_| !entry.edited);
        let present = turn.map(|turn| turn.window).filter(|window| (window.start..window.next_start).contains(&now));
        let next_start = present.or_else(|| schedule.timetable.window(now)).map(|window| window.next_start);
        let mut outlook = Outlook { next_start, missed: entry.missed.clone(), ..Outlook::default() };
        match turn {
            Some(Turn { phase: Phase::DueAt(due), window, obstacle, .. }) if *due <= now => {
                outlook.waiting = obstacle.clone().map(|obstacle| Delay { window: *window, obstacle });
            }
            Some(Turn { phase: Phase::DueAt(due), window, .. }) if *due < window.close() => {
                outlook.retry_at = Some(*due)
            }
            _ => {}
        }
        outlook
    }

    /// Returns when the job is tried again, if it is.
    pub fn ended(&mut self, job: &str, ending: Ending, now: Timestamp) -> Option<Timestamp> {
        let entry = self.jobs.get_mut(job)?;
        let turn = entry.turn.as_mut().filter(|turn| turn.phase == Phase::Running)?;
        turn.failures += u32::from(ending == Ending::Failed);
        turn.obstacle = (ending != Ending::Settled).then_some(Obstacle::NotStarted);
        let again = entry.schedule.as_ref().and_then(|schedule| match ending {
            Ending::Locked => Some(now),
            Ending::Failed | Ending::Refused if turn.failures < schedule.attempts => {
                Some(now.checked_add(schedule.retry_after).unwrap_or(Timestamp::MAX))
            }
            _ => None,
        });
        turn.phase = again.map_or(Phase::Over, Phase::DueAt);
        again.filter(|again| *again < turn.window.close())
    }
}

/// Closes a turn whose time is up, and opens the next.
fn advance(entry: &mut Entry, now: Timestamp, history: impl Fn() -> History) -> Vec<Action> {
    if let Some(turn) = entry.running() {
        return turn.window.is_overrun(now).then_some(Action::Kill).into_iter().collect();
    }
    let mut missed: Vec<_> = entry.turn.iter_mut().filter_map(|turn| close(turn, now, &history)).collect();
    // A clock that is set back a little does not bring an earlier window round again.
    let is_past = |turn: &Turn| now >= turn.window.next_start || turn.window.start.duration_since(now) > CLOCK_JUMP;
    if entry.edited || entry.turn.as_ref().is_none_or(is_past) {
        let edited = std::mem::take(&mut entry.edited);
        entry.turn = entry.schedule.as_ref().and_then(|it| it.timetable.window(now)).map(|window| {
            let phase = if edited && now >= window.close() { Phase::Over } else { Phase::DueAt(window.start) };
            Turn { window, phase, failures: 0, obstacle: None }
        });
        missed.extend(entry.turn.iter_mut().filter_map(|turn| close(turn, now, &history)));
    }
    missed
}

fn close(turn: &mut Turn, now: Timestamp, history: impl Fn() -> History) -> Option<Action> {
    if turn.phase == Phase::Over || now < turn.window.close() {
        return None;
    }
    turn.phase = Phase::Over;
    let history = history();
    // For a job that has never run, a window that closed before the job was served is not reported as missed.
    let unwatched = history.last.map(|_| Obstacle::Unwatched { awaited: None });
    let reason = turn.obstacle.take().or(unwatched).filter(|_| history.run_in(&turn.window).is_none())?;
    Some(Action::Missed(turn.window, reason))
}
