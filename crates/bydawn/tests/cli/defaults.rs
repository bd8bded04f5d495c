//! What a job is kept from doing when it has no safety setting.

use std::io::{BufRead, BufReader};
use std::os::unix::fs::PermissionsExt;

use bydawn_testkit::http::{Reply, Server};
use bydawn_testkit::netsuite::NetSuite;
use bydawn_testkit::postgres::Postgres;
use serde_json::json;

use crate::site::Site;

const SOURCE: &str = "type = 'file', path = 'feed.csv'";
const TARGET: &str = "type = 'sql', url = 'sqlite:shop.db'";

/// A job with the fields `id` and `v`.
fn job(source: &str, target: &str, writes: &str) -> String {
    format!(
        "item = {{ key = 'id' }}\nfields = {{ id = {{}}, v = {{}} }}\nsource = {{ {source} }}\n\
         target = {{ {target}, write = [{writes}] }}\n"
    )
}

fn site_with(writes: &str) -> Site {
    let site = Site::new(&job(SOURCE, TARGET, writes));
    site.write("feed.csv", "id,v\n1,a\n2,b\n");
    site
}

#[test]
fn credentials_do_not_go_to_another_machine_in_plain_http() {
    let plain = "url = 'http://example.test/a'";
    let token = "auth = { type = 'bearer', token = 'hunter22' }";
    let oauth = "auth = { type = 'client_credentials', token_url = 'http://example.test', \
                 client_id = 'a', client_secret = 'hunter22' }";
    let key = "auth = { type = 'key', access_key_id = 'a', secret_access_key = 'hunter22' }";
    let home = "url = 'http://example.test'";
    let secret = "auth = { type = 'client_credentials', client_id = 'a', client_secret = 'hunter22' }";
    let certificate = "auth = { type = 'certificate', client_id = 'a', certificate_id = 'b', private_key = 'key.pem' }";
    let netsuite_write = "{ to = 'customrecord_t', mode = 'update' }";
    let account = NetSuite::start(Default::default());
    let from = |source: String| job(&format!("{source} ALLOW"), TARGET, "{ to = 't' }");
    for text in [
        from(format!("type = 'http', {plain}, {token}")),
        from(format!("type = 'http', {plain}, headers = {{ X-API-Key = 'hunter22' }}")),
        from("type = 'http', url = 'http://example.test/a?access_token=hunter22'".into()),
        from(format!("type = 'http', url = 'https://example.test/a', {oauth}")),
        from(format!(
            "type = 'soap', {plain}, request = 'a.xml', ws_security = {{ user = 'a', password = 'hunter22' }}"
        )),
        from(format!("type = 's3', url = 's3://b/a.csv', endpoint = 'http://example.test', {key}")),
        job(SOURCE, &format!("type = 'http', {plain}, {token} ALLOW"), "{ to = 't' }"),
        job(SOURCE, &format!("type = 'odata', {plain}, {token} ALLOW"), "{ to = 'T' }"),
        job(SOURCE, &format!("type = 'salesforce', {home}, {secret} ALLOW"), "{ to = 'T__c' }"),
        job(SOURCE, &format!("type = 'netsuite', account = '1', {home}, {certificate} ALLOW"), netsuite_write),
        job(SOURCE, TARGET, "{ to = 't' }") + &format!("notify = [{{ type = 'slack', {plain} ALLOW }}]"),
    ] {
        let site = Site::new(&text.replace("ALLOW", ""));
        site.write("a.xml", "<list/>");
        account.state().write_key(&site.path("key.pem"));
        site.bydawn("check job.toml --offline").exits(2).says("add `allow_plain_http = true`");
        for harmless in [
            text.replace("ALLOW", ", allow_plain_http = true"),
            text.replace("ALLOW", "").replace("example.test", "localhost"),
        ] {
            site.write("job.toml", harmless);
            site.bydawn("check job.toml --offline").exits(0);
        }
    }
    let open = "type = 'http', url = 'http://example.test/a?keyword=x', headers = { Accept-Language = 'en' }";
    Site::new(&job(open, TARGET, "{ to = 't' }")).bydawn("check job.toml --offline").exits(0);
}

fn console_link(site: &Site) -> String {
    let mut serve = site.start("serve . --listen 127.0.0.1:0");
    let line = BufReader::new(serve.child().stdout.take().unwrap()).lines().next().unwrap().unwrap();
    line.split_once("/login").unwrap().1.to_owned()
}

