//! Keeps Temporal's schedules in step with the job files.

use std::collections::{BTreeMap, BTreeSet};
use std::time::{Duration, Instant};

use bydawn_core::with_causes;
use bydawn_schedule::Timetable;
use jiff::Timestamp;
use temporalio_client::Client;
use temporalio_client::schedules::{
    CreateScheduleOptions, ScheduleAction, ScheduleCalendarSpec, ScheduleError, ScheduleIntervalSpec,
    ScheduleOverlapPolicy, ScheduleSpec, ScheduleUpdate,
};
use temporalio_client::tonic::Code;

use super::turns::Timetables;
use super::workflow::{NightWorkflow, Start};

const AFTER_A_FAILURE: Duration = Duration::from_secs(10);
/// A deployment may take a file away before it puts the new one there.
const BEFORE_REMOVAL: Duration = Duration::from_secs(20);
/// A worker whose folder has lost a job removes its schedule, and those that still have the job put it back.
const BETWEEN_CHECKS: Duration = Duration::from_secs(5 * 60);
/// A start that comes while the previous workflow is still running waits for that workflow, and then serves the latest
/// window.
const OVERLAP: ScheduleOverlapPolicy = ScheduleOverlapPolicy::BufferOne;

pub struct Schedules {
    client: Client,
    queue: String,
    jobs: BTreeMap<String, Entry>,
}

struct Entry {
    wanted: Option<Timetable>,
    /// What Temporal was last found or made to have.
    registered: Option<Timetable>,
    /// When Temporal is to be asked next, if ever.
    due: Option<Instant>,
}

impl Schedules {
    pub fn new(client: Client, queue: &str) -> Self {
        Self { client, queue: queue.to_owned(), jobs: BTreeMap::new() }
    }

    /// Sets the schedules that Temporal should have. A job that is missing from `jobs` loses its schedule, unless the
    /// job is back soon.
    pub fn want(&mut self, mut jobs: Timetables) {
        let now = Instant::now();
        for (job, entry) in &mut self.jobs {
            let wanted = jobs.remove(job).flatten();
            if entry.wanted != wanted {
                entry.due = Some(if wanted.is_some() { now } else { now + BEFORE_REMOVAL });
                entry.wanted = wanted;
            }
        }
        let new = |(job, wanted)| (job, Entry { wanted, registered: None, due: Some(now) });
        self.jobs.extend(jobs.into_iter().map(new));
    }

    pub async fn register(&mut self, is_ending: impl Fn() -> bool) {
        let mut jobs = std::mem::take(&mut self.jobs);
        for (job, entry) in jobs.iter_mut().filter(|(_, it)| it.due.is_some_and(|due| due <= Instant::now())) {
            let outcome = match &entry.wanted {
                _ if is_ending() => break,
                Some(timetable) => self.set(job, timetable, entry.registered.as_ref()).await,
                None => self.remove(job).await,
            };
            entry.due = match outcome {
                Ok(()) => {
                    entry.registered = entry.wanted.clone();
                    entry.wanted.is_some().then(|| Instant::now() + BETWEEN_CHECKS)
                }
                Err(error) => {
                    log::error!(
                        "{job}: Temporal did not take its schedule, which is tried again: {}",
                        with_causes(&error)
                    );
                    Some(Instant::now() + AFTER_A_FAILURE)
                }
            };
        }
        self.jobs = jobs;
    }

    fn id(&self, job: &str) -> String {
        format!("{}/{job}", self.queue)
    }

