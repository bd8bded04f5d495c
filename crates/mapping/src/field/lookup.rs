//! Reads the file of a `lookup`, with the readers that feeds have.

use std::fs::File;
use std::path::Path;
use std::sync::Arc;

use bydawn_core::format::{Format, Input, Raw, RawRecord, Reader, Shape};
use bydawn_core::settings::Mistakes;
use bydawn_core::{Error, Kind};
use bydawn_formats::FormatType;

use crate::inputs::Inputs;
use crate::settings::LookupSettings;

/// The places of the two columns in a raw record.
const KEY: usize = 0;
const VALUE: usize = 1;

/// The key of `lookup` that is at fault, and why.
type Objection = (&'static str, String);

/// Gives each record's key and result to `each`. `mistakes` is at the field's `lookup`.
pub(super) fn read(
    settings: &LookupSettings,
    kind: Kind,
    folder: &Path,
    mistakes: &mut Mistakes,
    each: impl FnMut(Raw<'_>, Raw<'_>) -> Result<(), String>,
) -> Option<()> {
    let format = format(settings, kind, mistakes)?;
    read_records(settings, &format, folder, each).map_err(|(key, why)| mistakes.note(&[key], why)).ok()
}

fn format(settings: &LookupSettings, kind: Kind, mistakes: &mut Mistakes) -> Option<Arc<dyn Format>> {
    let shape = if kind == Kind::Json { Shape::Json } else { Shape::Value };
    let inputs =
        [Inputs::plain(&settings.key, &["key"]), Input { shape, ..Inputs::plain(&settings.value, &["value"]) }];
    let mut format = settings.format.clone();
    if FormatType::of_file(&settings.file).is_none() {
        format.kind.get_or_insert(FormatType::Csv);
    }
    let mut found = Mistakes::default();
    let format = format.load(&inputs, &mut found);
    for mistake in found.found() {
        // The keys that a feed has under `[format]` stand in the `lookup` itself.
        let path: Vec<_> = mistake.path.iter().map(String::as_str).skip_while(|key| *key == "format").collect();
        mistakes.note(&path, &mistake.message);
    }
    format
}

/// The readers' advice names the settings of a feed, and a look-up has its own.
fn reworded(message: &str) -> String {
    let words = [
        ("under [format]", "in `lookup`"),
        ("Under [format]", "In `lookup`"),
        ("its field's `from`", "`key` or `value`"),
        ("the fields' `from`", "`key` and `value`"),
    ];
    words.iter().fold(message.to_owned(), |message, (feeds, own)| message.replace(feeds, own))
}

fn read_records(
    settings: &LookupSettings,
    format: &Arc<dyn Format>,
    folder: &Path,
    mut each: impl FnMut(Raw<'_>, Raw<'_>) -> Result<(), String>,
) -> Result<(), Objection> {
    let name = &settings.file;
    let unreadable = |error: Error| ("file", format!("cannot read {name}: {}", reworded(&error.to_string())));
    let file = File::open(folder.join(name)).map_err(|error| unreadable(error.into()))?;
    if let Some(limit) = settings.max_size
        && file.metadata().is_ok_and(|facts| facts.len() > limit.0)
    {
        return Err(("max_size", format!("{name} is over {limit}")));
    }
    let mut reader = Reader::open(format, name, Box::new(file)).map_err(unreadable)?;
    let mut record = RawRecord::default();
    let mut count = 0u64;
    let mut is_found = [false; 2];
    while reader.next(&mut record).map_err(unreadable)? {
        count += 1;
        let outcome = match (&record.fault, record.get(KEY), record.get(VALUE)) {
            (Some(fault), ..) => Err(reworded(&fault.message)),
            (_, Raw::Unreadable(why), _) | (_, _, Raw::Unreadable(why)) => Err(reworded(why)),
            (_, key, value) => each(key, value),
        };
        if let Err(why) = outcome {
            let place = record.line.map_or(format!("record {count}"), |line| format!("line {line}"));
            return Err(("file", format!("{place} of {name}: {why}")));
        }
        is_found[KEY] |= !record.is_missing(KEY);
        is_found[VALUE] |= !record.is_missing(VALUE);
    }
    for (input, key, path) in [(KEY, "key", &settings.key), (VALUE, "value", &settings.value)] {
        if count > 0 && !is_found[input] {
            return Err((key, format!("no record of {name} has `{path}`")));
        }
    }
    Ok(())
}
