//! The servers that workers share, and the workers.

use std::time::{Duration, Instant};

use bydawn_testkit::postgres::Postgres;
use bydawn_testkit::temporal::Temporal;
use jiff::{SignedDuration, Timestamp};
use serde_json::Value;

use crate::site::{Outcome, Running, Site};

pub struct Fleet {
    pub state: Postgres,
    pub temporal: Temporal,
}

#[track_caller]
pub fn within(seconds: u64, mut is_so: impl FnMut() -> bool) -> Duration {
    let began = Instant::now();
    while !is_so() {
        assert!(began.elapsed().as_secs() < seconds, "it did not happen within {seconds} s");
        std::thread::sleep(Duration::from_millis(250));
    }
    began.elapsed()
}

/// A nightly schedule whose window is open now.
pub fn tonight() -> String {
    format!("\n[schedule]\ncron = '{}'\n", (Timestamp::now() - SignedDuration::from_mins(2)).strftime("%M %H * * *"))
}

/// A job that syncs `feed.csv` into a table of its own name, beside the state.
pub fn small_job(name: &str, rest: &str) -> String {
    format!(
        "item.key = 'id'\nfields.id = {{}}\nsource = {{ type = 'file', path = 'feed.csv', ready.give_up_after = '0s', ready.stable_for = '0s' }}\n\
         target = {{ type = 'sql', url = '${{BYDAWN_STATE}}', write = [{{ to = '{name}', create = true }}] }}\n{rest}"
    )
}

pub fn stop(mut worker: Running) -> Outcome {
    worker.signal("TERM");
    worker.finish().exits(0)
}

impl Fleet {
    pub fn start() -> Self {
        Self { state: Postgres::start(), temporal: Temporal::start() }
    }

    pub fn join(&self, site: Site) -> Site {
        site.env("BYDAWN_STATE", &self.state.url()).env("TEMPORAL_ADDRESS", &self.temporal.address())
    }

    /// A site with the feed of the [`small_job`]s.
    pub fn site(&self) -> Site {
        let site = self.join(Site::empty());
        site.write("feed.csv", "id\n1\n2\n");
        site
    }

    /// The job's runs as its ledger has them, oldest first.
    pub fn runs(&self, job: &str) -> Vec<Value> {
        let table = format!("bydawn_{job}.runs");
        if self.state.sql(&format!("SELECT to_regclass('{table}')")) == ["NULL"] {
            return Vec::new();
        }
        let documents = self.state.sql(&format!("SELECT document FROM {table} ORDER BY id"));
        documents.iter().map(|document| serde_json::from_str(document).unwrap()).collect()
    }

    pub fn complete_runs(&self, job: &str) -> usize {
        self.runs(job).iter().filter(|run| run["status"] == "complete").count()
    }

    /// The ids of the workflows with a status such as `Running`.
    pub fn workflows(&self, status: &str) -> Vec<String> {
        let listed = self.temporal.ask(&format!("workflow list --query ExecutionStatus='{status}'"));
        let id = |it: &Value| it["execution"]["workflowId"].as_str().unwrap().to_owned();
        listed.as_array().into_iter().flatten().map(id).collect()
    }
}
