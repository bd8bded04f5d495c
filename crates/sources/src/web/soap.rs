use std::path::{Path, PathBuf};

use bydawn_core::settings::Mistakes;
use schemars::JsonSchema;
use serde::Deserialize;

use super::envelope::{self, Envelope, Version};
use super::pager::Pager;
use super::paging::Paging;
use super::reported_error::ErrorRule;
use super::service::Body;
use super::settings::{Protocol, WebSettings, read_request};
use super::ws_security::WsSecurity;

/// A SOAP 1.1 or 1.2 service.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
pub struct SoapSettings {
    #[serde(flatten)]
    web: WebSettings,
    /// A file with the request: a whole envelope, or only what goes in its body. Placeholders such as `{{page}}` and
    /// `{{page_size}}` are filled in.
    request: PathBuf,
    /// The operation's `soapAction`, from the WSDL. Default: empty.
    #[serde(default)]
    action: String,
    /// The SOAP version. Default: that of the request's envelope, or else `"1.1"`.
    version: Option<Version>,
    /// A WS-Security user name for the envelope's header. Default: none.
    ws_security: Option<WsSecurity>,
    /// How the list is paged. Default: one reply holds everything.
    paging: Option<Paging>,
    /// The values by which a reply says that the call failed, besides a SOAP fault. Default: SAP's `RETURN` of type
    /// `E`, `A` or `X`, and `Log` of severity 3 or 4.
    errors: Option<Vec<ErrorRule>>,
}

impl SoapSettings {
    pub(crate) fn load(mut self, folder: &Path, mistakes: &mut Mistakes) -> Option<Pager> {
        if self.ws_security.is_some() {
            self.web.note_credentials();
        }
        let paging = self.paging.unwrap_or_default();
        let action = self.action.trim().trim_matches('"').to_owned();
        if action.contains(|c: char| c.is_control() || matches!(c, '"' | '\\')) {
            mistakes.note(&["action"], "expected a URI, without quotes, backslashes or line breaks inside it");
        }
        let body = read_request(folder, &self.request).and_then(|text| {
            let (text, version) = envelope::complete(&text, self.version)?;
            let template = self.web.template(&text, &paging)?;
            Ok(Body::Soap(Envelope { template, version, action, security: self.ws_security }))
        });
        let body = mistakes.take(&["request"], body);
        let mut error_rules = self.errors.unwrap_or_else(ErrorRule::of_sap);
        // For a fault that the look at the reply's start missed: behind a long header, or in UTF-16.
        error_rules.push(ErrorRule::new("Envelope/Body/Fault", &[], "Body/Fault/faultstring"));
        self.web.load(Protocol { name: "SOAP", paging, error_rules, body }, folder, mistakes)
    }
}
