//! Messages that have not been sent yet, and which runs messages have covered.

use bydawn_core::Result;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::database::{Durability, to_document, values};
use crate::encoding::damaged;
use crate::ledger::Ledger;

/// So that a channel that is down for good neither fills the ledger nor floods its readers when it is back.
const MOST_WAITING: u64 = 20;

/// What a job's messages have covered. Stored as JSON: a field may be added, with a default.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Notified {
    /// The latest run, and its attempt.
    pub attempt: (u64, u32),
    /// The latest start that was missed.
    pub missed: Option<Timestamp>,
    /// Whether a recovery is still to be announced.
    pub troubled: bool,
}

#[derive(Clone, Debug)]
pub struct UnsentMessage {
    pub id: u64,
    pub channel: String,
    pub title: String,
    pub queued: Timestamp,
    /// Why the latest try failed.
    pub error: Option<String>,
    pub content: String,
}

impl Ledger {
    pub fn notified(&self) -> Result<Option<Notified>> {
        Ok(self.database().rows("SELECT document FROM told", &[], |row| row[0].document())?.pop())
    }

    /// Stores the messages and what they cover in one transaction. A message is its channel, its title and its content.
    pub fn queue_messages(&self, notified: &Notified, messages: &[(&str, &str, &str)]) -> Result<()> {
        self.write(Durability::Now, |db| {
            db.execute("DELETE FROM told", &[])?;
            db.execute("INSERT INTO told VALUES (?1)", values![&to_document(notified)?])?;
            for &(channel, title, content) in messages {
                let (id, now) = (db.number("SELECT max(id) FROM outbox", &[])? + 1, Timestamp::now().to_string());
                let sql = "INSERT INTO outbox VALUES (?1, ?2, ?3, ?4, NULL, ?5)";
                db.execute(sql, values![id, channel, title, &now, content])?;
                let sql = "DELETE FROM outbox WHERE channel = ?1
                    AND id NOT IN (SELECT id FROM outbox WHERE channel = ?1 ORDER BY id DESC LIMIT ?2)";
                if db.execute(sql, values![channel, MOST_WAITING])? > 0 {
                    log::warn!("{channel}: {MOST_WAITING} messages are waiting, so the oldest is dropped");
                }
            }
            Ok(())
        })
    }

    /// Oldest first.
    pub fn unsent_messages(&self) -> Result<Vec<UnsentMessage>> {
        let sql = "SELECT id, channel, title, queued, error, content FROM outbox ORDER BY id";
        self.database().rows(sql, &[], |row| {
            Ok(UnsentMessage {
                id: row[0].number()?,
                channel: row[1].text()?.to_owned(),
                title: row[2].text()?.to_owned(),
                queued: row[3].text()?.parse().map_err(|_| damaged())?,
                error: row[4].optional_text().map(str::to_owned),
                content: row[5].text()?.to_owned(),
            })
        })
    }

    pub fn remove_message(&self, id: u64) -> Result<()> {
        self.write(Durability::Now, |db| db.execute("DELETE FROM outbox WHERE id = ?1", values![id]).map(drop))
    }

    /// Gives the number of the channel's messages that wait.
    pub fn note_unsent(&self, channel: &str, error: &str) -> Result<u64> {
        let sql = "UPDATE outbox SET error = ?2 WHERE channel = ?1";
        self.write(Durability::Later, |db| db.execute(sql, values![channel, error]))
    }
}
