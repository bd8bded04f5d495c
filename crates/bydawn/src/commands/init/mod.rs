mod children;
mod draft;
mod example;
mod key;
mod nesting;
mod sample;

use std::io::Write;
use std::path::{Path, PathBuf};

use bydawn_core::{Error, ErrorKind, Result};
use bydawn_formats::{FormatSettings, FormatType, HeaderRows};

use crate::terminal::stdout;

/// Print a job drafted from a sample file, or write a runnable example
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  bydawn init products.csv > products.toml
  bydawn init export.txt --encoding windows-1252 > export.toml
  bydawn init --example sap demo")]
pub struct InitCommand {
    /// A CSV, xlsx, JSON or XML sample, also as .gz or .zip; with --example, the folder to write to
    path: PathBuf,
    /// Write this example's job and feed
    #[arg(long, value_name = "NAME", conflicts_with_all = ["kind", "records", "encoding", "delimiter", "header", "sheet"])]
    example: Option<example::Example>,
    /// The sample's format, if its extension does not tell: csv, xlsx, json, jsonl or xml
    #[arg(long = "type", value_name = "TYPE", value_parser = format_type)]
    kind: Option<FormatType>,
    /// The path to the records, in XML or JSON [default: found from the sample]
    #[arg(long, value_name = "PATH")]
    records: Option<String>,
    /// The sample's encoding, such as windows-1252 [default: UTF-8]
    #[arg(long)]
    encoding: Option<String>,
    /// What separates a CSV's values [default: found from the sample]
    #[arg(long)]
    delimiter: Option<String>,
    /// How many rows a table's header has, or 0 for none [default: found from the sample]
    #[arg(long, value_name = "ROWS")]
    header: Option<usize>,
    /// The workbook's sheet [default: found from the sample]
    #[arg(long)]
    sheet: Option<String>,
}

fn format_type(name: &str) -> Result<FormatType, &'static str> {
    FormatType::of_file(&format!("sample.{name}")).ok_or("expected csv, xlsx, json, jsonl or xml")
}

/// The readers' hints speak of a job file, which does not exist yet.
fn unusable(error: Error, sample: &Path) -> Error {
    let hint = error.hint().filter(|hint| hint.contains("[format]"));
    let hint = hint.map(|hint| format!("{hint}. For a sample, see the options in `bydawn init --help`"));
    hint.into_iter().fold(error.context(sample.display()), Error::with_hint).with_kind(ErrorKind::Usage)
}

impl InitCommand {
    pub fn execute(self) -> Result<u8> {
        let Self { path, example, kind, records, encoding, delimiter, header, sheet } = self;
        let mut out = stdout();
        if let Some(example) = example {
            example.write(&path)?;
            let runs = example.runs().iter().map(|run| format!("bydawn run {}", path.join(run).display()));
            writeln!(out, "Wrote the example. Run it: {}", runs.collect::<Vec<_>>().join(", and then "))?;
        } else {
            let header = header.map(HeaderRows::Count);
            let given =
                FormatSettings { kind, records, encoding, delimiter, header, sheet, ..FormatSettings::default() };
            let sample = sample::Sample::study(&path, &given).map_err(|error| unusable(error, &path))?;
            let key = key::find(&sample).map_err(|error| unusable(error, &path))?;
            out.write_all(draft::job(&sample, &key).as_bytes())?;
        }
        out.flush()?;
        Ok(0)
    }
}
