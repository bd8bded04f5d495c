use base64::prelude::{BASE64_STANDARD, Engine};
use bydawn_core::ErrorKind::{Lasting, Passing, StartOver};
use bydawn_testkit::http::{Reply, Server};
use bydawn_testkit::sap::{self, Fault, Sap};

use super::resume::{resumes_after_every_part, stopped_after};
use super::support::{Job, assert_fails, cx};

const BY_PAGE: &str = "by = 'page', total = 'TotalCount'";
const BY_OFFSET: &str = "by = 'offset', total = 'TotalCount'";
const BY_CURSOR: &str = "by = 'cursor', cursor = 'LastReturnedObjectID', more = 'MoreHitsAvailableIndicator'";

/// Reads three products a page.
fn job(sap: &Sap, paging: &str, more: &str) -> Job {
    let (url, action, user, password) = (sap.url(), sap::ACTION, sap::USER, sap::PASSWORD);
    let mut job = Job::new(format!(
        "type = 'soap'\nurl = '{url}'\naction = '{action}'\nrequest = 'request.xml'\n\
         auth = {{ type = 'basic', user = '{user}', password = '{password}' }}\n\
         paging = {{ size = 3, {paging} }}\n{more}"
    ));
    let place = match paging.split('\'').nth(1) {
        Some("page") => "<PageNumber>{{page}}</PageNumber>",
        Some("offset") => "<Offset>{{offset}}</Offset>",
        _ => "<LastReturnedObjectID>{{cursor}}</LastReturnedObjectID>",
    };
    job.write("request.xml", format!("<Get>{place}<PageSize>{{{{page_size}}}}</PageSize></Get>"));
    (job.records, job.key) = (Some("Products/Product"), "MaterialNumber");
    job
}

fn numbers(count: usize) -> String {
    (1..=count).map(|number| format!("M-{number:05}")).collect::<Vec<_>>().join(" ")
}

#[test]
fn every_kind_of_paging_resumes() {
    let more = "by = 'page', more = 'MoreHitsAvailableIndicator'";
    for paging in [BY_PAGE, BY_OFFSET, BY_CURSOR, more, "by = 'page'", "by = 'offset'"] {
        for (count, pages) in [(0, 1), (6, 2), (7, 3)] {
            let sap = Sap::start(count);
            resumes_after_every_part(&job(&sap, paging, ""), &numbers(count), pages);
            assert_eq!(sap.server().most_in_flight(), 1);
        }
    }
}

#[test]
fn a_resumed_read_asks_only_for_what_it_lacks_and_still_knows_earlier_pages() {
    let sap = Sap::start(9);
    let job = job(&sap, BY_PAGE, "");
    let stopped = stopped_after(&job, 2);
    sap.take_pages_asked();
    sap.fail(3, &[Fault::FirstPageAgain]);
    let mut resumed = job.resume(&stopped).unwrap();
    assert_fails(resumed.step(), Passing, "page 3: it has the same records");
    assert_eq!((resumed.finish().unwrap(), sap.take_pages_asked()), (numbers(9), vec![3, 3, 4]));
}

#[test]
fn every_page_fault_may_pass_and_loses_nothing() {
    let faults = [
        (Fault::Server, "Work process busy"),
        (Fault::ServerWith200, "Work process busy"),
        (Fault::Html, "a web page"),
        (Fault::Cut, "closed before"),
        (Fault::Truncated, ""),
        (Fault::HangUp, "closed before"),
        (Fault::Short, "of the stated 8"),
        (Fault::Empty, "of the stated 8"),
        (Fault::FirstPageAgain, "same records"),
        (Fault::NoTotal, "no total at `TotalCount`"),
        (Fault::UnreadableTotal, "not a whole number"),
        (Fault::ReturnError, "`RETURN/item/TYPE`: Plant is locked"),
        (Fault::LogError, "Query ended"),
    ];
    let by_cursor = format!("{BY_CURSOR}, total = 'TotalCount'");
    for (paging, version, page) in
        [(BY_PAGE, "1.1", 2), (BY_PAGE, "1.2", 3), (BY_OFFSET, "1.2", 2), (&by_cursor, "1.1", 3)]
    {
        let sap = Sap::start(8);
        let job = job(&sap, paging, &format!("version = '{version}'"));
        let mut reading = stopped_after(&job, page - 1);
        for (fault, words) in faults {
            sap.fail(page, &[fault]);
            assert_fails(reading.step(), Passing, words);
        }
        assert_eq!(reading.finish().unwrap(), numbers(8));
    }
}

#[test]
fn a_client_fault_or_a_wrong_password_is_lasting() {
    for version in ["1.1", "1.2"] {
        let sap = Sap::start(3);
        let mut job = job(&sap, BY_PAGE, &format!("version = '{version}'"));
        sap.fail(1, &[Fault::Client; 2]);
        assert_fails(job.read(), Lasting, "The request is not valid");
        assert_fails(job.start().source.check(&cx()), Lasting, "The request is not valid");
        job.source = job.source.replace(sap::PASSWORD, "wrong");
        assert_fails(job.read(), Lasting, "401 Unauthorized");
        assert_eq!(sap.server().requests().len(), 3);
    }
}

#[test]
fn a_total_that_moves_marks_the_list_as_shifted() {
    for (count, shifted) in [(10, vec![false, false, true, true]), (6, vec![false, false, true])] {
        let sap = Sap::start(8);
        let mut reading = stopped_after(&job(&sap, BY_PAGE, ""), 2);
        sap.publish((1..=count).map(sap::product));
        assert_eq!(reading.finish().unwrap(), numbers(count));
        assert_eq!(reading.parts.iter().map(|part| part.shifted).collect::<Vec<_>>(), shifted);
    }
}

