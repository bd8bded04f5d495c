//! The service's reply to a write.

use std::io::Read;

use bydawn_core::{Error, Problem, Result};
use bydawn_net::http::{Response, reason};
use serde_json::Value;

use super::schema::IS_ACTIVE;
use crate::changes::refusal;
use crate::common::{LARGEST_REPLY, refuse_web_page};
use crate::json::Record;

pub struct Reply {
    pub head: Response,
    body: Vec<u8>,
    /// The refusal of the same content in another spelling, which may be the one that names the real cause.
    pub earlier_refusal: Option<String>,
}

impl Reply {
    /// Fails if a success is a login or maintenance page.
    pub fn read(mut head: Response) -> Result<Self> {
        let mut body = Vec::new();
        if head.is_success() {
            head.by_ref().take(LARGEST_REPLY.0).read_to_end(&mut body)?;
            refuse_web_page(&body[..body.len().min(256)])?;
        } else {
            body = head.error_body();
        }
        Ok(Self { head, body, earlier_refusal: None })
    }

    pub fn is_success(&self) -> bool {
        self.head.is_success()
    }

    /// The entity that a success gives back, if it gives one.
    pub fn entity(&self) -> Option<Record<'_>> {
        serde_json::from_slice(&self.body).ok().filter(|_| self.is_success())
    }

    pub fn is_draft(&self) -> bool {
        self.entity().is_some_and(|entity| entity.text(IS_ACTIVE).as_deref() == Some("false"))
    }

    /// A failure as one of the whole run.
    pub fn error(&self) -> Error {
        self.head.error_with(&reason(&self.body))
    }

    /// A failure as one of the record, in the service's words and with the property that it names.
    pub fn problem(&self) -> Problem {
        let body: Value = serde_json::from_slice(&self.body).unwrap_or_default();
        let error = &body["error"];
        let details = || [error].into_iter().chain(error["details"].as_array().into_iter().flatten());
        let all = |key: &'static str| details().filter_map(move |detail| detail[key].as_str());
        let mut message = all("message").collect::<Vec<_>>().join("; ");
        if message.is_empty() {
            message = self.error().message().to_owned();
        }
        if let Some(earlier) = self.earlier_refusal.as_ref().filter(|earlier| **earlier != message) {
            message = format!("{message}; with its numbers as text: {earlier}");
        }
        refusal(&message, all("target").next())
    }
}
