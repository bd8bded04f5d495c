use bydawn_apis::NetSuiteSettings;
use bydawn_core::target::{Action, ActiveFlag, Found, Mode, Presence, Target, Verdict, Write};
use bydawn_core::{Column, ErrorKind, Kind, Literal, RowBuf};
use bydawn_testkit::fake::Fault;
use bydawn_testkit::http::Reply;
use bydawn_testkit::netsuite::{Account, COPY, NetSuite, error};
use bydawn_testkit::replay::{self, Driver, context, row};
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::support::*;

pub fn settings(url: &str) -> Value {
    let auth =
        json!({ "type": "certificate", "client_id": "sync", "certificate_id": "cert-1", "private_key": "key.pem" });
    json!({ "account": "123456_SB1", "url": url, "auth": auth })
}

pub struct Site {
    pub fake: NetSuite,
    folder: TempDir,
}

impl Site {
    pub fn new() -> Self {
        let site = Self { fake: NetSuite::start(Account::default()), folder: TempDir::new().unwrap() };
        site.fake.state().write_key(&site.folder.path().join("key.pem"));
        site
    }

    fn target_with(&self, write: &Write, own: Value) -> Box<dyn Target> {
        load::<NetSuiteSettings>(settings(&self.fake.server.url("")), write, own, self.folder.path()).unwrap()
    }

    pub fn target(&self, write: &Write) -> Box<dyn Target> {
        self.target_with(write, json!({}))
    }

    fn column(&self, table: &str, name: &str) -> Vec<String> {
        self.fake.state().tables.rows(table).iter().map(|row| row.get(name).cloned().unwrap_or_default()).collect()
    }
}

pub fn is_inactive() -> Option<ActiveFlag> {
    let [active, inactive] = ["false", "true"].map(|value| Literal::new(Kind::Boolean, value));
    Some(ActiveFlag { column: "isInactive".into(), active, inactive })
}

pub fn copy() -> Write {
    replay::write(COPY, "custrecord_pim_id", &[("custrecord_name", Kind::Text)], None)
}

fn items(field: &str) -> Write {
    Write { mode: Mode::Update, ..replay::write("inventoryItem", "custitem_pim_id", &[(field, Kind::Text)], None) }
}

#[test]
fn passes_the_replay_suite_with_and_without_the_catalog() {
    let values = [
        ("custrecord_name", Kind::Text),
        ("custrecord_price", Kind::Decimal),
        ("custrecord_rank", Kind::Integer),
        ("custrecord_from", Kind::Date),
        ("custrecord_seen", Kind::Datetime),
    ];
    let write =
        Write { active_flag: is_inactive(), deletes: true, ..replay::write(COPY, "custrecord_pim_id", &values, None) };
    for offers_catalog in [true, false] {
        let site = Site::new();
        site.fake.state().offers_catalog = offers_catalog;
        site.fake.state().query_page = 7;
        site.fake.fault("PUT", "record", 3, Fault::LoseReply);
        site.fake.fault("PUT", "record", 9, Fault::Answer(error(429, "CONCURRENCY_LIMIT_EXCEEDED", "")));
        site.fake.fault("DELETE", "record", 2, Fault::LoseReply);
        site.fake.fault("POST", "suiteql", 4, Fault::CutReply);
        replay::check(&*site.target(&write), &write);
    }
}

#[test]
fn items_of_mixed_types_are_each_patched_as_what_they_are() {
    let site = Site::new();
    let types = ["inventoryItem", "lotNumberedInventoryItem", "assemblyItem", "nonInventorySaleItem"];
    for (n, record_type) in types.into_iter().enumerate() {
        site.fake.state().add_item(record_type, &format!("K{n}"), false);
    }
    let verdicts = Driver::new(&*site.target(&items("custitem_brand"))).deliver(&edits(5));
    assert_eq!((&verdicts[..4], &*problem(&verdicts[4]).code), (&[UPDATED; 4][..], "no_match"));
    assert_eq!(site.column("item", "custitem_brand"), ["name 0", "name 1", "name 2", "name 3"]);
}

#[test]
fn thousands_of_keys_take_a_few_queries_and_a_doubled_key_is_no_guess() {
    let site = Site::new();
    let keys: Vec<String> = (0..2500).map(|n| format!("P{n:05}")).collect();
    for (n, key) in keys.iter().chain([&keys[2]]).enumerate() {
        site.fake.state().add_item("inventoryItem", key, n == 1);
    }
    let target = site.target(&Write { active_flag: is_inactive(), ..items("custitem_brand") });
    let driver = Driver::new(&*target);
    let before = site.fake.calls("POST", "suiteql").len();
    let found =
        driver.read(&keys.iter().map(String::as_str).collect::<Vec<_>>(), &[Column::new("isInactive", Kind::Boolean)]);
    let item = |id, inactive| Found::Row { handle: format!("inventoryItem/{id}"), values: row(&[inactive]) };
    assert_eq!(found[..3], [item(1, "false"), item(2, "true"), Found::Several]);
    assert_eq!(found[2499], item(2500, "false"));
    assert_eq!(site.fake.calls("POST", "suiteql").len() - before, 4);
    assert_eq!(driver.active_keys().len(), 2500);
}

