//! `[target.log]`: the runs and the errors, inside the target.

use bydawn_testkit::fake::{Fault, SECRET};
use bydawn_testkit::http::{Reply, Server};
use bydawn_testkit::odata::{App, OData, ROOT, Set};
use bydawn_testkit::salesforce::Salesforce;

use crate::crashes::crashes_at;
use crate::one_table::{Job, OneTable, PLAIN, csv};
use crate::site::{Site, night};

const LOG: &str = "[target.log]\nruns = { to = 'runs', create = true }\nerrors = { to = 'errors', create = true }";
const LOGGED: Job<'static> = Job { fields: "id = {}\nv.type = 'integer'", more: LOG, ..PLAIN };

fn runs(site: &OneTable) -> Vec<String> {
    site.sql("SELECT run, as_of, status, created, invalid FROM runs ORDER BY run")
}

fn errors(site: &OneTable) -> Vec<String> {
    site.sql("SELECT key, nights, CASE WHEN open THEN 'open' ELSE 'closed' END FROM errors ORDER BY key")
}

fn follows_the_queue(site: &OneTable) {
    site.sync(1, &csv("id,v A,x B,y C,1 D,1 E,1")).exits(0);
    assert_eq!(errors(site), ["A|1|open", "B|1|open"]);
    site.sync(2, &csv("id,v A,x B,z C,1 D,1 E,1")).exits(0);
    site.sync(3, &csv("id,v A,1 B,z C,1 D,1 E,1")).exits(0);
    assert_eq!(errors(site), ["A|2|closed", "B|3|open"]);
    site.bydawn("undo job.toml --yes").exits(0);
    assert_eq!(errors(site), ["A|2|open", "B|2|open"]);
    assert_eq!(site.sql("SELECT run FROM runs WHERE undone"), ["3"]);

    site.bydawn("dismiss job.toml B --reason known").exits(0);
    std::fs::remove_file(site.path("feed.csv")).unwrap();
    site.night(4, "").exits(1).alerts(&["failed"]);
    assert_eq!(errors(site), ["A|2|open", "B|2|closed"]);
    let complete = ["1|2027-01-01|complete|3|2", "2|2027-01-02|complete|0|2", "3|2027-01-03|complete|1|1"];
    assert_eq!(runs(site), [&complete[..], &["4|2027-01-04|failed|0|0"]].concat());
}

#[test]
fn sqlite_follows_the_queue() {
    follows_the_queue(&LOGGED.in_sqlite());
}

#[test]
#[ignore = "needs PostgreSQL"]
fn postgres_follows_the_queue() {
    follows_the_queue(&LOGGED.in_postgres());
}

#[test]
fn a_log_that_cannot_be_written_is_an_alert_and_the_next_run_catches_up() {
    let site = LOGGED.in_sqlite();
    site.sync(1, &csv("id,v A,1 B,1 C,1")).exits(0);
    site.sql("CREATE TRIGGER closed BEFORE INSERT ON errors BEGIN SELECT raise(ABORT, 'no entry'); END");
    site.sync(2, &csv("id,v A,x B,2 C,1")).exits(3).completes().alerts(&["log_failed"]).says("no entry");
    assert_eq!(site.rows("id, v"), ["A|1", "B|2", "C|1"]);
    assert_eq!(site.runs()[0]["alerts"][0]["kind"], "log_failed");

    site.sql("DROP TRIGGER closed");
    site.sync(3, &csv("id,v A,1 B,2 C,1")).exits(0);
    assert_eq!(errors(&site), ["A|1|closed"]);
    assert_eq!(site.sql("SELECT run FROM runs WHERE alerts = 'log_failed'"), ["2"]);

    site.sql("DROP TABLE runs");
    site.night(4, "").exits(0);
    assert_eq!(runs(&site).len(), 4);
}

