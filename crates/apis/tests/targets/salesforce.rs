use std::path::Path;

use bydawn_apis::SalesforceSettings;
use bydawn_core::target::{Action, Found, Mode, Presence, Target, Write};
use bydawn_core::{Cell, Column, ErrorKind, Kind, RowBuf};
use bydawn_testkit::fake::{Fault, SECRET};
use bydawn_testkit::http::Reply;
use bydawn_testkit::replay::{self, Driver, context, row};
use bydawn_testkit::salesforce::{Org, Salesforce};
use serde_json::{Value, json};

use crate::support::*;

pub fn settings(url: &str) -> Value {
    json!({ "url": url, "auth": { "type": "client_credentials", "client_id": "sync", "client_secret": SECRET }, "poll": "1ms" })
}

pub fn target(org: &Salesforce, write: &Write) -> Box<dyn Target> {
    load::<SalesforceSettings>(settings(&org.server.url("")), write, json!({}), Path::new("")).unwrap()
}

pub fn opportunities(values: &[(&str, Kind)], flag: Option<&str>) -> Write {
    replay::write("Opportunity", "External_Id__c", values, flag)
}

pub fn names() -> Write {
    opportunities(&[("Name", Kind::Text)], None)
}

#[test]
fn passes_the_replay_suite() {
    let org = Salesforce::start(Org::default());
    org.state().query_page = 7;
    let values = [
        ("Description", Kind::Text),
        ("Amount", Kind::Decimal),
        ("Number__c", Kind::Integer),
        ("IsPrivate", Kind::Boolean),
        ("CloseDate", Kind::Date),
        ("Seen__c", Kind::Datetime),
    ];
    let write = Write { deletes: true, ..opportunities(&values, Some("Active__c")) };
    replay::check(&*target(&org, &write), &write);
    assert!(org.calls("POST", "oauth2").len() > 2, "logins lapsed along the way");
    assert!(org.state().jobs.iter().all(|job| job.state != "Open"));
}

#[test]
fn a_plain_upsert_makes_no_query_and_reads_no_more_results_than_it_needs() {
    let org = Salesforce::start(Org::default());
    assert_eq!(Driver::new(&*target(&org, &names())).deliver(&edits(3)), [CREATED; 3]);
    assert_eq!((org.calls("GET", "query").len(), org.calls("GET", "Results").len()), (0, 1));
}

#[test]
fn update_mode_goes_by_id_and_never_creates() {
    let org = Salesforce::start(Org::default());
    for key in ["k0", "K2", "K2"] {
        org.state().tables.insert("Opportunity", &[("External_Id__c", key)]);
    }
    let verdicts = Driver::new(&*target(&org, &Write { mode: Mode::Update, ..names() })).deliver(&edits(3));
    assert_eq!(
        (&verdicts[0], &*problem(&verdicts[1]).code, &*problem(&verdicts[2]).code),
        (&UPDATED, "no_match", "ambiguous")
    );
    assert_eq!(org.state().jobs[0].upload.as_deref(), Some("Id,Name\n006000000000001AAA,name 0\n"));
}

#[test]
fn a_parent_is_set_read_and_cleared_by_its_external_id() {
    let org = Salesforce::start(Org::default());
    org.state().tables.insert("Account", &[("Ext__c", "ACME")]);
    let write = opportunities(&[("Account.Ext__c", Kind::Text)], None);
    let target = target(&org, &write);
    let driver = Driver::new(&*target);
    let parent = || match driver.read(&["A"], &write.values).remove(0) {
        Found::Row { values, .. } => values,
        other => panic!("{other:?}"),
    };
    let verdicts = driver.deliver(&[edit("A", &["ACME"]), edit("B", &["NOBODY"])]);
    assert_says(&problem(&verdicts[1]).message, &["Foreign key external ID: NOBODY not found"]);
    assert_eq!(parent(), row(&["ACME"]));
    let null = RowBuf::from_iter([Cell::Null]);
    assert_eq!(driver.deliver(&[("A".into(), Action::Write, null.clone()), edit("B", &["ACME"])]), [UPDATED, CREATED]);
    assert_eq!(parent(), null);
}

#[test]
fn a_numeric_external_id_is_joined_as_a_number() {
    let org = Salesforce::start(Org::default());
    let write = Write { key: vec![Column::new("Number__c", Kind::Integer)], ..names() };
    assert_eq!(Driver::new(&*target(&org, &write)).deliver(&[edit("640", &["a"]), edit("64", &["b"])]), [CREATED; 2]);
    assert_eq!(org.state().rows_processed, 2);
}

