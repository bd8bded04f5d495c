//! Whole nights under the rules of Salesforce, NetSuite and SAP Gateway, against their strict fakes.

use bydawn_testkit::fake::{SECRET, Tables};
use bydawn_testkit::netsuite::{Account, COPY, NetSuite};
use bydawn_testkit::odata::{App, OData, ROOT};
use bydawn_testkit::salesforce::{Org, Salesforce};

use crate::site::Site;

/// A job from `feed.csv`, keyed by its column `id`. `columns` pairs the target's names with the feed's.
pub fn site(target: &str, to: &str, columns: &[(&str, &str)]) -> Site {
    let field = |name: &str| if name == "flag" { "flag.type = 'boolean'".into() } else { format!("{name} = {{}}") };
    let fields: Vec<_> = columns.iter().map(|(_, name)| field(name)).collect();
    let written: Vec<_> = columns.iter().map(|(theirs, ours)| format!("'{theirs}' = '{ours}'")).collect();
    Site::new(&format!(
        "item.key = 'id'\nsource = {{ type = 'file', path = 'feed.csv' }}\nfields = {{ {} }}\n\
         [target]\nretry.backoff = '1ms'\n{target}\n[[target.write]]\nto = '{to}'\nfields = {{ {} }}\n",
        fields.join(", "),
        written.join(", ")
    ))
}

pub fn salesforce(to: &str, columns: &[(&str, &str)]) -> (Salesforce, Site) {
    let org = Salesforce::start(Org::default());
    let auth = format!("auth = {{ type = 'client_credentials', client_id = 'sync', client_secret = '{SECRET}' }}");
    let site = site(&format!("type = 'salesforce'\nurl = '{}'\npoll = '1ms'\n{auth}", org.server.url("")), to, columns);
    (org, site)
}

pub fn netsuite(to: &str, columns: &[(&str, &str)]) -> (NetSuite, Site) {
    let account = NetSuite::start(Account::default());
    let auth =
        "auth = { type = 'certificate', client_id = 'sync', certificate_id = 'cert-1', private_key = 'key.pem' }";
    let site =
        site(&format!("type = 'netsuite'\naccount = '1'\nurl = '{}'\n{auth}", account.server.url("")), to, columns);
    account.state().write_key(&site.path("key.pem"));
    (account, site)
}

pub fn odata(to: &str, columns: &[(&str, &str)]) -> (OData, Site) {
    let app = OData::start(App::default());
    let auth = format!("auth = {{ type = 'basic', user = 'sync', password = '{SECRET}' }}");
    let site = site(&format!("type = 'odata'\nurl = '{}'\n{auth}", app.server.url(ROOT)), to, columns);
    (app, site)
}

/// One column of a query, with `-` for null.
pub fn column(tables: &Tables, query: &str) -> Vec<String> {
    let rows = tables.select(query).unwrap();
    rows.iter().map(|row| row.values().next().map_or("-".into(), String::clone)).collect()
}

#[test]
fn a_tree_lands_in_one_night_in_any_order_and_an_orphan_costs_only_itself() {
    // In one batch it is deeper than there are attempts. In small ones, children come before their parents' batches.
    for (depth, batch_size) in [(9, 100), (4, 2)] {
        let (org, site) = salesforce("Account", &[("Ext__c", "id"), ("Parent.Ext__c", "parent")]);
        site.replace("job.toml", "[target]\n", &format!("[target]\nbatch_size = {batch_size}\n"));
        let children: String = (1..depth).rev().map(|level| format!("L{level},L{}\n", level - 1)).collect();
        site.write("feed.csv", format!("id,parent\norphan,nobody\n{children}L0,\n"));
        site.night(1, "").counts(&format!("created {depth}, failed 1"));
        let parents = "SELECT p.Ext__c FROM Account c JOIN Account p ON p.Id = c.ParentId ORDER BY c.Ext__c";
        assert_eq!(
            column(&org.state().tables, parents),
            Vec::from_iter((0..depth - 1).map(|level| format!("L{level}")))
        );
        site.bydawn("errors job.toml --format csv").says("nobody not found");
    }
}

#[test]
fn a_field_that_is_set_once_holds_up_only_a_record_that_changes_it() {
    let (org, site) = salesforce("Opportunity", &[("External_Id__c", "id"), ("Name", "name"), ("Origin__c", "origin")]);
    site.write("feed.csv", "id,name,origin\nA,old,web\nB,old,web\n");
    site.night(1, "").exits(0).counts("created 2");
    site.write("feed.csv", "id,name,origin\nA,new,web\nB,new,fair\nC,new,fair\n");
    site.night(2, "").counts("created 1, updated 1, failed 1");
    let rows = column(&org.state().tables, "SELECT Name || ' ' || Origin__c FROM Opportunity ORDER BY External_Id__c");
    assert_eq!(rows, ["new web", "old web", "new fair"]);
    site.bydawn("errors job.toml --format csv").says("cannot be changed from `web` to `fair`");
}

