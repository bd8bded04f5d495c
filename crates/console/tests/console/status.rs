//! What the pages say of a job's runs and of its schedule.

use bydawn_console::{Refusal, StartRequest};
use bydawn_schedule::{Delay, Obstacle};
use jiff::tz::TimeZone;
use jiff::{SignedDuration, Timestamp};

use crate::site::{Client, JOB, Reply, Site, eventually};

fn hours_ago(hours: i64) -> Timestamp {
    Timestamp::now() - SignedDuration::from_hours(hours)
}

/// A schedule whose latest start was at this time.
fn daily_at(start: Timestamp) -> String {
    format!("schedule = {{ cron = '{}' }}", start.strftime("%M %H * * *"))
}

fn preview(client: &Client) -> Reply {
    client.post("/jobs/shop/plan", "").is(303);
    eventually(|| Some(client.get("/jobs/shop/plan")).filter(|page| page.0.contains("Make a preview")))
}

#[test]
fn a_button_that_is_pressed_twice_acts_once() {
    let site = Site::new();
    site.night(1, "a,1\nb,1\nc,1");
    site.night(2, "a,1");
    let client = site.serve();
    let seen = format!("run=2&seen={}", client.get("/jobs/shop").field("seen"));
    client.post("/jobs/shop/approve", &seen).is(303);
    site.schedule(|job| job.child = Some(StartRequest::Approve { run: 2, except: Vec::new() }));
    client.post("/jobs/shop/approve", &seen).is(303).has("?once=approve");
    client.post("/jobs/shop/run", &seen).is(303).has("?once=run");
    site.schedule(|_| {});
    site.night(3, "a,1");
    client.post("/jobs/shop/run", &seen).is(303).has("?once=run");
    assert_eq!(site.orders.lock().len(), 1);
    assert_eq!(client.get("/api/jobs/shop/activity").json().as_array().unwrap().len(), 1);
}

