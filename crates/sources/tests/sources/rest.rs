use bydawn_core::ErrorKind::{Lasting, Passing, StartOver};
use bydawn_testkit::http::{Reply, Request, Server};
use serde_json::{Value, json};

use super::files::gzip;
use super::resume::{resumes_after_every_part, stopped_after};
use super::support::{Job, assert_fails};

const ALL: &str = "1 2 3 4 5";

fn http(server: &Server, path: &str, more: &str) -> Job {
    Job::new(format!("type = 'http'\nurl = '{}'\n{more}", server.url(path)))
}

fn in_items(mut job: Job) -> Job {
    job.records = Some("items");
    job
}

/// Two of five records, and where the next ones start.
fn slice(start: usize) -> (Value, Option<usize>) {
    ((start + 1..=5).take(2).map(|id| json!({"id": id})).collect(), Some(start + 2).filter(|next| *next < 5))
}

fn number(request: &Request, name: &str) -> usize {
    request.query(name).map_or(0, |text| text.parse().unwrap())
}

#[test]
fn csv_is_paged_from_zero_with_its_total_in_a_header() {
    let server = Server::start(|request| {
        let body = ["id\n1\n2\n", "id\n3\n4\n", "id\n5\n"][number(request, "p")];
        Reply::new(200, "text/csv", body).header("X-Total", "5")
    });
    let paging = "paging = { by = 'page', first = 0, size = 2, total = 'header:X-Total' }";
    resumes_after_every_part(&http(&server, "/list?p={{page}}", paging), ALL, 3);
}

