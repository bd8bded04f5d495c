//! What NetSuite's refusals mean.

use bydawn_core::target::Verdict;
use bydawn_core::{Error, ErrorKind, Problem, Result};
use bydawn_net::http::{Response, quote, reason};
use serde_json::Value;

use crate::changes::{refusal, refused, try_later};

/// How NetSuite words an edit that met another one, for standard and for custom records.
const EDITED_MEANWHILE: [&str; 2] = ["Record has been changed", "Record was changed by a different user"];

pub struct ErrorReply {
    response: Response,
    codes: Vec<String>,
    message: String,
    field: Option<String>,
}

impl ErrorReply {
    pub fn read(mut response: Response) -> Self {
        let body = response.error_body();
        let json: Value = serde_json::from_slice(&body).unwrap_or_default();
        let details = json["o:errorDetails"].as_array().map_or(&[][..], Vec::as_slice);
        let all = |key: &str| details.iter().filter_map(|detail| detail[key].as_str()).collect::<Vec<_>>();
        let field = all("o:errorPath").first().and_then(|path| path.split(['.', '[']).next()).map(str::to_owned);
        let codes = all("o:errorCode").into_iter().map(str::to_owned).collect();
        let message = if details.is_empty() { reason(&body) } else { all("detail").join("; ") };
        Self { response, codes, message, field }
    }

    /// Some codes come with a prefix as well as without, such as `SSS_REQUEST_LIMIT_EXCEEDED`.
    fn has_code(&self, code: &str) -> bool {
        self.codes.iter().any(|own| own.ends_with(code))
    }

    pub fn is_about_a_missing_record(&self) -> bool {
        self.has_code("NONEXISTENT_ID")
    }

    fn reason(&self) -> String {
        format!("{}: {}", self.codes.join(", "), self.message)
    }

    fn error(&self, reason: &str) -> Error {
        let error = self.response.error_with(&quote(reason));
        let over_limit = self.has_code("REQUEST_LIMIT_EXCEEDED") || self.has_code("CONCURRENCY_LIMIT_EXCEEDED");
        if over_limit { error.with_kind(ErrorKind::Throttled) } else { error }
    }

    /// As a failure of the whole run, with NetSuite's reason.
    pub fn explained(&self) -> Error {
        self.error(self.reason().trim_matches([':', ' ']))
    }

    /// The problem of a write that NetSuite itself forbids, for its record or for the whole role.
    pub fn forbidden(&self) -> Option<Problem> {
        let is_denied = self.response.status() == 403 && !self.codes.is_empty();
        let is_forbidden = is_denied || (self.response.status() == 400 && self.has_code("INSUFFICIENT_PERMISSION"));
        (is_forbidden && self.explained().kind() != ErrorKind::Throttled)
            .then(|| refusal(&self.reason(), self.field.as_deref()))
    }

    /// For the write of one record. What concerns the account and not the record is an error.
    pub fn verdict(&self) -> Result<Verdict> {
        let error = self.explained();
        let message = self.reason();
        // NetSuite also reports this under the general code `USER_ERROR`, and then only its words tell.
        let edited_meanwhile =
            self.has_code("RCRD_HAS_BEEN_CHANGED") || EDITED_MEANWHILE.iter().any(|words| message.contains(words));
        match self.response.status() {
            _ if error.kind() == ErrorKind::Throttled => Err(error),
            500 if self.codes.is_empty() => Ok(try_later(error.message())),
            500 => Ok(try_later(&message)),
            // Without a code it is not NetSuite that answered, but something on the way.
            _ if self.codes.is_empty() => Err(error),
            400 | 409 if edited_meanwhile => Ok(try_later(&message)),
            400 | 404 | 409 | 413 | 422 => Ok(refused(&message, self.field.as_deref())),
            _ => Err(error),
        }
    }
}
