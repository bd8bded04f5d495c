//! Reads every test's bytes three times, in pieces of different sizes, and demands one result. It also demands that
//! result of each record when it is parsed alone, as one that the ledger has kept.

use std::io::{Cursor, Read};
use std::sync::Arc;

use bydawn_core::format::{Block, Format, Input, Raw, RawRecord, Reader, SourceText, Survey};
use bydawn_core::settings::Mistakes;
use bydawn_formats::FormatSettings;
use serde_json::Value;

struct Trickle(Cursor<Vec<u8>>, usize);

impl Read for Trickle {
    fn read(&mut self, buffer: &mut [u8]) -> std::io::Result<usize> {
        let most = buffer.len().min(self.1);
        self.0.read(&mut buffer[..most])
    }
}

#[derive(Debug, PartialEq)]
pub struct Record {
    pub values: Vec<String>,
    pub line: Option<u64>,
    pub fault: Option<String>,
    pub original: String,
}

pub struct Job {
    file_name: &'static str,
    pub format: Arc<dyn Format>,
    inputs: usize,
}

/// A path that ends in `?` is optional, and one that ends in ` keep` or ` strip` has that `markup`.
pub fn load(settings: Value, paths: &[&str]) -> Result<Arc<dyn Format>, Vec<String>> {
    let input = |(index, path): (usize, &&str)| Input {
        path: path.trim_end_matches('?').trim_end_matches(" keep").trim_end_matches(" strip").into(),
        markup: path.rsplit_once(' ').and_then(|(_, word)| serde_json::from_value(word.into()).ok()),
        optional: path.ends_with('?'),
        setting: vec!["fields".into(), index.to_string()],
        ..Input::default()
    };
    let inputs: Vec<_> = paths.iter().enumerate().map(input).collect();
    let mut mistakes = Mistakes::default();
    let format = serde_json::from_value::<FormatSettings>(settings).unwrap().load(&inputs, &mut mistakes);
    format.ok_or_else(|| mistakes.found().iter().map(|it| format!("{}: {}", it.path.join("."), it.message)).collect())
}

impl Job {
    pub fn new(file_name: &'static str, settings: Value, paths: &[&str]) -> Self {
        Self { file_name, format: load(settings, paths).unwrap(), inputs: paths.len() }
    }

    pub fn try_read(&self, bytes: impl AsRef<[u8]>) -> Result<Vec<Record>, String> {
        let bytes = bytes.as_ref();
        let records = in_pieces(bytes, |body| {
            let mut reader = Reader::open(&self.format, self.file_name, Box::new(body))?;
            let mut raw = RawRecord::default();
            let mut records = Vec::new();
            while reader.next(&mut raw)? {
                records.push(self.record(&raw, &reader.original()));
            }
            Ok(records)
        })?;
        let (blocks, _) = self.split_body(Trickle(Cursor::new(bytes.to_vec()), usize::MAX));
        let alone = blocks.iter().flat_map(|block| {
            (0..block.len()).map(|n| self.parse_stored(block.context(), block.get(n).text, block.get(n).line).unwrap())
        });
        assert_eq!(records, alone.collect::<Vec<_>>(), "parsed alone, in {:?}", String::from_utf8_lossy(bytes));
        Ok(records)
    }

    /// The blocks, and the error that came after them.
    pub fn split(&self, bytes: impl AsRef<[u8]>) -> (Vec<Block>, Option<String>) {
        in_pieces(bytes.as_ref(), |body| Ok(self.split_body(body))).unwrap()
    }

    fn split_body(&self, body: Trickle) -> (Vec<Block>, Option<String>) {
        let mut splitter = self.format.split(self.file_name, Box::new(body)).unwrap();
        let mut block = Block::default();
        let mut blocks = Vec::new();
        loop {
            match splitter.next(&mut block) {
                Ok(true) => blocks.push(block.clone()),
                end => return (blocks, end.err().map(|error| error.to_string())),
            }
        }
    }

    /// Parses a record from nothing but what the ledger keeps of it.
    pub fn parse_stored(&self, context: &str, text: &str, line: Option<u64>) -> Result<Record, String> {
        let mut parser = self.format.parser(context).map_err(|error| error.to_string())?;
        let mut raw = RawRecord::default();
        let source = SourceText::new(text, line);
        parser.parse(source, &mut raw).map_err(|error| error.to_string())?;
        Ok(self.record(&raw, &parser.original(source)))
    }

    fn record(&self, raw: &RawRecord, original: &str) -> Record {
        Record {
            values: (0..self.inputs).map(|input| show(raw.get(input))).collect(),
            line: raw.line,
            fault: raw.fault.as_ref().map(|problem| format!("{}: {}", problem.code, problem.message)),
            original: original.to_owned(),
        }
    }

    pub fn read(&self, bytes: impl AsRef<[u8]>) -> Vec<Record> {
        self.try_read(bytes).unwrap()
    }

    /// Each record's values between bars, or its fault's code.
    pub fn rows(&self, bytes: impl AsRef<[u8]>) -> Vec<String> {
        let row = |record: Record| match record.fault {
            Some(fault) => format!("fault {}", fault.split(':').next().unwrap()),
            None => record.values.join("|"),
        };
        self.read(bytes).into_iter().map(row).collect()
    }

    #[track_caller]
    pub fn fails(&self, bytes: impl AsRef<[u8]>, words: &str) {
        let error = self.try_read(bytes).unwrap_err();
        assert!(error.contains(words), "`{words}` is not in: {error}");
    }

    pub fn survey(&self, bytes: impl AsRef<[u8]>, probes: &[&str]) -> Result<Survey, String> {
        let probes: Vec<_> = probes.iter().map(ToString::to_string).collect();
        in_pieces(bytes.as_ref(), |mut body| self.format.survey(self.file_name, &mut body, &probes))
    }
}

fn in_pieces<T: PartialEq + std::fmt::Debug>(
    bytes: &[u8],
    read: impl Fn(Trickle) -> bydawn_core::Result<T>,
) -> Result<T, String> {
    let [whole, others @ ..] =
        [usize::MAX, 1, 7].map(|piece| read(Trickle(Cursor::new(bytes.to_vec()), piece)).map_err(|it| it.to_string()));
    for other in others {
        assert_eq!(whole, other, "the size of the reads mattered for {:?}", String::from_utf8_lossy(bytes));
    }
    whole
}

fn show(raw: Raw<'_>) -> String {
    match raw {
        Raw::Missing => "(missing)".into(),
        Raw::Null => "(null)".into(),
        Raw::Text(text) => text.into(),
        Raw::Number(text) => format!("#{text}"),
        Raw::Code(code) => format!("#{} as {}", code.number(), code.shown()),
        Raw::Boolean(truth) => format!("({truth})"),
        Raw::Date(text) => format!("@{text}"),
        Raw::List(list) => format!("[{}]", list.elements().map(show).collect::<Vec<_>>().join(" ")),
        Raw::Unreadable(why) => format!("!{}", why.split(' ').take(3).collect::<Vec<_>>().join(" ")),
    }
}

pub fn utf16(text: &str) -> Vec<u8> {
    "\u{feff}".encode_utf16().chain(text.encode_utf16()).flat_map(u16::to_le_bytes).collect()
}
