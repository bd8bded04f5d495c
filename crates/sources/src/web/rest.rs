use std::path::{Path, PathBuf};

use bydawn_core::settings::Mistakes;
use bydawn_net::http::percent_encode;
use schemars::JsonSchema;
use serde::Deserialize;

use super::escape::{escape_json, escape_xml};
use super::pager::Pager;
use super::paging::Paging;
use super::payload::Payload;
use super::reported_error::ErrorRule;
use super::service::Body;
use super::settings::{Protocol, WebSettings, read_request};

/// Any web address that gives JSON, XML or CSV.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
pub struct RestSettings {
    #[serde(flatten)]
    web: WebSettings,
    /// A `.json`, `.xml` or `.form` file to POST, with its placeholders filled in. Default: none, and the call is a GET.
    request: Option<PathBuf>,
    /// How the list is paged. Default: one reply holds everything.
    paging: Option<Paging>,
    /// The values by which a reply with status 200 says that the call failed. Default: none.
    #[serde(default)]
    errors: Vec<ErrorRule>,
}

impl RestSettings {
    pub(crate) fn load(self, folder: &Path, mistakes: &mut Mistakes) -> Option<Pager> {
        let paging = self.paging.unwrap_or_default();
        let body = match &self.request {
            Some(file) => mistakes.take(&["request"], load_payload(&self.web, &paging, folder, file)).map(Body::Post),
            None => Some(Body::None("*/*")),
        };
        self.web.load(Protocol { name: "HTTP", paging, error_rules: self.errors, body }, folder, mistakes)
    }
}

fn load_payload(web: &WebSettings, paging: &Paging, folder: &Path, file: &Path) -> Result<Payload, String> {
    let extension = file.extension().unwrap_or_default().to_ascii_lowercase();
    let (content_type, escape): (_, fn(&str) -> String) = match extension.to_str() {
        Some("json") => ("application/json", escape_json),
        Some("xml") => ("application/xml; charset=utf-8", escape_xml),
        Some("form") => ("application/x-www-form-urlencoded", percent_encode),
        _ => return Err("the name must end in `.json`, `.xml` or `.form`, which tells how to escape values".into()),
    };
    Ok(Payload { template: web.template(&read_request(folder, file)?, paging)?, content_type, escape })
}
