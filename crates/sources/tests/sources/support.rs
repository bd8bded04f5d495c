//! Loads a source from TOML and reads it as the engine would.

use std::fs;
use std::io::{Cursor, Read};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use bydawn_core::format::{Format, Input, Raw, RawRecord, Reader, Survey};
use bydawn_core::settings::Mistakes;
use bydawn_core::source::{Earlier, Part, Source, Spool};
use bydawn_core::{Context, Error, ErrorKind, Result};
use bydawn_formats::FormatSettings;
use bydawn_sources::SourceSettings;
use tempfile::TempDir;

pub fn cx() -> Context {
    Context::new(jiff::civil::date(2027, 1, 10))
}

/// A job's folder, its `[source]`, and where its records and their key are.
pub struct Job {
    folder: TempDir,
    pub source: String,
    pub records: Option<&'static str>,
    pub key: &'static str,
}

impl Job {
    pub fn new(source: impl Into<String>) -> Self {
        Self { folder: tempfile::tempdir().unwrap(), source: source.into(), records: None, key: "id" }
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), content).unwrap();
    }

    /// Writes a CSV with these ids, dated `minute` minutes into a day long past.
    pub fn write_ids(&self, name: &str, ids: &str, minute: u64) {
        self.write(name, format!("id\n{}\n", ids.replace(' ', "\n")));
        let time = SystemTime::UNIX_EPOCH + Duration::from_secs(1_700_000_000 + 60 * minute);
        fs::File::options().write(true).open(self.path(name)).unwrap().set_modified(time).unwrap();
    }

    pub fn load(&self) -> Result<Reading, Mistakes> {
        let settings: SourceSettings = toml::from_str(&self.source).unwrap();
        let mut mistakes = Mistakes::default();
        let records = self.records.or(settings.records_path()).map(String::from);
        let inputs = [Input { path: self.key.into(), ..Input::default() }];
        let format = FormatSettings { records, ..Default::default() }.load(&inputs, &mut mistakes).unwrap();
        let source = settings.load(self.folder.path(), &mut mistakes).ok_or(mistakes)?;
        let spool = MemorySpool { format, name: String::new(), body: Vec::new(), midway: None };
        Ok(Reading { cx: cx(), source, spool, parts: Vec::new(), keys: Vec::new() })
    }

    pub fn start(&self) -> Reading {
        self.start_after(&[])
    }

    /// Starts as a scheduled run does.
    pub fn start_after(&self, last_night: &[Part]) -> Reading {
        let mut reading = self.load().unwrap();
        reading.source.start(&cx(), Earlier { last_night, ..Earlier::default() }).unwrap();
        reading
    }

    /// Goes on from `earlier` in a new source, if its parts still stand.
    pub fn resume(&self, earlier: &Reading) -> Option<Reading> {
        let mut reading = Reading { parts: earlier.parts.clone(), keys: earlier.keys.clone(), ..self.load().unwrap() };
        assert_eq!(reading.source.describe(), earlier.source.describe());
        reading.source.resume(&cx(), Earlier::default(), &earlier.parts).unwrap().then_some(reading)
    }

    /// The keys of the whole feed, with spaces between them.
    pub fn read(&self) -> Result<String> {
        self.start().finish()
    }
}

pub struct Reading {
    pub cx: Context,
    pub source: Box<dyn Source>,
    pub spool: MemorySpool,
    pub parts: Vec<Part>,
    pub keys: Vec<String>,
}

impl Reading {
    /// Fetches one part, in one try. False at the end.
    pub fn step(&mut self) -> Result<bool> {
        let Some(part) = self.source.fetch(&self.cx, &mut self.spool)? else { return Ok(false) };
        self.parts.push(part);
        let mut reader =
            Reader::open(&self.spool.format, &self.spool.name, Box::new(Cursor::new(self.spool.body.clone())))?;
        let mut record = RawRecord::default();
        while reader.next(&mut record)? {
            let (Raw::Text(key) | Raw::Number(key)) = record.get(0) else { panic!("no key in {}", reader.original()) };
            self.keys.push(key.into());
        }
        Ok(true)
    }

    pub fn finish(&mut self) -> Result<String> {
        while self.step()? {}
        Ok(self.keys.join(" "))
    }
}

pub struct MemorySpool {
    format: Arc<dyn Format>,
    name: String,
    body: Vec<u8>,
    /// Runs once, after the next body's first byte.
    pub midway: Option<Box<dyn FnOnce()>>,
}

impl Spool for MemorySpool {
    fn receive(&mut self, file_name: &str, body: &mut dyn Read) -> Result<()> {
        self.name = file_name.into();
        self.body.clear();
        body.take(1).read_to_end(&mut self.body)?;
        self.midway.take().into_iter().for_each(|midway| midway());
        Ok(body.read_to_end(&mut self.body).map(drop)?)
    }

    fn receive_and_survey(&mut self, file_name: &str, body: &mut dyn Read, probes: &[String]) -> Result<Survey> {
        self.receive(file_name, body)?;
        self.format.survey(file_name, &mut &self.body[..], probes).map_err(|error| error.with_kind(ErrorKind::Passing))
    }
}

#[track_caller]
pub fn assert_fails<T: std::fmt::Debug>(outcome: Result<T>, kind: ErrorKind, words: &str) -> Error {
    let error = outcome.unwrap_err();
    assert!(error.kind() == kind && error.to_string().contains(words), "expected {kind:?} with {words:?}: {error:?}");
    error
}
