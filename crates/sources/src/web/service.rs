//! Asks a service for one page, and reads its reply into the spool.

use std::collections::BTreeMap;
use std::io::Read;

use bydawn_core::format::OuterValue;
use bydawn_core::settings::{Secret, Size};
use bydawn_core::source::Spool;
use bydawn_core::template::{Template, When};
use bydawn_core::{Context, Error, ErrorKind, Result, SinceUse};
use bydawn_net::http::{
    Client, Request, Response, Url, json_reason, next_page, odata_next_page, origin, parse_url, percent_encode, reason,
};

use super::address;
use super::control_names;
use super::envelope::{self, Envelope};
use super::failure::Failure;
use super::judge::{Page, PagesRead};
use super::paging::{By, Paging};
use super::payload::Payload;
use super::reported_error::{ErrorRule, is_html};
use super::signs::{HEADER, HEADERS, LINK_HEADER};
use crate::unpack::unpack;

/// How much of a reply is looked at for a fault before the spool gets it.
const HEAD: u64 = 64 << 10;

pub(super) struct Service {
    pub client: Client,
    pub description: String,
    pub url: Template,
    pub body: Body,
    pub values: BTreeMap<String, Secret>,
    pub paging: Paging,
    pub error_rules: Vec<ErrorRule>,
    pub limit: Size,
}

pub(super) enum Body {
    /// A GET, with its `Accept` header.
    None(&'static str),
    Post(Payload),
    Soap(Envelope),
}

impl Body {
    pub fn template(&self) -> Option<&Template> {
        match self {
            Self::None(_) => None,
            Self::Post(payload) => Some(&payload.template),
            Self::Soap(envelope) => Some(&envelope.template),
        }
    }
}

/// Fills an address. A pair of the query that would carry the first page's empty cursor is left out.
pub(super) fn fill_url(template: &Template, when: When<'_>, values: &[(&str, &str)]) -> Result<Url, String> {
    let fill = |values: &[(&str, &str)]| parse_url(&template.fill(when, values, percent_encode));
    let mut url = fill(values)?;
    if values.contains(&("cursor", "")) {
        let marked = fill(&[&[("cursor", "x")], values].concat())?;
        let pairs = url.query().unwrap_or_default().split('&').zip(marked.query().unwrap_or_default().split('&'));
        let kept: Vec<_> =
            pairs.filter(|(pair, marked)| pair == marked || !pair.ends_with('=')).map(|(pair, _)| pair).collect();
        let query = kept.join("&");
        url.set_query(Some(query.as_str()).filter(|query| !query.is_empty()));
    }
    Ok(url)
}

/// The headers that may tell of further pages.
fn paging_headers(response: &Response) -> impl Iterator<Item = OuterValue> {
    let link = address::link_header(response).map(|text| OuterValue { path: LINK_HEADER.into(), text });
    let others = HEADERS.iter().filter_map(|name| {
        let text = response.header(&name.to_ascii_lowercase())?.trim().to_owned();
        Some(OuterValue { path: format!("{HEADER}{name}"), text })
    });
    link.into_iter().chain(others)
}

impl Service {
    /// How many days before the night the earliest date in its address or request is. `None` if they have no date.
    pub fn days_back(&self) -> Option<u16> {
        self.url.days_back().max(self.body.template().and_then(Template::days_back))
    }

    pub fn since_use(&self) -> SinceUse {
        self.url.since_use().max(self.body.template().map(Template::since_use).unwrap_or_default())
    }

    pub fn check(&self, cx: &Context) -> Result<String> {
        let (response, ..) = self.call(cx, &PagesRead::default(), 0)?;
        Ok(format!("{} answers the first request", origin(response.url())))
    }

