//! What a file's first bytes show it to be, whatever it is called.

use std::io::{Chain, Cursor, Read};

use bydawn_core::{Error, Result};

use crate::settings::FormatType;

const HEAD: u64 = 1024;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Content {
    Empty,
    Zip,
    /// Microsoft's container, which holds an old workbook or an encrypted new one.
    Compound,
    Gzip,
    Pdf,
    Mtom,
    Mime,
    Html,
    SpreadsheetXml,
    Xml,
    Json,
    /// Anything else.
    Text,
}

/// A body whose first bytes were read, and come first again.
pub(crate) type Peeked<R> = Chain<Cursor<Vec<u8>>, R>;

impl Content {
    pub fn peek<R: Read>(mut body: R) -> Result<(Self, Peeked<R>)> {
        let mut head = Vec::new();
        body.by_ref().take(HEAD).read_to_end(&mut head)?;
        Ok((Self::of(&head), Cursor::new(head).chain(body)))
    }

    pub fn of(head: &[u8]) -> Self {
        match head {
            [] => Self::Empty,
            [b'P', b'K', 3, 4, ..] => Self::Zip,
            [0xd0, 0xcf, 0x11, 0xe0, ..] => Self::Compound,
            [0x1f, 0x8b, ..] => Self::Gzip,
            [b'%', b'P', b'D', b'F', b'-', ..] => Self::Pdf,
            _ => Self::of_text(head),
        }
    }

    fn of_text(head: &[u8]) -> Self {
        // The ASCII characters alone read the same in UTF-8 and UTF-16, with or without a byte-order mark.
        let ascii = head.iter().filter(|byte| matches!(byte, 1..0x80));
        let text: String = ascii.map(|byte| char::from(byte.to_ascii_lowercase())).collect();
        let text = text.trim_start();
        let begins = |words: &[&str]| words.iter().any(|word| text.starts_with(word));
        let has = |words: &[&str]| words.iter().any(|word| text.contains(word));
        let after_bracket = text.get(1..).unwrap_or_default().trim_start();
        if begins(&["--", "mime-version:", "content-type:"]) && has(&["content-type:"]) {
            if has(&["xop+xml", "content-id:"]) { Self::Mtom } else { Self::Mime }
        } else if begins(&["<"]) && has(&["<workbook"]) && has(&["office:spreadsheet"]) {
            Self::SpreadsheetXml
        } else if begins(&["<"]) && has(&["<!doctype html", "<html", "<tr>", "<td", "<th>", "<body>"]) {
            Self::Html
        } else if begins(&["<?xml"]) || (begins(&["<"]) && has(&["xmlns", "</"])) {
            Self::Xml
        } else if (begins(&["{"]) && after_bracket.starts_with('"'))
            || (begins(&["["]) && after_bracket.starts_with('{'))
        {
            Self::Json
        } else {
            Self::Text
        }
    }

    /// The type to read this content as. `named` is the job's `type` if `is_set`, and else what the extension says.
    pub fn type_for(self, named: FormatType, is_set: bool) -> Result<FormatType> {
        use FormatType::{Csv, Json, Jsonl, Xlsx, Xml};
        match (named, self) {
            (Csv, Self::Zip | Self::Compound) if !is_set => Ok(Xlsx),
            (Xlsx, Self::Text) if !is_set => Ok(Csv),
            (_, Self::Empty)
            | (Xlsx, Self::Zip | Self::Compound)
            | (Csv | Xml | Json | Jsonl, Self::Text)
            | (Xml, Self::Xml | Self::Html | Self::SpreadsheetXml)
            | (Json | Jsonl, Self::Json) => Ok(named),
            _ => Err(self.is_not(named)),
        }
    }

    fn is_not(self, named: FormatType) -> Error {
        const SAVE: &str = "Have it saved as a real .xlsx or as CSV";
        let (what, hint) = match self {
            Self::Zip => ("a workbook or another zip archive", r#"For a workbook, set `type = "xlsx"` under [format]"#),
            Self::Compound => ("an old .xls workbook", r#"Set `type = "xlsx"` under [format]"#),
            Self::Gzip => ("packed with gzip", "A file is unpacked if its name ends in .gz"),
            Self::Pdf => ("a PDF document", "Ask for the data as CSV, xlsx, JSON or XML"),
            Self::Mtom => {
                ("a multipart message (MTOM, or SOAP with attachments)", "Have the service reply in plain XML")
            }
            Self::Mime => ("a MIME message, such as a web page saved as one file (MHTML)", SAVE),
            Self::Html if matches!(named, FormatType::Csv | FormatType::Xlsx) => ("a web page (HTML)", SAVE),
            Self::Html => ("a web page (HTML)", "It may be an error page or a login form"),
            Self::SpreadsheetXml => ("an XML Spreadsheet 2003", SAVE),
            Self::Xml => ("XML", r#"Set `type = "xml"` and `records` under [format]"#),
            Self::Json => ("JSON", r#"Set `type = "json"` or `"jsonl"` under [format]"#),
            Self::Text | Self::Empty => ("text", r#"For delimited text, set `type = "csv"` under [format]"#),
        };
        let expected = match named {
            FormatType::Xml => "XML",
            FormatType::Csv => "delimited text",
            FormatType::Json => "JSON",
            FormatType::Jsonl => "JSON Lines",
            FormatType::Xlsx => "a workbook",
        };
        Error::lasting(format!("the file is not {expected}, but {what}")).with_hint(hint)
    }
}