#[test]
fn a_kill_loses_no_row_and_a_killed_run_is_logged_too() {
    let site = LOGGED.in_sqlite();
    site.send(1, &csv("id,v A,x B,1 C,1"));
    assert!(crashes_at(&site, &night(1, ""), "log written:2"));
    site.send(2, &csv("id,v A,x B,2 C,1"));
    assert!(crashes_at(&site, &night(2, ""), "target written:1"));
    site.sync(3, &csv("id,v A,1 B,2 C,1")).exits(0);
    assert_eq!(errors(&site).len(), 1);
    assert!(errors(&site)[0].ends_with("closed"));
    let states = site.sql("SELECT status, ended_at IS NULL FROM runs ORDER BY run");
    assert_eq!(states, ["complete|0", "incomplete|1", "complete|0"]);
}

#[test]
fn old_rows_follow_the_retention_and_other_jobs_rows_stay() {
    let more = format!("{LOG}\n[retention]\nhistory = '2d'");
    for (setting, kept) in [("", "4"), (", delete_old = false", "1")] {
        let site = Job { more: &more.replace("true }", &format!("true{setting} }}")), ..LOGGED }.in_sqlite();
        site.sync(1, &csv("id,v A,x B,y C,1 D,1 E,1")).exits(0);
        site.sql("INSERT INTO runs (job, run) VALUES ('other', 1)");
        (2..=5).for_each(|day| drop(site.sync(day, &csv("id,v A,1 B,y C,1 D,1 E,1")).exits(0)));
        assert_eq!(site.sql("SELECT min(run) FROM runs GROUP BY job ORDER BY job"), [kept, "1"]);
        let all = ["A|1|closed", "B|5|open"];
        assert_eq!(errors(&site), &all[usize::from(setting.is_empty())..]);
    }
}

#[test]
fn only_the_fields_that_the_job_reads_go_into_the_target() {
    let site = LOGGED.in_sqlite();
    site.sync(1, &csv("id,v,salary A,x,secret B,1,secret C,1,secret")).exits(0);
    let row = site.sql("SELECT * FROM errors").concat();
    assert!(row.contains("not_integer") && !row.contains("secret"), "{row}");
}

#[test]
fn check_names_what_is_wrong_with_a_log() {
    let cases = [
        ("runs = { to = 'runs', fields = ['statos'] }", 2, "did you mean `status`?"),
        ("runs = { to = 'runs', fields = { job = 'status' } }", 2, "`job` would be written twice"),
        ("errors = { to = 't' }", 2, "a place of its own"),
        ("errors = { to = 'errors', timezone = 'Mars' }", 2, "expected a time zone"),
        ("errors = { to = 'errors' }", 1, "has no table `errors`"),
    ];
    for (log, code, message) in cases {
        let site = Job { more: &format!("[target.log]\n{log}"), ..PLAIN }.in_sqlite();
        site.send(1, &csv("id,v A,1"));
        site.sql("CREATE TABLE other (id)");
        site.bydawn("check job.toml").exits(code).says(message);
    }
}

fn site(target: &str) -> Site {
    let intake = "item.key = 'id'\nsource = { type = 'file', path = 'feed.csv' }\n\
                  fields = { id = {}, v.type = 'integer' }\n[target]\nretry.backoff = '1ms'";
    let site = Site::new(&format!("{intake}\n{target}")).env("SECRET", SECRET);
    site.write("feed.csv", csv(&format!("id,v A,{} B,1 C,1", "x".repeat(300))));
    site
}

