//! A job's `[format]`, checked, which chooses the scanner for each part and the parser for each context.

use std::io::Read;
use std::sync::Arc;

use bydawn_core::format::{Format, Input, Parser, Splitter, Survey};
use bydawn_core::settings::Mistakes;
use bydawn_core::{Error, Result, rewritten};

use crate::blocks::{BlockSplitter, Scanner};
use crate::content::{Content, Peeked};
use crate::context::RecordContext;
use crate::input_path::{setting_of, split_ups};
use crate::json::{self, ArrayScanner, Json, JsonParser, Layout, LineScanner, LongLineParser};
use crate::last_line::CutParser;
use crate::options::Options;
use crate::outer::{AncestorParser, LevelParser, WithAncestors};
use crate::picker::{Nesting, Picker};
use crate::settings::{FormatSettings, FormatType};
use crate::survey::RecordDigest;
use crate::table::{
    self, CsvParser, CsvScanner, Dialect, Header, TableScanner, WithChildren, WithoutFooter, XlsxParser, XlsxScanner,
    position,
};
use crate::xml::{self, Xml, XmlParser, XmlScanner};

impl FormatSettings {
    /// Checks the settings, and the inputs' paths as far as the type is known. `mistakes` is at the job file's root.
    pub fn load(self, inputs: &[Input], mistakes: &mut Mistakes) -> Option<Arc<dyn Format>> {
        let before = mistakes.found().len();
        let format = JobFormat::new(self, inputs, mistakes);
        if mistakes.found().len() == before { Some(Arc::new(format)) } else { None }
    }
}

pub(crate) struct JobFormat {
    settings: FormatSettings,
    inputs: Vec<Input>,
    /// The inputs as a table's header must have them.
    columns: Vec<Input>,
    options: Options,
}

/// A part's type, with the path to its records where that type has one.
pub(crate) enum PartType {
    Xml { records: Option<xml::Path> },
    Json { records: json::path::Path },
    Jsonl,
    Csv,
    Xlsx,
}

impl JobFormat {
    /// The result must not be used if a mistake was noted.
    fn new(settings: FormatSettings, inputs: &[Input], mistakes: &mut Mistakes) -> Self {
        let options = Options::new(&settings, mistakes);
        let format = Self { settings, inputs: inputs.to_vec(), columns: table::column_inputs(inputs), options };
        if let Some(kind) = format.settings.kind {
            format.note_settings_unfit_for(kind, mistakes);
            format.check_paths(kind, mistakes);
        }
        format
    }

    /// A format for a sample file, for which there is no job yet.
    pub fn without_inputs(settings: &FormatSettings) -> Result<Self> {
        checked(|mistakes| Self::new(settings.clone(), &[], mistakes))
    }

    pub fn options(&self) -> &Options {
        &self.options
    }

    fn named_type(&self, file_name: &str) -> Result<FormatType> {
        self.settings.kind.or_else(|| FormatType::of_file(file_name)).ok_or_else(|| {
            Error::lasting(format!("the name `{file_name}` does not tell the file's format"))
                .with_hint("Set `type` under [format] to \"csv\", \"json\", \"jsonl\", \"xlsx\" or \"xml\"")
        })
    }

    /// The type that a file is read as, and its body from the start. Fails if its content is of another type.
    pub fn kind_of<R: Read>(&self, file_name: &str, body: R) -> Result<(FormatType, Peeked<R>)> {
        let named = self.named_type(file_name)?;
        let (content, body) = Content::peek(body)?;
        Ok((content.type_for(named, self.settings.kind.is_some())?, body))
    }

    /// Fails if the job's paths do not suit the type, which a job that sets no `type` can learn only now.
    pub fn part_type(&self, kind: FormatType) -> Result<PartType> {
        checked(|mistakes| self.check_paths(kind, mistakes))
    }

    fn note_settings_unfit_for(&self, kind: FormatType, mistakes: &mut Mistakes) {
        let settings = &self.settings;
        let is_table = matches!(kind, FormatType::Csv | FormatType::Xlsx);
        for (key, is_set, fits) in [
            ("records", settings.records.is_some(), matches!(kind, FormatType::Xml | FormatType::Json)),
            ("encoding", settings.encoding.is_some(), kind != FormatType::Xlsx),
            ("delimiter", settings.delimiter.is_some(), kind == FormatType::Csv),
            ("multiline", settings.multiline.is_some(), kind == FormatType::Csv),
            ("header", settings.header.is_some(), is_table),
            ("quote", settings.quote.is_some(), kind == FormatType::Csv),
            ("escape", settings.escape.is_some(), kind == FormatType::Csv),
            ("short_rows", settings.short_rows.is_some(), kind == FormatType::Csv),
            ("merged", settings.merged.is_some(), kind == FormatType::Xlsx),
            ("skip_footer", settings.skip_footer.is_some(), is_table),
            ("stop_at", settings.stop_at.is_some(), is_table),
            ("sheet", settings.sheet.is_some(), kind == FormatType::Xlsx),
        ] {
            if is_set && !fits {
                mistakes.note(&["format", key], format!("`{key}` does not apply to {}", kind.name()));
            }
        }
    }

