//! Reads bytes with a format, and checks what holds for every format.

use std::io::{Cursor, Read};
use std::sync::Arc;

use bydawn_core::format::{Format, Input, Markup, Raw, RawRecord, Reader, Shape, inputs_within};
use bydawn_core::settings::Mistakes;
use bydawn_formats::{FormatSettings, FormatType};

const MOST_CHILDREN: usize = 8;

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
    inputs: Vec<Input>,
}

impl Job {
    /// A path that ends in `?` is optional, and one that ends in `+` or `-` keeps or strips its markup. One that starts
    /// with `&` is a list of values, with `%` a subtree, with `>` a list of children and with `~` a pattern of columns.
    /// The paths after a list of children are read within it.
    pub fn load(settings: FormatSettings, paths: &[&str]) -> Option<Self> {
        let mut inputs = Vec::new();
        let mut list = None;
        for path in paths {
            let shape = match path.chars().next() {
                Some('&') => Shape::List,
                Some('%') => Shape::Json,
                Some('>') => Shape::Children { most: MOST_CHILDREN },
                Some('~') => Shape::Columns { most: MOST_CHILDREN },
                _ => Shape::Value,
            };
            let is_children = shape.most_children().is_some();
            inputs.push(Input {
                path: path[usize::from(shape != Shape::Value)..].trim_end_matches(['?', '+', '-']).into(),
                optional: path.ends_with('?'),
                markup: match path.chars().last() {
                    Some('+') => Some(Markup::Keep),
                    Some('-') => Some(Markup::Strip),
                    _ => None,
                },
                setting: vec!["fields".into()],
                shape,
                is_split: shape != Shape::Value,
                within: list.filter(|_| !is_children),
            });
            if is_children {
                list = Some(inputs.len() - 1);
            }
        }
        let format = settings.load(&inputs, &mut Mistakes::default())?;
        Some(Self { format, inputs })
    }

    /// The values of each of an input's children. A reader may give one child too many, to show that it met the limit.
    fn children<'a>(&self, record: &'a RawRecord, input: usize) -> Vec<Vec<Raw<'a>>> {
        let width = inputs_within(&self.inputs, input).len();
        let children = record.children(input).into_iter().flatten();
        let children: Vec<_> = children.map(|child| (0..width).map(|place| child.get(place)).collect()).collect();
        assert!(children.len() <= MOST_CHILDREN + 1, "a list went past its limit");
        children
    }

    pub fn read(&self, bytes: &[u8]) -> bydawn_core::Result<Vec<RawRecord>> {
        Ok(self.read_in_pieces(bytes, usize::MAX)?.into_iter().map(|(record, _)| record).collect())
    }

    /// The size of the reads changes neither records nor error, and a survey counts the same records.
    pub fn check(&self, bytes: &[u8]) {
        let [whole, trickled] = [usize::MAX, 1 + bytes.len() % 7].map(|piece| {
            let show = |(record, original): (RawRecord, String)| {
                let values: Vec<_> =
                    (0..self.inputs.len()).map(|input| (record.get(input), self.children(&record, input))).collect();
                format!("{values:?} {:?} {:?} {original}", record.line, record.fault)
            };
            let records = self.read_in_pieces(bytes, piece).map_err(|error| error.to_string());
            records.map(|records| records.into_iter().map(show).collect::<Vec<_>>())
        });
        assert_eq!(whole, trickled, "the size of the reads mattered");
        let paths: Vec<_> = self.inputs.iter().map(|input| input.path.clone()).collect();
        if let (Ok(records), Ok(survey)) = (whole, self.format.survey("part", &mut &*bytes, &paths)) {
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
