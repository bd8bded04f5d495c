//! What an entry shows of its record: its label, each of its faults, and its values under the source's names.

use serde::{Deserialize, Serialize};

/// A value that the job reads or computes, and what the source calls it.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct SourceColumn {
    /// The job's field, or the source's path if only expressions read the value.
    pub field: String,
    pub name: String,
    /// Whether an expression makes the value, so that the source has nothing that a correction could stand in for.
    pub is_computed: bool,
}

impl SourceColumn {
    /// What the source calls a field. A name that is no field's, such as a column of the target, stays as it is.
    pub fn name_of<'a>(columns: &'a [Self], field: &'a str) -> &'a str {
        columns.iter().find(|column| column.field == field).map_or(field, |column| &column.name)
    }
}

/// One thing that is wrong with a record.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Fault {
    /// Empty if the fault is the whole record's.
    pub field: String,
    /// What the source calls the field.
    pub column: String,
    pub code: String,
    pub message: String,
    /// The field's value, where the record has one.
    pub value: Option<String>,
    /// Whether a correction can stand in for that value.
    #[serde(skip)]
    pub is_correctable: bool,
}

/// One of a record's values. An invalid record has them as the source sent them, and a refused one as they were mapped.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct RecordValue {
    pub field: String,
    pub column: String,
    pub value: String,
}

/// Stored as JSON: a field may be added, with a default.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct EntryDetails {
    #[serde(skip_serializing_if = "String::is_empty")]
    pub label: String,
    /// Each fault's field, code and message. Empty if there is only one, which the entry itself describes.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub faults: Vec<[String; 3]>,
    /// Each field with its value.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub values: Vec<(String, String)>,
}

impl EntryDetails {
    pub(super) fn is_empty(&self) -> bool {
        self.label.is_empty() && self.faults.is_empty() && self.values.is_empty()
    }

    /// The groups of an entry with several faults, as the column `fault_groups` has them.
    pub(super) fn groups(&self) -> String {
        let mut groups: Vec<_> = self.faults.iter().map(|[field, code, _]| group_text(code, field)).collect();
        groups.sort_unstable();
        groups.dedup();
        groups.concat()
    }

    /// `only` is the field, code and message of the entry itself.
    pub(super) fn faults(&self, only: [&str; 3], columns: &[SourceColumn]) -> Vec<Fault> {
        // A child's field has a value for each of its faults.
        let mut values: Vec<_> = self.values.iter().collect();
        let mut next_value = |field: &str| Some(values.remove(values.iter().position(|it| it.0 == field)?).1.clone());
        let mut fault = |[field, code, message]: [&str; 3]| Fault {
            field: field.to_owned(),
            column: SourceColumn::name_of(columns, field).to_owned(),
            code: code.to_owned(),
            message: message.to_owned(),
            value: next_value(field),
            is_correctable: columns.iter().any(|column| column.field == field && !column.is_computed),
        };
        if self.faults.is_empty() {
            return vec![fault(only)];
        }
        self.faults.iter().map(|texts| fault(texts.each_ref().map(String::as_str))).collect()
    }

    /// In the order of the job's fields, and each of the source's columns once.
    pub(super) fn values(&self, columns: &[SourceColumn]) -> Vec<RecordValue> {
        let mut values: Vec<RecordValue> = Vec::new();
        for (field, value) in &self.values {
            let column = SourceColumn::name_of(columns, field);
            if values.iter().all(|other| other.column != column) {
                values.push(RecordValue { field: field.clone(), column: column.to_owned(), value: value.clone() });
            }
        }
        values
    }
}

/// A group as part of `fault_groups`. It is never found within another group's text.
pub(super) fn group_text(code: &str, field: &str) -> String {
    format!("\u{2}{code}\u{1f}{field}\u{3}")
}

/// The code and the field of each group in `fault_groups`.
pub(super) fn split_groups(groups: &str) -> impl Iterator<Item = (&str, &str)> {
    groups.split(['\u{2}', '\u{3}']).filter_map(|group| group.split_once('\u{1f}'))
}
