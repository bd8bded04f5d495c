//! Salesforce and NetSuite as sources, against their strict fakes.

use bydawn_testkit::fake::{Fault, SECRET};
use bydawn_testkit::http::Reply;
use bydawn_testkit::netsuite::{Account, NetSuite};
use bydawn_testkit::salesforce::{Org, Salesforce};
use serde_json::{Value, json};

use crate::site::Site;

/// A job into the table `t`, keyed by its field `id`.
fn site(source: &str, query: &str, fields: &str) -> Site {
    Site::new(&format!(
        "item.key = 'id'\nfields = {{ {fields} }}\n[source]\nretry.backoff = '1ms'\n{source}\nquery = \"{query}\"\n\
         [target]\ntype = 'sql'\nurl = 'sqlite:shop.db'\n[[target.write]]\nto = 't'\ncreate = true\n"
    ))
}

fn salesforce(query: &str, fields: &str) -> (Salesforce, Site) {
    let org = Salesforce::start(Org::default());
    let auth = format!("auth = {{ type = 'client_credentials', client_id = 'sync', client_secret = '{SECRET}' }}");
    let site = site(&format!("type = 'salesforce'\nurl = '{}'\n{auth}", org.server.url("")), query, fields);
    org.state().query_page = 3;
    for n in 1..=8 {
        let (key, seen) = (format!("K{n}"), format!("2026-03-0{n}T08:30:00Z"));
        org.state().tables.insert("Opportunity", &[("External_Id__c", &key), ("Amount", "10.25"), ("Seen__c", &seen)]);
    }
    (org, site)
}

fn netsuite(query: &str, fields: &str) -> (NetSuite, Site) {
    let account = NetSuite::start(Account::default());
    let auth =
        "auth = { type = 'certificate', client_id = 'sync', certificate_id = 'cert-1', private_key = 'key.pem' }";
    let site =
        site(&format!("type = 'netsuite'\naccount = '1'\nurl = '{}'\n{auth}", account.server.url("")), query, fields);
    account.state().write_key(&site.path("key.pem"));
    account.state().query_page = 4;
    for n in 1..=10 {
        account.state().add_item("inventoryItem", &format!("P{n}"), false);
    }
    (account, site)
}

fn answer(body: Value) -> Fault {
    Fault::Answer(Reply::json(200, &body))
}

const SOQL: &str = "SELECT External_Id__c, Amount, Seen__c FROM Opportunity";
const FIELDS: &str = "id = 'External_Id__c', Amount.type = 'decimal', Seen__c.type = 'datetime'";

#[test]
fn a_soql_query_is_read_whole_past_a_cut_page_and_an_expired_cursor() {
    let (org, site) = salesforce(SOQL, FIELDS);
    site.bydawn("check job.toml").exits(0).says("the query finds 8 records");
    org.fault("GET", "query/", 1, Fault::CutReply);
    let expired = json!([{ "errorCode": "INVALID_QUERY_LOCATOR", "message": "invalid query locator" }]);
    org.fault("GET", "query/", 3, Fault::Answer(Reply::json(400, &expired)));
    site.night(1, "").exits(0).counts("created 2, unchanged 6");
    assert_eq!(site.sql("SELECT count(*), max(Amount), max(Seen__c) FROM t"), ["8|10.25|2026-03-08T08:30:00Z"]);
}

#[test]
fn a_soql_result_that_ends_early_is_no_short_list() {
    for (done, why) in [(true, "announced 8 records, and gave 0"), (false, "breaks off")] {
        let (org, site) = salesforce(SOQL, FIELDS);
        (1..=12).for_each(|nth| {
            org.fault("GET", "query", nth, answer(json!({ "totalSize": 8, "done": done, "records": [] })))
        });
        site.night(1, "").exits(1).says(why);
    }
}

