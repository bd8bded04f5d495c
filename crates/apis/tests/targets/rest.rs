use std::collections::HashMap;
use std::path::Path;
use std::sync::{Arc, Mutex};

use bydawn_apis::RestSettings;
use bydawn_core::target::{Action, Presence, Target, Verdict, Write};
use bydawn_core::{Cell, ErrorKind, Kind, RowBuf};
use bydawn_testkit::fake::decoded;
use bydawn_testkit::http::{Reply, Server};
use bydawn_testkit::replay::{self, Driver};
use serde_json::{Map, Value, json};

use crate::support::*;

const LANDED: Verdict = Verdict::Landed { created: None };

fn target(server: &Server, write: &Write, own: Value) -> Box<dyn Target> {
    load::<RestSettings>(json!({ "url": server.url("/v2") }), write, own, Path::new("")).unwrap()
}

fn products(to: &str) -> Write {
    replay::write(to, "sku", &[("name", Kind::Text)], Some("active"))
}

#[test]
fn passes_the_replay_suite_singly_and_in_batches() {
    for (to, own) in
        [("products/{{sku}}", json!({})), ("products", json!({ "batch_size": 8, "wrap": "items", "method": "POST" }))]
    {
        let rows = Arc::new(Mutex::new(HashMap::<String, Map<String, Value>>::new()));
        let stored = rows.clone();
        let server = Server::start(move |request| {
            let body = request.json();
            for record in body["items"].as_array().cloned().unwrap_or(vec![body]) {
                let addressed = request.path().strip_prefix("/v2/products/").map(decoded);
                let key = addressed.unwrap_or(record["sku"].as_str().unwrap().into());
                stored.lock().unwrap().entry(key).or_default().extend(record.as_object().unwrap().clone());
            }
            if request.number == 3 { Reply::hang_up() } else { Reply::status(204) }
        });
        let peek = |key: &str| {
            let record = rows.lock().unwrap().get(key)?.clone();
            let text = |value: &Value| value.as_str().map_or(value.to_string(), String::from);
            let values =
                ["name", "stock", "active"].map(|name| record.get(name).filter(|value| !value.is_null()).map(text));
            Some(values.iter().map(|value| value.as_deref().map_or(Cell::Null, Cell::Value)).collect())
        };
        let write = replay::write(to, "sku", &[("name", Kind::Text), ("stock", Kind::Integer)], Some("active"));
        replay::check_unreadable(&*target(&server, &write, own), &write, &peek);
    }
}

