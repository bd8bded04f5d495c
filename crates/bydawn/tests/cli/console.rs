//! The console in a browser, and its pages without a server.

use std::io::{BufRead, BufReader};
use std::process::Command;

use crate::site::{Outcome, Site};

const JOB: &str = r#"
item = { key = ["sku"] }
source = { type = "file", path = "feed.csv", ready = { marker = "feed.csv.done", poll = "100ms" } }
fields = { sku = {}, price = { type = "integer" } }
[target]
type = "sql"
url = "sqlite:shop.db"
write = [{ to = "products", create = true, deactivate = { field = "active", active = true, inactive = false } }]
"#;

/// The second night has an invalid record, a refused one, and too many that are gone.
fn troubled_night() -> Site {
    let site = Site::new(JOB);
    let night = |date: &str, feed: String| {
        site.write("feed.csv", format!("sku,price\n{feed}"));
        site.write("feed.csv.done", "");
        site.bydawn(&format!("run job.toml --json --as-of {date}"))
    };
    let products = |count| (0..count).map(|n| format!("P{n:02},1\n")).collect::<String>();
    night("2020-01-01", products(20)).exits(0);
    site.sql(
        "CREATE TRIGGER frozen BEFORE UPDATE ON products WHEN new.price = 2 BEGIN SELECT raise(ABORT, 'frozen'); END",
    );
    night("2020-01-02", products(15).replace("P07,1", "P07,<b>ask</b>").replace("P03,1", "P03,2"))
        .counts("unchanged 13, invalid 1, failed 1");
    site
}

fn user(site: &Site, arguments: &str, password: &str) -> Outcome {
    site.write("password", password);
    let password = std::fs::File::open(site.path("password")).unwrap();
    site.command(&format!("user {arguments}")).stdin(password).output().unwrap().into()
}

#[test]
fn a_report_is_one_file_with_the_nights_errors() {
    Site::new(JOB).bydawn("report job.toml").exits(2).says("has not run yet");
    let site = troubled_night();
    let page = site.bydawn("report job.toml").exits(0).says("&lt;b&gt;ask").says("frozen").stdout;
    assert!(["<b>ask", "href=", "src="].iter().all(|text| !page.contains(text)), "{page}");
    site.bydawn("report job.toml --run 1 --output first.html").exits(0);
    assert!(site.read("first.html").contains("Wed 1 Jan 2020"));
}

#[test]
fn a_short_password_or_an_unusable_name_is_refused() {
    user(&Site::empty(), "shop", "short\n").exits(2).says("at least 10");
    user(&Site::empty(), "shop:operator", "open sesame\n").exits(2).says("colon");
}

#[test]
#[ignore = "needs Chromium"]
fn a_whole_morning_is_done_in_a_browser() {
    let site = troubled_night();
    let users = [("catalogue", "open sesame\r\n"), ("integration --operator", "open sesame")];
    site.write(
        "users.txt",
        users.map(|(arguments, password)| user(&site, arguments, password).exits(0).stdout).concat(),
    );
    let mut server = site.start("serve . --listen 127.0.0.1:0 --users users.txt");
    let mut log = BufReader::new(server.child().stderr.take().unwrap()).lines().map(Result::unwrap);
    let address = log.find_map(|line| Some(line.split_whitespace().find(|it| it.starts_with("http://"))?.to_owned()));
    std::thread::spawn(|| log.for_each(|line| eprintln!("{line}")));

    let mut browser = Command::new(std::env::var_os("BYDAWN_TEST_PYTHON").unwrap_or("python3".into()));
    browser.args(["-c", include_str!("morning.py"), &address.unwrap()]).current_dir(site.path(""));
    Outcome::from(browser.output().unwrap()).exits(0);

    assert_eq!(site.sql("SELECT sku FROM products WHERE price = 2"), ["P03"]);
    assert_eq!(site.sql("SELECT sku FROM products WHERE NOT active ORDER BY sku"), ["P15", "P16", "P17", "P18", "P19"]);
}