#[test]
fn values_that_salesforce_would_change_do_not_fit() {
    let org = Salesforce::start(Org::default());
    let text = ["Name", "Tier__c", "Description", "StageName"].map(|name| (name, Kind::Text));
    let typed = [("Amount", Kind::Decimal), ("Seen__c", Kind::Datetime), ("CloseDate", Kind::Datetime)];
    let facts = Driver::new(&*target(&org, &opportunities(&[&text[..], &typed].concat(), None))).facts;
    assert!(!facts.needs_presence);
    assert_fits(
        &facts,
        &[
            ("External_Id__c", "N/A", "#N/A"),
            ("Name", &"é".repeat(120), &"e".repeat(121)),
            ("Description", "x", ""),
            ("StageName", "Anything", "#N/A"),
            ("Tier__c", "Gold", "Tin"),
            ("Amount", "1.250", "1.255"),
            ("Seen__c", "2026-03-01T08:30:00Z", "2026-03-01T08:30:00.5Z"),
            ("CloseDate", "2026-03-01T00:00:00Z", "2026-03-01T23:30:00Z"),
        ],
    );
}

#[test]
fn every_field_that_cannot_be_written_is_named_before_any_write() {
    let org = Salesforce::start(Org::default());
    let values = ["Descripton", "ExpectedRevenue", "Account.Name", "Acount.Ext__c"].map(|name| (name, Kind::Text));
    let error = inspection_error(&*target(&org, &replay::write("Opportunity", "Name", &values, None)));
    assert_says(
        error,
        &[
            "the key `Name` is not an External ID",
            "did you mean `Description`?",
            "`ExpectedRevenue` is read-only",
            "`Account.Name` cannot name a parent",
            "did you mean `Account`?",
        ],
    );
    assert_says(inspection_error(&*target(&org, &Write { to: "Deal__c".into(), ..names() })), &["no object `Deal__c`"]);
}

#[test]
fn many_keys_are_looked_up_and_listed_in_a_few_calls() {
    let org = Salesforce::start(Org::default());
    let keys: Vec<String> = (0..2500).map(|n| format!("OPP-{n:08}")).collect();
    for key in &keys {
        org.state().tables.insert("Opportunity", &[("External_Id__c", key), ("Active__c", "true")]);
    }
    let target = target(&org, &opportunities(&[], Some("Active__c")));
    let driver = Driver::new(&*target);
    let found = driver.read(&keys.iter().map(String::as_str).collect::<Vec<_>>(), &[]);
    assert!(found.iter().all(|found| matches!(found, Found::Row { .. })));
    assert_eq!(driver.active_keys(), keys);
    assert_eq!(org.calls("GET", "query").len(), 4 + 2);
}

#[test]
fn a_spent_quota_stops_the_run_and_says_so() {
    let org = Salesforce::start(Org::default());
    let target = target(&org, &names());
    target.inspect(&context()).unwrap();
    org.state().quota = 3;
    let error = try_once(&*target, &batch(&edits(1), Presence::Unknown)).0.unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Lasting);
    assert_says(error, &["API quota is spent", "goes on where it stopped"]);
}

#[test]
fn a_login_that_is_never_accepted_is_repeated_only_once() {
    let org = Salesforce::start(Org::default());
    org.state().calls_per_login = 0;
    assert_eq!(inspection_error(&*target(&org, &names())).kind(), ErrorKind::Lasting);
    assert_eq!(org.calls("POST", "oauth2").len(), 2);
}

#[test]
fn all_mistakes_in_the_settings_are_noted() {
    let mut settings = settings("acme.my.salesforce.com");
    (settings["api_version"], settings["poll"]) = ("v66".into(), "0s".into());
    let mut write = opportunities(&[("Name FROM User", Kind::Text)], None);
    write.key.push(Column::new("Locale__c", Kind::Text));
    let places = places(load::<SalesforceSettings>(settings, &write, json!({}), Path::new("")));
    assert_eq!(places, ["url", "api_version", "poll", "write.0.fields.Name FROM User", "write.0"]);
}

#[test]
fn the_faults_that_come_at_random_may_pass_and_a_wrong_login_does_not() {
    let refusal = |code| Reply::json(400, &json!({ "error": code, "error_description": "retry your request" }));
    for (method, part, reply, kind) in [
        ("POST", "oauth2", refusal("unknown_error"), ErrorKind::Passing),
        ("POST", "oauth2", Reply::status(420), ErrorKind::Passing),
        ("GET", "describe", Reply::status(420), ErrorKind::Passing),
        ("GET", "describe", Reply::status(406), ErrorKind::Passing),
        ("POST", "oauth2", refusal("invalid_grant"), ErrorKind::Lasting),
    ] {
        let org = Salesforce::start(Org::default());
        org.fault(method, part, 1, Fault::Answer(reply));
        let target = target(&org, &names());
        assert_eq!(inspection_error(&*target).kind(), kind);
        assert_eq!(target.inspect(&context()).is_ok(), kind == ErrorKind::Passing);
    }
}

#[test]
fn a_long_token_leaves_less_room_for_a_query() {
    let org = Salesforce::start(Org::default());
    org.state().token_padding = ".jwt".repeat(1000);
    let keys: Vec<String> = (0..1000).map(|n| format!("OPP-{n:08}")).collect();
    let target = target(&org, &names());
    let found = Driver::new(&*target).read(&keys.iter().map(String::as_str).collect::<Vec<_>>(), &[]);
    assert_eq!(found, vec![Found::Nothing; 1000]);
}
