//! An error belongs to its item, and is told in the source's words.

use bydawn_ledger::{Finding, FindingKind, FindingQuery, RemarkEdit, State};
use bydawn_store::{Access, StateStore};

use crate::one_table::{Job, OneTable, PLAIN, csv};

const QUIET: &str = "[alerts]\ninvalid_rate = '100%'";
const PRODUCTS: Job<'static> = Job {
    item: "key = 'id'\nlabel = 'name'",
    fields: "id = { from = 'MATNR', strip_zeros = true }\nname = 'MAKTX'\nprice = { from = 'PRICE', type = 'decimal' }\n\
             land = { from = 'LAND', pattern = '[A-Z]{2}' }",
    more: QUIET,
    ..PLAIN
};
const DATED: Job<'static> = Job {
    item: "key = 'id'\nfeed = 'changes'\neffective_from = 'since'",
    fields: "id = {}\nsince.type = 'date'\nprice.type = 'decimal'",
    more: "[alerts]\ninvalid_rate = '100%'\nescalate_after = 3",
    ..PLAIN
};

fn products(rows: &str) -> String {
    csv(&format!("MATNR,MAKTX,PRICE,LAND {rows}"))
}

/// The state as the console opens it.
fn state(site: &OneTable) -> State {
    let place = site.variable("BYDAWN_STATE").filter(|url| !url.is_empty());
    let store = StateStore::new(place.map(AsRef::as_ref), None, &Default::default()).unwrap();
    store.open(&site.path(""), "job", Access::Annotate).unwrap()
}

fn open_errors(state: &State, group: Option<(&str, &str)>) -> Vec<Finding> {
    let (query, mut found) = (FindingQuery { group, ..FindingQuery::open(1, FindingKind::ERRORS) }, Vec::new());
    let add = |finding| {
        found.push(finding);
        Ok(())
    };
    state.ledger.findings(&query, add).unwrap();
    found
}

#[test]
fn a_record_with_two_faults_is_under_each_kind_by_the_sources_names() {
    let site = PRODUCTS.in_sqlite();
    site.sync(1, &products("01,Valve,ask,Canada 02,Hose,ask,DE 03,Pump,1,DE")).counts("created 1, invalid 2");
    let listing = site.bydawn("errors job.toml").exits(0).says("has 2 open errors");
    let listing = listing.says("PRICE: not a number").says("LAND: not in the expected form").says("1 Valve (line 2)");
    assert_eq!(listing.stdout.matches("1 Valve").count(), 2, "{listing}");
    let keys = |group| open_errors(&state(&site), Some(group)).into_iter().map(|it| it.key).collect::<Vec<_>>();
    assert_eq!(keys(("not_decimal", "price")), ["1", "2"]);
    assert_eq!(keys(("pattern", "land")), ["1"]);
    assert_eq!(
        site.errors("", &["key", "label", "MATNR", "LAND", "problem"])[0],
        r#"1|Valve|01|Canada|PRICE: "ask" is not a number; LAND: "Canada" does not have the expected form"#
    );
}

#[test]
fn a_search_finds_any_case_a_padded_number_and_keys_on_no_list_of_errors() {
    let site = Job { item: "key = 'id'\nlabel = 'name'\neffective_from = 'since'", ..PRODUCTS };
    let fields = format!("{}\nsince.type = 'date'", site.fields);
    let site = Job { fields: &fields, ..site }.in_sqlite();
    let feed = |mended_price| {
        let rows =
            format!("0042,MOTORÖL,ask,DE,2027-01-01 7710,Hose,{mended_price},DE,2027-01-01 7720,Pump,1,DE,2030-01-01");
        csv(&format!("MATNR,MAKTX,PRICE,LAND,since {rows}"))
    };
    site.sync(1, &feed("ask")).completes();
    site.sync(2, &feed("5")).counts("created 1, pending 1, invalid 1");
    for text in ["öl", "000042"] {
        assert_eq!(site.errors(&format!("--search {text}"), &["key"]), ["42"]);
    }
    site.bydawn("errors job.toml --search 77")
        .says("0 open errors")
        .says("7710 Hose: mended")
        .says("7720 Pump: pending");
}

#[test]
fn a_change_with_a_mended_date_closes_its_error_and_an_unmended_one_escalates() {
    let site = DATED.in_sqlite();
    site.sync(1, &csv("id,since,price 1,soon,5 2,soon,5")).counts("invalid 2");
    site.sync(2, &csv("id,since,price 1,2027-01-01,5 2,later,5")).completes().alerts(&[]);
    assert!(site.errors("", &["key", "nights"]).iter().all(|error| error == "2|2"));
    site.sync(3, &csv("id,since,price 3,2027-01-01,5")).alerts(&["escalation"]);
    assert_eq!(site.rows("id"), ["1", "3"]);
    site.sync(4, &csv("id,since,price 2,2027-01-04,5")).completes();
    site.has_no_errors();
}

#[test]
fn a_change_in_another_locale_mends_only_an_unreadable_locale() {
    let item = "key = 'id'\nfeed = 'changes'\nlocale = { field = 'l', default = 'en' }";
    let fields = "id = {}\nl.one_of = ['en', 'de', 'fr']\nprice.type = 'decimal'";
    let site = Job { item, fields, write: "locales = 'each'", more: QUIET, ..PLAIN }.in_sqlite();
    site.sync(1, &csv("id,l,price 1,en,1 1,french,2 2,en,1 2,de,teuer")).completes();
    site.sync(2, &csv("id,l,price 1,fr,2 2,fr,2")).completes();
    assert_eq!(site.errors("", &["key", "locale", "nights"]), ["2|de|2"]);
}

