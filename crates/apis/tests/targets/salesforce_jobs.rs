//! Every state that a Bulk job can be in, and every moment at which a reply or a run can be lost.

use bydawn_core::target::{Presence, Verdict};
use bydawn_core::{ErrorKind, StopReason};
use bydawn_testkit::fake::Fault;
use bydawn_testkit::http::Reply;
use bydawn_testkit::replay::{Driver, context};
use bydawn_testkit::salesforce::{Ending, Org, Salesforce};

use crate::salesforce::{names, target};
use crate::support::*;

fn states(org: &Salesforce) -> Vec<&'static str> {
    org.state().jobs.iter().map(|job| job.state).collect()
}

fn ending_so(ending: Ending) -> (bydawn_core::Result<()>, Vec<Verdict>) {
    let org = Salesforce::start(Org::default());
    org.state().endings.insert(1, ending);
    try_once(&*target(&org, &names()), &batch(&edits(2), Presence::Unknown))
}

#[test]
fn a_refusal_is_pinned_on_its_row_and_a_locked_row_is_sent_again_alone() {
    let org = Salesforce::start(Org::default());
    org.state().row_errors.extend([
        ("K0".into(), vec!["FIELD_CUSTOM_VALIDATION_EXCEPTION:Needs approval: ask finance:Name --".into()]),
        ("K2".into(), vec!["UNABLE_TO_LOCK_ROW:unable to obtain exclusive access:--".into()]),
    ]);
    let verdicts = Driver::new(&*target(&org, &names())).deliver(&edits(4));
    assert_eq!(problem(&verdicts[0]).message, "FIELD_CUSTOM_VALIDATION_EXCEPTION: Needs approval: ask finance");
    assert_eq!((problem(&verdicts[0]).field.as_deref(), &verdicts[1..]), (Some("Name"), &[CREATED; 3][..]));
    assert_eq!(org.state().jobs[1].upload.as_deref(), Some("External_Id__c,Name\nK2,name 2\n"));
}

#[test]
fn a_failed_job_keeps_what_landed_and_gives_the_rest_its_message() {
    let (outcome, verdicts) = ending_so(Ending::Failed("InternalServerError : retried too often", 1));
    outcome.unwrap();
    assert!(
        matches!(&verdicts[..], [CREATED, Verdict::TryLater(problem)] if problem.message.contains("retried too often"))
    );
}

#[test]
fn a_job_that_can_never_work_fails_the_run() {
    for (message, said) in [
        ("InvalidBatch : Field name not found : Name", "Field name not found"),
        ("LimitExceeded : ApiBatchItems Limit exceeded", "API quota is spent"),
    ] {
        let error = ending_so(Ending::Failed(message, 0)).0.unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Lasting);
        assert_says(error, &[said]);
    }
}

#[test]
fn what_an_aborted_job_left_is_not_sent() {
    assert_eq!(ending_so(Ending::Aborted(1)).1, [CREATED, Verdict::NotSent]);
}

#[test]
fn a_row_that_is_in_no_result_file_stays_in_doubt() {
    assert_eq!(ending_so(Ending::Silent(1)).1, [CREATED, Verdict::Open]);
}

#[test]
fn no_fault_on_the_way_makes_a_row_go_twice() {
    let outage = Fault::Answer(Reply::status(503));
    for (method, part, fault, expected) in [
        ("PUT", "batches", Fault::LoseReply, &["Aborted", "JobComplete"][..]),
        ("PUT", "batches", outage.clone(), &["Aborted", "JobComplete"]),
        ("PUT", "batches", Fault::Answer(Reply::status(429)), &["JobComplete"]),
        ("PATCH", "ingest", Fault::LoseReply, &["JobComplete"]),
        ("PATCH", "ingest", outage.clone(), &["JobComplete"]),
        ("GET", "ingest", Fault::Answer(Reply::new(200, "text/html", "<html>Maintenance</html>")), &["JobComplete"]),
        ("GET", "successfulResults", Fault::CutReply, &["JobComplete"]),
        ("GET", "successfulResults", outage.clone(), &["JobComplete"]),
    ] {
        let org = Salesforce::start(Org::default());
        org.fault(method, part, 1, fault);
        assert_eq!(Driver::new(&*target(&org, &names())).deliver(&edits(30)), [CREATED; 30], "{method} {part}");
        assert_eq!(states(&org), expected, "{method} {part}");
        assert_eq!(org.state().rows_processed, 30);
    }
}

/// A run gets as far as the call that `fails`, and dies. The next one recovers its job.
fn after_a_death(org: &Salesforce, fails: (&str, &str)) -> Vec<Verdict> {
    org.fault(fails.0, fails.1, 1, Fault::Answer(Reply::status(503)));
    let cx = context();
    let batch = batch(&edits(2), Presence::Unknown);
    let mut dead = connect(&*target(org, &names()));
    let mut staged = dead.stage(&cx, &batch).unwrap();
    staged.commit(&cx, &mut [Verdict::Open, Verdict::Open]).unwrap_err();
    let reference = staged.ticket().reference.as_deref().unwrap();
    let mut verdicts = vec![Verdict::Open; 2];
    connect(&*target(org, &names())).recover(&cx, &batch, reference, &mut verdicts).unwrap();
    assert_eq!((org.calls("PUT", "batches").len(), org.state().jobs.len()), (1, 1), "nothing new was sent");
    verdicts
}

#[test]
fn a_dead_runs_open_job_is_aborted() {
    for fails in [("PUT", "batches"), ("PATCH", "ingest")] {
        let org = Salesforce::start(Org::default());
        assert_eq!(after_a_death(&org, fails), [Verdict::NotSent, Verdict::NotSent]);
        assert_eq!(states(&org), ["Aborted"]);
    }
}

#[test]
fn a_dead_runs_closed_job_is_waited_for() {
    assert_eq!(after_a_death(&Salesforce::start(Org::default()), ("GET", "ingest")), [CREATED; 2]);
}

#[test]
fn a_dead_runs_hopeless_job_does_not_fail_the_next_run() {
    let org = Salesforce::start(Org::default());
    org.state().endings.insert(1, Ending::Failed("InvalidBatch : Field name not found : Name", 0));
    assert_eq!(after_a_death(&org, ("GET", "ingest")), [Verdict::NotSent, Verdict::NotSent]);
}

#[test]
fn a_job_that_is_gone_leaves_its_rows_in_doubt() {
    let org = Salesforce::start(Org::default());
    org.fault("GET", "ingest", 2, Fault::Answer(Reply::status(404)));
    assert_eq!(after_a_death(&org, ("GET", "ingest")), [Verdict::Open, Verdict::Open]);
}

#[test]
fn a_stopped_run_uploads_nothing_more() {
    let org = Salesforce::start(Org::default());
    let (cx, batch, target) = (context(), batch(&edits(1), Presence::Unknown), target(&org, &names()));
    let mut connection = connect(&*target);
    let mut staged = connection.stage(&cx, &batch).unwrap();
    cx.stop.request(StopReason::Signal);
    assert_eq!(staged.commit(&cx, &mut [Verdict::Open]).unwrap_err().kind(), ErrorKind::Stopped);
    assert_eq!(org.state().jobs[0].upload, None);
}