#[test]
fn a_cursor_stays_text_in_an_address_and_in_json() {
    const ODD: &str = "a+b&c=\"d\"/";
    let server = Server::start(|request| {
        let cursor = match request.method.as_str() {
            "GET" => request.query("after"),
            _ => request.json()["after"].as_str().filter(|cursor| !cursor.is_empty()).map(String::from),
        };
        let (items, next) = slice(cursor.map_or(0, |cursor| cursor.strip_prefix(ODD).unwrap().parse().unwrap()));
        Reply::json(200, &json!({"items": items, "meta": {"next": next.map(|next| format!("{ODD}{next}"))}}))
    });
    let paging = "paging = { by = 'cursor', cursor = 'meta.next' }";
    resumes_after_every_part(&in_items(http(&server, "/?q=&after={{cursor}}&day={{night}}", paging)), ALL, 3);
    assert_eq!(server.requests()[0].target, "/?q=&day=2027-01-10");

    let job = in_items(http(&server, "/", &format!("request = 'r.json'\n{paging}")));
    job.write("r.json", r#"{"after": "{{cursor}}"}"#);
    resumes_after_every_part(&job, ALL, 3);
}

#[test]
fn links_resume_without_storing_the_key_that_they_repeat() {
    let server = Server::start(|request| {
        assert_eq!((request.path(), request.query("key").unwrap().as_str()), ("/s3cret", "s3cret"));
        let (items, next) = slice(number(request, "from"));
        let next =
            next.map(|next| format!(", <?from={next}&key=s3cret>; title=\"x\"; rel=\"next\"")).unwrap_or_default();
        Reply::json(200, &items).header("Link", &format!("</>; rel=\"first\"{next}"))
    });
    let job = http(&server, "/s3cret?key=s3cret", "paging = { by = 'link' }");
    resumes_after_every_part(&job, ALL, 3);
    let stopped = stopped_after(&job, 2);
    assert!(!format!("{:?} {}", stopped.parts, stopped.source.describe()).contains("s3cret"));
}

fn page(ids: &[u32], next: Option<&str>) -> Reply {
    let items: Value = ids.iter().map(|id| json!({"id": id})).collect();
    Reply::json(200, &json!({"items": items, "next": next}))
}

const BY_LINK: &str = "paging = { by = 'link', next = 'next' }";

#[test]
fn a_link_to_another_origin_gets_no_credentials() {
    let other = Server::scripted([page(&[2], None)]);
    let home = Server::scripted([page(&[1], Some(&other.url("/2")))]);
    let credentials = "auth = { type = 'bearer', token = 't' }\nheaders = { X-Key = 'k' }";
    assert_eq!(in_items(http(&home, "/", &format!("{BY_LINK}\n{credentials}"))).read().unwrap(), "1 2");
    let carried = |server: &Server| ["authorization", "x-key"].map(|name| server.requests()[0].header(name).is_some());
    assert_eq!((carried(&home), carried(&other)), ([true; 2], [false; 2]));
}

#[test]
fn an_empty_page_with_a_link_is_not_the_end() {
    let server = Server::scripted([page(&[1], Some("/2")), page(&[], Some("/3")), page(&[2], None)]);
    assert_eq!(in_items(http(&server, "/", BY_LINK)).read().unwrap(), "1 2");
}

#[test]
fn a_bad_second_page_is_classified() {
    for (reply, kind, words) in [
        (page(&[2], Some("/2")), Passing, "next link is the same"),
        (page(&[2], Some("file:///feed.json")), Passing, "not a usable address"),
        (Reply::json(200, &json!({"error": {"message": "Too busy"}})), Passing, "Too busy"),
        (Reply::json(200, &json!({"items": [], "ok": false, "why": "No plant"})), Lasting, "No plant"),
        (Reply::json(400, &json!({"message": "Bad filter"})), Lasting, "400 Bad Request: Bad filter"),
        (Reply::status(202), Passing, "202 Accepted"),
        (Reply::status(410), StartOver, "expired"),
    ] {
        let server = Server::scripted([page(&[1], Some("/2")), reply]);
        let errors = "errors = [{ path = 'ok', values = ['false'], message = 'why', retry = false }]";
        assert_fails(in_items(http(&server, "/", &format!("{BY_LINK}\n{errors}"))).read(), kind, words);
    }
}

#[test]
fn a_key_that_the_service_echoes_is_hidden() {
    let server = Server::start(|request| Reply::json(403, &json!({"message": format!("No: {}", request.target)})));
    assert_fails(http(&server, "/?api_key=hush-hush", "").read(), Lasting, "No: /?api_key=[secret]");
}

#[test]
fn a_misspelt_cursor_path_does_not_cut_the_feed_to_one_page() {
    let server = Server::start(|_| page(&[1, 2], Some("c")));
    let job = in_items(http(&server, "/?c={{cursor}}", "paging = { by = 'cursor', cursor = 'nxet' }"));
    assert_fails(job.read(), Lasting, "Set `paging.cursor = \"next\"`");
    let job = in_items(http(&server, "/?c={{cursor}}", "paging = { by = 'cursor', cursor = 'after', size = 2 }"));
    assert_fails(job.read(), Passing, "Check `paging.cursor`");
}

#[test]
fn a_packed_download_is_one_part() {
    let packed = Reply::new(200, "application/octet-stream", gzip("id\n1\n"));
    for reply in [packed.clone(), packed.header("content-encoding", "gzip")] {
        resumes_after_every_part(&http(&Server::scripted([reply]), "/feed.csv.gz", ""), "1", 1);
    }
}

/// Counts on the first page only when it pages by link, as version 4 services may.
fn odata_service(version: u8, stated: usize) -> Server {
    Server::start(move |request| {
        assert_eq!(request.header("accept"), Some("application/json"));
        let (items, next) = slice(number(request, "$skiptoken") + number(request, "$skip"));
        let next = next.filter(|_| request.query("$top").is_none()).map(|next| format!("A_Product?$skiptoken={next}"));
        let count = |name, value: &str| (request.query(name).as_deref() == Some(value)).then_some(stated);
        let body = match version {
            2 => {
                json!({"d": {"results": items, "__next": next, "__count": count("$inlinecount", "allpages").map(|n| n.to_string())}})
            }
            _ => json!({"@odata.count": count("$count", "true"), "value": items, "@odata.nextLink": next}),
        };
        Reply::json(200, &body)
    })
}

fn odata(server: &Server, version: u8, more: &str) -> Job {
    Job::new(format!(
        "type = 'odata'\nversion = {version}\nurl = '{}'\n{more}",
        server.url("/srv/A_Product?sap-client=1")
    ))
}

#[test]
fn odata_resumes_by_link_and_by_skip() {
    for version in [2, 4] {
        for paging in ["", "page_size = 2\norder_by = ['id']"] {
            let server = odata_service(version, 5);
            let options = "select = ['id', 'name']\nfilter = \"Name ne 'R&D' and Day ge {{night-1}}\"";
            resumes_after_every_part(&odata(&server, version, &format!("{options}\n{paging}")), ALL, 3);
            let sent = ["sap-client", "$select", "$filter"].map(|name| server.requests()[0].query(name).unwrap());
            assert_eq!(sent, ["1", "id,name", "Name ne 'R&D' and Day ge 2027-01-09"]);
        }
    }
}

#[test]
fn odata_links_that_end_before_the_count_are_a_fault() {
    assert_fails(odata(&odata_service(2, 9), 2, "").read(), Passing, "ends at 5 records, but its stated total is 9");
}

/// Five records, two a page whatever `$top` says, with a link to the rest. `prefix` starts the names of both.
fn capped_service(prefix: &'static str, stated: usize, link_start: String) -> Server {
    Server::start(move |request| {
        assert_eq!(request.path(), "/srv/A_Product");
        let skip = number(request, "$skip");
        let (items, next) = slice(request.query("$skiptoken").map_or(skip, |token| token.parse().unwrap()));
        let link = next.map(|next| format!("{link_start}A_Product?$skip={skip}&$skiptoken={next}"));
        let [count, next_link] = ["count", "nextLink"].map(|name| format!("{prefix}{name}"));
        assert_eq!(skip, 0, "a link is followed as it was given");
        let count = (count, json!(stated));
        let members = [count, (next_link, json!(link)), ("value".into(), items)];
        Reply::json(200, &members.into_iter().collect())
    })
}

#[test]
fn an_odata_link_is_followed_in_any_spelling_and_at_the_jobs_own_origin() {
    let inner = Server::scripted([Reply::status(401)]);
    for (prefix, link_start) in [("@", String::new()), ("odata.", String::new()), ("@odata.", inner.url("/v4/"))] {
        for paging in ["", "page_size = 4\norder_by = ['id']"] {
            resumes_after_every_part(&odata(&capped_service(prefix, 5, link_start.clone()), 4, paging), ALL, 3);
        }
    }
    assert!(inner.requests().is_empty());
}

#[test]
fn an_odata_link_outranks_a_low_count_and_an_empty_page() {
    for stated in [2, 3] {
        resumes_after_every_part(&odata(&capped_service("@odata.", stated, String::new()), 4, ""), ALL, 3);
    }
    let page = |ids: Value, next: Option<&str>| {
        Reply::json(200, &json!({"@odata.count": 2, "value": ids, "@odata.nextLink": next}))
    };
    let server = Server::scripted([
        page(json!([{"id": 1}]), Some("2")),
        page(json!([]), Some("3")),
        page(json!([{"id": 2}]), None),
    ]);
    assert_eq!(odata(&server, 4, "").read().unwrap(), "1 2");
}

#[test]
fn a_relative_odata_link_starts_at_the_context() {
    let first = json!({"@odata.context": "/v4/$metadata#Items", "value": [{"id": 1}], "@odata.nextLink": "Groups(1)/Items?t=1"});
    let server = Server::scripted([Reply::json(200, &first), Reply::json(200, &json!({"value": [{"id": 2}]}))]);
    assert_eq!(odata(&server, 4, "count = false").read().unwrap(), "1 2");
    assert_eq!(server.requests()[1].target, "/v4/Groups(1)/Items?t=1");
}

#[test]
fn a_page_size_that_is_capped_without_a_link_names_the_one_to_set() {
    assert_fails(
        odata(&odata_service(4, 5), 4, "page_size = 4\norder_by = ['id']").read(),
        Passing,
        "set `page_size = 2`",
    );
}

#[test]
fn a_refusal_has_its_reason_in_whatever_form_that_came() {
    for (kind, body) in
        [("text/plain", "No such plant"), ("application/xml", "<error><message>No such plant</message></error>")]
    {
        assert_fails(
            odata(&Server::scripted([Reply::new(400, kind, body)]), 2, "").read(),
            Lasting,
            "Request: No such plant",
        );
    }
}