    /// Fetches the page that follows those that were `read`. Paging by page or offset can `skip` some pages.
    pub fn fetch(&self, cx: &Context, read: &PagesRead, skip: u64, spool: &mut dyn Spool) -> Result<Page, Failure> {
        let (mut response, head, first_url) = self.call(cx, read, skip)?;
        let is_soap = matches!(self.body, Body::Soap(_));
        let name = if is_soap { "reply.xml".into() } else { address::file_name(&response, &head) };
        let context = self.paging.is_odata.then(|| control_names::CONTEXT.to_owned());
        let error_paths = self.error_rules.iter().flat_map(|rule| [&rule.path].into_iter().chain(&rule.message));
        let paths = self.paging.paths().chain(&context).chain(error_paths).filter(|path| !path.starts_with(HEADER));
        let probes: Vec<_> = paths.flat_map(|path| self.spellings(path)).collect();
        let survey = unpack(&name, &mut head.chain(&mut response), self.limit, Error::passing, |name, body| {
            spool.receive_and_survey(name, body, &probes)
        });
        // An error in JSON has no array of records, so it never gets as far as the probes.
        let survey = survey.map_err(|error| match json_reason(&head) {
            reason if reason.is_empty() || error.kind() != ErrorKind::Passing => Failure::Other(error),
            reason => Failure::Refused(error.context(format_args!("the service says \"{reason}\""))),
        })?;
        let reason = if survey.has_null_records { json_reason(&head) } else { String::new() };
        if !reason.is_empty() {
            let message = format!("its records are null, and the service says \"{reason}\"");
            return Err(Failure::Refused(Error::passing(message)));
        }
        if survey.root.eq_ignore_ascii_case("html") || (is_soap && survey.root != "Envelope") {
            return Err(Error::passing(format!("the reply is a `{}` document, not the data", survey.root)).into());
        }

        let all = |path: &String| match path.strip_prefix(HEADER) {
            Some(name) => response.headers(name.trim()).map(|value| value.trim().to_owned()).collect(),
            None => {
                let found = |path: &String| Some(&survey.found[probes.iter().position(|probe| probe == path)?]);
                self.spellings(path).iter().filter_map(found).flatten().cloned().collect::<Vec<_>>()
            }
        };
        let error =
            |rule: &ErrorRule| rule.error(&all(&rule.path), &rule.message.as_ref().map(all).unwrap_or_default());
        if let Some(error) = self.error_rules.iter().find_map(error) {
            return Err(Failure::Refused(error));
        }
        let one = |path: Option<&String>| {
            let mut found = path.map(all).unwrap_or_default();
            found.dedup();
            match (found.pop(), path) {
                (_, Some(path)) if !found.is_empty() => {
                    Err(Error::passing(format!("it has several values at `{path}`")))
                }
                (value, _) => Ok(value),
            }
        };
        let mut pointer = one(self.paging.pointer())?.filter(|pointer| !pointer.is_empty());
        if self.paging.takes_links() {
            let link = if self.paging.next.is_some() { pointer } else { address::link_header(&response) };
            let context = one(context.as_ref())?;
            let resolve = |link: String| match self.paging.is_odata {
                true => odata_next_page(&link, context.as_deref(), response.url()),
                false => next_page(&link, response.url()),
            };
            pointer = link.map(|link| address::conceal(resolve(link), &first_url)).transpose()?;
        }
        let (total, more) = (one(self.paging.total.as_ref())?, one(self.paging.more.as_ref())?);
        let mut outer_values = survey.outer_values;
        outer_values.extend(paging_headers(&response));
        let has_null_records = survey.has_null_records;
        Ok(Page {
            records: survey.records,
            digest: survey.digest,
            total,
            more,
            pointer,
            outer_values,
            has_null_records,
        })
    }

    /// The paths at which a reply may have what the job looks for at `path`.
    fn spellings(&self, path: &str) -> Vec<String> {
        if self.paging.is_odata { control_names::spellings(path) } else { vec![path.to_owned()] }
    }

    /// Makes the call. Gives a reply that starts well, its first bytes, and the address that stored links refer to.
    fn call(&self, cx: &Context, read: &PagesRead, skip: u64) -> Result<(Response, Vec<u8>, Url), Failure> {
        let page = self.paging.first.unwrap_or(1).saturating_add(read.pages + skip).to_string();
        let skipped = self.paging.size.map_or(0, |size| size.get().saturating_mul(skip));
        let offset = self.paging.first.unwrap_or(0).saturating_add(read.records).saturating_add(skipped).to_string();
        let size = self.paging.size.map(|size| size.to_string()).unwrap_or_default();
        let pointer = read.latest.pointer.as_deref();
        let mut values =
            vec![("page", &*page), ("offset", &offset), ("page_size", &size), ("cursor", pointer.unwrap_or(""))];
        values.extend(self.values.iter().map(|(name, value)| (name.as_str(), value.expose())));

        let url = fill_url(&self.url, cx.when(), &values).map_err(Error::lasting)?;
        // A stored link must mean the same at every offset.
        let at_start = [&[("offset", "0")], &values[..]].concat();
        let first_url = fill_url(&self.url, cx.when(), &at_start).map_err(Error::lasting)?;
        let link = pointer.filter(|_| self.paging.takes_links());
        let link = link.map(|link| address::reveal(link, &first_url)).transpose()?;
        let request = match (&self.body, link) {
            (Body::None(accept), link) => Request::get(link.unwrap_or_else(|| url.clone())).header("accept", *accept),
            (_, Some(link)) => Request::get(link),
            (Body::Post(payload), None) => payload.request(url.clone(), cx.when(), &values),
            (Body::Soap(envelope), None) => envelope.request(url.clone(), cx.when(), &values)?,
        };
        let mut response = self.client.send(cx, &request.interruptible())?;
        let mut head = Vec::new();
        let arrival = response.by_ref().take(HEAD).read_to_end(&mut head);
        self.judge_start(&response, &head)?;
        arrival.map_err(Error::from)?;
        Ok((response, head, first_url))
    }

    fn judge_start(&self, response: &Response, head: &[u8]) -> Result<(), Failure> {
        let status = response.status();
        if matches!(self.body, Body::Soap(_))
            && matches!(status, 200..=299 | 400 | 500)
            && let Some(fault) = envelope::fault(head)
        {
            return Err(fault);
        }
        // The body of a success may be data, which is not to be quoted.
        let error = || response.error_with(&if response.is_success() { json_reason(head) } else { reason(head) });
        match status {
            200..=299 if is_html(head) => Err(Error::passing("the reply is a web page, not the data").into()),
            // The other 2xx say that the data is partial, or yet to come.
            200 | 203 => Ok(()),
            206 if self.paging.by != By::None => Ok(()),
            201..=299 => Err(Error::passing(error().message()).into()),
            410 => Err(Failure::Gone(error())),
            400 | 404 | 409 | 416 | 422 | 500 => Err(Failure::Refused(error())),
            _ => Err(error().into()),
        }
    }
}
