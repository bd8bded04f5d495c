//! A document that a service has sent as the text of one element, which would otherwise pass for an empty list.

use bydawn_core::Error;

use super::path::Path;

/// How much of an element's text is looked at.
const LOOKED_AT: usize = 4096;

#[derive(Default)]
pub(super) struct EscapedDocument {
    /// The beginning of the text since the last tag, as it is written.
    text: Vec<u8>,
    /// The first element that has a document for its text.
    holder: Option<String>,
}

impl EscapedDocument {
    pub fn note_text(&mut self, written: &str) {
        let written = if self.text.is_empty() { written.trim_ascii_start() } else { written };
        self.text.extend(written.bytes().take(LOOKED_AT - self.text.len()));
    }

    pub fn note_start_tag(&mut self) {
        self.text.clear();
    }

    pub fn note_end_tag(&mut self, element: &str, records: Option<&Path>) {
        let text = String::from_utf8_lossy(&self.text);
        let in_cdata = text.strip_prefix("<![CDATA[").and_then(|rest| rest.trim_start().strip_prefix('<'));
        if let Some(inner) =
            in_cdata.or_else(|| ["&lt;", "&#60;", "&#x3C;"].iter().find_map(|it| text.strip_prefix(it)))
        {
            // A short text without the records' name is more likely a message in HTML beside an empty list.
            let has_records = records.and_then(|path| path.steps.last()).is_none_or(|step| inner.contains(&step.name));
            if has_records || inner.starts_with("?xml") || self.text.len() == LOOKED_AT {
                self.holder.get_or_insert_with(|| element.to_owned());
            }
        }
        self.text.clear();
    }

    /// What to say of a document in which no record was found, if it has such an element.
    pub fn error(&self) -> Option<Error> {
        let holder = bydawn_core::shorten(self.holder.as_ref()?, 80);
        let message = format!("`<{holder}>` holds a whole XML document as one escaped text, which is not read");
        Some(
            Error::lasting(message).with_hint("Have the service send it as elements, or unescape it into a file first"),
        )
    }
}
