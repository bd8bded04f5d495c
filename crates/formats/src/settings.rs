//! The `[format]` section of a job file.

use std::num::NonZeroUsize;
use std::path::Path;

use bydawn_core::settings::Size;
use schemars::JsonSchema;
use serde::Deserialize;

/// How the source's bytes are read as records. The whole section may be left out.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
pub struct FormatSettings {
    /// The kind of file. By default its extension tells: `.xml`, `.csv`, `.tsv`, `.txt`, `.json`, `.jsonl`, `.ndjson`,
    /// `.xlsx` or `.xls`.
    #[serde(rename = "type")]
    pub kind: Option<FormatType>,
    /// The path to the records. XML needs it: local names, matched at the end of an element's path, such as
    /// `Products/Product`. In JSON it leads from the top to an array, such as `d.results`; by default the top-level
    /// array. `products.*` takes the values of an object, and `from = "$key"` is then the name of each.
    pub records: Option<String>,
    /// The text's encoding, such as `windows-1252` or `utf-16le`. By default UTF-8, or what an XML declaration says.
    /// A byte-order mark always wins.
    pub encoding: Option<String>,
    /// The character between a CSV's values, or `"tab"`. By default whichever of `,` `;` tab and `|` finds the job's
    /// columns.
    pub delimiter: Option<String>,
    /// Whether a quoted CSV value may span lines. By default it may, unless those lines look like rows that an
    /// unclosed quote has swallowed, which fails the run.
    pub multiline: Option<bool>,
    /// How many rows a table's header has, up to 5, or `false` if it has none. Default: 1.
    pub header: Option<HeaderRows>,
    /// What a CSV's double quotes mean. Default: `double`.
    pub quote: Option<Quote>,
    /// The character that makes the quote or delimiter after it plain text, such as `"\\"`. Default: none.
    pub escape: Option<String>,
    /// What to do with a CSV row that has fewer values than the header. Default: `invalid`.
    pub short_rows: Option<ShortRows>,
    /// What to do with the cells that a sheet's merged range covers. Default: `invalid`.
    pub merged: Option<Merged>,
    /// How many lines at a table's end are not records, up to 100. Empty lines do not count. Default: 0.
    pub skip_footer: Option<usize>,
    /// A regular expression for the start of the line at which a table's records end. Default: none.
    pub stop_at: Option<String>,
    /// The name of the workbook's sheet to read. By default the one visible sheet that has the job's columns.
    pub sheet: Option<String>,
    /// The largest record that is read. Default: `"4MB"`.
    pub max_record_size: Option<Size>,
    /// How deep XML elements or JSON values may nest. Default: 100; at most 1000.
    pub max_depth: Option<NonZeroUsize>,
    /// The most columns that a CSV or a sheet may have. Default: 16384.
    pub max_columns: Option<NonZeroUsize>,
    /// The largest xlsx workbook that is read, measured unpacked. Default: `"256MB"`.
    pub max_workbook_size: Option<Size>,
}

/// Whether a table has a header, or how many rows it takes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(untagged)]
pub enum HeaderRows {
    Present(bool),
    Count(usize),
}

impl HeaderRows {
    pub fn count(self) -> usize {
        match self {
            Self::Present(is_present) => is_present.into(),
            Self::Count(count) => count,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Quote {
    /// Double quotes may enclose a value.
    Double,
    /// Quotes are plain characters.
    None,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum ShortRows {
    /// Makes the record invalid.
    Invalid,
    /// The values that it lacks at its end are empty.
    Pad,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Merged {
    /// Makes a record that reads one invalid.
    Invalid,
    /// Gives each of them the range's value.
    Fill,
}

/// A kind of file.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum FormatType {
    /// XML, such as a SOAP reply or an IDoc.
    Xml,
    /// Delimited text.
    Csv,
    /// One JSON document that holds an array of records.
    Json,
    /// JSON Lines: one record a line.
    Jsonl,
    /// An Excel workbook, also an old `.xls`.
    Xlsx,
}

impl FormatType {
    /// The type as a job file spells it.
    pub fn name(self) -> &'static str {
        match self {
            Self::Xml => "xml",
            Self::Csv => "csv",
            Self::Json => "json",
            Self::Jsonl => "jsonl",
            Self::Xlsx => "xlsx",
        }
    }

    /// The type that a file's extension stands for.
    pub fn of_file(name: &str) -> Option<Self> {
        match Path::new(name).extension()?.to_str()?.to_ascii_lowercase().as_str() {
            "xml" => Some(Self::Xml),
            "csv" | "tsv" | "txt" => Some(Self::Csv),
            "json" => Some(Self::Json),
            "jsonl" | "ndjson" => Some(Self::Jsonl),
            "xlsx" | "xlsm" | "xls" => Some(Self::Xlsx),
            _ => None,
        }
    }
}
