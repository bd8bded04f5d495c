//! Long texts in the target take no more memory than long texts in the feed.
#![cfg(target_os = "linux")]

use std::time::Duration;

use crate::one_table::{OneTable, PLAIN, feed, rows};
use crate::site::night;

const TEXTS: usize = 100;
/// Beyond what a run of one record takes, which is mostly code.
const MOST_GROWTH_MB: u64 = 56;

fn with_long_texts() -> OneTable {
    let site = PLAIN.in_sqlite();
    site.sync(1, &feed(&rows(0..TEXTS, &("lorem ipsum ".repeat(85_000) + ".")))).exits(0).counts("created 100");
    site
}

/// Runs a command, and watches the peak memory that the system reports for it.
#[track_caller]
fn stays_small(site: &OneTable, arguments: &str, code: i32) {
    let least_mb = PLAIN.in_sqlite().sync(1, &feed(&rows([0], "a"))).json()["peak_memory_mb"].as_u64().unwrap();
    let mut process = site.under(&["sh", "-c", r#"exec "$0" "$@" > output 2>&1"#], arguments).spawn().unwrap();
    let mut peak_kb = 0;
    while process.try_wait().unwrap().is_none() {
        let status = std::fs::read_to_string(format!("/proc/{}/status", process.id())).unwrap_or_default();
        let reported = status.split_once("VmHWM:").and_then(|(_, rest)| rest.split_whitespace().next());
        peak_kb = reported.map_or(peak_kb, |number| number.parse::<u64>().unwrap());
        std::thread::sleep(Duration::from_millis(2));
    }
    assert_eq!(process.wait().unwrap().code(), Some(code), "{}", site.read("output"));
    let peak_mb = peak_kb / 1024;
    assert!(peak_mb > 0 && peak_mb <= least_mb + MOST_GROWTH_MB, "`{arguments}` took {peak_mb} MB, not {least_mb}");
}

#[test]
fn verify_does_not_hold_all_long_texts_at_once() {
    let site = with_long_texts();
    site.sql("UPDATE t SET v = v || '!' WHERE id = '00000000'");
    stays_small(&site, "verify job.toml", 3);
}

#[test]
fn replacing_long_texts_with_short_ones_does_not_hold_them_all() {
    let site = with_long_texts();
    site.send(2, &feed(&rows(0..TEXTS, "short")));
    stays_small(&site, "plan job.toml --as-of 2027-01-02", 0);
    stays_small(&site, &night(2, ""), 0);
    assert_eq!(site.rows("DISTINCT v"), ["short"]);
    stays_small(&site, "undo job.toml --yes", 0);
    assert_eq!(site.rows("DISTINCT length(v)"), ["1020001"]);
}