#[test]
fn a_record_is_typed_nested_json_and_its_key_stays_in_its_segment() {
    let server = Server::scripted([Reply::status(201)]);
    let write = replay::write(
        "/products/{{ sku }}?upsert=1",
        "sku",
        &[("price.amount", Kind::Decimal), ("price.unit", Kind::Text)],
        None,
    );
    let edits = [edit("../a?b", &["10.10", "EUR"]), edit("..", &["1", "EUR"])];
    let driver = Driver::new(&*target(&server, &write, json!({})));
    assert_fits(&driver.facts, &[("sku", "../a?b", "..")]);
    assert!(matches!(driver.deliver(&edits)[..], [CREATED, Verdict::Refused(_)]));
    let [request] = &server.requests()[..] else { panic!("one call") };
    assert_eq!((&*request.method, &*request.target), ("PUT", "/v2/products/..%2Fa%3Fb?upsert=1"));
    assert_eq!(request.text(), r#"{"sku":"../a?b","price":{"amount":10.10,"unit":"EUR"}}"#);
}

#[test]
fn statuses_become_verdicts_as_the_job_says() {
    let reply = |status| Reply::new(status, "text/plain", "the reason");
    let server = Server::scripted([200, 409, 422, 500, 403, 425, 401].map(reply));
    let own = json!({ "statuses": { "landed": [409], "refused": [403], "try_later": [425] } });
    let (outcome, verdicts) =
        try_once(&*target(&server, &products("p/{{sku}}"), own), &batch(&edits(8), Presence::Unknown));
    use Verdict::*;
    assert!(matches!(verdicts[..], [LANDED, LANDED, Refused(_), TryLater(_), Refused(_), TryLater(_), Open, NotSent]));
    assert_says(&problem(&verdicts[2]).message, &["422", "the reason"]);
    assert_eq!(outcome.unwrap_err().kind(), ErrorKind::Lasting);
}

#[test]
fn a_reply_that_proves_nothing_is_no_success() {
    for reply in
        [Reply::status(207), Reply::status(404), Reply::status(302), Reply::new(200, "text/html", "\n<!DOCTYPE html>")]
    {
        let server = Server::scripted([reply]);
        let target = target(&server, &products("products"), json!({ "batch_size": 2 }));
        let (outcome, verdicts) = try_once(&*target, &batch(&edits(2), Presence::Unknown));
        assert_eq!((outcome.is_err(), verdicts), (true, vec![Verdict::Open; 2]));
    }
}

#[test]
fn a_refused_batch_is_halved_until_the_bad_record_is_alone() {
    let server = Server::start(|request| Reply::status(if request.text().contains("\"K5\"") { 400 } else { 200 }));
    let verdicts =
        Driver::new(&*target(&server, &products("products"), json!({ "batch_size": 16 }))).deliver(&edits(16));
    let failing: Vec<usize> = (0..16).filter(|&n| verdicts[n] != LANDED).collect();
    assert_eq!((failing, &*problem(&verdicts[5]).code, server.requests().len()), (vec![5], "refused", 9));
}

#[test]
fn a_deactivation_is_a_patch_of_the_flag_or_a_delete() {
    for (own, method, body) in [
        (json!({}), "PATCH", r#"{"sku":"A","active":false}"#),
        (json!({ "deactivate_method": "DELETE" }), "DELETE", ""),
    ] {
        let server = Server::scripted([Reply::status(404)]);
        let target = target(&server, &products("products/{{sku}}"), own);
        assert_eq!(Driver::new(&*target).deliver(&[("A".into(), Action::Deactivate, RowBuf::default())]), [UPDATED]);
        assert_eq!((&*server.requests()[0].method, server.requests()[0].text()), (method, body));
    }
}

#[test]
fn mistakes_in_a_write_are_noted_at_their_keys() {
    for (to, own, place) in [
        ("products/{{name}}", json!({}), "write.0.to"),
        ("products/{sku}", json!({}), "write.0.to"),
        ("products/{{sku", json!({}), "write.0.to"),
        ("products/{{sku}}", json!({ "batch_size": 5 }), "write.0.batch_size"),
        ("products", json!({ "create_at": "products" }), "write.0.create_at"),
        ("p/{{sku}}", json!({ "create_at": "p", "statuses": { "refused": [404] } }), "write.0.statuses"),
        ("products", json!({ "deactivate_method": "DELETE" }), "write.0.deactivate_method"),
        ("products", json!({ "statuses": { "landed": [409], "refused": [409] } }), "write.0.statuses"),
    ] {
        let loaded =
            load::<RestSettings>(json!({ "url": "https://api.example.com" }), &products(to), own, Path::new(""));
        assert_eq!(places(loaded), [place], "{to}");
    }
}

#[test]
fn the_identity_tells_addresses_apart_without_showing_them() {
    let identity = |url: &str| {
        load::<RestSettings>(json!({ "url": url }), &products("p"), json!({}), Path::new("")).unwrap().identity()
    };
    let live = identity("https://api.example.com/hooks/tok3n?key=old");
    assert!(!live.contains("tok3n") && live != identity("https://api.example.com/hooks/sandbox"));
    assert_eq!(live, identity("https://api.example.com/hooks/tok3n/?key=new"));
}

#[test]
fn a_post_is_made_only_after_a_404_so_a_lost_reply_doubles_nothing() {
    let server = Server::scripted([Reply::status(404), Reply::hang_up(), Reply::status(200), Reply::status(404)]);
    let target = target(&server, &products("products/{{sku}}"), json!({ "create_at": "products" }));
    let driver = Driver::new(&*target);
    assert_eq!(driver.deliver(&edits(1)), [UPDATED]);
    assert_eq!(driver.deliver(&[("A".into(), Action::Deactivate, RowBuf::default())]), [UPDATED]);
    let calls: Vec<_> = server.requests().iter().map(|call| format!("{} {}", call.method, call.target)).collect();
    assert_eq!(calls, ["PUT /v2/products/K0", "POST /v2/products", "PUT /v2/products/K0", "PATCH /v2/products/A"]);
    assert_eq!(server.requests()[1].text(), r#"{"sku":"K0","name":"name 0","active":true}"#);
    assert_says(try_once(&*target, &batch(&edits(1), Presence::Unknown)).0.unwrap_err(), &["404", "`create_at`"]);
}
