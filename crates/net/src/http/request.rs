use std::borrow::Cow;

use ureq::http::Method;
use url::{Url, form_urlencoded};

/// One call to make. It can be sent more than once.
#[derive(Clone)]
#[must_use]
pub struct Request<'a> {
    pub(crate) method: Method,
    pub(crate) url: Url,
    pub(crate) headers: Vec<(&'a str, Cow<'a, str>)>,
    pub(crate) body: Cow<'a, [u8]>,
    pub(crate) interruptible: bool,
}

impl<'a> Request<'a> {
    pub fn new(method: Method, url: Url) -> Self {
        Self { method, url, headers: Vec::new(), body: Cow::default(), interruptible: false }
    }

    pub fn get(url: Url) -> Self {
        Self::new(Method::GET, url)
    }

    pub fn post(url: Url) -> Self {
        Self::new(Method::POST, url)
    }

    /// Sets a header, unless the job's `headers` have one of that name. It does not follow a redirect to another
    /// origin.
    pub fn header(mut self, name: &'a str, value: impl Into<Cow<'a, str>>) -> Self {
        self.headers.push((name, value.into()));
        self
    }

    /// Sets the body of a POST, PUT or PATCH.
    pub fn body(mut self, content_type: impl Into<Cow<'a, str>>, body: impl Into<Cow<'a, [u8]>>) -> Self {
        self.body = body.into();
        self.header("content-type", content_type)
    }

    pub fn json(self, body: &serde_json::Value) -> Self {
        self.body("application/json", body.to_string().into_bytes())
    }

    pub fn form(self, pairs: &[(&str, &str)]) -> Self {
        let form = form_urlencoded::Serializer::new(String::new()).extend_pairs(pairs).finish();
        self.body("application/x-www-form-urlencoded", form.into_bytes())
    }

    /// Abandons the call as soon as the run is told to stop. Use it for reads only, since an abandoned write is left in
    /// doubt.
    pub fn interruptible(mut self) -> Self {
        self.interruptible = true;
        self
    }
}