#[test]
fn an_odata_app_gets_as_much_of_a_text_as_it_keeps_and_no_row_twice() {
    let errors = [("Job", "String"), ("Entry", "String"), ("Item", "String"), ("Open", "Boolean")];
    let sets = vec![Set::new("Items", 1, &[("id", "String"), ("v", "Int32")]), Set::new("Errors", 2, &errors)];
    let app = OData::start(App::new(sets));
    let site = site(&format!(
        "type = 'odata'\nurl = '{}'\nauth = {{ type = 'basic', user = 'sync', password = '${{SECRET}}' }}\n\
         write = [{{ to = 'Items' }}]\n\
         log.errors = {{ to = 'Errors', fields = {{ Job = 'job', Entry = 'entry', Item = 'key', Open = 'open' }} }}",
        app.server.url(ROOT)
    ));
    site.write("feed.csv", csv(&format!("id,v {},x B,1 C,1", "k".repeat(300))));
    app.fault("POST", "Errors", 1, Fault::LoseReply);
    site.night(1, "").exits(0);
    let shown = format!("Item = '{}…' AND Open = 'true'", "k".repeat(199));
    assert_eq!(app.state().tables.find("Errors", &shown).len(), 1);

    let writes = || app.calls("POST", "Errors").len() + app.calls("PATCH", "Errors").len();
    let before = writes();
    site.night(2, "").exits(0);
    assert_eq!((writes(), app.state().tables.rows("Errors").len()), (before, 1));
}

#[test]
fn salesforce_takes_the_key_in_one_field() {
    let org = Salesforce::start(Default::default());
    let site = site(&format!(
        "type = 'salesforce'\nurl = '{}'\npoll = '1ms'\n\
         auth = {{ type = 'client_credentials', client_id = 'sync', client_secret = '${{SECRET}}' }}\n\
         write = [{{ to = 'Opportunity', fields = {{ External_Id__c = 'id', Amount = 'v' }} }}]\n\
         log.runs = {{ to = 'Account', fields = {{ Name = 'status' }} }}",
        org.server.url("")
    ));
    site.bydawn("check job.toml --offline").exits(2).says("send its column `id`");
    site.replace("job.toml", "Name =", "Ext__c = 'id', Name =");
    site.night(1, "").exits(0);
    assert_eq!(org.state().tables.find("Account", "Ext__c = 'job-1' AND Name = 'complete'").len(), 1);
}

#[test]
fn a_rest_api_gets_each_row_at_its_address() {
    let api = Server::start(|_| Reply::status(204));
    let site = site(&format!(
        "type = 'http'\nurl = '{}'\nwrite = [{{ to = 'items/{{{{id}}}}' }}]\n\
         log.runs = {{ to = 'runs/{{{{job}}}}/{{{{run}}}}', fields = ['status', 'invalid'] }}",
        api.url("")
    ));
    site.night(1, "").exits(0);
    let last = api.requests().pop().unwrap();
    assert_eq!((last.path(), last.text()), ("/runs/job/1", r#"{"job":"job","run":1,"status":"complete","invalid":1}"#));
}

#[test]
fn a_target_of_files_gets_its_log_as_files() {
    let site = site(
        "type = 'file'\npath = 'out'\nwrite = [{ to = 'items.csv' }]\n\
         log.runs = { to = 'runs.csv', fields = ['status', 'invalid'] }\n\
         log.errors = { to = 'errors.jsonl', fields = ['key', 'open'] }",
    );
    site.night(1, "").exits(0);
    site.write("feed.csv", csv("id,v A,1 B,1 C,1"));
    site.night(2, "").exits(0);
    assert_eq!(site.read("out/runs.csv"), csv("job,run,status,invalid job,1,complete,1 job,2,complete,0"));
    assert!(site.read("out/errors.jsonl").ends_with("\"key\":\"A\",\"open\":false}\n"));
}

#[test]
#[ignore = "needs MariaDB"]
fn mysql_gets_both_tables_made() {
    let server = bydawn_testkit::mysql::Mysql::start();
    let site = site(&format!("type = 'sql'\nurl = '{}'\nwrite = [{{ to = 't', create = true }}]\n{LOG}", server.url()));
    site.night(1, "").exits(0);
    site.write("feed.csv", csv("id,v A,1 B,1 C,1"));
    site.night(2, "").exits(0);
    assert_eq!(server.sql("SELECT run, `read`, invalid FROM runs ORDER BY run"), ["1|3|1", "2|3|0"]);
    assert_eq!(server.sql("SELECT `key`, open FROM errors"), ["A|0"]);
}
