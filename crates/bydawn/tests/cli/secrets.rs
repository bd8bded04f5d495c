//! Secrets reach neither output nor state, and the state is its owner's alone.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use bydawn_testkit::fake::SECRET;
use bydawn_testkit::http::{Reply, Server};
use bydawn_testkit::sap;

use crate::shop::{Shop, Target, on_targets};
use crate::site::Site;

const PLANTED: &str = "pl4nted-Xk27";

fn everything_in(folder: &Path) -> Vec<PathBuf> {
    let entries = fs::read_dir(folder).into_iter().flatten().map(|entry| entry.unwrap().path());
    entries.flat_map(|path| [everything_in(&path), vec![path]].concat()).collect()
}

/// Uses the commands, whether they succeed or not, and searches all that they print and store.
#[track_caller]
fn search(site: &Site, secrets: &[&str]) {
    let commands = ["check", "plan", "run --json", "run --log-format json", "runs", "errors --json", "verify", "undo"];
    let printed = commands.map(|command| (command.to_owned(), site.bydawn(&format!("{command} job.toml")).to_string()));
    let stored = everything_in(&site.path(".bydawn")).into_iter().filter(|path| path.is_file());
    let stored = stored.map(|path| (format!("{path:?}"), String::from_utf8_lossy(&fs::read(&path).unwrap()).into()));
    for (place, text) in printed.into_iter().chain(stored) {
        let line = text.split(['\n', '\0']).find(|line| secrets.iter().any(|secret| line.contains(secret)));
        assert_eq!(line, None, "in {place}");
    }
}

on_targets!(working_logins_leave_no_trace);
fn working_logins_leave_no_trace(target: fn() -> Target) {
    let shop = Shop::new(target());
    if let Target::Postgres(server) = &shop.target {
        server.sql(&format!("CREATE USER writer SUPERUSER PASSWORD '{SECRET}'"));
        shop.replace("job.toml", "${TARGET_URL}", &server.url().replace("sync@", "writer:${SECRET}@"));
    }
    search(&shop, &[SECRET, sap::PASSWORD, "c3luYzp", "session-0", "ns-token-", "PRIVATE KEY"]);
    shop.is_as_after(&[1]);
}

/// `HOST` is a server that refuses every call and quotes it back, and `KEY` is the secret.
const SOURCES: [&str; 9] = [
    "type = 'http'\nurl = 'http://HOST/feed.json?api_key=KEY'",
    "type = 'http'\nurl = 'http://HOST/feed.json'\nauth = { type = 'bearer', token = 'KEY' }",
    "type = 'http'\nurl = 'http://HOST/feed.json'\nauth = { type = 'header', name = 'X-Key', value = 'KEY' }",
    "type = 'http'\nurl = 'http://HOST/feed.json'\nheaders = { X-Api-Key = 'KEY' }",
    "type = 'http'\nurl = 'http://HOST/feed.json'\nproxy = 'http://sync:KEY@HOST'",
    "type = 'http'\nurl = 'http://HOST/feed.json'\n\
     auth = { type = 'client_credentials', token_url = 'http://HOST/token', client_id = 'a', client_secret = 'KEY' }",
    "type = 'odata'\nversion = 4\nurl = 'http://HOST/Products'\nauth = { type = 'basic', user = 'sync', password = 'KEY' }",
    "type = 'soap'\nurl = 'http://HOST/'\nrequest = 'request.xml'\nws_security = { user = 'sync', password = 'KEY' }\n\
     paging = { by = 'page', size = 5 }",
    "type = 'sftp'\nurl = 'sftp://sync@HOST/feed.csv'\ntimeout = '200ms'\nauth = { type = 'password', password = 'KEY' }",
];
const TARGETS: [&str; 5] = [
    "type = 'http'\nurl = 'http://HOST/api?token=KEY'",
    "type = 'http'\nurl = 'http://HOST/api'\nauth = { type = 'bearer', token = 'KEY' }",
    "type = 'odata'\nurl = 'http://HOST/odata'\nauth = { type = 'header', name = 'X-Key', value = 'KEY' }",
    "type = 'salesforce'\nurl = 'http://HOST'\nauth = { type = 'client_credentials', client_id = 'a', client_secret = 'KEY' }",
    "type = 'sql'\nurl = 'postgres://sync:KEY@HOST/shop'\ntimeout = '200ms'",
];
const FILE: &str = "type = 'file'\npath = 'feed.xml'";
const SQLITE: &str = "type = 'sql'\nurl = 'sqlite:shop.db'";

fn site(source: &str, target: &str, server: &Server) -> Site {
    let create = if target.contains("'sql'") { "create = true" } else { "" };
    let job = format!(
        "[item]\nkey = 'sku'\n[fields]\nsku = {{}}\n[format]\nrecords = 'row'\n[source]\nretry = {{ attempts = 1 }}\n{source}\n\
         [target]\nretry = {{ attempts = 1 }}\n{target}\n[[target.write]]\nto = 'products'\n{create}\n"
    );
    let site = Site::new(&job.replace("HOST", &server.url("").replace("http://", "")).replace("KEY", "${KEY}"));
    site.write("feed.xml", "<rows><row><sku>1</sku></row></rows>");
    site.write("request.xml", sap::REQUEST);
    site.env("KEY", PLANTED)
}

fn quoting_server() -> Server {
    Server::start(|it| Reply::new(400, "text/plain", format!("{} {:?} {}", it.target, it.headers, it.text())))
}

#[test]
fn a_server_that_quotes_a_refused_call_does_not_bring_its_secret_out() {
    let server = quoting_server();
    for (source, target) in SOURCES.map(|it| (it, SQLITE)).into_iter().chain(TARGETS.map(|it| (FILE, it))) {
        println!("{source}\n{target}");
        let site = site(source, target, &server);
        search(&site, &[PLANTED, "c3luYzpwbDRudGVk"]);
        assert_eq!(site.runs()[0]["counts"]["created"], 0);
    }
}

#[test]
fn a_mistake_in_the_job_file_does_not_quote_a_secret() {
    let server = quoting_server();
    for (source, target) in [
        ("type = 'http'\nurl = 'http://sync:KEY@HOST/feed.json'", SQLITE),
        ("type = 'sftp'\nurl = 'sftp://sync:KEY@HOST/feed.csv'", SQLITE),
        ("type = 'http'\nurl = 'http://HOST/feed.json'\nauth = 'KEY'", SQLITE),
        (FILE, "type = 'sql'\nurl = 'postgress://sync:KEY@HOST/shop'"),
        (FILE, "type = 'sql'\nurl = 'postgres://sync:KEY@HOST:port/shop'"),
    ] {
        let site = site(source, target, &server);
        site.night(1, "").exits(2);
        search(&site, &[PLANTED]);
        site.replace("job.toml", "${KEY}", PLANTED);
        search(&site, &[PLANTED]);
    }
}

#[test]
fn the_state_is_private_to_its_owner() {
    let shop = Shop::new(Target::Sqlite);
    // The folder for --state may be one that others can enter.
    shop.write("state/other", "");
    shop.night(1, "--state state").exits(0);
    let state = [everything_in(&shop.path("state/job")), vec![shop.path("state/job")]].concat();
    assert!(state.len() > 5);
    let open_to_others: Vec<_> = state.iter().filter(|path| path.metadata().unwrap().mode() & 0o077 != 0).collect();
    assert!(open_to_others.is_empty(), "{open_to_others:?}");
}
