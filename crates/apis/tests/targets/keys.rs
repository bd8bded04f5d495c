//! Each service's key rule, and look-ups of rows with large values.

use bydawn_core::target::{Action, Found, MOST_FETCHED_BYTES, Mode, Presence, Write};
use bydawn_core::{Column, ErrorKind, Kind, RowBuf};
use bydawn_testkit::fake::SECRET;
use bydawn_testkit::netsuite::COPY;
use bydawn_testkit::odata::{App, OData, ROOT, Set};
use bydawn_testkit::replay::{self, Driver};
use bydawn_testkit::salesforce::{Org, Salesforce};
use serde_json::json;

use crate::support::*;
use crate::{netsuite, odata, salesforce};

fn keyed(write: Write, key: &[(&str, Kind)]) -> Write {
    Write { key: key.iter().map(|&(name, kind)| Column::new(name, kind)).collect(), ..write }
}

/// With a row `007` there already, and an integer key: the row 7 is made, and a sweep deactivates only the other.
fn assert_007_is_not_7(driver: &Driver) {
    assert_eq!(driver.deliver(&[("7".into(), Action::WriteAndActivate, replay::row(&["x"]))]), [CREATED]);
    assert_eq!(driver.active_keys(), ["007", "7"]);
    assert!(!driver.is_same_key("007", "7"));
    driver.deliver(&[("007".into(), Action::Deactivate, RowBuf::default())]);
    assert_eq!(driver.active_keys(), ["7"]);
}

#[test]
fn text_that_looks_like_a_number_is_another_row() {
    let org = Salesforce::start(Org::default());
    org.state().tables.insert("Opportunity", &[("External_Id__c", "007"), ("Active__c", "true")]);
    let write = salesforce::opportunities(&[("Name", Kind::Text)], Some("Active__c"));
    assert_007_is_not_7(&Driver::new(&*salesforce::target(&org, &keyed(write, &[("External_Id__c", Kind::Integer)]))));

    let site = netsuite::Site::new();
    site.fake.state().tables.insert(COPY, &[("custrecord_pim_id", "007")]);
    let write = Write { active_flag: netsuite::is_inactive(), ..netsuite::copy() };
    assert_007_is_not_7(&Driver::new(&*site.target(&keyed(write, &[("custrecord_pim_id", Kind::Integer)]))));

    let app = OData::start(App::default());
    app.state().tables.insert("Products", &[("material_number", "007"), ("active", "true")]);
    let write = replay::write("Products", "", &[("description", Kind::Text)], Some("active"));
    assert_007_is_not_7(&Driver::new(&*odata::target(&app, &keyed(write, &[("material_number", Kind::Integer)]))));
}

#[test]
fn salesforce_compares_each_field_by_its_description() {
    let org = Salesforce::start(Org::default());
    let row = [("Name", "Ab"), ("Code__c", "Cd"), ("Amount", "1.5"), ("Seen__c", "9999-12-31T23:59:59Z")];
    org.state().tables.insert("Opportunity", &[&row[..], &[("Active__c", "true")]].concat());
    let key = [("Name", Kind::Text), ("Code__c", Kind::Text), ("Amount", Kind::Decimal), ("Seen__c", Kind::Datetime)];
    let write = Write { mode: Mode::Update, ..keyed(salesforce::opportunities(&[], Some("Active__c")), &key) };
    let driver = Driver::new(&*salesforce::target(&org, &write));
    let listed = driver.active_keys().remove(0);
    for (key, is_same) in [("aB|Cd|1.5|9999-12-31T23:59:59Z", true), ("Ab|cd|1.5|9999-12-31T23:59:59Z", false)] {
        assert_eq!(driver.is_same_key(key, &listed), is_same, "{key}");
        assert_eq!(driver.read(&[key], &[]) != [Found::Nothing], is_same, "{key}");
    }
    assert!(driver.is_same_key("Ab |Cd|1.50|9999-12-31T23:59:59Z", &listed));
}