    fn check_paths(&self, kind: FormatType, mistakes: &mut Mistakes) -> PartType {
        for input in &self.columns {
            let setting = setting_of(input);
            let is_table = matches!(kind, FormatType::Csv | FormatType::Xlsx);
            if input.markup.is_some() && kind != FormatType::Xml {
                mistakes.note(&setting, format!("`markup` is for XML, and does not apply to {}", kind.name()));
            } else if is_table
                && self.options.header_rows == 0
                && input.within.is_none()
                && position(&input.path).is_none()
            {
                let message =
                    format!("under `header = false` a column goes by its number, as `#1`, and not as `{}`", input.path);
                mistakes.note(&setting, message);
            }
        }
        match kind {
            FormatType::Xml => {
                let records = self.parse_records(xml::Path::records, mistakes);
                Picker::<Xml>::new(&self.inputs, mistakes);
                PartType::Xml { records }
            }
            FormatType::Json => {
                let records = self.parse_records(json::path::parse_records, mistakes).unwrap_or_default();
                Picker::<Json>::new(&self.inputs, mistakes);
                PartType::Json { records }
            }
            FormatType::Jsonl => {
                for input in Picker::<Json>::new(&self.inputs, mistakes).outer_levels().into_iter().flat_map(|it| it.1)
                {
                    let message = "JSON Lines have nothing around their records to lead up to";
                    mistakes.note(&setting_of(&self.inputs[input]), message);
                }
                PartType::Jsonl
            }
            FormatType::Csv | FormatType::Xlsx => {
                table::check_inputs(&self.inputs, mistakes);
                if kind == FormatType::Csv { PartType::Csv } else { PartType::Xlsx }
            }
        }
    }

    fn picker<N: Nesting>(&self) -> Result<Picker<N>> {
        checked(|mistakes| Picker::new(&self.inputs, mistakes))
    }

    fn json_parser(&self, layout: Layout) -> Result<JsonParser> {
        Ok(JsonParser::new(layout, self.picker()?, self.options.limits))
    }

    fn split_xml(&self, body: impl Read + Send + 'static, records: Option<xml::Path>) -> Result<Box<dyn Splitter>> {
        let has_prefix = |input: &Input| xml::Path::field(split_ups(&input.path).1).is_ok_and(|it| it.has_prefix());
        let scanner = XmlScanner::new(body, records, self.inputs.iter().any(has_prefix), &self.options)?;
        let picker = self.picker::<Xml>()?;
        let levels = picker.outer_levels();
        if levels.is_empty() {
            return Ok(Box::new(BlockSplitter::new(scanner)));
        }
        let scanner = scanner.keeping_excerpts(&picker, self.options.limits);
        let parser = XmlParser::new(Default::default(), picker, self.options.limits);
        Ok(Box::new(BlockSplitter::new(WithAncestors::new(scanner, parser, &self.inputs, levels))))
    }

    fn split_json(&self, body: impl Read + Send + 'static, records: json::path::Path) -> Result<Box<dyn Splitter>> {
        let scanner = ArrayScanner::new(body, records, &self.options)?;
        let picker = self.picker::<Json>()?;
        let levels = picker.outer_levels();
        if levels.is_empty() {
            return Ok(Box::new(BlockSplitter::new(scanner)));
        }
        let scanner = scanner.keeping_excerpts(picker.outer_names());
        let parser = JsonParser::new(Layout::Array, picker, self.options.limits);
        Ok(Box::new(BlockSplitter::new(WithAncestors::new(scanner, parser, &self.inputs, levels))))
    }

    fn split_table(&self, scanner: impl TableScanner + Send + 'static) -> Box<dyn Splitter> {
        match self.options.skip_footer {
            0 => Box::new(BlockSplitter::new(scanner)),
            lines => Box::new(BlockSplitter::new(WithoutFooter::new(scanner, lines))),
        }
    }

    fn digest_of_table(&self, scanner: impl TableScanner) -> Result<RecordDigest> {
        match self.options.skip_footer {
            0 => digest_of(scanner),
            lines => digest_of(WithoutFooter::new(scanner, lines)),
        }
    }

    fn parse_records<T>(&self, parse: fn(&str) -> Result<T, String>, mistakes: &mut Mistakes) -> Option<T> {
        mistakes.take(&["format", "records"], parse(self.settings.records.as_deref()?))
    }
}

