//! Errors in the words of someone who knows the source's data, and not the job file.

use bydawn_core::PlainWords;
use bydawn_ledger::{Correction, Fault, Finding, FindingGroup};

/// A code that has no words of its own is shown with spaces for its underscores.
fn code_in_words(code: &str) -> Option<&'static str> {
    Some(match code {
        "required" => "missing",
        "missing_field" => "missing since the job changed",
        "range" => "out of range",
        "length" => "too long or too short",
        "scale" => "too many decimal places",
        "pattern" => "not in the expected form",
        "not_decimal" => "not a number",
        "not_integer" => "not a whole number",
        "not_boolean" => "neither yes nor no",
        "not_date" => "not a date",
        "not_datetime" => "not a date and time",
        "one_of" => "not an allowed value",
        "unlisted" => "not a known value",
        "ambiguous" => "could mean several things",
        "unreadable" => "cannot be read",
        "check" => "breaks a rule",
        "expression" => "cannot be worked out",
        "duplicate" => "sent twice with different values",
        "duplicate_child" => "listed twice within the item",
        "rows_differ" => "differs between the item's rows",
        "too_many_children" => "too many entries",
        "overtaken" => "older than what was delivered",
        "malformed" => "unreadable record",
        "ragged_row" => "wrong number of columns",
        "unclosed_quote" => "a quote is not closed",
        "cut" => "the file ends within the record",
        "too_large" | "item_too_large" => "too large",
        "unreadable_part" => "unreadable file or page",
        "does_not_fit" => "does not fit the target",
        "refused" => "refused by the target",
        "altered" => "changed by the target",
        "unavailable" => "the target did not answer",
        "no_match" | "unresolved" => "not found in the target",
        "several_in_target" | "ambiguous_reference" => "found several times in the target",
        "deactivation_refused" => "the target refused to deactivate or delete it",
        "deactivation_blocked" => "no longer in the feed",
        "invalid_sibling" => "waits for another row of its item to be mended",
        "no_default_locale" => "waits for its item's main language",
        "withheld" => "came in a feed with too many errors",
        "pending" => "dated for a later night",
        "abnormal" => "unlike a normal night",
        _ => return None,
    })
}

/// `PRICE: not a number`, or for the whole record `wrong number of columns`.
pub fn fault_title(code: &str, column: &str) -> String {
    let words = code_in_words(code).map_or_else(|| code.replace('_', " "), str::to_owned);
    if column.is_empty() { words } else { format!("{column}: {words}") }
}

pub fn group_title(group: &FindingGroup) -> String {
    fault_title(&group.code, &group.column)
}

/// `"Canada" has 6 characters, and the target keeps 2`. It names neither the column nor any setting.
pub fn fault_in_words(fault: &Fault) -> String {
    PlainWords::of(&fault.code, &fault.message).about(fault.value.as_deref())
}

/// What the job's author could set, if the source's value is in fact right. Settings are between backticks.
pub fn advice(fault: &Fault) -> Option<String> {
    PlainWords::of(&fault.code, &fault.message).advice
}

/// All that is wrong with a record, each fault after its column.
pub fn problem_in_words(finding: &Finding) -> String {
    let in_words = |fault: &Fault| match fault.column.as_str() {
        "" => fault_in_words(fault),
        column => format!("{column}: {}", fault_in_words(fault)),
    };
    finding.faults.iter().map(in_words).collect::<Vec<_>>().join("; ")
}

/// `100042 Ball valve`.
pub fn key_and_label(finding: &Finding) -> String {
    let key = if finding.key.is_empty() { "(no key)" } else { &finding.key };
    if finding.label.is_empty() { key.to_owned() } else { format!("{key} {}", finding.label) }
}

/// `PRICE of 17: "12.50" in place of "ask" (ann, 2027-01-10: from the price list)`.
pub fn correction_in_words(correction: &Correction) -> String {
    let Correction { by, at, reason, .. } = correction;
    let lapsed = correction.lapsed_by.map(|run| format!("; ended, since run {run} brought another value"));
    format!("{correction} ({by}, {}: {reason}){}", at.strftime("%F"), lapsed.unwrap_or_default())
}
