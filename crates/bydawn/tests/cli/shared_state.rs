//! What is particular to a ledger in PostgreSQL. `scripts/test` also runs other modules on one.

use bydawn_testkit::postgres::Postgres;
use bydawn_testkit::sap::Fault;

use crate::shop::{NIGHT_1, Product, Shop, Target, catalogue};
use crate::site::{Running, night};

fn stalled_on_page_2(shop: &Shop) -> Running {
    shop.sap.fail(2, &[Fault::Stall]);
    shop.start(&night(1, "")).until(|| shop.sap.take_pages_asked().contains(&2))
}

#[test]
fn a_state_that_cannot_be_is_refused_by_name() {
    let shop = Shop::new(Target::Sqlite);
    let refused = |options: &str, words: &str| {
        let outcome = shop.night(1, options).exits(2).says(words);
        assert!(!outcome.stderr.contains("hunter22"), "{outcome}");
    };
    refused("--state mysql://sync:hunter22@127.0.0.1/state", "or at `postgres://user@host/database`");
    refused("--state postgres://sync:hunter22@/state", "the state's URL");
    refused("--state kept --parts s3://bucket", "a folder keeps its own");
    refused("--state postgres://sync@127.0.0.1/state --parts s3://key:hunter22@bucket", "only a bucket's name");
    for mistyped in ["postgres:/sync:hunter22@127.0.0.1/state", "password=hunter22", "jdbc:postgresql:state"] {
        refused(&format!("--state {mistyped}"), "or at `postgres://user@host/database`");
    }
    refused("--state postgres://sync@127.0.0.1/state --parts s3:/bucket", "such as `s3://bucket/path`");
    assert!(!shop.path("mysql:").exists() && !shop.path("kept").exists());
}

