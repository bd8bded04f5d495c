use std::collections::BTreeMap;
use std::time::Duration;

use bydawn_schedule::{Action, Ending, History, LastNight, Obstacle, Schedule, Scheduler, Window};
use jiff::{SignedDuration, Timestamp};

use crate::{at, timetable};

fn schedule(cron: &str, after: &[&str]) -> Option<Schedule> {
    Some(Schedule {
        timetable: timetable(cron, Some("05:30"), "UTC"),
        after: after.iter().map(ToString::to_string).collect(),
        attempts: 3,
        retry_after: Duration::from_secs(15 * 60),
    })
}

/// A scheduler with two places, a clock, and the runs that it has started.
#[derive(Default)]
struct World {
    scheduler: Scheduler,
    now: Timestamp,
    histories: BTreeMap<String, History>,
    running: BTreeMap<String, Window>,
}

impl World {
    fn new(now: &str, jobs: &[(&str, &str, &[&str])]) -> Self {
        let mut world = Self { now: at(now), ..Self::default() };
        jobs.iter().for_each(|(job, cron, after)| world.scheduler.set(job, schedule(cron, after)));
        world
    }

    fn nightly(now: &str) -> Self {
        Self::new(now, &[("a", "0 1 * * *", &[])])
    }

    fn with_run(mut self, ended: &str, complete: bool) -> Self {
        let last = LastNight { night: format!("2027-{}", &ended[..5]).parse().unwrap(), complete, at: at(ended) };
        self.histories.insert("a".into(), History { live: false, last: Some(last) });
        self
    }

    /// Turns the clock by minutes, and tells what happened.
    fn until(&mut self, end: &str) -> Vec<String> {
        let mut events = Vec::new();
        while self.now < at(end) {
            let history = |job: &str| self.histories.get(job).copied().unwrap_or_default();
            for (job, action) in self.scheduler.tick(self.now, 2 - self.running.len(), &history) {
                let what = match action {
                    Action::Start(window) => {
                        assert_eq!(self.running.insert(job.clone(), window), None, "runs overlap");
                        "starts".to_owned()
                    }
                    Action::Kill => "is killed".to_owned(),
                    Action::Missed(_, reason) => format!("missed: {reason}"),
                };
                events.push(format!("{} {job} {what}", self.now.strftime("%d %H:%M")));
            }
            self.now += SignedDuration::from_mins(1);
        }
        events
    }

    fn end(&mut self, job: &str, ending: Ending, complete: bool) {
        let night = self.running.remove(job).unwrap().night;
        if matches!(ending, Ending::Settled | Ending::Failed) {
            self.histories.entry(job.into()).or_default().last = Some(LastNight { night, complete, at: self.now });
        }
        self.scheduler.ended(job, ending, self.now);
    }

    fn complete(&mut self, job: &str) {
        self.end(job, Ending::Settled, true);
    }
}

#[test]
fn a_job_starts_once_a_night_and_one_without_a_schedule_never() {
    let mut world = World::nightly("01-10 12:00");
    world.scheduler.set("by-hand", None);
    assert_eq!(world.until("01-11 02:00"), ["11 01:00 a starts"]);
    world.complete("a");
    assert_eq!(world.until("01-12 02:00"), ["12 01:00 a starts"]);
}

#[test]
fn a_start_that_falls_during_a_run_is_left_out() {
    let mut world = World::new("01-10 12:00", &[("a", "*/15 * * * *", &[])]);
    assert_eq!(world.until("01-10 12:40"), ["10 12:00 a starts"]);
    world.complete("a");
    assert_eq!(world.until("01-10 12:50"), ["10 12:45 a starts"]);
}

#[test]
fn a_restart_takes_up_what_is_owed_while_the_deadline_allows() {
    let restart = |now, ended, complete| World::nightly(now).with_run(ended, complete).until("01-10 05:31");
    assert_eq!(restart("01-10 03:00", "01-10 02:00", false), ["10 03:00 a starts"]);
    assert_eq!(restart("01-10 03:00", "01-09 02:00", true), ["10 03:00 a starts"]);
    assert_eq!(restart("01-10 03:00", "01-10 02:00", true), [""; 0]);
    assert_eq!(restart("01-10 05:30", "01-10 02:00", false), [""; 0]);
    assert_eq!(restart("01-10 05:30", "01-09 02:00", true), ["10 05:30 a missed: the scheduler was not running"]);
}

#[test]
fn a_failed_run_is_tried_again_until_its_attempts_or_its_window_are_spent() {
    let mut world = World::nightly("01-10 01:00");
    let mut events = Vec::new();
    for end in ["01-10 01:10", "01-10 02:00", "01-10 03:00", "01-11 05:20"] {
        events.extend(world.until(end));
        world.end("a", Ending::Failed, false);
    }
    events.extend(world.until("01-11 23:00"));
    assert_eq!(events, ["10 01:00 a starts", "10 01:25 a starts", "10 02:15 a starts", "11 01:00 a starts"]);
}

#[test]
fn a_run_that_was_stopped_on_purpose_stays_stopped() {
    let mut world = World::nightly("01-10 01:00");
    world.until("01-10 02:00");
    world.end("a", Ending::Settled, false);
    assert_eq!(world.until("01-11 01:01"), ["11 01:00 a starts"]);
}

