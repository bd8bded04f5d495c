//! The error export: a row for each record, with its values under the source's names, and room for corrections.

use std::io::Write;

use bydawn_core::Result;
use bydawn_ledger::{Finding, FindingGroup, FindingQuery, Ledger, SourceColumn};
use bydawn_tables::{TableFormat, TableWriter};

use crate::faults::problem_in_words;

/// The columns that every export has.
#[rustfmt::skip]
const OWN_COLUMNS: [&str; 17] = [
    "key", "locale", "position", "field", "code", "message", "excerpt",
    "run", "first_seen", "last_seen", "nights", "escalated", "kind", "owner", "note", "label", "problem",
];
/// Those that a workbook has before the record's values. In CSV, all of them come before.
const FIRST_IN_WORKBOOK: [&str; 4] = ["key", "label", "locale", "problem"];

/// What comes before a column's heading to head the cells in which a person writes its corrections.
pub(crate) const CORRECTED: &str = "corrected ";

/// Which excerpts an export shows.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Excerpts {
    All,
    /// Only those made of the job's fields. An invalid record's is the source's text, which has other values too.
    OfMappedFields,
}

/// The heading of one of the source's columns, which must not be taken for one of the export's own.
pub(crate) fn heading(column: &str) -> String {
    let small = column.to_lowercase();
    let is_taken = OWN_COLUMNS.contains(&small.as_str()) || small.starts_with(CORRECTED);
    if is_taken { format!("{column} (source)") } else { column.to_owned() }
}

enum ExportColumn {
    /// Its place among [`OWN_COLUMNS`].
    Own(usize),
    /// The source's name for it.
    Value(String),
    Correction(String),
}

impl ExportColumn {
    fn heading(&self) -> String {
        match self {
            Self::Own(place) => OWN_COLUMNS[*place].to_owned(),
            Self::Value(column) => heading(column),
            Self::Correction(column) => format!("{CORRECTED}{}", heading(column)),
        }
    }
}

fn export_columns(format: TableFormat, source: &[SourceColumn], groups: &[FindingGroup]) -> Vec<ExportColumn> {
    let errors = || groups.iter().filter(|group| group.kind.is_error());
    let read: Vec<_> = source.iter().filter(|column| !column.is_computed && errors().next().is_some()).collect();
    // A refusal, a check or an expression may not say which of the source's values is wrong.
    let is_vague = |group: &FindingGroup| {
        matches!(&*group.code, "refused" | "check" | "expression") && read.iter().all(|it| it.field != group.field)
    };
    let mut values = Vec::new();
    for (place, SourceColumn { name, .. }) in read.iter().enumerate() {
        if read[..place].iter().all(|earlier| earlier.name != *name) {
            values.push(ExportColumn::Value(name.clone()));
            let may_be_wrong = errors().any(|group| group.column == *name || is_vague(group));
            values.extend(may_be_wrong.then(|| ExportColumn::Correction(name.clone())));
        }
    }
    let first: &[_] = if format == TableFormat::Xlsx { &FIRST_IN_WORKBOOK } else { &OWN_COLUMNS };
    let own = |name: &&str| OWN_COLUMNS.iter().position(|other| other == name).map(ExportColumn::Own);
    let rest = OWN_COLUMNS.iter().filter(|name| !first.contains(name));
    first.iter().filter_map(own).chain(values).chain(rest.filter_map(own)).collect()
}

/// Writes every entry that matches `query`. An error is marked as escalated once it is `escalation_night` nights old.
pub fn write_findings(
    format: TableFormat,
    ledger: &Ledger,
    query: &FindingQuery<'_>,
    escalation_night: u32,
    excerpts: Excerpts,
    out: impl Write,
) -> Result<()> {
    let source = ledger.destination_by_id(query.destination)?.source_columns;
    let columns = export_columns(format, &source, &ledger.finding_groups(query)?);
    let mut table = TableWriter::of_texts(format, out, &columns.iter().map(ExportColumn::heading).collect::<Vec<_>>())?;
    ledger.findings(query, |finding| {
        let finding = if excerpts == Excerpts::All { finding } else { finding.without_source_text() };
        let own = own_cells(&finding, escalation_night);
        table.row(columns.iter().map(|column| match column {
            ExportColumn::Own(place) => Some(own[*place].as_str()),
            ExportColumn::Value(name) => finding.values.iter().find(|it| it.column == *name).map(|it| &*it.value),
            ExportColumn::Correction(_) => None,
        }))
    })?;
    table.finish().map(drop)
}

/// [`write_findings`] as CSV.
pub fn write_findings_csv(
    ledger: &Ledger,
    query: &FindingQuery<'_>,
    escalation_night: u32,
    excerpts: Excerpts,
    out: impl Write,
) -> Result<()> {
    write_findings(TableFormat::Csv, ledger, query, escalation_night, excerpts, out)
}

fn own_cells(it: &Finding, escalation_night: u32) -> [String; OWN_COLUMNS.len()] {
    let remark = it.remark.clone().unwrap_or_default();
    #[rustfmt::skip]
    let cells: [&dyn ToString; _] = [
        &it.key, &it.locale, &it.position, &it.field, &it.code, &it.message, &it.excerpt,
        &it.run, &it.first_seen, &it.last_seen, &it.nights, &it.is_escalated(escalation_night), &it.kind.name(),
        &remark.owner, &remark.note, &it.label, &problem_in_words(it),
    ];
    cells.map(|cell| cell.to_string())
}