#[test]
fn derived_external_ids_never_change_and_tell_similar_keys_apart() {
    let site = Site::new();
    let mut write = copy();
    write.key.push(Column::new("custrecord_locale", Kind::Text));
    let keys = ["P-100|fr-CA", "p-100|fr-CA", "P_100|fr-CA", "P 100|fr-CA", "P.100|fr-CA", "b_c|a", "c|a_b"];
    let changes = batch(&keys.map(|key| edit(key, &["x"])), Presence::Unknown);
    let target = site.target(&write);
    assert_eq!(try_once(&*target, &changes).1, [CREATED; 7]);
    assert_eq!(try_once(&*target, &changes).1, [UPDATED; 7]);
    let ids = site.column(COPY, "externalid");
    assert_eq!((ids.len(), &*ids[0]), (7, "fr-CA_P-100-f617b1464df9bac997149c926b4559ad"));
}

#[test]
fn a_record_that_another_integration_made_is_updated_and_keeps_its_external_id() {
    let site = Site::new();
    site.fake.state().tables.insert(COPY, &[("custrecord_pim_id", "K0"), ("externalid", "theirs")]);
    assert_eq!(Driver::new(&*site.target(&copy())).deliver(&edits(1)), [UPDATED]);
    assert_eq!([site.column(COPY, "externalid"), site.column(COPY, "custrecord_name")], [["theirs"], ["name 0"]]);
}

#[test]
fn a_key_that_is_the_external_id_is_used_as_it_is_and_ignores_case() {
    let site = Site::new();
    let target = site.target(&Write { key: vec![Column::new("externalId", Kind::Text)], ..copy() });
    let driver = Driver::new(&*target);
    assert!(driver.is_same_key("a-1", "A-1") && driver.facts.vacant);
    assert_fits(&driver.facts, &[("custrecord_name", "x", &"x".repeat(301))]);
    assert_eq!(
        [driver.deliver(&[edit("a-1", &["x"])]), driver.deliver(&[edit("A-1", &["y"])])],
        [[CREATED], [UPDATED]]
    );
    assert_eq!(site.column(COPY, "custrecord_name"), ["y"]);
}

