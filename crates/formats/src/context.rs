//! What a parser must know beside a record's own text.
//!
//! The ledger stores a context with each record that waits, so every later release must read this form. To extend it,
//! add a key that has a default and is left out when it has that value. Unknown keys are ignored.

use std::collections::BTreeMap;
use std::sync::Arc;

use bydawn_core::{OrFail, Result};
use serde::{Deserialize, Serialize};

#[derive(Debug, Serialize, Deserialize)]
#[serde(tag = "format", rename_all = "snake_case")]
pub(crate) enum RecordContext {
    Xml {
        /// By prefix, the declarations around the record that decide what `nil` means, or all of them if the job's paths
        /// have prefixes. The default namespace has an empty prefix.
        #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
        namespaces: BTreeMap<String, String>,
        /// Whether the record's text begins with excerpts of its ancestors.
        #[serde(default, skip_serializing_if = "std::ops::Not::not")]
        ancestors: bool,
    },
    Json {
        /// Whether the record is a member of an object, and its text begins with its key.
        #[serde(default, skip_serializing_if = "std::ops::Not::not")]
        keyed: bool,
        /// Whether the record's text begins with excerpts of its ancestors.
        #[serde(default, skip_serializing_if = "std::ops::Not::not")]
        ancestors: bool,
    },
    Jsonl {
        /// Whether the record lacked a line end that was required.
        #[serde(default, skip_serializing_if = "std::ops::Not::not")]
        cut: bool,
        /// Whether the line was past the limit on a record's size, so that its text is only its beginning.
        #[serde(default, skip_serializing_if = "std::ops::Not::not")]
        too_large: bool,
    },
    Csv {
        delimiter: char,
        header: Vec<String>,
        /// Whether the rows were cut under `multiline = false`.
        #[serde(default, skip_serializing_if = "std::ops::Not::not")]
        single_line: bool,
        /// Whether the rows were cut under `quote = "none"`.
        #[serde(default, skip_serializing_if = "std::ops::Not::not")]
        unquoted: bool,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        escape: Option<char>,
        /// How many delimiters the rows have at their end, if the header lacks them.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        closing: Option<usize>,
        /// Whether the record lacked a line end that was required.
        #[serde(default, skip_serializing_if = "std::ops::Not::not")]
        cut: bool,
    },
    Xlsx {
        header: Vec<String>,
    },
}

impl RecordContext {
    pub fn is_cut(&self) -> bool {
        matches!(self, Self::Jsonl { cut: true, .. } | Self::Csv { cut: true, .. })
    }

    pub fn with_ancestors(mut self) -> Self {
        if let Self::Xml { ancestors, .. } | Self::Json { ancestors, .. } = &mut self {
            *ancestors = true;
        }
        self
    }

    pub fn to_stored(&self) -> Arc<str> {
        serde_json::to_string(self).expect("a context has only strings for keys").into()
    }

    pub fn from_stored(stored: &str) -> Result<Self> {
        serde_json::from_str(stored).or_fail("reading the stored description of a record's file")
    }
}
