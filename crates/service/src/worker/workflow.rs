//! A night on Temporal: a workflow that takes turns until the night is over, and sleeps between them.
//!
//! Temporal stores every argument and result, so they hold only job names, times and our own messages. Temporal also
//! replays stored histories through this code, so a released workflow must go on making the same calls.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use temporalio_common::RetryPolicy;
use temporalio_macros::{activities, workflow, workflow_methods};
use temporalio_sdk::activities::{ActivityContext, ActivityError};
use temporalio_sdk::{
    ActivityCancellationType, ActivityOptions, ApplicationFailure, ContinueAsNewOptions, TimerResult, WorkflowContext,
    WorkflowResult, WorkflowTermination,
};

use super::turns::{HandedBack, Next, Turn, TurnRunner};

pub const BETWEEN_HEARTBEATS: Duration = Duration::from_secs(2);
/// After this silence a worker's turn goes to another worker. The worker's lease has lapsed by then too.
const HEARTBEAT_TIMEOUT: Duration = Duration::from_secs(15);
/// Temporal requires a limit. This one is never reached, since the run keeps its deadline itself.
const LONGEST_TURN: Duration = Duration::from_secs(30 * 86_400);
/// A turn adds about a dozen events to a history, and Temporal ends a workflow at 51,200. A short history is also quick
/// to replay, which a worker does for every turn.
const TURNS_IN_A_HISTORY: u32 = 100;

/// The workflow's input. As JSON, a job's name is a plain string, which is what schedules and people start it with.
#[derive(Serialize, Deserialize)]
#[serde(untagged)]
pub enum Start {
    Job(String),
    Continued(Turn),
}

#[workflow]
#[derive(Default)]
pub struct NightWorkflow;

#[workflow_methods]
impl NightWorkflow {
    #[run(name = "bydawn-night")]
    pub async fn run(ctx: &mut WorkflowContext<Self>, start: Start) -> WorkflowResult<String> {
        let woken = ctx.info().start_time().and_then(|time| Timestamp::try_from(time).ok()).unwrap_or_default();
        let mut turn = match start {
            Start::Job(job) => Turn { job, woken, failures: 0, obstacle: None, taken: 0 },
            Start::Continued(turn) => Turn { taken: 0, ..turn },
        };
        loop {
            let retries = RetryPolicy::builder().backoff_coefficient(1.5).maximum_interval(Duration::from_secs(10));
            let options = ActivityOptions::with_start_to_close_timeout(LONGEST_TURN)
                .heartbeat_timeout(HEARTBEAT_TIMEOUT)
                .retry_policy(retries.build())
                .cancellation_type(ActivityCancellationType::WaitCancellationCompleted);
            match ctx.execute_activity(Activities::take_turn, turn, options.build()).await? {
                Next::Done(outcome) => return Ok(outcome),
                Next::GiveUp(why) => return Err(ApplicationFailure::non_retryable(why).into()),
                Next::Wait { seconds, then } => {
                    if ctx.timer(Duration::from_secs(seconds)).await == TimerResult::Cancelled {
                        return Err(WorkflowTermination::cancelled());
                    }
                    if then.taken >= TURNS_IN_A_HISTORY {
                        match ctx.continue_as_new(Start::Continued(then), ContinueAsNewOptions::default())? {}
                    }
                    turn = then;
                }
            }
        }
    }
}

pub struct Activities(pub Arc<TurnRunner>);

#[activities]
impl Activities {
    #[activity(name = "bydawn-turn")]
    pub async fn take_turn(self: Arc<Self>, ctx: ActivityContext, turn: Turn) -> Result<Next, ActivityError> {
        let cancelled = Arc::new(AtomicBool::new(false));
        let flag = cancelled.clone();
        let attempt = ctx.info().attempt;
        let mut work = tokio::task::spawn_blocking(move || self.0.take(turn, attempt, &flag));
        let outcome = loop {
            if let Ok(outcome) = tokio::time::timeout(BETWEEN_HEARTBEATS / 4, &mut work).await {
                break outcome?;
            }
            cancelled.fetch_or(ctx.is_cancelled(), Relaxed);
            ctx.record_heartbeat(()).await?;
        };
        match outcome {
            _ if cancelled.load(Relaxed) => Err(ActivityError::cancelled()),
            Ok(next) => Ok(next),
            Err(HandedBack(why)) => Err(ApplicationFailure::new(why).into()),
        }
    }
}