#[test]
fn a_note_and_an_owner_keep_their_authors_and_follow_the_item() {
    let site = Job { item: "key = 'id'\neffective_from = 'since'", ..DATED }.in_sqlite();
    site.sync(1, &csv("id,since,price 1,2027-01-01,ask 2,2027-01-01,2")).completes();
    let state = state(&site);
    let seen = open_errors(&state, None).remove(0);
    let save = |edit: RemarkEdit, by| state.ledger.set_remark(seen.run, seen.entry(), &edit, by).unwrap().unwrap();
    save(RemarkEdit { note: Some("asked sales".into()), owner: None }, "ann");
    save(RemarkEdit { note: None, owner: Some("Cleo".into()) }, "bob");
    site.sync(2, &csv("id,since,price 1,2027-01-02,dear 2,2027-01-01,2")).completes();
    let error = open_errors(&state, None).remove(0);
    let remark = error.remark.unwrap();
    assert_eq!([remark.note, remark.by, remark.owner, remark.owner_by], ["asked sales", "ann", "Cleo", "bob"]);
    assert_eq!(error.nights, 2);
}

#[test]
fn a_dismissed_error_stays_closed_until_something_else_is_wrong() {
    let site = PRODUCTS.in_sqlite();
    site.sync(1, &products("01,Valve,ask,DE 02,Hose,2,DE")).completes();
    site.bydawn("dismiss job.toml 2 --reason sample").exits(2).says("has no open error");
    site.bydawn("dismiss job.toml 001 --reason sample").exits(0);
    let night = site.sync(2, &products("02,Hose,2,DE 01,Tap,ask,DE")).counts("unchanged 1, invalid 1");
    assert_eq!(night.json()["dismissed"], 1);
    site.has_no_errors();
    assert_eq!(site.errors("--dismissed", &["key", "label"]), ["1|Tap"]);
    site.bydawn("dismiss job.toml 1 --reopen").exits(0);
    assert_eq!(site.errors("", &["key"]), ["1"]);
    site.bydawn("dismiss job.toml 1 --reason sample").exits(0);
    site.sync(3, &products("01,Tap,dear,DE 02,Hose,2,DE")).completes();
    assert_eq!(site.errors("", &["key"]), ["1"]);
}

#[test]
fn a_refused_deactivation_is_tried_again_and_alerts_until_it_lands() {
    let write = "deactivate = { field = 'active', active = true, inactive = false, at_most = '100%' }";
    let site = Job { write, ..PLAIN }.in_sqlite();
    site.sync(1, &csv("id,v 1,a 2,b")).exits(0);
    site.refuse("NOT new.active");
    site.sync(2, &csv("id,v 1,a")).exits(3).alerts(&["deactivation_refused"]);
    site.night(2, "--only-failed").exits(3).alerts(&["deactivation_refused"]);
    site.accept();
    site.night(2, "--only-failed").exits(0).counts("deactivated 1");
    assert_eq!(site.rows("id, active"), ["1|1", "2|0"]);
    site.has_no_errors();
}

#[test]
fn verify_keeps_to_the_keys_that_it_is_given() {
    let site = PRODUCTS.in_sqlite();
    site.sync(1, &products("01,Valve,1,DE 02,Hose,2,DE 03,Pump,3,DE 04,Tap,4,DE")).exits(0);
    site.sql("UPDATE t SET name = 'edited' WHERE id <> '4'");
    site.bydawn("verify job.toml --key 4").exits(0).says("0 of 1 delivered row");
    site.bydawn("verify job.toml --key 9").exits(2).says("nothing has been delivered");
    assert_eq!(site.bydawn("verify job.toml --key 001 --json").exits(3).json()["drifted"], 1);
    site.bydawn("verify job.toml --key 1 --repair").exits(0);
    site.bydawn("verify job.toml --key 2 --accept").exits(0);
    assert_eq!(site.rows("name"), ["Tap", "Valve", "edited", "edited"]);
    assert_eq!(site.bydawn("verify job.toml --json").exits(3).json()["drift"][0]["key"], "3");
    site.night(2, "").counts("unchanged 4");
}

#[test]
fn a_dismissal_does_not_hide_that_another_child_lacks_the_value() {
    let more = "[children.lines]\nrows = true\nkey = 'pos'\nfields = { pos = {}, qty.required = true }\n\
        [[target.write]]\nto = 'lines'\neach = 'lines'\ncreate = true\n[alerts]\ninvalid_rate = '100%'";
    let site = Job { more, ..PLAIN }.in_sqlite();
    site.sync(1, &csv("id,v,pos,qty A,a,1, A,a,2,5")).completes();
    site.bydawn("dismiss job.toml A --reason sample").exits(0);
    site.sync(2, &csv("id,v,pos,qty B,b,1,1 A,a,1, A,a,2,5")).completes();
    site.has_no_errors();
    site.sync(3, &csv("id,v,pos,qty B,b,1,1 A,a,1,4 A,a,2,")).completes();
    site.bydawn("errors job.toml").says(r#"pos "2""#);
}
