//! One file of a target: how its content is written, and how that is put in place.

use std::fs::File;
use std::io::{self, BufReader, Read, Seek};
use std::sync::Arc;

use bydawn_core::target::{Draft, FileRules, OutputFile};
use bydawn_core::{Cell, Column, Context, OrFail, Result, Row, Stop};
use bydawn_tables::TableWriter;
use xxhash_rust::xxh3::xxh3_64;

use crate::folder::Folder;
use crate::settings::{FileShape, RUN};

pub(crate) struct Output {
    pub folder: Arc<dyn Folder>,
    pub to: String,
    pub shape: FileShape,
}

impl Output {
    /// It is hidden, matches no reader's pattern, and is the same each night, so that killed runs leave at most one.
    fn temporary_name(&self, name: &str) -> String {
        let folder = name.rfind('/').map_or("", |end| &name[..=end]);
        format!("{folder}.bydawn-{:016x}.part", xxh3_64(self.to.as_bytes()))
    }
}

impl OutputFile for Output {
    fn rules(&self) -> &FileRules {
        &self.shape.rules
    }

    fn name(&self, cx: &Context, run: &str) -> String {
        self.shape.name.fill(cx.night.into(), &[(RUN, run)], str::to_owned)
    }

    fn exists(&self, cx: &Context, name: &str) -> Result<bool> {
        self.folder.exists(cx, name)
    }

    fn draft(&self, columns: &[Column], scratch: File) -> Result<Box<dyn Draft>> {
        Ok(Box::new(TableDraft(TableWriter::new(self.shape.format, scratch, columns, self.shape.options)?)))
    }

    fn publish(&self, cx: &Context, name: &str, mut content: &File) -> Result<()> {
        content.rewind().or_fail("reading a file's draft")?;
        let mut content = BufReader::with_capacity(1 << 18, UntilStop { content, stop: &cx.stop });
        let outcome = self.folder.replace(cx, name, &self.temporary_name(name), &mut content);
        // A copy that a stop has cut short is no failure of the folder.
        outcome.map_err(|error| cx.stop.check().err().unwrap_or(error))
    }
}

struct TableDraft(TableWriter<File>);

impl Draft for TableDraft {
    fn push(&mut self, row: Row<'_>) -> Result<()> {
        self.0.row(row.map(Cell::value))
    }

    fn finish(self: Box<Self>) -> Result<File> {
        self.0.finish()
    }
}

struct UntilStop<'a> {
    content: &'a File,
    stop: &'a Stop,
}

impl Read for UntilStop<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.stop.check()?;
        self.content.read(buffer)
    }
}
