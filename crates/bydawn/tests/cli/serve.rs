//! `serve` and `run --scheduled`, with real processes and the real clock.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::time::Duration;

use bydawn_testkit::http::{Reply, Server};
use jiff::{SignedDuration, Timestamp};

use crate::mail::{MailServer, assert_has};
use crate::messages::{ITEMS, items, listener, section};
use crate::served::Served;
use crate::site::{Outcome, Running, Site};

const SERVE: &str = "serve . --listen 127.0.0.1:0";

/// A nightly schedule, with its start and deadline so many seconds from now.
fn schedule(start: i64, deadline: i64) -> String {
    let from_now = |seconds| Timestamp::now() + SignedDuration::from_secs(seconds);
    let (cron, deadline) = (from_now(start).strftime("%M %H * * *"), from_now(deadline).strftime("%H:%M:%S"));
    format!("[schedule]\ncron = '{cron}'\ndeadline = '{deadline}'\n")
}

fn wait_until(is_so: impl Fn() -> bool) {
    assert!((0..1200).any(|_| is_so() || (std::thread::sleep(Duration::from_millis(50)), false).1), "waited in vain");
}

fn stop(mut serve: Running) -> Outcome {
    serve.signal("TERM");
    serve.finish().exits(0)
}

/// A job whose source hangs on its second page until the flag is cleared.
fn slow_job() -> (Server, Arc<AtomicBool>, String) {
    let is_slow = Arc::new(AtomicBool::new(true));
    let flag = is_slow.clone();
    let source = Server::start(move |request| {
        let page: u32 = request.query("page").unwrap().parse().unwrap();
        let records: Vec<_> = (page <= 2).then(|| serde_json::json!({ "id": page, "count": 1 })).into_iter().collect();
        let wait = if page == 2 && flag.load(SeqCst) { 50 } else { 0 };
        Reply::json(200, &records.into()).after(Duration::from_secs(wait))
    });
    let url = source.url("/items?page={{page}}");
    let settings = format!("type = 'http', url = '{url}', paging = {{ by = 'page', size = 1 }}");
    let job = ITEMS.replace("type = 'file', path = 'items.csv'", &settings);
    (source, is_slow, job)
}

#[test]
#[ignore = "needs Python with tests/requirements.txt, named by BYDAWN_TEST_PYTHON"]
fn a_night_is_started_stopped_at_its_deadline_mailed_and_finished_on_the_next_start() {
    let (site, (source, is_slow, job)) = (Site::empty(), slow_job());
    let mails = MailServer::start(&site, "starttls");
    let first = schedule(-60, 8);
    site.write("job.toml", format!("{job}{}{first}", mails.section));
    let serve = site.start(SERVE);
    assert_has(&mails.next(), "text/plain", "deadline: the time was up");
    stop(serve).says("Stopped before the end");

    is_slow.store(false, SeqCst);
    site.replace("job.toml", first.lines().last().unwrap(), schedule(0, 600).lines().last().unwrap());
    let serve = site.start(SERVE);
    assert_has(&mails.next(), "subject", "Recovered. Complete");
    stop(serve);
    assert_eq!(site.sql("SELECT id FROM items ORDER BY id"), ["1", "2"]);
    assert_eq!(source.requests().iter().filter(|it| it.query("page").unwrap() == "1").count(), 1);
}

#[test]
fn a_signal_stops_the_runs_in_order_and_options_reach_them() {
    let (source, _, job) = slow_job();
    let site = Site::new(&(job.replace("sqlite:shop.db", "${SHOP}") + &schedule(-60, 600)));
    site.write("secrets.env", "SHOP=sqlite:shop.db\n");
    let serve = site.start(&format!("{SERVE} --state kept --env-file secrets.env --log-format json"));
    wait_until(|| source.requests().len() >= 2);
    let log = stop(serve).stderr;
    assert!(log.lines().all(|line| serde_json::from_str::<serde_json::Value>(line).is_ok()), "{log}");
    let runs = site.bydawn("runs job.toml --json --state kept").json();
    assert!(runs[0]["status"] == "incomplete" && runs[0]["ended"].is_string(), "{runs}");
}

