//! A job's format, checked and ready to open parts.

use std::io::Read;

use bydawn_core::format::{Format, Input, RawRecord, Reader, Survey};
use bydawn_core::settings::Mistakes;
use bydawn_core::{Error, Result};
use encoding_rs::{Encoding, UTF_8};

use crate::json::{self, JsonReader, Layout};
use crate::limits::Limits;
use crate::survey::Tally;
use crate::table::{CsvReader, XlsxReader};
use crate::window::Window;
use crate::{FormatSettings, FormatType, xml};

/// The settings that readers use, checked.
#[derive(Clone, Debug)]
pub(crate) struct Options {
    pub encoding: Option<&'static Encoding>,
    pub delimiter: Option<u8>,
    pub multiline: Option<bool>,
    pub sheet: Option<String>,
    pub limits: Limits,
}

impl Options {
    pub fn window<R: Read>(&self, body: R) -> Result<Window<R>> {
        Window::new(body, self.encoding.unwrap_or(UTF_8), self.limits)
    }
}

pub(crate) struct Loaded {
    settings: FormatSettings,
    inputs: Vec<Input>,
    pub options: Options,
}

/// The job's paths, as one type of file understands them.
pub(crate) enum Paths {
    Xml { records: Option<xml::Path>, fields: Vec<xml::Path> },
    Json { layout: Layout, fields: Vec<json::path::Path> },
    Csv,
    Xlsx,
}

impl Loaded {
    /// Not to be used if it noted a mistake.
    pub fn new(settings: FormatSettings, inputs: &[Input], mistakes: &mut Mistakes) -> Self {
        let (encoding, delimiter) = (settings.encoding.as_deref(), settings.delimiter.as_deref());
        let options = Options {
            encoding: encoding.and_then(|label| mistakes.take(&["format", "encoding"], parse_encoding(label))),
            delimiter: delimiter.and_then(|text| mistakes.take(&["format", "delimiter"], parse_delimiter(text))),
            multiline: settings.multiline,
            sheet: settings.sheet.clone(),
            limits: Limits::new(&settings, mistakes),
        };
        let loaded = Self { settings, inputs: inputs.to_vec(), options };
        if let Some(kind) = loaded.settings.kind {
            loaded.note_settings_unfit_for(kind, mistakes);
            loaded.parse_paths(kind, mistakes);
        }
        loaded
    }

    /// The part's type, and the paths that only now can be checked against it.
    pub fn resolve(&self, file_name: &str) -> Result<(FormatType, Paths)> {
        let kind = self.settings.kind.or_else(|| FormatType::of_file(file_name)).ok_or_else(|| {
            Error::lasting(format!("the name `{file_name}` does not tell the file's format"))
                .with_hint("Set `type` under [format] to \"csv\", \"json\", \"jsonl\", \"xlsx\" or \"xml\"")
        })?;
        let mut mistakes = Mistakes::default();
        let paths = self.parse_paths(kind, &mut mistakes);
        all_clear(&mistakes).map(|()| (kind, paths))
    }

    fn note_settings_unfit_for(&self, kind: FormatType, mistakes: &mut Mistakes) {
        let settings = &self.settings;
        for (key, is_set, fits) in [
            ("records", settings.records.is_some(), matches!(kind, FormatType::Xml | FormatType::Json)),
            ("encoding", settings.encoding.is_some(), kind != FormatType::Xlsx),
            ("delimiter", settings.delimiter.is_some(), kind == FormatType::Csv),
            ("multiline", settings.multiline.is_some(), kind == FormatType::Csv),
            ("sheet", settings.sheet.is_some(), kind == FormatType::Xlsx),
        ] {
            if is_set && !fits {
                mistakes.note(&["format", key], format!("`{key}` does not apply to {}", kind.name()));
            }
        }
    }

