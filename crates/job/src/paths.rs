//! Checks the fields' paths before any file is fetched, in a job that leaves the format's type to the source.

use bydawn_core::format::Input;
use bydawn_core::settings::Mistakes;
use bydawn_formats::{FormatSettings, FormatType};
use serde_json::Value;

/// Notes the paths that cannot be parsed for the type that `[source]` shows its files to have, if it shows one.
/// Also notes a source that can show none.
pub(crate) fn note_unparsable(format: &FormatSettings, source: &Value, inputs: &[Input], mistakes: &mut Mistakes) {
    if source["type"] == "command" && source["protocol"] != "singer" && format.kind.is_none() {
        mistakes.note(&["format", "type"], "is missing: a program's output has no name that tells its format");
    }
    let Some(kind) = implied_type(source).filter(|_| format.kind.is_none()) else { return };
    let mut found = Mistakes::default();
    FormatSettings { kind: Some(kind), ..format.clone() }.load(inputs, &mut found);
    for mistake in found.found().iter().filter(|it| inputs.iter().any(|input| input.setting == it.path)) {
        let path: Vec<_> = mistake.path.iter().map(String::as_str).collect();
        mistakes.note(&path, &mistake.message);
    }
}

/// A query's rows are stored as JSON Lines, so a job that reads them has no type to choose.
pub(crate) fn settle_type(format: &mut FormatSettings, source: &Value, mistakes: &mut Mistakes) {
    if source["type"] == "sql" && format.kind.replace(FormatType::Jsonl).is_some_and(|set| set != FormatType::Jsonl) {
        mistakes.note(&["format", "type"], "a SQL source has no file format; leave `type` out");
    }
}

fn implied_type(source: &Value) -> Option<FormatType> {
    let name = match source["type"].as_str()? {
        "soap" => return Some(FormatType::Xml),
        "odata" => return Some(FormatType::Json),
        "command" if source["protocol"] == "singer" => return Some(FormatType::Jsonl),
        "file" => source["path"].as_str()?,
        "sftp" | "s3" => source["url"].as_str()?,
        // A web server says itself what it sends.
        _ => return None,
    };
    FormatType::of_file(name.trim_end_matches(".gz"))
}
