//! Writes what was learnt from a sample as a commented job file.

use std::path::MAIN_SEPARATOR;

use bydawn_core::Kind;
use bydawn_formats::FormatType;
use bydawn_report::{counted, one_line};

use super::key::{Key, is_locale};
use super::sample::{Field, Sample, plain_name};

/// A TOML string in which nothing is taken for a variable.
fn quoted(text: &str) -> String {
    serde_json::Value::from(text.replace("${", "$${")).to_string().replace('\u{7f}', "\\u007f")
}

fn doubt(text: &str) -> String {
    format!("# CHECK: {}\n", one_line(text))
}

pub fn job(sample: &Sample, key: &Key) -> String {
    let table = plain_name(&sample.content.path.file_stem().unwrap_or_default().to_string_lossy());
    let records = counted(sample.records, "record");
    let item = item(sample, key);
    let format = format(sample);
    let path = quoted(&sample.path.to_string_lossy().replace(MAIN_SEPARATOR, "/"));
    let url = quoted(&format!("sqlite:{table}.db"));
    let dropped =
        sample.dropped.iter().map(|it| doubt(&format!("`{}` is left out: several columns have that name", it.path)));
    let fields: String = dropped.chain(sample.fields.iter().map(field)).collect();
    format!(
        r#"# Drafted from a sample of {records}. Settle any line marked CHECK, then try `bydawn preview` and `bydawn plan`.
# Paths are relative to this file, so save it in the folder where `init` was run.

[item]
{item}
[source]
type = "file"
path = {path}

[format]
{format}
[target]
type = "sql"
url = {url}

[[target.write]]
to = "{table}"
create = true

# A field without a type is text. Add `required = true` where a record without a value is wrong.
[fields]
{fields}"#
    )
}

fn item(sample: &Sample, key: &Key) -> String {
    let parts = || key.fields.iter().map(|&field| &sample.fields[field]);
    let mut text = String::new();
    if key.repeats > 0 {
        text +=
            &doubt(&format!("this key is repeated in {}; the first of each is used", counted(key.repeats, "record")));
    }
    if key.fields.len() > 1 {
        text += &doubt("the key has several parts, and each combination gets a row");
        for part in parts().skip(1) {
            let name = quoted(&part.name);
            if is_locale(part) {
                text += &format!(
                    "# For translations of one item, move it out: locale = {{ field = {name}, default = \"en-US\" }}\n"
                );
            } else if part.proposal.kind == Kind::Date {
                text += &format!("# For dated versions of one item, move it out: effective_from = {name}\n");
            }
        }
    }
    text + &format!("key = [{}]\n", parts().map(|part| quoted(&part.name)).collect::<Vec<_>>().join(", "))
}

fn format(sample: &Sample) -> String {
    let it = &sample.settings;
    let settings = [
        ("type", it.kind.map(|kind| kind.name())),
        ("records", it.records.as_deref()),
        ("encoding", it.encoding.as_deref()),
        ("delimiter", it.delimiter.as_deref()),
        ("sheet", it.sheet.as_deref()),
    ];
    let mut text = String::new();
    let is_value = |field: &&Field| field.leaf.path.chars().all(|it| it.is_ascii_digit() || "+-.,/: ".contains(it));
    if let Some(field) = sample.fields.iter().find(is_value)
        && matches!(it.kind, Some(FormatType::Csv | FormatType::Xlsx))
    {
        let name = &field.leaf.path;
        text += &doubt(&format!("a column is named `{name}`; if the file has no header, its first record is lost"));
    }
    if sample.broken > 0 {
        text +=
            &doubt(&format!("{} could not be read; see `bydawn preview --invalid`", counted(sample.broken, "record")));
    }
    text.extend(settings.into_iter().filter_map(|(key, value)| Some(format!("{key} = {}\n", quoted(value?)))));
    text
}

fn field(field: &Field) -> String {
    let Field { name, leaf, proposal, .. } = field;
    let mut text = proposal.doubt.as_deref().map(doubt).unwrap_or_default();
    if leaf.repeats {
        text += &doubt("a record may have several of these, and this takes the first");
    }
    let mut settings = Vec::from_iter((*name != leaf.path).then(|| format!("from = {}", quoted(&leaf.path))));
    settings.extend((proposal.kind != Kind::Text).then(|| format!("type = \"{}\"", proposal.kind.name())));
    settings.extend(proposal.settings.iter().map(|(key, value)| format!("{key} = {value}")));
    text += &if name.is_ascii() { name.clone() } else { quoted(name) };
    text += &if settings.is_empty() { " = {}".to_owned() } else { format!(" = {{ {} }}", settings.join(", ")) };
    if proposal.invalid > 0 {
        text += &format!(" # invalid in {} of the sample", counted(proposal.invalid, "record"));
    }
    text + "\n"
}
