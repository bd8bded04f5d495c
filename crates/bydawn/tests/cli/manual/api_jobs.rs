//! Runs the manual's jobs that read from an API, or write children to one.

use bydawn_testkit::fake::SECRET;
use bydawn_testkit::http::{Reply, Server};
use bydawn_testkit::netsuite::NetSuite;
use bydawn_testkit::odata::{App, OData, ROOT, Set};
use bydawn_testkit::salesforce::{LINE, Salesforce};
use serde_json::json;
use toml::Table;

use super::Page;
use super::jobs::site;

pub fn salesforce_source(job: &Table) {
    let org = Salesforce::start(Default::default());
    let site = site(job, "source", org.server.url("")).env("SF_CLIENT_ID", "sync").env("SF_SECRET", SECRET);
    site.replace("job.toml", "crm.db", "shop.db");
    org.state().tables.insert("User", &[("Email", "ann@example.com")]);
    let account = [("Name", "Acme"), ("OwnerId", "005000000000001AAA"), ("SystemModstamp", "2026-03-01T08:30:00Z")];
    org.state().tables.insert("Account", &account);
    site.night(1, "").exits(0).counts("created 1");
    assert_eq!(site.sql("SELECT name, owner, changed FROM accounts"), ["Acme|ann@example.com|2026-03-01T08:30:00Z"]);
}

pub fn salesforce_children(job: &Table) {
    let org = Salesforce::start(Default::default());
    let site = site(job, "target", org.server.url("")).env("SF_CLIENT_ID", "sync").env("SF_SECRET", SECRET);
    site.replace("job.toml", "[target]\n", "[target]\npoll = '1ms'\n");
    org.state().tables.insert("Product2", &[("ProductCode", "A-1")]);
    let record = json!({ "number": "O-1", "name": "Pumps", "lines": [{ "sku": "A-1", "quantity": 2 }] });
    site.write("opportunities.json", json!([record]).to_string());
    site.night(1, "").exits(0).counts("created 1");
    let condition = "Product2Id = (SELECT Id FROM Product2) AND OpportunityId = (SELECT Id FROM Opportunity)";
    assert_eq!(org.state().tables.find(LINE, condition).len(), 1);
}

fn netsuite(job: &Table, section: &str) -> (NetSuite, crate::site::Site) {
    let account = NetSuite::start(Default::default());
    let site =
        site(job, section, account.server.url("")).env("NS_CLIENT_ID", "sync").env("NS_CERTIFICATE_ID", "cert-1");
    account.state().write_key(&site.path("netsuite.pem"));
    (account, site)
}

pub fn netsuite_source(job: &Table) {
    let (account, site) = netsuite(job, "source");
    site.replace("job.toml", "erp.db", "shop.db");
    account.state().tables.execute("ALTER TABLE item ADD itemid TEXT; ALTER TABLE item ADD lastmodifieddate TEXT");
    let item = [("itemid", "A-1"), ("isinactive", "F"), ("lastmodifieddate", "2026-03-01T08:30:00Z")];
    account.state().tables.insert("item", &item);
    site.night(1, "").exits(0).counts("created 1");
    assert_eq!(site.sql("SELECT itemid, changed FROM items"), ["A-1|2026-03-01T08:30:00Z"]);
}

pub fn netsuite_children(job: &Table) {
    let (account, site) = netsuite(job, "target");
    account.state().tables.execute("CREATE TABLE pricelevel (id, name); INSERT INTO pricelevel VALUES (5, 'Online')");
    site.write("products.json", r#"[{"sku": "A-1", "prices": [{"level": "Online", "amount": 10.50}]}]"#);
    site.night(1, "").exits(0).counts("created 1");
    assert_eq!(account.state().prices[&1], [r#"{"priceLevel":{"id":"5"},"price":10.50}"#]);
}

pub fn odata_children(job: &Table) {
    let plants = [("ID", "Int64"), ("Product", "Int64"), ("Plant", "String"), ("LeadDays", "Int32")];
    let products = Set::new("Products", 1, &[("ID", "Int64"), ("MaterialNumber", "String")]);
    let app = OData::start(App::new(vec![products, Set::new("ProductPlants", 1, &plants)]));
    let site = site(job, "target", app.server.url(ROOT)).env("MENDIX_PASSWORD", SECRET);
    site.write("products.json", r#"[{"MaterialNumber": "M-1", "plants": [{"plant": "1000", "lead_days": 14}]}]"#);
    site.night(1, "").exits(0).counts("created 1");
    assert_eq!(app.state().tables.find("ProductPlants", "Product = '1' AND LeadDays = '14'").len(), 1);
}

pub fn rest_children(job: &Table, page: &Page) {
    let api = Server::scripted([Reply::status(204)]);
    let site = site(job, "target", api.url("/v2"));
    site.write("orders.json", r#"[{"number": "7", "tags": ["gift"], "lines": [{"sku": "A-1", "price": 10.50}]}]"#);
    site.night(1, "").exits(0).counts("created 1");
    let sent = api.requests()[0].text().to_owned();
    assert!(page.text.contains(&sent), "the page does not say {sent}");
}
