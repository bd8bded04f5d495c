//! The limits that keep a hostile or broken file from taking the machine's memory.

use bydawn_core::Error;
use bydawn_core::settings::{Mistakes, Size};

use crate::settings::FormatSettings;

#[derive(Clone, Copy, Debug)]
pub(crate) struct Limits {
    pub record: usize,
    pub depth: usize,
    pub columns: usize,
    pub workbook: Size,
}

impl Limits {
    /// Offsets into a record are kept in 32 bits.
    const LARGEST_RECORD: Size = Size::megabytes(1024);
    /// Listing a record's paths, and following a probe, go by recursion.
    const DEEPEST: usize = 1000;

    pub fn new(settings: &FormatSettings, mistakes: &mut Mistakes) -> Self {
        let record = settings.max_record_size.unwrap_or(Size::megabytes(4));
        if !(1024..=Self::LARGEST_RECORD.0).contains(&record.0) {
            mistakes.note(&["format", "max_record_size"], format!("must be from 1KB to {}", Self::LARGEST_RECORD));
        }
        let depth = settings.max_depth.map_or(100, usize::from);
        if depth > Self::DEEPEST {
            mistakes.note(&["format", "max_depth"], format!("must be at most {}", Self::DEEPEST));
        }
        Self {
            record: record.0 as usize,
            depth,
            columns: settings.max_columns.map_or(16_384, usize::from),
            workbook: settings.max_workbook_size.unwrap_or(Size::megabytes(256)),
        }
    }

    pub fn too_large(self, what: &str) -> Error {
        past_limit(format!("{what} is larger than {}", Size(self.record as u64)), "max_record_size")
    }

    /// A parsed value takes several times the bytes of a tiny one, so their number is bound with the record's size.
    #[inline]
    pub fn values(&self) -> usize {
        self.record / 8
    }

    pub fn too_many_values(self) -> Error {
        past_limit(format!("a record has more than {} values", self.values()), "max_record_size")
    }

    pub fn too_deep(self) -> Error {
        past_limit(format!("the nesting is deeper than {}", self.depth), "max_depth")
    }

    pub fn too_wide(self) -> Error {
        past_limit(format!("a record has more than {} columns", self.columns), "max_columns")
    }

    pub fn workbook_too_large(self) -> Error {
        past_limit(format!("the workbook is larger than {} when unpacked", self.workbook), "max_workbook_size")
    }
}

fn past_limit(message: String, setting: &str) -> Error {
    Error::past_limit(message, "format", setting)
}
