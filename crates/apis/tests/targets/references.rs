//! References in a column, in a key, in a list and in lines, and stamps.

use bydawn_core::target::{Action, Found, Nested, Reference, Stamp, StampValue, Verdict, Write};
use bydawn_core::{Column, Kind, RowBuf};
use bydawn_testkit::netsuite::COPY;
use bydawn_testkit::replay::{self, Driver, row};
use bydawn_testkit::salesforce::{LINE, Org, Salesforce};

use crate::support::*;
use crate::{netsuite, salesforce};

fn reference(column: &str, table: &str, matched: &str, taken: &str) -> Reference {
    Reference { column: column.into(), table: table.into(), matched: matched.into(), taken: taken.into() }
}

fn code(verdict: &Verdict) -> &str {
    if let Verdict::Unresolved(problem) = verdict { &problem.code } else { panic!("{verdict:?} is resolved") }
}

fn values(driver: &Driver, key: &str, write: &Write) -> RowBuf {
    match driver.read(&[key], &write.values).remove(0) {
        Found::Row { values, .. } => values,
        other => panic!("{key} is {other:?}"),
    }
}

#[test]
fn a_child_is_keyed_by_its_parents_id_and_is_known_by_the_jobs_value() {
    let org = Salesforce::start(Org::default());
    for name in ["A", "B", "twice", "twice"] {
        org.state().tables.insert("Opportunity", &[("Code__c", name)]);
    }
    let write = Write {
        key: vec![Column::new("OpportunityId", Kind::Text), Column::new("Position__c", Kind::Integer)],
        each: Some("lines".into()),
        references: vec![reference("OpportunityId", "Opportunity", "Code__c", "Id")],
        stamps: vec![Stamp { column: "Seen__c".into(), value: StampValue::Time }],
        deletes: true,
        ..replay::write(LINE, "", &[("Description", Kind::Text)], None)
    };
    let driver = Driver::new(&*salesforce::target(&org, &write));
    let lines: Vec<_> = ["A|1", "A|2", "B|1", "C|1", "twice|1"].map(|key| edit(key, &[key])).into();
    let verdicts = driver.deliver(&lines);
    assert_eq!(verdicts[..3], [CREATED; 3]);
    assert_eq!([code(&verdicts[3]), code(&verdicts[4])], ["unresolved", "ambiguous_reference"]);
    assert_eq!(driver.deliver(&[edit("A|2", &["new"])]), [UPDATED]);
    assert_eq!(values(&driver, "A|2", &write), row(&["new"]));

    let deletes = ["A|1", "C|1"].map(|key| (key.into(), Action::Delete, RowBuf::default()));
    assert_eq!(driver.deliver(&deletes), [UPDATED; 2]);
    assert_eq!(driver.active_keys(), ["A|2", "B|1"]);
    let rows = org.state().tables.rows(LINE);
    assert!(rows.iter().all(|row| row["OpportunityId"].starts_with("006") && row["Seen__c"].ends_with('Z')));
}

#[test]
fn the_elements_of_a_list_and_the_members_of_lines_are_resolved_in_bulk() {
    let site = netsuite::Site::new();
    for name in ["retail", "trade"] {
        site.fake.state().tables.insert(COPY, &[("custrecord_name", name)]);
    }
    let members = vec![Column::new("priceLevel", Kind::Text), Column::new("price", Kind::Decimal)];
    let write = Write {
        values: vec![Column::list_of("subsidiary", Kind::Text), Column::new("price", Kind::Json)],
        nested: vec![Nested { column: "price".into(), members }],
        references: ["subsidiary", "price.priceLevel"].map(|it| reference(it, COPY, "custrecord_name", "id")).into(),
        ..replay::write("inventoryItem", "custitem_pim_id", &[], None)
    };
    let target = site.target(&write);
    let driver = Driver::new(&*target);
    let (list, lines) = (r#"["trade","retail"]"#, r#"[{"priceLevel":"retail","price":1.50},{"priceLevel":"trade"}]"#);
    let items: Vec<_> = (0..20).map(|n| edit(&format!("P{n}"), &[list, lines])).collect();
    let before = site.fake.calls("POST", "suiteql").len();
    site.fake.fault("PUT", "record", 20, bydawn_testkit::fake::Fault::LoseReply);
    assert_eq!(driver.deliver(&items), [CREATED; 20]);
    assert!(site.fake.calls("POST", "suiteql").len() - before <= 5);
    let sent = [r#"{"priceLevel":{"id":"1"},"price":1.50}"#, r#"{"priceLevel":{"id":"2"}}"#];
    assert!(site.fake.state().prices.values().all(|lines| *lines == sent), "a lost reply doubles no line");
    let found = values(&driver, "P7", &write);
    for ((column, sent), found) in write.values.iter().zip([list, lines]).zip(found.row()) {
        assert!(target.is_stored_form(0, &column.name, Some(sent), found.value()), "{found:?}");
        assert!(!target.is_stored_form(0, &column.name, Some(&sent.replace("trade", "retail")), found.value()));
    }

    for (list, lines) in [(r#"["retail","staff"]"#, "[]"), ("[]", r#"[{"priceLevel":"staff"}]"#)] {
        assert_eq!(code(&driver.deliver(&[edit("P7", &[list, lines])])[0]), "unresolved");
    }
    assert_eq!(values(&driver, "P7", &write), found);
}
