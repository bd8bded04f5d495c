//! Why a request was not served.

use axum::Extension;
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use bydawn_core::{Error, ErrorKind, settings::redact};

/// The message is in words for whoever sent the request.
#[derive(Clone)]
pub struct HttpError {
    pub status: StatusCode,
    pub message: String,
}

pub type HttpResult<T = Response> = Result<T, HttpError>;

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

/// The response has no body yet. A layer of the router finds the error in it, and writes a page or JSON.
impl IntoResponse for HttpError {
    fn into_response(self) -> Response {
        (self.status, Extension(self)).into_response()
    }
}

/// Does work that may block on one of the server's worker threads.
pub async fn blocking<T: Send + 'static>(work: impl FnOnce() -> HttpResult<T> + Send + 'static) -> HttpResult<T> {
    let panicked = |_| HttpError::new(StatusCode::INTERNAL_SERVER_ERROR, "An internal fault.");
    tokio::task::spawn_blocking(work).await.map_err(panicked)?
}
