//! Which nights run, and when.

use bydawn_schedule::Timetable;
use bydawn_testkit::http::{Reply, Server};
use jiff::Timestamp;
use jiff::tz::TimeZone;

use crate::fleet::{Fleet, small_job, stop, tonight, within};
use crate::site::Outcome;

const EVERY_MINUTE: &str = "schedule.cron = '* * * * *'";

fn minute_of(run: &serde_json::Value) -> i64 {
    run["started"].as_str().unwrap().parse::<Timestamp>().unwrap().as_second() / 60
}

/// Waits until most of a minute lies ahead, and gives that minute.
fn early_in_a_minute() -> i64 {
    within(61, || Timestamp::now().as_second() % 60 < 20);
    Timestamp::now().as_second() / 60
}

#[test]
#[ignore = "needs PostgreSQL and Temporal"]
fn three_workers_share_thirty_jobs_and_each_night_runs_exactly_once() {
    let fleet = Fleet::start();
    let (site, jobs) = (fleet.site(), (1..=30).map(|n| format!("job{n}")).collect::<Vec<_>>());
    jobs.iter().for_each(|job| site.write(&format!("{job}.toml"), small_job(job, EVERY_MINUTE)));
    let first = early_in_a_minute();
    let workers = [(); 3].map(|()| site.start("worker . --at-once 2"));
    within(130, || Timestamp::now().as_second() / 60 > first && jobs.iter().all(|job| fleet.complete_runs(job) >= 2));
    within(30, || fleet.workflows("Completed").len() >= 60);
    let shares = workers.map(|worker| stop(worker).stderr.matches("started `run").count());
    println!("runs by each worker: {shares:?}");
    assert!(shares.iter().all(|share| *share > 0), "{shares:?}");
    for job in &jobs {
        let runs = fleet.runs(job);
        let nights: Vec<_> = runs.iter().map(|run| (minute_of(run) - first, run["attempts"].as_u64())).collect();
        assert_eq!(nights[..2], [(0, Some(1)), (1, Some(1))], "{job}");
        assert!(nights[2..].iter().all(|night| night.0 > 1), "{job}: {nights:?}");
        assert_eq!(fleet.state.sql(&format!("SELECT id FROM {job} ORDER BY id")), ["1", "2"]);
    }
}

#[test]
#[ignore = "needs PostgreSQL and Temporal"]
fn a_start_that_falls_while_temporal_is_down_runs_once_it_is_back() {
    let mut fleet = Fleet::start();
    let site = fleet.site();
    site.write("job.toml", small_job("job", EVERY_MINUTE));
    let first = early_in_a_minute();
    let worker = site.start("worker .");
    within(35, || fleet.complete_runs("job") == 1);
    fleet.temporal.kill();
    within(65, || Timestamp::now().as_second() >= (first + 1) * 60 + 2);
    assert_eq!(fleet.runs("job").len(), 1);
    fleet.temporal.start_again();
    println!("the start was made up after {:?}", within(55, || fleet.complete_runs("job") == 2));
    stop(worker);
    assert_eq!(fleet.runs("job").iter().map(|run| minute_of(run) - first).collect::<Vec<_>>(), [0, 1]);
}

#[test]
#[ignore = "needs PostgreSQL and Temporal"]
fn schedules_follow_the_files_and_keep_the_nights_on_which_the_clocks_change() {
    let fleet = Fleet::start();
    let site = fleet.site();
    let write = |line: &str| {
        let deadline = "schedule.deadline = '02:31'\ntimezone = 'Europe/Berlin'";
        site.write("job.toml", small_job("job", &format!("schedule.cron = '{line}'\n{deadline}")));
    };
    let is_listed = || fleet.temporal.ask("schedule list").to_string().contains("bydawn/job");
    write("0 1 1 1 *");
    let worker = site.start("worker .");
    within(30, is_listed);
    // The last Sundays of March and October, and a line whose days Temporal would read otherwise.
    for line in ["30 2 25-31 3 *", "30 2 28-31 10 *", "30 2 13 * FRI"] {
        write(line);
        let timetable =
            Timetable { cron: line.parse().unwrap(), deadline: None, zone: TimeZone::get("Europe/Berlin").unwrap() };
        within(30, || {
            let described = fleet.temporal.ask("schedule describe --schedule-id bydawn/job");
            let theirs = described["info"]["futureActionTimes"].as_array().unwrap().iter();
            let theirs: Vec<Timestamp> = theirs.map(|time| time.as_str().unwrap().parse().unwrap()).collect();
            let ours = std::iter::successors(Some(Timestamp::now()), |time| Some(timetable.window(*time)?.next_start));
            let ours: Vec<_> = ours.skip(1).take_while(|start| Some(start) <= theirs.last()).collect();
            let spare = theirs.len() - ours.len().min(theirs.len());
            !ours.is_empty() && ours.iter().all(|start| theirs.contains(start)) && (spare < 4 || line.contains("FRI"))
        });
    }
    std::fs::remove_file(site.path("job.toml")).unwrap();
    within(50, || !is_listed());
    stop(worker).says("its schedule is removed");
}

