//! A live job gets another name, folder, address or server, and neither loses its rows nor takes another's.

use std::fs;
use std::path::Path;

use bydawn_testkit::postgres::Postgres;

use crate::manual::root;
use crate::shop::{Shop, Target};
use crate::site::{Site, run};

const JOB: &str = r#"
item = { key = "id" }
source = { type = "file", path = "feed.csv" }
fields = { id = {}, v = {} }

[target]
type = "sql"
url = "sqlite:shop.db"
write = [{ to = "t", create = true, deactivate = { field = "active", active = true, inactive = false } }]
"#;

fn feed(size: usize, value: &str) -> String {
    (0..size).fold("id,v\n".to_owned(), |text, id| format!("{text}{id},{value}\n"))
}

/// After a night of 20 rows.
fn live_site() -> Site {
    let site = Site::new(JOB);
    site.write("feed.csv", feed(20, "x"));
    site.night(1, "").exits(0).counts("created 20");
    site
}

fn rename(site: &Site, from: &str, to: &str) {
    fs::rename(site.path(from), site.path(to)).unwrap();
}

/// A job that takes its target from `--env-file`.
fn site_with_urls(urls: &[(&str, String)]) -> Site {
    let site = Site::new(&JOB.replace("sqlite:shop.db", "${URL}"));
    urls.iter().for_each(|(file, url)| site.write(file, format!("URL={url}\n")));
    site.write("feed.csv", feed(20, "x"));
    site
}

#[test]
fn a_renamed_job_is_refused_until_it_has_its_old_name() {
    let site = live_site();
    rename(&site, "job.toml", "products.toml");
    site.write("feed.csv", feed(19, "y"));
    for command in ["run", "plan"] {
        site.bydawn(&format!("{command} products.toml")).exits(2).says("name = \"job\"").says("--fresh");
    }
    for command in ["check", "check --offline"].iter().take(if site.path(".bydawn").exists() { 2 } else { 1 }) {
        site.bydawn(&format!("{command} products.toml")).exits(2).says("name = \"job\"");
    }
    assert_eq!(site.sql("SELECT count(*) FROM t WHERE v = 'x'"), ["20"]);
    site.write("products.toml", format!("name = \"job\"\n{JOB}"));
    site.bydawn("run products.toml --json --as-of 2027-01-02").exits(0).counts("updated 19, deactivated 1");
}

#[test]
fn fresh_is_needed_once_and_only_beside_a_ledger_for_the_same_tables() {
    let site = live_site();
    site.write("second.toml", JOB);
    site.bydawn("plan second.toml").exits(0);
    rename(&site, "job.toml", "other.toml");
    site.replace("other.toml", "to = \"t\"", "to = \"u\"");
    site.bydawn("run other.toml").exits(0);
    site.bydawn("run second.toml").exits(2);
    site.bydawn("run second.toml --fresh").exits(0);
    site.bydawn("run second.toml --json").exits(0).counts("unchanged 20");
}

#[test]
fn a_job_that_loses_its_name_is_refused() {
    let site = Site::new(&format!("name = \"shop\"\n{JOB}"));
    site.write("feed.csv", feed(20, "x"));
    site.night(1, "").exits(0);
    site.write("job.toml", JOB);
    site.night(2, "").exits(2).says("name = \"shop\"");
}

#[test]
fn a_job_that_gets_another_name_is_told_once_what_it_leaves_behind() {
    let site = live_site();
    site.write("job.toml", format!("name = \"shop\"\n{JOB}"));
    site.night(2, "").exits(0).says("has delivered to `t` under the name `job`");
    assert_eq!(site.night(3, "").exits(0).json()["notices"], serde_json::json!([]));
}

#[test]
fn two_files_of_one_name_do_not_share_a_state_but_a_moved_file_keeps_its_own() {
    let site = Site::empty();
    for folder in ["north", "south"] {
        site.write(&format!("{folder}/job.toml"), JOB.replace("shop.db", "../shop.db"));
        site.write(&format!("{folder}/feed.csv"), feed(20, folder));
    }
    site.bydawn("run north/job.toml --state state").exits(0);
    for command in ["run", "runs", "undo --yes", "check", "check --offline"] {
        site.bydawn(&format!("{command} south/job.toml --state state")).exits(2).says("north/job.toml").says("name =");
    }
    rename(&site, "north", "west");
    site.bydawn("run west/job.toml --state state --json").exits(0).counts("unchanged 20");
}

#[test]
fn a_file_that_moves_with_its_state_is_the_same_destination() {
    let site = Site::empty();
    site.write("before/job.toml", JOB);
    site.write("before/feed.csv", feed(20, "x"));
    site.bydawn("run before/job.toml --state before/state --as-of 2027-01-01").exits(0);
    rename(&site, "before", "after");
    site.bydawn("runs after/job.toml --state after/state").exits(0).says("20 created");
    site.write("after/feed.csv", feed(19, "x"));
    let night = site.bydawn("run after/job.toml --state after/state --as-of 2027-01-02 --json");
    night.exits(0).counts("unchanged 19, deactivated 1").says("after/shop.db");
}

