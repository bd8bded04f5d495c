use bydawn_core::settings::{Size, redact};
use bydawn_core::{Context, Error, Result, shorten};
use bydawn_engine::Ledger;
use bydawn_net::http::{Client, Request, Url};

use crate::chat;
use crate::email::Mailer;
use crate::notice::Notice;

/// One place that messages go to.
pub(crate) struct Channel {
    /// `slack`, or `slack 2` for the job's second. The outbox knows it by this, so a mended address gets what waits.
    pub name: String,
    pub audience: Audience,
    pub way: Way,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Audience {
    Always,
    Attention,
    Escalation,
    /// A heartbeat. It is never kept for later, when it would no longer be true.
    Monitor,
}

pub(crate) enum Way {
    Mail(Box<Mailer>),
    Web { client: Box<Client>, url: Url, dialect: Dialect },
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Dialect {
    Slack,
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
        let (client, url, dialect) = match &self.way {
            Way::Mail(mailer) => return mailer.send(notice, ledger),
            Way::Web { client, url, dialect } => (client, url.clone(), *dialect),
        };
        let request = match dialect {
            Dialect::Slack => Request::post(url).json(&chat::slack(notice)),
            Dialect::Teams => Request::post(url).json(&chat::teams(notice)),
            Dialect::Json => Request::post(url).json(&notice.json()),
            Dialect::Ping => Request::get(url),
        };
        let mut response = client.send(cx, &request)?;
        if matches!(dialect, Dialect::Json | Dialect::Ping) {
            return response.success().map(drop);
        }
        let reply = response.bytes(Size(4096)).unwrap_or_default();
        let reply = redact(String::from_utf8_lossy(&reply).trim());
        let is_taken = match dialect {
            Dialect::Slack => reply == "ok",
            // Workflows answer 202. The older connectors report a failure as text with status 200.
            _ => response.status() != 200 || reply.is_empty() || reply == "1",
        };
        // Slack's reasons are single words. Any other reply may echo the address.
        let is_word = reply.chars().all(|it| it.is_ascii_lowercase() || it == '_');
        match (response.is_success(), is_taken) {
            (true, true) => Ok(()),
            (true, false) => Err(Error::lasting("the reply does not confirm the message").with_hint("Check `url`")),
            (false, _) => Err(response.error_with(&shorten(if is_word { &reply } else { "" }, 60))),
        }
    }
}
