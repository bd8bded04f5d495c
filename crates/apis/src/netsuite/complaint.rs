//! What NetSuite's refusals mean.

use bydawn_core::target::Verdict;
use bydawn_core::{Error, ErrorKind, Result};
use bydawn_net::http::Response;

use crate::changes::{refused, try_later};
use crate::common::{complaint, quotable};

pub struct Complaint {
    response: Response,
    codes: String,
    message: String,
    field: Option<String>,
}

impl Complaint {
    pub fn read(mut response: Response) -> Self {
        let body = complaint(&mut response);
        let details = body["o:errorDetails"].as_array().map_or(&[][..], Vec::as_slice);
        let all = |key: &str| details.iter().filter_map(|detail| detail[key].as_str()).collect::<Vec<_>>();
        let field = all("o:errorPath").first().and_then(|path| path.split(['.', '[']).next()).map(str::to_owned);
        Self { response, codes: all("o:errorCode").join(", "), message: all("detail").join("; "), field }
    }

    fn error(&self, reason: &str) -> Error {
        let error = self.response.error_with(&quotable(reason));
        let over_limit = self.codes.contains("REQUEST_LIMIT_EXCEEDED") || self.codes.contains("CONCURRENCY_LIMIT");
        if over_limit { error.with_kind(ErrorKind::Throttled) } else { error }
    }

    /// For a call that holds no record's values.
    pub fn explained(&self) -> Error {
        self.error(format!("{}: {}", self.codes, self.message).trim_matches([':', ' ']))
    }

    /// For a call that holds values, which the message may quote.
    pub fn coded(&self) -> Error {
        self.error(&self.codes)
    }

    /// For the write of one record. What concerns the account and not the record is an error.
    pub fn verdict(&self) -> Result<Verdict> {
        let (error, message) = (self.coded(), format!("{}: {}", self.codes, self.message));
        let edited_meanwhile =
            self.codes.contains("RCRD_HAS_BEEN_CHANGED") || message.contains("Record has been changed");
        match self.response.status() {
            _ if error.kind() == ErrorKind::Throttled => Err(error),
            500 if self.codes.is_empty() => Ok(try_later(error.message())),
            500 => Ok(try_later(&message)),
            // Without a code it is not NetSuite that answered, but something on the way.
            _ if self.codes.is_empty() => Err(error),
            400 | 409 if edited_meanwhile => Ok(try_later(&message)),
            400 | 403 | 404 | 409 | 413 | 422 => Ok(refused(&message, self.field.as_deref())),
            _ => Err(error),
        }
    }
}
