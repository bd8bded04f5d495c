//! A job's result files. They keep neither the order of the rows nor their spelling, so they are joined by key.

use std::io::Read;

use bydawn_core::target::Verdict;
use bydawn_core::{Error, Result};

use super::upload::Upload;
use crate::changes::{refused, try_later};
use crate::keys::KeyIndex;

/// Also looked for within a message, since a trigger's failure wraps the one that caused it.
const PASSING: [&str; 6] = [
    "UNABLE_TO_LOCK_ROW",
    "TOO_MANY_APEX_REQUESTS",
    "REQUEST_RUNNING_TOO_LONG",
    "RECORD_IN_USE_BY_WORKFLOW",
    "SERVER_UNAVAILABLE",
    "UNKNOWN_EXCEPTION",
];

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

    /// Gives the open changes that the file names their verdicts. `index` is that of the upload.
    pub fn join(self, body: impl Read, upload: &Upload<'_>, index: &KeyIndex, verdicts: &mut [Verdict]) -> Result<()> {
        let identifier = upload.identifier();
        let mut reader = csv::ReaderBuilder::new().flexible(true).from_reader(body);
        let header = reader.byte_headers().map_err(unreadable)?;
        let column = |name: &str| header.iter().position(|other| other.eq_ignore_ascii_case(name.as_bytes()));
        let (key, detail) = match self {
            _ if header.is_empty() => return Ok(()),
            Self::Successful => (column(identifier), column("sf__Created")),
            Self::Failed => (column(identifier), column("sf__Error")),
            Self::Unprocessed(_) => (column(identifier), None),
        };
        let Some(key) = key else {
            return Err(Error::passing(format!("a job's {} have no column `{identifier}`", self.name())));
        };
        let mut record = csv::ByteRecord::new();
        while reader.read_byte_record(&mut record).map_err(unreadable)? {
            let text =
                |column: Option<usize>| String::from_utf8_lossy(column.and_then(|n| record.get(n)).unwrap_or(b""));
            for &place in index.places(&upload.key_of(&text(Some(key)))) {
                if verdicts[place] == Verdict::Open {
                    verdicts[place] = match self {
                        Self::Successful => Verdict::Landed { created: text(detail).parse().ok() },
                        Self::Failed => failure(&text(detail)),
                        Self::Unprocessed(verdict) => verdict.clone(),
                    };
                }
            }
        }
        Ok(())
    }
}

fn unreadable(error: csv::Error) -> Error {
    match error.into_kind() {
        csv::ErrorKind::Io(error) => error.into(),
        _ => Error::passing("a job's results are not CSV"),
    }
}

/// Reads `CODE:message:fields --`, where the message may hold colons.
fn failure(error: &str) -> Verdict {
    let (code, rest) = error.split_once(':').unwrap_or(("", error));
    let (message, fields) = rest.strip_suffix("--").and_then(|rest| rest.rsplit_once(':')).unwrap_or((rest, ""));
    let message = if code.is_empty() { message.to_owned() } else { format!("{code}: {message}") };
    if PASSING.iter().any(|passing| message.contains(passing)) {
        return try_later(&message);
    }
    refused(&message, fields.split([' ', ',']).find(|field| !field.is_empty()))
}