#[test]
#[ignore = "needs PostgreSQL and Temporal"]
fn an_edit_that_opens_a_window_starts_its_night_unless_the_schedule_is_paused() {
    let fleet = Fleet::start();
    let (site, passed) = (fleet.site(), (Timestamp::now() - jiff::SignedDuration::from_secs(30)).strftime("%T"));
    let open = ["paused", "edited"].map(|job| (format!("{job}.toml"), small_job(job, &tonight())));
    open.iter().for_each(|(file, job)| site.write(file, format!("{job}deadline = '{passed}'")));
    site.command("worker .").env("BYDAWN_PARTS", "").output().map(Outcome::from).unwrap().exits(2).says("--parts");
    let worker = site.start("worker .");
    within(30, || fleet.workflows("Completed").len() == 2);
    fleet.temporal.ask("schedule toggle --schedule-id bydawn/paused --pause");
    std::fs::remove_file(site.path("paused.toml")).unwrap();
    std::thread::sleep(std::time::Duration::from_secs(3));
    for (file, job) in &open {
        site.write(file, job);
        std::thread::sleep(std::time::Duration::from_secs(3));
    }
    within(30, || fleet.complete_runs("edited") == 1);
    stop(worker);
    assert_eq!(
        fleet.temporal.ask("schedule describe --schedule-id bydawn/paused")["schedule"]["state"]["paused"],
        true
    );
    assert!(fleet.runs("paused").is_empty());
}

#[test]
#[ignore = "needs PostgreSQL and Temporal"]
fn a_job_waits_for_another_that_is_tried_again_and_a_missed_night_is_told() {
    let (fleet, hook) = (Fleet::start(), Server::scripted([Reply::status(200)]));
    let site = fleet.site();
    let first = small_job("first", &format!("{}retry_after = '1s'\nattempts = 100\n", tonight()));
    site.write("first.toml", first.replace("feed.csv", "late.csv"));
    site.write("second.toml", small_job("second", &format!("{}after = ['first']\n", tonight())));
    let deadline = (Timestamp::now() + jiff::SignedDuration::from_secs(20)).strftime("%T");
    let notify = format!("notify = [{{ type = 'webhook', url = '{}' }}]", hook.url("/"));
    site.write(
        "third.toml",
        small_job("third", &format!("{notify}{}after = ['nobody']\ndeadline = '{deadline}'", tonight())),
    );
    let worker = site.start("worker .");
    within(60, || !hook.requests().is_empty());
    let told = hook.requests()[0].json();
    assert!(told["status"] == "missed" && told.to_string().contains("waited for `nobody`"), "{told}");
    assert!(fleet.runs("first")[0]["attempts"].as_u64() > Some(1) && fleet.runs("second").is_empty());
    site.write("late.csv", "id\n1\n");
    within(60, || fleet.complete_runs("second") == 1);
    stop(worker);
    assert_eq!((fleet.complete_runs("first"), fleet.runs("third").len()), (1, 0));
}

#[test]
#[ignore = "needs PostgreSQL and Temporal"]
fn a_console_that_leaves_the_starts_to_workers_tells_when_none_came() {
    let (fleet, hook) = (Fleet::start(), Server::scripted([Reply::status(200)]));
    let site = fleet.site();
    let deadline = (Timestamp::now() + jiff::SignedDuration::from_secs(8)).strftime("%T");
    let notify = format!("notify = [{{ type = 'webhook', url = '{}' }}]", hook.url("/"));
    site.write("job.toml", small_job("job", &format!("{notify}{}deadline = '{deadline}'", tonight())));
    let console = site.start("serve . --no-schedule --listen 127.0.0.1:0");
    within(60, || !hook.requests().is_empty());
    stop(console);
    assert!(hook.requests()[0].text().contains("no worker started it") && fleet.runs("job").is_empty());
}
