use std::time::Duration;

use url::form_urlencoded;

#[derive(Clone, Debug)]
pub struct Request {
    /// Its place among the server's requests, from 1.
    pub number: usize,
    pub method: String,
    /// The path and query as they were sent.
    pub target: String,
    /// Names are in lower case.
    pub headers: Vec<(String, String)>,
    pub body: Vec<u8>,
}

impl Request {
    /// The path, still percent-encoded.
    pub fn path(&self) -> &str {
        self.target.split_once('?').map_or(&self.target, |(path, _)| path)
    }

    /// A decoded value of the query.
    pub fn query(&self, name: &str) -> Option<String> {
        form_value(self.target.split_once('?')?.1.as_bytes(), name)
    }

    /// A decoded value of a form in the body.
    pub fn form(&self, name: &str) -> Option<String> {
        form_value(&self.body, name)
    }

    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.iter().find(|(other, _)| other.eq_ignore_ascii_case(name)).map(|(_, value)| value.as_str())
    }

    pub fn text(&self) -> &str {
        str::from_utf8(&self.body).expect("a UTF-8 body")
    }

    pub fn json(&self) -> serde_json::Value {
        serde_json::from_slice(&self.body).expect("a JSON body")
    }
}

fn form_value(form: &[u8], name: &str) -> Option<String> {
    form_urlencoded::parse(form).find(|(other, _)| other == name).map(|(_, value)| value.into_owned())
}

#[derive(Clone, Debug)]
#[must_use]
pub struct Reply {
    pub status: u16,
    pub headers: Vec<(String, String)>,
    pub body: Vec<u8>,
    pub(super) delay: Duration,
    pub(super) delivery: Delivery,
}

#[derive(Clone, Copy, Debug)]
pub(super) enum Delivery {
    Whole,
    HangUp,
    Cut(usize),
    Stall(usize),
    Trickle(Duration),
}

impl Reply {
    /// A reply with no body.
    pub fn status(status: u16) -> Self {
        Self { status, headers: Vec::new(), body: Vec::new(), delay: Duration::ZERO, delivery: Delivery::Whole }
    }

    pub fn new(status: u16, content_type: &str, body: impl Into<Vec<u8>>) -> Self {
        Self { body: body.into(), ..Self::status(status) }.header("content-type", content_type)
    }

    pub fn json(status: u16, body: &serde_json::Value) -> Self {
        Self::new(status, "application/json", body.to_string())
    }

    /// Closes the connection without a word: a lost reply.
    pub fn hang_up() -> Self {
        Self { delivery: Delivery::HangUp, ..Self::status(500) }
    }

    pub fn header(mut self, name: &str, value: &str) -> Self {
        self.headers.push((name.into(), value.into()));
        self
    }

    /// Waits before answering. The request is in flight meanwhile.
    pub fn after(self, delay: Duration) -> Self {
        Self { delay, ..self }
    }

    /// Announces the whole body, sends so many bytes of it and closes the connection.
    pub fn cut_at(self, bytes: usize) -> Self {
        Self { delivery: Delivery::Cut(bytes), ..self }
    }

    /// Sends so many bytes of the body, and then nothing until the client leaves.
    pub fn stall_at(self, bytes: usize) -> Self {
        Self { delivery: Delivery::Stall(bytes), ..self }
    }

    /// Sends the body a byte at a time.
    pub fn trickle(self, pause: Duration) -> Self {
        Self { delivery: Delivery::Trickle(pause), ..self }
    }
}
