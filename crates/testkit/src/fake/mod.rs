//! What the fake web services share: a server with latency and scripted faults, and tables to keep rows in.

mod tables;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::{Mutex, MutexGuard};
use serde_json::value::RawValue;

pub use tables::{Fields, Tables, quoted};

use crate::http::{Reply, Request, Server};

/// The password or client secret that every fake takes, for the user or client `sync`.
pub const SECRET: &str = "s3cret-Zq81";

pub trait Service: Send + 'static {
    fn answer(&mut self, request: &Request) -> Reply;
}

#[derive(Clone, Debug)]
pub enum Fault {
    /// Does nothing, and answers so.
    Answer(Reply),
    /// Does the work, and hangs up.
    LoseReply,
    /// Does the work, and sends half of the body.
    CutReply,
}

#[derive(Default)]
struct Script {
    latency: Duration,
    /// A method, a part of the path, and what happens to the next calls that have both.
    faults: Vec<(String, String, std::vec::IntoIter<Option<Fault>>)>,
}

/// A service on loopback. It works on one request at a time, while any number wait out the latency.
pub struct Fake<S> {
    pub server: Server,
    service: Arc<Mutex<S>>,
    script: Arc<Mutex<Script>>,
}

impl<S: Service> Fake<S> {
    pub fn start(service: S) -> Self {
        let (service, script) = (Arc::new(Mutex::new(service)), Arc::<Mutex<Script>>::default());
        let shared = (service.clone(), script.clone());
        let server = Server::start(move |request| {
            let mut script = shared.1.lock();
            let matching = (script.faults.iter_mut())
                .filter(|(method, part, _)| *method == request.method && request.path().contains(part.as_str()));
            let fault = matching.map(|(_, _, turns)| turns.next().flatten()).fold(None, Option::or);
            let latency = script.latency;
            drop(script);
            let answer = || shared.0.lock().answer(request);
            let reply = match fault {
                None => answer(),
                Some(Fault::Answer(reply)) => reply,
                Some(Fault::LoseReply) => {
                    drop(answer());
                    Reply::hang_up()
                }
                Some(Fault::CutReply) => {
                    let reply = answer();
                    let half = reply.body.len() / 2;
                    reply.cut_at(half)
                }
            };
            reply.after(latency)
        });
        Self { server, service, script }
    }

    /// The service's state. Calls wait while it is held.
    pub fn state(&self) -> MutexGuard<'_, S> {
        self.service.lock()
    }

    /// How long each call takes.
    pub fn set_latency(&self, latency: Duration) {
        self.script.lock().latency = latency;
    }

    /// Spoils the `nth` call from now, counted from 1, that has this method and `part` in its path.
    pub fn fault(&self, method: &str, part: &str, nth: usize, fault: Fault) {
        let turns: Vec<_> = std::iter::repeat_n(None, nth - 1).chain([Some(fault)]).collect();
        self.script.lock().faults.push((method.into(), part.into(), turns.into_iter()));
    }

    /// The calls so far that have this method and `part` in their path.
    pub fn calls(&self, method: &str, part: &str) -> Vec<Request> {
        let mut requests = self.server.requests();
        requests.retain(|request| request.method == method && request.path().contains(part));
        requests
    }
}

/// The members of a JSON object as they were spelt, so that numbers keep their digits.
pub fn members(json: &[u8]) -> BTreeMap<String, String> {
    let members: BTreeMap<String, Box<RawValue>> = serde_json::from_slice(json).expect("a JSON object");
    members.into_iter().map(|(name, value)| (name, value.get().to_owned())).collect()
}

/// A JSON object of members that are already spelt.
pub fn object(members: impl IntoIterator<Item = (String, String)>) -> String {
    let members: Vec<_> =
        members.into_iter().map(|(name, json)| format!("{}:{json}", serde_json::json!(name))).collect();
    format!("{{{}}}", members.join(","))
}

pub fn decoded(path: &str) -> String {
    percent_encoding::percent_decode_str(path).decode_utf8().expect("a UTF-8 path").into_owned()
}