#[test]
fn every_command_shows_the_destination_that_its_environment_names() {
    let site = site_with_urls(&[("prod.env", "sqlite:prod.db".into()), ("sandbox.env", "sqlite:sandbox.db".into())]);
    site.night(1, "--env-file prod.env").exits(0).says("prod.db");
    site.bydawn("runs job.toml --env-file sandbox.env").exits(0).says("none that reached");
    site.write("feed.csv", feed(20, "trial") + ",no key\n");
    site.bydawn("run job.toml --env-file sandbox.env").exits(0).says("Into sqlite:").says("sandbox.db");

    let runs = site.bydawn("runs job.toml --json --env-file prod.env").exits(0).says("prod.db").json();
    assert_eq!(runs.as_array().unwrap().len(), 1);
    assert_eq!(site.errors("--env-file prod.env", &["code"]).len(), 0);
    assert_eq!(site.errors("--env-file sandbox.env", &["code"]).len(), 1);
    let history = site.bydawn("explain job.toml 3 --json --env-file prod.env").exits(0).json();
    assert_eq!(history["rows"][0]["values"]["v"], "x");
    site.bydawn("runs job.toml").exits(0).says("sandbox.db");
}

#[test]
fn a_table_that_is_spelt_another_way_keeps_its_rows() {
    let site = live_site();
    for (night, (old, new)) in [("\"t\"", "\"main.T\""), ("\"main.T\"", "\"t\"")].into_iter().enumerate() {
        site.replace("job.toml", old, new);
        site.write("feed.csv", feed(19 - night, "x"));
        site.night(night as u32 + 2, "").exits(0).counts(&format!("unchanged {}, deactivated 1", 19 - night));
    }
}

#[test]
fn a_feed_of_changes_that_was_tried_on_another_table_still_delivers_to_the_first() {
    let job = JOB.replace("key = \"id\"", "key = \"id\", feed = \"changes\"").replace("feed.csv", "feed-*.csv");
    let site = Site::new(&job);
    site.write("feed-1.csv", "id,v\n1,a\n2,a\n,no key\n");
    site.night(1, "").exits(0);
    site.sql("UPDATE t SET v = 'by hand' WHERE id = '2'");
    site.write("feed-2.csv", "id,v\n1,b\n");
    site.write("job.toml", job.replace("\"t\"", "\"trial\""));
    site.night(2, "").exits(0).says("wait for the earlier ones stay there: 1");
    site.write("job.toml", job);
    assert_eq!(site.runs().iter().map(|run| &run["run"]).collect::<Vec<_>>(), ["1"]);
    site.night(2, "").exits(0).counts("updated 1, invalid 1");
    assert_eq!(site.sql("SELECT v FROM t ORDER BY id"), ["b", "by hand"]);
}

#[test]
fn a_plan_for_a_night_that_compares_lists_each_row_once() {
    let site = Site::empty();
    site.write("before/job.toml", JOB);
    site.write("before/feed.csv", feed(20, "x"));
    site.bydawn("run before/job.toml --state before/state").exits(0);
    rename(&site, "before", "after");
    let shop = rusqlite::Connection::open(site.path("after/shop.db")).unwrap();
    shop.execute_batch("UPDATE t SET v = 'other' WHERE id IN ('1', '2'); DELETE FROM t WHERE id = '3'").unwrap();
    site.write("after/feed.csv", feed(20, "x").replace("\n1,x", "\n1,new").replace("\n3,x", "\n3,new"));
    for command in ["plan", "run"] {
        let night = site.bydawn(&format!("{command} after/job.toml --state after/state --json"));
        night.exits(0).counts("created 1, updated 2, unchanged 18");
    }
}

#[test]
#[ignore = "needs PostgreSQL"]
fn another_users_table_is_another_destination() {
    let server = Postgres::start();
    let url = |user: &str| server.url().replace("sync@", &format!("{user}:s3cret@"));
    let site = site_with_urls(&[("trial.env", url("trial")), ("live.env", url("live"))]);
    for user in ["trial", "live"] {
        server.sql(&format!(
            "CREATE ROLE {user} LOGIN PASSWORD 's3cret'; CREATE SCHEMA AUTHORIZATION {user}; SET ROLE {user};
             CREATE TABLE t (id text PRIMARY KEY, v text, active boolean); INSERT INTO t VALUES ('own', '', true)"
        ));
        site.night(1, &format!("--env-file {user}.env")).exits(0).counts("created 20").says(&format!("({user}.t)"));
    }
    site.bydawn("undo job.toml --yes --env-file trial.env").exits(0).says("Run 1");
    assert_eq!(server.sql("SELECT (SELECT count(*) FROM trial.t), count(*) FROM live.t"), ["1|21"]);

    // The same address and user now lead to the other table.
    server.sql("ALTER ROLE trial SUPERUSER; ALTER ROLE trial SET search_path = live");
    site.bydawn("undo job.toml --yes --env-file trial.env").exits(2);
    assert_eq!(site.night(2, "--env-file trial.env").exits(0).counts("unchanged 20").json()["run"], "3");
}

