//! What a run has changed, and what the brake holds, in words.

use bydawn_core::{counted, grouped};
use bydawn_engine::FieldSummary;
use bydawn_ledger::{BrakeRule, HeldSample, Hold};

/// A summary shows so many fields, and samples of so many holds.
const MOST_FIELDS: usize = 10;
pub const MOST_HOLDS: usize = 3;

/// `A-100: price "12.50" → empty`.
pub fn sample_in_words(hold: &Hold, sample: &HeldSample) -> String {
    let shown = |value: &Option<String>| match value.as_deref() {
        None | Some("") => "empty".to_owned(),
        Some(value) => format!("\"{value}\""),
    };
    let [old, new] = [&sample.old, &sample.new].map(shown);
    match hold.rule {
        BrakeRule::Rekeyed => format!("new key {new}, beside known ones such as {old}"),
        _ => format!("{}: {} {old} → {new}", sample.key, hold.field.as_deref().unwrap_or_default()),
    }
}

fn more_fields(fields: &[FieldSummary]) -> Option<String> {
    let more = fields.len().checked_sub(MOST_FIELDS).filter(|more| *more > 0)?;
    Some(format!("and {}", counted(more as u64, "more field")))
}

/// The lines of a table for a terminal. There are none if no field has changed.
pub fn field_table(fields: &[FieldSummary]) -> Vec<String> {
    let cells = |it: &FieldSummary| {
        let normal = it.normal.map_or("-".to_owned(), grouped);
        [it.field.clone(), grouped(it.changed), grouped(it.cleared), grouped(it.held), normal]
    };
    let heads = ["Field", "Changed", "Cleared", "Held", "Normal night"].map(str::to_owned);
    let rows: Vec<_> =
        fields.first().map(|_| heads).into_iter().chain(fields.iter().take(MOST_FIELDS).map(cells)).collect();
    let width = |column: usize| rows.iter().map(|row| row[column].chars().count()).max().unwrap_or(0);
    let has_held = fields.iter().any(|it| it.held > 0);
    let line = |row: &[String; 5]| {
        let columns = (1..row.len()).filter(|&column| column != 3 || has_held);
        let numbers: String = columns.map(|column| format!("  {:>1$}", row[column], width(column))).collect();
        format!("{:1$}{numbers}", row[0], width(0))
    };
    rows.iter().map(line).chain(more_fields(fields)).collect()
}

/// `price: 40 changed, 2 cleared (a normal night: 55)`, for where a table would not line up.
pub fn fields_in_words(fields: &[FieldSummary]) -> Vec<String> {
    let line = |it: &FieldSummary| {
        let counts = [(it.changed, "changed"), (it.cleared, "cleared"), (it.held, "held")];
        let counts = counts.iter().filter(|it| it.0 > 0).map(|(count, word)| format!("{} {word}", grouped(*count)));
        let normal = it.normal.map(|normal| format!(" (a normal night: {})", grouped(normal))).unwrap_or_default();
        format!("{}: {}{normal}", it.field, counts.collect::<Vec<_>>().join(", "))
    };
    fields.iter().take(MOST_FIELDS).map(line).chain(more_fields(fields)).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_table_lines_up_and_has_a_column_for_held_items_only_if_there_are_any() {
        let field =
            |name: &str, changed, held| FieldSummary { field: name.into(), changed, cleared: 2, held, normal: Some(9) };
        let quiet = ["Field        Changed  Cleared  Normal night", "description    1,200        2             9"];
        assert_eq!(field_table(&[field("description", 1200, 0)]), quiet);
        assert_eq!(field_table(&[field("price", 0, 70)])[1], "price        0        2    70             9");
        assert!(field_table(&[]).is_empty());
    }
}
