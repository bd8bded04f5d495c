//! A feed ends where its sender says so, neither before nor after.

use std::fs;

use bydawn_core::ErrorKind::{Lasting, Passing, Stopped};
use bydawn_core::StopReason;
use bydawn_testkit::http::{Reply, Server};
use serde_json::{Value, json};

use super::resume::stopped_after;
use super::support::{Job, Reading, assert_fails, cx};

const BY_PAGE: &str = "by = 'page', size = 2";
const TO_TOTAL: &str = "by = 'page', size = 2, total = 'total'";

fn job(server: &Server, paging: &str) -> Job {
    let place = ["page", "offset", "cursor"].into_iter().find(|by| paging.contains(&format!("by = '{by}'")));
    let query = place.map(|name| format!("?at={{{{{name}}}}}")).unwrap_or_default();
    let mut job = Job::new(format!("type = 'http'\nurl = '{}{query}'\npaging = {{ {paging} }}", server.url("/")));
    job.records = Some("items");
    job
}

fn page_with(ids: &[u32], mut body: Value) -> Reply {
    body["items"] = ids.iter().map(|id| json!({"id": id})).collect();
    Reply::json(200, &body)
}

fn page(ids: &[u32]) -> Reply {
    page_with(ids, json!({}))
}

fn page_of(ids: &[u32], total: u64) -> Reply {
    page_with(ids, json!({"total": total}))
}

fn asked(server: &Server) -> String {
    server.requests().iter().map(|request| request.query("at").unwrap()).collect::<Vec<_>>().join(" ")
}

#[test]
fn one_reply_that_tells_of_more_fails_until_the_job_ignores_that_value() {
    for (reply, path) in [
        (page_with(&[1], json!({"links": {"next": "/2?key=hush"}})), "links.next"),
        (page_with(&[1], json!({"nextPageToken": "hush"})), "nextPageToken"),
        (page_with(&[1], json!({"has_more": true})), "has_more"),
        (page_with(&[1], json!({"meta": {"total": 2}})), "meta.total"),
        (page_with(&[1], json!({"page": 1, "total_pages": 2})), "total_pages"),
        (page(&[1]).header("Link", "</2?key=hush>; rel=next"), "header:Link"),
        (page(&[1]).header("X-Total-Count", "2"), "header:X-Total-Count"),
    ] {
        let server = Server::start(move |_| reply.clone());
        let error = assert_fails(job(&server, "by = 'none'").read(), Lasting, &format!("at `{path}`"));
        assert!(!error.to_string().contains("hush"));
        assert_eq!(job(&server, &format!("by = 'none', ignore = ['{path}']")).read().unwrap(), "1");
    }
}

#[test]
fn one_reply_that_says_it_is_whole_is_read() {
    let server = Server::scripted([page_with(&[1, 2], json!({"next": null, "has_more": false, "total": 2}))]);
    assert_eq!(job(&server, "by = 'none'").read().unwrap(), "1 2");
}

#[test]
fn xml_tells_of_more_as_json_does() {
    let body = "<list><item><id>1</id><total>9</total></item><n:HasMore xmlns:n='n'>true</n:HasMore></list>";
    let server = Server::start(move |_| Reply::new(200, "text/xml", body));
    let read = |paging| {
        let mut job = job(&server, paging);
        job.records = Some("item");
        job.read()
    };
    assert_fails(read("by = 'none'"), Lasting, "at `list/HasMore`");
    assert_eq!(read("by = 'none', ignore = ['HasMore']").unwrap(), "1");
}

#[test]
fn a_last_page_that_tells_of_more_fails_however_the_job_pages() {
    let server = Server::scripted([page_with(&[1], json!({"after": null, "hasMore": true}))]);
    assert_fails(job(&server, "by = 'cursor', cursor = 'after'").read(), Passing, "at `hasMore`");
    let server = Server::scripted([page_with(&[1], json!({"more": false, "total": 3}))]);
    assert_fails(job(&server, &format!("{BY_PAGE}, more = 'more'")).read(), Passing, "a total of 3");
    let server = Server::scripted([page_of(&[1, 2], 3), page(&[]), page(&[]), page(&[])]);
    assert_fails(job(&server, BY_PAGE).read(), Passing, "end at 2 records, but the service gives a total of 3");
}

#[test]
fn a_link_on_every_page_does_not_outrank_a_confirmed_end() {
    let linked = |ids| page_with(ids, json!({"next": "/on", "total": 1}));
    for paging in [BY_PAGE, TO_TOTAL] {
        let server = Server::scripted([linked(&[1]), linked(&[]), linked(&[]), linked(&[])]);
        assert_eq!(job(&server, paging).read().unwrap(), "1");
    }
}

#[test]
fn an_empty_page_is_asked_for_again_and_then_the_next_one() {
    for (paging, calls) in [(BY_PAGE, "1 2 2 3 3 4"), ("by = 'offset', size = 2", "0 2 2 4 4 6")] {
        let replies = [page(&[1, 2]), page(&[]), page(&[3, 4]), page(&[]), page(&[]), Reply::status(500)];
        let server = Server::scripted(replies);
        assert_eq!(job(&server, paging).read().unwrap(), "1 2 3 4");
        assert_eq!(asked(&server), calls);
    }
}

#[test]
fn a_page_that_stays_empty_before_a_full_one_is_never_the_end() {
    let server = Server::scripted([page(&[1, 2]), page(&[]), page(&[]), page(&[5]), page(&[]), Reply::status(500)]);
    let mut reading = job(&server, BY_PAGE).start();
    for _ in 0..2 {
        assert_fails(reading.finish(), Passing, "page 2: it is empty, but the page after it has records");
    }
}

