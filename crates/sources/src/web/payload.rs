use bydawn_core::template::{Template, When};
use bydawn_net::http::{Request, Url};

/// The body of a POST.
pub(super) struct Payload {
    pub template: Template,
    pub content_type: &'static str,
    pub escape: fn(&str) -> String,
}

impl Payload {
    pub fn request(&self, url: Url, when: When<'_>, values: &[(&str, &str)]) -> Request<'_> {
        Request::post(url).body(self.content_type, self.template.fill(when, values, self.escape).into_bytes())
    }
}
