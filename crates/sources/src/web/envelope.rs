//! SOAP's envelopes: those that are sent, and faults that come back.

use bydawn_core::template::{Template, When};
use bydawn_core::{Error, Result};
use bydawn_net::http::{Request, Url, quote};
use quick_xml::escape::unescape;
use quick_xml::events::Event;
use quick_xml::name::ResolveResult;
use quick_xml::{NsReader, Reader};
use schemars::JsonSchema;
use serde::Deserialize;

use super::escape::escape_xml;
use super::failure::Failure;
use super::ws_security::WsSecurity;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
pub(super) enum Version {
    /// `text/xml`, with a `SOAPAction` header.
    #[serde(rename = "1.1")]
    V1_1,
    /// `application/soap+xml`.
    #[serde(rename = "1.2")]
    V1_2,
}

impl Version {
    fn namespace(self) -> &'static str {
        match self {
            Self::V1_1 => "http://schemas.xmlsoap.org/soap/envelope/",
            Self::V1_2 => "http://www.w3.org/2003/05/soap-envelope",
        }
    }
}

pub(super) struct Envelope {
    pub template: Template,
    pub version: Version,
    pub action: String,
    pub security: Option<WsSecurity>,
}

impl Envelope {
    pub fn request(&self, url: Url, when: When<'_>, values: &[(&str, &str)]) -> Result<Request<'_>> {
        let mut text = self.template.fill(when, values, escape_xml);
        if let Some(security) = &self.security {
            add_header(&mut text, &security.element(self.version.namespace())?, self.version)?;
        }
        let (request, action) = (Request::post(url), &self.action);
        Ok(match self.version {
            Version::V1_1 => {
                request.header("soapaction", format!("\"{action}\"")).body("text/xml; charset=utf-8", text.into_bytes())
            }
            Version::V1_2 => {
                let action = if action.is_empty() { String::new() } else { format!("; action=\"{action}\"") };
                request.body(format!("application/soap+xml; charset=utf-8{action}"), text.into_bytes())
            }
        })
    }
}

/// Checks a job's request, and puts it in an envelope if it has none. Its XML declaration is dropped, since it is
/// sent as UTF-8 whatever that says.
pub(super) fn complete(text: &str, version: Option<Version>) -> Result<(String, Version), String> {
    let text = text.strip_prefix("<?xml ").and_then(|rest| rest.split_once("?>")).map_or(text, |(_, rest)| rest.trim());
    let mut reader = NsReader::from_str(text);
    reader.config_mut().expand_empty_elements = true;
    let (mut depth, mut root) = (0, None);
    loop {
        match reader.read_resolved_event().map_err(|error| format!("it is not well-formed XML: {error}"))? {
            (namespace, Event::Start(element)) => {
                depth += 1;
                let is_of = |version: &Version| matches!(namespace, ResolveResult::Bound(bound) if bound.0 == version.namespace());
                root.get_or_insert((
                    element.local_name().into_inner() == "Envelope",
                    [Version::V1_1, Version::V1_2].into_iter().find(is_of),
                ));
            }
            (_, Event::End(_)) => depth -= 1,
            (_, Event::Eof) => break,
            _ => {}
        }
    }
    match root.filter(|_| depth == 0).ok_or("it is not well-formed XML: an element is missing or not closed")? {
        (true, Some(own)) if version.is_none_or(|version| version == own) => Ok((text.into(), own)),
        (true, Some(_)) => Err("its envelope is of another SOAP version than `version` says".into()),
        (true, None) => Err(format!("its envelope is not in a SOAP namespace, such as {}", Version::V1_1.namespace())),
        (false, _) => {
            let version = version.unwrap_or(Version::V1_1);
            let namespace = version.namespace();
            Ok((
                format!(r#"<soap:Envelope xmlns:soap="{namespace}"><soap:Body>{text}</soap:Body></soap:Envelope>"#),
                version,
            ))
        }
    }
}

/// Puts an element first in the envelope's header, which is added if there is none.
fn add_header(envelope: &mut String, element: &str, version: Version) -> Result<()> {
    let header = format!(r#"<s:Header xmlns:s="{}">{element}</s:Header>"#, version.namespace());
    let mut reader = Reader::from_str(envelope);
    let (place, text) = loop {
        let start = reader.buffer_position() as usize;
        let event = reader.read_event();
        let end = reader.buffer_position() as usize;
        match event {
            Ok(Event::Start(tag)) if tag.local_name().into_inner() == "Header" => break (end..end, element),
            Ok(Event::Empty(tag)) if tag.local_name().into_inner() == "Header" => break (start..end, &header),
            Ok(Event::Start(tag) | Event::Empty(tag)) if tag.local_name().into_inner() == "Body" => {
                break (start..start, &header);
            }
            Ok(Event::Eof) | Err(_) => return Err(Error::lasting("the envelope in `request` has no `Body`")),
            Ok(_) => {}
        }
    };
    envelope.replace_range(place, text);
    Ok(())
}

/// The fault that a reply starts with, if it does. The status does not tell whose fault it is: 1.1 always sends 500.
pub(super) fn fault(head: &[u8]) -> Option<Failure> {
    let head = String::from_utf8_lossy(head);
    let mut reader = Reader::from_str(&head);
    let (mut previous, mut is_fault, mut codes, mut reason) = (String::new(), false, Vec::new(), None);
    let mut detail = String::new();
    loop {
        let tag = match reader.read_event() {
            Ok(Event::Start(tag)) => tag,
            Ok(Event::Eof) | Err(_) => break,
            Ok(_) => continue,
        };
        let name = tag.local_name().into_inner();
        let mut text = || {
            let raw = reader.read_text(tag.name()).ok()?.into_inner();
            let raw = raw.trim().trim_start_matches("<![CDATA[").trim_end_matches("]]>");
            Some(quote(&unescape(raw).unwrap_or(raw.into())))
        };
        match name {
            "Fault" if previous == "Body" => is_fault = true,
            _ if !is_fault && previous == "Body" => return None,
            "faultcode" | "Value" if is_fault => codes.extend(text()),
            "faultstring" | "Text" if is_fault && reason.is_none() => reason = text(),
            "detail" | "Detail" if is_fault => {
                detail = detail_texts(&head[reader.buffer_position() as usize..]);
                break;
            }
            _ => {}
        }
        name.clone_into(&mut previous);
    }
    let code = codes.iter().filter_map(|code| code.rsplit(':').next()).collect::<Vec<_>>().join(".");
    let mut reason = reason.unwrap_or_default();
    if !detail.is_empty() && detail != reason {
        reason = format!("{reason} ({detail})");
    }
    is_fault.then(|| classify(&code, &reason))
}

/// The texts in a fault's detail, which is XML of any shape. `content` starts just inside that element.
fn detail_texts(content: &str) -> String {
    let mut reader = Reader::from_str(content);
    let mut texts = vec![String::new()];
    // The detail's own end tag has no start here, so the reader stops at it with an error.
    loop {
        let start = reader.buffer_position() as usize;
        let event = reader.read_event();
        let raw = content.get(start..reader.buffer_position() as usize).unwrap_or_default();
        let text = match event {
            Ok(Event::Text(_) | Event::GeneralRef(_)) => unescape(raw).unwrap_or(raw.into()),
            Ok(Event::CData(_)) => raw.trim_start_matches("<![CDATA[").trim_end_matches("]]>").into(),
            Ok(Event::Eof) | Err(_) => break,
            Ok(_) => {
                texts.push(String::new());
                continue;
            }
        };
        if let Some(current) = texts.last_mut() {
            current.push_str(&text);
        }
    }
    let texts: Vec<_> = texts.iter().map(|text| text.trim()).filter(|text| !text.is_empty()).collect();
    quote(&texts.join("; "))
}

fn classify(code: &str, reason: &str) -> Failure {
    let message = format!("SOAP fault {code}: {reason}");
    let code = code.to_ascii_lowercase();
    if ["authenticat", "authoriz", "security", "login"].iter().any(|word| code.contains(word)) {
        let hint = "Check the credentials. The call is not repeated, since that could lock the account";
        Failure::Other(Error::lasting(message).with_hint(hint))
    } else if ["client", "sender", "versionmismatch", "mustunderstand"].iter().any(|word| code.starts_with(word)) {
        Failure::Refused(
            Error::lasting(message).with_hint("The service objects to the call: check `request` and `action`"),
        )
    } else {
        Failure::Refused(Error::passing(message))
    }
}
