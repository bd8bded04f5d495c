//! The settings that scanners and parsers use, checked.

use std::io::Read;

use bydawn_core::Result;
use bydawn_core::settings::Mistakes;
use bydawn_core::text::{Encoding, UTF_8};

use crate::buffer::TextBuffer;
use crate::limits::Limits;
use crate::settings::FormatSettings;

#[derive(Clone, Debug)]
pub(crate) struct Options {
    pub encoding: Option<&'static Encoding>,
    pub delimiter: Option<u8>,
    pub multiline: Option<bool>,
    pub sheet: Option<String>,
    pub limits: Limits,
}

impl Options {
    /// The result must not be used if a mistake was noted.
    pub fn new(settings: &FormatSettings, mistakes: &mut Mistakes) -> Self {
        let encoding = settings.encoding.as_deref().map(parse_encoding);
        let delimiter = settings.delimiter.as_deref().map(parse_delimiter);
        Self {
            encoding: encoding.and_then(|parsed| mistakes.take(&["format", "encoding"], parsed)),
            delimiter: delimiter.and_then(|parsed| mistakes.take(&["format", "delimiter"], parsed)),
            multiline: settings.multiline,
            sheet: settings.sheet.clone(),
            limits: Limits::new(settings, mistakes),
        }
    }

    /// Starts to decode a file whose format has no way to declare its encoding.
    pub fn buffer<R: Read>(&self, body: R) -> Result<TextBuffer<R>> {
        TextBuffer::new(body, self.encoding.unwrap_or(UTF_8), self.limits)
    }
}

fn parse_encoding(label: &str) -> Result<&'static Encoding, String> {
    Encoding::for_label_no_replacement(label.as_bytes()).ok_or_else(|| {
        format!(r#"`{label}` is not a known encoding; expected one such as "utf-8", "windows-1252" or "utf-16le""#)
    })
}

fn parse_delimiter(text: &str) -> Result<u8, &'static str> {
    match *text.as_bytes() {
        _ if text.eq_ignore_ascii_case("tab") || text == "\\t" => Ok(b'\t'),
        [byte] if !matches!(byte, b'"' | b'\r' | b'\n') => Ok(byte),
        _ => Err(r#"expected one ASCII character, such as ";", or "tab""#),
    }
}
