use bydawn_console::StartRequest;

use crate::site::{Client, JOB, Site};

const PAGES: [&str; 8] =
    ["", "/corrections", "/errors", "/errors?list=held", "/approve", "/explain", "/plan", "/activity"];

pub fn keys(client: &Client, query: &str) -> Vec<String> {
    let entries = client.get(&format!("/api/jobs/shop/errors?{query}")).is(200).json()["entries"].take();
    entries.as_array().unwrap().iter().map(|entry| entry["key"].as_str().unwrap().to_owned()).collect()
}

#[test]
fn looking_at_a_job_that_never_ran_creates_nothing() {
    let site = Site::new();
    let client = site.serve();
    client.get("/").is(200).has("Has not run yet");
    for page in PAGES {
        client.get(&format!("/jobs/shop{page}")).is(200);
    }
    client.get("/jobs/shop/runs/1").is(404);
    client.get("/jobs/..%2Fshop").is(404);
    client.get("/jobs/shop/errors?page=x").is(400);
    assert!(!site.folder.path().join(".bydawn").exists());
}

#[test]
fn a_broken_job_file_is_shown_and_measured() {
    let site = Site::new();
    site.write("shop.toml", "[item");
    let client = site.serve();
    client.get("/").is(200).has("Cannot run").has("shop.toml:1:");
    client.get("/metrics").has("shop.toml\"} 0\n");
}

#[test]
fn a_night_that_never_started_needs_attention() {
    let site = Site::new();
    site.write("shop.toml", &format!("schedule = {{ cron = '0 1 * * *' }}{JOB}"));
    let client = site.serve();
    site.night_of(jiff::civil::date(2020, 1, 1), "a,1");
    client.get("/").has("has not started").has("1 job needs attention");
    site.night_of(jiff::Timestamp::now().to_zoned_datetime(jiff::tz::TimeZone::UTC).date(), "a,1");
    client.get("/").lacks("has not started").has("Complete, with nothing to mend");
}

#[test]
fn feed_text_stays_text() {
    let site = Site::new();
    site.night(1, "<i>k,<i>price\n=1+1,x");
    let client = site.serve();
    for page in ["/errors", "/errors?q=%3Ci%3E", "/explain?key=%3Ci%3Ek"] {
        client.get(&format!("/jobs/shop{page}")).is(200).has("&lt;i&gt;price").lacks("<i>");
    }
    client.get("/jobs/shop/errors.csv").is(200).has("\n'=1+1,");
}

#[test]
fn the_queue_is_searched_and_paged_in_feed_order() {
    let site = Site::new();
    let all: Vec<_> = (0..60).rev().map(|n| format!("P{n}")).chain(["5%_!".into()]).collect();
    site.night(1, &all.iter().map(|key| format!("{key},x\n")).collect::<String>());
    let client = site.serve();
    assert_eq!([keys(&client, ""), keys(&client, "page=2")].concat(), all);
    assert_eq!(keys(&client, "q=+p59+"), ["P59"]);
    for wildcard in ["%25", "_", "!"] {
        assert_eq!(keys(&client, &format!("q={wildcard}")), ["5%_!"]);
    }
    client.get("/jobs/shop/errors.csv?q=p5").has("P59").lacks("P49");
    client
        .get("/metrics")
        .has("bydawn_open_errors{sync=\"shop\"} 61\n")
        .has("{outcome=\"invalid\",sync=\"shop\"} 61\n");
}

#[test]
fn a_note_stays_until_its_record_is_mended() {
    let site = Site::new();
    site.night(1, "a,x\nb,x");
    let client = site.serve();
    let form =
        format!("found_by=1&entry={}&assignee=Pricing&note=Asked", client.get("/jobs/shop/errors").field("entry"));
    client.post("/jobs/shop/note", &form).is(303);
    site.night(2, "b,1\na,y");
    site.night(3, "b,x\na,y");
    assert_eq!(keys(&client, "owner=Pricing"), ["a"]);
    assert_eq!(keys(&client, "escalated=1"), ["a"]);
    client.get("/jobs/shop/errors.csv").has(",Pricing,Asked,");
    site.night(4, "a,1\nb,1");
    site.night(5, "a,x\nb,1");
    assert_eq!(keys(&client, ""), ["a"]);
    client.get("/api/jobs/shop/errors").lacks("Pricing");
}

#[test]
fn only_the_list_that_was_seen_is_approved() {
    let site = Site::new();
    site.night(1, "a,1\nb,1\nc,1");
    site.night(2, "a,1\nb,1");
    let client = site.serve();
    assert_eq!(client.get("/jobs/shop/approve").has("Deactivate 1 record?").field("run"), "2");
    site.night(3, "a,1");
    client.post("/jobs/shop/approve", "run=2").is(409);
    client.post("/jobs/shop/approve", "run=3").is(303);
    assert_eq!(*site.orders.lock(), [StartRequest::Approve { run: 3, except: Vec::new() }]);
}

#[test]
fn what_the_brake_holds_is_shown_and_approved_with_or_without_its_field() {
    let site = Site::new();
    let feed = |price: &str| (0..60).map(|n| format!("<P{n}>,{price}\n")).collect::<String>();
    site.night(1, &feed("9.50"));
    site.night(2, &feed(""));
    let client = site.serve();
    client.get("/jobs/shop").has("needs an approval").has("The brake holds 60 records");
    client.get("/jobs/shop/runs/2").has("Changes by field").has("Review and approve");
    client.get("/metrics").has("bydawn_blocked_changes{sync=\"shop\"} 60\n");
    let page = client.get("/jobs/shop/approve");
    page.has("would be emptied on 60 of 60 items").has("&lt;P0&gt;").has("9.50").has("Approve all but price");
    client.post("/jobs/shop/approve", "run=2&except0=sku").is(400);
    client.post("/jobs/shop/approve", "run=2&except0=price").is(303);
    assert_eq!(*site.orders.lock(), [StartRequest::Approve { run: 2, except: vec!["price".into()] }]);
    client.get("/jobs/shop/activity").has("Deliver 60 held records without price");
}
