//! Reads the CSV file of a `lookup`.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use bydawn_core::settings::Size;
use bydawn_core::text::{Encoding, UTF_8, decode};
use csv::{Reader, ReaderBuilder, StringRecord};

use crate::settings::LookupSettings;
use crate::syntax::same_letters;

/// The rows among which the header is looked for, below any title or `sep=` line.
const HEADER_ROWS: usize = 20;

/// The key of `lookup` that is at fault, and why.
type Objection = (&'static str, String);

/// Gives each row's key and value to `each`.
pub(super) fn read(
    settings: &LookupSettings,
    folder: &Path,
    mut each: impl FnMut(&str, &str) -> Result<(), String>,
) -> Result<(), Objection> {
    let (text, file) = (text(settings, folder)?, &settings.file);
    let delimiters = match settings.delimiter.as_deref() {
        None => b",;\t|",
        Some(delimiter) if delimiter.len() == 1 => delimiter.as_bytes(),
        Some(_) => return Err(("delimiter", r#"the delimiter is one character, such as ";" or "\t""#.into())),
    };
    let found = delimiters.iter().find_map(|&delimiter| {
        let mut builder = ReaderBuilder::new();
        builder.delimiter(delimiter).has_headers(false).flexible(true);
        let mut reader = builder.from_reader(text.as_bytes());
        header(&mut reader, settings).map(|header| (reader, header))
    });
    let absent =
        || ("key", format!("{file} has no header with the columns `{}` and `{}`", settings.key, settings.value));
    let (mut reader, header) = found.ok_or_else(absent)?;
    let [key, value] = [&settings.key, &settings.value].map(|name| match places(&header, name)[..] {
        [place] => Ok(place),
        _ => Err(("file", format!("{file} has several columns named `{name}`"))),
    });
    let (key, value) = (key?, value?);
    for row in reader.records() {
        let row = row.map_err(|error| ("file", format!("cannot read {file}: {error}")))?;
        let outcome = if row.iter().all(|cell| cell.trim().is_empty()) {
            Ok(())
        } else if row.iter().any(|cell| cell.contains(['\n', '\r'])) {
            Err("a cell runs past the end of its line; is a quote not closed?".into())
        } else if row.len() < header.len() || row.iter().skip(header.len()).any(|cell| !cell.trim().is_empty()) {
            Err(format!("it has {} cells, and the header has {}", row.len(), header.len()))
        } else {
            each(row[key].trim(), row[value].trim())
        };
        outcome.map_err(|why| ("file", format!("line {} of {file}: {why}", line(&text, &row))))?;
    }
    Ok(())
}

/// The line on which a row starts. The reader's own count lags after CRLF and empty lines.
fn line(text: &str, row: &StringRecord) -> usize {
    let (before, rest) = text.as_bytes().split_at(row.position().map_or(0, |position| position.byte() as usize));
    let skipped = rest.iter().take_while(|byte| matches!(byte, b'\r' | b'\n'));
    1 + before.iter().chain(skipped).filter(|&&byte| byte == b'\n').count()
}

fn text(settings: &LookupSettings, folder: &Path) -> Result<String, Objection> {
    let (file, limit) = (&settings.file, settings.max_size.unwrap_or(Size::megabytes(2)));
    let encoding =
        settings.encoding.as_ref().map_or(Some(UTF_8), |label| Encoding::for_label_no_replacement(label.as_bytes()));
    let encoding = encoding.ok_or(("encoding", r#"expected an encoding such as "utf-8" or "windows-1252""#.into()))?;
    let mut bytes = Vec::new();
    let read =
        File::open(folder.join(file)).and_then(|file| file.take(limit.0.saturating_add(1)).read_to_end(&mut bytes));
    if read.map_err(|error| ("file", format!("cannot read {file}: {error}")))? as u64 > limit.0 {
        return Err((
            "max_size",
            format!("{file} is over {limit}; it is held in memory, and `max_size` sets the limit"),
        ));
    }
    decode(&bytes, encoding)
        .map_err(|error| ("encoding", format!("cannot read {file}: {error}; set `encoding`, such as \"windows-1252\"")))
}

fn header(reader: &mut Reader<&[u8]>, settings: &LookupSettings) -> Option<StringRecord> {
    let names_both =
        |row: &StringRecord| [&settings.key, &settings.value].iter().all(|name| !places(row, name).is_empty());
    reader.records().take(HEADER_ROWS).flatten().find(names_both)
}

fn places(header: &StringRecord, name: &str) -> Vec<usize> {
    (0..header.len()).filter(|&place| same_letters(header[place].trim(), name.trim())).collect()
}
