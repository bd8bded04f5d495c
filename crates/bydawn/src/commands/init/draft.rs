//! Writes what was learnt from a sample as a commented job file.

use std::path::MAIN_SEPARATOR;

use bydawn_core::Kind;
use bydawn_formats::{FormatSettings, HeaderRows};
use bydawn_report::{counted, one_line};

use super::children::{self, ChildDraft};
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
    let line = |(place, it): (usize, &Field)| field(&it.name, it, key.fields.contains(&place));
    let fields: String = sample.fields.iter().enumerate().map(line).collect();
    let lists = children::draft(sample, key);
    let writes: String = lists.iter().map(|list| write_of_list(&table, &list.name)).collect();
    let lists: String = lists.iter().map(list).collect();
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
{writes}
# A field without a type is text. Add `required = true` where a record without a value is wrong.
[fields]
{fields}{lists}"#
    )
}

/// A TOML key.
fn bare(name: &str) -> String {
    if name.is_ascii() { name.to_owned() } else { quoted(name) }
}

fn write_of_list(table: &str, list: &str) -> String {
    format!("\n[[target.write]]\nto = \"{table}_{list}\"\neach = \"{list}\"\ncreate = true\n")
}

fn list(ChildDraft { name, path, fields, doubts }: &ChildDraft<'_>) -> String {
    let section = format!("children.{}", bare(name));
    let mut text = format!("\n[{section}]\nfrom = {}\n", quoted(path));
    text.extend(doubts.iter().map(|it| doubt(it)));
    let key: Vec<_> = fields.iter().filter(|(.., is_key)| *is_key).map(|(name, ..)| quoted(name)).collect();
    if !key.is_empty() {
        text += &format!("key = [{}]\n", key.join(", "));
    }
    text += &format!("\n[{section}.fields]\n");
    text.extend(fields.iter().map(|(name, it, is_key)| field(name, it, *is_key)));
    text
}

fn item(sample: &Sample, key: &Key) -> String {
    let parts = || key.fields.iter().map(|&field| &sample.fields[field]);
    let mut text = String::new();
    if key.repeats > 0 {
        text +=
            &doubt(&format!("this key is repeated in {}; the first of each is used", counted(key.repeats, "record")));
    }
    if key.blanks > 0 {
        text += &doubt(&format!("this key is empty in {}, and a record needs one", counted(key.blanks, "record")));
    }
    if key.may_be_chance {
        text += &doubt("no field is called like a key, and this one may be unique only by chance");
    }
    if key.fields.len() > 1 {
        text += &doubt("the key has several parts, and each combination gets a row");
        for part in parts().skip(1) {
            let name = quoted(&part.name);
            if is_locale(part) {
                text += &format!(
                    "# For translations of one item, move it out: locale = {{ field = {name}, default = \"en-US\" }}\n"
                );
            } else if part.as_key.kind == Kind::Date {
                text += &format!("# For dated versions of one item, move it out: effective_from = {name}\n");
            }
        }
    }
    text + &format!("key = [{}]\n", parts().map(|part| quoted(&part.name)).collect::<Vec<_>>().join(", "))
}

/// Each key of `[format]` that a draft may have, with its value in TOML if it has one.
fn format_settings(it: &FormatSettings) -> [(&'static str, Option<String>); 12] {
    let header = it.header.map(HeaderRows::count).map(|rows| if rows == 0 { "false".into() } else { rows.to_string() });
    [
        ("type", it.kind.map(|kind| quoted(kind.name()))),
        ("records", it.records.as_deref().map(quoted)),
        ("encoding", it.encoding.as_deref().map(quoted)),
        ("delimiter", it.delimiter.as_deref().map(quoted)),
        ("sheet", it.sheet.as_deref().map(quoted)),
        ("header", header),
        ("quote", it.quote.map(|_| quoted("none"))),
        ("escape", it.escape.as_deref().map(quoted)),
        ("multiline", it.multiline.map(|allowed| allowed.to_string())),
        ("short_rows", it.short_rows.map(|_| quoted("pad"))),
        ("merged", it.merged.map(|_| quoted("fill"))),
        ("skip_footer", it.skip_footer.map(|lines| lines.to_string())),
    ]
}

fn format(sample: &Sample) -> String {
    let settings = format_settings(&sample.settings);
    let doubts_about = |key: &str| -> String {
        sample.doubts.iter().filter(|it| it.setting == key).map(|it| doubt(&it.text)).collect()
    };
    let mut text = String::new();
    if sample.broken > 0 {
        text +=
            &doubt(&format!("{} could not be read; see `bydawn preview --invalid`", counted(sample.broken, "record")));
    }
    // A doubt about a key that is not written stands at the top.
    text.extend(settings.iter().filter(|(_, value)| value.is_none()).map(|(key, _)| doubts_about(key)));
    for (key, value) in &settings {
        if let Some(value) = value {
            text += &format!("{}{key} = {value}\n", doubts_about(key));
        }
    }
    text
}

fn field(name: &str, Field { leaf, is_list, proposal, as_key, .. }: &Field, is_key: bool) -> String {
    let proposal = if is_key { as_key } else { proposal };
    let mut text = proposal.doubt.as_deref().map(doubt).unwrap_or_default();
    if leaf.repeats {
        text += &doubt("a record may have several of these, and this takes the first");
    }
    if proposal.invalid > 0 {
        let records = counted(proposal.invalid, "record");
        text += &doubt(&format!("this is invalid in {records} of the sample; see `bydawn preview --invalid`"));
    }
    let mut settings = Vec::from_iter((name != leaf.path).then(|| format!("from = {}", quoted(&leaf.path))));
    settings.extend(is_list.then(|| "list = true".to_owned()));
    if leaf.has_markup {
        text += &doubt(r#"this text has tags in it; markup = "strip" would leave them out"#);
        settings.push(r#"markup = "keep""#.into());
    }
    settings.extend((proposal.kind != Kind::Text).then(|| format!("type = \"{}\"", proposal.kind.name())));
    settings.extend(proposal.settings.iter().map(|(key, value)| format!("{key} = {value}")));
    text += &bare(name);
    text += &if settings.is_empty() { " = {}".to_owned() } else { format!(" = {{ {} }}", settings.join(", ")) };
    text + "\n"
}
