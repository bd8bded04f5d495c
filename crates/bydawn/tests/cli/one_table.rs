//! A job of a few lines, from files into the table `t`, for tests that each need other fields and keys.

use std::ops::Deref;

use bydawn_testkit::postgres::Postgres;

use crate::site::{Outcome, Site};

/// Each text is TOML, as it would stand under its section.
#[derive(Clone, Copy)]
pub struct Job<'a> {
    pub path: &'a str,
    /// Further keys of `[source]`.
    pub source: &'a str,
    pub item: &'a str,
    pub fields: &'a str,
    pub write: &'a str,
    /// Further sections.
    pub more: &'a str,
}

/// A full list in CSV, with the key `id` and the text `v`.
pub const PLAIN: Job<'static> =
    Job { path: "feed.csv", source: "", item: "key = 'id'", fields: "id = {}\nv = {}", write: "", more: "" };

impl Job<'_> {
    pub fn in_sqlite(self) -> OneTable {
        self.site(None)
    }

    pub fn in_postgres(self) -> OneTable {
        self.site(Some(Postgres::start()))
    }

    fn site(self, server: Option<Postgres>) -> OneTable {
        let Self { path, source, item, fields, write, more } = self;
        let url = server.as_ref().map_or("sqlite:shop.db".into(), Postgres::url);
        let site = Site::new(&format!(
            "[item]\n{item}\n[source]\ntype = 'file'\npath = '{path}'\n{source}\n[fields]\n{fields}\n\
             [target]\ntype = 'sql'\nurl = '{url}'\n[[target.write]]\nto = 't'\ncreate = true\n{write}\n{more}\n"
        ));
        OneTable { site, path: path.to_owned(), server }
    }
}

pub struct OneTable {
    site: Site,
    path: String,
    server: Option<Postgres>,
}

impl Deref for OneTable {
    type Target = Site;

    fn deref(&self) -> &Site {
        &self.site
    }
}

impl OneTable {
    /// For a test that looks at the state's files, whichever ledger the suite runs on.
    pub fn with_state_in_its_folder(self) -> Self {
        Self { site: self.site.env("BYDAWN_STATE", ""), ..self }
    }

    /// Writes a night's file. The day stands in for a wildcard in the job's path.
    pub fn send(&self, day: u32, feed: &str) {
        let name = self.path.replace("{{night}}", &format!("2027-01-{day:02}")).replace('*', &day.to_string());
        self.write(&name, feed);
    }

    /// Writes a night's file and runs that night.
    pub fn sync(&self, day: u32, feed: &str) -> Outcome {
        self.send(day, feed);
        self.night(day, "")
    }

    /// Runs a statement in the target.
    pub fn sql(&self, sql: &str) -> Vec<String> {
        self.server.as_ref().map_or_else(|| self.site.sql(sql), |server| server.sql(sql))
    }

    /// These columns of every row, sorted.
    pub fn rows(&self, columns: &str) -> Vec<String> {
        let mut rows = self.sql(&format!("SELECT {columns} FROM t"));
        rows.sort();
        rows
    }

    /// Makes SQLite refuse each update of a row that meets the condition, until [`accept`](Self::accept).
    pub fn refuse(&self, condition: &str) {
        self.sql(&format!(
            "CREATE TRIGGER refusal BEFORE UPDATE ON t WHEN {condition} BEGIN SELECT raise(ABORT, 'locked'); END"
        ));
    }

    pub fn accept(&self) {
        self.sql("DROP TRIGGER refusal");
    }

    #[track_caller]
    pub fn has_no_errors(&self) {
        assert_eq!(self.errors("", &["key", "code"]), [""; 0]);
    }

    #[track_caller]
    pub fn has_no_drift(&self) {
        self.bydawn("verify job.toml").exits(0);
    }
}

/// A CSV file from its header and rows, with spaces between them: `csv("id,v 1,a 2,b")`.
pub fn csv(lines: &str) -> String {
    lines.replace(' ', "\n") + "\n"
}

/// CSV rows for [`PLAIN`], all with the same value.
pub fn rows(ids: impl IntoIterator<Item = usize>, value: &str) -> String {
    ids.into_iter().map(|id| format!("{id:08},{value}\n")).collect()
}

/// Puts the header of [`PLAIN`] before rows.
pub fn feed(rows: &str) -> String {
    format!("id,v\n{rows}")
}

/// Records with one text for each field that they have: `records("id=1,v=a id=2")`.
fn records(text: &str) -> impl Iterator<Item = impl Iterator<Item = (&str, &str)>> {
    text.split_whitespace().map(|record| record.split(',').map(|field| field.split_once('=').unwrap()))
}

/// [`records`] in JSON Lines.
pub fn jsonl(text: &str) -> String {
    let member = |(name, value)| format!(r#""{name}": "{value}""#);
    records(text).map(|fields| format!("{{{}}}\n", fields.map(member).collect::<Vec<_>>().join(", "))).collect()
}

/// [`records`] in a JSON array.
pub fn json(text: &str) -> String {
    format!("[{}]", jsonl(text).trim_end().replace('\n', ",\n"))
}

/// [`records`] in XML, at `rows/row`.
pub fn xml(text: &str) -> String {
    let element = |(name, value)| format!("<{name}>{value}</{name}>");
    let rows = records(text).map(|fields| format!("<row>{}</row>\n", fields.map(element).collect::<String>()));
    format!("<rows>\n{}</rows>\n", rows.collect::<String>())
}

/// A format in which a record may lack a field.
pub struct Format {
    pub extension: &'static str,
    pub section: &'static str,
    pub write: fn(&str) -> String,
}

pub const FORMATS: [Format; 3] = [
    Format { extension: "jsonl", section: "", write: jsonl },
    Format { extension: "json", section: "", write: json },
    Format { extension: "xml", section: "[format]\nrecords = 'rows/row'", write: xml },
];