    fn parse_paths(&self, kind: FormatType, mistakes: &mut Mistakes) -> Paths {
        match kind {
            FormatType::Xml => Paths::Xml {
                records: self.parse_records(xml::Path::records, mistakes),
                fields: self.parse_fields(xml::Path::field, mistakes),
            },
            FormatType::Json => Paths::Json {
                layout: Layout::Array(self.parse_records(json::path::parse_records, mistakes).unwrap_or_default()),
                fields: self.parse_fields(json::path::parse, mistakes),
            },
            FormatType::Jsonl => {
                Paths::Json { layout: Layout::Lines, fields: self.parse_fields(json::path::parse, mistakes) }
            }
            FormatType::Csv => Paths::Csv,
            FormatType::Xlsx => Paths::Xlsx,
        }
    }

    fn parse_records<T>(&self, parse: fn(&str) -> Result<T, String>, mistakes: &mut Mistakes) -> Option<T> {
        mistakes.take(&["format", "records"], parse(self.settings.records.as_deref()?))
    }

    fn parse_fields<T>(&self, parse: fn(&str) -> Result<T, String>, mistakes: &mut Mistakes) -> Vec<T> {
        let parsed = self.inputs.iter().filter_map(|input| {
            let setting: Vec<_> = input.setting.iter().map(String::as_str).collect();
            mistakes.take(&setting, parse(&input.path))
        });
        parsed.collect()
    }
}

impl Format for Loaded {
    fn open(&self, file_name: &str, body: Box<dyn Read + Send>) -> Result<Box<dyn Reader>> {
        let options = &self.options;
        Ok(match self.resolve(file_name)? {
            (_, Paths::Xml { records, fields }) => Box::new(xml::XmlReader::new(body, records, fields, options)?),
            (_, Paths::Json { layout, fields }) => Box::new(JsonReader::new(body, layout, fields, options)?),
            (_, Paths::Csv) => Box::new(CsvReader::new(body, &self.inputs, options)?),
            (_, Paths::Xlsx) => Box::new(XlsxReader::new(body, &self.inputs, options)?),
        })
    }

    fn survey(&self, file_name: &str, body: &mut dyn Read, probes: &[String]) -> Result<Survey> {
        let (options, mut tally) = (&self.options, Tally::default());
        match self.resolve(file_name)? {
            (_, Paths::Xml { records, .. }) => return xml::survey(body, records, probes, options),
            (_, Paths::Json { layout, .. }) => return json::survey(body, layout, probes, options),
            (_, Paths::Csv) => {
                let mut reader = CsvReader::new(body, &self.inputs, options)?;
                while let Some(row) = reader.advance()? {
                    tally.add(row);
                }
            }
            (_, Paths::Xlsx) => {
                let (mut reader, mut record) = (XlsxReader::new(body, &self.inputs, options)?, RawRecord::default());
                while reader.next(&mut record)? {
                    tally.add(&reader.original());
                }
            }
        }
        Ok(tally.finish(String::new(), vec![Vec::new(); probes.len()]))
    }
}

/// Mistakes as one error, for when there is no job file to point into.
pub(crate) fn all_clear(mistakes: &Mistakes) -> Result<()> {
    let lines: Vec<_> =
        mistakes.found().iter().map(|found| format!("{}: {}", found.path.join("."), found.message)).collect();
    if lines.is_empty() { Ok(()) } else { Err(Error::lasting(lines.join("; "))) }
}

fn parse_encoding(label: &str) -> Result<&'static Encoding, String> {
    Encoding::for_label_no_replacement(label.as_bytes()).ok_or_else(|| {
        format!(r#"`{label}` is not a known encoding; expected one such as "utf-8", "windows-1252" or "utf-16le""#)
    })
}

fn parse_delimiter(text: &str) -> Result<u8, &'static str> {
    match *text.as_bytes() {
        _ if text.eq_ignore_ascii_case("tab") || text == "\\t" => Ok(b'\t'),
        [byte] if !matches!(byte, b'"' | b'\r' | b'\n') => Ok(byte),
        _ => Err(r#"expected one ASCII character, such as ";", or "tab""#),
    }
}