#[test]
fn a_parent_of_several_types_is_set_moved_cleared_and_verified() {
    let columns = [("External_Id__c", "id"), ("Account:What.Ext__c", "account"), ("User:What.Ext__c", "user")];
    let (org, site) = salesforce("Opportunity", &columns);
    for object in ["Account", "User"] {
        org.state().tables.insert(object, &[("Ext__c", "P")]);
    }
    let parents =
        || column(&org.state().tables, "SELECT substr(WhatId, 1, 3) FROM Opportunity ORDER BY External_Id__c");
    site.write("feed.csv", "id,account,user\nA,P,\nB,,P\nC,,\nD,P,P\n");
    site.night(1, "").counts("created 3, failed 1");
    assert_eq!(parents(), ["006", "005", "-"]);
    site.write("feed.csv", "id,account,user\nA,,P\nB,,\nC,P,\n");
    site.night(2, "").exits(0).counts("updated 3");
    assert_eq!(parents(), ["005", "-", "006"]);
    site.bydawn("verify job.toml").exits(0);
}

#[test]
fn salesforces_own_form_of_a_value_is_no_drift_and_an_edit_still_is() {
    let own_forms = [("Email__c", "mail"), ("Tiers__c", "tiers"), ("AccountId", "account"), ("IsPrivate", "flag")];
    let (org, site) =
        salesforce("Opportunity", &[&[("External_Id__c", "id"), ("Owner.Ext__c", "owner")], &own_forms[..]].concat());
    for user in ["DEFAULT", "KIM"] {
        org.state().tables.insert("User", &[("Ext__c", user)]);
    }
    site.write(
        "feed.csv",
        "id,owner,mail,tiers,account,flag\nA,,Sales@Example.com,Gold;Tin,006000000000007,\nB,kim,,,,true\n",
    );
    site.bydawn("check job.toml").exits(0).says("`Owner.Ext__c` cannot be null");
    site.night(1, "").exits(0).counts("created 2");
    site.bydawn("verify job.toml").exits(0);
    org.state().tables.execute(
        "UPDATE Opportunity SET Email__c = 'help@example.com', Tiers__c = 'Gold', AccountId = '006000000000008AAA', \
         IsPrivate = 'true', OwnerId = '005000000000001AAA'",
    );
    let drift = site.bydawn("verify job.toml").exits(3);
    for edited in ["sales@example.com", "gold;tin", "006000000000007", "isprivate", "kim"] {
        assert!(drift.stdout.to_lowercase().contains(edited), "{edited}{drift}");
    }
}

#[test]
fn a_multi_select_is_replaced_and_compared_as_a_set_and_a_sublist_is_refused() {
    let (account, site) = netsuite("inventoryItem", &[("custitem_pim_id", "id"), ("subsidiary", "ids")]);
    site.write("feed.csv", "id,ids\nA,\"2,5\"\nB,Europe\n");
    site.night(1, "").counts("created 1, invalid 1");
    site.bydawn("verify job.toml").exits(0);
    site.write("feed.csv", "id,ids\nA,7\n");
    site.night(2, "").exits(0).counts("updated 1");
    assert_eq!(column(&account.state().tables, "SELECT subsidiary FROM item"), ["7"]);
    account.state().tables.execute("UPDATE item SET subsidiary = '7, 8'");
    site.bydawn("verify job.toml").exits(3);
    site.replace("job.toml", "'subsidiary'", "'price'");
    site.bydawn("check job.toml").exits(1).says("`price` is a sublist");
}

#[test]
fn a_field_that_suiteql_calls_otherwise_is_verified_by_that_name_or_named() {
    let columns =
        [("custitem_pim_id", "id"), ("salesDescription", "text"), ("vendorName", "code"), ("isInactive", "flag")];
    let (account, site) = netsuite("inventoryItem", &columns);
    site.write("feed.csv", "id,text,code,flag\nA,A pump,V-1,\n");
    site.night(1, "").exits(0).counts("created 1");
    site.bydawn("verify job.toml").exits(0).says("`vendorName` of `inventoryItem` cannot be read back");
    account.state().tables.execute("UPDATE item SET description = 'edited text', vendorcode = 'edited code'");
    site.bydawn("verify job.toml").exits(3).says("edited text");
    site.replace("job.toml", "[[target.write]]\n", "[[target.write]]\ncolumns.vendorName = 'vendorcode'\n");
    site.bydawn("verify job.toml").exits(3).says("edited code");
}

#[test]
fn a_user_who_may_not_write_stops_the_run_early_and_loses_nothing() {
    let feed: String = (0..200).map(|n| format!("K{n},x\n")).collect();
    let (account, into_netsuite) = netsuite(COPY, &[("custrecord_pim_id", "id"), ("custrecord_name", "name")]);
    let app = OData::start(App::default());
    let auth = format!("auth = {{ type = 'basic', user = 'sync', password = '{SECRET}' }}");
    let target = format!("type = 'odata'\nurl = '{}'\n{auth}", app.server.url(ROOT));
    let into_odata = site(&target, "Products", &[("material_number", "id"), ("description", "name")]);
    let permit = |may_write| {
        account.state().may_edit = may_write;
        app.state().may_write = may_write;
    };
    permit(false);
    for (site, reason) in
        [(&into_netsuite, "higher level of the permission"), (&into_odata, "No authorization to write")]
    {
        site.write("feed.csv", format!("id,name\n{feed}"));
        site.night(1, "").exits(1).says(reason).says("forbidden_limit");
    }
    assert!(account.calls("PUT", "record").len() < 50 && app.calls("POST", "Products").len() < 50);
    permit(true);
    for site in [into_netsuite, into_odata] {
        site.night(1, "").exits(0).counts("created 200");
    }
}