#[test]
fn an_empty_first_page_gets_its_second_look_too() {
    let server = Server::scripted([page(&[]), page(&[3]), page(&[1, 2])]);
    assert_eq!(stopped_after(&job(&server, BY_PAGE), 1).keys, ["1", "2"]);
    let server = Server::scripted([page(&[]), Reply::new(200, "application/json", "{"), page(&[])]);
    assert_eq!(job(&server, BY_PAGE).read().unwrap(), "");
}

#[test]
fn any_answer_without_new_records_confirms_the_stated_total_in_one_call() {
    let statuses = [404, 429, 500].map(Reply::status);
    for past_end in statuses.into_iter().chain([page_of(&[], 0), page_of(&[1, 2], 2), Reply::hang_up()]) {
        let server = Server::scripted([page_of(&[1, 2], 2), past_end]);
        let mut reading = job(&server, TO_TOTAL).start();
        assert_eq!(reading.finish().unwrap(), "1 2");
        assert!(!reading.step().unwrap());
        assert_eq!(asked(&server), "1 2");
    }
    let server = Server::scripted([page_of(&[1], 1)]);
    assert_eq!(job(&server, TO_TOTAL).read().unwrap(), "1");
    assert_eq!(asked(&server), "1", "a short last page needs no further call");
}

#[test]
fn records_past_the_stated_total_fail_the_read_even_after_a_resume() {
    let server = Server::scripted([page_of(&[1, 2], 2), page_of(&[3], 1)]);
    let job = job(&server, TO_TOTAL);
    assert_fails(job.resume(&stopped_after(&job, 1)).unwrap().finish(), Lasting, "the stated total of 2");
}

#[test]
fn a_list_that_grew_past_its_total_goes_on_as_shifted() {
    let server = Server::scripted([page_of(&[1, 2], 2), page_of(&[3], 3)]);
    let mut reading = job(&server, TO_TOTAL).start();
    assert_eq!(reading.finish().unwrap(), "1 2 3");
    assert!(reading.parts[1].shifted);
}

#[test]
fn a_stop_does_not_confirm_the_end() {
    let server = Server::scripted([page_of(&[1, 2], 2), Reply::status(500)]);
    let mut reading = stopped_after(&job(&server, TO_TOTAL), 1);
    reading.cx.stop.request(StopReason::Deadline);
    assert_fails(reading.step(), Stopped, "");
}

#[test]
fn a_refusal_or_a_repeat_ends_an_open_list_only_after_a_short_page() {
    for past_end in [Reply::status(404), page(&[3])] {
        let server = Server::scripted([page(&[1, 2]), page(&[3]), past_end]);
        assert_eq!(job(&server, BY_PAGE).read().unwrap(), "1 2 3");
    }
    let server = Server::scripted([page(&[1, 2]), Reply::status(404)]);
    assert_fails(job(&server, BY_PAGE).read(), Lasting, "set `paging.total` or `more`");
    let server = Server::scripted([page(&[1]), page(&[2]), Reply::status(400)]);
    assert_fails(job(&server, "by = 'offset', size = 2").read(), Lasting, "400");
    let server = Server::scripted([page(&[1]), Reply::status(500)]);
    assert_fails(job(&server, BY_PAGE).read(), Passing, "500");
}

#[test]
fn null_records_end_a_list_only_where_the_page_says_so() {
    let read = |last: Value, paging| {
        let server = Server::scripted([page_with(&[1], json!({"c": "2", "more": true})), Reply::json(200, &last)]);
        job(&server, &format!("by = 'cursor', cursor = 'c'{paging}")).read()
    };
    assert_eq!(read(json!({"items": null, "more": false}), ", more = 'more'").unwrap(), "1");
    assert_fails(read(json!({"items": null}), ""), Passing, "null in place of");
    assert_fails(read(json!({"items": null, "more": false, "error": "Busy"}), ", more = 'more'"), Passing, "Busy");
}

fn read_files(job: &Job) -> Reading {
    let mut reading = job.start();
    reading.finish().unwrap();
    reading
}

fn stands(reading: &mut Reading) -> bydawn_core::Result<bool> {
    reading.source.confirm_unchanged(&reading.cx, &reading.parts)
}

#[test]
fn old_files_stand_while_they_have_the_same_names_and_content() {
    let job = Job::new("type = 'file'\npath = '*.csv'");
    job.write_ids("a.csv", "1", 0);
    let mut reading = read_files(&job);
    assert!(stands(&mut reading).unwrap());
    job.write_ids("a.csv", "1", 1);
    assert!(stands(&mut reading).unwrap(), "it was only touched");
    job.write_ids("b.csv", "2", 0);
    assert!(!stands(&mut reading).unwrap(), "another has come");
    fs::remove_file(job.path("b.csv")).unwrap();
    job.write_ids("a.csv", "9", 1);
    assert!(!stands(&mut reading).unwrap(), "it has other content");
}

#[test]
fn a_file_that_has_grown_is_waited_for_until_it_is_two_seconds_old() {
    let job = Job::new("type = 'file'\npath = 'a.csv'");
    job.write("a.csv", "id\n1\n");
    let mut reading = read_files(&job);
    job.write("a.csv", "id\n1\n2\n");
    assert!(!reading.source.confirm_unchanged(&cx(), &reading.parts).unwrap());
    let age = fs::metadata(job.path("a.csv")).unwrap().modified().unwrap().elapsed().unwrap();
    assert!(age.as_secs() >= 2);
}
