//! A JSON file into Salesforce.

use bydawn_testkit::fake::{Fault, SECRET};
use bydawn_testkit::salesforce::{Ending, Salesforce};
use serde_json::json;

use crate::crashes::crashes_at;
use crate::site::{Site, night};

const JOB: &str = r#"
[item]
key = ["External_Id__c"]

[source]
type = "file"
path = "opportunities.json"

[target]
type = "salesforce"
url = "${SF_URL}"
auth = { type = "client_credentials", client_id = "sync", client_secret = "${SF_SECRET}" }
batch_size = 10
poll = "1ms"
retry = { attempts = 4, backoff = "1ms" }

[[target.write]]
to = "Opportunity"

[fields]
External_Id__c = "id"
Amount = { from = "amount", type = "decimal", thousands = ",", required = true }
CloseDate = { from = "closeDate", type = "date", formats = ["iso", "dd/MM/yyyy"], required = true }
Description = "notes"
"#;

/// Forty sound records in the feed's several spellings, and three whose values would have to be guessed or rounded.
fn site() -> (Site, Salesforce) {
    let org = Salesforce::start(Default::default());
    let site = Site::new(JOB).env("SF_URL", &org.server.url("")).env("SF_SECRET", SECRET);
    let sound = (0..40).map(|n| match n % 2 {
        0 => json!({ "id": format!("O-{n}"), "amount": "1,234.25", "closeDate": "01/03/2027", "notes": "" }),
        _ => json!({ "id": format!("O-{n}"), "amount": 1234.25, "closeDate": "2027-03-01T23:30:00-08:00" }),
    });
    let bad = [("1.234,50", ""), ("1.005", ""), ("1", "#N/A")].into_iter().zip(1..).map(|((amount, notes), n)| {
        json!({ "id": format!("BAD-{n}"), "amount": amount, "closeDate": "2027-03-01", "notes": notes })
    });
    site.write("opportunities.json", json!(sound.chain(bad).collect::<Vec<_>>()).to_string());
    (site, org)
}

#[track_caller]
fn holds_every_sound_record(org: &Salesforce) {
    let tables = &org.state().tables;
    let right = tables.find("Opportunity", "Amount = '1234.25' AND CloseDate = '2027-03-01' AND Description IS NULL");
    assert_eq!((right.len(), tables.rows("Opportunity").len()), (40, 40));
}

#[test]
fn locks_failed_jobs_lost_replies_and_logouts_cost_no_record() {
    let (site, org) = site();
    let mut state = org.state();
    state.tables.insert("Opportunity", &[("External_Id__c", "O-1"), ("Description", "stale")]);
    state.row_errors.insert("O-5".into(), vec!["UNABLE_TO_LOCK_ROW:try again:--".into()]);
    state.row_errors.insert("O-17".into(), vec!["FIELD_CUSTOM_VALIDATION_EXCEPTION:ask finance:Amount --".into()]);
    state.endings.insert(2, Ending::Failed("InternalServerError", 3));
    drop(state);
    org.fault("PATCH", "jobs", 4, Fault::LoseReply);

    let summary = site.night(1, "").exits(0).counts("created 38, updated 1, invalid 3, failed 1").json();
    assert_eq!(summary["target_calls"], org.server.requests().len());
    assert_eq!(
        site.errors("", &["key", "field"]),
        ["BAD-1|Amount", "BAD-2|Amount", "BAD-3|Description", "O-17|Amount"]
    );
    site.bydawn("errors job.toml").says("ask finance");
    assert!(org.state().jobs.iter().flat_map(|job| &job.upload).all(|upload| upload.lines().count() <= 11));

    org.state().rows_processed = 0;
    site.night(2, "").exits(0).counts("created 1, unchanged 39, invalid 3");
    assert_eq!(org.state().rows_processed, 1);
    holds_every_sound_record(&org);
}

#[test]
fn the_jobs_of_a_killed_run_are_collected_and_not_sent_again() {
    for point in ["submitted:2", "doubt noted:2", "target written:2"] {
        let (site, org) = site();
        assert!(crashes_at(&site, &night(1, ""), point));
        site.night(1, "").exits(0).counts("created 40, invalid 3");
        holds_every_sound_record(&org);
        assert_eq!(org.state().rows_processed, 40, "{point}");
        assert!(!org.state().jobs.iter().any(|job| job.state == "Open" && job.upload.is_some()), "{point}");
    }
}

#[test]
fn a_spent_quota_stops_the_run_resumably() {
    let (site, org) = site();
    org.state().quota = 20;
    assert_eq!(site.night(1, "").exits(1).says("REQUEST_LIMIT_EXCEEDED").count("failed"), 0);
    org.state().quota = usize::MAX;
    site.night(1, "").exits(0).counts("created 40, invalid 3");
    holds_every_sound_record(&org);
}

#[test]
fn an_unknown_field_is_refused_before_any_write() {
    let (site, org) = site();
    site.replace("job.toml", "Description", "Descripton");
    site.night(1, "").exits(1).says("Descripton").says("`Description`");
    assert!(org.state().jobs.is_empty());
}

#[test]
fn a_broken_array_fails_the_run_with_its_place() {
    let (site, _org) = site();
    site.replace("opportunities.json", r#"{"id":"O-30""#, "\n\n{id:\"O-30\"");
    site.night(1, "").exits(1).says("line 3, column 2");
}