#[test]
fn a_list_that_is_suddenly_empty_has_not_ended() {
    let sap = Sap::start(8);
    let mut reading = stopped_after(&job(&sap, BY_PAGE, ""), 1);
    sap.publish([]);
    assert_fails(reading.step(), Passing, "the list is empty");
}

#[test]
fn without_a_total_a_short_page_is_not_the_end() {
    let sap = Sap::start(8);
    sap.fail(2, &[Fault::Short]);
    assert_eq!(job(&sap, "by = 'offset'", "").read().unwrap(), numbers(8));

    sap.fail(2, &[Fault::Short; 2]);
    let mut reading = job(&sap, "by = 'page'", "").start();
    assert_fails(reading.finish(), StartOver, "was not full");
    reading.source.start(&cx(), Default::default()).unwrap();
    assert_fails(reading.finish(), Lasting, "was not full");
}

#[test]
fn a_cursor_that_repeats_fails_its_page() {
    let sap = Sap::start(8);
    sap.fail(2, &[Fault::SameCursor]);
    let mut reading = job(&sap, BY_CURSOR, "").start();
    assert_fails(reading.finish(), Passing, "page 2: its cursor is the same");
    assert_eq!(reading.finish().unwrap(), numbers(8));
}

#[test]
fn an_expired_cursor_starts_the_read_again() {
    let sap = Sap::start(8);
    let job = job(&sap, BY_CURSOR, "retry = { attempts = 2 }");
    let stopped = stopped_after(&job, 1);
    sap.fail(2, &[Fault::Empty, Fault::Server, Fault::Cut, Fault::Server]);
    assert_fails(job.resume(&stopped).unwrap().step(), StartOver, "expired");
    let mut resumed = job.resume(&stopped).unwrap();
    for kind in [Passing, Passing, StartOver] {
        assert_fails(resumed.step(), kind, "page 2");
    }
    sap.expire_cursors();
    assert_fails(job.resume(&stopped).unwrap().step(), StartOver, "expired");
}

#[test]
fn limits_are_named() {
    let sap = Sap::start(6);
    assert_eq!(job(&sap, "by = 'page'", "max_pages = 2").read().unwrap(), numbers(6));
    assert_fails(job(&sap, BY_PAGE, "max_pages = 1").read(), Lasting, "raise `max_pages`");
    assert_fails(job(&sap, BY_PAGE, "max_size = '100B'").read(), Lasting, "raise `max_size`");
}

#[test]
fn a_request_saved_on_windows_is_read_and_a_changed_one_is_another_source() {
    let sap = Sap::start(2);
    let job = job(&sap, BY_PAGE, "");
    let before = job.start().source.describe();
    job.write("request.xml", format!("\u{feff}<?xml version='1.0' encoding='utf-16'?>\r\n{}\r\n", sap::REQUEST));
    assert_eq!(job.read().unwrap(), numbers(2));
    assert_ne!(job.start().source.describe(), before);
    assert!(!before.contains("sap-client"));
}

#[test]
fn a_password_digest_proves_the_password_and_never_repeats() {
    let server = Server::scripted([Reply::new(200, "text/xml", "<Envelope/>")]);
    let security = "ws_security = { user = 'a&b', password = 'pass', digest = true }";
    let job = Job::new(format!("type = 'soap'\nurl = '{}'\nrequest = 'r.xml'\n{security}", server.url("/")));
    for header in ["", "<soap:Header/>", "<soap:Header><Own/></soap:Header>"] {
        job.write(
            "r.xml",
            sap::REQUEST.replace("<soap:Body>", &format!("{header}<soap:Body>")).replace(['{', '}'], ""),
        );
        job.start().source.check(&cx()).unwrap();
    }
    let mut nonces = std::collections::HashSet::new();
    for request in server.requests() {
        let text = |name: &str| request.text().split(&format!("</{name}>")).next().unwrap().rsplit('>').next().unwrap();
        let proof = [&BASE64_STANDARD.decode(text("wsse:Nonce")).unwrap(), text("wsu:Created").as_bytes(), b"pass"];
        let digest = ring::digest::digest(&ring::digest::SHA1_FOR_LEGACY_USE_ONLY, &proof.concat());
        assert_eq!((text("wsse:Username"), text("wsse:Password")), ("a&amp;b", &*BASE64_STANDARD.encode(digest)));
        assert_eq!(request.text().matches(":Header").count(), 2, "one header");
        assert!(nonces.insert(text("wsse:Nonce").to_owned()));
    }
}

#[test]
fn a_fault_shows_its_detail_beside_its_text() {
    let why = "<Problem><Code>7</Code><Text>R&amp;D stock is <![CDATA[<locked>]]></Text></Problem>";
    for fault in [
        format!(
            "<faultcode>e:Server</faultcode><faultstring>Failed</faultstring><detail>{why}</detail><faultactor>x</faultactor>"
        ),
        format!(
            "<e:Code><e:Value>e:Receiver</e:Value></e:Code><e:Reason><e:Text>Failed</e:Text></e:Reason><e:Detail>{why}</e:Detail>"
        ),
    ] {
        let body = format!("<e:Envelope xmlns:e='urn:e'><e:Body><e:Fault>{fault}</e:Fault></e:Body></e:Envelope>");
        let server = Server::scripted([Reply::new(500, "text/xml", body)]);
        let job = Job::new(format!("type = 'soap'\nurl = '{}'\nrequest = 'r.xml'", server.url("/")));
        job.write("r.xml", "<GetItems/>");
        assert_fails(job.read(), Passing, ": Failed (7; R&D stock is <locked>)");
    }
}
