//! `move`, between a folder and PostgreSQL.

use bydawn_testkit::postgres::Postgres;

use crate::crashes::crashes_at;
use crate::shop::{NIGHT_2, Shop, Target};

fn all_that_is_known(shop: &Shop, state: &str) -> Vec<String> {
    let commands = ["runs job.toml --json", "errors job.toml --format csv", "explain job.toml M-06 --json"];
    commands.map(|command| shop.bydawn(&format!("{command} --state {state}")).exits(0).stdout).into()
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_state_goes_there_and_back_whole_and_the_copy_left_behind_is_refused() {
    let (server, shop) = (Postgres::start(), Shop::before_night_2(Target::Sqlite));
    let url = server.url();
    shop.night(2, "").exits(0).counts(NIGHT_2);
    let known = all_that_is_known(&shop, ".bydawn");
    shop.bydawn(&format!("move job.toml --to {url}")).exits(2).says("--to-parts");
    let there = format!("move job.toml --to {url} --to-parts parts");
    shop.night(3, &format!("--state {url}")).exits(2).says("Take them along with `bydawn move`");
    std::fs::rename(shop.path(".bydawn/job/parts"), shop.path("unmounted")).unwrap();
    shop.bydawn(&there).exits(1).says("7 of the 7 retained parts were not found");
    std::fs::rename(shop.path("unmounted"), shop.path(".bydawn/job/parts")).unwrap();
    shop.bydawn(&there).exits(0).says("7 retained parts");
    assert_eq!(all_that_is_known(&shop, &url), known);
    shop.night(3, "").exits(2).says("was moved from");
    shop.bydawn(&there).exits(0).says("already");
    shop.night(2, "--state other").exits(0);
    shop.bydawn(&format!("{there} --state other")).exits(2).says("already holds runs");
    shop.bydawn("move job.toml --to third").exits(2).says("Move it from there");

    shop.bydawn(&format!("undo job.toml --yes --state {url}")).exits(0);
    shop.is_as_after(&[1]);
    shop.night(2, &format!("--replay 2 --state {url}")).exits(0).counts(NIGHT_2);
    let known = all_that_is_known(&shop, &url);
    shop.bydawn(&format!("move job.toml --state {url} --to .bydawn")).exits(0);
    assert_eq!(all_that_is_known(&shop, ".bydawn"), known);
    shop.night(3, &format!("--state {url}")).exits(2).says("was moved from");
    shop.night(3, "").exits(0).counts("unchanged 59, invalid 2");
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_move_that_is_killed_is_finished_by_the_same_command() {
    let (server, shop) = (Postgres::start(), Shop::before_night_2(Target::Sqlite));
    let known = all_that_is_known(&shop, ".bydawn");
    let there = format!("move job.toml --to {} --to-parts parts", server.url());
    assert!(crashes_at(&shop, &there, "moving:1"));
    shop.night(2, "").exits(2).says("run it again");
    server.sql("UPDATE bydawn_job.lease SET expires = '-infinity'");
    shop.bydawn(&there).exits(0);
    assert_eq!(all_that_is_known(&shop, &server.url()), known);
    shop.shared_on(&server).night(2, "").exits(0).counts(NIGHT_2);
}
