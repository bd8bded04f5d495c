//! Reads bytes with a format, and checks what holds for every format.

use std::io::{Cursor, Read};
use std::sync::Arc;

use bydawn_core::format::{Format, Input, Markup, RawRecord, Reader};
use bydawn_core::settings::Mistakes;
use bydawn_formats::{FormatSettings, FormatType};

struct Trickle(Cursor<Vec<u8>>, usize);

impl Read for Trickle {
    fn read(&mut self, buffer: &mut [u8]) -> std::io::Result<usize> {
        let most = buffer.len().min(self.1);
        self.0.read(&mut buffer[..most])
    }
}

/// An input is a line of paths with `|` between them, and then a document.
pub fn split(data: &[u8]) -> Option<(Vec<&str>, &[u8])> {
    let end = data.iter().position(|&byte| byte == b'\n')?;
    Some((str::from_utf8(&data[..end]).ok()?.split('|').take(6).collect(), &data[end + 1..]))
}

pub fn settings(kind: FormatType) -> FormatSettings {
    FormatSettings { kind: Some(kind), ..FormatSettings::default() }
}

pub struct Job {
    format: Arc<dyn Format>,
    paths: Vec<String>,
}

impl Job {
    /// A path that ends in `?` is optional, and one that ends in `+` or `-` keeps or strips its markup.
    pub fn load(settings: FormatSettings, paths: &[&str]) -> Option<Self> {
        let input = |path: &&str| Input {
            path: path.trim_end_matches(['?', '+', '-']).into(),
            optional: path.ends_with('?'),
            markup: match path.chars().last() {
                Some('+') => Some(Markup::Keep),
                Some('-') => Some(Markup::Strip),
                _ => None,
            },
            setting: vec!["fields".into()],
            ..Input::default()
        };
        let inputs: Vec<_> = paths.iter().map(input).collect();
        let format = settings.load(&inputs, &mut Mistakes::default())?;
        Some(Self { format, paths: inputs.into_iter().map(|input| input.path).collect() })
    }

    pub fn read(&self, bytes: &[u8]) -> bydawn_core::Result<Vec<RawRecord>> {
        Ok(self.read_in_pieces(bytes, usize::MAX)?.into_iter().map(|(record, _)| record).collect())
    }

    /// The size of the reads changes neither records nor error, and a survey counts the same records.
    pub fn check(&self, bytes: &[u8]) {
        let [whole, trickled] = [usize::MAX, 1 + bytes.len() % 7].map(|piece| {
            let show = |(record, original): (RawRecord, String)| {
                let values: Vec<_> = (0..self.paths.len()).map(|input| record.get(input)).collect();
                format!("{values:?} {:?} {:?} {original}", record.line, record.fault)
            };
            let records = self.read_in_pieces(bytes, piece).map_err(|error| error.to_string());
            records.map(|records| records.into_iter().map(show).collect::<Vec<_>>())
        });
        assert_eq!(whole, trickled, "the size of the reads mattered");
        if let (Ok(records), Ok(survey)) = (whole, self.format.survey("part", &mut &*bytes, &self.paths)) {
            assert_eq!(records.len() as u64, survey.records, "the survey counts other records");
        }
    }

    fn read_in_pieces(&self, bytes: &[u8], piece: usize) -> bydawn_core::Result<Vec<(RawRecord, String)>> {
        let mut reader = Reader::open(&self.format, "part", Box::new(Trickle(Cursor::new(bytes.to_vec()), piece)))?;
        let (mut record, mut records) = (RawRecord::default(), Vec::new());
        while reader.next(&mut record)? {
            records.push((record.clone(), reader.original().into_owned()));
        }
        Ok(records)
    }
}
