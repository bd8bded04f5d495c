//! The outcome of a form, kept for the page to which the form leads.

use std::collections::HashMap;

use parking_lot::Mutex;

use crate::access::Visitor;

/// Messages that nobody has come for are dropped once there are so many.
const MOST_KEPT: usize = 1000;

pub struct Message {
    /// The style of its notice.
    pub tone: &'static str,
    pub text: String,
    /// The entry of the queue in which it is shown. Otherwise it stands at the top.
    pub entry: Option<u128>,
}

impl Message {
    pub fn good(text: String) -> Self {
        Self { tone: "good", text, entry: None }
    }

    pub fn warning(text: String) -> Self {
        Self { tone: "warn", text, entry: None }
    }
}

/// By session and job.
#[derive(Default)]
pub struct Messages(Mutex<HashMap<(Option<String>, String), Message>>);

impl Messages {
    pub fn leave(&self, visitor: &Visitor, job: &str, message: Message) {
        let mut messages = self.0.lock();
        if messages.len() >= MOST_KEPT {
            messages.clear();
        }
        messages.insert((visitor.session.clone(), job.to_owned()), message);
    }

    pub fn take(&self, visitor: &Visitor, job: &str) -> Option<Message> {
        self.0.lock().remove(&(visitor.session.clone(), job.to_owned()))
    }
}