#[test]
fn a_run_that_hangs_past_its_deadline_is_killed() {
    assert_eq!(World::nightly("01-10 01:00").until("01-10 05:32"), ["10 01:00 a starts", "10 05:31 a is killed"]);
}

#[test]
fn only_so_many_run_at_once() {
    let mut world = World::new("01-10 01:00", &["a", "b", "c", "d"].map(|job| (job, "0 1 * * *", &[][..])));
    assert_eq!(world.until("01-10 02:00"), ["10 01:00 a starts", "10 01:00 b starts"]);
    world.end("a", Ending::Failed, false);
    assert_eq!(world.until("01-10 05:31"), ["10 02:00 c starts", "10 05:30 d missed: other jobs took every place"]);
}

#[test]
fn a_job_waits_for_tonights_run_of_another_whenever_that_starts() {
    for (cron, start) in [("0 23 * * *", "10 23:00"), ("0 1 * * *", "11 01:00"), ("0 2 * * *", "11 02:00")] {
        let mut world = World::new("01-10 12:00", &[("a", cron, &[]), ("b", "0 1 * * *", &["a"])]);
        world = world.with_run("01-10 03:00", true);
        assert_eq!(world.until("01-11 03:00"), [format!("{start} a starts")]);
        world.complete("a");
        assert_eq!(world.until("01-11 04:00"), ["11 03:00 b starts"]);
    }
}

#[test]
fn a_job_that_waited_in_vain_says_for_what() {
    let mut world = World::new("01-10 01:00", &[("a", "0 1 * * *", &[]), ("b", "0 1 * * *", &["a"])]);
    world.until("01-10 02:00");
    world.end("a", Ending::Settled, false);
    assert_eq!(world.until("01-10 12:00"), ["10 05:30 b missed: it waited for `a`, which was not complete"]);
}

#[test]
fn a_run_by_hand_is_waited_for_and_counts_if_it_completes() {
    let mut world = World::nightly("01-10 01:00");
    world.histories.insert("a".into(), History { live: true, last: None });
    assert_eq!(world.until("01-10 02:00"), [""; 0]);
    assert_eq!(world.with_run("01-10 02:00", true).until("01-11 01:01"), ["11 01:00 a starts"]);
}

#[test]
fn an_edit_takes_effect_at_once_and_owes_nothing_for_the_past() {
    let mut world = World::nightly("01-10 01:00");
    world.until("01-10 01:01");
    world.end("a", Ending::Refused, false);
    world.scheduler.set("a", schedule("0 1 * * *", &[]));
    assert_eq!(world.until("01-10 02:00"), ["10 01:01 a starts"]);
    world.complete("a");
    world.until("01-10 12:00");
    world.scheduler.set("a", schedule("0 4 * * *", &[]));
    assert_eq!(world.until("01-11 05:00"), ["11 04:00 a starts"]);
}

#[test]
fn a_clock_that_is_set_back_repeats_nothing() {
    let mut world = World::nightly("01-10 01:00");
    world.until("01-10 01:05");
    world.complete("a");
    world.now = at("01-10 00:30");
    assert_eq!(world.until("01-10 12:00"), [""; 0]);
}

#[test]
fn a_clock_that_leapt_ahead_and_was_put_right_does_not_end_the_schedule() {
    let mut world = World::nightly("12-10 01:00");
    assert_eq!(world.until("12-10 01:05"), ["10 01:00 a starts"]);
    world.complete("a");
    world.now = at("01-10 01:10");
    assert_eq!(world.until("01-10 01:15"), ["10 01:10 a starts"]);
}

#[test]
fn the_outlook_tells_of_a_retry_a_wait_and_a_missed_night() {
    let mut world = World::new("01-10 01:00", &[("a", "0 1 * * *", &[]), ("b", "0 1 * * *", &["a"])]);
    let for_a = Some(Obstacle::OtherJob("a".into()));
    world.until("01-10 02:00");
    world.end("a", Ending::Failed, false);
    let outlook = world.scheduler.outlook("a", world.now);
    assert_eq!((outlook.retry_at, outlook.next_start), (Some(at("01-10 02:15")), Some(at("01-11 01:00"))));
    assert_eq!(world.scheduler.outlook("b", world.now).waiting.map(|it| it.obstacle), for_a);

    world.until("01-10 03:00");
    world.end("a", Ending::Settled, false);
    world.until("01-11 02:00");
    assert_eq!(world.scheduler.outlook("b", world.now).missed.map(|it| it.obstacle), for_a);
    world.complete("a");
    world.until("01-11 03:00");
    assert_eq!(world.scheduler.outlook("b", world.now).missed, None);
}

#[test]
fn only_the_histories_of_the_jobs_that_start_are_read() {
    let mut scheduler = Scheduler::default();
    (0..300).for_each(|job| scheduler.set(&job.to_string(), schedule("0 1 * * *", &[])));
    let reads = std::cell::Cell::new(0);
    let history = |_: &str| {
        reads.set(reads.get() + 1);
        History::default()
    };
    assert_eq!((scheduler.tick(at("01-10 01:00"), 4, &history).len(), reads.get()), (4, 4));
}
