//! What is told after a run, and what becomes of a message that cannot be sent.

use std::time::Duration;

use bydawn_testkit::http::{Reply, Server};

use crate::site::{Site, night};

pub const ITEMS: &str = "name = 'items'\nitem.key = 'id'\nsource = { type = 'file', path = 'items.csv' }
target = { type = 'sql', url = 'sqlite:shop.db', write = [{ to = 'items', create = true }] }
fields = { id = 'id', count = { type = 'integer' } }\n";

pub fn items(more: &str) -> Site {
    let site = Site::new(&format!("{ITEMS}{more}"));
    site.write("items.csv", "id,count\n1,1\n2,2\n");
    site
}

pub fn listener() -> Server {
    Server::start(|_| Reply::new(200, "text/plain", "ok"))
}

pub fn section(kind: &str, server: &Server) -> String {
    format!("[[notify]]\ntype = '{kind}'\nurl = '{}'\n", server.url("/hook/secret-path"))
}

pub fn titles(server: &Server) -> Vec<String> {
    let title = |request: &bydawn_testkit::http::Request| request.json()["title"].as_str().unwrap().to_owned();
    server.requests().iter().map(|it| title(it).replace("items, night of 2027-01-", "")).collect()
}

#[test]
fn each_channel_gets_one_message_a_run_in_its_own_form() {
    let servers = [listener(), Server::scripted([Reply::status(202)]), listener(), listener()];
    let kinds = ["slack", "teams", "webhook", "heartbeat"].into_iter().zip(&servers);
    let site = items(&kinds.map(|(kind, server)| section(kind, server)).collect::<String>());
    let summary = site.night(1, "").exits(0).json();
    assert_eq!(servers.each_ref().map(|it| it.requests().len()), [1; 4]);
    let [slack, teams, webhook, heartbeat] = servers.each_ref().map(|it| it.requests().remove(0));
    assert_eq!(slack.json()["text"], "items, night of 2027-01-01: Complete");
    assert!(teams.json()["attachments"][0]["content"].to_string().contains("2 read: 2 created"));
    assert_eq!((&webhook.json()["counts"], heartbeat.method.as_str()), (&summary["counts"], "GET"));

    site.write("items.csv", "other,columns\n");
    site.night(2, "").exits(1);
    assert_eq!(servers.each_ref().map(|it| it.requests().len()), [2, 2, 2, 1]);
}

#[test]
fn attention_is_asked_for_trouble_and_once_for_its_end() {
    let hook = listener();
    let site = items(&(section("webhook", &hook) + "when = 'attention'\n"));
    for (day, header, code) in [(1, "id", 0), (2, "key", 1), (3, "id", 0), (4, "id", 0)] {
        site.write("items.csv", format!("{header},count\n1,1\n"));
        site.night(day, "").exits(code);
    }
    assert_eq!(titles(&hook), ["02: Failed", "03: Recovered. Complete"]);
}

#[test]
fn a_message_that_was_refused_is_shown_and_sent_later_in_order() {
    let (down, hook) = (Server::scripted([Reply::status(404)]), listener());
    let site = items(&section("webhook", &down));
    let outcome = site.night(1, "").exits(0).says("kept for later");
    assert!(!outcome.stderr.contains("secret-path"), "{outcome}");
    site.bydawn("runs job.toml").exits(0).says("1 message could not be sent yet");
    site.bydawn("notify job.toml").exits(1).says("Waiting for webhook since");
    site.replace("job.toml", &down.url(""), &hook.url(""));
    site.night(2, "").exits(0);
    site.bydawn("notify job.toml").exits(0).says("No message is waiting");
    assert_eq!(titles(&hook), ["01: Complete", "02: Complete"]);
}

#[test]
fn a_channel_that_hangs_is_left_behind_at_the_time_limit() {
    let (hung, hook) = (Server::scripted([Reply::status(200).after(Duration::from_secs(20))]), listener());
    let site = items(&(section("webhook", &hung) + &section("webhook", &hook)));
    site.night(1, "--time-limit 1ms").exits(4).says("webhook: a message was not sent, and is kept");
    assert_eq!(titles(&hook), ["01: Stopped before the end"]);
}

#[test]
fn a_crash_loses_no_message() {
    let first_words = [
        ("part stored", "01: Stopped before the end"),
        ("notifying", "01: Complete"),
        ("message queued", "01: Complete"),
    ];
    for (point, first) in first_words {
        let hook = listener();
        let site = items(&section("webhook", &hook));
        let crashed = site.command(&night(1, "")).env("BYDAWN_CRASH_AT", format!("{point}:1")).output().unwrap();
        assert_eq!(crashed.status.code(), None, "{point}");
        site.night(2, "").exits(0);
        assert_eq!((titles(&hook).len(), titles(&hook)[0].as_str()), (2, first), "{point}");
        assert_eq!(hook.requests()[0].json()["alerts"][0]["kind"] == "died", point == "part stored");
    }
}

#[test]
fn a_missing_variable_stops_only_commands_that_notify() {
    let site = items("[[notify]]\ntype = 'slack'\nurl = '${NO_SUCH_HOOK}'\n");
    site.bydawn("plan job.toml").exits(0);
    site.night(1, "").exits(2).says("NO_SUCH_HOOK");
}

#[test]
fn a_scheduled_run_that_cannot_start_says_so_once() {
    let hook = listener();
    let site = items(&format!("schedule.cron = '0 0 1 1 *'\n{}", section("webhook", &hook)));
    site.replace("job.toml", "sqlite:shop.db", "${NO_SUCH_TARGET}");
    (0..2).for_each(|_| drop(site.bydawn("run job.toml --scheduled").exits(2)));
    let [post] = &hook.requests()[..] else { panic!("{:?}", titles(&hook)) };
    assert!(post.json()["status"] == "missed" && post.text().contains("NO_SUCH_TARGET"), "{}", post.text());
}

#[test]
fn a_feed_that_no_longer_changes_raises_an_alert() {
    let site = items("alerts.stale_after = '2d'\n");
    (1..=2).for_each(|day| drop(site.night(day, "").exits(0)));
    site.night(3, "").alerts(&["stale_source"]).says("since the night of 2027-01-01");
    site.write("items.csv", "id,count\n1,5\n2,2\n");
    site.night(4, "").exits(0);
}

#[test]
fn every_mistake_in_schedule_and_channels_is_reported_at_once() {
    let site = items(
        "schedule = { cron = '0 25 * * *', deadline = '5pm' }
        notify = [{ type = 'email', host = 'smtp://example.com', from = 'sync', to = ['a@example.com; b@example.com'] }]",
    );
    site.night(1, "").exits(2).says("has 5 mistakes").says("schedule.cron").says("notify.to");
}

#[test]
fn a_slack_workflow_gets_flat_text_until_it_says_ok() {
    let replies = [r#"{"ok":false,"error":"trigger_not_found"}"#, r#"{"ok":true}"#];
    let slack = Server::scripted(replies.map(|reply| Reply::new(200, "application/json", reply)));
    let site = items(&format!("[[notify]]\ntype = 'slack'\nurl = '{}'\n", slack.url("/triggers/T1/2/abc")));
    site.night(1, "").exits(0).says("kept for later").says("trigger_not_found");
    site.bydawn("notify job.toml").exits(0);
    site.bydawn("notify job.toml").exits(0).says("No message is waiting");
    let [_, post] = &slack.requests()[..] else { panic!("two posts") };
    assert_eq!(post.json().as_object().unwrap().len(), 1);
    assert!(post.json()["text"].as_str().unwrap().contains("2 read: 2 created"));
}
