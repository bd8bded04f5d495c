use bydawn_net::http::{Request, Url};
use jiff::civil::Date;

use crate::template::Template;

/// The body of a POST.
pub(super) struct Payload {
    pub template: Template,
    pub content_type: &'static str,
    pub escape: fn(&str) -> String,
}

impl Payload {
    pub fn request(&self, url: Url, night: Date, values: &[(&str, &str)]) -> Request<'_> {
        Request::post(url).body(self.content_type, self.template.fill(night, values, self.escape).into_bytes())
    }
}