#[test]
fn a_broken_file_stops_only_itself_and_is_taken_up_once_mended() {
    let (site, hook) = (items(""), listener());
    let job = |name: &str| {
        ITEMS.replace("'items'\n", &format!("'{name}'\n")) + &section("webhook", &hook) + &schedule(-60, 600)
    };
    site.write("good/job.toml", job("good"));
    site.write("good/items.csv", site.read("items.csv"));
    site.write("late.toml", "name = ");
    site.write("job.examples.toml", "not a job");
    ["one.toml", "two.toml"].iter().for_each(|file| site.write(file, job("twin")));
    let serve = site.start(SERVE);
    wait_until(|| hook.requests().len() == 1);
    site.write("late.toml", job("late"));
    wait_until(|| hook.requests().len() == 2);
    let log = stop(serve).says("is also named `twin`").says("late.toml has").says("items: has no [schedule]");
    assert!(!log.stderr.contains("job.examples.toml"), "{log}");
    let told: Vec<_> =
        hook.requests().iter().map(|it| format!("{} {}", it.json()["job"], it.json()["status"])).collect();
    assert_eq!(told, [r#""good" "complete""#, r#""late" "complete""#]);
}

#[test]
fn a_run_that_dies_is_told_of() {
    let hook = listener();
    let site = items(&(section("webhook", &hook) + &schedule(-60, 3600))).env("BYDAWN_CRASH_AT", "part stored:1");
    let serve = site.start(SERVE);
    wait_until(|| !hook.requests().is_empty());
    stop(serve).says("the run died").says("will be tried again");
    assert_eq!(hook.requests()[0].json()["alerts"][0]["kind"], "died");
}

#[test]
fn deadline_and_budgets_bind_only_scheduled_runs() {
    let start = Timestamp::now() - SignedDuration::from_hours(23);
    let site = items(&schedule(-23 * 3600, -3600));
    let late = site.bydawn("run job.toml --scheduled --json").exits(4).alerts(&["deadline"]);
    assert_eq!(late.json()["as_of"], start.strftime("%F").to_string());
    site.bydawn("run job.toml").exits(0);

    let (_source, _, job) = slow_job();
    let site = Site::new(&format!("{job}{}budget.fetch = '200ms'\n", schedule(-60, 600)));
    site.bydawn("run job.toml --scheduled").exits(4).says("the budget of `fetch` was spent");
}

#[test]
fn a_run_that_ends_early_shows_how_far_it_came_its_cause_and_the_next_step() {
    let source = Server::start(|request| {
        let page: u64 = request.query("page").unwrap().parse().unwrap();
        let items: Vec<_> = (0..500).map(|n| serde_json::json!({ "id": page * 500 + n, "count": 1 })).collect();
        let wait = Duration::from_secs(if page > 1 { 120 } else { 0 });
        Reply::json(200, &serde_json::json!({ "total": 2000, "items": items })).after(wait)
    });
    let url = source.url("/items?page={{page}}");
    let settings = format!("type = 'http', url = '{url}', paging = {{ by = 'page', size = 500, total = 'total' }}");
    let job = ITEMS.replace("type = 'file', path = 'items.csv'", &settings);
    let site = Site::new(&format!("format = {{ records = 'items' }}\n{job}"));
    let shows_cause = |served: &Served, cause: &str| {
        for page in ["/jobs/items", "/jobs/items/runs/1"] {
            served.shows(page, &[cause, "Finish this night", "Unfinished: 500 of 2,000 read", "bar unfinished"]);
        }
    };
    let start_again = |start: &mut dyn FnMut()| {
        let asked = source.requests().len();
        start();
        wait_until(|| source.requests().len() > asked);
    };

    let served = Served::start(&site, "");
    served.post("/jobs/items/run", "");
    served.shows("/jobs/items", &["500 of 2,000 records done"]);
    served.post("/jobs/items/stop", "run=1");
    shows_cause(&served, "Stopped by local user");

    start_again(&mut || served.post("/jobs/items/run", ""));
    served.shut_down();
    let served = Served::start(&site, "");
    shows_cause(&served, "Stopped by a restart");

    let mut by_hand = None;
    start_again(&mut || by_hand = Some(site.start("run job.toml")));
    by_hand.unwrap().signal("KILL");
    shows_cause(&served, "Killed before the end");
}

#[test]
fn the_console_tells_when_a_failed_run_is_tried_again_and_who_waits_for_it() {
    let site = Site::new(&format!("{ITEMS}{}", schedule(-600, 7200)));
    site.write("items.csv", "nothing,known\n1,2\n");
    let later = ITEMS.replace("'items'\n", "'later'\n");
    site.write("later.toml", format!("{later}{}after = ['items']\n", schedule(-600, 7200)));
    let served = Served::start(&site, "");
    served.shows("/", &["2 jobs need attention", "Next try</dt><dd>in 14 min", "Waiting for items"]);
    served.shows("/jobs/items", &["Try again"]);
}