impl Format for JobFormat {
    fn split(&self, file_name: &str, body: Box<dyn Read + Send>) -> Result<Box<dyn Splitter>> {
        if file_name == rewritten::FILE_NAME {
            return Ok(rewritten::splitter(body));
        }
        let options = &self.options;
        let (kind, body) = self.kind_of(file_name, body)?;
        Ok(match self.part_type(kind)? {
            PartType::Xml { records } => self.split_xml(body, records)?,
            PartType::Json { records } => self.split_json(body, records)?,
            PartType::Jsonl => Box::new(BlockSplitter::new(LineScanner::new(body, options)?)),
            PartType::Csv => self.split_table(CsvScanner::new(body, &self.columns, options)?),
            PartType::Xlsx => self.split_table(XlsxScanner::new(body, &self.columns, options)?),
        })
    }

    fn parser(&self, context: &str) -> Result<Box<dyn Parser>> {
        if context == rewritten::ERASED {
            return Ok(rewritten::blank_parser(self.inputs.len()));
        }
        let limits = self.options.limits;
        let context = RecordContext::from_stored(context)?;
        let is_cut = context.is_cut();
        let parser: Box<dyn Parser> = match context {
            RecordContext::Xml { namespaces, ancestors } => {
                boxed(XmlParser::new(namespaces, self.picker()?, limits), ancestors)
            }
            RecordContext::Json { keyed: false, ancestors } => boxed(self.json_parser(Layout::Array)?, ancestors),
            RecordContext::Json { keyed: true, ancestors } => boxed(self.json_parser(Layout::Members)?, ancestors),
            RecordContext::Jsonl { too_large: false, .. } => Box::new(self.json_parser(Layout::Lines)?),
            RecordContext::Jsonl { too_large: true, .. } => Box::new(LongLineParser::new(self.inputs.len(), limits)),
            RecordContext::Csv { delimiter, header, single_line, unquoted, escape, closing, .. } => {
                let dialect = Dialect {
                    has_quotes: !unquoted,
                    escape: escape.map(stored_sign).transpose()?,
                    ..Dialect::new(stored_sign(delimiter)?, &self.options).with_single_line(single_line)
                };
                WithChildren::wrap(&self.inputs, Header::from_stored(&header, &self.columns)?, |header| {
                    Box::new(CsvParser::new(header, dialect, closing.unwrap_or(0).min(limits.columns), &self.options))
                })
            }
            RecordContext::Xlsx { header } => {
                WithChildren::wrap(&self.inputs, Header::from_stored(&header, &self.columns)?, |header| {
                    Box::new(XlsxParser::new(header, &self.options))
                })
            }
        };
        Ok(if is_cut { Box::new(CutParser(parser)) } else { parser })
    }

    fn survey(&self, file_name: &str, body: &mut dyn Read, probes: &[String]) -> Result<Survey> {
        let options = &self.options;
        let (kind, body) = self.kind_of(file_name, body)?;
        let digest = match self.part_type(kind)? {
            PartType::Xml { records } => return xml::survey(body, records, probes, options),
            PartType::Json { records } => return json::survey(body, records, probes, options),
            PartType::Jsonl => digest_of(LineScanner::new(body, options)?)?,
            PartType::Csv => self.digest_of_table(CsvScanner::new(body, &self.columns, options)?)?,
            PartType::Xlsx => self.digest_of_table(XlsxScanner::new(body, &self.columns, options)?)?,
        };
        // These formats have nothing outside their records for a probe to find.
        Ok(digest.finish(String::new(), vec![Vec::new(); probes.len()]))
    }
}

fn boxed(parser: impl LevelParser + 'static, has_ancestors: bool) -> Box<dyn Parser> {
    if has_ancestors { Box::new(AncestorParser(parser)) } else { Box::new(parser) }
}

fn stored_sign(sign: char) -> Result<u8> {
    u8::try_from(sign)
        .ok()
        .filter(u8::is_ascii)
        .ok_or_else(|| Error::lasting("a stored delimiter or escape is not ASCII"))
}

fn digest_of(mut scanner: impl Scanner) -> Result<RecordDigest> {
    let mut digest = RecordDigest::default();
    while scanner.advance()? {
        digest.add(scanner.record().text);
    }
    Ok(digest)
}

/// Runs a check, and makes one error of the mistakes that it notes. This is for when there is no job file to point into.
fn checked<T>(check: impl FnOnce(&mut Mistakes) -> T) -> Result<T> {
    let mut mistakes = Mistakes::default();
    let outcome = check(&mut mistakes);
    let lines: Vec<_> =
        mistakes.found().iter().map(|found| format!("{}: {}", found.path.join("."), found.message)).collect();
    if lines.is_empty() { Ok(outcome) } else { Err(Error::lasting(lines.join("; "))) }
}
