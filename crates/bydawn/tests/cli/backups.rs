//! The manual's commands for backup and restore, run as they are written.
#![cfg(target_os = "linux")]

use std::path::Path;

use crate::manual::root;
use crate::nights::stalled;
use crate::shop::{NIGHT_2, Shop, Target, catalogue, products, rows_after};
use crate::site::{Outcome, run};

const BACK_UP: usize = 0;
const RESTORE: usize = 1;

fn follow(shop: &Shop, block: usize) -> Outcome {
    let page = std::fs::read_to_string(root().join("docs/operations.md")).unwrap();
    let section = page.split_once("## Backup and restore").unwrap().1;
    let script = section.split("```sh\n").nth(block + 1).unwrap().split_once("```").unwrap().0;
    let script = script.replace("/var/lib/bydawn", ".bydawn").replace("products", "job");
    assert!(!script.contains(" /"), "`{script}` would leave the test's folder");
    let binaries = Path::new(env!("CARGO_BIN_EXE_bydawn")).parent().unwrap();
    let mut shell = shop.line(&["sh", "-ec", &script.replace("--force", "--force --json --as-of 2027-01-09")], "");
    shell.env("PATH", format!("{}:{}", binaries.display(), std::env::var("PATH").unwrap()));
    run(shell)
}

/// With a backup from after night 1, and a target that has had night 2.
fn with_an_old_backup() -> Shop {
    let shop = Shop::before_night_2(Target::Sqlite);
    follow(&shop, BACK_UP).exits(0);
    shop.night(2, "").exits(0).counts(NIGHT_2);
    shop
}

#[test]
fn a_backup_is_refused_while_a_run_is_live() {
    let shop = Shop::new(Target::Sqlite);
    let live = stalled(&shop, "");
    follow(&shop, BACK_UP).exits(1);
    drop(live);
    follow(&shop, BACK_UP).exits(0);
    follow(&shop, RESTORE).exits(0);
    assert_eq!(shop.runs().len(), 2);
    shop.is_as_after(&[1]);
}

#[test]
fn an_older_backup_catches_up_with_the_target() {
    let shop = with_an_old_backup();
    // The names go back to what the backup remembers, so only `--force` sends them.
    let mut feed = catalogue(2);
    feed.iter_mut().for_each(|product| product.name = product.name.replace(" mk2", ""));
    shop.publish(&feed);
    follow(&shop, RESTORE).exits(0);
    assert_eq!(shop.rows(), rows_after(&[catalogue(1), feed.clone()]));
    assert_eq!(shop.runs().len(), 2);
    assert_eq!(shop.errors("", &["key", "first_seen"]), ["M-25|2027-01-01", "M-45|2027-01-01"]);
    shop.bydawn("verify job.toml").exits(0);

    // The ledger has learnt of the rows that came meanwhile.
    shop.publish(&feed[..57]);
    shop.night(10, "").exits(0).counts("unchanged 55, invalid 2, deactivated 4");
}

#[test]
fn rows_that_came_and_went_since_the_backup_are_left_as_the_manual_says() {
    let shop = with_an_old_backup();
    shop.publish(&catalogue(1));
    follow(&shop, RESTORE).exits(0);
    let switched_off = || shop.sql("SELECT sku FROM products WHERE NOT active ORDER BY sku");
    let skus = |numbers| products(numbers).into_iter().map(|it| it.sku).collect::<Vec<_>>();
    assert_eq!(switched_off(), skus(1..=3));
    shop.sql("UPDATE products SET active = true");
    shop.replace("job.toml", "deactivate = {", "deactivate = { scope = 'all',");
    shop.night(10, "").exits(0).counts("unchanged 58, invalid 2, deactivated 4");
    assert_eq!(switched_off(), skus(61..=64));
}

#[test]
fn a_target_from_an_older_backup_is_repaired() {
    let shop = Shop::before_night_2(Target::Sqlite);
    let backup = std::fs::read(shop.path("shop.db")).unwrap();
    shop.night(2, "").exits(0).counts(NIGHT_2);
    shop.write("shop.db", backup);
    shop.bydawn("verify job.toml").exits(3);
    shop.bydawn("verify job.toml --repair").exits(0);
    shop.is_as_after(&[1, 2]);
}
