use bydawn_core::settings::{Size, redact};
use bydawn_core::{Context, Error, Result, shorten};
use bydawn_ledger::Ledger;
use bydawn_net::http::{Client, Request, Url};
use serde_json::Value;

use crate::audience::Audience;
use crate::chat;
use crate::email::Mailer;
use crate::notice::Notice;

/// One place that messages go to.
pub(crate) struct Channel {
    /// `slack`, or `slack 2` for the job's second Slack channel. The outbox stores this name and not the address, so
    /// waiting messages go to an address that has been corrected since.
    pub name: String,
    pub audience: Audience,
    pub medium: Medium,
}

pub(crate) enum Medium {
    Mail(Box<Mailer>),
    Web { client: Box<Client>, url: Url, payload_format: PayloadFormat },
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum PayloadFormat {
    Slack,
    SlackWorkflow,
    Teams,
    Json,
    Ping,
}

impl Channel {
    pub fn wants(&self, notice: &Notice) -> bool {
        match self.audience {
            Audience::Always => true,
            Audience::Attention => notice.attention || notice.recovered,
            Audience::Escalation => notice.escalation,
            Audience::Monitor => notice.heartbeat,
        }
    }

    pub fn send(&self, cx: &Context, notice: &Notice, ledger: &Ledger) -> Result<()> {
        let (client, url, payload_format) = match &self.medium {
            Medium::Mail(mailer) => return mailer.send(cx, notice, ledger),
            Medium::Web { client, url, payload_format } => (client, url.clone(), *payload_format),
        };
        let request = match payload_format {
            PayloadFormat::Slack => Request::post(url).json(&chat::slack(notice)),
            PayloadFormat::SlackWorkflow => Request::post(url).json(&chat::slack_workflow(notice)),
            PayloadFormat::Teams => Request::post(url).json(&chat::teams(notice)),
            PayloadFormat::Json => Request::post(url).json(&notice.json()),
            PayloadFormat::Ping => Request::get(url),
        };
        let mut response = client.send(cx, &request)?;
        if matches!(payload_format, PayloadFormat::Json | PayloadFormat::Ping) {
            return response.success().map(drop);
        }
        let reply = response.bytes(Size(4096)).unwrap_or_default();
        let reply = redact(String::from_utf8_lossy(&reply).trim());
        let json: Value = serde_json::from_str(&reply).unwrap_or_default();
        let is_taken = match payload_format {
            PayloadFormat::Slack => reply == "ok" || json["ok"] == true,
            PayloadFormat::SlackWorkflow => reply.is_empty() || reply == "ok" || json["ok"] == true,
            // Workflows answer 202. The older connectors report a failure as text with status 200.
            _ => response.status() != 200 || reply.is_empty() || reply == "1",
        };
        // Slack's reasons and the codes of Teams are single words. Any other text may echo the address.
        let reason = json["error"].as_str().or(json["error"]["code"].as_str()).unwrap_or(&reply);
        let is_word = reason.chars().all(|it| it.is_ascii_alphabetic() || it == '_');
        let reason = shorten(if is_word { reason } else { "" }, 60);
        match (response.is_success(), is_taken) {
            (true, true) => Ok(()),
            (true, false) => {
                let colon = if reason.is_empty() { "" } else { ": " };
                Err(Error::lasting(format!("the reply does not confirm the message{colon}{reason}"))
                    .with_hint("Check `url`"))
            }
            (false, _) => Err(response.error_with(&reason)),
        }
    }
}