    /// A new or edited schedule starts at once, for the window that is open. A paused schedule stays paused.
    async fn set(&self, job: &str, timetable: &Timetable, known: Option<&Timetable>) -> Result<(), ScheduleError> {
        let id = self.id(job);
        let is_known = known == Some(timetable);
        let handle = self.client.get_schedule_handle(&id);
        let window = timetable.window(Timestamp::now());
        let action = ScheduleAction::start_workflow(NightWorkflow::run, Start::Job(job.to_owned()), &self.queue, &id);
        match unless(Code::NotFound, handle.describe(Default::default()).await)? {
            None => {
                let new = CreateScheduleOptions::builder().action(action).spec(spec(timetable)).overlap_policy(OVERLAP);
                unless(
                    Code::AlreadyExists,
                    self.client.create_schedule(&id, new.trigger_immediately(true).build()).await,
                )?;
            }
            Some(_) if is_known => return Ok(()),
            Some(held) => {
                let is_paused = held.paused();
                let spec = spec(timetable);
                let held = held.into_update().into_raw().spec.unwrap_or_default().structured_calendar;
                // An update may make Temporal pass over a start that is just due, so an update is sent only after an
                // edit.
                let is_edited = held.iter().all(|calendar| calendar.comment != spec.calendars[0].comment);
                if is_edited {
                    let update = move |schedule: &mut ScheduleUpdate| {
                        schedule.set_spec(spec).set_action(action).set_overlap_policy(OVERLAP);
                    };
                    handle.update(update, Default::default()).await?;
                }
                if is_edited && !is_paused && window.is_some_and(|window| Timestamp::now() < window.close()) {
                    handle.trigger(OVERLAP, Default::default()).await?;
                }
            }
        }
        let next = window.map(|window| window.next_start.to_zoned_datetime(timetable.zone.clone()));
        next.inspect(|next| log::info!("{job}: on Temporal as `{id}`; next start at {next}"));
        Ok(())
    }

    /// A paused schedule starts nothing, and is left in place so that the pause is not forgotten.
    async fn remove(&self, job: &str) -> Result<(), ScheduleError> {
        let handle = self.client.get_schedule_handle(self.id(job));
        match unless(Code::NotFound, handle.describe(Default::default()).await)? {
            Some(held) if !held.paused() => {
                unless(Code::NotFound, handle.delete(Default::default()).await)?;
                log::info!("{job}: its schedule is removed from Temporal");
            }
            _ => log::info!("{job}: has no [schedule], so it starts only by hand"),
        }
        Ok(())
    }
}

fn unless<T>(harmless: Code, outcome: Result<T, ScheduleError>) -> Result<Option<T>, ScheduleError> {
    match outcome {
        Err(ScheduleError::Rpc(status)) if status.code() == harmless => Ok(None),
        outcome => outcome.map(Some),
    }
}

/// Temporal only wakes the job. Whether a night is due is decided by the timetable, so a spare start does nothing.
fn spec(timetable: &Timetable) -> ScheduleSpec {
    let calendar = timetable.calendar(Timestamp::now());
    let zone = timetable.zone.iana_name().unwrap_or("UTC");
    let list = |set: &BTreeSet<i8>| set.iter().map(i8::to_string).collect::<Vec<_>>().join(",");
    // The calendar's comment is a hash that shows whether Temporal's copy is current. The hash includes the last
    // year of the extra starts, so that the schedule is updated before they run out.
    let sets = [&calendar.minutes, &calendar.hours, &calendar.days, &calendar.months, &calendar.weekdays];
    let year = calendar.extra.last().map(|last| last.strftime("%Y").to_string()).unwrap_or_default();
    let usual = ScheduleCalendarSpec::builder()
        .minute(list(&calendar.minutes))
        .hour(list(&calendar.hours))
        .day_of_month(list(&calendar.days))
        .month(list(&calendar.months))
        .day_of_week(list(&calendar.weekdays))
        .comment(format!(
            "bydawn {:016x}",
            xxhash_rust::xxh3::xxh3_64(format!("{sets:?} {zone} {:?} {year}", timetable.deadline).as_bytes())
        ));
    // A calendar cannot say which pass through a repeated hour it means. Temporal counts intervals from 1970, so an
    // interval as long as the time from 1970 to a moment fires at that moment.
    let once = |time: &Timestamp| ScheduleIntervalSpec::new(time.as_duration().unsigned_abs(), None);
    let spec = ScheduleSpec::builder().calendars(vec![usual.build()]).timezone_name(zone);
    spec.intervals(calendar.extra.iter().map(once).collect()).build()
}
