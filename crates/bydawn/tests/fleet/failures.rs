//! A worker or Temporal fails in mid-run.

use bydawn_testkit::fake::SECRET;
use bydawn_testkit::sap::{self, Fault};

use crate::fleet::{Fleet, stop, tonight, within};
use crate::shop::{Shop, Target};
use crate::site::{Running, is_frozen, signal};

const WORKER: &str = "worker .";

fn shop(fleet: &Fleet) -> Shop {
    let mut shop = Shop::new(Target::postgres());
    shop.site = fleet.join(shop.site);
    shop.write("job.toml", shop.read("job.toml") + &tonight());
    shop
}

fn frozen_child(parent: u32) -> Option<u32> {
    let processes = std::fs::read_dir("/proc").unwrap().filter_map(|it| it.ok()?.file_name().to_str()?.parse().ok());
    let is_ours = |id: &u32| {
        std::fs::read_to_string(format!("/proc/{id}/status"))
            .is_ok_and(|it| it.contains(&format!("\nPPid:\t{parent}\n")))
    };
    processes.filter(is_ours).find(|id| is_frozen(*id))
}

/// Two workers, of which the first has a run that is frozen with a batch open in the target. Gives that run too.
fn in_mid_run(fleet: &Fleet, shop: &Shop) -> (Running, u32, Running) {
    let mut command = shop.command(WORKER);
    command.env("BYDAWN_CRASH_AT", "doubt noted:3").env("BYDAWN_CRASH_BY", "STOP");
    let mut first = Running::start(command);
    let (worker, mut run) = (first.child().id(), None);
    within(60, || {
        run = frozen_child(worker);
        run.is_some()
    });
    let stored = &fleet.runs("job")[0];
    assert!(stored["status"] == "running" && !shop.rows().is_empty(), "{stored}");
    assert!(shop.sap.take_pages_asked().contains(&1));
    (first, run.unwrap(), shop.start(WORKER))
}

/// The one run has gone on where it was, and left the target exact.
#[track_caller]
fn is_finished_within_a_minute(fleet: &Fleet, shop: &Shop) {
    println!("complete after {:?}", within(60, || fleet.complete_runs("job") == 1));
    let runs = fleet.runs("job");
    assert!(runs.len() == 1 && runs[0]["counts"]["read"] == 60 && runs[0]["counts"]["invalid"] == 2, "{runs:?}");
    assert!(!shop.sap.take_pages_asked().contains(&1));
    shop.is_as_after(&[1]);
}

#[test]
#[ignore = "needs PostgreSQL and Temporal"]
fn a_killed_worker_is_replaced_and_temporal_learns_no_record_or_secret() {
    let fleet = Fleet::start();
    let shop = shop(&fleet);
    let (mut first, run, second) = in_mid_run(&fleet, &shop);
    first.signal("KILL");
    signal(run, "KILL");
    is_finished_within_a_minute(&fleet, &shop);
    within(30, || fleet.workflows("Completed").len() == 1);
    stop(second).says("resuming run 1 after");

    let id = fleet.workflows("Completed").remove(0);
    let history = fleet.temporal.history(&id);
    assert!(history.contains("is complete"), "the payloads are not readable: {history}");
    for private in [sap::PASSWORD, SECRET, "M-25", "Pump", "on request", "postgres://"] {
        assert!(!history.contains(private), "{private} in {history}");
    }
}

#[test]
#[ignore = "needs PostgreSQL and Temporal"]
fn a_frozen_worker_is_replaced_and_commits_nothing_when_it_wakes() {
    let fleet = Fleet::start();
    let shop = shop(&fleet);
    let (mut first, run, second) = in_mid_run(&fleet, &shop);
    first.signal("STOP");
    is_finished_within_a_minute(&fleet, &shop);
    // If the frozen batch landed now, it would show.
    shop.in_target("DELETE FROM products");
    let runs = fleet.runs("job");
    signal(run, "CONT");
    first.signal("CONT");
    within(30, || !std::path::Path::new(&format!("/proc/{run}")).exists());
    stop(first).says("another process has taken the job over");
    stop(second).says("resuming run 1 after");
    assert_eq!((fleet.runs("job"), shop.rows().len()), (runs, 0));
}

fn stalled_on_page_3(shop: &Shop) -> Running {
    shop.sap.fail(3, &[Fault::Stall]);
    shop.start(WORKER).until(|| shop.sap.take_pages_asked().contains(&3))
}

#[test]
#[ignore = "needs PostgreSQL and Temporal"]
fn a_run_outlives_a_restart_of_temporal() {
    let mut fleet = Fleet::start();
    let shop = shop(&fleet);
    shop.replace("job.toml", "request = ", "timeout = '25s'\nrequest = ");
    let worker = stalled_on_page_3(&shop);
    fleet.temporal.kill();
    std::thread::sleep(std::time::Duration::from_secs(16));
    fleet.temporal.start_again();
    is_finished_within_a_minute(&fleet, &shop);
    within(90, || fleet.workflows("Completed").len() == 1);
    stop(worker);
    assert_eq!(fleet.runs("job").len(), 1);
}

#[test]
#[ignore = "needs PostgreSQL and Temporal"]
fn a_worker_that_is_shut_down_hands_its_run_on() {
    let fleet = Fleet::start();
    let shop = shop(&fleet);
    let (first, second) = (stalled_on_page_3(&shop), shop.start(WORKER));
    stop(first).says("Stopped before the end");
    is_finished_within_a_minute(&fleet, &shop);
    stop(second);
}

#[test]
#[ignore = "needs PostgreSQL and Temporal"]
fn a_night_that_is_cancelled_on_temporal_stops_in_order() {
    let fleet = Fleet::start();
    let shop = shop(&fleet);
    let worker = stalled_on_page_3(&shop);
    within(30, || fleet.workflows("Running").len() == 1);
    fleet.temporal.ask(&format!("workflow cancel --workflow-id {}", fleet.workflows("Running")[0]));
    within(30, || fleet.workflows("Canceled").len() == 1);
    stop(worker);
    let runs = fleet.runs("job");
    assert!(runs.len() == 1 && runs[0]["status"] == "incomplete" && runs[0]["ended"].is_string(), "{runs:?}");
}

#[test]
#[ignore = "needs PostgreSQL and Temporal"]
fn the_deadline_ends_a_night() {
    let fleet = Fleet::start();
    let shop = shop(&fleet);
    let deadline = (jiff::Timestamp::now() + jiff::SignedDuration::from_secs(15)).strftime("%T");
    shop.write("job.toml", format!("{}deadline = '{deadline}'", shop.read("job.toml")));
    let worker = stalled_on_page_3(&shop);
    within(40, || fleet.workflows("Failed").len() == 1);
    stop(worker);
    assert_eq!(shop.runs()[0]["alerts"][0]["kind"], "deadline");
}
