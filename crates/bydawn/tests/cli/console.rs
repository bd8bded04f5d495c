//! The console in a browser, and its pages without a server.

use crate::served::Served;
use crate::shop::{Shop, Target};
use crate::site::{Outcome, Site, run};

const JOB: &str = r#"
item = { key = ["sku"] }
source = { type = "file", path = "feed.csv", ready = { marker = "feed.csv.done", poll = "100ms" } }
fields = { sku = {}, price = { type = "integer" } }
[target]
type = "sql"
url = "sqlite:shop.db"
write = [{ to = "products", create = true, deactivate = { field = "active", active = true, inactive = false } }]
"#;

/// The password `open sesame`, hashed in few rounds, as the real number takes seconds in an unoptimised build.
const QUICK_HASH: &str = "pbkdf2-sha256.10.c2FsdHNhbHQ.LwhcGmplgO8rHFWC2HVpgcjHmpfzi2Ftrpfx-qtgQFk";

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

/// Runs a script of the folder `browser` against the site's console.
fn browse(site: &Site, script: &str) {
    let served = Served::start(site, "--users users.txt --host sync.example");
    let script = format!("{}/tests/cli/browser/{script}", env!("CARGO_MANIFEST_DIR"));
    let python = std::env::var("BYDAWN_TEST_PYTHON").unwrap_or("python3".into());
    run(site.line(&[&python, "-B", &script], &served.address)).exits(0);
}

#[test]
#[ignore = "needs Chromium and OpenSSL"]
fn a_whole_morning_is_done_in_a_browser_behind_tls() {
    let site = troubled_night();
    let operator = user(&site, "integration --operator", "open sesame\r\n").exits(0).stdout;
    site.write("users.txt", format!("{operator}catalogue:viewer:{QUICK_HASH}\n"));
    let certificate = "req -x509 -nodes -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -subj /CN=sync.example \
        -keyout proxy.key -out proxy.pem";
    run(site.line(&["openssl"], certificate)).exits(0);
    browse(&site, "morning.py");
    assert_eq!(site.sql("SELECT sku FROM products WHERE price = 2"), ["P03"]);
    assert_eq!(site.sql("SELECT sku FROM products WHERE NOT active ORDER BY sku"), ["P15", "P16", "P17", "P18", "P19"]);
}

#[test]
#[ignore = "needs Chromium"]
fn errors_of_an_api_target_are_corrected_and_the_run_undone_on_a_phone() {
    let shop = Shop::new(Target::salesforce());
    let name = "name = 'products_from_sap_for_every_subsidiary_in_europe_and_north_america'";
    shop.replace("job.toml", "[item]", &format!("{name}\n[item]\nlabel = 'name'"));
    shop.bydawn("run job.toml --as-of 2020-01-01").exits(0);
    shop.write("users.txt", format!("integration:operator:{QUICK_HASH}"));
    browse(&shop, "mending.py");
    let mut corrected = shop.rows();
    corrected.retain(|row| row.starts_with("M-25") || row.starts_with("M-45"));
    assert_eq!(corrected, ["M-25|Pump 25|25.25|off", "M-45|Pump 45|45.25|off"]);
}

#[test]
fn a_refused_deactivation_is_retried_from_the_list_to_mend() {
    let site = troubled_night();
    site.sql("DROP TRIGGER frozen");
    site.sql(
        "CREATE TRIGGER used BEFORE UPDATE ON products WHEN new.sku = 'P19' BEGIN SELECT raise(ABORT, 'used'); END",
    );
    let served = Served::start(&site, "");
    served.post("/jobs/job/approve", "run=2");
    served.shows("/jobs/job/errors", &["refused to deactivate or delete it", "Retry 2 refused"]);
    served.post("/jobs/job/retry", "");
    served.shows("/jobs/job", &["Retried: 1 record delivered", "Retry 1 refused"]);
    site.sql("DROP TRIGGER used");
    served.post("/jobs/job/retry", "");
    served.shows("/jobs/job", &["Retried: 1 record deactivated", "Complete, with 1 record to mend"]);
    assert_eq!(site.sql("SELECT count(*) FROM products WHERE NOT active"), ["5"]);
}
