//! A job's result files. They keep neither the order of the rows nor their spelling, so they are joined by key.

use std::io::Read;

use bydawn_core::target::Verdict;
use bydawn_core::{Error, Problem, Result};

use super::upload::{Join, Operation, Upload};
use crate::changes::{refusal, refused, try_later};
use crate::keys::key_of;

/// Also looked for within a message, since a trigger's failure wraps the one that caused it.
const PASSING: [&str; 6] = [
    "UNABLE_TO_LOCK_ROW",
    "TOO_MANY_APEX_REQUESTS",
    "REQUEST_RUNNING_TOO_LONG",
    "RECORD_IN_USE_BY_WORKFLOW",
    "SERVER_UNAVAILABLE",
    "UNKNOWN_EXCEPTION",
];

const NO_PARENT: &str = "no_parent";

#[derive(Clone, Copy)]
pub enum File<'a> {
    Successful,
    Failed,
    /// With the verdict that its rows get.
    Unprocessed(&'a Verdict),
}

impl File<'_> {
    pub fn name(self) -> &'static str {
        match self {
            Self::Successful => "successfulResults",
            Self::Failed => "failedResults",
            Self::Unprocessed(_) => "unprocessedrecords",
        }
    }

    /// Gives the open changes that the file names their verdicts. `joins` are those of the upload.
    pub fn join(
        self,
        body: impl Read,
        upload: &Upload<'_>,
        joins: &[Join<'_>],
        verdicts: &mut [Verdict],
    ) -> Result<()> {
        let mut reader = csv::ReaderBuilder::new().flexible(true).from_reader(body);
        let header = reader.byte_headers().map_err(unreadable)?;
        let column = |name: &str| header.iter().position(|other| other.eq_ignore_ascii_case(name.as_bytes()));
        let detail = match self {
            _ if header.is_empty() => return Ok(()),
            Self::Successful => column("sf__Created"),
            Self::Failed => column("sf__Error"),
            Self::Unprocessed(_) => None,
        };
        if let Some(name) = joins.iter().flat_map(|join| &join.columns).find(|name| column(name).is_none()) {
            // This file is the upload as Salesforce could not read it. The job's own failure settles its rows.
            if matches!(self, Self::Unprocessed(_)) {
                return Ok(());
            }
            return Err(Error::passing(format!("a job's {} have no column `{name}`", self.name())));
        }
        let key_columns: Vec<Vec<_>> =
            joins.iter().map(|join| join.columns.iter().map(|name| column(name)).collect()).collect();
        let mut record = csv::ByteRecord::new();
        while reader.read_byte_record(&mut record).map_err(unreadable)? {
            let text =
                |column: Option<usize>| String::from_utf8_lossy(column.and_then(|n| record.get(n)).unwrap_or(b""));
            for (join, columns) in joins.iter().zip(&key_columns) {
                let key = key_of(&join.kinds, columns.iter().map(|&column| Some(text(column).into_owned())));
                for &place in join.index.places(&key) {
                    if verdicts[place] == Verdict::Open {
                        verdicts[place] = self.verdict(&text(detail), upload);
                    }
                }
            }
        }
        Ok(())
    }

    /// `detail` is a row's `sf__Created` or `sf__Error`.
    fn verdict(self, detail: &str, upload: &Upload<'_>) -> Verdict {
        let deletes = upload.operation == Operation::Delete;
        match self {
            Self::Successful => Verdict::Landed { created: if deletes { Some(false) } else { detail.parse().ok() } },
            Self::Failed if deletes && detail.starts_with("ENTITY_IS_DELETED") => {
                Verdict::Landed { created: Some(false) }
            }
            Self::Failed => failure(detail, upload.may_create_parents),
            Self::Unprocessed(verdict) => verdict.clone(),
        }
    }
}

fn unreadable(error: csv::Error) -> Error {
    match error.into_kind() {
        csv::ErrorKind::Io(error) => error.into(),
        _ => Error::passing("a job's results are not CSV"),
    }
}

/// Reads `CODE:message:fields --`, where the message may hold colons.
fn failure(error: &str, may_create_parents: bool) -> Verdict {
    let (code, rest) = error.split_once(':').unwrap_or(("", error));
    let (message, fields) = rest.strip_suffix("--").and_then(|rest| rest.rsplit_once(':')).unwrap_or((rest, ""));
    let message = if code.is_empty() { message.to_owned() } else { format!("{code}: {message}") };
    if PASSING.iter().any(|passing| message.contains(passing)) {
        return try_later(&message);
    }
    let field = fields.split([' ', ',']).find(|field| !field.is_empty());
    // The code is a general one, so only Salesforce's words tell that a parent was not found.
    if may_create_parents && code == "INVALID_FIELD" && message.to_lowercase().contains("foreign key") {
        return Verdict::TryLater(Problem { code: NO_PARENT.into(), ..refusal(&message, field) });
    }
    refused(&message, field)
}

/// Has the rows that lacked their parent sent again at once, if the job has created rows that may be those parents.
///
/// A parent must exist before the job that names it, so a tree takes a job for each level. Rows whose parents come in
/// another batch wait until the others have been sent.
pub fn resend_children(verdicts: &mut [Verdict]) {
    if verdicts.contains(&Verdict::Landed { created: Some(true) }) {
        let lacks_parent = |verdict: &&mut Verdict| matches!(verdict, Verdict::TryLater(it) if it.code == NO_PARENT);
        verdicts.iter_mut().filter(lacks_parent).for_each(|verdict| *verdict = Verdict::NotSent);
    }
}
