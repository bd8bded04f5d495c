//! The calls that change one entity set.

use bydawn_core::{Context, Result};
use bydawn_net::http::{Method, Request, percent_encode};

use super::content::{Content, Numbers};
use super::csrf::Csrf;
use super::query::{EXACT_JSON, Service};
use super::reply::Reply;
use super::schema::EntitySet;
use crate::common;

/// An entity is named by its handle, which is what stands between the brackets of its address.
pub struct Writer<'a> {
    pub service: &'a Service,
    pub csrf: &'a Csrf,
    pub set: &'a EntitySet,
    pub cx: &'a Context,
}

impl Writer<'_> {
    /// Updates the entity with this handle, or else creates one.
    ///
    /// Numbers go as text only where a double would spoil one, since not every service takes them so. One that refuses
    /// them gets the same digits bare.
    pub fn save(&self, handle: Option<&str>, content: &Content<'_>) -> Result<Reply> {
        let request = match handle {
            Some(handle) => self.request(Method::PATCH, handle, ""),
            None => Request::post(common::below(&self.service.root, &self.name())),
        };
        let mut earlier_refusal = None;
        if content.needs_quoted_numbers() {
            let reply = self.send(request.clone().body(EXACT_JSON, content.json(Numbers::Quoted)))?;
            if !matches!(reply.head.status(), 400 | 415 | 422) {
                return Ok(reply);
            }
            earlier_refusal = Some(reply.problem().message);
        }
        let mut reply = self.send(request.body("application/json", content.json(Numbers::Bare)))?;
        reply.earlier_refusal = earlier_refusal;
        Ok(reply)
    }

    /// Calls an action that is bound to an entity, with its parameters as JSON.
    pub fn invoke(&self, handle: &str, action: &str, parameters: &str) -> Result<Reply> {
        let request = self.request(Method::POST, handle, &format!("/{}", percent_encode(action)));
        self.send(request.body("application/json", parameters.as_bytes()))
    }

    pub fn delete(&self, handle: &str) -> Result<Reply> {
        self.send(self.request(Method::DELETE, handle, ""))
    }

    fn name(&self) -> String {
        percent_encode(&self.set.write.to)
    }

    /// `If-Match` keeps a service that does upsert from creating, and satisfies one that demands ETags.
    fn request(&self, method: Method, handle: &str, rest: &str) -> Request<'static> {
        let url = common::below(&self.service.root, &format!("{}({handle}){rest}", self.name()));
        Request::new(method, url).header("if-match", "*")
    }

    fn send(&self, request: Request<'_>) -> Result<Reply> {
        let fetch_at = common::below(&self.service.root, &format!("{}?$top=1", self.name()));
        Reply::read(self.csrf.send(&self.service.client, self.cx, &request.header("accept", EXACT_JSON), &fetch_at)?)
    }
}
