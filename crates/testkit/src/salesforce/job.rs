//! A Bulk API job, and the replies that describe it.

use serde_json::json;

use super::fields::type_of;
use crate::fake::Fields;
use crate::http::Reply;

/// How a job ends other than complete.
#[derive(Clone, Debug)]
pub enum Ending {
    /// With this message, after so many rows.
    Failed(&'static str, usize),
    /// By someone in Setup, after so many rows.
    Aborted(usize),
    /// Complete, but with only so many rows in any result file.
    Silent(usize),
}

/// A closed job goes on by one state each time that it is asked about.
#[derive(Clone, Debug, Default)]
pub struct Job {
    pub id: String,
    pub state: &'static str,
    pub operation: String,
    pub upload: Option<String>,
    pub(super) object: String,
    pub(super) identifier: String,
    pub(super) message: Option<String>,
    pub(super) columns: Vec<String>,
    /// Successful, failed and unprocessed rows.
    pub(super) results: [Vec<Fields>; 3],
}

impl Job {
    pub(super) fn info(&self) -> Reply {
        let [landed, failed, _] = self.results.each_ref().map(Vec::len);
        Reply::json(
            200,
            &json!({
                "id": self.id, "state": self.state, "object": self.object, "apiVersion": 66.0, "errorMessage": self.message,
                "numberRecordsProcessed": landed + failed, "numberRecordsFailed": failed,
            }),
        )
    }

    /// Neither rows nor columns come back in the order in which they were sent, and numbers are respelt.
    pub(super) fn file(&self, which: usize, added: &[&str]) -> Reply {
        let columns: Vec<&str> = added.iter().copied().chain(self.columns.iter().rev().map(String::as_str)).collect();
        let mut out = csv::WriterBuilder::new().quote_style(csv::QuoteStyle::Always).from_writer(Vec::new());
        out.write_record(&columns).unwrap();
        for row in self.results[which].iter().rev() {
            let echo = |name: &&str| match (type_of(&self.object, name), row[*name].as_str()) {
                (_, "#N/A") => String::new(),
                (Some("currency" | "double"), whole) if whole.parse::<i64>().is_ok() => format!("{whole}.0"),
                (_, text) => text.to_owned(),
            };
            out.write_record(columns.iter().map(echo)).unwrap();
        }
        Reply::new(200, "text/csv", out.into_inner().unwrap())
    }
}
