//! The settings that scanners and parsers use, checked.

use std::io::Read;

use bydawn_core::Result;
use bydawn_core::settings::Mistakes;
use bydawn_core::text::{Encoding, UTF_8};
use regex::Regex;

use crate::buffer::TextBuffer;
use crate::limits::Limits;
use crate::settings::{FormatSettings, HeaderRows, Merged, Quote, ShortRows};

const MOST_HEADER_ROWS: usize = 5;
/// A footer's lines are held in memory until the end of the file shows what they are.
pub(crate) const MOST_FOOTER_LINES: usize = 100;

#[derive(Clone, Debug)]
pub(crate) struct Options {
    pub encoding: Option<&'static Encoding>,
    pub delimiter: Option<u8>,
    pub multiline: Option<bool>,
    pub header_rows: usize,
    pub has_quotes: bool,
    pub escape: Option<u8>,
    pub pads_short_rows: bool,
    pub fills_merged: bool,
    pub skip_footer: usize,
    /// It matches only at the start of a line.
    pub stop_at: Option<Regex>,
    pub sheet: Option<String>,
    pub limits: Limits,
}

impl Options {
    /// The result must not be used if a mistake was noted.
    pub fn new(settings: &FormatSettings, mistakes: &mut Mistakes) -> Self {
        let encoding = settings.encoding.as_deref().map(parse_encoding);
        let delimiter = settings.delimiter.as_deref().map(parse_delimiter);
        let delimiter = delimiter.and_then(|parsed| mistakes.take(&["format", "delimiter"], parsed));
        let escape = settings.escape.as_deref().map(|text| parse_escape(text, delimiter));
        let stop_at = settings.stop_at.as_deref().map(parse_stop_at);
        let header_rows = settings.header.map_or(1, HeaderRows::count);
        if header_rows > MOST_HEADER_ROWS {
            mistakes.note(&["format", "header"], format!("a header has at most {MOST_HEADER_ROWS} rows"));
        }
        let skip_footer = settings.skip_footer.unwrap_or(0);
        if skip_footer > MOST_FOOTER_LINES {
            mistakes.note(
                &["format", "skip_footer"],
                format!("must be at most {MOST_FOOTER_LINES}; `stop_at` has no limit"),
            );
        }
        Self {
            encoding: encoding.and_then(|parsed| mistakes.take(&["format", "encoding"], parsed)),
            delimiter,
            multiline: settings.multiline,
            header_rows,
            has_quotes: settings.quote != Some(Quote::None),
            escape: escape.and_then(|parsed| mistakes.take(&["format", "escape"], parsed)),
            pads_short_rows: settings.short_rows == Some(ShortRows::Pad),
            fills_merged: settings.merged == Some(Merged::Fill),
            skip_footer,
            stop_at: stop_at.and_then(|parsed| mistakes.take(&["format", "stop_at"], parsed)),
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

fn parse_escape(text: &str, delimiter: Option<u8>) -> Result<u8, &'static str> {
    match *text.as_bytes() {
        [b'"'] => Err("a doubled quote needs no setting"),
        [byte] if byte.is_ascii_punctuation() && !b",;|".contains(&byte) && Some(byte) != delimiter => Ok(byte),
        _ => Err(r#"expected one ASCII sign that is no delimiter, such as "\\""#),
    }
}

fn parse_stop_at(pattern: &str) -> Result<Regex, String> {
    if pattern.is_empty() {
        return Err(r#"an empty pattern matches every line; "^$" matches an empty one"#.into());
    }
    Regex::new(pattern).and_then(|_| Regex::new(&format!(r"\A(?:{pattern})"))).map_err(|error| error.to_string())
}
