//! Finds a service's own reason in the body of a reply that reports a failure.

use bydawn_core::settings::redact;
use bydawn_core::shorten;
use quick_xml::Reader;
use quick_xml::escape::unescape;
use quick_xml::events::Event;
use serde_json::Value;

/// The members in which OData, OAuth, RFC 9457 and most frameworks put an error's text, or further errors.
const JSON_MEMBERS: [&str; 8] =
    ["error", "odata.error", "errors", "error_description", "title", "message", "detail", "details"];
/// The elements in which OData, SOAP and S3 put an error's text.
const XML_ELEMENTS: [&str; 4] = ["message", "Message", "faultstring", "Text"];

/// A service's words on one line, without known secrets, and short enough for a log.
pub fn quote(text: &str) -> String {
    let text = redact(text);
    let words: Vec<_> = text.split(|c: char| c.is_whitespace() || c.is_control()).filter(|w| !w.is_empty()).collect();
    shorten(&redact(&words.join(" ")), 300).into_owned()
}

/// The text of a JSON error, or nothing. This is safe to use on a body that may be data.
pub fn json_reason(body: &[u8]) -> String {
    let body: Value = serde_json::from_slice(body).unwrap_or_default();
    if body.is_object() { error_texts(&body) } else { String::new() }
}

/// The reason in the body of a reply that is no success, whether that is JSON, XML, a web page or plain text.
pub fn reason(body: &[u8]) -> String {
    let text = String::from_utf8_lossy(body);
    let text = text.trim_start_matches('\u{feff}').trim();
    if let Ok(json) = serde_json::from_str::<Value>(text) {
        let is_empty = json.is_null() || json.as_object().is_some_and(serde_json::Map::is_empty);
        let found = error_texts(&json);
        // It is written out again, since its own escapes could keep a secret from being recognised.
        return if found.is_empty() && !is_empty { quote(&json.to_string()) } else { found };
    }
    if text.starts_with('<') {
        let is_web_page = text.to_ascii_lowercase().contains("<html");
        return quote(&element_texts(text, if is_web_page { &["title", "TITLE"] } else { &XML_ELEMENTS }).join("; "));
    }
    if body.contains(&0) { String::new() } else { quote(text) }
}

fn error_texts(error: &Value) -> String {
    let mut texts = Vec::new();
    collect_texts(error, &mut texts);
    quote(&texts.join("; "))
}

fn collect_texts<'a>(error: &'a Value, texts: &mut Vec<&'a str>) {
    const MOST_TEXTS: usize = 20;
    match error {
        _ if texts.len() >= MOST_TEXTS => {}
        Value::String(text) if !text.is_empty() && !texts.contains(&text.as_str()) => texts.push(text),
        Value::Array(errors) => errors.iter().for_each(|error| collect_texts(error, texts)),
        Value::Object(_) => {
            // OData 2 has the text beside its language.
            collect_texts(&error["message"]["value"], texts);
            JSON_MEMBERS.iter().for_each(|name| collect_texts(&error[name], texts));
        }
        _ => {}
    }
}

/// The texts of the elements that have one of these local names, as far as the document can be read.
fn element_texts(document: &str, names: &[&str]) -> Vec<String> {
    let mut reader = Reader::from_str(document);
    reader.config_mut().check_end_names = false;
    let mut texts = Vec::new();
    loop {
        match reader.read_event() {
            Ok(Event::Start(tag)) if names.contains(&tag.local_name().into_inner()) => {
                let Ok(raw) = reader.read_text(tag.name()) else { return texts };
                let raw = raw.into_inner();
                let raw = raw.trim().trim_start_matches("<![CDATA[").trim_end_matches("]]>");
                texts.push(unescape(raw).unwrap_or(raw.into()).into_owned());
                texts.dedup();
            }
            Ok(Event::Eof) | Err(_) => return texts,
            Ok(_) => {}
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_reason_is_found_in_each_usual_form() {
        for (body, found) in [
            (r#"{"error":{"code":"400","message":"No","details":[{"message":"Too long"}]}}"#, "No; Too long"),
            (r#"{"error":{"code":"SY/530","message":{"lang":"en","value":"No plant"}}}"#, "No plant"),
            (r#"{"title":"Locked","detail":"By another user","status":423}"#, "Locked; By another user"),
            (r#"[{"errorCode":"X","message":"No access"}]"#, "No access"),
            (r#"{"name": ["This field is required."]}"#, r#"{"name":["This field is required."]}"#),
            (r#"<m:error xmlns:m="urn:m"><m:code/><m:message>R&amp;D only</m:message></m:error>"#, "R&D only"),
            ("<!DOCTYPE html><html><head><meta a=b><title>Logon failed</title></head><p>x</html>", "Logon failed"),
            ("CSRF token\r\nvalidation failed\n", "CSRF token validation failed"),
            ("{}", ""),
            ("\u{1f}\0\0", ""),
        ] {
            assert_eq!(reason(body.as_bytes()), found);
        }
    }

    #[test]
    fn data_is_no_reason() {
        assert_eq!(
            [r#"{"items":[{"title":"Pump"}]}"#, r#"[{"title":"Pump"}]"#].map(|it| json_reason(it.as_bytes())),
            ["", ""]
        );
    }
}
