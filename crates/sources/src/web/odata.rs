use std::num::NonZeroU64;
use std::path::Path;

use bydawn_core::settings::Mistakes;
use bydawn_net::http::percent_encode;
use schemars::JsonSchema;
use serde::Deserialize;

use super::control_names::spellings;
use super::pager::Pager;
use super::paging::{By, Paging};
use super::reported_error::ErrorRule;
use super::service::Body;
use super::settings::{Protocol, WebSettings};

/// An entity set of an OData service, read as JSON.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
pub struct OdataSettings {
    #[serde(flatten)]
    web: WebSettings,
    /// The service's OData version: 2 (such as SAP's `API_PRODUCT_SRV`) or 4.
    version: u8,
    /// The properties to ask for (`$select`). Default: all.
    #[serde(default)]
    select: Vec<String>,
    /// The related entities to include (`$expand`). Default: none.
    #[serde(default)]
    expand: Vec<String>,
    /// A condition (`$filter`), which may hold `{{night}}` and `{{since}}`. Default: none.
    filter: Option<String>,
    /// The properties to sort by (`$orderby`). Default: none.
    #[serde(default)]
    order_by: Vec<String>,
    /// Pages by `$top` and `$skip`, and needs the entity's key in `order_by`. Default: only the service's next
    /// links are followed.
    page_size: Option<NonZeroU64>,
    /// Whether to ask for the total, against which the pages are checked. Default: `true`.
    count: Option<bool>,
}

struct Dialect {
    records: &'static str,
    next: &'static str,
    total: &'static str,
    ask_for_total: &'static str,
    error_text: &'static str,
}

const V2: Dialect = Dialect {
    records: "d.results",
    next: "d.__next",
    total: "d.__count",
    ask_for_total: "$inlinecount=allpages",
    error_text: "error.message.value",
};
const V4: Dialect = Dialect {
    records: "value",
    next: "@odata.nextLink",
    total: "@odata.count",
    ask_for_total: "$count=true",
    error_text: "error.message",
};

impl OdataSettings {
    fn dialect(&self) -> &'static Dialect {
        if self.version == 2 { &V2 } else { &V4 }
    }

    pub(crate) fn records_path(&self) -> &'static str {
        self.dialect().records
    }

    pub(crate) fn load(mut self, folder: &Path, mistakes: &mut Mistakes) -> Option<Pager> {
        if !matches!(self.version, 2 | 4) {
            mistakes.note(&["version"], "expected 2 or 4");
        }
        if self.page_size.is_some() && self.order_by.is_empty() {
            mistakes.note(&["page_size"], "needs `order_by`: without a fixed order, `$skip` loses and repeats records");
        }
        let dialect = self.dialect();
        let paging = Paging {
            by: if self.page_size.is_some() { By::Offset } else { By::Link },
            size: self.page_size,
            total: self.count.unwrap_or(true).then(|| dialect.total.into()),
            next: Some(dialect.next.into()),
            ignore: spellings(dialect.next),
            is_odata: true,
            ..Paging::default()
        };
        let filter =
            self.filter.filter(|filter| mistakes.take(&["filter"], self.web.template(filter, &paging)).is_some());
        let options = [
            ("$select", self.select.join(",")),
            ("$expand", self.expand.join(",")),
            ("$filter", filter.unwrap_or_default()),
            ("$orderby", self.order_by.join(",")),
        ];
        let given = options.iter().filter(|(_, value)| !value.is_empty());
        let query = given
            .map(|(name, value)| format!("{name}={}", encode_around_placeholders(value)))
            .chain(paging.total.as_ref().map(|_| dialect.ask_for_total.into()))
            .chain(paging.size.map(|_| "$top={{page_size}}&$skip={{offset}}".into()));
        for pair in query {
            self.web.url.push(if self.web.url.contains('?') { '&' } else { '?' });
            self.web.url += &pair;
        }
        let error_rules = vec![ErrorRule::new(dialect.error_text, &[], dialect.error_text)];
        let body = Some(Body::None("application/json"));
        self.web.load(Protocol { name: "OData", paging, error_rules, body }, folder, mistakes)
    }
}

fn encode_around_placeholders(text: &str) -> String {
    let encode = |stretch: &str| match stretch.split_once("{{") {
        Some((text, placeholder)) => format!("{}{{{{{placeholder}", percent_encode(text)),
        None => percent_encode(stretch),
    };
    text.split_inclusive("}}").map(encode).collect()
}