#[test]
#[ignore = "needs PostgreSQL"]
fn another_address_of_one_server_keeps_the_ledger_and_compares_every_row_once() {
    let server = Postgres::start();
    server.sql("CREATE ROLE second LOGIN SUPERUSER PASSWORD 's3cret'");
    let site = site_with_urls(&[("a.env", server.url()), ("b.env", server.url().replace("sync@", "second:s3cret@"))]);
    site.night(1, "--env-file a.env").exits(0);
    server.sql("UPDATE t SET v = 'other' WHERE id = '1'; DELETE FROM t WHERE id = '2'");
    site.bydawn("verify job.toml --env-file b.env").exits(3);
    site.write("feed.csv", feed(19, "x"));
    let expected = "created 1, updated 1, unchanged 19, deactivated 1";
    site.bydawn("plan job.toml --json --as-of 2027-01-02 --env-file b.env").exits(0).counts(expected);
    site.night(2, "--env-file b.env").exits(0).counts(expected);
    assert_eq!(server.sql("SELECT count(*) FROM t WHERE v = 'x' AND active"), ["19"]);

    server.sql("UPDATE t SET v = 'by hand' WHERE id = '1'");
    site.night(3, "--env-file b.env").exits(0).counts("unchanged 19");
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_database_that_was_restored_gets_what_it_lacks_and_nothing_that_has_left_the_feed() {
    let server = Postgres::start();
    server.sql("CREATE DATABASE shop");
    let site = site_with_urls(&[("a.env", format!("{}shop", server.url().strip_suffix("postgres").unwrap()))]);
    site.replace("job.toml", ", deactivate = { field = \"active\", active = true, inactive = false }", "");
    site.night(1, "--env-file a.env").exits(0);
    server.sql("CREATE DATABASE backup TEMPLATE shop");
    site.write("feed.csv", feed(22, "x"));
    site.night(2, "--env-file a.env").exits(0).counts("created 2, unchanged 20");
    server.sql("DROP DATABASE shop WITH (FORCE)");
    server.sql("ALTER DATABASE backup RENAME TO shop");
    site.write("feed.csv", feed(21, "x"));
    site.night(3, "--env-file a.env").exits(0).counts("created 1, unchanged 21");
    site.bydawn("verify job.toml --env-file a.env").exits(3).says("t 21: the row is gone");
}

#[test]
fn a_refreshed_salesforce_sandbox_is_compared() {
    let shop = Shop::before_night_2(Target::salesforce());
    let Target::Salesforce(fake) = &shop.target else { unreachable!() };
    shop.in_target("DELETE FROM {table} WHERE {sku} = 'M-10'");
    fake.state().id = "00D000000000002EAA".into();
    shop.night(2, "").exits(0);
    shop.is_as_after(&[1, 2]);
}

#[test]
fn the_steps_of_the_manual_do_what_it_says() {
    let page = fs::read_to_string(root().join("docs/changing.md")).unwrap();
    let site = Site::empty();
    let binaries = Path::new(env!("CARGO_BIN_EXE_bydawn")).parent().unwrap();
    let follow = |block: usize| {
        let script = page.split("```sh\n").nth(block + 1).unwrap().split_once("```").unwrap().0;
        let mut shell = site.line(&["sh", "-ec", script], "");
        shell.env("PATH", format!("{}:{}", binaries.display(), std::env::var("PATH").unwrap()));
        run(shell).exits(0)
    };
    follow(0);
    let both = follow(1).says("sandbox.db").says("live.db");
    assert_eq!(both.stdout.matches(" created").count(), 3, "{both}");
    for moved in [follow(2), follow(3).says("store/live.db")] {
        assert!(moved.stdout.contains("unchanged") && !moved.stdout.contains("created"), "{moved}");
    }
    follow(4).says("updated");
    follow(5).says("unit_of_measure");
    site.bydawn("verify store/products.toml --env-file sandbox.env").exits(0);
}

#[test]
fn a_new_key_retires_the_old_rows_only_while_its_columns_stay() {
    let site = live_site();
    site.write("feed.csv", feed(20, "x").replace(",x", "a,x"));
    site.night(2, "").exits(3).counts("created 20").alerts(&["deactivation_blocked"]);
    site.bydawn("approve job.toml --yes --json").exits(0).counts("deactivated 20");

    site.replace("job.toml", "key = \"id\"", "key = [\"id\", \"v\"]");
    site.sql("CREATE UNIQUE INDEX by_both ON t (id, v)");
    site.write("feed.csv", feed(19, "x").replace(",x", "a,x"));
    assert_eq!(site.night(3, "").exits(0).count("deactivated"), 0);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_renamed_job_is_refused_on_a_shared_state() {
    let server = Postgres::start();
    let site = Site::new(JOB).env("BYDAWN_STATE", &server.url());
    site.write("feed.csv", feed(20, "x"));
    site.night(1, "").exits(0);
    rename(&site, "job.toml", "products.toml");
    site.bydawn("run products.toml").exits(2).says("name = \"job\"");
}