#[test]
fn references_go_by_id_whether_the_catalog_or_the_job_names_them() {
    for (offers_catalog, own) in [(true, json!({})), (false, json!({ "references": ["class"] }))] {
        let site = Site::new();
        site.fake.state().offers_catalog = offers_catalog;
        site.fake.state().add_item("inventoryItem", "K", false);
        assert_eq!(Driver::new(&*site.target_with(&items("class"), own)).deliver(&[edit("K", &["7"])]), [UPDATED]);
        assert_eq!(site.fake.calls("PATCH", "record")[0].text(), r#"{"class":{"id":"7"}}"#);
    }
}

#[test]
fn a_misspelt_field_is_an_error_with_or_without_the_catalog() {
    let site = Site::new();
    site.fake.state().add_item("inventoryItem", "K0", false);
    assert_says(inspection_error(&*site.target(&items("custitem_brnad"))), &["did you mean `custitem_brand`?"]);
    site.fake.state().offers_catalog = false;
    let verdicts = Driver::new(&*site.target(&items("custitem_brnad"))).deliver(&edits(1));
    assert_says(&problem(&verdicts[0]).message, &["INVALID_CONTENT", "custitem_brnad"]);
    let wrong_key = Write { key: vec![Column::new("custitem_pim", Kind::Text)], ..items("custitem_brand") };
    assert_says(inspection_error(&*site.target(&wrong_key)), &["SuiteQL", "custitem_pim"]);
}

#[test]
fn only_a_call_without_an_answer_leaves_its_record_in_doubt() {
    let site = Site::new();
    let (cx, target, batch) = (context(), site.target(&copy()), batch(&edits(3), Presence::Absent));
    let throttle = Fault::Answer(error(429, "CONCURRENCY_LIMIT_EXCEEDED", ""));
    for (nth, fault) in [(2, throttle.clone()), (3, Fault::LoseReply), (4, throttle)] {
        site.fake.fault("PUT", "record", nth, fault);
    }
    let mut connection = connect(&*target);
    let mut staged = connection.stage(&cx, &batch).unwrap();
    let mut verdicts = vec![Verdict::Open; 3];
    for (kind, second) in [
        (ErrorKind::Throttled, Verdict::NotSent),
        (ErrorKind::Passing, Verdict::Open),
        (ErrorKind::Throttled, Verdict::Open),
    ] {
        assert_eq!(staged.commit(&cx, &mut verdicts).unwrap_err().kind(), kind);
        assert_eq!(verdicts, [CREATED, second, Verdict::NotSent]);
    }
    staged.commit(&cx, &mut verdicts).unwrap();
    assert_eq!((verdicts, site.column(COPY, "custrecord_pim_id").len()), (vec![CREATED; 3], 3));
    assert!(cx.meter.slowest().iter().any(|(key, _)| key == "K2"));
}

#[test]
fn a_records_trouble_costs_that_record_and_an_outage_none() {
    let site = Site::new();
    site.fake.state().refuse.insert("K0".into(), "This item is locked for a stock count".into());
    site.fake.fault("PUT", "record", 2, Fault::Answer(error(500, "UNEXPECTED_ERROR", "Error ID: x1")));
    site.fake.fault("PUT", "record", 3, Fault::Answer(error(400, "USER_ERROR", "Record has been changed")));
    site.fake.fault("PUT", "record", 4, Fault::Answer(Reply::status(503)));
    let (outcome, verdicts) = try_once(&*site.target(&copy()), &batch(&edits(4), Presence::Absent));
    assert_eq!(problem(&verdicts[0]).message, "USER_ERROR: This item is locked for a stock count");
    assert!(matches!(verdicts[1..], [Verdict::TryLater(_), Verdict::TryLater(_), Verdict::Open]));
    assert_eq!(outcome.unwrap_err().kind(), ErrorKind::Passing);
}

#[test]
fn a_deactivation_touches_only_the_flag() {
    let site = Site::new();
    let target = site.target(&Write { active_flag: is_inactive(), ..copy() });
    let driver = Driver::new(&*target);
    driver.deliver(&edits(1));
    driver.deliver(&[("K0".into(), Action::Deactivate, RowBuf::default())]);
    assert_eq!(site.fake.calls("PATCH", "record")[0].text(), r#"{"isInactive":true}"#);
}

#[test]
fn a_login_is_renewed_before_it_lapses_and_a_wrong_key_is_explained() {
    let site = Site::new();
    site.fake.state().token_seconds = 0;
    site.target(&copy()).inspect(&context()).unwrap();
    assert_eq!(site.fake.calls("POST", "token").len() * 2, site.fake.server.requests().len());
    Account::default().write_key(&site.folder.path().join("key.pem"));
    assert_says(inspection_error(&*site.target(&copy())), &["invalid_grant", "sandbox's refresh"]);
}

#[test]
fn the_account_implies_the_host_and_all_mistakes_are_noted() {
    let (mut settings, folder) = (settings(""), std::path::Path::new(""));
    settings["url"] = Value::Null;
    let identity = load::<NetSuiteSettings>(settings.clone(), &copy(), json!({}), folder).unwrap().identity();
    assert_eq!(identity, "netsuite 123456-sb1 https://123456-sb1.suitetalk.api.netsuite.com");
    settings["account"] = "example.com/".into();
    let write = replay::write("item", "id", &[("externalId", Kind::Text)], None);
    let places = places(load::<NetSuiteSettings>(settings, &write, json!({ "references": ["clas"] }), folder));
    assert_eq!(places, ["account", "write.0.references", "write.0.to", "write.0.mode", "write.0.fields"]);
}

#[test]
fn an_external_id_that_rest_cannot_spell_is_updated_by_internal_id_and_never_created() {
    let site = Site::new();
    site.fake.state().tables.insert(COPY, &[("externalid", "Maß 1.5")]);
    let target = site.target(&Write { key: vec![Column::new("externalId", Kind::Text)], ..copy() });
    let verdicts = Driver::new(&*target).deliver(&[edit("maß 1.5", &["x"]), edit("a.b", &["y"])]);
    assert_eq!((&verdicts[0], site.column(COPY, "custrecord_name")), (&UPDATED, vec!["x".to_owned()]));
    assert_says(&problem(&verdicts[1]).message, &["letters, digits"]);
    assert!(site.fake.calls("PUT", "record").is_empty());
}

#[test]
fn a_custom_record_that_was_edited_meanwhile_is_sent_again() {
    let site = Site::new();
    let refusal = error(400, "USER_ERROR", "Unable to save record. Record was changed by a different user.");
    site.fake.fault("PUT", "record", 1, Fault::Answer(refusal));
    assert_eq!(Driver::new(&*site.target(&copy())).deliver(&edits(1)), [CREATED]);
}
