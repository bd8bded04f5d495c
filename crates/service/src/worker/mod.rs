//! Puts a folder's schedules on Temporal, and runs the nights that Temporal hands to this machine.

mod connection;
mod schedules;
mod turns;
mod workflow;

use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use bydawn_core::{Error, OrFail, Result, Stop, with_causes};
use temporalio_client::Client;
use temporalio_sdk::Runtime;
use temporalio_sdk::runtime::PollerBehavior;
use temporalio_sdk::runtime::worker_tuner::{FixedSizeSlotSupplier, TunerHolder};

use self::connection::connect;
use self::schedules::Schedules;
use self::turns::{Timetables, TurnRunner};
use self::workflow::{Activities, BETWEEN_HEARTBEATS, NightWorkflow};
use crate::child::TIME_TO_STOP;
use crate::folder::JobFolder;
use crate::options::GlobalOptions;

pub struct WorkerOptions {
    /// The folder with the job files.
    pub folder: PathBuf,
    /// Temporal's task queue.
    pub queue: String,
    /// How many runs may go at once.
    pub at_once: NonZeroUsize,
}

/// Takes Temporal's tasks until `stop` says so.
pub fn work(global: &GlobalOptions, options: &WorkerOptions, stop: Stop) -> Result<()> {
    if !global.store()?.is_shared() {
        return Err(Error::usage("workers need a state that they share")
            .with_hint("Name it with --state postgres://user@host/database, and --parts"));
    }
    let runner = Arc::new(TurnRunner::new(global.clone(), JobFolder::open(&options.folder, None)?, stop.clone())?);
    let jobs = runner.refresh();
    runner.check_state()?;
    let variables = global.environment()?.variables();
    let runtime = tokio::runtime::Builder::new_multi_thread().worker_threads(2).enable_all().build();
    let outcome = runtime.or_fail("starting the worker")?.block_on(async {
        let outcome = take_tasks(options, connect(&variables).await?, &runner, jobs).await;
        stop.request(bydawn_core::StopReason::Failure);
        outcome
    });
    runner.finish();
    outcome
}

async fn take_tasks(
    settings: &WorkerOptions,
    client: Client,
    runner: &Arc<TurnRunner>,
    jobs: Timetables,
) -> Result<()> {
    const SETTING_UP: &str = "setting up the worker";
    let slots = FixedSizeSlotSupplier::new;
    let tuner = TunerHolder::builder()
        .activity_task_slot_supplier(slots(settings.at_once.get()))
        .workflow_task_slot_supplier(slots(8))
        .local_activity_task_slot_supplier(slots(1))
        .nexus_task_slot_supplier(slots(1));
    // Each poll that a frozen worker leaves open may take a task, which then has to time out. So there is one poll
    // for activities and one for workflows, and no workflow is cached, which would tie it to this worker.
    let options = temporalio_sdk::WorkerOptions::new(&settings.queue)
        .tuner(tuner.build())
        .activity_task_poller_behavior(PollerBehavior::SimpleMaximum(1))
        .workflow_task_poller_behavior(PollerBehavior::SimpleMaximum(1))
        .max_cached_workflows(0)
        .max_eager_activity_reservations_per_workflow_task(0)
        .max_heartbeat_throttle_interval(BETWEEN_HEARTBEATS)
        .register_activities(Activities(runner.clone()))
        .register_workflow::<NightWorkflow>()
        .or_fail(SETTING_UP)?;
    let runtime = Runtime::from_current_tokio(Default::default()).or_fail(SETTING_UP)?;
    let worker = temporalio_sdk::Worker::new(&runtime, client.clone(), options.build());
    let mut worker =
        worker.map_err(|error| Error::lasting(with_causes(&error)).with_source(error).context(SETTING_UP))?;
    let mut schedules = Schedules::new(client, &settings.queue);
    schedules.want(jobs);
    let shut_down = worker.shutdown_handle();
    let runner = runner.clone();
    let keep_up = async {
        while !runner.is_ending() {
            schedules.register(|| runner.is_ending()).await;
            tokio::time::sleep(Duration::from_secs(1)).await;
            let runner = runner.clone();
            if let Ok(jobs) = tokio::task::spawn_blocking(move || runner.refresh()).await {
                schedules.want(jobs);
            }
        }
        log::info!("stopping");
        shut_down();
        // The worker's runs have stopped after this time. Its shutdown is not awaited longer, as Temporal may be down.
        tokio::time::sleep(TIME_TO_STOP + Duration::from_secs(5)).await;
    };
    tokio::select! {
        outcome = worker.run() => outcome.map_err(|error| Error::lasting(with_causes(&error)).with_source(error).context("working for Temporal")),
        () = keep_up => Ok(()),
    }
}
