//! Requests and replies as plain values, so that the rest of the crate is ordinary blocking code.

use std::io::Write;

use bydawn_core::{Error, ErrorKind, settings::redact};
use hyper::header::{self, HeaderName};
use hyper::{HeaderMap, StatusCode};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, PercentEncode, utf8_percent_encode};

pub struct Request {
    pub is_post: bool,
    /// The path and query, as they were sent.
    pub target: String,
    /// The path's segments, decoded.
    pub path: Vec<String>,
    pub headers: HeaderMap,
    /// The form of a POST, and else the query.
    pub(super) fields: Vec<(String, String)>,
}

impl Request {
    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name)?.to_str().ok()
    }

    pub fn field(&self, name: &str) -> Option<&str> {
        self.fields.iter().find(|(key, _)| key == name).map(|(_, value)| value.as_str())
    }

    /// A field's value, trimmed. `None` if nothing is left.
    pub fn text(&self, name: &str) -> Option<&str> {
        self.field(name).map(str::trim).filter(|text| !text.is_empty())
    }

    pub fn number<T: std::str::FromStr>(&self, name: &str) -> HttpResult<Option<T>> {
        self.text(name)
            .map(str::parse)
            .transpose()
            .map_err(|_| HttpError::bad(format!("`{name}` must be a whole number.")))
    }

    /// The page that is asked for, counted from 1.
    pub fn page(&self) -> HttpResult<u64> {
        Ok(self.number::<u32>("page")?.unwrap_or(1).max(1).into())
    }
}

pub(super) type Writer = Box<dyn FnOnce(&mut dyn Write) -> bydawn_core::Result<()> + Send>;

pub(super) enum Body {
    Whole(String),
    Streamed(Writer),
}

pub struct Reply {
    pub(super) status: StatusCode,
    pub(super) headers: Vec<(HeaderName, String)>,
    pub(super) body: Body,
}

impl Reply {
    pub fn text(media_type: &str, text: impl Into<String>) -> Self {
        let headers = vec![(header::CONTENT_TYPE, format!("{media_type}; charset=utf-8"))];
        Self { status: StatusCode::OK, headers, body: Body::Whole(text.into()) }
    }

    pub fn html(page: maud::Markup) -> Self {
        Self::text("text/html", page)
    }

    pub fn json(value: serde_json::Value) -> Self {
        Self::text("application/json", value.to_string())
    }

    /// A download that is written as it is sent.
    pub fn csv(file_name: &str, write: Writer) -> Self {
        let disposition = format!("attachment; filename*=UTF-8''{}", encoded(file_name));
        Self { body: Body::Streamed(write), ..Self::text("text/csv", "") }
            .with(header::CONTENT_DISPOSITION, disposition)
    }

    pub fn redirect(to: impl Into<String>) -> Self {
        Self::text("text/plain", "").status(StatusCode::SEE_OTHER).with(header::LOCATION, to)
    }

    pub fn status(self, status: StatusCode) -> Self {
        Self { status, ..self }
    }

    pub fn with(mut self, name: HeaderName, value: impl Into<String>) -> Self {
        self.headers.push((name, value.into()));
        self
    }
}

/// Why a request was not served, in words for whoever sent it.
pub struct HttpError {
    pub status: StatusCode,
    pub message: String,
}

pub type HttpResult<T = Reply> = Result<T, HttpError>;

impl HttpError {
    pub fn new(status: StatusCode, message: impl Into<String>) -> Self {
        Self { status, message: message.into() }
    }

    pub fn bad(why: impl Into<String>) -> Self {
        Self::new(StatusCode::BAD_REQUEST, why)
    }

    pub fn forbidden(why: impl Into<String>) -> Self {
        Self::new(StatusCode::FORBIDDEN, why)
    }

    pub fn missing(why: impl Into<String>) -> Self {
        Self::new(StatusCode::NOT_FOUND, why)
    }

    pub fn conflict(why: impl Into<String>) -> Self {
        Self::new(StatusCode::CONFLICT, why)
    }
}

impl From<Error> for HttpError {
    fn from(error: Error) -> Self {
        let why = redact(&error.to_string());
        if matches!(error.kind(), ErrorKind::Usage | ErrorKind::Locked) {
            return Self::conflict(why);
        }
        log::warn!("console: {why}");
        Self::new(StatusCode::INTERNAL_SERVER_ERROR, why)
    }
}

/// Text as one segment of a path, or one value of a query.
pub fn encoded(text: &str) -> PercentEncode<'_> {
    const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.');
    utf8_percent_encode(text, RESERVED)
}
