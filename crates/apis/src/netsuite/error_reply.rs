//! What NetSuite's refusals mean.

use bydawn_core::target::Verdict;
use bydawn_core::{Error, ErrorKind, Result};
use bydawn_net::http::Response;

use crate::changes::{refused, try_later};
use crate::common::{error_body, quotable};

pub struct ErrorReply {
    response: Response,
    codes: Vec<String>,
    message: String,
    field: Option<String>,
}

impl ErrorReply {
    pub fn read(mut response: Response) -> Self {
        let body = error_body(&mut response);
        let details = body["o:errorDetails"].as_array().map_or(&[][..], Vec::as_slice);
        let all = |key: &str| details.iter().filter_map(|detail| detail[key].as_str()).collect::<Vec<_>>();
        let field = all("o:errorPath").first().and_then(|path| path.split(['.', '[']).next()).map(str::to_owned);
        let codes = all("o:errorCode").into_iter().map(str::to_owned).collect();
        Self { response, codes, message: all("detail").join("; "), field }
    }

    /// Some codes come with a prefix as well as without, such as `SSS_REQUEST_LIMIT_EXCEEDED`.
    fn has_code(&self, code: &str) -> bool {
        self.codes.iter().any(|own| own.ends_with(code))
    }

    fn reason(&self) -> String {
        format!("{}: {}", self.codes.join(", "), self.message)
    }

    fn error(&self, reason: &str) -> Error {
        let error = self.response.error_with(&quotable(reason));
        let over_limit = self.has_code("REQUEST_LIMIT_EXCEEDED") || self.has_code("CONCURRENCY_LIMIT_EXCEEDED");
        if over_limit { error.with_kind(ErrorKind::Throttled) } else { error }
    }

    /// For a call that holds no record's values.
    pub fn explained(&self) -> Error {
        self.error(self.reason().trim_matches([':', ' ']))
    }

    /// For a call that holds values, which the message may quote.
    pub fn coded(&self) -> Error {
        self.error(&self.codes.join(", "))
    }

    /// For the write of one record. What concerns the account and not the record is an error.
    pub fn verdict(&self) -> Result<Verdict> {
        let error = self.coded();
        let message = self.reason();
        // NetSuite also reports this under the general code `USER_ERROR`, and then only its words tell.
        let edited_meanwhile = self.has_code("RCRD_HAS_BEEN_CHANGED") || message.contains("Record has been changed");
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
