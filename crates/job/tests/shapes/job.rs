//! Loads a job's reading half, and shows what it makes of a file.

use std::io::Cursor;
use std::path::Path;

use bydawn_core::children::Children;
use bydawn_core::format::{RawRecord, Reader};
use bydawn_core::mapper::Mapped;
use bydawn_core::{Cell, Row};
use bydawn_engine::Intake;
use bydawn_job::{Environment, JobFile};

/// A job whose key is `id`, and which reads a file of this name.
pub struct Job {
    pub intake: Intake,
    file_name: String,
}

impl Job {
    /// `rest` is the job file from inside its `[item]`. The error is the report of its mistakes.
    pub fn load(file_name: &str, rest: &str) -> Result<Self, String> {
        let text = format!(
            "source = {{ type = 'file', path = '{file_name}' }}\n\
             target = {{ type = 'sql', url = 'sqlite:x.db', write = [{{ to = 't' }}] }}\n[item]\nkey = 'id'\n{rest}"
        );
        let loaded = JobFile::load_text(&text, Path::new("job.toml"), &Environment::default(), JobFile::intake);
        loaded.map(|(_, intake)| Self { intake, file_name: file_name.into() }).map_err(|error| error.to_string())
    }

    pub fn new(file_name: &str, rest: &str) -> Self {
        Self::load(file_name, rest).unwrap_or_else(|report| panic!("{report}"))
    }

    pub fn try_map(&self, file: &str) -> Result<Vec<Mapped>, String> {
        let body = Box::new(Cursor::new(file.to_owned()));
        let mut reader = Reader::open(&self.intake.format, &self.file_name, body).map_err(|error| error.to_string())?;
        let (mut raw, mut mapped, mut all) = (RawRecord::default(), Mapped::default(), Vec::new());
        while reader.next(&mut raw).map_err(|error| error.to_string())? {
            self.intake.mapper.map(&raw, Default::default(), &mut mapped);
            all.push(mapped.clone());
        }
        Ok(all)
    }

    /// Each record as [`show`] spells it.
    pub fn read(&self, file: &str) -> Vec<String> {
        self.try_map(file).unwrap().iter().map(show).collect()
    }

    /// The message of the first record's first problem.
    pub fn message(&self, file: &str) -> String {
        self.try_map(file).unwrap()[0].problems[0].message.clone()
    }
}

fn cells(row: Row<'_>) -> String {
    let cell = |cell| match cell {
        Cell::Null => "-",
        Cell::Keep => "keep",
        Cell::Value(text) => text,
    };
    row.map(cell).collect::<Vec<_>>().join(" ")
}

/// A record's values and then each list, as `1 a (x 2, y -)`, or else its problems, as `!field code`.
pub fn show(mapped: &Mapped) -> String {
    if mapped.filtered {
        return "filtered".into();
    }
    if !mapped.problems.is_empty() {
        let problems = mapped.problems.iter().map(|it| format!("!{} {}", it.field.as_deref().unwrap_or(""), it.code));
        return problems.collect::<Vec<_>>().join(" ");
    }
    let mark = |removed| if removed { "removed " } else { "" };
    let lists = mapped.children.row().map(|list| match list {
        Cell::Value(packed) => {
            let children = Children::new(packed).map(|child| mark(child.removed).to_owned() + &cells(child.row));
            format!(" ({})", children.collect::<Vec<_>>().join(", "))
        }
        _ => " keep".into(),
    });
    format!("{}{}{}", mark(mapped.removed), cells(mapped.row.row()), lists.collect::<String>())
}

#[track_caller]
pub fn assert_mistake(file_name: &str, rest: &str, words: &str) {
    let report = Job::load(file_name, rest).err().unwrap_or_default();
    assert!(report.contains(words), "expected `{words}` in: {report}");
}