#[test]
fn the_consoles_token_is_given_or_made_once_and_kept_private() {
    let site = site_with("{ to = 't' }").env("BYDAWN_STATE", "").env("BYDAWN_TOKEN", "");
    let link = console_link(&site);
    assert_eq!(link, format!("?token={}", site.read(".bydawn/.console-token").trim()));
    assert_eq!(console_link(&site), link);
    assert_eq!(site.path(".bydawn/.console-token").metadata().unwrap().permissions().mode() & 0o077, 0);
    let site = site.env("BYDAWN_TOKEN", "0123456789abcdef");
    assert_eq!(console_link(&site), "?token=0123456789abcdef");
    site.env("BYDAWN_TOKEN", "short").bydawn("serve . --listen 127.0.0.1:0").exits(2).says("at least 16");
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_shared_state_keeps_the_consoles_token() {
    let server = Postgres::start();
    let site = site_with("{ to = 't' }").env("BYDAWN_STATE", &server.url()).env("BYDAWN_TOKEN", "");
    let link = console_link(&site);
    assert_eq!(link, format!("?token={}", server.sql("SELECT token FROM bydawn.console")[0]));
    assert_eq!(console_link(&site), link);
}

#[test]
fn a_200_that_reports_a_failure_is_a_refusal() {
    let api = Server::start(|request| match request.path() {
        "/1" => Reply::json(200, &json!({ "success": false, "message": "no price" })),
        "/2" => Reply::json(200, &json!({ "errors": [{ "message": "no name" }] })),
        "/4" => Reply::json(200, &json!({ "Success": "False" })),
        "/5" => Reply::json(200, &json!({ "Errors": ["no unit"] })),
        _ => Reply::json(200, &json!({ "success": true, "errors": [], "data": { "success": false } })),
    });
    let site = Site::new(&job(SOURCE, &format!("type = 'http', url = '{}'", api.url("/")), "{ to = '{{id}}' }"));
    site.write("feed.csv", "id,v\n1,a\n2,b\n3,c\n4,d\n5,e\n");
    site.night(1, "").counts("created 1, failed 4");
    let errors = site.errors("", &["key", "message"]);
    assert!(errors[0].contains("no price") && errors[1].contains("no name"), "{errors:?}");
}

#[test]
fn a_closed_pipe_changes_neither_the_work_nor_the_exit_code() {
    let site = site_with("{ to = 't', create = true }");
    let unread = |arguments| {
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        site.command(arguments).stdout(writer).output().unwrap().status.code().unwrap()
    };
    assert_eq!(unread("run job.toml"), 0);
    site.sql("UPDATE t SET v = 'edited' WHERE id = '1'");
    assert_eq!(unread("verify job.toml"), 3);
    assert_eq!(unread("verify job.toml --repair"), 0);
    assert_eq!(site.sql("SELECT v FROM t ORDER BY id"), ["a", "b"]);
    site.sql("ALTER TABLE t DROP COLUMN v");
    assert_eq!(unread("check job.toml"), 1);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_column_without_a_zone_gets_the_wall_times_of_the_writes_zone() {
    let server = Postgres::start();
    server.sql("CREATE TABLE t (id timestamp PRIMARY KEY, v timestamp, active boolean)");
    server.sql("INSERT INTO t VALUES ('2020-06-01 12:00', NULL, true)");
    let write = "{ to = 't', deactivate = { field = 'active', active = true, inactive = false, \
                 scope = 'all', at_most = '100%' } }";
    let text = job(SOURCE, &format!("type = 'sql', url = '{}'", server.url()), write);
    let site = Site::new(&format!("timezone = 'Europe/Berlin'\n{}", text.replace("{}", "{ type = 'datetime' }")));
    site.write(
        "feed.csv",
        "id,v\n2027-01-10 00:30:00,2027-07-10T12:00:00Z\n2027-07-10 00:30:00,2027-10-31T01:30:00Z\n",
    );
    site.night(1, "").exits(1).says("keeps no time zone");

    site.replace("job.toml", "to = 't'", "to = 't', timezone = 'Europe/Berlin'");
    site.night(1, "").counts("created 2, deactivated 1");
    let active = || server.sql("SELECT id || ' ' || coalesce(v::text, '-') FROM t WHERE active ORDER BY id");
    assert_eq!(active(), ["2027-01-10 00:30:00 2027-07-10 14:00:00", "2027-07-10 00:30:00 2027-10-31 02:30:00"]);
    site.bydawn("verify job.toml").exits(0);
    site.bydawn("undo job.toml --yes").exits(0);
    assert_eq!(active(), ["2020-06-01 12:00:00 -"]);
}

#[test]
fn scope_all_spares_the_rows_of_another_constant() {
    spares_the_rows_of_another_firm("value = 'DE'");
    spares_the_rows_of_another_firm("expr = \"'de'\", case = 'upper'");
}

fn spares_the_rows_of_another_firm(constant: &str) {
    let site = site_with(
        "{ to = 't', deactivate = { field = 'active', active = 1, inactive = 0, scope = 'all', at_most = '100%' } }",
    );
    site.replace("job.toml", "key = 'id'", "key = ['firm', 'id']");
    site.replace("job.toml", "v = {}", &format!("v = {{}}, firm = {{ {constant} }}"));
    site.sql("CREATE TABLE t (firm TEXT COLLATE NOCASE, id TEXT, v TEXT, active INT, PRIMARY KEY (firm, id))");
    site.sql("INSERT INTO t VALUES ('de', 'stray', 'x', 1), ('FR', 'stray', 'x', 1)");
    site.night(1, "").counts("created 2, deactivated 1");
    assert_eq!(site.sql("SELECT firm FROM t WHERE NOT active"), ["de"]);
}

#[test]
fn a_write_may_not_set_the_rest_of_a_longer_unique_key() {
    let site = site_with("{ to = 't' }");
    site.sql("CREATE TABLE t (id TEXT, v TEXT, UNIQUE (id, v))");
    site.night(1, "").exits(1).says("unique only together with `v`");
    site.sql("CREATE UNIQUE INDEX by_id ON t (id)");
    site.night(1, "").counts("created 2");
}

#[test]
fn check_notes_an_unfilled_column_and_a_filter_beside_deactivation() {
    let site = site_with("{ to = 't', deactivate = { field = 'active', active = 1, inactive = 0 } }");
    site.write("job.toml", site.read("job.toml") + "rules = { filter = \"v != 'a'\" }\n");
    site.sql(
        "CREATE TABLE t (serial INTEGER NOT NULL PRIMARY KEY, id TEXT UNIQUE, v TEXT, active INT NOT NULL,
         tax TEXT NOT NULL, unit TEXT NOT NULL DEFAULT 'EA')",
    );
    let said = site.bydawn("check job.toml").exits(0).says("`tax`").says("stays active").stdout;
    assert_eq!(said.matches("NOT NULL").count(), 1, "{said}");
}

#[test]
fn two_writes_into_one_column_and_a_broken_path_are_mistakes() {
    let site = site_with("{ to = 't', fields = { title = 'v' } }, { to = 'T', fields = { title = 'w' } }");
    site.replace("job.toml", "v = {}", "v = {}, w = 'Text[@lang'");
    site.bydawn("check job.toml --offline").exits(2).says("also sets `title`");
    site.replace("job.toml", "title = 'w'", "name = 'w'");
    site.bydawn("check job.toml --offline").exits(0);
    site.replace("job.toml", "feed.csv' }", "feed.xml' }\nformat = { records = 'a/b' }");
    site.bydawn("check job.toml --offline").exits(2).says("fields.w");
}

#[test]
fn the_summary_names_an_exported_variable_that_overrides_the_env_file() {
    let site = site_with("{ to = '${TABLE}', create = true }").env("TABLE", "trial").env("SAME", "x");
    site.write("live.env", "TABLE=live\nSAME=x\n");
    let summary = site.bydawn("run job.toml --env-file live.env").exits(0).stdout;
    assert!(summary.contains("overrides --env-file live.env for TABLE\n"), "{summary}");
    for command in ["plan", "run"] {
        let summary = site.bydawn(&format!("{command} job.toml --env-file live.env --json")).exits(0).json();
        assert_eq!(summary["notices"], json!(["the environment overrides --env-file live.env for TABLE"]));
    }
}

#[test]
fn explain_names_skip_if_also_for_an_item_that_was_delivered_before() {
    let site = site_with("{ to = 't', skip_if = { closed = 1 } }");
    site.sql("CREATE TABLE t (id TEXT PRIMARY KEY, v TEXT, closed INT)");
    site.night(1, "").counts("created 2");
    site.sql("UPDATE t SET closed = 1 WHERE id = '1'");
    site.write("feed.csv", "id,v,unread\n1,new,x\n2,b,x\n");
    site.night(2, "").counts("unchanged 1, skipped 1");
    let skipped = |key| site.bydawn(&format!("explain job.toml {key} --json")).json()["records"][0]["skipped"].clone();
    assert_eq!((skipped(1), skipped(2)), (json!("`skip_if` held for its row in the target"), json!(null)));
}