#[test]
fn a_cut_list_of_children_is_completed_and_an_absent_one_is_empty() {
    let query = "SELECT Id, (SELECT Name FROM Contacts) FROM Account";
    let (org, site) = salesforce(query, "id = 'Id'");
    let children = "[[target.write]]\nto = 'contacts'\neach = 'contacts'\ncreate = true\n\
                    [children.contacts]\nfrom = 'Contacts.records'\nfields.Name = {}\n";
    site.write("job.toml", site.read("job.toml") + children);
    let next = "/services/data/v66.0/query/01g-1";
    let cut = json!({ "totalSize": 2, "done": false, "nextRecordsUrl": next, "records": [{ "Name": "Ann" }] });
    let records = json!([{ "Id": "A", "Contacts": cut }, { "Id": "B", "Contacts": null }]);
    org.fault("GET", "query", 1, answer(json!({ "totalSize": 2, "done": true, "records": records })));
    org.fault("GET", "query/01g-1", 1, answer(json!({ "totalSize": 2, "done": true, "records": [{ "Name": "Bo" }] })));
    site.night(1, "").exits(0);
    assert_eq!(
        site.sql("SELECT id, Name FROM t LEFT JOIN contacts USING (id) ORDER BY 1, 2"),
        ["A|Ann", "A|Bo", "B|NULL"]
    );
    assert_eq!(org.calls("GET", "query/01g-1").len(), 1);
}

#[test]
fn suiteql_pages_lose_no_row_that_shares_its_id_and_a_null_clears() {
    let query = "SELECT i.id, i.custitem_pim_id || n.x AS code, i.custitem_brand AS brand \
                 FROM item i, (SELECT 'a' AS x UNION SELECT 'b' UNION SELECT 'c') n";
    let (account, site) = netsuite(query, "id = 'code', brand = {}");
    account.state().tables.execute("UPDATE item SET custitem_brand = 'Acme'");
    account.fault("POST", "suiteql", 4, Fault::CutReply);
    site.night(1, "").exits(0).counts("created 30");
    account.state().tables.execute("UPDATE item SET custitem_brand = NULL");
    site.night(2, "").exits(0).counts("updated 30");
    assert_eq!(site.sql("SELECT count(brand) FROM t"), ["0"]);
}

#[test]
fn a_suiteql_result_that_cannot_be_paged_fails_and_says_how() {
    for query in ["SELECT custitem_pim_id AS code FROM item", "SELECT 7 AS id, custitem_pim_id AS code FROM item"] {
        let (account, site) = netsuite(query, "id = 'code'");
        site.night(1, "").exits(1).says("page_by");
        account.state().query_page = 10;
        site.night(1, "").exits(0).counts("created 10");
    }
}

#[test]
fn only_what_changed_since_is_asked_for() {
    let incremental = "[incremental]\nfield = 'changed'\nstart = '2000-01-01T00:00:00Z'\noverlap = '1500ms'\n";
    let (org, site) = salesforce(
        &format!("{SOQL} WHERE Seen__c >= {{{{since}}}}"),
        "id = 'External_Id__c', changed = { from = 'Seen__c', type = 'datetime' }",
    );
    site.write("job.toml", site.read("job.toml") + incremental);
    site.night(1, "").exits(0).counts("created 8");
    org.state().tables.execute("UPDATE Opportunity SET Seen__c = '2026-03-08T08:29:59Z' WHERE External_Id__c = 'K1'");
    site.night(2, "").exits(0).counts("updated 1, unchanged 1");
    assert!(org.calls("GET", "query").pop().unwrap().query("q").unwrap().ends_with(">= 2026-03-08T08:29:58Z"));

    let query = "SELECT id, custitem_brand AS changed FROM item WHERE custitem_brand >= {{since}}";
    let (account, site) = netsuite(query, "id = {}, changed.type = 'datetime'");
    account.state().tables.execute("UPDATE item SET custitem_brand = printf('2026-03-%02dT08:30:00Z', id)");
    site.write("job.toml", site.read("job.toml") + incremental);
    site.night(1, "").exits(0).counts("created 10");
    site.night(2, "").exits(0).counts("unchanged 1");
}
