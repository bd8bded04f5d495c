//! The fields of a form or of a query string.

use axum::body::to_bytes;
use axum::extract::{FromRequest, Request};
use axum::http::{Method, StatusCode};
use tokio::time::timeout;

use super::error::{HttpError, HttpResult};
use super::server::{CLIENT_TIMEOUT, LARGEST_REQUEST};

/// The form of a POST, and else the query. A name may come several times.
#[derive(Clone, Default)]
pub struct Params(pub Vec<(String, String)>);

impl<S: Sync> FromRequest<S> for Params {
    type Rejection = HttpError;

    async fn from_request(request: Request, _: &S) -> HttpResult<Self> {
        let (head, body) = request.into_parts();
        if head.method != Method::POST {
            return Ok(Self::parse(head.uri.query().unwrap_or_default().as_bytes()));
        }
        match timeout(CLIENT_TIMEOUT, to_bytes(body, LARGEST_REQUEST)).await {
            Ok(Ok(form)) => Ok(Self::parse(&form)),
            Ok(Err(_)) => Err(HttpError::new(StatusCode::PAYLOAD_TOO_LARGE, "A form may hold at most 64 kB.")),
            Err(_) => Err(HttpError::new(StatusCode::REQUEST_TIMEOUT, "The form did not arrive.")),
        }
    }
}

impl Params {
    fn parse(encoded: &[u8]) -> Self {
        Self(form_urlencoded::parse(encoded).into_owned().collect())
    }

    /// Every value of this name, as it was sent.
    pub fn all<'a>(&'a self, name: &str) -> impl Iterator<Item = &'a str> {
        self.0.iter().filter(move |(key, _)| key == name).map(|(_, value)| value.as_str())
    }

    /// The first value of this name, as it was sent.
    pub fn field(&self, name: &str) -> Option<&str> {
        self.all(name).next()
    }

    /// A field's value, trimmed. `None` if nothing is left.
    pub fn text(&self, name: &str) -> Option<&str> {
        self.field(name).map(str::trim).filter(|text| !text.is_empty())
    }

    pub fn number<T: std::str::FromStr>(&self, name: &str) -> HttpResult<Option<T>> {
        let number = self.text(name).map(str::parse).transpose();
        number.map_err(|_| HttpError::bad(format!("`{name}` must be a whole number.")))
    }

    /// The page that is asked for, counted from 1.
    pub fn page(&self) -> HttpResult<u64> {
        Ok(self.number::<u32>("page")?.unwrap_or(1).max(1).into())
    }
}
