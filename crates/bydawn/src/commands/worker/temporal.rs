//! Takes Temporal's tasks until a signal comes.

use std::sync::Arc;
use std::time::Duration;

use bydawn_core::{Error, OrFail, Result, Stop, with_causes};
use temporalio_client::Client;
use temporalio_sdk::runtime::PollerBehavior;
use temporalio_sdk::runtime::worker_tuner::{FixedSizeSlotSupplier, TunerHolder};
use temporalio_sdk::{Runtime, WorkerOptions};

use super::Worker;
use super::connection::connect;
use super::schedules::{Schedules, Timetables};
use super::shift::Shift;
use super::workflow::{Activities, BETWEEN_HEARTBEATS, NightWorkflow};
use crate::commands::serve::folder::Folder;
use crate::site::{Site, stop_signal};

pub fn work(worker: &Worker, site: &Site) -> Result<()> {
    if !site.home()?.is_shared() {
        return Err(Error::usage("workers need a state that they share")
            .with_hint("Name it with --state postgres://user@host/database, and --parts"));
    }
    let stop = Stop::new(None, stop_signal()?);
    let shift = Arc::new(Shift::new(site.clone(), Folder::open(&worker.dir, None)?, stop.clone())?);
    let jobs = shift.look_around();
    shift.check_state()?;
    let variables = site.environment()?.variables();
    let runtime = tokio::runtime::Builder::new_multi_thread().worker_threads(2).enable_all().build();
    let outcome = runtime.or_fail("starting the worker")?.block_on(async {
        let outcome = take_tasks(worker, connect(&variables).await?, &shift, jobs).await;
        stop.request(bydawn_core::StopReason::Failure);
        outcome
    });
    shift.finish();
    outcome
}

async fn take_tasks(settings: &Worker, client: Client, shift: &Arc<Shift>, jobs: Timetables) -> Result<()> {
    const SETTING_UP: &str = "setting up the worker";
    let slots = FixedSizeSlotSupplier::new;
    let tuner = TunerHolder::builder()
        .activity_task_slot_supplier(slots(settings.at_once.get()))
        .workflow_task_slot_supplier(slots(8))
        .local_activity_task_slot_supplier(slots(1))
        .nexus_task_slot_supplier(slots(1));
    // Each poll that a frozen worker leaves open may take a task, which then has to time out. So there is one of a
    // kind, and no workflow is tied to a worker.
    let options = WorkerOptions::new(&settings.queue)
        .tuner(tuner.build())
        .activity_task_poller_behavior(PollerBehavior::SimpleMaximum(1))
        .workflow_task_poller_behavior(PollerBehavior::SimpleMaximum(1))
        .max_cached_workflows(0)
        .max_eager_activity_reservations_per_workflow_task(0)
        .max_heartbeat_throttle_interval(BETWEEN_HEARTBEATS)
        .register_activities(Activities(shift.clone()))
        .register_workflow::<NightWorkflow>()
        .or_fail(SETTING_UP)?;
    let runtime = Runtime::from_current_tokio(Default::default()).or_fail(SETTING_UP)?;
    let worker = temporalio_sdk::Worker::new(&runtime, client.clone(), options.build());
    let mut worker = worker.map_err(|error| Error::lasting(with_causes(&error)).context(SETTING_UP))?;
    let mut schedules = Schedules::new(client, &settings.queue);
    schedules.want(jobs);
    let (shut_down, shift) = (worker.shutdown_handle(), shift.clone());
    let keep_up = async {
        while !shift.is_ending() {
            schedules.register(|| shift.is_ending()).await;
            tokio::time::sleep(Duration::from_secs(1)).await;
            let shift = shift.clone();
            if let Ok(jobs) = tokio::task::spawn_blocking(move || shift.look_around()).await {
                schedules.want(jobs);
            }
        }
        log::info!("stopping");
        shut_down();
        // Its runs have stopped by now, and Temporal may be out of reach.
        tokio::time::sleep(crate::commands::serve::child::TIME_TO_STOP + Duration::from_secs(5)).await;
    };
    tokio::select! {
        outcome = worker.run() => outcome.map_err(|error| Error::lasting(with_causes(&error)).context("working for Temporal")),
        () = keep_up => Ok(()),
    }
}