#[test]
fn netsuite_keeps_the_case_of_a_custom_field_and_needs_a_number_for_an_id() {
    let site = netsuite::Site::new();
    assert!(!Driver::new(&*site.target(&netsuite::copy())).is_same_key("a", "A"));
    let by_id = Write { mode: Mode::Update, ..keyed(netsuite::copy(), &[("id", Kind::Text)]) };
    site.fake.state().offers_catalog = false;
    assert_fits(&Driver::new(&*site.target(&by_id)).facts, &[("id", "7", "seven")]);
}

/// An app whose database compares the numbers of its customers under a collation.
fn customers(collation: &str, numbers: &[&str]) -> (OData, Write) {
    let app = OData::start(App::default());
    app.state().tables.execute(&format!(
        "DROP TABLE Customers; CREATE TABLE Customers (ID INTEGER PRIMARY KEY, number TEXT COLLATE {collation}, name TEXT)"
    ));
    for number in numbers {
        app.state().tables.insert("Customers", &[("number", number)]);
    }
    (app, replay::write("Customers", "number", &[("name", Kind::Text)], None))
}

#[test]
fn an_odata_service_is_asked_how_it_compares_text() {
    for (collation, same) in [("BINARY", [false, false]), ("NOCASE", [true, false]), ("RTRIM", [false, true])] {
        let (app, write) = customers(collation, &["100", "a1"]);
        let driver = Driver::new(&*odata::target(&app, &write));
        for (key, is_same) in ["A1", "a1 "].into_iter().zip(same) {
            assert_eq!(driver.is_same_key(key, "a1"), is_same, "{collation}: {key}");
            assert_eq!(driver.deliver(&[edit(key, &["x"])]), [if is_same { UPDATED } else { CREATED }]);
        }
    }
}

#[test]
fn an_odata_service_that_turns_out_to_ignore_case_stops_the_run_until_the_job_says_so() {
    let (app, write) = customers("NOCASE", &["100"]);
    let target = odata::target(&app, &write);
    assert_eq!(Driver::new(&*target).deliver(&[edit("a1", &["x"])]), [CREATED]);
    let error = try_once(&*target, &batch(&[edit("A1", &["y"])], Presence::Unknown)).0.unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Lasting);
    assert_says(error, &["keys_ignore_case = true"]);

    let (app, write) = customers("NOCASE", &[]);
    let settings = odata::settings(&app.server.url(ROOT), SECRET);
    let driver = Driver::new(&*odata::target_with(settings, &write, json!({ "keys_ignore_case": true })));
    assert_eq!(["a1", "A1"].map(|key| driver.deliver(&[edit(key, &["x"])])), [[CREATED], [UPDATED]]);
}

#[test]
fn an_odata_guid_ignores_case_and_the_text_beside_it_does_not() {
    let app = OData::start(App::new(vec![Set::new("Units", 2, &[("tenant", "Guid"), ("code", "String")])]));
    let write = keyed(replay::write("Units", "", &[], None), &[("tenant", Kind::Text), ("code", Kind::Text)]);
    let driver = Driver::new(&*odata::target(&app, &write));
    let tenant = "0a1b2c3d-0000-4000-8000-00000000abcd";
    assert!(driver.is_same_key(&format!("{tenant}|mL"), &format!("{}|mL", tenant.to_uppercase())));
    assert!(!driver.is_same_key(&format!("{tenant}|mL"), &format!("{tenant}|ML")));
    assert_fits(&driver.facts, &[("tenant", tenant, "north")]);
}

#[test]
fn large_values_are_read_a_few_at_a_time() {
    const LONG: usize = 900_000;
    let (app, write) = customers("BINARY", &[]);
    let keys: Vec<String> = (0..20).map(|n| n.to_string()).collect();
    for key in &keys {
        app.state().tables.insert("Customers", &[("number", key), ("name", &"x".repeat(LONG))]);
    }
    let driver = Driver::new(&*odata::target(&app, &write));
    let found = driver.read_first(&keys.iter().map(String::as_str).collect::<Vec<_>>(), &write.values);
    assert!((MOST_FETCHED_BYTES..=2 * MOST_FETCHED_BYTES).contains(&(found.len() * LONG)), "{}", found.len());
    for (n, found) in found.iter().enumerate() {
        assert!(matches!(found, Found::Row { handle, .. } if *handle == (n + 1).to_string()));
    }
}
