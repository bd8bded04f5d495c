use std::str::FromStr;

use bydawn_core::Kind;
use schemars::JsonSchema;
use serde::Deserialize;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TableFormat {
    Csv,
    JsonLines,
    Xlsx,
}

impl TableFormat {
    /// The format that a file's extension names, in either case.
    pub fn of_file(name: &str) -> Option<Self> {
        name.rsplit_once('.')?.1.parse().ok()
    }

    pub fn extension(self) -> &'static str {
        match self {
            Self::Csv => "csv",
            Self::JsonLines => "jsonl",
            Self::Xlsx => "xlsx",
        }
    }

    /// For a `Content-Type` header.
    pub fn media_type(self) -> &'static str {
        match self {
            Self::Csv => "text/csv; charset=utf-8",
            Self::JsonLines => "application/jsonl",
            Self::Xlsx => "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet",
        }
    }
}

impl FromStr for TableFormat {
    type Err = &'static str;

    fn from_str(extension: &str) -> Result<Self, Self::Err> {
        match extension.to_ascii_lowercase().as_str() {
            "csv" => Ok(Self::Csv),
            "jsonl" | "ndjson" => Ok(Self::JsonLines),
            "xlsx" => Ok(Self::Xlsx),
            _ => Err("expected csv, jsonl or xlsx"),
        }
    }
}

/// What becomes of a text that a spreadsheet would take for a formula.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum FormulaSigns {
    // CSV gets an apostrophe before the text. A workbook's cell is marked as if one had been typed, and keeps its value.
    #[default]
    Escape,
    Keep,
}

impl FormulaSigns {
    pub(crate) fn escapes(self, text: &str) -> bool {
        let has_sign = || text.starts_with(['\t', '\r']) || text.trim_start().starts_with(['=', '+', '-', '@']);
        // A negative number is no formula.
        self == Self::Escape && has_sign() && !Kind::Decimal.is_canonical(text)
    }
}

/// The default is for a file that a person opens in a spreadsheet.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct TableOptions {
    pub formula_signs: FormulaSigns,
    /// For CSV.
    pub delimiter: u8,
    /// For CSV. Without a byte-order mark, Excel takes UTF-8 for the local code page.
    pub byte_order_mark: bool,
    /// For CSV: whether lines end in CR LF, and not in LF.
    pub crlf: bool,
}

impl Default for TableOptions {
    fn default() -> Self {
        Self { formula_signs: FormulaSigns::Escape, delimiter: b',', byte_order_mark: true, crlf: false }
    }
}