#[test]
#[ignore = "needs PostgreSQL"]
fn reading_creates_nothing_and_the_place_of_the_parts_is_needed_only_once() {
    let state = Postgres::start();
    let mut shop = Shop::new(Target::Sqlite).shared_on(&state);
    shop.site = shop.site.env("BYDAWN_PARTS", "");
    assert!(shop.runs().is_empty());
    shop.bydawn("plan job.toml").exits(0);
    shop.night(1, "").exits(2).says("--parts");
    assert_eq!(state.sql("SELECT count(*) FROM pg_namespace WHERE nspname LIKE 'bydawn%'"), ["0"]);
    shop.bydawn("check job.toml").exits(1).says("FAILED state postgres://");
    shop.bydawn("check job.toml --parts elsewhere").exits(0).says("with the parts in");
    shop.night(1, "--parts elsewhere").exits(0).counts(NIGHT_1);
    shop.bydawn("explain job.toml M-07").exits(0).says("<Description>Pump 7");
    shop.night(1, "--replay 1").exits(0).counts("unchanged 58, invalid 2");
    assert!(!shop.path(".bydawn").exists());

    shop.night(1, "--parts mistyped").exits(2).says("elsewhere, and not in");
    std::fs::rename(shop.path("elsewhere"), shop.path("new")).unwrap();
    shop.night(1, "--replay 1 --parts new").exits(0);
    shop.night(1, "--replay 1").exits(0);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_second_run_is_kept_out_and_a_stop_reaches_the_first() {
    let state = Postgres::start();
    let shop = Shop::new(Target::Sqlite).shared_on(&state);
    let first = stalled_on_page_2(&shop);
    shop.night(1, "").exits(5).says("another run of `job` is live");
    assert_eq!(shop.runs()[0]["status"], "running");
    let home = bydawn_store::StateStore::new(Some(state.url().as_ref()), None, &Default::default()).unwrap();
    let seen = home.open(&shop.path(""), "job", bydawn_store::Access::Read).unwrap();
    seen.ask_to_stop(&seen.history(1).unwrap()[0], "ops").unwrap();
    first.finish().exits(4);
    assert!(!seen.is_live());
    shop.night(1, "").exits(0).counts(NIGHT_1);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_restart_of_the_ledgers_server_fails_the_run_and_the_next_goes_on() {
    let state = Postgres::start();
    let shop = Shop::new(Target::Sqlite).shared_on(&state);
    shop.replace("job.toml", "request = ", "timeout = '6s'\nrequest = ");
    let first = stalled_on_page_2(&shop).until(|| shop.runs()[0]["counts"]["read"] == 20);
    state.restart();
    first.finish().exits(1).says("using the state in postgres://").says("goes on at the checkpoint");
    assert_eq!(shop.night(1, "").exits(0).counts(NIGHT_1).json()["run"], "1");
    shop.is_as_after(&[1]);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_plain_role_will_do_and_its_password_is_never_shown() {
    let state = Postgres::start();
    state.sql("CREATE ROLE plain LOGIN PASSWORD 'hunter22'; CREATE ROLE other LOGIN PASSWORD 'hunter22'");
    state.sql("CREATE SCHEMA bydawn_job AUTHORIZATION plain");
    let (shop, url) = (Shop::new(Target::Sqlite), |login: &str| state.url().replace("sync@", &format!("{login}@")));
    let outcome = shop.bydawn(&format!("run job.toml --state {}", url("plain:hunter22"))).exits(0);
    let outcome = outcome.says(&format!("bydawn errors job.toml --state {}", url("plain")));
    assert!(!outcome.to_string().contains("hunter22"), "{outcome}");
    state.sql("CREATE ROLE odd LOGIN SUPERUSER PASSWORD 'hun@ter22'");
    let in_query = shop.bydawn(&format!("run job.toml --state {}?password=hun@ter22", url("odd"))).exits(0);
    assert!(!in_query.says(&url("odd")).stdout.contains("ter22"));
    shop.write("secrets.env", "PGPASSWORD=hunter22");
    let runs = |login| shop.bydawn(&format!("runs job.toml --env-file secrets.env --state {}", url(login)));
    runs("plain").exits(0).says("Complete");
    runs("other").exits(1).says("permission denied");
    assert!(!runs("plain:hunter23").exits(1).says("password authentication failed").stderr.contains("hunter23"));
}

#[test]
#[ignore = "needs PostgreSQL"]
fn odd_names_and_long_keys_are_kept() {
    let state = Postgres::start();
    let shop = Shop::new(Target::Sqlite).shared_on(&state);
    shop.write("job.toml", format!("name = \"Bob's $1; Äpfel\"\n{}", shop.read("job.toml")));
    let mut random = fastrand::Rng::with_seed(1);
    let sku: String = (0..4000).map(|_| random.char('一'..'龥')).collect();
    shop.publish(&[catalogue(1), vec![Product { sku, name: "Pump".into(), price: "ask".into() }]].concat());
    shop.night(1, "").exits(0).counts("created 58, invalid 3");
    assert_eq!(shop.errors("", &["code"]).len(), 3);
    assert_eq!(state.sql("SELECT nspname FROM pg_namespace WHERE nspname LIKE 'byd%'"), ["bydawn_Bob's $1; Äpfel"]);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn two_ledgers_can_share_a_place_for_parts() {
    let state = Postgres::start();
    state.sql("CREATE DATABASE staging");
    let shop = Shop::new(Target::Sqlite).shared_on(&state);
    shop.night(1, "").exits(0);
    shop.publish(&catalogue(2));
    shop.night(1, &format!("--state {}", state.url().replace("/postgres", "/staging"))).exits(0);
    shop.night(1, "--replay 1").exits(0).counts("unchanged 58, invalid 2");
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_ledger_that_hangs_cannot_hold_a_run_past_a_signal() {
    let state = Postgres::start();
    let shop = Shop::new(Target::Sqlite).shared_on(&state);
    let mut run = stalled_on_page_2(&shop);
    let mut other = state.client();
    other.batch_execute("BEGIN; LOCK bydawn_job.runs").unwrap();
    run.signal("TERM");
    run.finish().exits(1).says("did not answer in time");
}