#[test]
fn a_night_that_was_missed_for_another_job_needs_attention_and_names_it() {
    let site = Site::new();
    site.write("prices.toml", &format!("{}{JOB}", daily_at(hours_ago(3))));
    site.schedule(|job| {
        let window = job.info.schedule.as_ref().and_then(|schedule| schedule.timetable.window(Timestamp::now()));
        job.outlook.missed = window.map(|window| Delay { window, obstacle: Obstacle::OtherJob("shop".into()) });
    });
    let page = site.serve().get("/").has("1 job needs attention").has("Missed the night of");
    page.has(r#"only after <a href="/jobs/shop">shop</a>, which was not complete in time"#);
}

#[test]
fn run_now_in_the_morning_runs_the_night_that_began_the_day_before() {
    let site = Site::new();
    // In this zone it is between 8 and 9 in the morning.
    let utc_hour = Timestamp::now().to_zoned_datetime(TimeZone::UTC).hour();
    let zone = format!("Etc/GMT{:+}", (utc_hour - 8 + 36) % 24 - 12);
    site.write("shop.toml", &format!("timezone = '{zone}'\nschedule = {{ cron = '0 23 * * *' }}{JOB}"));
    site.serve().post("/jobs/shop/run", "").is(303);
    let today = Timestamp::now().to_zoned_datetime(TimeZone::get(&zone).unwrap()).date();
    assert_eq!(*site.orders.lock(), [StartRequest::Run { night: today.yesterday().unwrap() }]);
}

#[test]
fn a_retry_is_shown_in_place_of_the_next_start() {
    let site = Site::new();
    site.schedule(|job| {
        job.outlook.next_start = Some(hours_ago(-16));
        job.outlook.retry_at = Some(Timestamp::now() + SignedDuration::from_secs(15 * 60 + 50));
    });
    let client = site.serve();
    client.get("/jobs/shop").has("Next try</dt><dd>in 15 min").lacks("Next start");
    site.night(1, "a,1");
    client.get("/jobs/shop").has("Next start</dt><dd>in 15 h 59 min");
}

#[test]
fn a_refused_start_is_no_longer_shown_once_the_job_has_run() {
    let site = Site::new();
    let at = Timestamp::now();
    site.schedule(move |job| job.refusal = Some(Refusal { at, was_scheduled: true, reason: "set `URL`".into() }));
    let client = site.serve();
    client.get("/").has("Could not start").has("Set <code>URL</code>");
    site.night(1, "a,1");
    client.get("/").lacks("Could not start");
}

#[test]
fn a_preview_marks_a_change_deep_in_a_text_and_names_what_would_be_blocked() {
    let site = Site::new();
    site.write("shop.toml", &JOB.replace(r#"price = { type = "decimal" }"#, "price = {}"));
    let long = "word ".repeat(100);
    site.night_of(jiff::civil::date(2020, 1, 1), &format!("a,{long}red\nb,1\nc,1"));
    let client = site.serve();
    site.publish(&format!("a,{long}blue\nb,1\nc,1"));
    preview(&client).has("Would update 1 row<").has("<mark>red</mark>").has("<mark>blue</mark>");
    site.publish(&format!("a,{long}red"));
    preview(&client).has("Would ask before deactivating 2 rows").has("<bdi>c</bdi>").lacks("Nothing would change");
}

#[test]
fn a_preview_that_waits_blocks_no_other_and_can_be_cancelled() {
    let site = Site::new();
    let waits = r#"path = "feed.csv", ready = { marker = "feed.done", poll = "20ms" }"#;
    site.write("late.toml", &JOB.replace(r#"path = "feed.csv""#, waits).replace("shop.db", "late.db"));
    site.publish("a,1");
    let client = site.serve();
    client.post("/jobs/late/plan", "").is(303);
    eventually(|| client.get("/jobs/late/plan").0.contains("The feed is not ready").then_some(()));
    preview(&client).has("Would add 1 row");
    client.post("/jobs/late/plan/cancel", "").is(303);
    eventually(|| client.get("/jobs/late/plan").0.contains("The preview was cancelled").then_some(()));
}

#[test]
fn a_missing_bracket_is_one_mistake_and_the_history_stays_open() {
    let site = Site::new();
    site.night(1, "a,1\nb,x");
    site.write("shop.toml", &JOB.replace(r#"["sku"]"#, r#"["sku""#));
    let client = site.serve();
    client.get("/").has("has a mistake").has("shop.toml:2:").lacks("The rest");
    client.get("/jobs/shop").is(200).has("Cannot run").has("Recent runs").lacks("Run now");
    client.get("/jobs/shop/runs/1").is(200);
    client.get("/jobs/shop/errors").is(200).has("not a number");
    client.post("/jobs/shop/run", "").is(409);
}

#[test]
fn the_runs_of_one_night_are_added_up() {
    let site = Site::new();
    site.night(1, "a,1\nb,1\nc,1");
    site.night(1, "a,1\nb,1\nc,1");
    site.serve().get("/jobs/shop").has("Records written</span><b>3</b>").has("Added or updated</dt><dd>3</dd>");
}

#[test]
fn among_many_jobs_those_that_need_attention_come_first() {
    let site = Site::new();
    site.night(1, "a,x\nb,1");
    (0..15).for_each(|number| site.write(&format!("a{number}.toml"), JOB));
    let client = site.serve();
    let page = eventually(|| Some(client.get("/")).filter(|page| !page.0.contains("Looking…")));
    assert_eq!(page.has("1 job needs attention").has("a14").between("href=\"/jobs/", '"'), "shop");
}

#[test]
fn only_the_latest_run_is_undone_and_only_after_a_question() {
    let site = Site::new();
    site.night(1, "a,1");
    site.night(2, "a,2");
    let client = site.serve();
    client.get("/jobs/shop/runs/1").lacks("Undo…");
    client.get("/jobs/shop/runs/2").has("Undo…");
    client.get("/jobs/shop/runs/2/undo").has("Gives 1 updated record the earlier values");
    client.post("/jobs/shop/runs/1/undo", "").is(409);
    client.post("/jobs/shop/runs/2/undo", "").is(303);
    assert_eq!(*site.orders.lock(), [StartRequest::Undo { run: 2 }]);
    client.get("/jobs/shop/activity").has("Asked to undo run 2");
}

#[test]
fn previews_stories_and_changes_show_child_rows() {
    let site = Site::new();
    let job = r#"
        item = { key = ["sku"] }
        source = { type = "file", path = "feed.csv" }
        fields = { sku = {} }
        children.prices = { columns = "price-{currency}", key = ["currency"], fields = {
            currency = "$currency", amount = { from = ".", type = "decimal" } } }
        [target]
        type = "sql"
        url = "sqlite:shop.db"
        write = [{ to = "products", create = true }, { to = "prices", each = "prices", create = true }]
    "#;
    site.write("shop.toml", &job.replace("{\n", "{"));
    let feed = |prices: &str| format!("#sku,price-EUR,price-USD,price-CHF\na,{prices}\nb,1,2,3");
    site.night_of(jiff::civil::date(2020, 1, 1), &feed("1.10,2.20,"));
    let client = site.serve();
    site.publish(&feed("1.15,,3.30"));
    let page = preview(&client).has("Would update 1 row<").has("Would delete 1 row<").has("Would add 1 row<");
    page.has("a|USD</bdi></b> in prices").has("1.15");

    site.night_of(jiff::civil::date(2020, 1, 2), &feed("1.15,,3.30"));
    let changes = client.get("/jobs/shop/runs/2/changes").has("Updated 1").has("Added 1").has("Deleted 1");
    changes.has(r#"explain?key=a"><bdi class="lines">a|USD"#);
    let story = client.get("/jobs/shop/explain?key=a").has("Deleted</span> prices: <bdi>a|USD");
    let (_, delivered) = story.0.split_once("As delivered to prices").unwrap();
    assert!(delivered.contains("a|EUR") && delivered.contains("a|CHF") && !delivered.contains("a|USD"), "{delivered}");
}
